#pragma once

#include <weft/cpu/loops/cursor.hpp>

// One elementwise op over a run of elements: how a stage that is known only at run time computes.
namespace weft::detail::inline WEFT_ISA {

/// Tile functions work in whole groups of this many elements.
inline constexpr Index tile_group = 4 * Index{simd::lanes};

/// Element `i` is at `i & mask`: -1 for consecutive elements, 0 for one group of equal ones that stands for
/// any number, and between those for memory that each block of a chain uses again.
struct TileOperand {
  std::byte* data;
  int mask;
  bool streams = false;  // a chain stores it past the cache
};

/// Computes `count` elements, which lie side by side from each operand's element `first` on, unless its mask
/// is 0. `operands` are positions among `values`.
using TileFunction = void (*)(std::byte* result, const TileOperand* values, const int* operands, Index first,
                              Index count);

template <PackFunction Function, class Result>
WEFT_INLINE simd::Pack<Result> apply_to_packs(const auto& first, const auto&... rest) {
  const void* packs[4]{&first, &rest...};
  simd::Pack<Result> result;
  Function(&result, packs[0], packs[1], packs[2], packs[3]);
  return result;
}

template <PackFunction Function, int Unroll, class Result, class... T>
void compute_tile(std::byte* result, const TileOperand* values, const int* operands, Index first,
                  Index count) {
  [&]<std::size_t... I>(std::index_sequence<I...>) WEFT_INLINE_LAMBDA {
    const std::byte* from[]{values[operands[I]].data +
                            (first & values[operands[I]].mask) * Index{sizeof(T)}...};
    const Index steps[]{values[operands[I]].mask == 0 ? 0 : Unroll * simd::lanes * Index{sizeof(T)}...};
    for (; count > 0; count -= Unroll * simd::lanes) {
#pragma GCC unroll 4
      for (Index lane = 0; lane < Unroll * simd::lanes; lane += simd::lanes) {
        store_pack(
            result + lane * Index{sizeof(Result)},
            apply_to_packs<Function, Result>(load_pack<T>(from[I] + lane * Index{sizeof(T)}, Full{})...),
            Full{});
        if constexpr (Unroll == 4) keep_order();
      }
      result += Unroll * simd::lanes * Index{sizeof(Result)};
      ((from[I] += steps[I]), ...);
    }
  }(std::index_sequence_for<T...>{});
}

}  // namespace weft::detail::inline WEFT_ISA
