#pragma once

#include <string_view>

#include <weft/interchange/op_list.hpp>

namespace weft {

WEFT_SHARED std::set<std::string> stripped_op_list(const GraphDef& graph) {
  std::map<std::string_view, const FunctionDef*> unvisited;
  for (const FunctionDef& function : graph.library.function) unvisited[function.signature.name] = &function;
  std::vector<std::string_view> pending;
  const auto visit = [&](const std::vector<NodeDef>& nodes) {
    for (const NodeDef& node : nodes) {
      if (node.op != "null" && !node.op.empty()) pending.push_back(node.op);
      detail::gather_function_names(node.attr, pending);
    }
  };
  std::set<std::string> ops;
  for (visit(graph.node); !pending.empty();) {
    const std::string_view name = pending.back();
    pending.pop_back();
    if (const auto function = unvisited.find(name); function == unvisited.end()) {
      ops.emplace(name);
    } else if (function->second != nullptr) {
      visit(function->second->node_def);
      function->second = nullptr;
    }
  }
  return ops;
}

WEFT_SHARED std::set<std::string> stripped_op_list(const Symbol& symbol) {
  std::set<std::string> ops;
  for (const Symbol::Node& node : symbol.nodes) {
    if (!detail::is_variable(node)) ops.insert(node.op);
    for (const Symbol& subgraph : node.subgraphs) ops.merge(stripped_op_list(subgraph));
  }
  return ops;
}

}  // namespace weft
