#pragma once

#include <algorithm>

#include <weft/expr/static_shapes.hpp>
#include <weft/transforms/lowering/batching.hpp>

namespace weft::detail {

/// Whether a trace holds what only `lower_transforms` and the pieces can deal with.
constexpr bool needs_lowering(const Trace& trace) {
  for (const Trace::Node& node : trace.nodes) {
    const OpInfo& op = *node.op;
    if (op.kind == Kind::view && (op.meaning != Meaning::other || op.role(0) == Role::shape)) return true;
  }
  return false;
}

constexpr bool is_map(const Trace& trace, int node) {
  return is_a<Loop>(trace, node) &&
         known_attributes<LoopTurn>(trace, operand_of(trace, node, Loop::turn)).independent;
}

constexpr bool is_in_another_map(const Trace& trace, int loop, int end) {
  for (int later = loop + 1; later < end; ++later) {
    if (is_map(trace, later) && operand_of(trace, later, Loop::turn) < loop) return true;
  }
  return false;
}

/// Whether cpu/nested/item_lines.hpp can compute a node element by element, given its shapes.
constexpr bool can_be_spelled_out(const Trace& trace, int node) {
  const OpInfo& op = trace.op(node);
  if (trace.attributes(node).slot >= 0 || op.may_throw || op.meaning >= Meaning::turn) return false;
  return op.kind != Kind::array || op.has_place || op.meaning == Meaning::joins ||
         op.meaning == Meaning::counts || (op.has_contraction && is_floating(trace.dtype(node)));
}

constexpr bool is_item_sized(const Shape& shape) {
  return element_count(shape) >= 1 && element_count(shape) <= 256;
}

/// Whether a map is long, and its body has short static axes and can be spelled out. Maps of scalars are
/// better batched, since they then fuse with their neighbours.
template <class AnyTrace>
constexpr bool suits_item_kernel(const AnyTrace& trace, const LoopBody<AnyTrace>& body) {
  constexpr Index most_lines = 4000;
  bool has_axes = false;
  for (const int node : body.members) {
    if (!body.is_variable(node) && !can_be_spelled_out(trace, node)) return false;
    has_axes = has_axes || trace.nodes[node].rank != 0;
  }
  if (!has_axes || trace.mistake != Mistake::none) return false;
  const List<Shape> shapes = static_shapes(trace);
  const auto count_of = [&](int node) { return element_count(shapes[trace.nodes[node].shape_class]); };
  if (count_of(body.turns()) >= 0 && count_of(body.turns()) <= 16) return false;
  Index lines = 0;
  for (const int node : body.members) {
    const OpInfo& op = trace.op(node);
    Index largest = count_of(node);
    List<Shape> in;
    for (const int operand : body.is_variable(node) ? std::span(&node, 1) : trace.operands(node)) {
      if (!is_item_sized(in[in.push(shapes[trace.nodes[operand].shape_class])])) return false;
      largest = greater(largest, count_of(operand));
    }
    if (!is_item_sized(shapes[trace.nodes[node].shape_class])) return false;
    if (op.has_contraction) {
      const auto product =
          op.contraction(trace.words.begin() + trace.attributes(node).words.first, {in.begin(), in.end()});
      if (!product) return false;
      largest *= in[0].empty() ? 1 : std::ranges::max(in[0]);
    }
    lines += op.kind == Kind::view ? 0 : largest;
  }
  return lines <= most_lines;
}

/// Batches every loop that has no state, from the inside out, and drops the nodes that were there only for
/// derivatives. It appends to the trace, and changes `outputs`. If the caller `unrolls`, it leaves the loops
/// that suit an item kernel, and returns their Turns.
template <class AnyTrace>
constexpr List<int> lower_transforms(AnyTrace& trace, List<int>& outputs, bool unrolls) {
  const int count = trace.size();
  List<bool> is_needed(count, false);
  for (const int output : outputs) is_needed[output] = true;
  for (int node = count - 1; node >= 0; --node) {
    int i = 0;
    for (const int operand : trace.operands(node)) {
      if (is_needed[node] && trace.op(node).role(i++) != Role::shape) is_needed[operand] = true;
    }
  }
  List<int> now(count, -1);
  List<int> item_kernels;
  for (int node = 0; node < count; ++node) {
    if (!is_needed[node] || now[node] >= 0) continue;
    const OpInfo& op = trace.op(node);
    const bool passes =
        is_a<Identity>(trace, node) || (op.kind == Kind::view && op.meaning == Meaning::passes);
    now[node] = passes ? now[operand_of(trace, node, 0)] : repeat_on_copies(trace, node, now);
    if (!is_map(trace, node)) continue;
    const List<int> results = results_of(trace, node, count, [&](int each) { return is_needed[each]; });
    List<int> repeats;
    for (const int result : results) repeats.push(repeat_on_copies(trace, result, now));
    Batching batching(trace, now[node], repeats);
    if (!batching.is_possible()) continue;
    if (unrolls && !is_in_another_map(trace, node, count) && suits_item_kernel(trace, batching.body())) {
      item_kernels.push(batching.body().turn);
      continue;
    }
    batching.copy_body();
    for (int i = 0; i < results.size(); ++i) now[results[i]] = batching.replacement(repeats[i]);
  }
  for (int& output : outputs) output = now[output];
  return item_kernels;
}

}  // namespace weft::detail
