#pragma once

#include <vector>

#include <weft/interchange/mxnet/format/symbol.hpp>
#include <weft/interchange/tensorflow/format/graph_def.hpp>

namespace weft {

struct NodeDefOptions {
  /// Gives byte for byte what MXBoard gives: double spaces in `param`, names as they come even if illegal or
  /// repeated, and no output indices or control edges.
  bool mxboard = false;
};

/// The picture of a symbol: one NodeDef per node, in order, with its attributes in the string `param`.
/// A node whose name lost characters in becoming legal keeps it in `original_name`.
WEFT_SHARED std::vector<NodeDef> to_node_defs(const Symbol& symbol, const NodeDefOptions& options = {});

WEFT_SHARED GraphDef to_graph_def(const Symbol& symbol, const NodeDefOptions& options = {});

}  // namespace weft

#ifndef WEFT_COMPILED
#include <weft/draw/node_defs_impl.hpp>
#endif
