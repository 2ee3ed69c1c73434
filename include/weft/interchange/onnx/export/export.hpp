#pragma once

#include <vector>

#include <weft/graph/reflect.hpp>
#include <weft/interchange/onnx/format/model.hpp>

namespace weft {

/// An ONNX model of opset 20, of what `outputs` need, or else the graph's own outputs. Inputs, outputs and
/// weights keep their names, and `dynamic` extents stay open. An input of unknown rank, an imported node and
/// an op of your own are each a ValueError.
WEFT_SHARED OnnxModel export_onnx(const Graph& graph, const std::vector<Value>& outputs = {});

/// The same for an expression or a model.
template <class Reflectable>
  requires requires(const Reflectable& source) { reflect(source); }
OnnxModel export_onnx(const Reflectable& source) {
  return export_onnx(reflect(source));
}

}  // namespace weft

#ifndef WEFT_COMPILED
#include <weft/interchange/onnx/export/export_impl.hpp>
#endif
