#pragma once

#include <weft/graph/gradients.hpp>
#include <weft/transforms/backward.hpp>

namespace weft {

WEFT_SHARED std::vector<Value> gradients(Graph& graph, const std::vector<Value>& outputs,
                                         const std::vector<Value>& inputs, const std::vector<Value>& seeds) {
  detail::GraphBuilder& builder = builder_of(graph);
  if (!seeds.empty() && seeds.size() != outputs.size()) {
    detail::fail<ValueError>("gradients: there are ", outputs.size(), " outputs but ", seeds.size(),
                             " seeds");
  }
  const auto floating_node = [&](Value value) {
    const Node node = graph.node(value);
    if (!detail::is_floating(node.dtype)) {
      detail::fail<TypeError>("gradients: node \"", node.name, "\" is ", node.dtype,
                              ", not float32 or float64");
    }
    return value.node();
  };
  std::vector<int> by;
  for (const Value input : inputs) by.push_back(floating_node(input));

  const std::vector<int> found = builder.add_batch([&] {
    detail::Backward backward(builder, builder.size(), by);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const int output = floating_node(outputs[i]);
      if (!seeds.empty() && graph.node(seeds[i]).dtype != outputs[i].dtype()) {
        detail::fail<TypeError>("gradients: seed ", i, " is ", seeds[i].dtype(), " but its output is ",
                                outputs[i].dtype());
      }
      backward.seed(output, seeds.empty() ? -1 : seeds[i].node());
    }
    backward.run();
    std::vector<int> nodes;
    for (const int input : by) nodes.push_back(backward.gradient(input));
    return nodes;
  });
  std::vector<Value> values;
  for (const int node : found) values.emplace_back(builder, node);
  return values;
}

}  // namespace weft
