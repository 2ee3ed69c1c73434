#pragma once

#include <weft/core/arena.hpp>
#include <weft/core/strided.hpp>
#include <weft/plan/plan.hpp>

namespace weft::detail {

/// A plan with its run-time inputs and attributes, and the shapes that follow from them.
struct Arguments {
  const Plan& plan;
  Items<Strided> inputs;
  Items<Items<const Index>> attribute_slots;
  Items<Shape> shapes;  // by class
  /// By slot, if the caller has looked: the first input that is the same array, or the same number.
  Items<int> twins;

  Arguments(const Plan& for_plan, Arena& arena)
      : plan(for_plan),
        inputs(arena.reserve<Strided>(plan.input_slots)),
        attribute_slots(arena.reserve<Items<const Index>>(plan.attribute_slots)) {}

  const Index* attributes(AttributeRef ref) const {
    return ref.slot >= 0 ? attribute_slots[ref.slot].begin() : plan.words.begin() + ref.words.first;
  }

  const Shape& shape_of(int stored) const { return shapes[plan.stored[stored].shape]; }

  Shapes gather_shapes(Range classes, Arena& arena) const {
    if (classes.count == 1) return {&shapes[plan.links[classes.first]], 1};
    Items<Shape> gathered = arena.reserve<Shape>(classes.count);
    for (const int each : plan.links[classes]) gathered.push(shapes[each]);
    return {gathered.begin(), gathered.end()};
  }

  /// Once everything is bound. Throws if the arrays do not fit the formula.
  WEFT_SHARED void infer_shapes(Arena& arena);

  WEFT_SHARED void find_twins(Arena& arena);

  static void expect_same(std::string_view name, const Strided& a, const Strided& b) {
    if (!same_array(a, b)) fail<ValueError>("the name \"", name, "\" is given to two different arrays");
  }
};

}  // namespace weft::detail

#ifndef WEFT_COMPILED
#include <weft/plan/arguments_impl.hpp>
#endif
