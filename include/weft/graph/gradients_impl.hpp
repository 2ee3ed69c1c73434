#pragma once

#include <weft/graph/gradients.hpp>
#include <weft/transforms/derivatives.hpp>

namespace weft {
namespace detail {

inline int floating_node(const Graph& graph, Value value, std::string_view function) {
  const Node node = graph.node(value);
  if (!is_floating(node.dtype))
    fail<TypeError>(function, ": node \"", node.name, "\" is ", node.dtype, ", not float32 or float64");
  return value.node();
}

inline std::vector<Value> values_in(GraphBuilder& builder, const std::vector<int>& nodes) {
  std::vector<Value> values;
  for (const int node : nodes) values.emplace_back(builder, node);
  return values;
}

/// `Kind` is as in transforms/derivatives.hpp.
template <class Kind>
std::vector<Value> add_derivatives(Graph& graph, const std::vector<Value>& outputs,
                                   const std::vector<Value>& inputs,
                                   const std::vector<Value>& tangents = {}) {
  constexpr std::string_view function = Kind::label.view();
  if (inputs.empty()) fail<ValueError>(function, ": there is no input to differentiate by");
  if (Kind::takes_tangents && tangents.size() != inputs.size())
    fail<ValueError>(function, ": there are ", inputs.size(), " inputs but ", tangents.size(), " tangents");
  const auto nodes = [&](const std::vector<Value>& values) {
    List<int> found;
    for (const Value value : values) found.push(floating_node(graph, value, function));
    return found;
  };
  GraphBuilder& builder = builder_of(graph);
  return values_in(builder, builder.add_batch([&] {
    const List<int> found = with_derivatives<Kind>(builder, nodes(outputs), nodes(inputs), nodes(tangents));
    return std::vector(found.begin() + outputs.size() + (Kind::lower_orders ? inputs.size() : 0),
                       found.end());
  }));
}

}  // namespace detail

WEFT_SHARED std::vector<Value> gradients(Graph& graph, const std::vector<Value>& outputs,
                                         const std::vector<Value>& inputs, const std::vector<Value>& seeds) {
  detail::GraphBuilder& builder = builder_of(graph);
  if (!seeds.empty() && seeds.size() != outputs.size()) {
    detail::fail<ValueError>("gradients: there are ", outputs.size(), " outputs but ", seeds.size(),
                             " seeds");
  }
  const auto floating_node = [&](Value value) { return detail::floating_node(graph, value, "gradients"); };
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
  return detail::values_in(builder, found);
}

WEFT_SHARED std::vector<Value> jvp(Graph& graph, const std::vector<Value>& outputs,
                                   const std::vector<Value>& inputs, const std::vector<Value>& tangents) {
  return detail::add_derivatives<detail::Tangent>(graph, outputs, inputs, tangents);
}

WEFT_SHARED Value jacobian(Graph& graph, Value output, Value input) {
  return detail::add_derivatives<detail::Jacobian>(graph, {output}, {input})[0];
}

WEFT_SHARED std::vector<Value> jacobian(Graph& graph, Value output, const std::vector<Value>& inputs) {
  return detail::add_derivatives<detail::Jacobian>(graph, {output}, inputs);
}

WEFT_SHARED Value hessian(Graph& graph, Value output, Value input) {
  return detail::add_derivatives<detail::Hessian>(graph, {output}, {input})[0];
}

WEFT_SHARED Value hvp(Graph& graph, Value output, Value input, Value vector) {
  return detail::add_derivatives<detail::HessianTimesVector>(graph, {output}, {input}, {vector})[0];
}

}  // namespace weft
