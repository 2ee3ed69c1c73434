#pragma once

#include <numbers>

#include <weft/cpu/simd/approximation.hpp>
#include <weft/cpu/simd/coefficients.hpp>
#include <weft/cpu/simd/exp.hpp>

// The error function, its complement and GELU. A `_from_table` form has a short polynomial for each of 8 to
// 32 intervals, which a shuffle picks for each lane. A `_from_series` form needs no such shuffle, and serves
// double.
namespace weft::detail::inline WEFT_ISA::simd {

#ifdef __AVX2__
WEFT_INLINE Batch<float> erf_from_table(Batch<float> a) {
  const Batch<float> steps(erf_steps), shifter = number<float>(integer_shifter<float>);
  a = at_most(a, Batch<float>(4.0f));
  const Batch<float> shifted = fma(a, steps, shifter), d = fms(a, steps, sub(shifted, shifter));
  return piecewise_polynomial(d, erf_table, to_bits(shifted));
}
#endif

template <class T>
WEFT_INLINE Batch<T> erf_from_series(Batch<T> a) {
  const Batch<T> one = number<T>(1);
  a = at_most(a, number<T>(4, 6));
  const Batch<T> near_zero = fma(polynomial(mul(a, a), Coefficients<T>::erf_near), a, a);
  const Batch<T> tail = polynomial(sub(a, one), Coefficients<T>::erf_far);
  const Exponent<T> exponent(tail, std::numbers::log2e);
  const Batch<T> r = exponent.remainder(tail), two = number<T>(2);
  const Batch<T> twice = fma(polynomial(r, Coefficients<T>::exp), add(r, r), two);
  return select(a < one, near_zero, fnma(twice, exponent.half_power(), one));
}

template <class T>
WEFT_INLINE Batch<T> erf(Batch<T> x) {
#ifdef __AVX2__
  if constexpr (sizeof(T) == 4)
    return times_sign(erf_from_table(abs(x)), x);
  else
#endif
    return times_sign(erf_from_series(abs(x)), x);
}

/// erfc(a) for an `a` from 0 to where that underflows. Its square comes with extra digits, since the result
/// magnifies an error in it.
template <class T>
WEFT_INLINE Batch<T> erfc_of_size(Batch<T> a, const Extended<T>& negated_square) {
  const Batch<T> one = number<T>(1), two = number<T>(2), t = divide(a, add(a, number<T>(2, 4)));
  const ExtendedExp<T> power(negated_square.high, negated_square.low);
  const Batch<T> excess = mul(polynomial(fms(t, two, one), Coefficients<T>::erfc), t);
  return scale<Range::moderate>(divide(fma(power.mantissa, excess, power.mantissa), fma(a, two, one)),
                                power.exponent, power.argument);
}

template <class T>
WEFT_INLINE Batch<T> erfc(Batch<T> x) {
  // erfc(-a) is 2 long before erfc(a) underflows, so negative arguments stop short of that.
  const Batch<T> a = at_most(abs(at_least(x, number<T>(-6))), number<T>(10.25, 27.5));
  const Batch<T> result = erfc_of_size(a, exact_product(negate(a), a));
  return select(x < number<T>(0), sub(number<T>(2), result), result);
}

template <class T>
WEFT_INLINE Batch<T> gelu_from_series(Batch<T> x) {
  x = at_least(x, number<T>(-14.49, -38.8));
  const Batch<T> size = abs(at_most(x, number<T>(9))), half = number<T>(0.5);
  const Batch<T> tail = erfc_of_size(mul(size, number<T>(std::numbers::sqrt2 / 2)),
                                     exact_product(mul(size, number<T>(-0.5)), size));
  return mul(mul(x, half), select(x < number<T>(0), tail, sub(number<T>(2), tail)));
}

#if WEFT_AVX512
WEFT_INLINE Batch<float> gelu_from_table(Batch<float> x) {
  const Batch<float> reach(31.49f * normal_tail_step), shifter = number<float>(integer_shifter<float>);
  const Batch<float> a = at_most(abs(x), reach),
                     shifted = fma(a, Batch<float>(1 / normal_tail_step), shifter);
  const Batch<float> d = fnma(sub(shifted, shifter), Batch<float>(normal_tail_step), a);
  const Batch<float> tail = piecewise_polynomial(d, normal_tail_table, to_bits(shifted));
  const Batch<float> tabled = mul(x, select(x < Batch<float>(0.0f), tail, sub(Batch<float>(1.0f), tail)));
  const auto is_far = x < negate(reach);
  if (none(is_far)) [[likely]]
    return tabled;
  return select(is_far, gelu_from_series(x), tabled);
}
#endif

/// x erfc(-x / sqrt(2)) / 2
template <class T>
WEFT_INLINE Batch<T> gelu(Batch<T> x) {
#if WEFT_AVX512
  if constexpr (sizeof(T) == 4)
    return gelu_from_table(x);
  else
#endif
    return gelu_from_series(x);
}

}  // namespace weft::detail::inline WEFT_ISA::simd
