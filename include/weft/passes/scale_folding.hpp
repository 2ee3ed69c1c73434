#pragma once

#include <algorithm>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include <weft/passes/pad_folding.hpp>

// `conv(x, w) * s + t`, with one `s` and `t` for each channel, is `conv(x, w * s, t)`. A *chain* is such a
// product and the arithmetic with constants that follows it, and each of those steps is a *link*.
namespace weft::detail {

/// Whether an op multiplies its first operand by weights, which are its second.
WEFT_SHARED inline bool has_weights(const OpInfo& op) {
  return op.name == Convolution::name || op.name == FullyConnected::name || op.name == MatMul::name;
}

/// Folds per-channel constants that multiply, divide, add to or subtract from a product with constant weights
/// into its weights and bias, which is how a batch norm vanishes. A chain ends at a node that is fetched or
/// read twice. Every shape must be known.
class ScaleFolder {
 public:
  /// What was folded into one product, as nodes of the new graph.
  struct Chain {
    struct Link {
      Algebra algebra;
      int constant;
    };

    int last;  // in the source
    int weights;
    std::vector<Link> links{};
  };

  std::vector<Chain> chains;
  std::shared_ptr<GraphBuilder> graph;

  /// Inputs keep their order, and `wanted` becomes positions in the new graph. Chains that end in one of
  /// `kept` stay as they are. With `may_decline`, there is no new graph if it would only be a copy.
  WEFT_SHARED ScaleFolder(const GraphBuilder& source, std::vector<int>& wanted, const std::set<int>& kept,
                          bool may_decline = false)
      : graph(std::make_shared<GraphBuilder>()),
        source_(source),
        copies_(source, graph),
        facts_(source.size()) {
    const List<bool> needed = needed_nodes(source, wanted);
    for (const int node : wanted) ++facts_[node].readers;
    for (int node = 0; node < source.size(); ++node) {
      if (needed[node]) count_reads(node);
    }
    for (int node = 0; node < source.size(); ++node) {
      if (needed[node]) extend_chain(node);
    }
    bool changes = !may_decline;
    for (int node = 0; node < source.size() && !changes; ++node)
      changes =
          needed[node] && (gains(node) || takes_shape_from_operand(node) || follows_padding(source, node));
    if (!changes) {
      graph = nullptr;
      return;
    }
    copies_.rewrite_all(needed, wanted, [&](int node) {
      int made = gains(node) && !kept.contains(node) ? fold(node) : -1;
      if (made < 0) made = copy(node);
      absorb_padding(*graph);
      return made;
    });
  }

 private:
  struct Facts {
    bool is_constant = false;
    int readers = 0;
    int channel = -1;   // the axis of the channels, in a product and in the chain after it
    int previous = -1;  // in the chain
    bool continues = false;
    bool has_gain = false;  // in the chain so far: a scale, or for an op that takes a bias, any step
    bool is_matmul = false;
  };

  /// These reshape their first operand to suit their second, which no longer matters.
  WEFT_SHARED bool takes_shape_from_operand(int node) const {
    const std::string_view name = source_.op(node).name;
    return name == AlongAxis::name || name == AlongChannels::name || name == ReshapeLike::name;
  }

  WEFT_SHARED void count_reads(int node) {
    const auto read =
        takes_shape_from_operand(node) ? source_.operands(node).first(1) : source_.operands(node);
    facts_[node].is_constant = source_.op(node).kind != Kind::input || source_[node].frozen;
    for (const int operand : read) {
      ++facts_[operand].readers;
      facts_[node].is_constant = facts_[node].is_constant && facts_[operand].is_constant;
    }
  }

  const Shape& shape_of(int node) const { return *source_[node].shape; }

  WEFT_SHARED void extend_chain(int node) {
    const OpInfo& op = source_.op(node);
    const auto in = source_.operands(node);
    const auto is_constant = [&](int operand) { return facts_[operand].is_constant; };
    if (facts_[node].is_constant) return;
    if (has_weights(op)) {
      if (!std::ranges::all_of(in.subspan(1), is_constant) ||
          (op.name == MatMul::name && (shape_of(in[1]).size() != 2 || !is_floating(source_.dtype(node)))))
        return;
      const bool leads = op.name == Convolution::name &&
                         attributes_of<ConvolutionOptions>(source_, node).layout == Layout::nchw;
      facts_[node].channel = leads ? 1 : shape_of(node).size() - 1;
      facts_[node].is_matmul = op.name == MatMul::name;
      return;
    }
    const bool commutes = op.algebra == Algebra::add || op.algebra == Algebra::multiply;
    const bool is_step = commutes || op.algebra == Algebra::subtract || op.algebra == Algebra::divide;
    if (!is_step && op.name != Identity::name) return;
    const int x = commutes && is_constant(in[0]) ? in[1] : in[0];
    if (facts_[x].channel < 0 || facts_[x].readers != 1 || shape_of(x) != shape_of(node)) return;
    if (is_step && !is_per_channel(x == in[0] ? in[1] : in[0], x)) return;
    facts_[node].channel = facts_[x].channel;
    facts_[node].previous = x;
    facts_[node].is_matmul = facts_[x].is_matmul;
    facts_[node].has_gain = facts_[x].has_gain || (facts_[x].is_matmul ? scales(node) : is_step);
    facts_[x].continues = true;
  }

  bool scales(int step) const {
    return source_.op(step).algebra == Algebra::multiply || source_.op(step).algebra == Algebra::divide;
  }

  /// Whether a node ends a chain that is worth folding.
  bool gains(int node) const { return facts_[node].has_gain && !facts_[node].continues; }

  WEFT_SHARED bool is_per_channel(int constant, int x) const {
    const Shape& shape = shape_of(constant);
    const int axis = facts_[x].channel - (shape_of(x).size() - shape.size());
    return facts_[constant].is_constant && element_count(shape) == (axis < 0 ? 1 : shape[axis]);
  }

  int reshaped(int node, const Shape& shape) const { return reshape(Value(*graph, node), shape).node(); }

  WEFT_SHARED int copy(int node) {
    return takes_shape_from_operand(node) ? reshaped(copies_[source_.operands(node)[0]], shape_of(node))
                                          : copies_.copy(node);
  }

  /// The chain that ends in this node as one product, or -1 if it has no weights.
  WEFT_SHARED int fold(int last) {
    std::vector<int> steps;
    int product = last;
    for (; facts_[product].previous >= 0; product = facts_[product].previous) {
      if (source_.operands(product).size() == 2) steps.push_back(product);
    }
    const bool is_matmul = facts_[last].is_matmul;
    const auto in = source_.operands(product);
    if (element_count(shape_of(in[1])) == 0) return -1;

    const Index channels = shape_of(product)[facts_[product].channel];
    const int axis = is_matmul && !attributes_of<MatmulOptions>(source_, product).transpose_b ? 1 : 0;
    int weights = copies_[in[1]];
    Chain& chain = chains.emplace_back(Chain{last, weights});
    int bias = in.size() > 2
                   ? copies_[in[2]]
                   : graph->frozen_input(graph->names.next("bias"), Tensor(source_.dtype(last), {channels}));
    chain.links.push_back({Algebra::add, bias});
    for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
      const auto operands = source_.operands(*step);
      const int constant = operands[operands[0] == facts_[*step].previous ? 1 : 0];
      const int vector = reshaped(copies_[constant], {element_count(shape_of(constant))});
      chain.links.push_back({source_.op(*step).algebra, vector});
      if (scales(*step)) weights = scaled(*step, weights, axis, vector);
      bias = copies_.copy(*step, {bias, vector});
    }
    std::vector<int> operands{copies_[in[0]], weights};
    if (!is_matmul) operands.push_back(bias);
    const Value result(*graph, copies_.copy(product, std::move(operands)));
    (*graph)[result.node()].folded_from = source_[product].name;
    return (is_matmul ? result + Value(*graph, bias) : result).node();
  }

  /// Transposed weights are scaled before they are transposed, so that they keep their order in memory.
  WEFT_SHARED int scaled(int step, int weights, int axis, int vector) {
    const bool is_transposed = graph->op(weights).name == Transpose<false>::name;
    const int stored = is_transposed ? graph->operands(weights)[0] : weights;
    Shape spread = Shape::filled((*graph)[weights].shape->size(), 1);
    spread[axis] = (*(*graph)[vector].shape)[0];
    if (is_transposed)
      spread = Transpose<true>::permuted(attributes_of<Permutation>(*graph, weights), spread);
    const int result = copies_.copy(step, {stored, reshaped(vector, spread)});
    return is_transposed ? Rewriter(*graph, graph).copy(weights, {result}) : result;
  }

  const GraphBuilder& source_;
  Rewriter copies_;
  List<Facts> facts_;
};

}  // namespace weft::detail
