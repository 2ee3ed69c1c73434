#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/draw/node_facts.hpp>
#include <weft/draw/statistic_formulas.hpp>
#include <weft/interchange/tensorflow/format/graph_def.hpp>

namespace weft {

/// Formulas by op and statistic. A new registry has `flops`, `parameters` and `output_bytes`.
class StatisticRegistry {
 public:
  using Formula = std::function<std::optional<std::int64_t>(const NodeFacts&)>;

  StatisticRegistry() {
    for (const auto& entry : detail::formulas::built_in) {
      for (std::string_view ops = entry.ops; !ops.empty();) {
        define(std::string(detail::take_until(ops, " ")), std::string(entry.statistic),
               [formula = entry.formula](const NodeFacts& facts) { return formula(facts).value; });
      }
    }
  }

  /// Adds or replaces a formula. The op `*` stands for every op that has no formula of its own.
  void define(const std::string& op, const std::string& statistic, Formula formula) {
    if (!formula) detail::fail<ValueError>("define: the formula for ", statistic, " of ", op, " is empty");
    formulas_[{op, statistic}] = std::move(formula);
  }

  bool contains(const std::string& op, const std::string& statistic) const {
    return find(op, statistic) != nullptr;
  }

  /// A result per node: empty if its op has no formula, or if the formula needs a shape that is not stated.
  std::vector<std::optional<std::int64_t>> compute(const GraphDef& graph,
                                                   const std::string& statistic) const {
    const detail::GraphFacts facts(graph);
    std::vector<std::optional<std::int64_t>> results(graph.node.size());
    for (std::size_t position = 0; position < results.size(); ++position) {
      if (const Formula* formula = find(graph.node[position].op, statistic))
        results[position] = (*formula)(facts[position]);
    }
    return results;
  }

 private:
  const Formula* find(const std::string& op, const std::string& statistic) const {
    auto found = formulas_.find({op, statistic});
    if (found == formulas_.end()) found = formulas_.find({"*", statistic});
    return found == formulas_.end() ? nullptr : &found->second;
  }

  std::map<std::pair<std::string, std::string>, Formula> formulas_;
};

}  // namespace weft
