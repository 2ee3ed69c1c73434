#pragma once

#include <weft/plan/components/group_expansion.hpp>

namespace weft::detail {

/// Lays component stages over a plan, and puts them in order with the steps that remain. It runs at compile
/// time on static shapes, or at run time on actual ones. A plan with no stages means that there is no gain.
class ComponentPlanner {
 public:
  /// `twins` says by stored array which inputs are one. With `merges_twins`, that alone may be the gain.
  constexpr ComponentPlanner(const ShortAxes& axes, Items<const Shape> actual = {},
                             Items<const int> twins = {}, bool merges_twins = false)
      : axes_(axes),
        plan_(axes.plan),
        groups_(axes, actual, merges_twins),
        twins_(twins),
        is_needed_(plan_.stored.size(), false),
        is_scheduled_(plan_.steps.size(), false) {}

  constexpr ComponentDraft plan() && {
    find_needed();
    made_.last_readers = ScratchList<int>(plan_.stored.size(), -1);
    ScratchList<int> first_result(plan_.steps.size(), -1);
    ScratchList<int> next_result(plan_.stored.size(), -1);
    for (int stored = plan_.stored.size() - 1; stored >= 0; --stored) {
      const int group = groups_.group_of(axes_.steps[stored]);
      if (group >= 0 && is_needed_[stored]) next_result[stored] = std::exchange(first_result[group], stored);
    }
    for (int step = 0; step < plan_.steps.size(); ++step) {
      if (groups_.group_of(step) < 0 && !groups_.is_inlined(step)) schedule(step, step);
      if (first_result[step] < 0) continue;
      GroupExpansion expansion(axes_, groups_, step, twins_);
      for (int stored = first_result[step]; stored >= 0; stored = next_result[stored])
        expansion.add_result(stored);
      if (!expansion.is_sound) return {};
      add_stage(expansion, step);
    }
    for (int index = plan_.steps.size() - 1; index >= 0; --index) {
      const Step& step = plan_.steps[index];
      if (step.kind != Kind::view) continue;
      int& last = made_.last_readers[plan_.read(step, 0)];
      last = static_cast<int>(greater(last, made_.last_readers[step.result]));
    }
    return std::move(made_);
  }

 private:
  /// The arrays that must be in memory: results, and what a step reads from outside its own group.
  constexpr void find_needed() {
    for (const Result& result : plan_.results) is_needed_[result.stored] = true;
    for (int index = 0; index < plan_.steps.size(); ++index) {
      if (groups_.is_inlined(index) && plan_.steps[index].kind == Kind::view) continue;
      for (const int read : plan_.links[plan_.steps[index].reads]) {
        if (read < 0) continue;
        const int stored = groups_.behind_views(read);
        if (groups_.group_of(axes_.steps[stored]) != groups_.group_of(index)) is_needed_[stored] = true;
      }
    }
  }

  /// An inlined step runs too, just before the first that reads it from memory.
  constexpr void note_read(int stored, int position) {
    const int source = axes_.steps[stored];
    if (source >= 0 && groups_.is_inlined(source)) schedule(source, position);
    made_.last_readers[stored] = position;
  }

  constexpr void schedule(int step, int position) {
    if (std::exchange(is_scheduled_[step], true)) return;
    for (const int stored : plan_.links[plan_.steps[step].reads]) {
      if (stored >= 0) note_read(stored, position);
    }
    made_.order.push({position, step});
  }

  constexpr void add_stage(GroupExpansion& expansion, int group) {
    ComponentStage stage = copy_stage(expansion, groups_.rank_of(group), made_);
    for (const ItemAccess& read : expansion.reads) note_read(read.stored, group);
    stage.assumed = {made_.assumed.size(), expansion.assumed.size()};
    for (const AssumedShape& shape : expansion.assumed) made_.assumed.push(shape);
    made_.order.push({group, -1, made_.stages.push(stage)});
  }

  const ShortAxes& axes_;
  const Plan& plan_;
  StepGroups groups_;
  Items<const int> twins_;
  ScratchList<bool> is_needed_;     // by stored array
  ScratchList<bool> is_scheduled_;  // by step
  ComponentDraft made_;
};

}  // namespace weft::detail
