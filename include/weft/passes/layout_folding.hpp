#pragma once

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include <weft/passes/rewriter.hpp>

// A node is *turned* if it is computed with its channels last, though the graph has them first.
namespace weft::detail {

template <class... Ops>
bool is_any_of(const OpInfo& op) {
  return ((op.name == Ops::name) || ...);
}

WEFT_SHARED inline bool is_pooling(const OpInfo& op) {
  return is_any_of<Pooling<true>, PoolingGradient<true, true>, PoolingGradient<true, false>,
                   PoolingGradient<false, true>>(op);
}

/// Whether a node is a convolution, a pooling or one of their gradients, in NCHW.
WEFT_SHARED inline bool slides_over_planes(const GraphBuilder& graph, int node) {
  const OpInfo& op = graph.op(node);
  if (is_pooling(op)) return attributes_of<PoolingAttributes>(graph, node).layout == Layout::nchw;
  return is_any_of<Convolution, Deconvolution, Partial<ConvolvingOp, Factor::y>,
                   Partial<ConvolvingOp, Factor::x>, Partial<ConvolvingOp, Factor::w>>(op) &&
         attributes_of<ConvolutionOptions>(graph, node).layout == Layout::nchw;
}

/// The kernels of convolution and pooling want channels last, and transpose other images on the way in and
/// out. This keeps channels last from one such op to the next, through the elementwise ops and concatenations
/// between them. Any other op reads a transposed view. Every shape must be known.
class LayoutFolder {
 public:
  std::shared_ptr<GraphBuilder> graph;

  /// Inputs keep their order, and `wanted` becomes positions in the new graph.
  WEFT_SHARED LayoutFolder(const GraphBuilder& source, std::vector<int>& wanted)
      : graph(std::make_shared<GraphBuilder>()),
        source_(source),
        copies_(source, graph),
        facts_(source.size()) {
    const List<bool> needed = needed_nodes(source, wanted);
    for (int node = source.size() - 1; node >= 0; --node) {
      if (needed[node]) mark_operands(node);
    }
    copies_.rewrite_all(needed, wanted,
                        [&](int node) { return is_worth_turning(node) ? turn(node) : copies_.copy(node); });
  }

 private:
  struct Facts {
    bool reaches_window = false;
    int turned = -1;  // if it is computed with its channels last
  };

  const Shape& shape_of(int node) const { return *source_[node].shape; }
  bool is_elementwise(int node) const { return source_.op(node).kind == Kind::elementwise; }
  bool is_concat(int node) const { return is_any_of<Concat>(source_.op(node)); }

  WEFT_SHARED void mark_operands(int node) {
    const bool passes_on = facts_[node].reaches_window && (is_elementwise(node) || is_concat(node));
    if (!passes_on && !slides_over_planes(source_, node)) return;
    for (const int operand : source_.operands(node)) facts_[operand].reaches_window = true;
  }

  WEFT_SHARED bool is_worth_turning(int node) const {
    const auto in = source_.operands(node);
    if (in.empty() || shape_of(node).size() < 3 || shape_of(node).size() > 4) return false;
    if (slides_over_planes(source_, node)) return facts_[node].reaches_window;
    if (is_concat(node)) return std::ranges::any_of(in, [&](int part) { return facts_[part].turned >= 0; });
    if (is_any_of<SumLike>(source_.op(node)))
      return facts_[in[0]].turned >= 0 && shape_of(in[0]).size() == shape_of(node).size();
    return is_elementwise(node) && std::ranges::any_of(in, [&](int operand) {
             return facts_[operand].turned >= 0 && shape_of(operand) == shape_of(node);
           });
  }

  static Dims to_channels_last(int rank) { return rank == 3 ? Dims{0, 2, 1} : Dims{0, 2, 3, 1}; }
  static Dims to_channels_first(int rank) { return rank == 3 ? Dims{0, 2, 1} : Dims{0, 3, 1, 2}; }

  WEFT_SHARED int with_channels_last(int node, int rank) const {
    if (facts_[node].turned >= 0 && shape_of(node).size() == rank) return facts_[node].turned;
    Shape shape = shape_of(node);
    if (shape.empty()) return copies_[node];
    while (shape.size() < rank) shape.insert(0, 1);
    const Value value(*graph, copies_[node]);
    return transpose(shape == shape_of(node) ? value : reshape(value, shape), to_channels_last(rank)).node();
  }

  template <class Options>
  AttributeRef in_nhwc(int node) const {
    auto options = attributes_of<Options>(source_, node);
    options.layout = Layout::nhwc;
    return record(*graph, Given<Options>{options});
  }

  WEFT_SHARED AttributeRef turned_attributes(int node) const {
    if (is_pooling(source_.op(node))) return in_nhwc<PoolingAttributes>(node);
    if (!is_concat(node)) return in_nhwc<ConvolutionOptions>(node);
    const int rank = shape_of(node).size();
    const Index axis = to_channels_first(rank)[attributes_of<Axes>(source_, node).only(Concat::name, rank)];
    return record(*graph, Given<Axes>{{Dims{axis}}});
  }

  WEFT_SHARED int turn(int node) {
    const bool slides = slides_over_planes(source_, node);
    const int rank = shape_of(node).size();
    NodeRecord turned = source_[node];
    for (int& operand : turned.inputs) {
      const bool is_bias = slides && shape_of(operand).size() == 1;
      operand = is_bias ? copies_[operand] : with_channels_last(operand, rank);
    }
    if (slides || is_concat(node)) {
      turned.words = turned_attributes(node);
      facts_[node].turned = copies_.add(std::move(turned));
    } else {
      facts_[node].turned = copies_.copy(node, std::move(turned.inputs));
    }
    return transpose(Value(*graph, facts_[node].turned), to_channels_first(rank)).node();
  }

  const GraphBuilder& source_;
  Rewriter copies_;
  List<Facts> facts_;
};

WEFT_SHARED inline std::shared_ptr<GraphBuilder> fold_layouts(std::shared_ptr<GraphBuilder> graph,
                                                              std::vector<int>& wanted) {
  for (int node = 0; node < graph->size(); ++node) {
    if (slides_over_planes(*graph, node)) return LayoutFolder(*graph, wanted).graph;
  }
  return graph;
}

}  // namespace weft::detail
