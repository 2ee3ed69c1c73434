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

// The elementary functions beside their references, and their error in ULPs. Shared with bench/accuracy.cpp.
namespace measure {

namespace simd = weft::detail::simd;

template <class T>
struct Function {
  std::string_view name;
  simd::Batch<T> (*batch)(simd::Batch<T>, simd::Batch<T>);
  long double (*exact)(long double, long double);
  bool binary;

  T operator()(T x, T y = 0) const { return batch(simd::Batch<T>(x), simd::Batch<T>(y)).get(0); }
};

// Through a pointer, so that -ffast-math cannot put an x87 instruction in the library's place.
inline long double libm(long double (*function)(long double), long double x) {
  const volatile auto hidden = function;
  return hidden(x);
}
inline long double libm(long double (*function)(long double, long double), long double x, long double y) {
  const volatile auto hidden = function;
  return hidden(x, y);
}

template <class T>
std::vector<Function<T>> functions() {
  using B = simd::Batch<T>;
  using L = long double;
#define UNARY(name, exact) {#name, [](B x, B) { return simd::name(x); }, [](L x, L) { return exact; }, false}
#define BINARY(name) \
  {#name, [](B x, B y) { return simd::name(x, y); }, [](L x, L y) { return libm(::name##l, x, y); }, true}
  return {UNARY(sqrt, libm(::sqrtl, x)),
          UNARY(rsqrt, 1 / libm(::sqrtl, x)),
          UNARY(exp, libm(::expl, x)),
          UNARY(expm1, libm(::expm1l, x)),
          UNARY(log, libm(::logl, x)),
          UNARY(log1p, libm(::log1pl, x)),
          UNARY(sin, libm(::sinl, x)),
          UNARY(cos, libm(::cosl, x)),
          UNARY(tanh, libm(::tanhl, x)),
          UNARY(erf, libm(::erfl, x)),
          UNARY(erfc, libm(::erfcl, x)),
          UNARY(sigmoid, 1 / (1 + libm(::expl, -x))),
          UNARY(softplus, x > 100 ? x : libm(::log1pl, libm(::expl, x))),
          BINARY(pow),
          BINARY(atan2)};
#undef UNARY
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
    const T x = static_cast<T>(draw());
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

/// Subnormal results count in units of the smallest subnormal. A wrong NaN, infinity or sign is a huge error.
template <class T>
double ulps(T result, long double exact) {
  using Limits = std::numeric_limits<T>;
  using Bits = simd::Bits<T>;
  constexpr double wrong = 1e9;
  constexpr Bits sign = simd::sign_bit<T>, infinity = simd::infinity_bits<T>;
  // Classified by their bits, which -ffast-math leaves alone.
  const volatile Bits got = std::bit_cast<Bits>(result), wanted = std::bit_cast<Bits>(static_cast<T>(exact));
  const Bits got_size = got & ~sign, wanted_size = wanted & ~sign;
  if (got_size > infinity || wanted_size > infinity)
    return got_size > infinity && wanted_size > infinity ? 0 : wrong;
  if ((got ^ wanted) & sign) return wrong;
  if (got_size == infinity || wanted_size == infinity) return got == wanted ? 0 : wrong;
  const int exponent = (std::max)(std::ilogb(exact), Limits::min_exponent - 1);
  return static_cast<double>(std::ldexp(std::abs(result - exact), Limits::digits - 1 - exponent));
}

template <class T>
struct Worst {
  double ulps = 0;
  T x = 0, y = 0;
};

/// The number of arguments is a multiple of the batch size.
template <class T>
Worst<T> worst_error(const Function<T>& function, const Arguments<T>& arguments) {
  using B = simd::Batch<T>;
  Worst<T> worst;
  for (std::size_t first = 0; first < arguments.x.size(); first += B::size) {
    const T *x = &arguments.x[first], *y = &arguments.y[first];
    T results[B::size];
    function.batch(B::load_unaligned(x), B::load_unaligned(y)).store_unaligned(results);
    for (std::size_t i = 0; i < B::size; ++i) {
      const double error = ulps(results[i], function.exact(x[i], y[i]));
      if (error > worst.ulps) worst = {error, x[i], y[i]};
    }
  }
  return worst;
}

}  // namespace measure
