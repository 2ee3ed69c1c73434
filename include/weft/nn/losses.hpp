#pragma once

#include <weft/core/error.hpp>
#include <weft/graph/graph.hpp>
#include <weft/ops/ops.hpp>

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
  if (shape->size() == 2 && (*shape)[1] == 1 && given->size() == 1)
    return expand_dims(typed_like(output, targets), axis<1>);
  fail<ShapeError>("the output has shape ", *shape, ", but the labels have shape ", *given, hint);
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {
namespace loss {

/// Takes logits, and labels that are either integers or probabilities.
inline constexpr auto cross_entropy = [](auto logits, auto labels) {
  return detail::is_floating(labels.dtype())
             ? softmax_cross_entropy_with_logits(
                   logits, detail::targets_for(logits, labels, "; class numbers must be integers"))
             : sparse_softmax_cross_entropy_with_logits(logits, labels);
};

/// Takes probabilities.
inline constexpr auto binary_cross_entropy = [](auto output, auto labels) {
  return weft::binary_cross_entropy(output, detail::targets_for(output, labels));
};

inline constexpr auto mean_squared_error = [](auto output, auto targets) {
  return square(output - detail::targets_for(output, targets));
};

}  // namespace loss
}  // namespace WEFT_ISA
}  // namespace weft
