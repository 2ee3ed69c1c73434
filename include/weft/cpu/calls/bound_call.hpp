#pragma once

#include <weft/cpu/interpreter/tile_function.hpp>

// On a few registers' worth of elements, working out what to do takes longer than doing it. So a small task
// becomes *bound calls*: plain functions whose addresses, steps and counts are written down once.
namespace weft::detail::inline WEFT_ISA {

struct BoundCall {
  using Function = void (*)(const BoundCall& call);
  static constexpr int most_operands = 4;

  Function function = nullptr;
  Index count = 0;               // of elements
  Index steps[most_operands]{};  // each function says of what
  const void* context = nullptr;
  std::byte* result = nullptr;
  std::byte* operands[most_operands]{};
};

/// `packs` are only room for the operands, so that the op's code is there once for whole packs and the last.
template <PackFunction Function, class Result, std::size_t... I, class... T>
WEFT_INLINE void compute_packs(const BoundCall& call, std::index_sequence<I...> /*operands*/,
                               simd::Pack<T>... packs) {
  const std::byte* from[]{call.operands[I]...};
  const Index steps[]{call.steps[I]...};
  std::byte* to = call.result;
  Index left = call.count;
#pragma GCC unroll 1
  do {
    if (left >= simd::lanes) [[likely]] {
      ((packs = load_pack<T>(from[I], Full{})), ...);
    } else {
      ((packs = load_pack<T>(from[I], static_cast<int>(left))), ...);
    }
    store_pack(to, apply_to_packs<Function, Result>(packs...), Full{});
    to += simd::lanes * Index{sizeof(Result)};
    ((from[I] += steps[I]), ...);
    left -= simd::lanes;
  } while (left > 0);
}

/// One elementwise op on a row. `steps` are the bytes from one of an operand's packs to its next. It reads
/// nothing past the row, but stores whole packs.
template <PackFunction Function, class Result, class... T>
void compute_row(const BoundCall& call) {
  compute_packs<Function, Result>(call, std::index_sequence_for<T...>{}, simd::Pack<T>{}...);
}

}  // namespace weft::detail::inline WEFT_ISA
