#pragma once

#include <deque>
#include <vector>

#include <weft/cpu/interpreter/tiled_stage.hpp>
#include <weft/expr/expression.hpp>
#include <weft/plan/planner.hpp>

namespace weft::detail::inline WEFT_ISA {

/// A plan that is made at run time, with the code of its stages.
class TiledPlan {
 public:
  TiledPlan(const Trace& trace, const List<int>& outputs, bool fuses, LineCoder coder)
      : tables_(Planner(trace, outputs, fuses).plan()), plan_(refer_to(tables_)) {
    for (const Step& step : plan_.steps) {
      StageCode& code = codes_.emplace_back();
      if (step.kind == Kind::elementwise)
        code = stages_.emplace_back(plan_, step, elements_in(step, trace), coder).code();
    }
  }

  TiledPlan(const TiledPlan&) = delete;
  TiledPlan& operator=(const TiledPlan&) = delete;
  ~TiledPlan() = default;

  const Plan& plan() const { return plan_; }
  const StageCode* stages() const { return codes_.data(); }

 private:
  Index elements_in(const Step& stage, const Trace& trace) const {
    if (trace.known_shapes.empty()) return 0;
    return element_count(trace.known_shapes.begin()[plan_.sinks[stage.sinks.first].domain]);
  }

  PlanDraft tables_;
  Plan plan_;
  std::deque<TiledStage> stages_;
  std::vector<StageCode> codes_;  // by step
};

/// The plan of an expression that is too large to unroll. It is never destroyed, so that it serves at exit
/// too.
template <class Node, class... None>
const TiledPlan& tiled_plan_of() {
  static const TiledPlan* const plan = [] {
    DifferentiableTrace<true> trace;
    List<int> outputs;
    for_each_result(Node::replay(trace, nullptr), [&](int node) { outputs.push(node); });
    return new TiledPlan(trace, outputs, true, line_code<None...>);
  }();
  return *plan;
}

}  // namespace weft::detail::inline WEFT_ISA
