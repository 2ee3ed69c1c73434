#pragma once

#include <map>
#include <memory>
#include <vector>

#include <weft/core/seal.hpp>
#include <weft/passes/needs.hpp>

namespace weft::detail {

using FoldedNodes = std::map<int, std::shared_ptr<const Tensor>>;

/// The nodes that depend on constants alone and that the rest of a run reads. Views are left as views, so
/// that a transposed weight keeps its strides, and sources as sources, which take no memory.
WEFT_SHARED inline std::vector<int> nodes_to_fold(const GraphBuilder& graph, std::span<const int> feeds,
                                                  std::span<const int> wanted) {
  List<bool> fed(graph.size(), false);
  for (const int node : feeds) fed[node] = true;
  const List<bool> needed = needed_nodes(graph, wanted, [&](int node) { return fed[node]; });
  List<bool> is_constant(graph.size(), false);
  for (int node = 0; node < graph.size(); ++node) {
    is_constant[node] =
        needed[node] && !fed[node] && (graph.op(node).kind != Kind::input || graph[node].frozen) &&
        graph.op(node).id != id_of<Outline> && graph.op(node).meaning != Meaning::turn &&
        std::ranges::all_of(graph.operands(node), [&](int operand) { return is_constant[operand]; });
  }

  const auto is_folded = [&](int node) {
    return is_constant[node] && !graph.operands(node).empty() && graph.op(node).kind != Kind::view;
  };
  const List<bool> is_read =
      needed_nodes(graph, wanted, [&](int node) { return fed[node] || is_folded(node); });
  std::vector<int> nodes;
  for (int node = 0; node < graph.size(); ++node) {
    if (is_read[node] && is_folded(node)) nodes.push_back(node);
  }
  return nodes;
}

/// The values of some constant nodes. `known` holds those folded before, and gets the others.
WEFT_SHARED inline FoldedNodes fold_nodes(GraphBuilder& graph, std::span<const int> nodes, FoldedNodes& known,
                                          const Evaluate& evaluate) {
  std::vector<int> missing;
  for (const int node : nodes) {
    if (!known.contains(node)) missing.push_back(node);
  }
  if (!missing.empty()) {
    std::vector<Tensor> values = evaluate(graph, missing);
    for (std::size_t i = 0; i < missing.size(); ++i)
      Seal::put_on(*(known[missing[i]] = std::make_shared<const Tensor>(std::move(values[i]))));
  }
  FoldedNodes folded;
  for (const int node : nodes) folded[node] = known[node];
  return folded;
}

WEFT_SHARED inline FoldedNodes fold_constants(GraphBuilder& graph, std::span<const int> feeds,
                                              std::span<const int> wanted, FoldedNodes& known,
                                              const Evaluate& evaluate) {
  return fold_nodes(graph, nodes_to_fold(graph, feeds, wanted), known, evaluate);
}

}  // namespace weft::detail
