#pragma once

#include <weft/cpu/simd/approximation.hpp>
#include <weft/cpu/simd/coefficients.hpp>
#include <weft/cpu/simd/float_bits.hpp>
#include <weft/cpu/simd/log.hpp>
#include <weft/cpu/simd/sqrt.hpp>

// The cube root, and the root of a sum of two squares.
namespace weft::detail::inline WEFT_ISA::simd {

/// With |x| = w 2^(3 n) and w near 1, the root is cbrt(w) 2^n. An estimate u of 1 / cbrt(w) gives it as w
/// u^2, and lets Newton's method do without division. The root of an exact cube is exact.
template <class T>
WEFT_INLINE Batch<T> cbrt(Batch<T> x) {
  const Batch<T> one = number<T>(1), third = number<T>(1.0 / 3),
                 shifter = number<T>(integer_shifter<T> + exponent_bias<T>);
  const Decomposed<T> parts = decompose(abs(x));
  const Batch<T> shifted_n = fma(parts.exponent, third, shifter);
  const Batch<T> rest = fnma(sub(shifted_n, shifter), number<T>(3), parts.exponent);  // -1, 0 or 1
  const Batch<T> w = mul(parts.mantissa, from_exponent<T>(to_bits(add(rest, shifter))));
  constexpr double up = 1.2599210498948732,
                   down = 1 / up;  // a parabola goes through these three of 2^(-rest / 3)
  const Batch<T> of_rest =
      fma(fma(rest, number<T>((down + up) / 2 - 1), number<T>((down - up) / 2)), rest, one);
  Batch<T> u = mul(polynomial(parts.mantissa, Coefficients<T>::inverse_cbrt), of_rest);
  if constexpr (sizeof(T) == 8) u = fma(fnma(mul(w, u), mul(u, u), one), mul(u, third), u);
  const Batch<T> u_squared = mul(u, u), rough = mul(w, u_squared);
  Batch<T> residual;
  if constexpr (has_fma) {
    residual = fnma(mul(rough, rough), rough, w);
  } else {
    const Extended<T> cube = exact_product(mul(rough, rough), rough);
    residual = sub(sub(w, cube.high), cube.low);
  }
  const Batch<T> root =
      mul(fma(residual, mul(u_squared, third), rough), from_exponent<T>(to_bits(shifted_n)));
  return select(abs(parts.exponent) < number<T>(2000), times_sign(root, x), x);
}

/// Scaled by a power of two where the squares would overflow or vanish. Infinity wins over NaN, as in C99.
template <class T>
WEFT_INLINE Batch<T> hypot(Batch<T> x, Batch<T> y) {
  const Batch<T> a = abs(x), b = abs(y), one = number<T>(1);
  const Mask<T> is_steep = a < b;
  const Batch<T> larger = select(is_steep, b, a), smaller = select(is_steep, a, b);
  const auto length = [](Batch<T> run, Batch<T> rise)
                          WEFT_INLINE_LAMBDA { return sqrt(fma(run, run, mul(rise, rise))); };
  const Batch<T> most = number<T>(0x1p50, 0x1p500), least = number<T>(0x1p-50, 0x1p-450);
  if (xsimd::all((a <= most) & (b <= most) & (larger >= least))) [[likely]]
    return length(larger, smaller);
  const Batch<T> up = number<T>(0x1p100, 0x1p700), down = number<T>(0x1p-100, 0x1p-700);
  const Mask<T> is_huge = larger > most, is_tiny = larger < least;
  const Batch<T> there = select(is_huge, down, select(is_tiny, up, one)),
                 back = select(is_huge, up, select(is_tiny, down, one));
  return select(is_inf(a) | is_inf(b), positive_infinity<T>(),
                mul(length(mul(larger, there), mul(smaller, there)), back));
}

}  // namespace weft::detail::inline WEFT_ISA::simd
