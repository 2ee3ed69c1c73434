#pragma once

#include <algorithm>

#include <weft/cpu/kernel.hpp>
#include <weft/plan/summation.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Any Einstein summation of two arrays as one batched MatMul. Its labels fall into the four groups that
/// ops/linalg/einsum.hpp describes, so a matrix that many vectors share is read once.
class AnyProduct {
 public:
  AnyProduct(const Contraction& product, const Strided& left, const Strided& right, const Strided& result)
      : loops_(Summation::of_product(product, std::array{left.shape, right.shape}, result.shape)) {
    const auto only_in = [&](int side, Index label) {
      return !Summation::has(loops_.operands[1 - side], static_cast<int>(label));
    };
    for (const Index label : loops_.result) {
      if (label == Summation::unlabelled) continue;
      (only_in(0, label) ? free_[0] : only_in(1, label) ? free_[1] : batch_).push_back(label);
    }
    for (int label = 0; label < Summation::most_labels; ++label) {
      if (loops_.is_summed(label)) depth_.push_back(label);
    }
    std::sort(depth_.begin(), depth_.end(), [&](Index a, Index b) {
      return stride_of(a, loops_.operands[0], left) > stride_of(b, loops_.operands[0], left);
    });
    const auto first_of = [&](const Dims& labels) {
      return labels.empty() ? loops_.result.end()
                            : std::find(loops_.result.begin(), loops_.result.end(), labels[0]);
    };
    rows_ = first_of(free_[1]) < first_of(free_[0]) ? 1 : 0;
  }

  void run(const Kernel& matmul, Operands in, const Strided& result) const {
    if (element_count(in[0].shape) == 0 || element_count(in[1].shape) == 0) return clear_array(result);
    const Scratch scratch;
    const int columns = 1 - rows_;
    const Strided factors[]{
        as_matrices(grouped(in.data()[rows_], loops_.operands[rows_], free_[rows_], depth_), free_[rows_],
                    *scratch),
        as_matrices(grouped(in.data()[columns], loops_.operands[columns], depth_, free_[columns]), depth_,
                    *scratch)};
    const Strided wanted = grouped(result, loops_.result, free_[rows_], free_[columns]);
    const bool is_direct = is_row_major(wanted.shape, wanted.strides);
    const Strided made = is_direct ? wanted : scratch_array(*scratch, wanted.dtype, wanted.shape);
    constexpr Index not_transposed[2]{};
    matmul.run(*matmul.op, not_transposed, Operands(factors, 2),
               row_major(made.data, made.dtype, matrices_shape(made.shape, free_[rows_])), {});
    if (!is_direct) copy_array(wanted, made);
  }

 private:
  static Index stride_of(Index label, const Dims& labels, const Strided& array) {
    return Summation::stride_along(static_cast<int>(label), labels, array.strides);
  }

  /// A view with an axis for each label of the batch and of two more groups.
  Strided grouped(const Strided& array, const Dims& labels, const Dims& rows, const Dims& columns) const {
    Strided view{array.data, array.dtype, {}, {}};
    for (const Dims* group : {&batch_, &rows, &columns}) {
      for (const Index label : *group) {
        view.shape.push_back(loops_.extents[label]);
        view.strides.push_back(stride_of(label, labels, array));
      }
    }
    return view;
  }

  Shape matrices_shape(const Shape& shape, const Dims& rows) const {
    const int first_column = batch_.size() + rows.size();
    return {extent_product(shape, 0, batch_.size()), extent_product(shape, batch_.size(), first_column),
            extent_product(shape, first_column, shape.size())};
  }

  /// With one axis for each group. That needs a copy unless the strides allow it.
  Strided as_matrices(const Strided& view, const Dims& rows, Arena& arena) const {
    const Shape shape = matrices_shape(view.shape, rows);
    if (const auto placement = restride(view.shape, view.strides, shape))
      return {view.data, view.dtype, shape, placement->strides};
    return row_major(contiguous(view, arena).data, view.dtype, shape);
  }

  Summation loops_;
  Dims batch_;
  Dims free_[2];  // the labels of the result that only one operand has
  Dims depth_;
  int rows_ = 0;  // the operand whose free labels come first in the result
};

}  // namespace weft::detail::inline WEFT_ISA
