#pragma once

#include <numbers>

#include <weft/cpu/simd/approximation.hpp>
#include <weft/cpu/simd/coefficients.hpp>
#include <weft/cpu/simd/exp.hpp>
#include <weft/cpu/simd/log.hpp>
#include <weft/cpu/simd/sqrt.hpp>

// sinh, cosh and the three inverses. tanh is in exp.hpp.
namespace weft::detail::inline WEFT_ISA::simd {

/// For a >= 0. With a = n ln(2) + r, the addition theorems give the result from short series in r, and from
/// the sinh and cosh of n ln(2), which are (2^n -+ 2^-n) / 2. So nothing is divided.
template <bool Cosine, class T>
WEFT_INLINE Batch<T> sinh_or_cosh(Batch<T> a) {
  using Words = Batch<Bits<T>>;
  a = at_most(a, number<T>(89.6, 710.6));
  const Exponent<T> exponent(a, std::numbers::log2e);
  const Batch<T> r = exponent.remainder(a), z = mul(r, r);
  const Batch<T> sinh_r = fma(mul(polynomial(z, Coefficients<T>::sinh), z), r, r);
  const Batch<T> cosh_r_less_1 = mul(polynomial(z, Coefficients<T>::cosh), z);
  // Half the result first, from 2^(n - 2) and 2^(-n - 2), since 2^(n - 1) can overflow when the result does
  // not.
  const Batch<T> rising = from_exponent<T>(to_bits(exponent.shifted) - Words(Bits<T>{1}));
  const Batch<T> falling = reinterpret<T>(to_bits(number<T>(0.25)) + to_bits(number<T>(0.25)) -
                                          to_bits(at_most(rising, number<T>(0x1p60))));
  const Batch<T> even = add(rising, falling), odd = sub(rising, falling);
  const Batch<T> same = Cosine ? even : odd, other = Cosine ? odd : even;
  const Batch<T> half = add(same, fma(other, sinh_r, mul(same, cosh_r_less_1)));
  return add(half, half);
}

template <class T>
WEFT_INLINE Batch<T> sinh(Batch<T> x) {
  const Batch<T> a = abs(x);
  return select(a < number<T>(0x1p-60), x, times_sign(sinh_or_cosh<false>(a), x));
}

template <class T>
WEFT_INLINE Batch<T> cosh(Batch<T> x) {
  return sinh_or_cosh<true>(abs(x));
}

/// Beyond this, asinh(a) and acosh(a) are log(2 a) to the last digit. Squares up to here do not overflow.
inline constexpr double hyperbola_is_straight = 0x1p30;

/// log1p(excess), or log(2 a) where the hyperbola is straight.
template <class T>
WEFT_INLINE Batch<T> hyperbolic_angle(Batch<T> a, Batch<T> excess) {
  const Mask<T> is_straight = a > number<T>(hyperbola_is_straight);
  const Batch<T> angle = log1p(select(is_straight, sub(a, number<T>(1)), excess));
  return select(is_straight, add(angle, number<T>(std::numbers::ln2)), angle);
}

template <class T>
WEFT_INLINE Batch<T> asinh(Batch<T> x) {
  const Batch<T> a = abs(x), one = number<T>(1), bounded = at_most(a, number<T>(hyperbola_is_straight));
  const Batch<T> root = sqrt(fma(bounded, bounded, one));
  return times_sign(hyperbolic_angle(a, fma(bounded, divide(bounded, add(root, one)), bounded)), x);
}

template <class T>
WEFT_INLINE Batch<T> acosh(Batch<T> x) {
  // The lower bound keeps the root's argument negative for every x below 1.
  const Batch<T> t = sub(at_least(at_most(x, number<T>(hyperbola_is_straight)), number<T>(0)), number<T>(1));
  return hyperbolic_angle(x, add(t, sqrt(fma(t, t, add(t, t)))));
}

template <class T>
WEFT_INLINE Batch<T> atanh(Batch<T> x) {
  const Batch<T> a = abs(x);
  return mul(log1p(divide(add(a, a), sub(number<T>(1), a))), times_sign(number<T>(0.5), x));
}

}  // namespace weft::detail::inline WEFT_ISA::simd
