#pragma once

#include <weft/cpu/kernel.hpp>
#include <weft/cpu/nested/frozen_pieces.hpp>
#include <weft/expr/static_shapes.hpp>
#include <weft/plan/planner.hpp>

// An expression's plan, as a constant.
namespace weft::detail::inline WEFT_ISA {

/// Unrolling more nodes than this takes time that grows with their square, and planning them would come near
/// Clang's limit on constexpr steps.
inline constexpr int most_unrolled_nodes = 300;

/// A plan, and the kernel of each node of its trace.
template <PlanSizes Room, bool HasExtents>
struct Planned {
  PlanTables<InArrays<Room>> tables;
  const Kernel* kernels[most_unrolled_nodes]{};
  int nodes = 0;
  Shape shapes[HasExtents ? 2 * most_unrolled_nodes : 1]{};  // by class
};

/// Only the ranks of the results.
template <PlanSizes Room, bool HasExtents>
constexpr Planned<Room, HasExtents> defer_plan(const Trace& trace, const List<int>& outputs) {
  PlanDraft ranks;
  ranks.mistake = trace.mistake;
  ranks.is_deferred = true;
  for (const int output : outputs) ranks.results.push({0, trace.nodes[output].rank});
  return {freeze<Room>(ranks)};
}

/// `kernel_of(node)` gives a node's kernel.
template <PlanSizes Room, bool HasExtents>
constexpr Planned<Room, HasExtents> plan_trace(const Trace& trace, const List<int>& outputs, auto kernel_of) {
  if (trace.size() > most_unrolled_nodes || trace.shapes.size() > 2 * most_unrolled_nodes)
    return defer_plan<Room, HasExtents>(trace, outputs);
  Planned<Room, HasExtents> planned{freeze<Room>(Planner(trace, outputs, cpu_target, true).plan())};
  for (; planned.nodes < trace.size(); ++planned.nodes)
    planned.kernels[planned.nodes] = kernel_of(planned.nodes);
  if constexpr (HasExtents) {
    for (int index = 0; const Shape& shape : static_shapes(trace)) planned.shapes[index++] = shape;
  }
  return planned;
}

template <class Node>
concept HasFrozenPieces = InPieces<Node> && !ExtentsDiffer<typename PlaceOfPiece<Node>::Whole> &&
                          Freezes<typename PlaceOfPiece<Node>::Whole>;

template <class Node, PlanSizes Room>
constexpr Planned<Room, Node::facts.has_extents> plan_expression() {
  constexpr bool has_extents = Node::facts.has_extents;
  if constexpr (HasFrozenPieces<Node>) {
    constexpr int position = PlaceOfPiece<Node>::position;
    const auto& frozen = frozen_pieces<typename PlaceOfPiece<Node>::Whole>;
    Trace trace;
    const List<int> outputs = frozen.thaw(position, trace);
    return plan_trace<Room, has_extents>(
        trace, outputs, [&](int node) { return frozen.kernels[frozen.pieces[position].nodes.first + node]; });
  } else {
    TraceFor<Node, std::conditional_t<InPieces<Node>, MappingBackEnd<false>, CpuBackEnd<false>>> trace;
    List<int> outputs;
    for_each_result(Node::replay(trace, nullptr), [&](int node) { outputs.push(node); });
    if (ExtentsDiffer<Node> && trace.mistake == Mistake::none) trace.mistake = Mistake::extents_differ;
    if (InPieces<Node>) return defer_plan<Room, has_extents>(trace, outputs);
    return plan_trace<Room, has_extents>(trace, outputs, [&](int node) { return trace.code(node); });
  }
}

// A constant cannot own allocated memory, so its size must be known first. Most plans fit this much room and
// are traced once; a larger one learns its size from the first attempt.
inline constexpr PlanSizes usual_room{160, 48, 24, 24, 48, 48, 12, 160, 64};

template <class Node>
inline constexpr auto first_attempt = plan_expression<Node, usual_room>();

template <class Node>
inline constexpr auto tables_of = [] {
  constexpr PlanSizes sizes = sizes_of(first_attempt<Node>.tables);
  if constexpr (fits_within(sizes, usual_room)) {
    return freeze<sizes>(first_attempt<Node>.tables);
  } else {
    return plan_expression<Node, sizes>().tables;
  }
}();

template <class Node>
inline constexpr Plan plan_of = refer_to(tables_of<Node>);

template <class Node>
inline constexpr auto static_shape_table = [] {
  std::array<Shape, std::size_t{tables_of<Node>.shape_classes}> shapes;
  std::copy_n(first_attempt<Node>.shapes, shapes.size(), shapes.begin());
  return shapes;
}();

/// By shape class, if the expression `has_extents`.
template <class Node>
inline constexpr Items<const Shape> static_shapes_of = static_shape_table<Node>;

}  // namespace weft::detail::inline WEFT_ISA
