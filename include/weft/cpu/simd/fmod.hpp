#pragma once

#include <cmath>
#include <cstddef>

#include <weft/cpu/simd/approximation.hpp>

namespace weft::detail::inline WEFT_ISA::simd {

template <class T>
WEFT_NOINLINE Batch<T> fmod_by_lanes(Batch<T> a, Batch<T> b) {
  T values[Batch<T>::size], divisors[Batch<T>::size];
  a.store_unaligned(values);
  b.store_unaligned(divisors);
  for (std::size_t i = 0; i < Batch<T>::size; ++i) values[i] = std::fmod(values[i], divisors[i]);
  return Batch<T>::load_unaligned(values);
}

/// Exact, as `std::fmod`. Below the limit here, the floor of the rounded quotient is right or one too large.
/// Either way a fused multiply-add gives the remainder without error, and a negative one needs the divisor
/// added.
template <class T>
WEFT_INLINE Batch<T> fmod(Batch<T> a, Batch<T> b) {
  if constexpr (has_fma) {
    const Batch<T> size = abs(a), unit = abs(b), quotient = divide(size, unit);
    if (xsimd::all(quotient < number<T>(0x1p22, 0x1p51) && unit < positive_infinity<T>())) {
      const Batch<T> rest = fnma(floor(quotient), unit, size);
      return times_sign(select(rest < number<T>(0), add(rest, unit), rest), a);
    }
  }
  return fmod_by_lanes(a, b);
}

}  // namespace weft::detail::inline WEFT_ISA::simd
