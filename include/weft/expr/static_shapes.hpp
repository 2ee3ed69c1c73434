#pragma once

#include <weft/expr/expression.hpp>

// Shapes as far as they are known at compile time. The ops' own shape rules work them out, with `dynamic` for
// any extent that is not known. A rule that fails ends the constant evaluation, and that is how a mismatch is
// found.
namespace weft::detail {

/// Stands for a shape whose rank is dynamic.
inline constexpr Shape unranked{dynamic - 1};

constexpr Shape static_shape_of(const Trace& trace, int node, const List<Shape>& by_class) {
  const Trace::Node& traced = trace.nodes[node];
  const OpInfo& op = *traced.op;
  const Index* words = trace.words.begin() + traced.attributes.words.first;
  Shape open = traced.rank == dynamic ? unranked : Shape::filled(traced.rank, dynamic);
  if (traced.operands.count == 0) {
    for (int axis = 0; axis + 1 < traced.attributes.words.count; ++axis) open[axis] = words[axis + 1];
    return open;
  }
  List<Shape> in;
  bool is_ranked = traced.rank != dynamic;
  for (const int operand : trace.operands(node)) {
    in.push(by_class[trace.nodes[operand].shape_class]);
    is_ranked = is_ranked && trace.nodes[operand].rank != dynamic;
  }
  if (!is_ranked) return open;
  if (op.has_partial_shape) return op.partial_shape(words, {in.begin(), in.end()});
  const bool is_static = traced.attributes.slot < 0 || op.kind == Kind::elementwise;
  return is_static ? op.result_shape(words, {in.begin(), in.end()}) : open;
}

/// By shape class.
constexpr List<Shape> static_shapes(const Trace& trace) {
  List<Shape> shapes(trace.shapes.size());
  List<bool> is_set(trace.shapes.size(), false);
  is_set[ShapeClasses::scalar] = true;
  for (int node = 0; node < trace.size() && trace.mistake == Mistake::none; ++node) {
    const int shape_class = trace.nodes[node].shape_class;
    if (is_set[shape_class] && trace.op(node).kind <= Kind::elementwise) continue;
    const Shape shape = static_shape_of(trace, node, shapes);
    if (!std::exchange(is_set[shape_class], true)) shapes[shape_class] = shape;
  }
  return shapes;
}

/// The static shape of an expression's first result. Without `Infers`, it only replays.
template <class Node, bool Infers = true>
constexpr Shape find_static_shape() {
  constexpr int most_nodes = 600;  // more could pass a compiler's limit on steps, which looks like a mismatch
  TraceFor<Node> trace;
  int first = -1;
  for_each_result(Node::replay(trace, nullptr), [&](int node) { first = first < 0 ? node : first; });
  if (!Infers || trace.size() > most_nodes) return unranked;
  return static_shapes(trace)[trace.nodes[first].shape_class];
}

template <class Node, bool Infers>
concept Evaluates =
    requires { typename std::integral_constant<int, find_static_shape<Node, Infers>().size()>; };

template <class Node>
concept ExtentsDiffer = Node::facts.has_extents && !Evaluates<Node, true> && Evaluates<Node, false>;

template <class Node>
inline constexpr Shape static_shape = [] {
  report<ExtentsDiffer<Node> ? Mistake::extents_differ : Mistake::none>();
  if constexpr (ExtentsDiffer<Node>) {
    return unranked;
  } else {
    return find_static_shape<Node>();
  }
}();

}  // namespace weft::detail
