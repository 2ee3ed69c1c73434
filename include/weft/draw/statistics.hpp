#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <weft/draw/node_facts.hpp>
#include <weft/interchange/tensorflow/format/graph_def.hpp>

namespace weft {

/// Formulas by op and statistic. A new registry has `flops`, `parameters` and `output_bytes`.
class StatisticRegistry {
 public:
  using Formula = std::function<std::optional<std::int64_t>(const NodeFacts&)>;

  WEFT_SHARED StatisticRegistry();

  /// Adds or replaces a formula. The op `*` stands for every op that has no formula of its own.
  WEFT_SHARED void define(const std::string& op, const std::string& statistic, Formula formula);

  WEFT_SHARED bool contains(const std::string& op, const std::string& statistic) const;

  /// A result per node: empty if its op has no formula, or if the formula needs a shape that is not stated.
  WEFT_SHARED std::vector<std::optional<std::int64_t>> compute(const GraphDef& graph,
                                                               const std::string& statistic) const;

 private:
  WEFT_SHARED const Formula* find(const std::string& op, const std::string& statistic) const;

  std::map<std::pair<std::string, std::string>, Formula> formulas_;
};

}  // namespace weft

#ifndef WEFT_COMPILED
#include <weft/draw/statistics_impl.hpp>
#endif
