#include <memory>
#include <set>
#include <utility>

#include <weft/interchange/mxnet/export/export.hpp>
#include <weft/interchange/tensorflow/export/export.hpp>
#include <weft/passes/constant_folding.hpp>
#include <weft/passes/safe_folding.hpp>
#include <weft/passes/specializer.hpp>
#include <weft/session/executable.hpp>
#include <weft/session/session.hpp>

#include "translation.hpp"

namespace weft::command {
namespace {

using detail::GraphBuilder;

/// Zeros for each input that the outputs need, by its node.
std::map<int, Tensor> sample_inputs(const Graph& graph, const Cut& cut, const std::vector<int>& wanted) {
  const GraphBuilder& source = builder_of(graph);
  std::map<int, Tensor> samples;
  detail::Budget budget(cut.limits);
  const auto add_sample = [&](int node, const Shape& shape) {
    budget.take_declared(source.dtype(node), shape);
    samples[node] = Tensor(source.dtype(node), shape);
  };
  for (const auto& [name, shape] : cut.inputs) {
    const Node node = graph.node(graph[name]);
    if (!detail::is_known(shape) || (node.shape && !detail::may_equal(shape, *node.shape)))
      detail::fail<ShapeError>('"', name, "\" cannot be translated for the shape ", shape);
    add_sample(graph[name].node(), shape);
  }
  const auto needed = detail::needed_nodes(source, wanted, [&](int node) { return samples.contains(node); });
  for (int node = 0; node < source.size(); ++node) {
    const detail::NodeRecord& input = source[node];
    if (!needed[node] || input.info->kind != detail::Kind::input || input.value || samples.contains(node))
      continue;
    if (!input.shape || !detail::is_known(*input.shape))
      detail::fail<ValueError>("the input \"", input.name, "\" needs --shape, or --params if it is a weight");
    add_sample(node, *input.shape);
  }
  return samples;
}

/// A Session's copy has many nodes of one name. In the Graph, only inputs and outputs keep theirs unchanged.
Graph with_unique_names(const GraphBuilder& copy, const detail::FoldedNodes& folded,
                        const std::vector<int>& results, const std::vector<std::string>& names) {
  Graph graph;
  GraphBuilder& to = builder_of(graph);
  const auto needed = detail::needed_nodes(copy, results, [&](int node) { return folded.contains(node); });
  const std::set<std::string> reserved(names.begin(), names.end());
  detail::Rewriter moved_to(copy, to.shared_from_this());
  for (int node = 0; node < copy.size(); ++node) {
    if (!needed[node]) continue;
    std::string name = copy[node].name;
    const bool is_fed = copy.op(node).kind == detail::Kind::input && !copy[node].value;
    while (to.names.find(name) >= 0 || (!is_fed && reserved.contains(name)))
      name = to.names.next(copy[node].name + '_');
    if (folded.contains(node)) {
      moved_to.replace(node, to.frozen_input(name, *folded.at(node)));
      continue;
    }
    moved_to.replace(node, moved_to.copy(node));
    to.names.bind(to[moved_to[node]].name = name, moved_to[node]);
  }
  for (std::size_t i = 0; i < names.size(); ++i)
    graph.add_output(graph.contains(names[i]) ? graph[names[i]]
                                              : identity(Value(to, moved_to[results[i]]), names[i]));
  return graph;
}

/// The graph as a Session would run it: in weft's own ops, with constants and batch norms folded.
Graph in_own_ops(const Graph& graph, const Cut& cut) {
  std::vector<int> wanted;
  std::vector<std::string> names;
  for (const Value output : cut.outputs) {
    wanted.push_back(output.node());
    names.push_back(graph.node(output).name);
  }
  const std::map<int, Tensor> samples = sample_inputs(graph, cut, wanted);
  std::vector<int> fed;
  std::vector<detail::Strided> arrays;
  std::vector<int> sources;
  for (const auto& [node, sample] : samples) {
    sources.push_back(static_cast<int>(fed.size()));
    fed.push_back(node);
    arrays.push_back(detail::strided_of(sample));
  }
  const detail::Evaluate evaluate = detail::evaluator({}, Kernels::of<>());
  detail::Specializer special(builder_of(graph), fed, arrays, wanted, std::make_shared<Tensor>(Index{0}),
                              evaluate, /*samples=*/true);
  for (const auto& entry : special.assumptions.feed_values)
    detail::fail<ValueError>("the graph's shapes or branches depend on the value of \"",
                             graph.node(fed[entry.first]).name, '"');
  for (const auto& entry : special.assigned)
    detail::fail<ValueError>("the outputs assign to the variable \"", (*special.graph)[entry.first].name,
                             '"');
  for (detail::NodeRecord& node : special.graph->nodes) node.frozen = node.value && node.value->defined();
  const auto copy = detail::fold_scales(*special.graph, special.results, evaluate);
  copy->budget = special.graph->budget;
  detail::FoldedNodes known;
  return with_unique_names(*copy, detail::fold_constants(*copy, sources, special.results, known, evaluate),
                           special.results, names);
}

}  // namespace

ExportedSymbol translate_to_symbol(const Graph& graph, const Cut& cut) {
  return export_symbol(in_own_ops(graph, cut));
}

GraphDef translate_to_graph_def(const Graph& graph, const Cut& cut) {
  return export_graph_def(in_own_ops(graph, cut));
}

}  // namespace weft::command
