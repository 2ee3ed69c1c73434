#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include <weft/graph/graph.hpp>
#include <weft/interchange/mxnet/format/symbol.hpp>
#include <weft/interchange/tensorflow/format/graph_def.hpp>

#include "command.hpp"
#include "limit_options.hpp"

namespace weft::command {

inline constexpr Option shape_option{"--shape", "NAME=1,3,32,32",
                                     "Give an input's shape, and work out the others; may repeat"};

using GraphFile = std::variant<GraphDef, Symbol>;

/// Reads a file of any format, or a log directory.
GraphFile read_graph_file(const std::string& path, const Arguments& arguments);

inline constexpr Option params_option{
    "--params", "FILE", "The weights: MXNet's .params, or a TensorFlow checkpoint or its prefix"};

/// Imports a file with the weights that `--params` names. Returns a symbol's heads; a GraphDef has none.
std::vector<Value> import_model(Graph& graph, GraphFile file, const Arguments& arguments);

/// A symbol's picture, or the GraphDef itself.
GraphDef to_picture(GraphFile file, bool mxboard = false);

/// What `--shape` gives, by name.
std::map<std::string, Shape> given_shapes(const Arguments& arguments);

/// By node, for those that compute and that weft imports. Nothing where a shape is unknown.
using Flops = std::map<const NodeDef*, std::optional<std::int64_t>>;

/// Applies `--shape`, and then states in `_output_shapes` every shape that follows. See survey.cpp.
Flops add_shapes(GraphDef& graph, const Arguments& arguments);

}  // namespace weft::command
