#pragma once

#include <vector>

#include <weft/graph/graph.hpp>

#include "command.hpp"
#include "graph_file.hpp"

namespace weft::command {

inline constexpr Option params_option{
    "--params", "FILE", "The weights: MXNet's .params, or a TensorFlow checkpoint or its prefix"};
inline constexpr Option output_option{"--output", "NAME",
                                      "With --translate or passes, a result to keep; may repeat"};

/// Imports a file with the weights that `--params` names. Returns a symbol's heads; a GraphDef has none.
std::vector<Value> import_model(Graph& graph, GraphFile file, const Arguments& arguments);

/// The same in weft's own ops, for the shapes of `--shape` and the results of `--output`.
Graph in_own_ops(GraphFile file, const Arguments& arguments);

}  // namespace weft::command
