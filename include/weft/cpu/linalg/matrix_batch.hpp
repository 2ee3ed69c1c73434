#pragma once

#include <weft/core/strided.hpp>
#include <weft/cpu/gemm/matrix.hpp>

namespace weft::detail::inline WEFT_ISA::linalg {

/// The extents of one problem: a matrix, and how many right-hand sides come with it.
struct Sizes {
  Index rows;
  Index columns;
  Index sides = 0;

  constexpr Index least() const { return lesser(rows, columns); }
  constexpr Index most() const { return greater(rows, columns); }
};

/// An operand's matrices, numbered along the first `batch_rank` axes of the result, to which they broadcast.
template <class T>
class MatrixBatch {
 public:
  Matrix<T> first;
  Index rows = 0;
  Index columns = 0;
  Index step = 0;  ///< From one matrix to the next, if `is_even`.
  bool is_even = true;

  MatrixBatch() = default;

  /// With `of_vectors`, the last axis alone is a matrix of one column.
  WEFT_INLINE MatrixBatch(const Strided& array, bool of_vectors, const Shape& result, int batch_rank)
      : array_(&array),
        result_(&result),
        batch_rank_(batch_rank),
        own_rank_(array.shape.size() - (of_vectors ? 1 : 2)) {
    first = {array.as<T>(), array.strides[own_rank_], of_vectors ? 1 : array.strides[own_rank_ + 1]};
    rows = array.shape[own_rank_];
    columns = of_vectors ? 1 : array.shape[own_rank_ + 1];
    Index inner = 1;
    for (int axis = batch_rank - 1; axis >= 0; inner *= result[axis--]) {
      if (inner == 1) step = stride(axis);
      is_even = is_even && (result[axis] == 1 || stride(axis) == step * inner);
    }
  }

  Matrix<T> operator[](Index index) const {
    Index offset = is_even ? index * step : 0;
    for (int axis = batch_rank_ - 1; axis >= 0 && !is_even; index /= (*result_)[axis--])
      offset += index % (*result_)[axis] * stride(axis);
    return {first.data + offset, first.row_step, first.column_step};
  }

  bool is_row_major() const { return is_dense(first, rows, columns); }
  bool is_column_major() const { return is_dense(first.transposed(), columns, rows); }

 private:
  static bool is_dense(Matrix<T> matrix, Index height, Index width) {
    return (width == 1 || matrix.column_step == 1) && (height == 1 || matrix.row_step == width);
  }

  Index stride(int axis) const {
    const int own = axis - (batch_rank_ - own_rank_);
    return own < 0 || array_->shape[own] == 1 ? 0 : array_->strides[own];
  }

  const Strided* array_ = nullptr;
  const Shape* result_ = nullptr;
  int batch_rank_ = 0;
  int own_rank_ = 0;
};

/// The same rows, last first.
template <class T>
WEFT_INLINE Matrix<T> upside_down(Matrix<T> matrix, Index rows) {
  return {matrix.data + (rows - 1) * matrix.row_step, -matrix.row_step, matrix.column_step};
}

/// With both axes reversed, which makes an upper triangle a lower one.
template <class T>
WEFT_INLINE Matrix<T> half_turned(Matrix<T> square, Index size) {
  return upside_down(upside_down(square, size).transposed(), size).transposed();
}

}  // namespace weft::detail::inline WEFT_ISA::linalg
