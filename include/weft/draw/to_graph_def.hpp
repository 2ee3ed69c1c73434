#pragma once

#include <string>
#include <vector>

#include <weft/draw/node_defs.hpp>
#include <weft/graph/graph.hpp>
#include <weft/interchange/mxnet/format/symbol_writer.hpp>

namespace weft {

struct GraphDefOptions {
  /// Leaves out the nodes that the graph had when `version()` gave this.
  int from_version = 0;
  /// Gives every node `_output_shapes` and `_output_types`, and parameters and constant arrays `_has_value`.
  bool add_shapes = false;
  /// Draws a composite, such as a softmax, as a scope that holds its parts. Otherwise it is one node.
  bool open_composites = true;
};

namespace detail {

/// For each node of a graph, the name of the one that shows its result in a picture.
WEFT_SHARED std::vector<std::string> names_of_results(const GraphBuilder& graph);

}  // namespace detail

/// The picture of a graph: a NodeDef for each node, with its attributes in the string `param`. An op shares a
/// scope with the weights that it made.
WEFT_SHARED GraphDef to_graph_def(const Graph& graph, const GraphDefOptions& options = {});

WEFT_SHARED std::vector<NodeDef> to_node_defs(const Graph& graph, const NodeDefOptions& options = {});

/// The graph as an MXNet symbol, node for node, and a composite part for part. An op that MXNet lacks keeps
/// its own name: viewers draw it, but MXNet does not load it.
WEFT_SHARED Symbol to_symbol(const Graph& graph);

WEFT_SHARED nlohmann::json to_symbol_json(const Graph& graph);

}  // namespace weft

#ifndef WEFT_COMPILED
#include <weft/draw/to_graph_def_impl.hpp>
#endif
