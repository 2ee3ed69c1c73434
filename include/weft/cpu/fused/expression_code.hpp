#pragma once

#include <array>
#include <utility>

#include <weft/cpu/fused/fused_stage.hpp>
#include <weft/cpu/schedule/tasks.hpp>
#include <weft/expr/expression.hpp>
#include <weft/plan/planner.hpp>

// An expression's plan and kernels, as constants.
namespace weft::detail::inline WEFT_ISA {

/// Unrolling more nodes than this takes time that grows with their square, and planning them would come near
/// Clang's limit on constexpr steps.
inline constexpr int most_unrolled_nodes = 300;

template <class Node>
constexpr PlanDraft plan_expression() {
  TraceFor<Node> trace;
  List<int> outputs;
  for_each_result(Node::replay(trace, nullptr), [&](int node) { outputs.push(node); });
  if (trace.size() <= most_unrolled_nodes) return Planner(trace, outputs, true).plan();
  PlanDraft ranks;
  ranks.mistake = trace.mistake;
  ranks.is_deferred = true;
  for (const int output : outputs) ranks.results.push({0, trace.nodes[output].rank});
  return ranks;
}

// A constant cannot own allocated memory, so its size must be known first. Most plans fit this much room and
// are traced once; a larger one learns its size from the first attempt.
inline constexpr PlanSizes usual_room{160, 48, 24, 24, 48, 48, 12, 160, 64};

template <class Node>
inline constexpr auto first_attempt = freeze<usual_room>(plan_expression<Node>());

template <class Node>
inline constexpr auto tables_of = [] {
  constexpr PlanSizes sizes = sizes_of(first_attempt<Node>);
  if constexpr (std::ranges::equal(sizes, usual_room, std::less_equal{})) {
    return freeze<sizes>(first_attempt<Node>);
  } else {
    return freeze<sizes>(plan_expression<Node>());
  }
}();

template <class Node>
inline constexpr Plan plan_of = refer_to(tables_of<Node>);

template <const auto& Tables, int StepIndex>
consteval StageCode stage_code() {
  if constexpr (Tables.steps[StepIndex].kind == Kind::elementwise && Tables.mistake == Mistake::none) {
    return {FusedStage<Tables, StepIndex>::run, nullptr, FusedStage<Tables, StepIndex>::unroll};
  } else {
    return {};
  }
}

template <class Node>
inline constexpr auto stages_of = []<int... I>(std::integer_sequence<int, I...>) {
  return std::array<StageCode, sizeof...(I)>{stage_code<tables_of<Node>, I>()...};
}(std::make_integer_sequence<int, tables_of<Node>.steps.size()>{});

}  // namespace weft::detail::inline WEFT_ISA
