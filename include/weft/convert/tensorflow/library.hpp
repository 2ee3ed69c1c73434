#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <weft/convert/tensorflow/body.hpp>

namespace weft::detail::inline WEFT_ISA::tensorflow {

/// A FunctionDef whose tensors are named as a graph's are. An argument counts as a node.
struct Function {
  std::vector<std::string> arguments;
  Body body;
  std::vector<std::string> results;
  std::string fault;  // why it cannot be called, if it cannot
};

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
  /// Where a named output starts. Of the ops that run, only these have several.
  std::size_t first_output(const NodeDef& node, std::string_view output) const {
    if (const OpDef* called = signature(node.op)) {
      const auto found = std::ranges::find(called->output_arg, output, &OpDef::ArgDef::name);
      return static_cast<std::size_t>(found - called->output_arg.begin());
    }
    if (is_one_of(output, "output_true value_index batch_mean indices flow backprop")) return 1;
    if (output == "batch_variance") return 2;
    return output.starts_with("reserve_space_") ? static_cast<std::size_t>(output.back() - '0') + 2 : 0;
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
    function.body = in_order(make_steps(std::move(nodes), budget), [&](const Step& step) {
      const bool has_effect = step.node.op == "Assert" || step.node.op.starts_with("Assign");
      return has_effect || !step.loop.empty() || roots.contains(step.node.name);
    });
    return function;
  }

  std::map<std::string, const OpDef*> signatures_;
};

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
