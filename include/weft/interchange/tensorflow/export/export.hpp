#pragma once

#include <vector>

#include <weft/cpu/simd/target.hpp>
#include <weft/graph/reflect.hpp>
#include <weft/interchange/tensorflow/format/graph_def.hpp>

namespace weft {
inline namespace WEFT_ISA {

/// A GraphDef that TensorFlow runs, of what `outputs` need, or else the graph's own outputs. Nodes keep their
/// names, inputs become Placeholders and parameters Consts. An op with no counterpart is a ValueError.
WEFT_SHARED GraphDef export_graph_def(const Graph& graph, const std::vector<Value>& outputs = {});

/// The same for an expression or a model.
template <class Reflectable>
  requires requires(const Reflectable& source) { reflect(source); }
GraphDef export_graph_def(const Reflectable& source) {
  return export_graph_def(reflect(source));
}

}  // namespace WEFT_ISA
}  // namespace weft

#ifndef WEFT_COMPILED
#include <weft/interchange/tensorflow/export/export_impl.hpp>
#endif
