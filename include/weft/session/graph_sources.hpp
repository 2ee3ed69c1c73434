#pragma once

#include <map>
#include <string>
#include <vector>

#include <weft/explain/sources.hpp>
#include <weft/session/graph_trace.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Short enough for a formula, beside which the pass's nodes tell whose weight it is.
WEFT_SHARED inline std::string weight_name(const NodeRecord& node) {
  constexpr std::size_t longest = 16;
  if (!node.inputs.empty()) return "folded";
  std::string_view name = node.name;
  name.remove_prefix(name.rfind('/') + 1);
  if (name.size() <= longest) return std::string(name);
  name.remove_prefix(name.find_last_of("_.") + 1);
  return is_one_of(name, "weight bias gamma beta mean var") ? std::string(name) : "constant";
}

/// The names and attributes behind a Session's plan. The result refers to the arguments.
WEFT_SHARED inline PlanSources sources_of(const GraphBuilder& graph, const GraphTrace& traced,
                                          std::vector<std::string> results) {
  PlanSources sources;
  sources.results = std::move(results);
  for (const Source& source : traced.sources) {
    const std::string& name = graph[source.node].name;
    const bool is_weight = source.tensor != nullptr;
    sources.inputs.push_back(
        {.name = is_weight ? weight_name(graph[source.node]) : name, .node = name, .is_weight = is_weight});
  }
  std::map<Hash, const GraphOp*> rules;
  for (const NodeRecord& node : graph.nodes) {
    if (node.rules != nullptr) rules[node.info->id] = node.rules;
  }
  sources.describe = [rules](const OpInfo& op, const Index* attributes, Shapes in, ExplainedOp& explained) {
    const auto found = rules.find(op.id);
    if (found == rules.end()) return;
    const GraphOp& rule = *found->second;
    Node node;
    if (rule.describe != nullptr)
      rule.describe(attributes, std::vector<std::optional<Shape>>(in.begin(), in.end()), node);
    explained.attributes = std::move(node.attributes);
    if (rule.flops != nullptr) explained.flops = rule.flops(attributes, in, explained.shape);
  };
  sources.locate = [&](int node, ExplainedOp& explained) {
    const NodeRecord& record = graph[traced.origins.begin()[node]];
    explained.node = record.folded_from.empty() ? record.name : record.folded_from;
    explained.is_backward = is_backward_name(explained.node);
  };
  return sources;
}

}  // namespace weft::detail::inline WEFT_ISA
