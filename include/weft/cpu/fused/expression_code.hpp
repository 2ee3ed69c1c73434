#pragma once

#include <array>
#include <utility>
#include <vector>

#include <weft/cpu/fused/fused_stage.hpp>
#include <weft/cpu/interpreter/interpreter.hpp>
#include <weft/expr/expression.hpp>
#include <weft/plan/planner.hpp>

// An expression's plan and kernels, as constants.
namespace weft::detail::inline WEFT_ISA {

/// Unrolling more nodes than this takes time that grows with their square, and planning them would come near
/// Clang's limit on constexpr steps.
inline constexpr int most_unrolled_nodes = 300;

/// A plan, and the kernel of each node of its trace.
template <PlanSizes Room>
struct Planned {
  PlanTables<InArrays<Room>> tables;
  const Kernel* kernels[most_unrolled_nodes]{};
  int nodes = 0;
};

template <class Node, PlanSizes Room>
constexpr Planned<Room> plan_expression() {
  TraceFor<Node, CpuBackEnd<false>> trace;
  List<int> outputs;
  for_each_result(Node::replay(trace, nullptr), [&](int node) { outputs.push(node); });
  if (trace.size() > most_unrolled_nodes) {
    PlanDraft ranks;
    ranks.mistake = trace.mistake;
    ranks.is_deferred = true;
    for (const int output : outputs) ranks.results.push({0, trace.nodes[output].rank});
    return {freeze<Room>(ranks)};
  }
  Planned<Room> planned{freeze<Room>(Planner(trace, outputs, cpu_target, true).plan())};
  for (; planned.nodes < trace.size(); ++planned.nodes)
    planned.kernels[planned.nodes] = trace.code(planned.nodes);
  return planned;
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

template <class Node, int StepIndex>
using StageOf = FusedStage<tables_of<Node>, first_attempt<Node>, StepIndex>;

template <class Node, int StepIndex>
consteval StageCode stage_code() {
  if constexpr (tables_of<Node>.steps[StepIndex].kind == Kind::elementwise &&
                tables_of<Node>.mistake == Mistake::none) {
    return {StageOf<Node, StepIndex>::run, nullptr, StageOf<Node, StepIndex>::unroll};
  } else {
    return {};
  }
}

template <class Node>
inline constexpr auto stages_of = []<int... I>(std::integer_sequence<int, I...>) {
  return std::array<StageCode, sizeof...(I)>{stage_code<Node, I>()...};
}(std::make_integer_sequence<int, tables_of<Node>.steps.size()>{});

/// Only those of array ops and reductions. The others are inlined in the stages, and need no address.
template <class Node>
inline constexpr auto kernels_of = [] {
  std::array<const Kernel*, std::size_t{first_attempt<Node>.nodes}> kernels{};
  const auto keep = [&](int node) { kernels.begin()[node] = first_attempt<Node>.kernels[node]; };
  for (const Step& step : plan_of<Node>.steps) {
    if (step.kind == Kind::array) keep(step.node);
  }
  for (const Sink& sink : plan_of<Node>.sinks) {
    if (sink.reduces) keep(sink.node);
  }
  return kernels;
}();

/// An expression that is too large to unroll is planned once, at run time.
template <class Node>
PlanCode code_of() {
  if constexpr (tables_of<Node>.is_deferred) {
    static const PlanCode code = [] {
      TraceFor<Node, CpuBackEnd<true>> trace;
      List<int> outputs;
      for_each_result(Node::replay(trace, nullptr), [&](int node) { outputs.push(node); });
      std::vector<const Kernel*> kernels;
      for (int node = 0; node < trace.size(); ++node) kernels.push_back(trace.code(node));
      return plan_for_good(trace, outputs, std::move(kernels));
    }();
    return code;
  } else {
    return {plan_of<Node>, stages_of<Node>.data(), kernels_of<Node>.data()};
  }
}

}  // namespace weft::detail::inline WEFT_ISA
