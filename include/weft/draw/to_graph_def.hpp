#pragma once

#include <string>
#include <vector>

#include <weft/draw/node_defs.hpp>
#include <weft/draw/to_symbol.hpp>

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

}  // namespace weft

#ifndef WEFT_COMPILED
#include <weft/draw/to_graph_def_impl.hpp>
#endif
