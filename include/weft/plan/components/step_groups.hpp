#pragma once

#include <weft/plan/components/short_axes.hpp>

namespace weft::detail {

/// Decides which steps of a plan become one component stage. A step joins the *groups* whose results it
/// reads, while they are *open*: until a step that cannot join them reads one. So a group can run in the
/// place of its last step. Views, and small arrays with no long axis, are *inlined* in every group that reads
/// them.
class StepGroups {
 public:
  /// `actual` are the shapes by class, if they are known. With `takes_all`, a group need not gain to be kept.
  constexpr StepGroups(const ShortAxes& axes, Items<const Shape> actual, bool takes_all)
      : axes_(axes),
        actual_(actual),
        most_lines_(axes.is_static ? 1500 : 16384),
        marks_(axes.plan.steps.size()) {
    for (int step = 0; step < marks_.size(); ++step) admit(step);
    for (int step = 0, lines = 0; step < marks_.size(); ++step) {
      Mark& mark = marks_[step];
      if (!mark.is_member || mark.joined >= 0) continue;
      mark.gains = (mark.gains || takes_all) && lines + mark.lines <= most_lines_in_all;
      lines += mark.gains ? mark.lines : 0;
    }
    for (int step = 0; step < marks_.size(); ++step) marks_[step].is_member &= marks_[leader_of(step)].gains;
  }

  constexpr bool is_inlined(int step) const { return marks_[step].is_inlined; }

  /// The last step of its group, or -1.
  constexpr int group_of(int step) const {
    return step >= 0 && marks_[step].is_member ? leader_of(step) : -1;
  }
  constexpr int rank_of(int group) const { return marks_[group].rank; }

  /// The array that inlined views show.
  constexpr int behind_views(int stored) const {
    for (int step = 0; (step = axes_.steps[stored]) >= 0 && marks_[step].is_inlined;) {
      if (axes_.plan.steps[step].kind != Kind::view) break;
      stored = axes_.plan.read(axes_.plan.steps[step], 0);
    }
    return stored;
  }

 private:
  /// Whether an array combines items, and so is complete only at the end of its stage.
  constexpr bool combines_items(int stored) const {
    if (const int sink = axes_.sinks[stored]; sink >= 0)
      return axes_.plan.sinks[sink].reduces &&
             ShortAxes::sums_long_axis(axes_.summation(axes_.plan.sinks[sink]));
    const Step& step = axes_.plan.steps[axes_.steps[stored]];
    return step.op->has_contraction && ShortAxes::sums_long_axis(*axes_.summation(step));
  }

  static constexpr int most_inlined_lines = 256;
  static constexpr int most_lines_in_all = 32768;  // which bounds the memory that planning takes
  static constexpr Index least_interpreted_items = 48;
  static constexpr int most_steps = 96;  // which bounds the recursion that expands a group

  struct Mark {
    int rank = -1;
    int lines = 0;  // of a leader: in its group; of an inlined step: with those that it reads
    int steps = 1;  // the same
    bool gains = false;
    bool is_inlined = false;
    bool is_member = false;
    bool is_open = true;
    int joined = -1;  // a later step of its group
  };

  constexpr int leader_of(int step) const {
    while (marks_[step].joined >= 0) step = marks_[step].joined;
    return step;
  }

  constexpr void admit(int index) {
    const Step& step = axes_.plan.steps[index];
    const ShortAxes::Verdict verdict = axes_.judge(step);
    Mark& mark = marks_[index] = {verdict.rank, verdict.lines, 1, verdict.gains};
    for (const int stored : axes_.plan.links[step.reads]) {
      const int source = stored < 0 ? -1 : axes_.steps[stored];
      if (source < 0 || !marks_[source].is_inlined) continue;
      mark.lines += marks_[source].lines;
      mark.steps = static_cast<int>(greater(mark.steps, marks_[source].steps + 1));
      mark.gains = mark.gains || (marks_[source].gains && marks_[source].rank > 0);
    }
    const bool is_view = step.kind == Kind::view;
    mark.is_inlined = mark.steps < most_steps / 4 &&
                      (is_view ? mark.rank >= 0
                               : mark.rank == 0 && mark.lines <= most_inlined_lines && !gives_result(step));
    mark.is_member = !is_view && mark.rank > 0 && mark.lines <= most_lines_ &&
                     (actual_.size() == 0 || element_count(long_extents(index)) >= least_interpreted_items);
    if (is_view && mark.is_inlined) return;
    for (const int stored : axes_.plan.links[step.reads]) {
      if (const int group = group_behind(stored); group >= 0 && !may_join(index, group, behind_views(stored)))
        marks_[group].is_open = false;
    }
    for (const int stored : axes_.plan.links[step.reads]) {
      const int group = group_behind(stored);
      if (group < 0 || group == index || !marks_[group].is_open) continue;
      if (mark.lines + marks_[group].lines > most_lines_ || mark.steps + marks_[group].steps > most_steps) {
        marks_[group].is_open = false;
        continue;
      }
      marks_[group].joined = index;
      mark.lines += marks_[group].lines;
      mark.steps += marks_[group].steps;
      mark.gains = mark.gains || marks_[group].gains;
    }
  }

  constexpr bool gives_result(const Step& step) const {
    bool gives = step.result >= 0 && axes_.plan.stored[step.result].output >= 0;
    for (const Sink& sink : axes_.plan.sinks[step.sinks])
      gives = gives || axes_.plan.stored[sink.stored].output >= 0;
    return gives;
  }

  constexpr int group_behind(int stored) const {
    return stored < 0 ? -1 : group_of(axes_.steps[behind_views(stored)]);
  }

  constexpr bool may_join(int step, int group, int read) const {
    return marks_[step].is_member && marks_[step].rank == marks_[group].rank && !combines_items(read) &&
           long_extents(step) == long_extents(group);
  }

  /// Of a step's domain, where they are known. A product has them all in one of its operands.
  constexpr Shape long_extents(int index) const {
    if (actual_.size() == 0) return {};
    const Step& step = axes_.plan.steps[index];
    int shape = step.kind == Kind::elementwise ? axes_.plan.sinks[step.sinks.first].domain
                                               : axes_.plan.stored[step.result].shape;
    for (int i = 0; long_rank(axes_.shapes[shape]) < marks_[index].rank; ++i)
      shape = axes_.plan.links[step.shapes.first + i];
    Shape extents;
    for (int axis = 0; axis < actual_[shape].size(); ++axis) {
      if (axes_.shapes[shape][axis] == dynamic) extents.push_back(actual_[shape][axis]);
    }
    return extents;
  }

  const ShortAxes& axes_;
  Items<const Shape> actual_;
  int most_lines_;
  ScratchList<Mark> marks_;  // by step
};

}  // namespace weft::detail
