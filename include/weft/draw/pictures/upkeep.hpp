#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <weft/draw/pictures/tidying.hpp>

// Most nodes of a saved TensorFlow graph only initialise, save and restore its variables. That *upkeep* goes
// into one box that stays shut, so that the model can be seen.
namespace weft::detail::pictures {

inline constexpr std::string_view upkeep_scope = "upkeep of variables";

/// Whether each node depends on one for which `is_source` holds.
List<bool> depending_on(const Sketch& sketch, const std::vector<int>& order, const auto& is_source) {
  List<bool> depends(sketch.size(), false);
  for (const int node : order) {
    depends[node] =
        is_source(sketch[node]) ||
        std::ranges::any_of(sketch[node].inputs, [&](const Operand& input) { return depends[input.node]; });
  }
  return depends;
}

WEFT_SHARED inline List<bool> find_upkeep(const Sketch& sketch, const std::vector<int>& order) {
  const auto is_variable = [](const SketchNode& node) {
    return node.look == Look::input || (node.look == Look::weight && node.op != "Const");
  };
  const List<bool> varies = depending_on(sketch, order, is_variable);
  List<int> readers(sketch.size(), 0);
  for (const SketchNode& node : sketch.nodes) {
    for (const Operand& input : node.inputs) ++readers[input.node];
  }
  List<bool> is_upkeep(sketch.size(), false);
  for (const int position : order) {
    const SketchNode& node = sketch[position];
    const auto follows_upkeep = [&](const Operand& input) {
      return is_upkeep[input.node] || !varies[input.node];
    };
    const bool initialises = is_one_of(node.op, "Assign AssignVariableOp") && node.inputs.size() > 1 &&
                             !varies[node.inputs[1].node];
    const bool only_waits =
        is_one_of(node.op, "NoOp Identity Pack") && std::ranges::all_of(node.inputs, follows_upkeep) &&
        std::ranges::any_of(node.inputs, [&](const Operand& input) { return is_upkeep[input.node]; });
    const bool reads_in_vain = node.op == "ReadVariableOp" && readers[position] == 0;
    is_upkeep[position] = initialises || only_waits || reads_in_vain ||
                          is_one_of(node.op,
                                    "Save SaveV2 SaveSlices Restore RestoreV2 MergeV2Checkpoints "
                                    "VarIsInitializedOp IsVariableInitialized");
  }
  for (auto each = order.rbegin(); each != order.rend(); ++each) {
    if (!is_upkeep[*each]) continue;
    for (const Operand& input : sketch[*each].inputs) {
      const bool computes = sketch[input.node].look == Look::op && sketch[input.node].op != "ReadVariableOp";
      if (--readers[input.node] == 0 && !(computes && varies[input.node])) is_upkeep[input.node] = true;
    }
  }
  return is_upkeep;
}

/// Returns which nodes it has moved.
WEFT_SHARED inline List<bool> set_upkeep_aside(Sketch& sketch, const std::vector<int>& order) {
  List<bool> is_upkeep = find_upkeep(sketch, order);
  for (int node = 0; node < sketch.size(); ++node) {
    if (!is_upkeep[node]) continue;
    sketch[node].path = text(upkeep_scope, '/', sketch[node].path);
    sketch.scopes[std::string(upkeep_scope)] = {.summary = {"initialising, saving and restoring"},
                                                .stays_shut = true};
  }
  return is_upkeep;
}

}  // namespace weft::detail::pictures
