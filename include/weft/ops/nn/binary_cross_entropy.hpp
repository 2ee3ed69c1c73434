#pragma once

#include <functional>
#include <tuple>

#include <weft/expr/fuse.hpp>
#include <weft/ops/elementwise/activations.hpp>
#include <weft/ops/index/gather.hpp>
#include <weft/ops/shape/concat.hpp>

namespace weft {
namespace detail {

/// As in PyTorch, logarithms stop at -100, so certainty costs a finite amount.
struct BinaryCrossEntropy : ElementwiseOp {
  static constexpr std::string_view name = "BinaryCrossEntropy";
  static constexpr int arity = 2;
  static constexpr int cost = 48;

  template <class V>
  WEFT_INLINE static V compute(V p, V target) {
    const V log_yes = Math<V>::maximum(Math<V>::log(p), V(-100));
    const V log_no = Math<V>::maximum(Math<V>::log1p(Math<V>::negate(p)), V(-100));
    return Math<V>::fnma(target, log_yes, Math<V>::mul(Math<V>::sub(target, V(1)), log_no));
  }

  // A probability of 1 stands for those that round to it, and 0 counts as 1e-12, as in PyTorch. The floor
  // under the others leaves room for a weight on the loss.
  static constexpr auto gradient(auto g, auto /*y*/, auto p, auto target) {
    const auto yes = where(p == 0, 1e-12, maximum(p, by_precision(p, 1e-30, 1e-290)));
    const auto no = maximum(1 - p, by_precision(p, 0x1p-25, 0x1p-54));
    return std::tuple{g * (p - target) / (yes * no), g * (maximum(log1p(-p), -100) - maximum(log(p), -100))};
  }
};

struct BinaryCrossEntropyWithLogits : ElementwiseOp {
  static constexpr std::string_view name = "BinaryCrossEntropyWithLogits";
  static constexpr int arity = 2;
  static constexpr int cost = 40;

  template <class V>
  WEFT_INLINE static V compute(V logit, V target) {
    const V wrong = Math<V>::select(logit > V(0), Math<V>::sub(V(1), target), target);
    const V size = Math<V>::abs(logit);
    return Math<V>::fma(wrong, Math<V>::select(wrong == V(0), V(0), size),
                        Math<V>::softplus(Math<V>::negate(size)));
  }

  // `sigmoid(logit) - target`, from whichever of the two probabilities is small.
  static constexpr auto gradient(auto g, auto /*y*/, auto logit, auto target) {
    const auto says_yes = logit > 0;
    const auto doubt = sigmoid(where(says_yes, -logit, logit));
    return std::tuple{g * where(says_yes, (1 - target) - doubt, doubt - target), -g * logit};
  }
};

/// If a node holds the results of sigmoids, perhaps viewed, gathered, joined or cast: a node with the
/// sigmoids' operands in their places. Otherwise -1. `resolve` gives the node to look at in place of another,
/// or -1 to stop there.
template <class Builder, class Resolve>
constexpr int logits_behind(Builder& builder, int node, Resolve resolve, int depth_left = 16) {
  node = resolve(node);
  if (depth_left == 0 || node < 0 || !is_floating(builder.dtype(node))) return -1;
  const OpInfo& op = builder.op(node);
  if (op.id == id_of<Sigmoid>) return builder.operands(node)[0];
  if (op.id == id_of<Identity>)
    return logits_behind(builder, builder.operands(node)[0], resolve, depth_left - 1);
  const bool joins = op.id == id_of<Concat>;
  const bool moves = op.kind == Kind::view ? op.name != PlaceholderWithDefault::name
                                           : op.id == id_of<Gather> || op.name == Cast<float>::name;
  if (!joins && !moves) return -1;
  List<int> operands;
  for (const int operand : builder.operands(node)) operands.push(operand);
  for (int i = 0; i < (joins ? operands.size() : 1); ++i) {
    operands[i] = logits_behind(builder, operands[i], resolve, depth_left - 1);
    if (operands[i] < 0) return -1;
  }
  return builder.repeat_on(node, {operands.begin(), operands.end()});
}

/// An expression takes the logits at once. For a Graph, `Backward` and `GraphTrace` do.
struct LossOnProbabilities {
  template <class P>
  constexpr auto operator()(P p, auto target) const {
    if constexpr (std::is_floating_point_v<typename P::value_type>) {
      const int logits = logits_behind(p.builder(), p.node(), std::identity{});
      if (logits >= 0) return weft::apply<BinaryCrossEntropyWithLogits>(P(p.builder(), logits), target);
    }
    return weft::apply<BinaryCrossEntropy>(p, target);
  }
};

}  // namespace detail

/// One loss for each probability. Those that come from `sigmoid` are taken from its logits, so that a
/// confident mistake keeps its loss and its gradient.
template <detail::Operand Probabilities, detail::Operand Targets>
  requires(detail::ArrayOperand<Probabilities> || detail::ArrayOperand<Targets>)
WEFT_INLINE constexpr auto binary_cross_entropy(Probabilities&& probabilities, Targets&& targets) {
  return detail::Fused<"", detail::Named<"binary_cross_entropy", detail::LossOnProbabilities>>{}(
      std::forward<Probabilities>(probabilities), std::forward<Targets>(targets));
}

/// Takes logits, then targets.
WEFT_BINARY(binary_cross_entropy_with_logits, BinaryCrossEntropyWithLogits)

}  // namespace weft
