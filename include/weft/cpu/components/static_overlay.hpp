#pragma once

#include <weft/cpu/components/components.hpp>
#include <weft/cpu/components/unrolled_components.hpp>
#include <weft/cpu/fused/expression_plan.hpp>
#include <weft/plan/components/component_planner.hpp>

// The component stages of an expression whose short extents are known at compile time. A kernel is compiled
// for the layouts that the arrays' types suggest.
namespace weft::detail::inline WEFT_ISA {

/// The `outer_axes` that an array is likely to have. A stage or a view follows its operands.
constexpr int likely_order(const ShortAxes& axes, int stored, const int* of_results) {
  const Stored& array = axes.plan.stored[stored];
  if (array.output >= 0) return of_results[array.output] == dynamic ? array.rank : of_results[array.output];
  if (array.slot >= 0) return array.outer_axes;
  const Step& step = axes.plan.steps[axes.steps[stored]];
  for (const int read : axes.plan.links[step.reads]) {
    if (step.kind != Kind::array && read >= 0 && axes.plan.stored[read].rank == array.rank)
      return likely_order(axes, read, of_results);
  }
  return array.rank;
}

/// Whether all the short axes lie inside the long ones.
constexpr bool is_interleaved(const Roles& roles, int outer_axes) {
  Shape shape = roles;
  for (Index& extent : shape) extent = extent < 0 ? 2 : extent;
  const Dims strides = strides_in_order(shape, outer_axes);
  for (int axis = 0; axis < roles.size(); ++axis) {
    if (roles[axis] < 0 && strides[axis] < component_count(roles)) return false;
  }
  return long_rank(roles) > 0 && component_count(roles) > 1;
}

/// Leaves a plan to run time if only then will all be known of its short axes, or if it is too large.
constexpr ComponentDraft plan_static_components(const Plan& plan, Items<const Shape> shapes,
                                                const int* result_orders) {
  constexpr int most_lines = 1200;
  for (const Stored& stored : plan.stored) {
    if (stored.rank == dynamic) return {};
  }
  const ShortAxes axes(plan, shapes, true);
  for (const Step& step : plan.steps) {
    if (step.kind == Kind::elementwise || axes.knows(step.attributes)) continue;
    const bool loses_extents =
        step.op->has_contraction || (step.op->has_place && component_count(axes.whole_shape(step)) !=
                                                               component_count(axes.seen_shape(step)));
    if (loses_extents) return {};
  }
  ComponentDraft draft = ComponentPlanner(axes).plan();
  if (draft.lines.size() > most_lines) return {};
  for (ItemAccess& access : draft.accesses) {
    access.outer_axes = likely_order(axes, access.stored, result_orders);
    access.interleaved = !access.reduces && is_interleaved(access.roles, access.outer_axes);
  }
  return draft;
}

/// `ResultOrder` are the `outer_axes` of the destinations, or `dynamic`.
template <class Node, int... ResultOrder>
struct StaticOverlay {
  static constexpr ComponentDraft draft() {
    constexpr int orders[]{ResultOrder...};
    return plan_static_components(plan_of<Node>, static_shapes_of<Node>, orders);
  }

  static constexpr PlanSizes sizes = sizes_of(draft());
  static constexpr auto tables = freeze<sizes>(draft());
  static constexpr bool has_stages = sizes[0] > 0;

  static const Overlay* find(const Arguments& arguments, const PlanCode& /*code*/, Arena& arena) {
    constexpr ComponentPlan plan = refer_to(tables);
    Overlay& overlay = arena.reserve<Overlay>(1).push(
        {plan, arena.reserve<const ComponentKernel*>(sizes[0]), {}, prepare_components});
    [&]<int... Stage>(std::integer_sequence<int, Stage...>) {
      (overlay.kernels.push(&UnrolledComponents<tables, tables_of<Node>, first_attempt<Node>, Stage>::kernel),
       ...);
    }(UpTo<sizes[0]>{});
    return overlay.find_domains(arguments, arena) ? &overlay : nullptr;
  }
};

}  // namespace weft::detail::inline WEFT_ISA
