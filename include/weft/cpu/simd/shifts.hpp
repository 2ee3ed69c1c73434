#pragma once

#include <type_traits>

#include <weft/cpu/simd/basic.hpp>
#include <weft/cpu/simd/batch.hpp>

// Shifts of integers, each lane by its own count. A count that is negative, or not below the number of bits,
// shifts every bit out, as in NumPy.
namespace weft::detail::inline WEFT_ISA::simd {

/// Shifts zeros in.
template <bool Left, class T>
WEFT_INLINE Batch<T> shift_bits(Batch<T> x, Batch<T> count) {
  constexpr T last_bit = 8 * sizeof(T) - 1;
  const Batch<T> zero(T{0}), legal = count & Batch<T>(last_bit);
  const auto bits = as_vector<Bits<T>>(x), by = as_vector<Bits<T>>(legal);
  return select(legal == count, from_vector<T>(Left ? bits << by : bits >> by), zero);
}

template <class T>
WEFT_INLINE Batch<T> left_shift(Batch<T> x, Batch<T> count) {
  return shift_bits<true>(x, count);
}

/// A negative number is inverted before and after, which shifts ones in. AVX2 has no such shift for 64 bits.
template <class T>
WEFT_INLINE Batch<T> right_shift(Batch<T> x, Batch<T> count) {
  if constexpr (std::is_unsigned_v<T>) {
    return shift_bits<false>(x, count);
  } else {
    const Batch<T> ones_if_negative = shift_right<8 * sizeof(T) - 1>(x);
    return shift_bits<false>(x ^ ones_if_negative, count) ^ ones_if_negative;
  }
}

}  // namespace weft::detail::inline WEFT_ISA::simd
