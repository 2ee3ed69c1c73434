#pragma once

#include <map>
#include <string>
#include <variant>

#include <weft/core/dims.hpp>
#include <weft/interchange/mxnet/format/symbol.hpp>
#include <weft/interchange/tensorflow/format/graph_def.hpp>

#include "command.hpp"
#include "limit_options.hpp"
#include "survey.hpp"

namespace weft::command {

inline constexpr Option shape_option{"--shape", "NAME=1,3,32,32",
                                     "Give an input's shape, and work out the others; may repeat"};

using GraphFile = std::variant<GraphDef, Symbol>;

/// Reads a file of any format, or a log directory.
GraphFile read_graph_file(const std::string& path, const Arguments& arguments);

/// A symbol's picture, or the GraphDef itself.
GraphDef to_picture(GraphFile file, bool mxboard = false);

/// What `--shape` gives, by name.
std::map<std::string, Shape> given_shapes(const Arguments& arguments);

/// Applies `--shape`, and then states in `_output_shapes` every shape that follows.
Flops add_shapes(GraphDef& graph, const Arguments& arguments);

}  // namespace weft::command
