#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>

#include <weft/convert/tensorflow/library.hpp>

// TensorFlow 2 stores a variable under a path such as `variables/0/.ATTRIBUTES/VARIABLE_VALUE`. The function
// that restores a SavedModel tells which variable that is: it assigns a result of RestoreV2 to each.
namespace weft::detail::inline WEFT_ISA::tensorflow {

/// The key that a result of a RestoreV2 is read from. Empty if it is only a slice of what is stored.
inline std::string_view restored_key(const Body& body, const StepIndex& index, const NodeDef& restore,
                                     std::size_t result) {
  const auto entry_of = [&](std::size_t input) -> std::string_view {
    const auto found = index.find(split_input(restore.input[input]).node);
    if (found == index.end()) return {};
    const auto& strings = attr_of(body[found->second]->node, "value").tensor;
    if (!strings || result >= strings->string_val.size()) return {};
    return strings->string_val[result];
  };
  return restore.input.size() >= 3 && entry_of(2).empty() ? entry_of(1) : std::string_view();
}

/// The keys that a function restores its arguments from, by their positions.
inline std::map<std::size_t, std::string_view> restored_arguments(const Function& function) {
  const Body& body = function.body;
  const StepIndex index = index_steps(body);
  std::unordered_map<std::string_view, std::string_view> keys;  // by argument, or by Identity node
  const auto key_of = [&](std::string_view input) {
    const InputName name = split_input(input);
    const auto found = index.find(name.node);
    if (found == index.end() || body[found->second]->node.op != "RestoreV2") return keys[name.node];
    return restored_key(body, index, body[found->second]->node, name.output);
  };
  for (const auto& step : body) {
    const NodeDef& node = step->node;
    if (node.op == "Identity" && step->data_count() == 1) keys[node.name] = key_of(node.input[0]);
    if (node.op == "AssignVariableOp" && step->data_count() == 2) keys[node.input[0]] = key_of(node.input[1]);
  }
  std::map<std::size_t, std::string_view> restored;
  for (std::size_t position = 0; position < function.arguments.size(); ++position) {
    const std::string_view key = keys[function.arguments[position]];
    if (!key.empty()) restored[position] = key;
  }
  return restored;
}

/// By the name of a variable's node. It points into both arguments.
inline std::map<std::string_view, std::string_view> checkpoint_keys(const Body& steps,
                                                                    const Library& library) {
  std::map<std::string_view, std::string_view> keys;
  std::map<const Function*, std::map<std::size_t, std::string_view>> restored;
  for (const auto& step : steps) {
    const auto& named = attr_of(step->node, "f").func;
    const auto found = named ? library.functions.find(named->name) : library.functions.end();
    if (found == library.functions.end() || found->second.arguments.size() != step->data_count()) continue;
    const auto [known, is_new] = restored.try_emplace(&found->second);
    if (is_new) known->second = restored_arguments(found->second);
    for (const auto& [position, key] : known->second)
      keys[split_input(step->node.input[position]).node] = key;
  }
  return keys;
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
