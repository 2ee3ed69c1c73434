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

/// A product that is only multiplied further, and so cannot be contracted. Unlike `mul`, it lets the compiler
/// see what the sine and the cosine of one angle have in common.
template <class T>
WEFT_INLINE Batch<T> factor(Batch<T> a, Batch<T> b) {
  return pin(pin(a) * pin(b));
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
  WEFT_FOR_EACH(i, N) {
    const Batch<T> n = sub(shifted[i], shifter);
    r[i] = abs(x[i]);
    if constexpr (has_fma) {
#pragma GCC unroll 8
      for (const T part : C::half_pi_fused) r[i] = fnma(n, Batch<T>(part), r[i]);
    } else {
#pragma GCC unroll 8
      for (const T part : C::half_pi) r[i] = fnma(n, Batch<T>(part), r[i]);
    }
  }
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
    WEFT_FOR_EACH(i, N) result[i] = redo_huge_angles<Cosine>(x[i], result[i]);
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
