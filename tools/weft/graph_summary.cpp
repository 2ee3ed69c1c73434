#include <cstddef>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <weft/draw/node_defs.hpp>
#include <weft/draw/statistics.hpp>
#include <weft/interchange/tensorflow/format/graph_index.hpp>

#include "graph_summary.hpp"

namespace weft::command {
namespace {

/// The nodes that nothing reads, apart from unused values and ops that are run for their effect.
std::vector<Symbol::Edge> unread_nodes(const GraphDef& graph) {
  const detail::NodeIndex index(graph.node);
  std::vector<bool> is_read(graph.node.size());
  for (const NodeDef& node : graph.node) {
    for (const std::string& input : node.input) {
      if (const auto source = index.find(detail::split_input(input).node)) is_read[*source] = true;
    }
  }
  std::vector<Symbol::Edge> unread;
  for (std::size_t position = 0; position < is_read.size(); ++position) {
    const std::string& op = graph.node[position].op;
    if (is_read[position] || detail::is_source_op(op) || op.starts_with("Assign")) continue;
    if (!detail::is_one_of(op, "NoOp Assert Save SaveV2 VarIsInitializedOp")) unread.push_back({position});
  }
  return unread;
}

/// A symbol's ports go by the symbol's own names.
void add_ports(const GraphDef& graph, const Symbol* symbol, GraphSummary& summary) {
  const detail::GraphFacts facts(graph);
  const auto port = [&](std::size_t position, int output) {
    const NodeDef& node = graph.node[position];
    const TensorShapeProto* shape = detail::stated_shape(node, static_cast<std::size_t>(output));
    return Port{(symbol != nullptr ? symbol->nodes[position].name : node.name) +
                    (output > 0 ? ':' + std::to_string(output) : ""),
                node.op, facts[position].dtype, shape != nullptr ? detail::to_shape(*shape) : std::nullopt};
  };
  for (std::size_t position = 0; position < graph.node.size(); ++position) {
    const std::string& op = graph.node[position].op;
    if (op.starts_with("Placeholder") ||
        (op == "null" && !facts.holds_weights(position) && !detail::has_value(graph.node[position])))
      summary.inputs.push_back(port(position, 0));
  }
  for (const Symbol::Edge& head : symbol != nullptr ? symbol->heads : unread_nodes(graph)) {
    summary.outputs.push_back(port(head.node, head.output));
  }
}

/// Flops that the survey did not count go by TensorFlow's conventions, which leave out activations.
void add_tallies(const GraphDef& graph, const Flops& surveyed, GraphSummary& summary) {
  const StatisticRegistry registry;
  const auto parameters = registry.compute(graph, "parameters");
  const auto flops = registry.compute(graph, "flops");
  for (std::size_t position = 0; position < graph.node.size(); ++position) {
    const std::string& op = graph.node[position].op;
    for (Tally* tally : {&summary.by_op[op], &summary.total}) {
      ++tally->nodes;
      if (parameters[position] != 0 && registry.contains(op, "parameters"))
        tally->parameters.add(parameters[position]);
      if (surveyed[position] || registry.contains(op, "flops"))
        tally->flops.add(surveyed[position] ? surveyed[position] : flops[position]);
    }
  }
  if (summary.total.parameters.uncounted == 0) summary.total.parameters.add(0);
}

}  // namespace

void Total::add(std::optional<std::int64_t> value) {
  std::int64_t larger = 0;
  if (value && !__builtin_add_overflow(sum.value_or(0), *value, &larger)) {
    sum = larger;
  } else {
    ++uncounted;
  }
}

GraphSummary summarize(GraphFile file, const Arguments& arguments) {
  const Symbol* symbol = std::get_if<Symbol>(&file);
  GraphDef graph = symbol != nullptr ? to_graph_def(*symbol) : std::get<GraphDef>(std::move(file));
  const Flops flops = add_shapes(graph, arguments);
  GraphSummary summary;
  summary.format = symbol != nullptr ? "MXNet symbol" : "TensorFlow graph";
  summary.functions = graph.library.function.size();
  add_ports(graph, symbol, summary);
  add_tallies(graph, flops, summary);
  return summary;
}

}  // namespace weft::command
