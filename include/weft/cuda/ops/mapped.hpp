#pragma once

#include <optional>
#include <vector>

#include <weft/cuda/ops/codes.hpp>

// Array ops under `vmap` (see expr/mapped_op.hpp). A product or a join takes all items at once, and any other
// op adds its tasks for each.
namespace weft::detail::gpu {

inline Index batch_extent(const OpCall& call, int axis) {
  for (const Place& operand : call.in) {
    if (operand.shape[axis] != 1) return operand.shape[axis];
  }
  return call.result.shape[axis];
}

inline void add_for_each_item(const OpCode& code, const OpCall& call) {
  if (call.op.mapped_axes == 0) return code.add_tasks(call);
  for (Index item = 0; item < batch_extent(call, 0); ++item) {
    const auto item_of = [&](const Place& all) {
      return all.slice(0, all.shape[0] == 1 ? 0 : item, 1).without_axis(0);
    };
    std::vector<Place> operands;
    for (const Place& operand : call.in) operands.push_back(item_of(operand));
    add_for_each_item(code, {call.tasks, *call.op.of_item, call.words, operands, item_of(call.result),
                             call.adds, call.fault_note});
  }
}

/// `code` is that of the op itself.
inline void add_mapped(const OpCode& code, OpCall call) {
  std::vector<Shape> shapes;
  for (const Place& operand : call.in) shapes.push_back(operand.shape);
  if (const auto product = call.op.has_contraction ? call.op.contraction(call.words, shapes) : std::nullopt) {
    return add_contraction(call.tasks, {call.result, product->result}, {call.in[0], product->left},
                           {call.in[1], product->right}, false);
  }
  if (call.op.meaning == Meaning::joins)
    return ArrayTasks<Concat>::add(
        {{std::countr_zero(call.op.cut_axes(call.words, call.result.rank()).bits)}}, call);
  for (int axis = 0; axis < call.op.mapped_axes; ++axis)
    call.adds |= batch_extent(call, axis) != call.result.shape[axis];
  if (call.adds) call.tasks.clear(call.result);
  std::optional<Place> note;  // one for all the items
  call.fault_note = [&note, make = call.fault_note](auto... about) {
    return note ? *note : note.emplace(make(about...));
  };
  add_for_each_item(code, call);
}

}  // namespace weft::detail::gpu
