#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/interchange/mxnet/format/ops.hpp>
#include <weft/interchange/mxnet/format/symbol.hpp>
#include <weft/io/strings.hpp>

// What MXNet 1.9.1 does to an older symbol as it loads it.
namespace weft::detail::mxnet {

inline constexpr std::string_view hidden_keys[] = {"ctx_group", "lr_mult", "wd_mult", "force_mirroring",
                                                   "mirror_stage"};

WEFT_SHARED inline void rename_attr(Symbol::Node& node, const std::string& from, const std::string& to) {
  if (auto entry = node.attrs.extract(from)) node.attrs[to] = std::move(entry.mapped());
}

/// The variable that is the node's input of this name, if there is one.
WEFT_SHARED inline Symbol::Node* input_variable(Symbol& symbol, const Symbol::Node& node,
                                                std::string_view name) {
  const std::vector<std::string_view> names = input_names(node);
  const auto index = static_cast<std::size_t>(std::find(names.begin(), names.end(), name) - names.begin());
  if (index >= names.size() || index >= node.inputs.size()) return nullptr;
  Symbol::Node& input = symbol.nodes[node.inputs[index].node];
  return is_variable(input) ? &input : nullptr;
}

/// `lr_mult` becomes `__lr_mult__`, and an op's `weight_lr_mult` moves to its weight.
WEFT_SHARED inline void hide_keys(Symbol& symbol, Symbol::Node& node) {
  for (const std::string_view key : hidden_keys) {
    const std::string hidden = "__" + std::string(key) + "__";
    rename_attr(node, std::string(key), hidden);
    for (const std::string_view input : input_names(node)) {
      const auto entry = node.attrs.find(std::string(input) + '_' + std::string(key));
      Symbol::Node* variable = entry == node.attrs.end() ? nullptr : input_variable(symbol, node, input);
      if (variable == nullptr) continue;
      variable->attrs[hidden] = entry->second;
      node.attrs.erase(entry);
    }
  }
}

/// Before 0.9, auxiliary states such as BatchNorm's moving statistics were not nodes.
WEFT_SHARED inline void add_missing_inputs(Symbol& symbol) {
  std::vector<Symbol::Node> nodes;
  std::vector<std::size_t> moved_to;
  for (Symbol::Node& node : symbol.nodes) {
    for (Symbol::Edge& edge : node.inputs) edge.node = moved_to[edge.node];
    for (std::size_t& other : node.control_deps) other = moved_to[other];
    const std::vector<std::string_view> names = input_names(node);
    for (std::size_t index = node.inputs.size(); index < names.size(); ++index) {
      node.inputs.push_back({.node = nodes.size()});
      nodes.push_back(
          {.op = "null", .name = node.name + '_' + std::string(names[index]), .attrs = node.attrs});
    }
    moved_to.push_back(nodes.size());
    nodes.push_back(std::move(node));
  }
  for (Symbol::Edge& head : symbol.heads) head.node = moved_to[head.node];
  symbol.nodes = std::move(nodes);
}

WEFT_SHARED inline void add_default_initializers(Symbol& symbol, const Symbol::Node& node) {
  const auto initialize = [&](std::string_view input, const char* initializer) {
    if (Symbol::Node* variable = input_variable(symbol, node, input))
      variable->attrs.emplace("__init__", initializer);
  };
  initialize("moving_mean", R"(["zero", {}])");
  initialize("moving_var", R"(["one", {}])");
  if (node.op == "LeakyReLU") initialize("gamma", R"(["Constant", {"value": 0.25}])");
}

WEFT_SHARED inline void upgrade(Symbol& symbol, int version) {
  constexpr int current_version = 10901;
  for (Symbol::Node& node : symbol.nodes) {
    node.op = std::string(main_op_name(node.op));
    if (node.op == "_sg_mkldnn_conv") {
      rename_attr(node, "with_relu", "with_act");
      rename_attr(node, "with_postsum_relu", "with_postsum_act");
    }
    if (version < current_version) hide_keys(symbol, node);
    if (version < 905 && is_one_of(node.op, "argmin argmax") && attr_or(node, "axis", "") == "-1")
      node.attrs.erase("axis");
    for (Symbol& subgraph : node.subgraphs) upgrade(subgraph, version);
  }
  if (version < 900) add_missing_inputs(symbol);
  if (version < 904) {
    for (const Symbol::Node& node : symbol.nodes) add_default_initializers(symbol, node);
  }
  symbol.mxnet_version = (std::max)(version, current_version);
}

}  // namespace weft::detail::mxnet
