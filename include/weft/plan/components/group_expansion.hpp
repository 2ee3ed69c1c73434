#pragma once

#include <weft/plan/components/stage_draft.hpp>
#include <weft/plan/components/step_groups.hpp>

namespace weft::detail {

/// Spells out one group of steps, component by component. It goes from each result back to the arrays in
/// memory, and tells each array on the way the roles of its axes. One array may be met in several roles, as
/// the points are in `expand_dims(p, axis<0>) - expand_dims(p, axis<1>)`.
class GroupExpansion : public StageDraft {
 public:
  ScratchList<AssumedShape> assumed;
  /// False if a static extent meets a long axis. That takes one operand which states the extent, and another
  /// which leaves it open.
  bool is_sound = true;

  /// `twins` are by stored array, or empty.
  constexpr GroupExpansion(const ShortAxes& axes, const StepGroups& groups, int group, Items<const int> twins)
      : axes_(axes), plan_(axes.plan), groups_(groups), group_(group), twins_(twins) {}

  constexpr void add_result(int stored) {
    const Step& step = plan_.steps[axes_.steps[stored]];
    const bool is_stage = step.kind == Kind::elementwise;
    const Sink* sink = is_stage ? &plan_.sinks[axes_.sinks[stored]] : nullptr;
    ItemAccess result{stored, in_order(is_stage ? axes_.shapes[sink->domain] : axes_.shape_of(stored))};
    if (is_stage ? sink->reduces : step.op->has_contraction) {
      const Summation loops = is_stage ? axes_.summation(*sink) : *axes_.summation(step);
      LabelRoles by_label{};
      for (int at = 0, next = 0; at < Summation::most_labels; ++at) {
        const int label = is_stage ? at : Summation::most_labels - 1 - at;  // the outermost first
        by_label.of[label] = loops.extents[label] == dynamic ? domain_axis(next++) : loops.extents[label];
      }
      result.roles = by_label.along(loops.result);
      if (ShortAxes::sums_long_axis(loops)) {
        result.lines = sum_up(step, sink, loops, by_label);
        result.reduces = true;
        result.node = is_stage ? sink->node : -1;
        result.short_terms = component_count(short_summed(loops));
        assume(plan_.stored[stored].shape, result.roles);
      }
    }
    if (!result.reduces) result.lines = components(stored, result.roles);
    results.push(result);
  }

 private:
  struct Known {
    int key = 0;  // a stored array, or -1 minus a step
    Roles roles;
    Range lines;
  };

  struct LabelRoles {
    Index of[Summation::most_labels];

    constexpr Roles along(Dims labels) const {
      for (Index& label : labels) label = label == Summation::unlabelled ? 1 : of[label];
      return labels;
    }
  };

  static constexpr Roles in_order(Shape shape) {
    for (int next = 0; Index & extent : shape) extent = extent == dynamic ? domain_axis(next++) : extent;
    return shape;
  }

  constexpr void assume(int shape, const Roles& roles) {
    if (roles.empty()) return;
    for (const AssumedShape& each : assumed) {
      if (each.shape == shape && each.roles == roles) return;
    }
    assumed.push({shape, roles});
  }

  constexpr const Known* find(int key, const Roles& roles) const {
    const int found = index_.find(static_cast<Hash>(key), [&](int at) { return known_[at].roles == roles; });
    return found < 0 ? nullptr : &known_[found];
  }

  constexpr Range remember(int key, const Roles& roles, Range lines) {
    index_.insert(static_cast<Hash>(key), known_.push({key, roles, lines}));
    return lines;
  }

  constexpr Range components(int stored, Roles roles) {
    if (twins_.size() > 0) stored = twins_[stored];
    if (const Known* known = find(stored, roles)) return known->lines;
    assume(plan_.stored[stored].shape, roles);
    const int step = axes_.steps[stored];
    const bool is_computed = step >= 0 && (groups_.is_inlined(step) || groups_.group_of(step) == group_);
    for (int axis = 0; axis < roles.size(); ++axis) {
      const Index extent = axes_.shape_of(stored)[axis];
      is_sound = is_sound && (extent == dynamic || extent == roles[axis]);
    }
    return remember(
        stored, roles,
        is_computed && is_sound ? compute(plan_.steps[step], stored, roles) : load(stored, roles));
  }

  constexpr Range load(int stored, const Roles& roles) {
    return StageDraft::load(stored, plan_.stored[stored].dtype, roles);
  }

  constexpr Range compute(const Step& step, int stored, const Roles& roles) {
    const bool is_stage = step.kind == Kind::elementwise;
    const Sink* sink = is_stage ? &plan_.sinks[axes_.sinks[stored]] : nullptr;
    if (is_stage && !sink->reduces) return line_of(step, *sink, roles);
    if (!is_stage && !step.op->has_contraction)
      return step.op->has_place ? through_view(step, roles) : joined(step, roles);
    const Summation loops = is_stage ? axes_.summation(*sink) : *axes_.summation(step);
    LabelRoles by_label{};
    for (int label = 0; label < Summation::most_labels; ++label) by_label.of[label] = loops.extents[label];
    for (int axis = 0; axis < roles.size(); ++axis) {
      const Index label = loops.result[axis];
      const Index extent = label == Summation::unlabelled ? 1 : loops.extents[label];
      is_sound = is_sound && (extent == dynamic || extent == roles[axis]);
      if (label != Summation::unlabelled) by_label.of[label] = roles[axis];
    }
    if (!is_sound) return load(stored, roles);
    const Range totals = sum_up(step, sink, loops, by_label);
    if (is_stage && sink->op->meaning == Meaning::averages) {
      const int count = builder.constant(plan_.stored[stored].dtype,
                                         Literal::of(1.0 * component_count(short_summed(loops))));
      for (int at = totals.first; at < totals.end(); ++at)
        pool[at] = builder.arithmetic(Form::divide, pool[at], count);
    }
    return totals;
  }

  /// An array's lines, one for each component of a value that it is broadcast to.
  constexpr Range broadcast(int stored, const Roles& roles) {
    Roles own = axes_.shape_of(stored);
    for (int axis = 0; axis < own.size(); ++axis)
      own[axis] = own[axis] == 1 ? 1 : roles[roles.size() - own.size() + axis];
    const Range lines = components(stored, own);
    if (lines.count == component_count(roles)) return lines;
    const Shape item = item_shape(own);
    return picked(lines, item_shape(roles), {broadcast_strides(item, row_major_strides(item), roles.size())});
  }

  /// What a sink stores or reduces. The stage's sinks share a table of where each line's components start.
  constexpr Range line_of(const Step& step, const Sink& sink, const Roles& roles) {
    assume(sink.domain, roles);
    const Items<const Instruction> lines = plan_.instructions[step.instructions];
    const int key = -1 - axes_.steps[sink.stored];
    const Known* known = find(key, roles);
    const int table = (known != nullptr ? known->lines : remember(key, roles, take(lines.size()))).first;
    ScratchList<bool> is_needed(sink.instruction + 1, false);
    is_needed[sink.instruction] = true;
    for (int line = sink.instruction; line >= 0; --line) {
      is_needed[line] = is_needed[line] && pool[table + line] < 0;
      for (int i = 0; is_needed[line] && i < lines[line].operand_count; ++i)
        is_needed[lines[line].operands[i]] = true;
    }
    const int count = component_count(roles);
    for (int index = 0; index <= sink.instruction; ++index) {
      if (!is_needed[index]) continue;
      const Instruction& line = lines[index];
      const Range made = line.form == Form::load ? broadcast(plan_.read(step, index), roles)
                         : line.form == Form::constant
                             ? take(count, builder.constant(line.dtype, line.literal))
                             : take(count);
      pool[table + index] = made.first;
      for (int component = 0; line.operand_count > 0 && component < count; ++component) {
        int in[max_fused_operands]{};
        for (int i = 0; i < max_fused_operands; ++i) in[i] = pool[pool[table + line.operands[i]] + component];
        pool[made.first + component] = builder.repeat(line, in);
      }
    }
    return {pool[table + sink.instruction], count};
  }

  /// A view, or its gradient.
  constexpr Range through_view(const Step& step, const Roles& roles) {
    const bool is_view = step.kind == Kind::view;
    const Dims sources = *axes_.long_axes_seen(step);
    Roles whole = is_view ? axes_.whole_shape(step) : roles;
    Roles seen = is_view ? roles : axes_.seen_shape(step);
    for (int axis = 0; axis < seen.size(); ++axis) {
      if (const int source = static_cast<int>(sources[axis]); source >= 0)
        is_view ? whole[source] = seen[axis] : seen[axis] = whole[source];
    }
    const Placement placement = *axes_.place(step, item_shape(whole), item_shape(seen));
    const Range from = components(plan_.read(step, 0), is_view ? whole : seen);
    if (is_view) return picked(from, item_shape(seen), placement);
    const Range spread = start_of_total(step, roles);
    for (int next = from.first;
         const Index offset : offsets_of(item_shape(seen), placement.strides, placement.offset)) {
      int& line = pool[spread.first + static_cast<int>(offset)];
      line = builder.arithmetic(Form::add, line, pool[next++]);
    }
    return spread;
  }

  /// New places that hold what an array op adds its result to: an earlier total, a bias, or nothing.
  constexpr Range start_of_total(const Step& step, const Roles& roles) {
    const int count = component_count(roles);
    const int addend = plan_.addend_of(step);
    if (addend < 0) return take(count, builder.nothing(plan_.stored[step.result].dtype));
    return picked(broadcast(addend, roles), {count}, {{1}});
  }

  constexpr Range joined(const Step& step, const Roles& roles) {
    const AxisSet along = step.op->cut_axes(axes_.attributes(step.attributes), roles.size());
    const int axis = std::countr_zero(along.bits);
    const Dims strides = row_major_strides(item_shape(roles));
    const Range whole = take(component_count(roles));
    Index start = 0;
    for (const int part : plan_.links[step.reads]) {
      Roles own = roles;
      own[axis] = axes_.shape_of(part)[axis];
      int next = components(part, own).first;
      for (const Index offset : offsets_of(item_shape(own), strides, start * strides[axis]))
        pool[whole.first + static_cast<int>(offset)] = pool[next++];
      start += own[axis];
    }
    return whole;
  }

  /// A stage's reduction, or else a product, over its short axes alone.
  constexpr Range sum_up(const Step& step, const Sink* sink, const Summation& loops,
                         const LabelRoles& by_label) {
    const bool is_stage = step.kind == Kind::elementwise;
    const Roles result = by_label.along(loops.result);
    Range from[2];
    TermOffsets offsets[2];
    for (int i = 0; i < (is_stage ? 1 : 2); ++i) {
      const Roles roles = by_label.along(loops.operands[i]);
      from[i] = is_stage ? line_of(step, *sink, roles) : components(plan_.read(step, i), roles);
      offsets[i] = term_offsets(loops, i, item_shape(result), item_shape(roles));
    }
    const Range totals = is_stage ? take(offsets[0].kept.size()) : start_of_total(step, result);
    for (int component = 0; component < totals.count; ++component) {
      int& total = pool[totals.first + component];
      for (int term = 0; term < offsets[0].summed.size(); ++term) {
        const auto factor = [&](int i) { return pool[from[i].first + offsets[i].at(component, term)]; };
        total = !is_stage   ? builder.arithmetic(Form::fma, factor(0), factor(1), total)
                : term == 0 ? factor(0)
                            : builder.combine(*sink->op, sink->node, total, factor(0));
      }
    }
    return totals;
  }

  const ShortAxes& axes_;
  const Plan& plan_;
  const StepGroups& groups_;
  int group_;
  Items<const int> twins_;
  ScratchList<Known> known_;
  BasicHashIndex<InScratch> index_;  // of `known_`, by key
};

}  // namespace weft::detail
