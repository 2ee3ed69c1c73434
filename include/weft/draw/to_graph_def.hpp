#pragma once

#include <string>
#include <vector>

#include <weft/draw/node_defs.hpp>
#include <weft/draw/to_symbol.hpp>
#include <weft/interchange/tensorflow/format/tensor_proto.hpp>

namespace weft {

struct GraphDefOptions {
  /// Leaves out the nodes that the graph had when `version()` gave this.
  int from_version = 0;
  /// Gives every node `_output_shapes` and `_output_types`, and parameters and constant arrays `_has_value`.
  bool add_shapes = false;
};

namespace detail {

/// Each node's name in a picture. It depends on earlier nodes alone, so later ones never change it.
inline std::vector<std::string> picture_names(const NodeRecords& nodes) {
  std::vector<std::string> names;
  UniqueNodeNames unique;
  for (const NodeRecord& node : nodes) {
    const std::string grouped = node.group + '/' + node.name.substr(node.name.rfind('/') + 1);
    names.push_back(unique.claim(legal_node_name(node.group.empty() ? node.name : grouped)));
  }
  return names;
}

inline NodeDef to_node_def(const NodeRecord& node, const std::vector<std::string>& names,
                           std::size_t position) {
  // TensorBoard draws a Const as a tag on its reader.
  const bool is_scalar = node.info->kind == Kind::constant;
  const Symbol::Node symbol = is_scalar ? Symbol::Node{"Const", {}, node.attributes} : to_symbol_node(node);
  NodeDef def{names[position], symbol.op};
  for (const int input : node.inputs) def.input.push_back(names[static_cast<std::size_t>(input)]);
  if (!symbol.attrs.empty()) def.attr["param"].s = param_string(symbol.attrs, false);
  if (has_illegal_characters(node.name)) def.attr["original_name"].s = node.name;
  return def;
}

inline void add_output_facts(const NodeRecord& node, NodeDef& def) {
  if (node.value) def.attr["_has_value"].b = true;
  def.attr["_output_shapes"].list.emplace().shape = {node.shape ? to_shape_proto(*node.shape)
                                                                : TensorShapeProto{.unknown_rank = true}};
  def.attr["_output_types"].list.emplace().type = {to_data_type(node.dtype)};
}

}  // namespace detail

/// The picture of a graph: a NodeDef for each node, with its attributes in the string `param`. An op shares a
/// scope with the weights that it made.
inline GraphDef to_graph_def(const Graph& graph, const GraphDefOptions& options = {}) {
  const detail::GraphBuilder& builder = builder_of(graph);
  const std::lock_guard lock(builder.mutex);
  if (options.from_version < 0 || options.from_version > graph.version()) {
    detail::fail<ValueError>("to_graph_def: from_version is ", options.from_version,
                             ", but the graph's version is ", graph.version());
  }
  const std::vector<std::string> names = detail::picture_names(builder.nodes);
  GraphDef def{.versions = {.producer = 100}};
  for (auto position = static_cast<std::size_t>(options.from_version); position < names.size(); ++position) {
    def.node.push_back(detail::to_node_def(builder.nodes[position], names, position));
    if (options.add_shapes) detail::add_output_facts(builder.nodes[position], def.node.back());
  }
  return def;
}

inline std::vector<NodeDef> to_node_defs(const Graph& graph, const NodeDefOptions& options = {}) {
  return options.mxboard ? to_node_defs(to_symbol(graph), options) : to_graph_def(graph).node;
}

}  // namespace weft
