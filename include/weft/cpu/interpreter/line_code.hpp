#pragma once

#include <cstring>
#include <span>

#include <weft/cpu/forms.hpp>
#include <weft/cpu/interpreter/chain.hpp>
#include <weft/cpu/kernel.hpp>
#include <weft/cpu/loops/staging.hpp>

namespace weft::detail::inline WEFT_ISA {

/// What computes a line of a stage that is planned at run time: links, or else a tile function.
struct LineCode {
  const OpLinks* links = nullptr;
  TileFunction tile_function = nullptr;
  const ChainCode* chain = nullptr;  // of the chains that the line may be in
};

/// interpreter_impl.hpp defines it.
WEFT_SHARED LineCode line_code(Items<const Instruction> lines, int index, const Kernel* kernel);

inline std::span<const int> lines_read_by(const Instruction& line) {
  return {line.operands, static_cast<std::size_t>(line.operand_count)};
}

template <class Bits>
void copy_tile(std::byte* result, const TileOperand* values, const int* operands, Index first, Index count) {
  const TileOperand& operand = values[operands[0]];
  constexpr Index size = sizeof(Bits);
  const std::byte* from = operand.data + (first & operand.mask) * size;
  for (Index at = 0; at < count; at += tile_group)
    std::memmove(result + at * size, from + (operand.mask == 0 ? 0 : at * size), tile_group * size);
}

inline TileFunction tile_copier(Index element_size) {
  TileFunction function = nullptr;
  visit_element_size(element_size, [&]<class Bits>(Bits) { function = copy_tile<Bits>; });
  return function;
}

}  // namespace weft::detail::inline WEFT_ISA
