#pragma once

#include <vector>

#include <weft/graph/graph.hpp>

namespace weft {

/// Adds the gradient of the outputs by each input, which may be any floating node. Each output is weighed by
/// its seed, or by ones, and summed. On an error the graph is left as it was.
WEFT_SHARED std::vector<Value> gradients(Graph& graph, const std::vector<Value>& outputs,
                                         const std::vector<Value>& inputs,
                                         const std::vector<Value>& seeds = {});

/// Adds the derivative of each output along the tangents, which broadcast to their inputs.
WEFT_SHARED std::vector<Value> jvp(Graph& graph, const std::vector<Value>& outputs,
                                   const std::vector<Value>& inputs, const std::vector<Value>& tangents);

/// Adds a value with the output's axes and then the input's.
WEFT_SHARED Value jacobian(Graph& graph, Value output, Value input);

/// The same by each input. In reverse mode they share one pass.
WEFT_SHARED std::vector<Value> jacobian(Graph& graph, Value output, const std::vector<Value>& inputs);

/// Adds the Jacobian of the Jacobian.
WEFT_SHARED Value hessian(Graph& graph, Value output, Value input);

/// Adds the Hessian times a vector.
WEFT_SHARED Value hvp(Graph& graph, Value output, Value input, Value vector);

}  // namespace weft

#ifndef WEFT_COMPILED
#include <weft/graph/gradients_impl.hpp>
#endif
