#pragma once

#include <optional>

#include <weft/interchange/mxnet/export/symbol_builder.hpp>

// Composites that MXNet has as one op, recognised at their last node. Any other is written op by op.
namespace weft::detail::inline WEFT_ISA::to_mxnet {

/// An operand of a node of this op, or -1 if the node is another op or is -1 itself.
inline int operand_of(const GraphBuilder& graph, int node, std::string_view op, std::size_t input = 0) {
  return node >= 0 && graph[node].op == op && !graph[node].deferred ? graph[node].inputs[input] : -1;
}

/// Of `sum` or `max` with `keepdims`.
inline std::optional<Index> kept_axis(const SymbolBuilder& w, int reduction) {
  const Dims along = w.attributes<Axes>(w.graph[reduction]).axis;
  return along.size() == 1 && w.graph.op(reduction).keeps_axes ? std::optional(along[0]) : std::nullopt;
}

inline std::optional<Written> as_softmax(const SymbolBuilder& w, int node) {
  const GraphBuilder& graph = w.graph;
  const int weights = operand_of(graph, node, "Div");
  const int total = operand_of(graph, node, "Div", 1);
  const int shifted = operand_of(graph, weights, "Exp");
  const int x = operand_of(graph, shifted, "Sub");
  const int peak = operand_of(graph, shifted, "Sub", 1);
  if (x < 0 || operand_of(graph, peak, "Max") != x || operand_of(graph, total, "Sum") != weights)
    return std::nullopt;
  const auto axis = kept_axis(w, total);
  if (!axis || axis != kept_axis(w, peak)) return std::nullopt;
  return w.op("softmax", {w.written[x]}, {{"axis", spell(*axis)}});
}

/// MXNet keeps the statistics as auxiliary states, so they must be stored arrays that nothing else reads.
inline std::optional<Written> as_batch_norm(const SymbolBuilder& w, int node, const List<int>& readers) {
  const GraphBuilder& graph = w.graph;
  const int product = operand_of(graph, node, "Add");
  const int centred = operand_of(graph, product, "Mul");
  const int x = operand_of(graph, centred, "Sub");
  const int spread[]{operand_of(graph, product, "Mul", 1), operand_of(graph, node, "Add", 1),
                     operand_of(graph, centred, "Sub", 1)};
  for (const int along : spread) {
    if (x < 0 || operand_of(graph, along, "AlongAxis", 1) != x ||
        w.attributes<Axes>(graph[along]).axis != w.attributes<Axes>(graph[spread[0]]).axis)
      return std::nullopt;
  }
  const int scale = graph[spread[0]].inputs[0];
  const int widened = operand_of(graph, operand_of(graph, scale, "Mul", 1), "Rsqrt");
  const int statistics[]{graph[spread[2]].inputs[0], operand_of(graph, widened, "Add")};
  for (const int each : statistics) {
    if (each < 0 || !graph[each].value || readers[each] != 1 || graph[each].shape != graph[scale].shape)
      return std::nullopt;
  }
  const auto epsilon = SymbolBuilder::number_in(graph[graph[widened].inputs[1]]);
  const int gamma = graph[scale].inputs[0];
  if (!epsilon || graph[gamma].shape != graph[scale].shape || w.node.dtype != DType::float32)
    return std::nullopt;
  std::vector<Written> in;
  for (const int each : {x, gamma, graph[spread[1]].inputs[0], statistics[0], statistics[1]})
    in.push_back(w.written[each]);
  in[3].edge.version = in[4].edge.version = 1;
  return w.op("BatchNorm", in,
              {{"axis", spell(w.attributes<Axes>(graph[spread[0]]).axis[0])},
               {"eps", spell(*epsilon)},
               {"fix_gamma", "False"},
               {"use_global_stats", "True"}});
}

}  // namespace weft::detail::inline WEFT_ISA::to_mxnet
