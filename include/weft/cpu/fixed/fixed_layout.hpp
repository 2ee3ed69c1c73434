#pragma once

#include <weft/cpu/fixed/fixed_sum.hpp>
#include <weft/cpu/fused/expression_plan.hpp>
#include <weft/cpu/loops/copy.hpp>

// Where the arrays of a plan lie when every shape is a constant: an input where the caller has it, and all
// else in a local array of its own.
namespace weft::detail::inline WEFT_ISA {

/// Calls `call` with the shapes of some classes.
constexpr auto with_static_shapes(const Plan& plan, Items<const Shape> shapes, Range classes, auto call) {
  List<Shape> in;
  for (const int each : plan.links[classes]) in.push(shapes[each]);
  return call(Shapes{in.begin(), in.end()});
}

constexpr std::optional<Summation> static_summation(const Plan& plan, Items<const Shape> shapes,
                                                    const Step& step) {
  const Stored& result = plan.stored[step.result];
  if (!step.op->has_contraction || !is_floating(result.dtype)) return std::nullopt;
  return with_static_shapes(plan, shapes, step.shapes, [&](Shapes in) {
    const auto product = step.op->contraction(plan.words.begin() + step.attributes.words.first, in);
    return product ? std::optional(Summation::of_product(*product, in, shapes[result.shape])) : std::nullopt;
  });
}

/// Whether an array op is computed by the plan's own code, and not by its own kernel, which wants a row-major
/// result.
constexpr bool is_spelled_out(const Plan& plan, Items<const Shape> shapes, const Step& step) {
  return step.op->has_place || step.op->meaning == Meaning::joins || static_summation(plan, shapes, step);
}

/// Whether a plan has only static shapes, and small ones.
constexpr bool is_small_and_static(const Plan& plan, Items<const Shape> shapes) {
  constexpr Index most_in_all = 20 * Index{1024};
  if (plan.is_deferred || plan.mistake != Mistake::none || plan.attribute_slots > 0) return false;
  for (const ShapeStep& step : plan.shape_steps) {
    const bool may_refuse = step.op->kind == Kind::view && step.op->may_throw;  // in its shape rule
    if (step.op->kind != Kind::elementwise && (element_count(shapes[step.result]) < 1 || may_refuse))
      return false;
  }
  Index elements = 0;
  for (const Stored& stored : plan.stored) elements += element_count(shapes[stored.shape]);
  for (const Sink& sink : plan.sinks) {
    if (element_count(shapes[sink.domain]) > small_array_elements) return false;
    elements += sink.reduces ? element_count(shapes[sink.domain]) : 0;
  }
  for (const Step& step : plan.steps) {
    if (step.kind != Kind::array) continue;
    if (is_nested(step) && !is_spelled_out(plan, shapes, step)) return false;
    if (element_count(shapes[plan.stored[step.result].shape]) > small_array_elements) return false;
  }
  return elements <= most_in_all;
}

struct FixedPlace {
  int home = 0;  // the stored array whose memory it is
  Index offset = 0;
  Dims strides;
  int outer_axes = 0;  // as in Extents
};

/// `ResultOrder` are the `outer_axes` of the destinations, or `dynamic`.
template <class Node, int... ResultOrder>
struct FixedLayout {
  static constexpr const Plan& plan = plan_of<Node>;
  static constexpr Items<const Shape> shapes = static_shapes_of<Node>;

  static constexpr const Shape& shape_of(int stored) { return shapes[plan.stored[stored].shape]; }
  static constexpr const Index* attributes(AttributeRef ref) { return plan.words.begin() + ref.words.first; }

  static constexpr auto with_shapes(Range classes, auto call) {
    return with_static_shapes(plan, shapes, classes, call);
  }
  static constexpr std::optional<Summation> summation(const Step& step) {
    return static_summation(plan, shapes, step);
  }
  static constexpr bool is_spelled_out(const Step& step) {
    return WEFT_ISA::is_spelled_out(plan, shapes, step);
  }

  /// A new array lies as the first operand of its rank does.
  static constexpr int order_for(const Step& step, int rank, const FixedPlace* so_far) {
    for (const int stored : plan.links[step.reads]) {
      if (stored >= 0 && plan.stored[stored].rank == rank) return so_far[stored].outer_axes;
    }
    return rank;
  }

  /// A view that needs a copy, as a reshape of a transpose does, is the home of that copy.
  static constexpr std::array places = [] {
    constexpr int result_orders[]{ResultOrder...};
    std::array<FixedPlace, std::size_t{plan.stored.size()}> all{};
    FixedPlace* found = all.data();
    const auto own = [&](int stored, int order) {
      found[stored] = {stored, 0, strides_in_order(shape_of(stored), order), order};
    };
    const auto made_by = [&](const Step& step, int stored) {
      const int output = plan.stored[stored].output;
      const int rank = plan.stored[stored].rank;
      if (step.kind == Kind::array && !is_spelled_out(step)) return own(stored, rank);
      own(stored, output >= 0 && result_orders[output] != dynamic ? result_orders[output]
                  : output >= 0                                   ? rank
                                                                  : order_for(step, rank, found));
    };
    for (int stored = 0; stored < plan.stored.size(); ++stored) own(stored, plan.stored[stored].outer_axes);
    for (const Step& step : plan.steps) {
      for (const Sink& sink : plan.sinks[step.sinks]) made_by(step, sink.stored);
      if (step.kind == Kind::array) made_by(step, step.result);
      if (step.kind != Kind::view) continue;
      const FixedPlace source = found[plan.read(step, 0)];
      const auto seen = with_shapes(step.shapes, [&](Shapes in) {
        return step.op->place(attributes(step.attributes), in, source.strides, shape_of(step.result));
      });
      const bool is_reversed = seen && seen->strides.size() > 1 && seen->strides[0] == 1;
      if (seen)
        found[step.result] = {source.home, source.offset + seen->offset, seen->strides,
                              is_reversed ? 0 : seen->strides.size()};
    }
    return all;
  }();

  static constexpr const FixedPlace& place(int stored) { return places.data()[stored]; }

  /// The strides with which an array is read at a shape, or zeros if it has no part in that shape.
  static constexpr Dims strides_at(int stored, const Shape& shape) {
    if (!broadcasts_to(shape_of(stored), shape)) return Dims::filled(shape.size(), 0);
    return broadcast_strides(shape_of(stored), place(stored).strides, shape.size());
  }
};

}  // namespace weft::detail::inline WEFT_ISA
