#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <weft/interchange/tensorflow/import/body.hpp>

namespace weft::detail::inline WEFT_ISA::tensorflow {

/// A FunctionDef whose tensors are named as a graph's are. An argument counts as a node.
struct Function {
  std::vector<std::string> arguments;
  Body body;
  std::vector<std::string> results;
  std::string fault;  // why it cannot be called, if it cannot
};

/// Whether the op changes a variable. weft runs only those that start with `Assign`.
inline bool is_assignment(const NodeDef& node) {
  const std::string_view op = node.op;
  const std::string_view action = op.starts_with("Resource") ? op.substr(8) : op;
  const bool scatters = action.starts_with("Scatter") && action != "ScatterNd";
  return scatters || action.starts_with("Assign") || action.starts_with("Apply") ||
         action.starts_with("SparseApply") || action == "StridedSliceAssign";
}

/// The functions of one GraphDef.
class Library {
 public:
  FunctionDefLibrary definitions;
  std::map<std::string, Function> functions;

  Library(FunctionDefLibrary given, Budget& budget) : definitions(std::move(given)) {
    for (const FunctionDef& each : definitions.function) signatures_[each.signature.name] = &each.signature;
    for (const FunctionDef& each : definitions.function) {
      try {
        functions[each.signature.name] = prepare(each, budget);
      } catch (const Error& error) {
        functions[each.signature.name].fault = error.what();
      }
    }
  }

  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  ~Library() = default;

  const OpDef* signature(const std::string& function) const {
    const auto found = signatures_.find(function);
    return found == signatures_.end() ? nullptr : found->second;
  }

 private:
  /// The names of an op's outputs, for every op that weft runs and that has several.
  static std::string_view output_names(std::string_view op) {
    if (is_one_of(op, "Switch RefSwitch")) return "output_false output_true";
    if (is_one_of(op, "Merge RefMerge")) return "output value_index";
    if (is_one_of(op, "TopK TopKV2")) return "values indices";
    if (op == "TensorArrayV3") return "handle flow";
    if (op == "BroadcastGradientArgs") return "r0 r1";
    if (op.ends_with("SoftmaxCrossEntropyWithLogits")) return "loss backprop";
    if (is_one_of(op, "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3"))
      return "y batch_mean batch_variance reserve_space_1 reserve_space_2 reserve_space_3";
    return {};
  }

  /// Where a named output starts.
  std::size_t first_output(const NodeDef& node, std::string_view output) const {
    if (const OpDef* called = signature(node.op)) {
      const auto found = std::ranges::find(called->output_arg, output, &OpDef::ArgDef::name);
      return static_cast<std::size_t>(found - called->output_arg.begin());
    }
    std::string_view names = output_names(node.op);
    if (!names.empty() && !is_one_of(output, names))
      fail<ValueError>("the node ", excerpt(node.name), " has no output ", excerpt(output));
    std::size_t position = 0;
    while (!names.empty() && take_until(names, " ") != output) ++position;
    return position;
  }

  Function prepare(const FunctionDef& definition, Budget& budget) const {
    const NodeIndex index(definition.node_def);
    const auto renamed = [&](const std::string& input) {
      std::string_view rest = input;
      const std::string_view node = take_until(rest, ":");
      const auto position = index.find(node);
      if (rest.empty() || !position) return input;
      const InputName output = split_input(rest);
      return text(node, ':', first_output(definition.node_def[*position], output.node) + output.output);
    };
    Function function;
    for (const OpDef::ArgDef& argument : definition.signature.input_arg)
      function.arguments.push_back(argument.name);
    std::set<std::string, std::less<>> roots;
    for (const auto& [name, node] : definition.control_ret) roots.insert(node);
    for (const OpDef::ArgDef& result : definition.signature.output_arg) {
      if (!definition.ret.contains(result.name))
        fail<ValueError>("it does not say what ", excerpt(result.name), " is");
      function.results.push_back(renamed(definition.ret.at(result.name)));
      roots.emplace(split_input(function.results.back()).node);
    }
    std::vector<NodeDef> nodes = definition.node_def;
    for (NodeDef& node : nodes) std::ranges::transform(node.input, node.input.begin(), renamed);
    function.body = in_order(make_statements(std::move(nodes), budget), [&](const Statement& statement) {
      const bool has_effect = statement.node.op == "Assert" || is_assignment(statement.node);
      return has_effect || !statement.loop.empty() || roots.contains(statement.node.name);
    });
    return function;
  }

  std::map<std::string, const OpDef*> signatures_;
};

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
