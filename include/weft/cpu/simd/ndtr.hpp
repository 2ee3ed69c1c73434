#pragma once

#include <numbers>

#include <weft/cpu/simd/approximation.hpp>
#include <weft/cpu/simd/coefficients.hpp>
#include <weft/cpu/simd/exp.hpp>
#include <weft/cpu/simd/log.hpp>
#include <weft/cpu/simd/sqrt.hpp>

// The standard normal distribution: `ndtr` is its cumulative function, and `ndtri` the inverse. For s >= 0,
// the *tail* ndtr(-s) is exp(-s^2 / 2) times the *scaled tail*, which falls only as 1 / s and so never
// underflows.
namespace weft::detail::inline WEFT_ISA::simd {

inline constexpr double sqrt_two_pi = 2.5066282746310007;

/// The scaled tail as (1 + excess) / divisor.
template <class T>
struct ScaledTail {
  Batch<T> excess, divisor;

  /// `s` must be finite.
  WEFT_INLINE explicit ScaledTail(Batch<T> s) {
    const Batch<T> two = number<T>(2), t = divide(s, add(s, number<T>(3, 5)));
    excess = mul(polynomial_by_halves(fms(t, two, number<T>(1)), Coefficients<T>::normal_tail), t);
    divisor = fma(s, two, two);
  }

  /// The 1 is added last, so that only one rounding is of its size.
  WEFT_INLINE Batch<T> times_1_plus(Batch<T> x) const {
    return divide(add(fma(excess, add(x, number<T>(1)), x), number<T>(1)), divisor);
  }
};

/// Beyond this the tail and the density are zero.
template <class T>
inline constexpr double normal_reach = sizeof(T) == 4 ? 14.49 : 38.8;

/// exp(-s^2 / 2), from a square with extra digits, since the result magnifies an error in it.
template <class T>
WEFT_INLINE ExtendedExp<T> bell_curve(Batch<T> s) {
  const Extended<T> exponent = exact_product(mul(s, number<T>(-0.5)), s);
  return {exponent.high, exponent.low};
}

template <class T>
WEFT_INLINE Batch<T> ndtr(Batch<T> x) {
  // ndtr(s) is 1 long before ndtr(-s) underflows, so positive arguments stop short of that.
  const Batch<T> s = abs(at_least(at_most(x, number<T>(9)), number<T>(-normal_reach<T>)));
  const ExtendedExp<T> bell = bell_curve(s);
  const Batch<T> tail = scale<Range::moderate>(ScaledTail<T>(s).times_1_plus(bell.mantissa_less_1),
                                               bell.exponent, bell.argument);
  return select(x < number<T>(0), tail, sub(number<T>(1), tail));
}

/// log(scaled tail) - x^2 / 2 below zero, and log(1 - tail) above. The two share one logarithm.
template <class T>
WEFT_INLINE Batch<T> log_ndtr(Batch<T> x) {
  const Batch<T> one = number<T>(1), s = at_most(abs(x), number<T>(0x1p60));
  const Mask<T> is_below = x < number<T>(0);
  const ExtendedExp<T> bell = bell_curve(at_most(s, number<T>(normal_reach<T>)));
  const Batch<T> scaled = ScaledTail<T>(s).times_1_plus(select(is_below, number<T>(0), bell.mantissa_less_1));
  const Batch<T> tail = scale<Range::moderate>(scaled, bell.exponent, bell.argument);
  const Batch<T> rest = sub(one, tail), lost = select(is_below, number<T>(0), sub(sub(one, rest), tail));
  // What 1 - tail rounded away goes back into the mantissa. Its exponent is 0 or -1.
  const Decomposed<T> parts = decompose(select(is_below, scaled, rest));
  const Batch<T> f = fma(lost, sub(one, parts.exponent), sub(parts.mantissa, one));
  const Batch<T> logarithm =
      fma(parts.exponent, number<T>(std::numbers::ln2), log1p_reduced(f, Coefficients<T>::log));
  const Batch<T> result = select(is_below, fma(mul(x, number<T>(-0.5)), x, logarithm), logarithm);
  return negate(abs(result));  // -0 where the tail vanishes
}

/// The derivative of `log_ndtr`: the density over `ndtr`.
template <class T>
WEFT_NOINLINE Batch<T> log_ndtr_slope(Batch<T> x) {
  const Batch<T> one = number<T>(1), limit = number<T>(0x1p60), s = at_most(abs(x), limit);
  const ScaledTail<T> scaled(s);
  const ExtendedExp<T> bell = bell_curve(at_most(s, number<T>(normal_reach<T>)));
  const auto finish = [&](Batch<T> value) WEFT_INLINE_LAMBDA {
    return scale<Range::moderate>(value, bell.exponent, bell.argument);
  };
  const Batch<T> peak = number<T>(1 / sqrt_two_pi);
  const Batch<T> above =
      divide(finish(mul(bell.mantissa, peak)), sub(one, finish(scaled.times_1_plus(bell.mantissa_less_1))));
  const Batch<T> below = divide(mul(scaled.divisor, peak), add(one, scaled.excess));
  return select(x < number<T>(0), select(s < limit, below, negate(x)), above);
}

/// The s whose two tails add up to `c`, by Newton's method on their logarithm. `w` is -log(c (2 - c)).
template <class T>
WEFT_NOINLINE Batch<T> far_quantile(Batch<T> c, Batch<T> w) {
  const Batch<T> root = sqrt(w), wanted = log(c);
  Batch<T> s = mul(root, polynomial(divide(number<T>(1), root), Coefficients<T>::ndtri_far));
  for (int step = 0; step < (sizeof(T) == 4 ? 1 : 2); ++step) {
    const Batch<T> both = ScaledTail<T>(s).times_1_plus(number<T>(1));
    const Batch<T> error = sub(log(both), fma(mul(s, number<T>(0.5)), s, wanted));
    s = fma(error, mul(both, number<T>(sqrt_two_pi / 2)), s);
  }
  return select(c == number<T>(0), positive_infinity<T>(), s);
}

/// erfinv(a), or with `Normal` sqrt(2) times that. `c` is 1 - a, and the smaller of the two must be exact.
/// Over `a`, it is a smooth function of w = -log(1 - a^2).
template <bool Normal, class T>
WEFT_INLINE Batch<T> quantile(Batch<T> a, Batch<T> c) {
  const Batch<T> logarithm = log(fma(c, a, c)), centred = sub(number<T>(-2.5, -3.125), logarithm);
  const Batch<T> central =
      mul(a, polynomial(centred, Normal ? Coefficients<T>::ndtri : Coefficients<T>::erfinv));
  const Mask<T> is_far = centred > number<T>(2.5, 3.125);
  if (xsimd::none(is_far)) [[likely]]
    return central;
  const Batch<T> tail = far_quantile(c, negate(logarithm));
  return select(is_far, Normal ? tail : mul(tail, number<T>(std::numbers::sqrt2 / 2)), central);
}

template <class T>
WEFT_INLINE Batch<T> erfinv(Batch<T> x) {
  const Batch<T> a = abs(x);
  return times_sign(quantile<false>(a, sub(number<T>(1), a)), x);
}

template <class T>
WEFT_INLINE Batch<T> ndtri(Batch<T> p) {
  const Batch<T> one = number<T>(1), tail = at_most(p, sub(one, p)), c = add(tail, tail);
  return times_sign(quantile<true>(sub(one, c), c), sub(p, number<T>(0.5)));
}

}  // namespace weft::detail::inline WEFT_ISA::simd
