#pragma once

#include <weft/draw/to_symbol.hpp>
#include <weft/interchange/mxnet/symbol_node.hpp>
#include <weft/passes/rewriter.hpp>

namespace weft {

WEFT_SHARED Symbol to_symbol(const Graph& graph) {
  const detail::GraphBuilder& builder = builder_of(graph);
  const std::lock_guard lock(builder.mutex);
  Symbol symbol;
  const detail::Rewriter opened = detail::open_composites(builder, [](int /*node*/) { return false; });
  for (const detail::NodeRecord& node : opened.graph->nodes)
    symbol.nodes.push_back(detail::to_symbol_node(node));
  for (const Value output : graph.outputs())
    symbol.heads.push_back({static_cast<std::size_t>(opened[output.node()])});
  return symbol;
}

WEFT_SHARED nlohmann::json to_symbol_json(const Graph& graph) { return to_symbol_json(to_symbol(graph)); }

}  // namespace weft
