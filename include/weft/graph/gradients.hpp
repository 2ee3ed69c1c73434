#pragma once

#include <vector>

#include <weft/graph/graph.hpp>

namespace weft {

/// Adds the gradient of the outputs by each input, which may be any floating node. Each output is weighed by
/// its seed, or by ones, and summed. On an error the graph is left as it was.
WEFT_SHARED std::vector<Value> gradients(Graph& graph, const std::vector<Value>& outputs,
                                         const std::vector<Value>& inputs,
                                         const std::vector<Value>& seeds = {});

}  // namespace weft

#ifndef WEFT_COMPILED
#include <weft/graph/gradients_impl.hpp>
#endif
