#pragma once

#include <optional>
#include <string>
#include <vector>

#include <weft/core/broadcast.hpp>
#include <weft/interchange/mxnet/format/ops.hpp>
#include <weft/interchange/tensorflow/format/graph_index.hpp>

// A symbol leaves out the shapes of its weights. MXNet works them out from each layer's data and attributes.
namespace weft::command {

using detail::mxnet::attr_or;

/// Nothing stands for an unknown rank, and `dynamic` for an unknown extent.
using MaybeShape = std::optional<Shape>;

inline Dims tuple_of(const Symbol::Node& node, const std::string& key) {
  return detail::parse_tuple(attr_or(node, key, "")).value_or(Dims{});
}

inline Index number_of(const Symbol::Node& node, const std::string& key, Index usual = dynamic) {
  const Dims numbers = tuple_of(node, key);
  return numbers.empty() ? usual : numbers[0];
}

/// A negative axis counts from the end.
inline Index extent_of(const MaybeShape& shape, Index axis) {
  if (!shape || axis < -shape->size() || axis >= shape->size()) return dynamic;
  return (*shape)[static_cast<int>(axis < 0 ? axis + shape->size() : axis)];
}

inline std::vector<MaybeShape> convolution_inputs(const Symbol::Node& node, const MaybeShape& data) {
  Shape weight = tuple_of(node, "kernel");
  const Index filters = number_of(node, "num_filter");
  const Index groups = number_of(node, "num_group", 1);
  const int rank = weight.size() + 2;
  if (rank < 3 || rank > 5 || groups < 1 || filters < 0) return {};
  const int channel_axis = attr_or(node, "layout", "").ends_with('C') ? rank - 1 : 1;
  const Index channels = extent_of(data, channel_axis);
  const bool is_transposed = node.op == "Deconvolution";
  const Index grouped = is_transposed ? filters : channels;
  weight.insert(0, is_transposed ? channels : filters);
  weight.insert(channel_axis, grouped < 0 ? dynamic : grouped / groups);
  return {Shape::filled(rank, dynamic), weight, Shape{filters}};
}

inline std::vector<MaybeShape> fully_connected_inputs(const Symbol::Node& node, const MaybeShape& data) {
  const Index hidden = number_of(node, "num_hidden");
  const bool flattens = detail::mxnet::is_true(attr_or(node, "flatten", "True"));
  const Index width = flattens && data ? detail::extent_product(*data, 1, data->size()) : extent_of(data, -1);
  return {flattens && !data ? Shape{dynamic, dynamic} : data, Shape{hidden, width}, Shape{hidden}};
}

/// What a node with no inputs says of its own shape.
inline MaybeShape declared_shape(const Symbol::Node& node) {
  Shape shape = tuple_of(node, detail::is_variable(node) ? "__shape__" : "shape");
  for (Index& extent : shape) extent = extent > 0 ? extent : dynamic;  // MXNet writes an unknown extent as 0
  return shape.empty() ? std::nullopt : MaybeShape(shape);
}

/// What a layer implies of its inputs, starting with the data. Empty for an op without weights.
inline std::vector<MaybeShape> input_shapes(const Symbol::Node& node, const MaybeShape& data) {
  using detail::is_one_of;
  if (is_one_of(node.op, "Convolution Convolution_v1 Deconvolution")) return convolution_inputs(node, data);
  if (node.op == "FullyConnected") return fully_connected_inputs(node, data);
  if (node.op == "Embedding")
    return {data, Shape{number_of(node, "input_dim"), number_of(node, "output_dim")}};
  const bool has_vectors = is_one_of(
      node.op,
      "BatchNorm BatchNorm_v1 CuDNNBatchNorm _contrib_SyncBatchNorm InstanceNorm LayerNorm LeakyReLU");
  if (!data || !has_vectors) return {};
  const Shape vector{extent_of(data, number_of(node, "axis", node.op == "LayerNorm" ? -1 : 1))};
  return {data, vector, vector, vector, vector};
}

}  // namespace weft::command
