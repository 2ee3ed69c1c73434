#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <limits>
#include <numbers>
#include <random>
#include <string_view>
#include <vector>

#include <weft/cpu/simd/simd.hpp>

#include "references.hpp"

// The elementary functions beside their references, and their error in ULPs. Shared with bench/accuracy.cpp.
namespace measure {

namespace simd = weft::detail::simd;

template <class T>
struct Function {
  std::string_view name;
  simd::Batch<T> (*batch)(simd::Batch<T>, simd::Batch<T>);
  long double (*exact)(long double, long double);
  bool binary;
  /// For a result that is a difference of terms: their size. An error counts in ULPs of that, if it is
  /// greater.
  long double (*terms)(long double) = nullptr;

  T operator()(T x, T y = 0) const { return batch(simd::Batch<T>(x), simd::Batch<T>(y)).get(0); }
};

template <class T>
std::vector<Function<T>> functions() {
  using B = simd::Batch<T>;
  using L = long double;
#define UNARY(name, exact) {#name, [](B x, B) { return simd::name(x); }, [](L x, L) { return exact; }, false}
#define IN_LIBM(name) UNARY(name, libm(::name##l, x))
#define BINARY(name) \
  {#name, [](B x, B y) { return simd::name(x, y); }, [](L x, L y) { return libm(::name##l, x, y); }, true}
  return {IN_LIBM(sqrt),
          UNARY(rsqrt, 1 / libm(::sqrtl, x)),
          IN_LIBM(exp),
          IN_LIBM(expm1),
          IN_LIBM(log),
          IN_LIBM(log1p),
          IN_LIBM(sin),
          IN_LIBM(cos),
          IN_LIBM(tanh),
          IN_LIBM(erf),
          IN_LIBM(erfc),
          UNARY(sigmoid, 1 / (1 + libm(::expl, -x))),
          UNARY(softplus, x > 100 ? x : libm(::log1pl, libm(::expl, x))),
          IN_LIBM(tan),
          IN_LIBM(asin),
          IN_LIBM(acos),
          IN_LIBM(atan),
          IN_LIBM(sinh),
          IN_LIBM(cosh),
          IN_LIBM(asinh),
          IN_LIBM(acosh),
          IN_LIBM(atanh),
          IN_LIBM(exp2),
          IN_LIBM(log2),
          IN_LIBM(log10),
          IN_LIBM(cbrt),
          UNARY(silu, exact::silu(x)),
          UNARY(erfinv, exact::erfinv(x)),
          UNARY(ndtr, exact::ndtr(x)),
          UNARY(log_ndtr, exact::log_ndtr(x)),
          UNARY(ndtri, exact::ndtri(x)),
          {"lgamma", [](B x, B) { return simd::lgamma(x); }, [](L x, L) { return libm(::lgammal, x); }, false,
           [](L x) { return x < 0 ? 2 + libm(::lgammal, 1 - x) : 0; }},
          {"digamma", [](B x, B) { return simd::digamma(x); }, [](L x, L) { return exact::polygamma(0, x); },
           false, [](L x) { return x < 0 ? 2 + libm(::log1pl, -x) : 0; }},
          BINARY(pow),
          BINARY(atan2),
          BINARY(hypot),
          BINARY(fmod)};
#undef UNARY
#undef IN_LIBM
#undef BINARY
}

template <class T>
struct Arguments {
  std::vector<T> x, y;
};

/// Seeded finite arguments: any bit pattern, every scale at which the functions vary, and the hard places.
template <class T>
Arguments<T> arguments(const Function<T>& function, std::size_t count) {
  std::mt19937_64 random(1);
  const auto between = [&](double low, double high) {
    return low + (high - low) * static_cast<double>(random() >> 11) * 0x1p-53;
  };
  const auto any_finite = [&] {
    using Bits = simd::Bits<T>;
    return std::bit_cast<T>(
        static_cast<Bits>(random() % simd::infinity_bits<T> | (random() & simd::sign_bit<T>)));
  };
  const double log_range = sizeof(T) == 4 ? 105 : 750;
  const auto draw = [&]() -> double {
    switch (random() % 8) {
      case 0: return any_finite();
      case 1: return between(-log_range, log_range);
      case 2: return between(-30, 30);
      case 3: return between(-5, 5);
      case 4: return between(-1, 2);
      case 5: return between(-1, 1) * std::exp2(between(-30, 32));
      case 6: return 1 + between(-1, 1) * std::exp2(between(-24, 0));
      default:
        return static_cast<double>(std::floor(std::exp2(between(0, 31))) * std::numbers::pi_v<long double> /
                                   2);
    }
  };
  Arguments<T> result;
  for (std::size_t i = 0; i < count; ++i) {
    T x = static_cast<T>(draw());
    // Most arguments of a function on [-1, 1] are folded into it.
    const bool is_bounded = function.name == "asin" || function.name == "acos" || function.name == "atanh" ||
                            function.name == "erfinv" || function.name == "ndtri";
    if (is_bounded && i % 8 != 0 && std::abs(x) > 1) x = i % 2 == 0 ? 1 / x : std::exp(-std::abs(x));
    double y = function.binary ? draw() : 0;
    // Most exponents are chosen to spread the powers over the whole range.
    if (function.name == "pow" && i % 4 != 0 && x != 0 && std::abs(x) != 1) {
      y = between(-log_range, log_range) / std::log(std::abs(static_cast<double>(x)));
      if (x < 0) y = std::round(y);
    }
    result.x.push_back(x);
    result.y.push_back(static_cast<T>(y));
  }
  return result;
}

/// By its bits, which -ffast-math leaves alone.
template <class T>
bool is_normal(T x) {
  const volatile simd::Bits<T> bits = std::bit_cast<simd::Bits<T>>(x),
                               exponent = bits & simd::infinity_bits<T>;
  return exponent != 0 && exponent != simd::infinity_bits<T>;
}

/// Subnormal results count in units of the smallest subnormal. A wrong NaN, infinity or sign is a huge error.
template <class T>
double ulps(T result, long double exact, long double terms = 0) {
  using Limits = std::numeric_limits<T>;
  using Bits = simd::Bits<T>;
  constexpr double wrong = 1e9;
  constexpr Bits sign = simd::sign_bit<T>, infinity = simd::infinity_bits<T>;
  // Classified by their bits, which -ffast-math leaves alone.
  const volatile Bits got = std::bit_cast<Bits>(result), wanted = std::bit_cast<Bits>(static_cast<T>(exact));
  const Bits got_size = got & ~sign, wanted_size = wanted & ~sign;
  if (got_size > infinity || wanted_size > infinity)
    return got_size > infinity && wanted_size > infinity ? 0 : wrong;
  if (((got ^ wanted) & sign) && terms == 0) return wrong;
  if (got_size == infinity || wanted_size == infinity) return got == wanted ? 0 : wrong;
  const int exponent = (std::max)(std::ilogb((std::max)(std::abs(exact), terms)), Limits::min_exponent - 1);
  return static_cast<double>(std::ldexp(std::abs(result - exact), Limits::digits - 1 - exponent));
}

template <class T>
struct Worst {
  double ulps = 0;
  T x = 0, y = 0;
};

/// The number of arguments is a multiple of the batch size. Under -ffast-math only normal numbers count.
template <class T>
Worst<T> worst_error(const Function<T>& function, const Arguments<T>& arguments) {
  using B = simd::Batch<T>;
  Worst<T> worst;
  for (std::size_t first = 0; first < arguments.x.size(); first += B::size) {
    const T *x = &arguments.x[first], *y = &arguments.y[first];
    T results[B::size];
    function.batch(B::load_unaligned(x), B::load_unaligned(y)).store_unaligned(results);
    for (std::size_t i = 0; i < B::size; ++i) {
      const long double exact = function.exact(x[i], y[i]);
      const bool is_promised = !WEFT_FAST_MATH || (is_normal(x[i]) && (!function.binary || is_normal(y[i])) &&
                                                   is_normal(static_cast<T>(exact)));
      if (!is_promised) continue;
      const double error = ulps(results[i], exact, function.terms ? function.terms(x[i]) : 0);
      if (error > worst.ulps) worst = {error, x[i], y[i]};
    }
  }
  return worst;
}

}  // namespace measure
