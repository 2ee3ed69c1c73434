#pragma once

#include <deque>
#include <vector>

#include <weft/cpu/components/components.hpp>
#include <weft/cpu/interpreter/tiled_stage.hpp>
#include <weft/plan/planner.hpp>

namespace weft::detail::inline WEFT_ISA {

/// A plan that is made at run time, with the code of its stages.
class TiledPlan {
 public:
  /// `kernels` are by traced node.
  WEFT_SHARED TiledPlan(const Trace& trace, const List<int>& outputs, std::vector<const Kernel*> kernels,
                        bool fuses)
      : kernels_(std::move(kernels)),
        tables_(Planner(trace, outputs, target_for(trace), fuses).plan()),
        plan_(refer_to(tables_)),
        fuses_(fuses) {
    for (const Step& step : plan_.steps) {
      StageCode& code = codes_.emplace_back();
      if (step.kind == Kind::elementwise)
        code = stages_.emplace_back(plan_, step, kernels_.data(), elements_in(step, trace)).code();
    }
  }

  TiledPlan(const TiledPlan&) = delete;
  TiledPlan& operator=(const TiledPlan&) = delete;
  ~TiledPlan() = default;

  WEFT_SHARED PlanCode code() const {
    PlanCode code{plan_, codes_.data(), kernels_.data(), nullptr, true};
    if (fuses_) code.overlay = overlay_for_links;
    if (fuses_) code.view_sums = ViewSums::find;
    return code;
  }

 private:
  static Target target_for(const Trace& trace) {
    Target target = cpu_target;
    target.stores_reduced_sums = !trace.known_shapes.empty();
    return target;
  }

  WEFT_SHARED Index elements_in(const Step& stage, const Trace& trace) const {
    if (trace.known_shapes.empty()) return 0;
    return element_count(trace.known_shapes.begin()[plan_.sinks[stage.sinks.first].domain]);
  }

  std::vector<const Kernel*> kernels_;
  PlanDraft tables_;
  Plan plan_;
  bool fuses_;
  std::deque<TiledStage> stages_;
  std::vector<StageCode> codes_;  // by step
};

}  // namespace weft::detail::inline WEFT_ISA
