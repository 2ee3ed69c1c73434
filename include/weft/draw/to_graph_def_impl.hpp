#pragma once

#include <weft/draw/to_graph_def.hpp>
#include <weft/interchange/mxnet/symbol_node.hpp>
#include <weft/interchange/tensorflow/format/graph_index.hpp>
#include <weft/interchange/tensorflow/format/node_names.hpp>
#include <weft/interchange/tensorflow/format/tensor_proto.hpp>
#include <weft/passes/rewriter.hpp>

namespace weft {

namespace detail {

/// Each node's name in a picture. It depends on earlier nodes alone, so later ones never change it.
WEFT_SHARED inline std::vector<std::string> picture_names(const NodeRecords& nodes) {
  std::vector<std::string> names;
  UniqueNodeNames unique;
  for (const NodeRecord& node : nodes) {
    const std::string grouped = node.group + '/' + node.name.substr(node.name.rfind('/') + 1);
    names.push_back(unique.claim(legal_node_name(node.group.empty() ? node.name : grouped)));
  }
  return names;
}

WEFT_SHARED inline NodeDef to_node_def(const NodeRecord& node, const std::vector<std::string>& names,
                                       std::size_t position) {
  // TensorBoard draws a Const as a tag on its reader.
  const bool is_scalar = node.info->kind == Kind::constant;
  const Symbol::Node symbol = is_scalar ? Symbol::Node{"Const", {}, node.attributes} : to_symbol_node(node);
  NodeDef def{names[position], symbol.op};
  for (const int input : node.inputs) def.input.push_back(names[static_cast<std::size_t>(input)]);
  if (!symbol.attrs.empty()) def.attr["param"].s = param_string(symbol.attrs);
  if (has_illegal_characters(node.name)) def.attr["original_name"].s = node.name;
  return def;
}

WEFT_SHARED inline void add_output_facts(const NodeRecord& node, NodeDef& def) {
  if (node.value) def.attr["_has_value"].b = true;
  def.attr["_output_shapes"].list.emplace().shape.push_back(
      node.shape ? to_shape_proto(*node.shape) : TensorShapeProto{.unknown_rank = true});
  def.attr["_output_types"].list.emplace().type.push_back(to_data_type(node.dtype));
}

WEFT_SHARED std::vector<std::string> names_of_results(const GraphBuilder& graph) {
  const std::lock_guard lock(graph.mutex);
  const Rewriter opened = open_composites(graph, [](int /*node*/) { return false; });
  const std::vector<std::string> all = picture_names(opened.graph->nodes);
  std::vector<std::string> names;
  for (int node = 0; node < graph.size(); ++node)
    names.push_back(all[static_cast<std::size_t>(opened[node])]);
  return names;
}

}  // namespace detail

WEFT_SHARED GraphDef to_graph_def(const Graph& graph, const GraphDefOptions& options) {
  const detail::GraphBuilder& builder = builder_of(graph);
  const std::lock_guard lock(builder.mutex);
  if (options.from_version < 0 || options.from_version > graph.version()) {
    detail::fail<ValueError>("to_graph_def: from_version is ", options.from_version,
                             ", but the graph's version is ", graph.version());
  }
  const detail::Rewriter opened =
      detail::open_composites(builder, [&](int /*node*/) { return !options.open_composites; });
  const detail::NodeRecords& nodes = opened.graph->nodes;
  const std::vector<std::string> names = detail::picture_names(nodes);
  GraphDef def{.versions = {.producer = 100}};
  for (std::size_t position = 0; position < names.size(); ++position) {
    if (nodes[position].origin < options.from_version) continue;
    def.node.push_back(detail::to_node_def(nodes[position], names, position));
    if (options.add_shapes) detail::add_output_facts(nodes[position], def.node.back());
  }
  return def;
}

WEFT_SHARED std::vector<NodeDef> to_node_defs(const Graph& graph, const NodeDefOptions& options) {
  return options.mxboard ? to_node_defs(to_symbol(graph), options) : to_graph_def(graph).node;
}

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
