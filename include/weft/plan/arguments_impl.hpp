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

}  // namespace weft::detail
