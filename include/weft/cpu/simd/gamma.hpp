#pragma once

#include <array>
#include <cstddef>
#include <numbers>

#include <weft/cpu/simd/approximation.hpp>
#include <weft/cpu/simd/coefficients.hpp>
#include <weft/cpu/simd/log.hpp>

// The logarithm of the gamma function, and its derivatives. A large argument has Stirling's series. A small
// one is moved by whole steps, with gamma(x + 1) = x gamma(x), and a negative one is *reflected*, with
// gamma(x) gamma(1 - x) = pi / sin(pi x). These functions are long, so they are not inlined.
namespace weft::detail::inline WEFT_ISA::simd {

/// Where the fits of Stirling's series begin.
inline constexpr int stirling_start = 8;

/// pi cot(pi x), which is infinite for a whole x.
template <class T>
WEFT_INLINE Batch<T> cot_pi(Batch<T> x) {
  const Batch<T> one = number<T>(1), d = sub(x, round(x)), z = mul(d, d), twice = add(d, d);
  const Batch<T> zeros = mul(sub(one, twice), add(one, twice));
  return divide(fma(mul(polynomial(z, Coefficients<T>::cot_pi), z), zeros, zeros), d);
}

/// (pi / sin(pi x))^2, from `cot_pi(x)`.
template <class T>
WEFT_INLINE Batch<T> squared_cosecant(Batch<T> cotangent) {
  return fma(cotangent, cotangent, number<T>(std::numbers::pi * std::numbers::pi));
}

/// For x >= -1/2. The zeros at 1 and 2 are factors, so results near them keep their digits.
template <class T>
WEFT_INLINE Batch<T> lgamma_unreflected(Batch<T> x) {
  using C = Coefficients<T>;
  const Batch<T> zero = number<T>(0), one = number<T>(1), half = number<T>(0.5);
  const Mask<T> is_large = x >= number<T>(stirling_start);
  const Batch<T> nearest = round(x), d = sub(x, nearest), n = select(is_large, zero, nearest);
  Batch<T> product = select(n == zero, abs(x), one);
#pragma GCC unroll 8
  for (int step = 2; step < stirling_start; ++step)
    product = mul(product, select(n > number<T>(step), add(d, number<T>(step)), one));
  const Batch<T> logarithm = log(product);

  const Mask<T> is_near_2 = n > one;
  const Batch<T> series = select(is_near_2, polynomial(d, C::lgamma_near_2), polynomial(d, C::lgamma_near_1));
  const Batch<T> of_small = fma(fma(d, d, select(is_near_2, d, negate(d))), series,
                                select(n == zero, negate(logarithm), logarithm));

  constexpr double log_root_two_pi = 0.9189385332046728;
  const Batch<T> inverse = divide(one, at_least(at_most(x, number<T>(0x1p60)), one));
  const Batch<T> rest =
      fma(polynomial(mul(inverse, inverse), C::lgamma_far), inverse, number<T>(log_root_two_pi - 0.5));
  return select(is_large, fma(sub(x, half), sub(logarithm, one), rest), of_small);
}

template <class T>
WEFT_NOINLINE Batch<T> lgamma(Batch<T> x) {
  const Mask<T> reflects = x < number<T>(-0.5);
  const Batch<T> direct = lgamma_unreflected(select(reflects, negate(x), x));
  if (xsimd::none(reflects)) return direct;
  const Batch<T> logarithm = log(divide(squared_cosecant(cot_pi(x)), mul(x, x)));
  return select(reflects,
                select(x == round(x), positive_infinity<T>(), fms(logarithm, number<T>(0.5), direct)),
                direct);
}

/// For x >= 0. The zero is a factor here too.
template <class T>
WEFT_INLINE Batch<T> digamma_unreflected(Batch<T> x) {
  using C = Coefficients<T>;
  const Batch<T> zero = number<T>(0), one = number<T>(1), three = number<T>(3), inverse = divide(one, x);
  const Mask<T> is_large = x >= number<T>(stirling_start), is_small = x < one;
  Batch<T> y = select(is_large, one, select(is_small, add(x, one), x)),
           steps = select(is_small, negate(inverse), zero);
  for (int step = 3; step < stirling_start; ++step) {
    const Mask<T> moves = y >= three;
    if (xsimd::none(moves)) break;
    y = select(moves, sub(y, one), y);
    steps = select(moves, add(steps, divide(one, y)), steps);
  }
  const Batch<T> offset = sub(sub(y, Batch<T>(C::digamma_root[0])), Batch<T>(C::digamma_root[1]));
  const Batch<T> moved = fma(divide(offset, y), polynomial(sub(y, number<T>(2)), C::digamma_near_2), steps);
  if (xsimd::none(is_large)) return moved;
  const Batch<T> z = mul(inverse, inverse);
  return select(is_large, sub(log(x), fma(polynomial(z, C::digamma_far), z, mul(inverse, number<T>(0.5)))),
                moved);
}

/// -infinity at 0, infinity at -0 and NaN at the other poles, as in SciPy.
template <class T>
WEFT_NOINLINE Batch<T> digamma(Batch<T> x) {
  const Mask<T> reflects = x < number<T>(0);
  const Batch<T> direct = digamma_unreflected(select(reflects, sub(number<T>(1), x), x));
  if (xsimd::none(reflects)) return direct;
  return select(reflects, select(x == round(x), not_a_number<T>(), sub(direct, cot_pi(x))), direct);
}

/// The first or second derivative of digamma. For x >= 0 it is a multiple of the sum of 1 / (x + k)^(Order +
/// 1) over all k >= 0. The first terms are added up, and the Euler-Maclaurin formula gives the others.
template <int Order, class T>
WEFT_NOINLINE Batch<T> polygamma(Batch<T> x) {
  static_assert(Order == 1 || Order == 2);
  static constexpr auto terms = [] {
    constexpr double bernoulli[]{1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                 5.0 / 66, -691.0 / 2730, 7.0 / 6,  -3617.0 / 510};
    std::array<T, sizeof(T) == 4 ? 4 : 8> scaled{};
    for (std::size_t k = 0; k < scaled.size(); ++k)
      scaled[k] = static_cast<T>(bernoulli[k] * (Order == 1 ? 1 : 2 * static_cast<double>(k) + 3));
    return scaled;
  }();
  constexpr int steps = sizeof(T) == 4 ? 4 : 10;
  const Batch<T> one = number<T>(1);
  const Mask<T> reflects = x < number<T>(0);
  const Batch<T> y = select(reflects, sub(one, x), x), inverse = divide(one, add(y, number<T>(steps)));
  const Batch<T> leading = Order == 1 ? inverse : mul(inverse, inverse);
  Batch<T> sum =
      fma(mul(fma(polynomial(mul(inverse, inverse), terms), inverse, number<T>(0.5 * Order)), inverse),
          leading, leading);
  for (int k = steps - 1; k >= 0; --k) {
    const Batch<T> base = add(y, number<T>(k)), power = Order == 1 ? base : mul(base, base);
    sum = add(sum, divide(number<T>(Order), mul(power, base)));
  }
  const Batch<T> direct = Order == 1 ? sum : negate(sum);
  if (xsimd::none(reflects)) return direct;
  const Batch<T> cotangent = cot_pi(x), pole = squared_cosecant(cotangent);
  return select(reflects, Order == 1 ? sub(pole, direct) : fnma(add(cotangent, cotangent), pole, direct),
                direct);
}

template <class T>
WEFT_INLINE Batch<T> trigamma(Batch<T> x) {
  return polygamma<1>(x);
}

template <class T>
WEFT_INLINE Batch<T> tetragamma(Batch<T> x) {
  return polygamma<2>(x);
}

}  // namespace weft::detail::inline WEFT_ISA::simd
