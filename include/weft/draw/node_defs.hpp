#pragma once

#include <vector>

#include <weft/interchange/mxnet/format/symbol.hpp>
#include <weft/interchange/onnx/format/model.hpp>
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

/// The picture of an ONNX model, with its own ops and without its weights. A subgraph is a scope below its
/// node, and functions are in the library.
WEFT_SHARED GraphDef to_graph_def(const OnnxModel& model);

}  // namespace weft

#ifndef WEFT_COMPILED
#include <weft/draw/node_defs_impl.hpp>
#include <weft/draw/onnx_node_defs_impl.hpp>
#endif
