#pragma once

#include <weft/cpu/simd/interleave.hpp>

namespace weft::detail::inline WEFT_ISA::simd {

/// Combines the lanes of each of `Count` registers, into that register's own lane of the result. Lanes from
/// `Filled` on hold the identity. On the way there, lane `i` of each run of `Span` lanes combines that run of
/// `registers[i]`.
template <int Count, int Filled, class T, int Span = Batch<T>::size>
WEFT_INLINE Batch<T> fold_together(const Batch<T>* registers, const auto& combine) {
  constexpr int half = Span / 2;
  if constexpr (Span == 1) {
    return *registers;
  } else {
    const Batch<T> a = fold_together<Count, Filled, T, half>(registers, combine);
    Batch<T> b = a;
    if constexpr (half < Count) b = fold_together<Count - half, Filled, T, half>(registers + half, combine);
    if constexpr (Span <= quad<T> && sizeof(T) == 4) {
      // Two such steps leave the four totals of each quad in order.
      return combine(shuffle_quads<QuadPicks{0, 2, 4, 6}>(a, b), shuffle_quads<QuadPicks{1, 3, 5, 7}>(a, b));
    } else if constexpr (half < Filled) {
      return combine(alternate_runs<half, 0>(a, b), alternate_runs<half, 1>(a, b));
    } else {
      return half < Count ? alternate_runs<half, 0>(a, b) : a;
    }
  }
}

}  // namespace weft::detail::inline WEFT_ISA::simd
