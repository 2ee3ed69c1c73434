#pragma once

#include <cmath>
#include <cstddef>
#include <numbers>

#include <weft/cpu/simd/approximation.hpp>
#include <weft/cpu/simd/coefficients.hpp>

// Sine, cosine and tangent. An angle is reduced to r = |x| - n pi / 2, with |r| <= pi / 4. The two low bits
// of n, the *quadrant*, then say whether sin(r) or cos(r) is wanted, and with which sign.
namespace weft::detail::inline WEFT_ISA::simd {

/// Up to here, subtracting multiples of pi / 2 part by part keeps every digit of the remainder.
template <class T>
inline constexpr double largest_reducible =
    sizeof(T) == 4 ? (has_fma ? 0x1p17 : 0x1p12) : (has_fma ? 0x1p30 : 0x1p20);

enum class Circular { sin, cos, tan };

/// Replaces the results for arguments beyond `largest_reducible` with the C library's.
template <Circular Function, class T>
[[gnu::cold]] WEFT_NOINLINE Batch<T> redo_huge_angles(Batch<T> x, Batch<T> result) {
  T angles[Batch<T>::size], results[Batch<T>::size];
  x.store_unaligned(angles);
  result.store_unaligned(results);
  for (std::size_t i = 0; i < Batch<T>::size; ++i) {
    const double angle = angles[i];
    if (std::abs(angle) > largest_reducible<T>)
      results[i] = static_cast<T>(Function == Circular::sin   ? std::sin(angle)
                                  : Function == Circular::cos ? std::cos(angle)
                                                              : std::tan(angle));
  }
  return Batch<T>::load_unaligned(results);
}

/// angle - n pi / 2
template <class T>
WEFT_INLINE Batch<T> less_right_angles(Batch<T> angle, Batch<T> n) {
  if constexpr (has_fma) {
#pragma GCC unroll 8
    for (const T part : Coefficients<T>::half_pi_fused) angle = fnma(n, Batch<T>(part), angle);
  } else {
#pragma GCC unroll 8
    for (const T part : Coefficients<T>::half_pi) angle = fnma(n, Batch<T>(part), angle);
  }
  return angle;
}

template <bool Cosine, class T, std::size_t N>
WEFT_INLINE void sin_or_cos_of_each(Batch<T> (&x)[N]) {
  using C = Coefficients<T>;
  using Words = Batch<Bits<T>>;
  const Batch<T> shifter = number<T>(integer_shifter<T>), limit = number<T>(largest_reducible<T>);
  Mask<T> is_huge = abs(x[0]) > limit;
  WEFT_FOR_EACH(i, N - 1) is_huge = is_huge | (abs(x[i + 1]) > limit);
  Batch<T> shifted[N], r[N], sine[N], cosine[N], result[N];
  WEFT_FOR_EACH(i, N) shifted[i] = fma(abs(x[i]), number<T>(2 / std::numbers::pi), shifter);
  WEFT_FOR_EACH(i, N) r[i] = less_right_angles(abs(x[i]), sub(shifted[i], shifter));
  WEFT_FOR_EACH(i, N) {
    const Batch<T> z = factor(r[i], r[i]);
    sine[i] = fma(factor(polynomial(z, C::sin), z), r[i], r[i]);
    cosine[i] = fma(polynomial(z, C::cos), z, number<T>(1));
  }
  WEFT_FOR_EACH(i, N) {
    const Words one(Bits<T>{1}), bits = to_bits(shifted[i]), quadrant = Cosine ? bits + one : bits;
    const Batch<T> upper = reinterpret<T>(shift_left<8 * sizeof(T) - 2>(quadrant));
    const Mask<T> is_odd = mask_cast<T>((bits & one) == one);
    const Batch<T> value = Cosine ? select(is_odd, sine[i], cosine[i]) : select(is_odd, cosine[i], sine[i]);
    result[i] = times_sign(value, Cosine ? upper : flip_sign(upper, to_bits(x[i])));
  }
  if (xsimd::any(is_huge)) [[unlikely]] {
    WEFT_FOR_EACH(i, N) result[i] = redo_huge_angles<Cosine ? Circular::cos : Circular::sin>(x[i], result[i]);
  }
  WEFT_FOR_EACH(i, N) x[i] = result[i];
}

template <bool Cosine, class T>
WEFT_INLINE Batch<T> sin_or_cos(Batch<T> x) {
  Batch<T> one[]{x};
  sin_or_cos_of_each<Cosine>(one);
  return one[0];
}

template <class T>
WEFT_INLINE Batch<T> sin(Batch<T> x) {
  return sin_or_cos<false>(x);
}

template <class T>
WEFT_INLINE Batch<T> cos(Batch<T> x) {
  return sin_or_cos<true>(x);
}

/// With c = r cot(r), whose series is short, the tangent is r / c in an even quadrant and -c / r in an odd
/// one.
template <class T>
WEFT_INLINE Batch<T> tan(Batch<T> x) {
  const Batch<T> size = abs(x), shifter = number<T>(integer_shifter<T>);
  const Batch<T> shifted = fma(size, number<T>(2 / std::numbers::pi), shifter);
  const Batch<T> r = less_right_angles(size, sub(shifted, shifter)), z = mul(r, r);
  const Batch<T> c = fma(polynomial(z, Coefficients<T>::cot), z, number<T>(1));
  const Batch<Bits<T>> one(Bits<T>{1});
  const Mask<T> is_odd = mask_cast<T>((to_bits(shifted) & one) == one);
  const Batch<T> result = times_sign(divide(select(is_odd, negate(c), r), select(is_odd, r, c)), x);
  if (xsimd::any(size > number<T>(largest_reducible<T>))) [[unlikely]]
    return redo_huge_angles<Circular::tan>(x, result);
  return result;
}

}  // namespace weft::detail::inline WEFT_ISA::simd
