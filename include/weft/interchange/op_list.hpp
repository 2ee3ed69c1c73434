#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <weft/interchange/mxnet/format/symbol.hpp>
#include <weft/interchange/tensorflow/format/graph_def.hpp>

namespace weft {
namespace detail {

template <class = void>
void gather_function_names(const std::map<std::string, AttrValue>& attrs,
                           std::vector<std::string_view>& names) {
  const auto gather = [&](const NameAttrList& function) {
    if (!function.name.empty()) names.push_back(function.name);
    gather_function_names(function.attr, names);
  };
  for (const auto& [key, value] : attrs) {
    if (value.func) gather(*value.func);
    if (!value.list) continue;
    for (const NameAttrList& function : value.list->func) gather(function);
  }
}

}  // namespace detail

/// The primitive ops that a graph uses, directly or through the functions that it calls or names.
template <class = void>
std::set<std::string> stripped_op_list(const GraphDef& graph) {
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

/// The ops of a symbol and its subgraphs.
template <class = void>
std::set<std::string> stripped_op_list(const Symbol& symbol) {
  std::set<std::string> ops;
  for (const Symbol::Node& node : symbol.nodes) {
    if (!detail::is_variable(node)) ops.insert(node.op);
    for (const Symbol& subgraph : node.subgraphs) ops.merge(stripped_op_list(subgraph));
  }
  return ops;
}

}  // namespace weft
