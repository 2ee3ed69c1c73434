#pragma once

#include <cmath>
#include <cstddef>

#include <weft/cpu/simd/approximation.hpp>
#include <weft/cpu/simd/float_bits.hpp>

namespace weft::detail::inline WEFT_ISA::simd {

template <class T>
WEFT_NOINLINE Batch<T> fmod_by_lanes(Batch<T> a, Batch<T> b) {
  T values[Batch<T>::size], divisors[Batch<T>::size];
  a.store_unaligned(values);
  b.store_unaligned(divisors);
  for (std::size_t i = 0; i < Batch<T>::size; ++i) values[i] = std::fmod(values[i], divisors[i]);
  return Batch<T>::load_unaligned(values);
}

/// Below this, the floor of a rounded quotient is right or one too large.
template <class T>
inline constexpr double largest_quotient = sizeof(T) == 4 ? 0x1p22 : 0x1p51;

/// Without an FMA, `exact_product` can overflow beyond this.
template <class T>
inline constexpr double largest_splittable = sizeof(T) == 4 ? 0x1p110 : 0x1p990;

/// The remainder of two positive numbers whose `quotient` is below `largest_quotient`. The subtraction has no
/// error, and a negative result needs the divisor added.
template <class T>
WEFT_INLINE Batch<T> short_remainder(Batch<T> size, Batch<T> unit, Batch<T> quotient) {
  Batch<T> rest;
  if constexpr (has_fma) {
    rest = fnma(floor(quotient), unit, size);
  } else {
    const Extended<T> multiple = exact_product(floor(quotient), unit);
    rest = sub(sub(size, multiple.high), multiple.low);
  }
  return select(rest < number<T>(0), add(rest, unit), rest);
}

/// Long division: each round takes away multiples of the divisor times a power of two.
template <class T>
WEFT_NOINLINE Batch<T> long_fmod(Batch<T> a, Batch<T> b) {
  const Batch<T> zero = number<T>(0), limit = number<T>(largest_quotient<T>);
  const Mask<T> is_undefined = ~is_finite(a) | is_nan(b) | (b == zero),
                is_ordinary = ~is_undefined & is_finite(b);
  const Batch<T> unit = select(is_ordinary, abs(b), number<T>(1));
  Batch<T> rest = select(is_ordinary, abs(a), zero), step = unit;
  if (!has_fma && xsimd::any(at_least(rest, unit) > number<T>(largest_splittable<T>)))
    return fmod_by_lanes(a, b);
  for (bool is_done = false; !is_done;) {
    const Batch<T> quotient = at_most(divide(rest, step), number<T>(0x1p120, 0x1p1000));
    if (const Mask<T> is_too_fine = quotient >= limit; xsimd::any(is_too_fine)) {
      const Batch<T> leading_bit = quotient & positive_infinity<T>();
      step = select(is_too_fine, mul(step, mul(leading_bit, number<T>(2 / largest_quotient<T>))), step);
    } else {
      rest = short_remainder(rest, step, quotient);
      is_done = xsimd::all(step == unit);
      step = unit;
    }
  }
  return select(is_ordinary, times_sign(rest, a), select(is_undefined, not_a_number<T>(), a));
}

/// Exact, as `std::fmod`.
template <class T>
WEFT_INLINE Batch<T> fmod(Batch<T> a, Batch<T> b) {
  const Batch<T> size = abs(a), unit = abs(b), quotient = divide(size, unit);
  const Mask<T> fits =
      has_fma ? unit < positive_infinity<T>() : at_least(size, unit) < number<T>(largest_splittable<T>);
  if (xsimd::all((quotient < number<T>(largest_quotient<T>)) & fits)) [[likely]]
    return times_sign(short_remainder(size, unit, quotient), a);
  return long_fmod(a, b);
}

}  // namespace weft::detail::inline WEFT_ISA::simd
