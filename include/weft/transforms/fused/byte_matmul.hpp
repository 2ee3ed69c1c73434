#pragma once

#include <weft/ops/linalg/matmul.hpp>

namespace weft::detail {

/// The positions of the zero points among the operands, or -1.
struct ZeroPoints {
  int of_a = -1;
  int of_b = -1;

  static constexpr void fields(auto& self, auto&& field) {
    field("of_a", self.of_a);
    field("of_b", self.of_b);
  }
};

/// `matmul(cast<int32>(a) - a_zero, cast<int32>(b) - b_zero)`, for matrices of int8 or uint8. A zero point is
/// an int32, or one for each row of `a` or column of `b`. `b` is one matrix, or has the batch of `a`. No
/// function makes it: a Session finds it in a graph (passes/byte_products.hpp).
struct ByteMatMul : ArrayOp {
  static constexpr std::string_view name = "ByteMatMul";
  using Attributes = ZeroPoints;
  static constexpr int arity = variadic;
  static constexpr Role role(int /*operand*/) { return Role::opaque; }

  static constexpr int rank(const Attributes& /*zeros*/, Ranks in) { return MatMul::rank({}, in); }
  static constexpr Shape shape(const Attributes& /*zeros*/, Shapes in) { return MatMul::shape({}, in); }
  static Index flops(const Attributes& /*zeros*/, Shapes in, const Shape& result) {
    return MatMul::flops({}, in, result);
  }
};

}  // namespace weft::detail
