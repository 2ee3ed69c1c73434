#pragma once

#include <weft/cpu/nested/nested_code.hpp>
#include <weft/cpu/schedule/program.hpp>
#include <weft/cpu/schedule/task_maker.hpp>
#include <weft/ops/loops/run_loop.hpp>

namespace weft::detail::inline WEFT_ISA {

/// The body of a RunLoop, with the shapes and strides of one turn.
struct BodyArguments {
  LoopLayout layout;
  PlanCode code;
  Arguments arguments;
  Items<Strided> outputs;

  WEFT_SHARED BodyArguments(const NestedStep& step, Arena& arena)
      : layout(decode<LoopLayout>(step.attributes)),
        code(step.kernel.nested->body(step.kernel.nested->context)),
        arguments(code.plan, arena),
        outputs(arena.take<Strided>(code.plan.results.size())) {
    const int inputs = code.plan.input_slots;
    arguments.attribute_slots = step.arguments.attribute_slots;
    for (int slot = 0; slot < inputs; ++slot) arguments.inputs.push(body_input(step.arrays, slot));
    // A Session's plans know their shapes, and share one list of them.
    code.plan.shape_classes == 0 ? void(arguments.shapes = step.arguments.shapes)
                                 : arguments.infer_shapes(arena);
    for (int i = 0; i < outputs.size(); ++i) {
      const int stored = code.plan.results[i].stored;
      if (i < layout.states) Loop::expect_steady(arguments.inputs[i].shape, arguments.shape_of(stored));
      const bool is_sum = i >= layout.states && i < layout.carried();
      outputs[i] = row_major(made_up_address(is_sum ? i : inputs + i), code.plan.stored[stored].dtype,
                             arguments.shape_of(stored));
    }
  }

  WEFT_SHARED Program schedule(Arena& arena) const {
    const TaskMaker maker(arguments, code, outputs.data(), arena, {outputs.size(), false});
    return Program(maker.tasks(), true, true, arena);
  }

 private:
  WEFT_SHARED Strided body_input(Items<const Strided> arrays, int slot) const {
    Strided input = arrays[first_body_operand + slot];
    input.data = made_up_address(slot);
    if (slot < layout.carried()) input.strides = row_major_strides(input.shape);
    if (layout.is_item(slot))
      input = {input.data, input.dtype, without_first(input.shape), without_first(input.strides)};
    return input;
  }
};

}  // namespace weft::detail::inline WEFT_ISA
