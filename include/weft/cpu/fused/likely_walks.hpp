#pragma once

#include <bit>
#include <cstddef>

#include <weft/ops/axes.hpp>
#include <weft/plan/plan.hpp>

// Guesses how a stage will walk its arrays, from ranks, static axes, static extents and the inputs' order in
// memory. A wrong guess costs only time. Sets of axes are bits that count from the last axis, as broadcasting
// does.
namespace weft::detail::inline WEFT_ISA {

/// What is likely of the arrays of one shape class.
struct LikelyShape {
  int rank = dynamic;
  unsigned long_axes = 0;  // those not known to have extent 1
  bool is_column_major = false;

  /// The axis that a stage's rows run along, if there is one.
  constexpr unsigned row_axis() const {
    return is_column_major ? std::bit_floor(long_axes) : long_axes & (0U - long_axes);
  }
};

/// The axes that `Axes` attributes name. Any that is known only at run time is taken for the last, but
/// axis 0 of a dynamic rank is not.
constexpr unsigned likely_axes(const Plan& plan, AttributeRef attributes, int rank) {
  if (attributes.slot >= 0) return 1;
  const Axes axes = decode_fields<Axes>(plan.words.begin() + attributes.words.first, false);
  unsigned set = axes.all ? ~0U : 0;
  for (const Index axis : axes.axis) {
    const Index last = rank != dynamic ? rank - 1 : axis == 0 ? max_rank - 1 : axis;
    const Index from_last = axis < 0 ? -1 - axis : last - axis;
    if (from_last >= 0 && from_last < max_rank) set |= 1U << from_last;
  }
  return set;
}

template <std::size_t Classes>
struct LikelyShapes {
  LikelyShape of[Classes]{};

  /// If it `has_known`, those are the static shapes of the classes.
  constexpr LikelyShapes(const Plan& plan, const Shape* known, bool has_known) {
    of[0].rank = 0;  // the class of scalars
    for (const Stored& array : plan.stored) {
      LikelyShape& shape = of[array.shape];
      shape.rank = array.rank;
      if (array.slot >= 0) shape.is_column_major = array.rank > 1 && array.outer_axes == 0;
    }
    for (const ShapeStep& step : plan.shape_steps) {
      if (step.op->shape_like >= 0) continue;
      LikelyShape& shape = of[step.result];
      const int* operands = plan.links.begin() + step.operands.first;
      shape.long_axes = (1U << (shape.rank == dynamic ? max_rank : shape.rank)) - 1;
      if (step.op->kind == Kind::elementwise) {
        shape = broadcast(of[operands[0]], of[operands[1]]);
      } else if (step.op->keeps_axes && step.op->kind == Kind::view) {
        // One adds these axes. The other lays a vector along one of a second operand's.
        const unsigned axes = likely_axes(plan, step.attributes, shape.rank);
        shape.long_axes &= step.operands.count == 1 ? ~axes : axes;
      } else if (step.op->keeps_axes) {
        shape = of[operands[0]];
        // A reduction shrinks these axes, and positions along an axis keep only that.
        const unsigned axes = likely_axes(plan, step.attributes, shape.rank);
        shape.long_axes &= step.op->role(0) == Role::shape ? axes : ~axes;
      }
      for (int axis = 0; has_known && axis < shape.rank; ++axis) {
        if (known[step.result][axis] == 1) shape.long_axes &= ~(1U << (shape.rank - 1 - axis));
      }
    }
  }

 private:
  static constexpr LikelyShape broadcast(const LikelyShape& a, const LikelyShape& b) {
    const LikelyShape& larger =
        (b.long_axes & ~a.long_axes) != 0 && (a.long_axes & ~b.long_axes) == 0 ? b : a;
    return {a.rank == dynamic || b.rank == dynamic ? dynamic
            : a.rank > b.rank                      ? a.rank
                                                   : b.rank,
            a.long_axes | b.long_axes, larger.is_column_major};
  }
};

template <const auto& Tables, const auto& Traced>
inline constexpr LikelyShapes<std::size_t{Tables.shape_classes}> likely_shapes{
    refer_to(Tables), Traced.shapes, std::size(Traced.shapes) > 1};

/// How one stage is likely to walk its `Loads` arrays.
template <std::size_t Loads>
struct LikelyWalks {
  bool stays[Loads + 1]{};     // is one element all along a row
  bool is_whole[Loads + 1]{};  // is not broadcast at all
  int whole_count = 0;
  bool any_stays = false;
  bool goes_down = false;  // a sink reduces across rows

  constexpr LikelyWalks(const Plan& plan, const Step& step, const LikelyShape* shapes) {
    const LikelyShape& domain = shapes[plan.sinks[step.sinks.first].domain];
    const unsigned row_axis = domain.row_axis();
    if (row_axis == 0) return;
    const int* reads = plan.links.begin() + step.reads.first + step.start_of(Section::array_loads);
    for (std::size_t load = 0; load < Loads; ++load) {
      const unsigned long_axes = shapes[plan.stored[reads[load]].shape].long_axes;
      stays[load] = (long_axes & row_axis) == 0;
      is_whole[load] = (domain.long_axes & ~long_axes) == 0;
      any_stays = any_stays || stays[load];
      whole_count += is_whole[load] ? 1 : 0;
    }
    for (const Sink& sink : plan.sinks[step.sinks]) {
      if (!sink.reduces) continue;
      const bool has_axes = sink.op->shape_like < 0;
      const unsigned result_axes = shapes[plan.stored[sink.stored].shape].long_axes;
      const unsigned reduced = has_axes ? likely_axes(plan, sink.attributes, domain.rank) : ~result_axes;
      goes_down = goes_down || ((reduced & row_axis) == 0 && (reduced & domain.long_axes) != 0);
    }
  }
};

}  // namespace weft::detail::inline WEFT_ISA
