#pragma once

#include <weft/ops/linalg/group_axes.hpp>
#include <weft/ops/linalg/matmul.hpp>
#include <weft/ops/reduce/broadcast.hpp>
#include <weft/ops/shape/triangle.hpp>

// What the ops on matrices share. An operand's last two axes are a matrix, and any before them are its
// *batch* axes.
namespace weft::detail {

struct MatrixOp : ArrayOp {
  static constexpr Types types = Types::floats;
  /// How many of the result's axes are not batch axes.
  static constexpr int result_axes = 2;
};

struct MatrixShape {
  Shape batch;
  Index rows;
  Index columns;

  constexpr MatrixShape(std::string_view op, const Shape& shape) : batch(shape) {
    if (shape.size() < 2) fail<ShapeError>(op, ": shape ", shape, " is not a matrix, or a batch of them");
    rows = shape[shape.size() - 2];
    columns = shape.back();
    batch.erase(batch.size() - 1);
    batch.erase(batch.size() - 1);
  }

  static constexpr MatrixShape square(std::string_view op, const Shape& shape) {
    MatrixShape matrices(op, shape);
    if (!may_equal(matrices.rows, matrices.columns))
      fail<ShapeError>(op, ": the matrices of shape ", shape, " are not square");
    matrices.rows = matrices.columns = greater(matrices.rows, matrices.columns);
    return matrices;
  }

  /// `dynamic` if either is.
  constexpr Index least() const { return lesser(rows, columns); }

  /// A shape with the same batch axes.
  constexpr Shape with(const Dims& extents) const {
    Shape shape = batch;
    for (const Index extent : extents) shape.push_back(extent);
    return shape;
  }
};

/// `thirds / 3 * rows * columns * least` for each matrix: the leading term of a factorisation's work.
constexpr Index cubic_flops(const Shape& matrices, Index thirds) {
  return element_count(matrices) * lesser(matrices[matrices.size() - 2], matrices.back()) * thirds / 3;
}

/// Square matrices in, and the same shape out.
template <class Op, Index Thirds>
struct SquareMatrixOp : MatrixOp {
  static constexpr int shape_like = 0;
  static constexpr Shape shape(NoAttributes /*none*/, Shapes in) {
    MatrixShape::square(Op::name, in[0]);
    return in[0];
  }
  static constexpr Index flops(NoAttributes /*none*/, Shapes in, const Shape& /*result*/) {
    return cubic_flops(in[0], Thirds);
  }
};

/// The gradient by a lower triangle that stands for a symmetric matrix, from that by the whole matrix.
template <class H>
constexpr H folded_into_lower(H g) {
  return tril(g) + tril(transposed(g), -1);
}

}  // namespace weft::detail
