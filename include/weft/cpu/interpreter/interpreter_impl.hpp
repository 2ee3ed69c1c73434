#pragma once

#include <weft/cpu/interpreter/interpreter.hpp>
#include <weft/cpu/interpreter/tiled_plan.hpp>

namespace weft::detail::inline WEFT_ISA {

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

template <class T>
const ChainCode* chain_code_of() {
  return &chain_code<T>;
}

WEFT_SHARED LineCode line_code(Items<const Instruction> lines, int index, const Kernel* kernel) {
  const Instruction& line = lines[index];
  LineCode code;
  if (line.form == Form::op) {
    code = {kernel->links, kernel->compute_tile};
  } else if (line.form == Form::copy) {
    code.tile_function = tile_copier(static_cast<Index>(size_of(line.dtype)));
  } else {
    code = line.dtype == DType::float32 ? form_code<float>(line.form) : form_code<double>(line.form);
  }
  const DType dtype = code.links != nullptr ? code.links->dtype : line.dtype;
  const auto is_alike = [&](int operand) { return lines[operand].dtype == dtype; };
  if (code.links != nullptr || (is_floating(dtype) && std::ranges::all_of(lines_read_by(line), is_alike)))
    code.chain = dtype == DType::float32 ? chain_code_of<float>() : chain_code_of<double>();
  return code;
}

WEFT_SHARED std::shared_ptr<const TiledPlan> make_tiled_plan(const Trace& trace, const List<int>& outputs,
                                                             std::vector<const Kernel*> kernels, bool fuses) {
  return std::make_shared<const TiledPlan>(trace, outputs, std::move(kernels), fuses);
}

WEFT_SHARED PlanCode plan_for_good(const Trace& trace, const List<int>& outputs,
                                   std::vector<const Kernel*> kernels) {
  return (new TiledPlan(trace, outputs, std::move(kernels), true))->code();
}

}  // namespace weft::detail::inline WEFT_ISA
