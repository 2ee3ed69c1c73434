#pragma once

#include <numbers>

#include <weft/cpu/simd/approximation.hpp>
#include <weft/cpu/simd/coefficients.hpp>
#include <weft/cpu/simd/sqrt.hpp>

// Angles from sines, cosines and slopes.
namespace weft::detail::inline WEFT_ISA::simd {

/// asin(a) for an `a` up to 1/2. For a greater one it is asin(sqrt((1 - a) / 2)), which is half of acos(a).
template <class T>
WEFT_INLINE Batch<T> reduced_asin(Batch<T> a) {
  const Batch<T> half = number<T>(0.5), versed = fnma(a, half, half);
  const Batch<T> z = at_most(versed, mul(a, a)), s = at_most(sqrt(versed), a);
  return fma(mul(polynomial(z, Coefficients<T>::asin), z), s, s);
}

template <class T>
WEFT_INLINE Batch<T> asin(Batch<T> x) {
  const Batch<T> a = abs(x), angle = reduced_asin(a);
  return times_sign(
      select(a > number<T>(0.5), fnma(angle, number<T>(2), number<T>(std::numbers::pi / 2)), angle), x);
}

template <class T>
WEFT_INLINE Batch<T> acos(Batch<T> x) {
  const Batch<T> a = abs(x), right = number<T>(std::numbers::pi / 2);
  const Batch<T> nearest_end = sub(right, times_sign(right, x));  // 0 or pi
  if constexpr (sizeof(T) == 4) {
    const Batch<T> series = fma(polynomial(a, Coefficients<T>::acos), a, right);
    return fma(times_sign(sqrt(sub(number<T>(1), a)), x), series, nearest_end);
  } else {
    const Batch<T> angle = times_sign(reduced_asin(a), x);
    return select(a > number<T>(0.5), fma(angle, number<T>(2), nearest_end), sub(right, angle));
  }
}

/// The angle is measured from a multiple of pi / 2 in float. Double takes the nearest multiple of pi / 4,
/// which halves its series.
template <class T>
WEFT_INLINE Batch<T> atan(Batch<T> x) {
  using std::numbers::pi, std::numbers::sqrt2;
  const Batch<T> a = abs(x), one = number<T>(1);
  if constexpr (sizeof(T) == 4) {
    const Batch<T> t = at_most(divide(one, a), a), z = mul(t, t);
    const Batch<T> angle = fma(polynomial_by_halves(z, Coefficients<T>::atan), mul(z, t), t);
    return times_sign(select(a > one, sub(number<T>(pi / 2), angle), angle), x);
  } else {
    const Mask<T> is_flat = a < number<T>(sqrt2 - 1);
    const Mask<T> is_steep = a > number<T>(sqrt2 + 1);
    const auto by_slope = [&](Batch<T> flat, Batch<T> between, Batch<T> steep) WEFT_INLINE_LAMBDA {
      return select(is_steep, steep, select(is_flat, flat, between));
    };
    const Batch<T> t = divide(by_slope(a, sub(a, one), number<T>(-1)), by_slope(one, add(a, one), a)),
                   z = mul(t, t);
    const Batch<T> start = by_slope(number<T>(0), number<T>(pi / 4), number<T>(pi / 2));
    return times_sign(fma(polynomial_by_halves(z, Coefficients<T>::atan_near), mul(z, t), add(start, t)), x);
  }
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
