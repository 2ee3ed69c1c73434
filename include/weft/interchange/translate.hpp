#pragma once

#include <map>
#include <string>
#include <vector>

#include <weft/core/limits.hpp>
#include <weft/cpu/simd/target.hpp>
#include <weft/graph/graph.hpp>

namespace weft {
namespace detail {

/// Its own type lets the weft command say which options are missing.
class UnshapedInput : public ValueError {
 public:
  using ValueError::ValueError;
};

}  // namespace detail

struct TranslateOptions {
  /// By node name. Each of these nodes becomes an input. An input whose shape is known need not be named.
  std::map<std::string, Shape> shapes{};
  std::vector<Value> outputs{};  ///< With none, the graph's own.
  bool fold_constants = true;    ///< Parameters then count as constants, and batch norms fold into weights.
  Limits limits{};               ///< On the inputs' sizes. An import's own limits hold for its nodes.
};

inline namespace WEFT_ISA {

/// The graph in weft's own ops, as a Session would run it for these shapes: calls are inlined, loops unrolled
/// and branches chosen. Inputs and outputs keep their names. It is a ValueError if a shape or a branch
/// depends on an input's values, or if the outputs assign to a variable.
WEFT_SHARED Graph translate(const Graph& graph, const TranslateOptions& options = {});

}  // namespace WEFT_ISA
}  // namespace weft

#ifndef WEFT_COMPILED
#include <weft/interchange/translate_impl.hpp>
#endif
