#pragma once

#include <weft/interchange/exporting.hpp>
#include <weft/interchange/onnx/export/subgraphs.hpp>

namespace weft::detail::onnx_export {

/// For each of an array's axes. An empty list means zeros.
inline Sizes margins_of(const Term& x, const Dims& margins) {
  Sizes sizes;
  for (int axis = 0; axis < x.rank(); ++axis)
    sizes.push_back(size_like(x, margins.empty() ? 0 : margins[axis]));
  return sizes;
}

/// One of weft's nodes on its way into a Draft. Every rank is known.
struct Writer : exporting::NodeExport<Term> {
  Draft& draft;

  const Shape& result_shape() const { return *node.shape; }

  /// The node as one ONNX op.
  Term as(std::string_view op, const Terms& inputs, Attributes attributes = {}) const {
    return call(op, inputs, result_shape(), std::move(attributes), node.dtype);
  }

  /// The node's only axis, counted from the start of an operand.
  int axis_in(std::size_t input = 0) const { return axis_of(in[input], axis()); }

  Integers axes_in(std::size_t input = 0) const {
    return listed(attributes<Axes>().resolve(node.op, in[input].rank()));
  }

  // What the rows of every framework need.
  static Term cast(const Term& x, DType to) { return onnx_export::cast(x, to); }
  static Term concat(const Terms& parts, Index axis) { return onnx_export::concat(parts, axis); }
  static Term pad(const Term& x, const Dims& before, const Dims& after, double value) {
    return onnx_export::pad(x, margins_of(x, before), margins_of(x, after), value);
  }
  static Term reshape(const Term& x, const Dims& shape) {
    Sizes sizes;
    for (const Index each : shape) sizes.push_back(size_like(x, each));
    return onnx_export::reshape(x, sizes);
  }
};

using Exporters = exporting::Table<Writer>;

/// Whether a composite works on floats, with its first operand in its result's type.
inline bool keeps_floats(const GraphBuilder& graph, int node, const List<int>& /*readers*/) {
  return is_floating(graph.dtype(node)) && graph.dtype(graph[node].inputs[0]) == graph.dtype(node);
}

}  // namespace weft::detail::onnx_export
