#pragma once

#include <weft/expr/op.hpp>

namespace weft::detail {

/// A product of two arrays, or a reduction of one, as loops: one for each label. An array's axis of extent 1
/// has no label, since it is broadcast.
struct Summation {
  static constexpr int most_labels = Contraction::most_labels;
  static constexpr int unlabelled = -1;

  Index extents[most_labels]{};  // 0 for a label that is not used
  Dims result;
  Dims operands[2];

  /// `in` are the shapes of the operands, in which extents may be `dynamic`.
  static constexpr Summation of_product(const Contraction& product, Shapes in, const Shape& result_shape) {
    Summation loops;
    loops.operands[0] = loops.meet(product.left, in[0]);
    loops.operands[1] = loops.meet(product.right, in[1]);
    loops.result = loops.meet(product.result, result_shape);
    return loops;
  }

  /// The result has dropped the reduced axes, or else broadcasts against the operand.
  static constexpr Summation of_reduction(AxisSet reduced, const Shape& operand, int result_rank) {
    Dims all;
    Dims kept;
    for (int axis = 0; axis < operand.size(); ++axis) {
      all.push_back(axis);
      if (!reduced.has(axis)) kept.push_back(axis);
    }
    Summation loops;
    loops.operands[0] = loops.meet(all, operand);
    if (kept.size() != result_rank) {
      for (kept = all; kept.size() > result_rank;) kept.erase(0);
    }
    for (const Index axis : kept) {
      const bool is_gone = reduced.has(static_cast<int>(axis));
      loops.result.push_back(is_gone ? unlabelled : loops.operands[0][static_cast<int>(axis)]);
    }
    return loops;
  }

  static constexpr bool has(const Dims& labels, int label) {
    for (const Index each : labels) {
      if (each == label) return true;
    }
    return false;
  }

  constexpr bool is_summed(int label) const { return extents[label] != 0 && !has(result, label); }

  /// How far an array moves in one label's loop.
  static constexpr Index stride_along(int label, const Dims& labels, const Dims& strides) {
    for (int axis = 0; axis < labels.size(); ++axis) {
      if (labels[axis] == label) return strides[axis];
    }
    return 0;
  }

 private:
  constexpr Dims meet(Dims labels, const Shape& shape) {
    for (int axis = 0; axis < shape.size(); ++axis) {
      Index& extent = extents[labels[axis]];
      if (shape[axis] == 1) {
        labels[axis] = unlabelled;
      } else if (extent <= 0) {
        extent = shape[axis];
      }
    }
    return labels;
  }
};

}  // namespace weft::detail
