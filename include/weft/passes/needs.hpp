#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include <weft/graph/graph.hpp>

// Which nodes of a graph a run needs, and whether it has values for them.
namespace weft::detail {

/// The nodes that `wanted` depends on, short of those for which `is_given` holds.
template <class IsGiven>
List<bool> needed_nodes(const GraphBuilder& graph, std::span<const int> wanted, IsGiven is_given) {
  List<bool> needed(graph.size(), false);
  for (const int node : wanted) needed[node] = true;
  for (int node = graph.size() - 1; node >= 0; --node) {
    if (!needed[node] || is_given(node)) continue;
    for (const int operand : graph.operands(node)) needed[operand] = true;
  }
  return needed;
}

WEFT_SHARED inline List<bool> needed_nodes(const GraphBuilder& graph, std::span<const int> wanted) {
  return needed_nodes(graph, wanted, [](int /*node*/) { return false; });
}

template <class IsFed>
void expect_fed(const GraphBuilder& graph, const List<bool>& needed, IsFed is_fed) {
  std::string missing;
  for (int node = 0; node < graph.size(); ++node) {
    const NodeRecord& record = graph[node];
    if (!needed[node] || is_fed(node) || record.info->kind != Kind::input || record.value) continue;
    missing += text(missing.empty() ? "\"" : ", \"", record.name, "\" (", record.dtype,
                    record.shape ? text(' ', *record.shape) : "", ')');
  }
  if (!missing.empty()) fail<ValueError>("Session: the fetches need a feed for ", missing);
}

WEFT_SHARED inline void expect_fitting_tensor(const NodeRecord& record, const Tensor& tensor) {
  if (!tensor.defined()) fail<ValueError>("Session: the variable \"", record.name, "\" has no value");
  if (tensor.dtype() != record.dtype || (record.shape && !may_equal(tensor.shape(), *record.shape))) {
    fail<ValueError>("Session: the tensor of \"", record.name, "\" is no longer ", record.dtype, " of shape ",
                     record.shape.value_or(Shape{}));
  }
}

/// Computes nodes that need no feeds. It is how a pass gets at values without knowing a back end.
using Evaluate = std::function<std::vector<Tensor>(GraphBuilder& graph, std::span<const int> nodes)>;

}  // namespace weft::detail
