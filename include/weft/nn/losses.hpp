#pragma once

#include <weft/graph/graph.hpp>
#include <weft/session/kernels.hpp>

// Losses for a Trainer, which takes the mean of whatever one returns. Any function of an output and labels
// serves.
namespace weft {
namespace detail::inline WEFT_ISA {

/// Targets in the output's type and shape. Broadcasting (n, 1) against (n,) would train quietly on nonsense.
WEFT_SHARED Value targets_for(Value output, Value targets, const char* hint = "");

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

#ifndef WEFT_COMPILED
#include <weft/nn/losses_impl.hpp>
#endif
