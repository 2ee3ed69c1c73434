#pragma once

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

/// Batches every map that is to have no item kernel, from the inside out, and drops the nodes that only
/// hold a given gradient. It appends to the trace, and changes `outputs`.
template <class AnyTrace>
constexpr void lower_transforms(AnyTrace& trace, List<int>& outputs) {
  const int count = trace.size();
  List<bool> is_needed(count, false);
  for (const int output : outputs) is_needed[output] = true;
  for (int node = count - 1; node >= 0; --node) {
    int i = 0;
    for (const int operand : operands_of(trace, node)) {
      if (is_needed[node] && trace.op(node).role(i++) != Role::shape) is_needed[operand] = true;
    }
  }
  List<int> now(count, -1);
  for (int node = 0; node < count; ++node) {
    if (!is_needed[node] || now[node] >= 0) continue;
    const OpInfo& op = trace.op(node);
    const bool passes = op.kind == Kind::view && op.meaning == Meaning::passes;
    now[node] = passes ? now[operand_of(trace, node, 0)] : repeat_on_copies(trace, node, now);
    if (!is_map(trace, node) || order_of(trace, node).has_item_kernel) continue;
    const List<int> results = results_of(trace, node, count, [&](int each) { return is_needed[each]; });
    List<int> repeats;
    for (const int result : results) repeats.push(repeat_on_copies(trace, result, now));
    Batching batching(trace, now[node], repeats);
    if (!batching.is_possible()) continue;
    batching.copy_body();
    for (int i = 0; i < results.size(); ++i) now[results[i]] = batching.replacement(repeats[i]);
  }
  for (int& output : outputs) output = now[output];
}

}  // namespace weft::detail
