#pragma once

#include <weft/plan/arguments.hpp>

namespace weft::detail {

WEFT_SHARED void Arguments::infer_shapes(Arena& arena) {
  for (const Repeat& repeat : plan.repeats)
    expect_same(repeat.name, inputs[repeat.first_slot], inputs[repeat.slot]);
  shapes = arena.reserve<Shape>(plan.shape_classes);
  shapes.count = plan.shape_classes;
  shapes[0] = {};
  for (const ShapeStep& step : plan.shape_steps) {
    const Items<const int> operands = plan.links[step.operands];
    shapes[step.result] = on_behalf_of(step.composite, [&] {
      if (step.op->kind == Kind::input) return inputs[step.slot].shape;
      if (step.op->kind == Kind::elementwise)
        return broadcast_shapes(step.op->name, shapes[operands[0]], shapes[operands[1]]);
      return step.op->shape(attributes(step.attributes), gather_shapes(step.operands, arena));
    });
  }
}

WEFT_SHARED void Arguments::find_twins(Arena& arena) {
  constexpr int most_searched = 128;  // which keeps the time linear
  Items<int> distinct = arena.reserve<int>(most_searched);
  twins = arena.reserve<int>(inputs.size());
  for (const Strided& input : inputs) {
    const int* twin = distinct.begin();
    while (twin != distinct.end() &&
           !(inputs[*twin].dtype == input.dtype && same_array(inputs[*twin], input)))
      ++twin;
    const bool is_new = twin == distinct.end();
    twins.push(is_new ? twins.size() : *twin);
    if (is_new && distinct.size() < most_searched) distinct.push(twins.back());
  }
}

}  // namespace weft::detail
