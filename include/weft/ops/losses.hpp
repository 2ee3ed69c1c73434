#pragma once

#include <tuple>

#include <weft/core/floats.hpp>
#include <weft/ops/gather.hpp>
#include <weft/ops/normalize.hpp>

// Each gives one loss per example. Take the `mean` for a batch.
namespace weft {
namespace detail::inline WEFT_ISA {

/// Each row's entry at its label.
struct PickLabel : Picking<PickLabel, NoAttributes> {
  static constexpr std::string_view name = "PickLabel";
  static constexpr std::string_view gradient_name = "PickLabelGradient";
  static constexpr int shape_like = 1;

  static Shape shape(NoAttributes /*none*/, Shapes in) {
    Shape rows = in[0];
    if (!rows.empty()) rows.erase(rows.size() - 1);
    if (in[0].empty() || !may_equal(rows, in[1])) {
      fail<ShapeError>(name, ": labels of shape ", in[1], " are not one for each row of logits of shape ",
                       in[0]);
    }
    return in[1];
  }

  static void for_each_pick(NoAttributes /*none*/, const Shape& logits, const Strided& given, auto visit) {
    const Scratch scratch;
    for (Index row = 0;
         const Index label : checked_indices("cross entropy", "label", given, logits.back(), *scratch)) {
      visit(row, row * logits.back() + label, 1);
      ++row;
    }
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
    const auto top = peak(logits, axis<-1>);
    return log(sum(exp(logits - top), axis<-1>)) -
           (weft::apply<PickLabel>(logits, labels) - squeeze(top, axis<-1>));
  }
};

/// As in PyTorch, logarithms stop at -100 and the gradient's divisor at 1e-12, so certainty costs a finite
/// amount.
struct BinaryCrossEntropy : ElementwiseOp {
  static constexpr std::string_view name = "BinaryCrossEntropy";
  static constexpr int arity = 2;
  static constexpr int cost = 48;

  template <class V>
  WEFT_INLINE static V compute(V p, V target) {
    const V log_yes = simd::maximum(simd::log(p), V(-100));
    const V log_no = simd::maximum(simd::log1p(simd::negate(p)), V(-100));
    return simd::fnma(target, log_yes, simd::mul(simd::sub(target, V(1)), log_no));
  }

  static constexpr auto gradient(auto g, auto /*y*/, auto p, auto target) {
    return std::tuple{g * (p - target) / maximum(p * (1 - p), 1e-12),
                      g * (maximum(log1p(-p), -100) - maximum(log(p), -100))};
  }
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Labels are probabilities along the last axis.
template <detail::ArrayOperand Logits, detail::ArrayOperand Labels>
constexpr auto softmax_cross_entropy_with_logits(Logits&& logits, Labels&& labels) {
  return detail::Fused<"softmax_cross_entropy", detail::SoftmaxCrossEntropy>{}(std::forward<Logits>(logits),
                                                                               std::forward<Labels>(labels));
}

/// Labels are integers that index the last axis.
template <detail::ArrayOperand Logits, detail::ArrayOperand Labels>
constexpr auto sparse_softmax_cross_entropy_with_logits(Logits&& logits, Labels&& labels) {
  return detail::Fused<"sparse_softmax_cross_entropy", detail::SparseSoftmaxCrossEntropy>{}(
      std::forward<Logits>(logits), std::forward<Labels>(labels));
}

/// Takes probabilities, then targets.
WEFT_BINARY(binary_cross_entropy, BinaryCrossEntropy)

}  // namespace WEFT_ISA
}  // namespace weft
