#pragma once

#include <optional>

#include <weft/plan/components/component_plan.hpp>
#include <weft/plan/summation.hpp>

// Which steps of a plan treat each item by itself. component_plan.hpp defines the terms.
namespace weft::detail {

/// A plan with the shapes of its arrays, in which every long extent is `dynamic`.
class ShortAxes {
 public:
  /// What a step would be in a component stage.
  struct Verdict {
    int rank = -1;       // of its domain, or -1 if it cannot be in one
    int lines = 0;       // at most
    bool gains = false;  // the Plan's own way is slow for it
  };

  const Plan& plan;
  const bool is_static;  // at compile time, when extents may be unknown, and so are the slots' attributes
  ScratchList<Shape> shapes;  // by class
  ScratchList<int> steps;     // by stored array: the one that makes it, or -1
  ScratchList<int> sinks;     // the same

  constexpr ShortAxes(const Plan& for_plan, Items<const Shape> known, bool at_compile_time,
                      Items<const Items<const Index>> attribute_slots = {})
      : plan(for_plan),
        is_static(at_compile_time),
        steps(plan.stored.size(), -1),
        sinks(plan.stored.size(), -1),
        known_(known),
        attribute_slots_(attribute_slots) {
    for (Shape shape : known) {
      for (Index& extent : shape) extent = extent < 1 || extent > longest_short_axis ? dynamic : extent;
      shapes.push(shape);
    }
    for (int index = 0; index < plan.steps.size(); ++index) {
      const Step& step = plan.steps[index];
      if (step.result >= 0) steps[step.result] = index;
      for (int sink = step.sinks.first; sink < step.sinks.end(); ++sink) {
        steps[plan.sinks[sink].stored] = index;
        sinks[plan.sinks[sink].stored] = sink;
      }
    }
  }

  constexpr const Shape& shape_of(int stored) const { return shapes[plan.stored[stored].shape]; }

  constexpr bool knows(AttributeRef ref) const { return ref.slot < 0 || !is_static; }
  constexpr const Index* attributes(AttributeRef ref) const {
    return ref.slot >= 0 ? attribute_slots_[ref.slot].begin() : plan.words.begin() + ref.words.first;
  }

  constexpr ScratchList<Shape> operand_shapes(Range classes) const {
    ScratchList<Shape> in(classes.count);
    for (int i = 0; i < classes.count; ++i) in[i] = shapes[plan.links[classes.first + i]];
    return in;
  }

  constexpr Summation summation(const Sink& sink) const {
    const ScratchList<Shape> in = operand_shapes(sink.shapes);
    return Summation::of_reduction(sink.op->reduced_axes(attributes(sink.attributes), {in.begin(), in.end()}),
                                   in[0], shape_of(sink.stored).size());
  }

  constexpr std::optional<Summation> summation(const Step& step) const {
    const ScratchList<Shape> in = operand_shapes(step.shapes);
    const auto product = step.op->contraction(attributes(step.attributes), {in.begin(), in.end()});
    if (!product) return std::nullopt;
    return Summation::of_product(*product, {in.begin(), in.end()}, shape_of(step.result));
  }

  static constexpr bool sums_long_axis(const Summation& loops) {
    for (int label = 0; label < Summation::most_labels; ++label) {
      if (loops.extents[label] == dynamic && loops.is_summed(label)) return true;
    }
    return false;
  }

  /// For a view or its gradient: what the view is of, and what it shows.
  constexpr const Shape& whole_shape(const Step& step) const {
    return shape_of(step.kind == Kind::view ? plan.read(step, 0) : step.result);
  }
  constexpr const Shape& seen_shape(const Step& step) const {
    return shape_of(step.kind == Kind::view ? step.result : plan.read(step, 0));
  }

  /// Where a view looks in a row-major array, given extents for the long axes of both.
  constexpr std::optional<Placement> place(const Step& step, const Shape& whole, const Shape& seen) const {
    ScratchList<Shape> in = operand_shapes(step.shapes);
    Shape* own = in.begin() + (step.kind == Kind::view ? 0 : 1);
    *own = whole;
    return step.op->place(attributes(step.attributes), {own, in.end()}, row_major_strides(whole), seen);
  }

  /// For each axis that a view shows: the long axis that it is, or -1. Nothing if it cuts or mixes long axes.
  constexpr std::optional<Dims> long_axes_seen(const Step& step) const {
    Shape whole = whole_shape(step);
    Shape seen = seen_shape(step);
    if (long_rank(whole) != long_rank(seen)) return std::nullopt;
    if (step.op->has_cut_axes ? cuts_long_axis(step, whole)
                              : component_count(whole) != component_count(seen) ||
                                    (step.op->shape_like >= 0 && long_rank(whole) > 1)) {
      return std::nullopt;
    }
    for (Index& extent : whole) extent = extent < 0 ? 2 : extent;
    for (Index& extent : seen) extent = extent < 0 ? 2 : extent;
    const std::optional<Placement> placement = place(step, whole, seen);
    if (!placement) return std::nullopt;
    const Dims strides = row_major_strides(whole);
    Dims sources = Dims::filled(seen.size(), -1);
    for (int axis = 0; axis < seen.size(); ++axis) {
      if (seen_shape(step)[axis] != dynamic) continue;
      for (int source = 0; source < whole.size(); ++source) {
        if (whole_shape(step)[source] == dynamic && strides[source] == placement->strides[axis])
          sources[axis] = source;
      }
      if (sources[axis] < 0) return std::nullopt;
    }
    return sources;
  }

  constexpr Verdict judge(const Step& step) const {
    int largest = 1;
    for (const int stored : plan.links[step.reads]) {
      if (stored >= 0) largest = static_cast<int>(greater(largest, component_count(shape_of(stored))));
    }
    if (largest > most_components) return {};
    Verdict verdict = step.kind == Kind::elementwise ? judge_stage(step) : judge_op(step);
    if (step.kind == Kind::elementwise || !step.op->has_contraction)
      verdict.gains = verdict.gains && largest <= most_gaining_components;
    return verdict;
  }

 private:
  static constexpr int most_components = 216;  // as in the products of two 6x6 matrices
  /// A larger item, such as a 7x7 image, fills the rows of ordinary loops.
  static constexpr int most_gaining_components = 36;

  constexpr Verdict judge_op(const Step& step) const {
    const Shape& result = shape_of(step.result);
    const int components = component_count(result);
    if (!knows(step.attributes) || components > most_components) return {};
    if (step.op->has_contraction) return judge_product(step);
    if (step.op->has_place && long_axes_seen(step)) {
      const Shape seen = item_shape(seen_shape(step));
      const bool moves = component_count(whole_shape(step)) != component_count(seen) ||
                         !is_row_major(seen, place(step, item_shape(whole_shape(step)), seen)->strides);
      // Interpreted lines read a view no faster than a fused stage's loops do.
      if (step.kind == Kind::view) return {long_rank(result), 0, moves && is_static};
      return {long_rank(result), components,
              moves && components <= most_gaining_components && (is_static || result.back() != dynamic)};
    }
    if (step.op->meaning != Meaning::joins || cuts_long_axis(step, result)) return {};
    return {long_rank(result), components, !has_small_planes(step.result)};
  }

  /// Whether the long axes inside the short ones are too short to go across the lanes, as an image's channels
  /// are. Only run time tells.
  constexpr bool has_small_planes(int stored) const {
    const Shape& actual = known_[plan.stored[stored].shape];
    Index plane = 1;
    for (int axis = actual.size() - 1; axis >= 0 && shape_of(stored)[axis] <= 1; --axis)
      plane *= actual[axis];
    return !is_static && plane > 1 && plane < 256 && long_rank(shape_of(stored)) > 1;
  }

  /// An empty axis counts as long, and one part of a join may have it.
  constexpr bool cuts_long_axis(const Step& step, const Shape& whole) const {
    const AxisSet cut = step.op->cut_axes(attributes(step.attributes), whole.size());
    for (int axis = 0; axis < whole.size(); ++axis) {
      if (cut.has(axis) && whole[axis] == dynamic) return true;
      for (const int operand : plan.links[step.shapes]) {
        if (cut.has(axis) && shapes[operand].size() == whole.size() && shapes[operand][axis] == dynamic)
          return true;
      }
    }
    return false;
  }

  /// Whether a stage goes over pairs of items: none of its operands has all the long axes of its domain.
  constexpr bool takes_pairs(const Step& step, int rank) const {
    for (const int stored : plan.links[step.reads]) {
      if (long_rank(shape_of(stored)) >= rank) return false;
    }
    return true;
  }

  // Interpreted lines lose to a fused stage's loops, except on pairs of items, which those would store.
  constexpr Verdict judge_stage(const Step& step) const {
    Verdict verdict{long_rank(shapes[plan.sinks[step.sinks.first].domain])};
    for (const Sink& sink : plan.sinks[step.sinks]) {
      const Shape& domain = shapes[sink.domain];
      const int components = component_count(domain);
      if (long_rank(domain) != verdict.rank || components > most_components) return {};
      verdict.lines = static_cast<int>(greater(verdict.lines, components * (step.instructions.count + 1)));
      if (sink.reduces) {
        const DType source = plan.instructions[step.instructions.first + sink.instruction].dtype;
        if (!knows(sink.attributes) || source != plan.stored[sink.stored].dtype) return {};
        if (verdict.rank > 2 && sums_long_axis(summation(sink))) return {};
      }
      if (components == 1 || !(is_static || (sink.reduces && takes_pairs(step, verdict.rank)))) continue;
      const auto differs = [&](int stored) {
        return !shape_of(stored).empty() && shape_of(stored) != domain;
      };
      for (const int stored : plan.links[step.reads]) verdict.gains = verdict.gains || differs(stored);
      verdict.gains = verdict.gains || differs(sink.stored);
    }
    return verdict;
  }

  // A large matrix that all items share, or two long axes, make a product that the blocked kernel is good at.
  constexpr Verdict judge_product(const Step& step) const {
    const std::optional<Summation> loops = summation(step);
    if (!loops || !is_floating(plan.stored[step.result].dtype)) return {};
    int rank = 0;
    int ranks[2]{};
    Index terms = 1;
    for (int label = 0; label < Summation::most_labels; ++label) {
      terms *= greater(loops->extents[label], 1);
      if (loops->extents[label] != dynamic) continue;
      ++rank;
      for (int i = 0; i < 2; ++i) ranks[i] += Summation::has(loops->operands[i], label) ? 1 : 0;
    }
    const bool sums_items = sums_long_axis(*loops);
    const bool is_batched = ranks[0] == ranks[1] && !sums_items;
    if (greater(ranks[0], ranks[1]) < rank || (sums_items && (rank > 1 || plan.addend_of(step) >= 0)))
      return {};
    const Index most_batched_terms = is_static ? 8 * 8 * 8 : 7 * 7 * 7;
    if (terms > (is_batched ? most_batched_terms : is_static ? 64 : 36)) return {};
    const Shape& result = shape_of(step.result);
    const bool has_short_rows = component_count(result) > 1 ? result.back() != dynamic : terms <= 4;
    return {rank, static_cast<int>(terms),
            terms > 1 && (is_static || is_batched || (has_short_rows && !sums_items))};
  }

  Items<const Shape> known_;  // by class, with the long extents
  Items<const Items<const Index>> attribute_slots_;
};

}  // namespace weft::detail
