#pragma once

#include <memory>
#include <mutex>
#include <set>

#include <weft/interchange/translate.hpp>
#include <weft/passes/constant_folding.hpp>
#include <weft/passes/safe_folding.hpp>
#include <weft/passes/specializer.hpp>
#include <weft/session/executable.hpp>

// The passes with which a Session prepares a run, stopped before the plan is made.
namespace weft {
namespace detail::inline WEFT_ISA {

/// The shape of each input that the outputs need, by its node.
WEFT_SHARED inline std::map<int, Shape> input_shapes(const Graph& graph, const TranslateOptions& options,
                                                     const std::vector<int>& wanted) {
  const GraphBuilder& source = builder_of(graph);
  std::map<int, Shape> shapes;
  for (const auto& [name, shape] : options.shapes) {
    const int node = graph[name].node();
    if (!is_known(shape) || (source[node].shape && !may_equal(shape, *source[node].shape)))
      fail<ShapeError>('"', name, "\" cannot be translated for the shape ", shape);
    shapes[node] = shape;
  }
  const List<bool> needed = needed_nodes(source, wanted, [&](int node) { return shapes.contains(node); });
  for (int node = 0; node < source.size(); ++node) {
    const NodeRecord& input = source[node];
    if (!needed[node] || input.info->kind != Kind::input || input.value || shapes.contains(node)) continue;
    if (!input.shape || !is_known(*input.shape))
      fail<UnshapedInput>("the input \"", input.name, "\" needs a shape, or a value if it is a weight");
    shapes[node] = *input.shape;
  }
  Budget budget(options.limits);
  for (const auto& [node, shape] : shapes) budget.take_declared(source.dtype(node), shape);
  return shapes;
}

/// Computes nodes of a graph that may hold composites.
WEFT_SHARED inline std::vector<Tensor> evaluate_opened(GraphBuilder& graph, std::span<const int> nodes) {
  const Rewriter opened = open_composites(graph, [](int /*node*/) { return false; });
  opened.graph->budget = graph.budget;
  std::vector<int> wanted;
  for (const int node : nodes) wanted.push_back(opened[node]);
  return evaluator({}, Kernels::of<>())(*opened.graph, wanted);
}

/// A working copy has many nodes of one name, and a Graph must not. Inputs and outputs get theirs unchanged.
WEFT_SHARED inline Graph with_unique_names(const GraphBuilder& copy, const FoldedNodes& folded,
                                           const std::vector<int>& results,
                                           const std::vector<std::string>& names) {
  Graph graph;
  GraphBuilder& to = builder_of(graph);
  const auto needed = needed_nodes(copy, results, [&](int node) { return folded.contains(node); });
  const std::set<std::string> reserved(names.begin(), names.end());
  Rewriter moved_to(copy, to.shared_from_this());
  for (int node = 0; node < copy.size(); ++node) {
    if (!needed[node]) continue;
    std::string name = copy[node].name;
    const bool is_fed = copy.op(node).kind == Kind::input && !copy[node].value;
    while (to.names.find(name) >= 0 || (!is_fed && reserved.contains(name)))
      name = to.names.next(copy[node].name + '_');
    if (folded.contains(node)) {
      moved_to.replace(node, to.frozen_input(name, *folded.at(node)));
      continue;
    }
    moved_to.replace(node, moved_to.copy(node));
    NodeRecord& moved = to[moved_to[node]];
    to.names.bind(moved.name = name, moved_to[node]);
    moved.origin = -1;
    if (moved.rules != nullptr) to.describe(moved);
    moved.attributes.erase("name");
  }
  for (std::size_t i = 0; i < names.size(); ++i)
    graph.add_output(graph.contains(names[i]) ? graph[names[i]]
                                              : identity(Value(to, moved_to[results[i]]), names[i]));
  return graph;
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

WEFT_SHARED Graph translate(const Graph& graph, const TranslateOptions& options) {
  const detail::GraphBuilder& source = builder_of(graph);
  const std::lock_guard lock(source.mutex);
  const std::vector<int> wanted = detail::output_nodes(graph, options.outputs);
  std::vector<std::string> names;
  for (const int node : wanted) names.push_back(source[node].name);
  std::vector<int> fed;
  std::vector<int> copies_of_fed;
  std::vector<detail::Strided> feeds;
  for (const auto& [node, shape] : detail::input_shapes(graph, options, wanted)) {
    copies_of_fed.push_back(static_cast<int>(fed.size()));
    fed.push_back(node);
    feeds.emplace_back().shape = shape;
  }
  const detail::Evaluate evaluate = [](detail::GraphBuilder& part, std::span<const int> nodes) {
    return detail::evaluate_opened(part, nodes);
  };
  // A softmax stays whole, for exporters to see. A batch norm must be opened to fold.
  detail::Specializer special(source, fed, feeds, wanted, std::make_shared<Tensor>(Index{0}), evaluate,
                              /*only_shapes=*/true,
                              [](std::string_view composite) { return composite == "softmax"; });
  for (const auto& entry : special.assigned)
    detail::fail<ValueError>("the outputs assign to the variable \"", (*special.graph)[entry.first].name,
                             '"');
  if (!options.fold_constants) return detail::with_unique_names(*special.graph, {}, special.results, names);
  for (detail::NodeRecord& node : special.graph->nodes) {
    if (node.frozen || !node.value || !node.value->defined()) continue;
    node.value = std::make_shared<Tensor>(*node.value);  // since the source's may be trained further
    node.frozen = true;
  }
  const auto copy = detail::fold_scales(*special.graph, special.results, evaluate);
  copy->budget = special.graph->budget;
  detail::FoldedNodes known;
  const detail::FoldedNodes folded =
      detail::fold_constants(*copy, copies_of_fed, special.results, known, evaluate);
  return detail::with_unique_names(*copy, folded, special.results, names);
}

}  // namespace WEFT_ISA
}  // namespace weft
