#pragma once

#include <weft/core/error.hpp>
#include <weft/graph/graph.hpp>
#include <weft/ops/ops.hpp>
#include <weft/session/kernels.hpp>

// Losses for a Trainer, which takes the mean of whatever one returns. Any function of an output and labels
// serves.
namespace weft {
namespace detail::inline WEFT_ISA {

/// Targets in the output's type and shape. Broadcasting (n, 1) against (n,) would train quietly on nonsense.
template <class V>
V targets_for(V output, V targets, const char* hint = "") {
  const auto shape = output.shape();
  const auto given = targets.shape();
  if (!shape || !given || may_equal(*shape, *given)) return typed_like(output, targets);
  const auto is_column_of = [](const Shape& column, Shape flat) {
    if (column.size() != flat.size() + 1) return false;
    flat.push_back(1);
    return column.back() == 1 && may_equal(column, flat);
  };
  if (is_column_of(*shape, *given)) return expand_dims(typed_like(output, targets), axis<-1>);
  if (is_column_of(*given, *shape)) return squeeze(typed_like(output, targets), axis<-1>);
  fail<ShapeError>("the output has shape ", *shape, ", but the labels have shape ", *given, hint);
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {
namespace loss {

/// Takes logits, and labels that are class numbers (integers or bools), or else probabilities or marks for
/// each class.
inline constexpr auto cross_entropy = [](auto logits, auto labels) {
  const bool marks_classes =
      labels.dtype() == DType::boolean && labels.shape() && labels.shape() == logits.shape();
  return detail::is_floating(labels.dtype()) || marks_classes
             ? softmax_cross_entropy_with_logits(
                   logits, detail::targets_for(logits, labels, "; class numbers must be integers"))
             : sparse_softmax_cross_entropy_with_logits(logits, labels);
};

/// Takes probabilities.
inline constexpr auto binary_cross_entropy = [](auto output, auto labels) {
  return weft::binary_cross_entropy(output, detail::targets_for(output, labels));
};

/// Takes logits.
inline constexpr auto binary_cross_entropy_with_logits = [](auto logits, auto labels) {
  return weft::binary_cross_entropy_with_logits(logits, detail::targets_for(logits, labels));
};

inline constexpr auto mean_squared_error = [](auto output, auto targets) {
  return square(output - detail::targets_for(output, targets));
};

}  // namespace loss
}  // namespace WEFT_ISA
}  // namespace weft
