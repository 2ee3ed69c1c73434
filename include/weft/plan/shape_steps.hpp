#pragma once

#include <weft/plan/lower.hpp>

// A plan does not know extents, so it carries the steps that find them from those of its inputs.
namespace weft::detail {

/// Records the shape classes of a traced node's operands.
constexpr Range link_operand_shapes(PlanDraft& plan, const Trace& trace, int node) {
  const int first = plan.links.size();
  for (const int operand : trace.operands(node)) plan.links.push(trace.nodes[operand].shape_class);
  return {first, plan.links.size() - first};
}

/// Adds the steps that work out and check every shape on which a result depends.
constexpr void plan_shapes(PlanDraft& plan, const Lowering& lowering) {
  const Trace& trace = lowering.trace;
  const ShapeClasses& classes = trace.shapes;
  List<bool> class_needed(classes.size(), false);
  List<bool> node_needed(trace.size(), false);
  for (int node = trace.size() - 1, last_class = classes.size() - 1; node >= 0; --node) {
    node_needed[node] = lowering.is_needed(node) || trace.op(node).meaning == Meaning::checks;
    if (node_needed[node]) class_needed[trace.nodes[node].shape_class] = true;
    for (; classes[last_class].node == node; --last_class) {
      if (!class_needed[last_class]) continue;
      node_needed[node] = true;
      if (classes[last_class].left >= 0)
        class_needed[classes[last_class].left] = class_needed[classes[last_class].right] = true;
    }
    if (!node_needed[node] || trace.op(node).kind == Kind::elementwise) continue;
    for (const int operand : trace.operands(node)) class_needed[trace.nodes[operand].shape_class] = true;
  }

  for (int node = 0, next_class = 1; node < trace.size(); ++node) {
    const Trace::Node& traced = trace.nodes[node];
    const OpInfo& op = *traced.op;
    for (; next_class < classes.size() && classes[next_class].node == node; ++next_class) {
      if (!class_needed[next_class] || classes[next_class].left < 0) continue;
      const int first = plan.links.push(classes[next_class].left);
      plan.links.push(classes[next_class].right);
      plan.shape_steps.push({next_class, &op, {}, {first, 2}, -1, traced.composite});
    }
    const bool is_scalar_leaf = traced.operands.count == 0 && traced.rank == 0;
    if (!node_needed[node] || op.kind == Kind::elementwise || is_scalar_leaf) continue;
    plan.shape_steps.push({traced.shape_class, &op, traced.attributes, link_operand_shapes(plan, trace, node),
                           traced.slot, traced.composite});
  }
  plan.shape_classes = classes.size();
}

}  // namespace weft::detail
