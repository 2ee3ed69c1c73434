#pragma once

#include <weft/interchange/onnx/format/model.hpp>

// Visiting every part of a model, const or not, wherever subgraphs and functions hold it.
namespace weft::detail::onnx {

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
