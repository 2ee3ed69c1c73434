#pragma once

#include <algorithm>
#include <cstring>
#include <span>

#include <weft/cpu/forms.hpp>
#include <weft/cpu/interpreter/chain.hpp>
#include <weft/cpu/loops/staging.hpp>

namespace weft::detail::inline WEFT_ISA {

/// What computes a line of a stage that is planned at run time: links, or else a tile function.
struct LineCode {
  const OpLinks* links = nullptr;
  TileFunction tile_function = nullptr;
  const ChainCode* chain = nullptr;  // of the chains that the line may be in
};

using LineCoder = LineCode (*)(Items<const Instruction> lines, int index);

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

template <Form F, class T>
inline constexpr const OpLinks* product_links =
    &op_links<T, compute_form<F, T>, Uniform::any, true, T, T, T, T>;

template <class T>
LineCode form_code(Form form) {
  switch (form) {
    case Form::fma: return {product_links<Form::fma, T>};
    case Form::fms: return {product_links<Form::fms, T>};
    case Form::fnma: return {product_links<Form::fnma, T>};
    case Form::quotient: return {nullptr, compute_tile<compute_quotients<T, 1>, 2, T, T, T, T>};
    default: return {nullptr, compute_tile<compute_form<Form::reciprocal, T>, 1, T, T, T, T>};
  }
}

/// A LineCoder. The types are parameters so that only its users compile it.
template <class Float = float, class Double = double>
LineCode line_code(Items<const Instruction> lines, int index) {
  const Instruction& line = lines[index];
  LineCode code;
  if (line.form == Form::op) {
    code = {line.kernel->links, line.kernel->compute_tile};
  } else if (line.form == Form::copy) {
    code.tile_function = tile_copier(static_cast<Index>(size_of(line.dtype)));
  } else {
    code = line.dtype == DType::float32 ? form_code<Float>(line.form) : form_code<Double>(line.form);
  }
  const DType dtype = code.links != nullptr ? code.links->dtype : line.dtype;
  const auto is_alike = [&](int operand) { return lines[operand].dtype == dtype; };
  if (code.links != nullptr || (is_floating(dtype) && std::ranges::all_of(lines_read_by(line), is_alike)))
    code.chain = dtype == DType::float32 ? &chain_code<Float> : &chain_code<Double>;
  return code;
}

}  // namespace weft::detail::inline WEFT_ISA
