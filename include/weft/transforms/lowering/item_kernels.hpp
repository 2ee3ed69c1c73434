#pragma once

#include <algorithm>

#include <weft/expr/static_shapes.hpp>
#include <weft/transforms/loop_body.hpp>

// A long map whose items have small static shapes is not batched. Its body is spelled out for single elements
// instead, as an *item kernel*, and the items go across the lanes.
namespace weft::detail {

/// Whether a node can be computed element by element, given its shapes.
constexpr bool can_be_spelled_out(const Trace& trace, int node) {
  const OpInfo& op = trace.op(node);
  if (trace.attributes(node).slot >= 0 || op.may_throw || is_loop_part(op.meaning)) return false;
  if (op.kind == Kind::reduction) return trace.dtype(node) == trace.dtype(operand_of(trace, node, 0));
  return op.kind != Kind::array || op.has_place || op.meaning == Meaning::joins ||
         op.meaning == Meaning::counts || (op.has_contraction && is_floating(trace.dtype(node)));
}

constexpr bool is_item_sized(const Shape& shape) {
  return element_count(shape) >= 1 && element_count(shape) <= 256;
}

/// Marks the turns of the maps that get an item kernel, before a trace is lowered.
class ItemKernelChoice {
 public:
  static constexpr void make(Trace& trace) {
    ItemKernelChoice choice(trace);
    for (int loop = trace.size() - 1, outer_turn = loop; loop >= 0 && trace.mistake == Mistake::none;
         --loop) {
      if (loop > outer_turn || !is_map(trace, loop)) continue;
      outer_turn = operand_of(trace, loop, Loop::turn);
      if (!choice.suits(loop)) continue;
      LoopTurn::Attributes order = order_of(trace, loop);
      order.has_item_kernel = true;
      trace.nodes[outer_turn].attributes = record(trace, Given<LoopTurn::Attributes>{order});
    }
  }

 private:
  static constexpr Index most_lines = 4000;
  static constexpr Index longest_short_map = 16;

  constexpr explicit ItemKernelChoice(const Trace& trace) : trace_(trace) {}

  constexpr const Shape& shape_of(int node) const { return shapes_[trace_.nodes[node].shape_class]; }

  // A map of scalars is better batched, since it then fuses with its neighbours.
  constexpr bool suits(int loop) {
    const LoopBody body(trace_, loop, trace_.operands(loop).subspan(Loop::first_state));
    if (std::ranges::all_of(body.members, [&](int node) { return trace_.nodes[node].rank == 0; }))
      return false;
    if (shapes_.size() == 0) shapes_ = static_shapes(trace_);
    if (const Index length = shape_of(body.turns())[0]; length >= 0 && length <= longest_short_map)
      return false;
    Index lines = 0;
    Dims inner_lengths;  // of the maps around the node
    for (const int node : body.members) {
      const Meaning meaning = trace_.op(node).meaning;
      if (meaning == Meaning::turn) inner_lengths.push_back(shape_of(operand_of(trace_, node, 0))[0]);
      if (meaning == Meaning::loop && !is_map(trace_, node)) return false;
      if (meaning == Meaning::loop) inner_lengths.erase(inner_lengths.size() - 1);
      const Index own = lines_of(node);
      if (own < 0 || inner_lengths.size() >= most_mapped_axes || !is_item_sized(inner_lengths)) return false;
      lines += own * element_count(inner_lengths);
    }
    return lines <= most_lines;
  }

  /// About how many a node needs, or -1 if it cannot be in an item kernel.
  constexpr Index lines_of(int node) const {
    const OpInfo& op = trace_.op(node);
    if (!is_item_sized(shape_of(node))) return -1;
    if (is_loop_part(op.meaning)) return 0;
    if (!can_be_spelled_out(trace_, node)) return -1;
    Index largest = element_count(shape_of(node));
    List<Shape> in;
    for (const int operand : operands_of(trace_, node)) {
      if (!is_item_sized(in[in.push(shape_of(operand))])) return -1;
      largest = greater(largest, element_count(shape_of(operand)));
    }
    if (!op.has_contraction) return op.kind == Kind::view ? 0 : largest;
    const Index* words = trace_.words.begin() + trace_.attributes(node).words.first;
    if (!op.contraction(words, {in.begin(), in.end()})) return -1;
    return largest * (in[0].empty() ? 1 : std::ranges::max(in[0]));
  }

  const Trace& trace_;
  List<Shape> shapes_;  // by class
};

}  // namespace weft::detail
