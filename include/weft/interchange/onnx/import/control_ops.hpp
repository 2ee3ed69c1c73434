#pragma once

#include <cstddef>
#include <limits>
#include <vector>

#include <weft/interchange/onnx/import/interpreter.hpp>

// Branches and loops.
namespace weft::detail::inline WEFT_ISA::from_onnx {

/// Runs a loop's body, whose first results are its states.
inline Stepped take_turn(const NodeUse& op, const Body& body, Value number, const Values& arguments,
                         std::size_t states) {
  Values& numbers = op.caller.turn_numbers;
  const std::size_t depth = numbers.size();
  numbers.push_back(number);
  Values results;
  try {
    results = op.caller.call(body, arguments);
  } catch (const DependsOnTurn&) {
    numbers.resize(depth);
    throw;
  }
  numbers.resize(depth);
  op.expect(results.size() >= states, "its body has ", results.size(), " results for ", states, " states");
  const auto outputs = results.begin() + static_cast<std::ptrdiff_t>(states);
  return {{results.begin(), outputs}, {outputs, results.end()}};
}

/// What a loop that takes no turns gives for an output of its body.
inline Value no_outputs(const NodeUse& op, const Slot& output) {
  Shape shape{0};
  const bool has_shape =
      output.declared != nullptr && output.declared->tensor_type && output.declared->tensor_type->shape;
  for (const OnnxShape::Dim& dim :
       has_shape ? output.declared->tensor_type->shape->dim : std::vector<OnnxShape::Dim>{})
    shape.push_back(greater(dim.dim_value.value_or(0), 0));
  return op.filled(computed_type(output.type).value_or(DType::float32), shape, 0);
}

Values looped(const auto& op) {
  const Body& body = op.body("body");
  Values starts{op.has(1) ? op[1] : op.number(DType::boolean, true)};
  for (int input = 2; input < op.size(); ++input) starts.push_back(op.any(input));
  const Index most = op.has(0) ? op.scalar(0) : (std::numeric_limits<Index>::max)();
  starts[0] = as_scalar(decltype(op[0])(starts[0]));
  Stepped whole =
      ImportedLoop(op, {most, {}, false, &op.caller.turns}, starts, [&](Values states, const Values& turn) {
        states.insert(states.begin(), turn[0]);
        Stepped stepped = take_turn(op, body, turn[0], states, starts.size());
        stepped.states[0] = as_scalar(decltype(op[0])(stepped.states[0]));
        return stepped;
      }).run();
  for (std::size_t i = starts.size() + whole.outputs.size(); i < body.outputs.size(); ++i)
    whole.outputs.push_back(no_outputs(op, op.program[body.outputs[i]]));
  whole.outputs.insert(whole.outputs.begin(), whole.states.begin() + 1, whole.states.end());
  return whole.outputs;
}

/// An entry of a list that has one for each of a Scan's sequences, or none.
inline Index entry_for(const NodeUse& op, const char* key, std::size_t sequence) {
  const std::vector<Index> list = op.long_list(key);
  op.expect(list.empty() || sequence < list.size(), key, " is too short");
  return list.empty() ? 0 : list[sequence];
}

/// `inputs` are the states and then the sequences.
Values scanned_inputs(const auto& op, Values inputs, const char* directions) {
  using V = decltype(op[0]);
  const Body& body = op.body("body");
  const auto count = static_cast<std::size_t>(op.positive("num_scan_inputs"));
  op.expect(count <= inputs.size(), "num_scan_inputs is more than its inputs");
  const std::size_t states = inputs.size() - count;
  const auto turned = [&](V x, const char* key, std::size_t i) {
    return entry_for(op, key, i) != 0 ? flip(x, axes(Dims{0})) : x;
  };
  const auto axis_of = [&](V x, const char* key, std::size_t i) {
    return resolve_axis(op.node.op, entry_for(op, key, i), op.partial_shape(x).size());
  };
  Values sequences;
  for (std::size_t i = 0; i < count; ++i) {
    const V x = inputs[states + i];
    sequences.push_back(
        turned(transpose(x, order_moving(op.partial_shape(x).size(), axis_of(x, "scan_input_axes", i), 0)),
               directions, i));
  }
  sequences.push_back(op.counting({op.shape_of(sequences[0])[0]}));
  inputs.resize(states);
  Stepped whole = scanned(op, inputs, sequences, false, [&](Values arguments, const Values& items) {
    arguments.insert(arguments.end(), items.begin(), items.end() - 1);
    return take_turn(op, body, items.back(), arguments, states);
  });
  op.attributes.pass_over("scan_output_directions scan_output_axes");
  for (std::size_t i = 0; i < whole.outputs.size(); ++i) {
    const V y = turned(whole.outputs[i], "scan_output_directions", i);
    whole.states.push_back(
        transpose(y, order_moving(op.partial_shape(y).size(), 0, axis_of(y, "scan_output_axes", i))));
  }
  return whole.states;
}

WEFT_SHARED inline void add_control_ops(Converters& table) {
  add<"If">(table, [](auto& op) {
    const Body& taken = op.body("then_branch");
    const Body& other = op.body("else_branch");
    return op.caller.call(op.template only<bool>(op[0]) ? taken : other, {});
  });
  add<"Loop">(table, [](auto& op) { return looped(op); });
  add<"Scan">(table, [](auto& op) {
    if (op.node.opset >= 9) return scanned_inputs(op, op.all(), "scan_input_directions");
    // Before opset 9, everything has a batch axis too.
    op.expect(!op.has(0), "weft does not support sequence_lens");
    return scanned(op, {}, op.range(1, (std::max)(op.size(), 2)), false,
                   [&](const Values& /*states*/, const Values& example) {
                     return Stepped{{}, scanned_inputs(op, example, "directions")};
                   })
        .outputs;
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
