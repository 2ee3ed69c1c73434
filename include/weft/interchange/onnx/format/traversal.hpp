#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weft/interchange/onnx/format/model.hpp>

// Looking into nodes, and visiting every part of a model, const or not, wherever subgraphs and functions hold
// it.
namespace weft::detail::onnx {

/// Or null.
inline const OnnxAttribute* find_attribute(const OnnxNode& node, std::string_view name) {
  for (const OnnxAttribute& attribute : node.attribute) {
    if (attribute.name == name) return &attribute;
  }
  return nullptr;
}

/// `full_op_name`, with any overload. A node calls the function that has the same.
inline std::string callee_name(const OnnxNode& node) {
  return full_op_name(node) + (node.overload.empty() ? "" : '.' + node.overload);
}

inline std::string callee_name(const OnnxFunction& function) {
  return callee_name(
      OnnxNode{.op_type = function.name, .domain = function.domain, .overload = function.overload});
}

inline bool is_constant_node(const OnnxNode& node) {
  return node.op_type == "Constant" && is_standard_domain(node.domain) && node.attribute.size() == 1 &&
         node.output.size() == 1;
}

/// The tensor of a Constant that holds one, or else null.
inline const OnnxTensor* constant_in(const OnnxNode& node) {
  return is_constant_node(node) && node.attribute[0].t ? &*node.attribute[0].t : nullptr;
}

/// The value of a Constant that holds a number or a list of them.
inline std::optional<OnnxTensor> spelled_constant(const OnnxNode& node) {
  if (!is_constant_node(node)) return std::nullopt;
  const OnnxAttribute& value = node.attribute[0];
  using enum OnnxDataType;
  if (value.i) return OnnxTensor{.data_type = int64, .int64_data = {*value.i}};
  if (value.f) return OnnxTensor{.data_type = float32, .float_data = {*value.f}};
  if (!value.ints.empty())
    return OnnxTensor{.dims = {std::ssize(value.ints)}, .data_type = int64, .int64_data = value.ints};
  if (value.floats.empty()) return std::nullopt;
  return OnnxTensor{.dims = {std::ssize(value.floats)}, .data_type = float32, .float_data = value.floats};
}

template <class Node, class Visit>
void for_each_subgraph(Node& node, const Visit& visit) {
  for (auto& attribute : node.attribute) {
    if (attribute.g) visit(attribute, *attribute.g);
    for (auto& graph : attribute.graphs) visit(attribute, graph);
  }
}

/// A node comes before those in its subgraphs.
template <class Visit>
void for_each_node(const std::vector<OnnxNode>& nodes, const Visit& visit) {
  for (const OnnxNode& node : nodes) {
    visit(node);
    for_each_subgraph(
        node, [&](const OnnxAttribute&, const OnnxGraph& graph) { for_each_node(graph.node, visit); });
  }
}

template <class Visit>
void for_each_node(const OnnxModel& model, const Visit& visit) {
  for_each_node(model.graph.node, visit);
  for (const OnnxFunction& function : model.functions) for_each_node(function.node, visit);
}

template <class Visit>
struct TensorWalk {
  const Visit& visit;

  void in_sparse(auto& sparse) const {
    visit(sparse.values);
    visit(sparse.indices);
  }

  void in_attributes(auto& attributes) const {
    for (auto& attribute : attributes) {
      if (attribute.t) visit(*attribute.t);
      for (auto& tensor : attribute.tensors) visit(tensor);
      if (attribute.sparse_tensor) in_sparse(*attribute.sparse_tensor);
      if (attribute.g) in_graph(*attribute.g);
      for (auto& graph : attribute.graphs) in_graph(graph);
    }
  }

  void in_graph(auto& graph) const {
    for (auto& tensor : graph.initializer) visit(tensor);
    for (auto& sparse : graph.sparse_initializer) in_sparse(sparse);
    for (auto& node : graph.node) in_attributes(node.attribute);
  }
};

template <class Model, class Visit>
void for_each_tensor(Model& model, const Visit& visit) {
  const TensorWalk<Visit> walk{visit};
  walk.in_graph(model.graph);
  for (auto& function : model.functions) {
    walk.in_attributes(function.attribute_proto);
    for (auto& node : function.node) walk.in_attributes(node.attribute);
  }
}

}  // namespace weft::detail::onnx
