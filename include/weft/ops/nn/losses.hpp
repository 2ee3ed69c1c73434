#pragma once

#include <weft/core/floats.hpp>
#include <weft/ops/index/gather.hpp>
#include <weft/ops/nn/normalize.hpp>

// Each gives one loss per example. Take the `mean` for a batch.
namespace weft {
namespace detail {

/// Each row's entry at its label.
struct PickLabel : Picking<PickLabel, NoAttributes> {
  static constexpr std::string_view name = "PickLabel";
  static constexpr std::string_view gradient_name = "PickLabelGradient";
  static constexpr std::string_view function = "sparse_softmax_cross_entropy_with_logits";
  static constexpr int rank(NoAttributes /*none*/, Ranks in) { return in[0] > 0 ? in[0] - 1 : dynamic; }

  /// The labels may have a last axis of extent 1.
  static constexpr Shape shape(NoAttributes /*none*/, Shapes in) {
    Shape rows = in[0];
    Shape labels = in[1];
    if (!rows.empty()) rows.erase(rows.size() - 1);
    if (labels.size() == rows.size() + 1 && may_equal(labels.back(), 1)) labels.erase(rows.size());
    if (in[0].empty() || !may_equal(rows, labels)) {
      fail<ShapeError>(function, ": labels of shape ", in[1], " are not one for each row of logits of shape ",
                       in[0]);
    }
    for (int axis = 0; axis < rows.size(); ++axis) rows[axis] = greater(rows[axis], labels[axis]);
    return rows;
  }
};

struct SoftmaxCrossEntropy {
  constexpr auto operator()(auto logits, auto labels) const {
    const auto logs = log_softmax(logits);
    const auto ruled_out = labels == 0 && logs == -infinity;
    return -sum(labels * where(ruled_out, 0, logs), axis<-1>);
  }
};

struct SparseSoftmaxCrossEntropy {
  constexpr auto operator()(auto logits, auto labels) const {
    const auto shifted = logits - apply_with<Peak>(axis<-1>, logits);
    const auto log_of_total = log_total<Reduced::dropped>(shifted, axis<-1>);
    return log_of_total - weft::apply<PickLabel>(shifted, bools_as_integers(labels));
  }
};

}  // namespace detail

/// Labels are probabilities along the last axis.
template <detail::ArrayOperand Logits, detail::ArrayOperand Labels>
WEFT_INLINE constexpr auto softmax_cross_entropy_with_logits(Logits&& logits, Labels&& labels) {
  return detail::Composite<"softmax_cross_entropy", detail::SoftmaxCrossEntropy>{}(
      std::forward<Logits>(logits), std::forward<Labels>(labels));
}

/// Labels are integers or bools that index the last axis. They may have a last axis of extent 1 themselves.
template <detail::ArrayOperand Logits, detail::ArrayOperand Labels>
WEFT_INLINE constexpr auto sparse_softmax_cross_entropy_with_logits(Logits&& logits, Labels&& labels) {
  return detail::Composite<"sparse_softmax_cross_entropy", detail::SparseSoftmaxCrossEntropy>{}(
      std::forward<Logits>(logits), std::forward<Labels>(labels));
}

}  // namespace weft
