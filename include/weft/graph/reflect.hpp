#pragma once

#include <vector>

#include <weft/expr/fuse.hpp>
#include <weft/graph/graph.hpp>

namespace weft {

/// The graph of one or more expressions, whose results become its outputs. Named inputs and variables become
/// inputs to feed, and other arrays are copied in as constants.
template <class... Nodes>
  requires(sizeof...(Nodes) > 0)
Graph reflect(const Expression<Nodes>&... expressions) {
  Graph graph;
  detail::GraphBuilder& builder = builder_of(graph);
  builder.outputs = builder.add_batch([&] {
    std::vector<int> results;
    const auto keep = [&](int node) { results.push_back(node); };
    (detail::for_each_result(Nodes::replay(builder, &expressions.node), keep), ...);
    return results;
  });
  return graph;
}

/// The graph of anything that can make its own, such as a model.
template <class Model>
  requires requires(const Model& model) {
    { model.reflect() } -> std::same_as<Graph>;
  }
Graph reflect(const Model& model) {
  return model.reflect();
}

}  // namespace weft
