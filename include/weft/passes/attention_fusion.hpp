#pragma once

#include <weft/passes/fusion.hpp>
#include <weft/transforms/fused/attention.hpp>

namespace weft::detail {

/// Finds attention on floats as exporters spell it, from its last product backward: the scores may be scaled,
/// then masked by `where`, and then added to. Nothing else may read the scores or the weights.
class AttentionFusion : Fusion {
 public:
  WEFT_SHARED AttentionFusion(GraphBuilder& graph, std::span<const int> wanted) : Fusion(graph, wanted) {
    // Backward, so that the transpose which joins the heads is met before its product.
    for (int node = graph.size() - 1; node >= 0; --node) {
      if (!may_change(node) || graph.dtype(node) != DType::float32) continue;
      const bool swaps_heads =
          is<Transpose<false>>(node) && attributes_of<Permutation>(graph, node).axes == Dims{0, 2, 1, 3};
      const int product = swaps_heads ? inner(operand(node, 0)) : node;
      if (!is<MatMul>(product) || !match(product)) continue;
      steps_.swaps_heads = swaps_heads;
      turn_into<Attention>(node, steps_, operands_);
    }
  }

 private:
  /// Shallower products are better done across a batch, as any of small matrices.
  static constexpr Index least_depth = 8;

  /// Whether a node has its operand's elements, in rows of the same length.
  WEFT_SHARED bool keeps_rows(int node) const {
    if (!is<Identity>(node) && !is<Reshape>(node) && !is<ReshapeLike>(node)) return false;
    const Shape &before = shape_of(operand(node, 0)), &after = shape_of(node);
    return !before.empty() && !after.empty() && before.back() == after.back();
  }

  /// The op behind a value that has so many readers, or -1. Only around the softmax may the shape change.
  WEFT_SHARED int inner(int node, int expected_readers = 1, bool may_reshape = false) const {
    if (readers(node) != expected_readers) return -1;
    while (keeps_rows(node) && (may_reshape || shape_of(operand(node, 0)) == shape_of(node))) {
      node = operand(node, 0);
      if (readers(node) != 1) return -1;
    }
    return node;
  }

  bool is_number(int node) const { return element_count(shape_of(node)) == 1; }

  WEFT_SHARED bool is_zero(int node) const {
    while (is<Identity>(node) || is<Reshape>(node)) node = operand(node, 0);
    const NodeRecord& record = graph_[node];
    if (record.info->kind == Kind::constant) return record.literal.as<double>() == 0;
    return record.frozen && is_number(node) && *std::as_const(*record.value).data<float>() == 0;
  }

  WEFT_SHARED bool is_along_rows(int reduction) const {
    const int rank = shape_of(operand(reduction, 0)).size();
    const Shape shapes[]{shape_of(operand(reduction, 0))};
    const AxisSet axes = graph_.op(reduction).reduced_axes(
        graph_.words.begin() + graph_.attributes(reduction).words.first, shapes);
    for (int axis = 0; axis < rank; ++axis) {
      if (axes.has(axis) != (axis == rank - 1)) return false;
    }
    return rank > 0;
  }

  /// The operand of the softmax whose last part this is, or -1.
  WEFT_SHARED int softmax_operand(int node) const {
    if (!is<Div>(node)) return -1;
    const int weights = operand(node, 0), total = operand(node, 1);
    if (!is<Weight>(weights) || !is<Sum<Reduced::kept>>(total) || !is<Sub>(operand(weights, 0))) return -1;
    const int shifted = operand(weights, 0), x = operand(shifted, 0), peak = operand(shifted, 1);
    const bool is_whole = is<Peak>(peak) && operand(total, 0) == weights && operand(peak, 0) == x &&
                          is_along_rows(total) && is_along_rows(peak);
    return is_whole && readers(weights) == 2 && readers(shifted) == 1 ? x : -1;
  }

  int add_operand(int node) {
    operands_.push_back(node);
    return static_cast<int>(operands_.size()) - 1;
  }

  /// Takes on the multiplications and divisions by numbers that end in this node, and returns their operand.
  WEFT_SHARED int without_scales(int node, bool is_inner = false) {
    for (int step = is_inner ? node : inner(node); is<Mul>(step) || is<Div>(step); step = inner(node)) {
      const std::size_t scale = is<Mul>(step) && is_number(operand(step, 0)) ? 0 : 1;
      Dims& list = is<Mul>(step) ? steps_.factors : steps_.divisors;
      if (!is_number(operand(step, scale)) || shape_of(operand(step, 1 - scale)) != shape_of(step) ||
          list.size() == max_rank) {
        break;
      }
      list.push_back(add_operand(operand(step, scale)));
      node = operand(step, 1 - scale);
    }
    return node;
  }

  bool spans_keys(int mask, int scores) const {
    return !shape_of(mask).empty() && shape_of(mask).back() == shape_of(scores).back();
  }

  /// Goes on from the scores as they are before any bias.
  WEFT_SHARED bool match_scores(int node, const Shape& shape) {
    if (is<Where>(node)) {
      steps_.fills_if = is_number(operand(node, 1));
      const int fill = operand(node, steps_.fills_if ? 1 : 2);
      if (!is_number(fill) || !spans_keys(operand(node, 0), node)) return false;
      steps_.condition = add_operand(operand(node, 0));
      steps_.fill = add_operand(fill);
      node = inner(operand(node, steps_.fills_if ? 2 : 1));
    }
    if (is<Mul>(node) || is<Div>(node)) node = inner(without_scales(node, true));
    if (!is<MatMul>(node) || shape_of(node) != shape) return false;
    const auto options = attributes_of<MatmulOptions>(graph_, node);
    const int queries = operand(node, 0), keys = operand(node, 1);
    if (options.transpose_a || shape_of(queries).size() < 2 || shape_of(keys).size() < 2 ||
        shape_of(queries).back() < least_depth) {
      return false;
    }
    steps_.transposes_keys = options.transpose_b;
    const int plain_queries = without_scales(queries), plain_keys = without_scales(keys);
    operands_[0] = plain_queries;
    operands_[1] = plain_keys;
    return true;
  }

  WEFT_SHARED bool match(int product) {
    const auto options = attributes_of<MatmulOptions>(graph_, product);
    const int values = operand(product, 1);
    const Shape& shape = shape_of(operand(product, 0));
    if (options.transpose_a || options.transpose_b || shape.size() < 2 || shape_of(values).size() < 2 ||
        shape_of(product).size() != shape.size() || element_count(shape) == 0 ||
        element_count(shape_of(product)) != element_count(shape) / shape.back() * shape_of(values).back()) {
      return false;
    }
    int weights = inner(operand(product, 0), 1, true);
    const bool zeroes_nan = is<Where>(weights) && is<IsNan>(operand(weights, 0)) &&
                            operand(operand(weights, 0), 0) == operand(weights, 2) &&
                            is_zero(operand(weights, 1));
    if (zeroes_nan) weights = inner(operand(weights, 2), 2, true);
    const int softened = softmax_operand(weights);
    const int scores = softened < 0 ? -1 : inner(softened, 2, true);
    if (scores < 0 || shape_of(scores) != shape) return false;
    const auto start = [&] {
      steps_ = {.zeroes_nan = zeroes_nan};
      operands_ = {-1, -1, values};
    };
    for (std::size_t side = 0; side < 2 && is<Add>(scores); ++side) {
      start();
      steps_.bias = add_operand(operand(scores, 1 - side));
      if (spans_keys(operands_.back(), scores) && match_scores(inner(operand(scores, side)), shape))
        return true;
    }
    start();
    return match_scores(scores, shape);
  }

  AttentionSteps steps_;
  std::vector<int> operands_;
};

}  // namespace weft::detail
