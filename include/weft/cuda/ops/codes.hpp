#pragma once

#include <string>
#include <utility>

#include <weft/cuda/ops/convolution.hpp>
#include <weft/cuda/ops/index.hpp>
#include <weft/cuda/ops/linalg.hpp>
#include <weft/cuda/ops/per_element.hpp>
#include <weft/cuda/ops/products.hpp>
#include <weft/cuda/ops/reduce.hpp>
#include <weft/expr/signature.hpp>

// A GPU's code for each op, made from the op's struct.
namespace weft::detail::gpu {

/// An op with no GPU kernel has none of these.
struct OpCode {
  std::string (*spell)(DType operand_type) = nullptr;  ///< The pattern of an elementwise op.
  Combination (*combine)(DType operand_type) = nullptr;
  void (*add_tasks)(const OpCall& call) = nullptr;
};

template <class Op, class T, int I>
using OperandSymbol = Symbol<TypeOf<type_for(Op::role(I), dtype_of<T>)>>;

template <class Op, class T, int... I>
consteval OpCode elementwise_code(std::integer_sequence<int, I...> /*operands*/) {
  if constexpr (requires { Op::compute(std::declval<OperandSymbol<Op, T, I>>()...).phrase; }) {
    return {.spell = [](DType dtype) {
      return PatternWriter::write(*Op::compute(OperandSymbol<Op, T, I>(Phrase{text('$', I)})...).phrase,
                                  dtype);
    }};
  } else {
    return {};
  }
}

/// `T` is the type of the symbols. That matters only to a user's op that looks at their `value_type`.
template <class Op, class T>
inline constexpr OpCode op_code = []() -> OpCode {
  if constexpr (requires { requires Op::is_cpu_only; }) {
    return {};
  } else if constexpr (Op::kind == Kind::elementwise) {
    return elementwise_code<Op, T>(std::make_integer_sequence<int, read_count<Op>()>{});
  } else if constexpr (Op::kind == Kind::reduction) {
    return {.combine = combination_of<typename Op::Rule>};
  } else if constexpr (requires { ArrayTasks<Op>::add; }) {
    return {.add_tasks = [](const OpCall& call) {
      ArrayTasks<Op>::add(decode<typename Op::Attributes>(call.words), call);
    }};
  } else {
    return {};
  }
}();

/// For an AnnotatedTrace.
struct GpuBackEnd {
  using Code = const OpCode*;
  template <class Op, class T>
  static constexpr Code code_of = &op_code<Op, T>;
};

}  // namespace weft::detail::gpu
