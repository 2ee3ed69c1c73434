#pragma once

#include <functional>
#include <string>
#include <vector>

#include <weft/explain/explanation.hpp>
#include <weft/expr/op.hpp>

namespace weft::detail {

/// What an Explanation needs and a plan has forgotten. An expression or a Graph tells it.
struct PlanSources {
  std::vector<ExplainedOp> inputs;   ///< By slot. One with no name gets one, or is a number.
  std::vector<std::string> results;  ///< Their names.
  /// Sets the attributes and the flops of an op that has its shape.
  std::function<void(const OpInfo&, const Index* attributes, Shapes in, ExplainedOp&)> describe;
  /// Tells where a node of the plan's trace comes from: sets `node` and `is_backward`.
  std::function<void(int traced, ExplainedOp&)> locate;
};

}  // namespace weft::detail
