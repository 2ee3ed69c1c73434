#pragma once

#include <cmath>
#include <cstddef>
#include <numbers>

#include <weft/cpu/simd/approximation.hpp>
#include <weft/cpu/simd/coefficients.hpp>

// Sine, cosine and atan2. An angle is reduced to r = |x| - n pi / 2, with |r| <= pi / 4. The two low bits of
// n, the *quadrant*, then say whether sin(r) or cos(r) is wanted, and with which sign.
namespace weft::detail::inline WEFT_ISA::simd {

/// Up to here, subtracting multiples of pi / 2 part by part keeps every digit of the remainder.
template <class T>
inline constexpr double largest_reducible =
    sizeof(T) == 4 ? (has_fma ? 0x1p17 : 0x1p12) : (has_fma ? 0x1p30 : 0x1p20);

/// Replaces the results for arguments beyond `largest_reducible` with the C library's.
template <bool Cosine, class T>
[[gnu::cold]] WEFT_NOINLINE Batch<T> redo_huge_angles(Batch<T> x, Batch<T> result) {
  T angles[Batch<T>::size], results[Batch<T>::size];
  x.store_unaligned(angles);
  result.store_unaligned(results);
  for (std::size_t i = 0; i < Batch<T>::size; ++i) {
    const double angle = angles[i];
    if (std::abs(angle) > largest_reducible<T>)
      results[i] = static_cast<T>(Cosine ? std::cos(angle) : std::sin(angle));
  }
  return Batch<T>::load_unaligned(results);
}

template <bool Cosine, class T>
WEFT_INLINE Batch<T> sin_or_cos(Batch<T> x) {
  using C = Coefficients<T>;
  using Words = Batch<Bits<T>>;
  const Batch<T> size = abs(x), shifter = number<T>(integer_shifter<T>);
  const Batch<T> shifted = fma(size, number<T>(2 / std::numbers::pi), shifter), n = sub(shifted, shifter);
  Batch<T> r = size;
  if constexpr (has_fma) {
#pragma GCC unroll 8
    for (const T part : C::half_pi_fused) r = fnma(n, Batch<T>(part), r);
  } else {
#pragma GCC unroll 8
    for (const T part : C::half_pi) r = fnma(n, Batch<T>(part), r);
  }
  const Batch<T> z = mul(r, r);
  const Batch<T> sine = fma(mul(polynomial(z, C::sin), z), r, r),
                 cosine = fma(polynomial(z, C::cos), z, number<T>(1));

  const Words one(Bits<T>{1}), quadrant = Cosine ? to_bits(shifted) + one : to_bits(shifted);
  const Batch<T> upper = reinterpret<T>(shift_left<8 * sizeof(T) - 2>(quadrant));
  const Batch<T> value = select(mask_cast<T>((quadrant & one) == one), cosine, sine);
  const Batch<T> result = times_sign(value, Cosine ? upper : flip_sign(upper, to_bits(x)));
  if (xsimd::any(size > number<T>(largest_reducible<T>))) [[unlikely]]
    return redo_huge_angles<Cosine>(x, result);
  return result;
}

template <class T>
WEFT_INLINE Batch<T> sin(Batch<T> x) {
  return sin_or_cos<false>(x);
}

template <class T>
WEFT_INLINE Batch<T> cos(Batch<T> x) {
  return sin_or_cos<true>(x);
}

/// With the special values of C99.
template <class T>
WEFT_INLINE Batch<T> atan2(Batch<T> y, Batch<T> x) {
  const Batch<T> zero = number<T>(0), one = number<T>(1), rise = abs(y), run = abs(x);
  const Mask<T> steep = rise > run;
  const Batch<T> slope = divide(select(steep, run, rise), select(steep, rise, run));
  const Batch<T> t = select(rise == run, select(run == zero, zero, one), slope), z = mul(t, t);
  Batch<T> angle = fma(mul(polynomial(z, Coefficients<T>::atan), z), t, t);
  angle = select(steep, sub(number<T>(std::numbers::pi / 2), angle), angle);
  angle = select(times_sign(one, x) < zero, sub(number<T>(std::numbers::pi), angle), angle);
  return times_sign(angle, y);
}

}  // namespace weft::detail::inline WEFT_ISA::simd
