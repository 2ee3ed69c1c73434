#pragma once

#include <concepts>

#include <weft/cpu/ops/array_kernel.hpp>
#include <weft/ops/shape/triangle.hpp>

namespace weft::detail::inline WEFT_ISA {

template <class Op>
  requires std::same_as<Op, Diag> || std::same_as<Op, DiagGradient>
struct ArrayKernel<Op> {
  static void move(const WhichDiagonal& which, Operands in, const Strided& result) {
    const auto diagonal_of = [&](const Strided& matrix, const Shape& shape) {
      return part_at(Diagonal::place(which, {}, matrix.strides, shape), matrix, shape);
    };
    if (result.shape.size() == 1) return copy_array(result, diagonal_of(in[0], result.shape));
    clear_array(result);
    copy_array(diagonal_of(result, in[0].shape), in[0]);
  }
};

}  // namespace weft::detail::inline WEFT_ISA
