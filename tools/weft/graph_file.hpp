#pragma once

#include <map>
#include <string>
#include <variant>

#include <weft/core/dims.hpp>
#include <weft/interchange/mxnet/format/symbol.hpp>
#include <weft/interchange/onnx/format/model.hpp>
#include <weft/interchange/tensorflow/format/graph_def.hpp>

#include "command.hpp"
#include "limit_options.hpp"
#include "onnx_survey.hpp"
#include "survey.hpp"

namespace weft::command {

inline constexpr Option shape_option{"--shape", "NAME=1,3,32,32",
                                     "Give an input's shape, and work out the others; may repeat"};

using GraphFile = std::variant<GraphDef, Symbol, OnnxModel>;

/// Reads a file of any format, or a log directory.
GraphFile read_graph_file(const std::string& path, const Arguments& arguments);

/// The same without an ONNX model's external data, which is enough to describe or draw it.
GraphFile read_graph_alone(const std::string& path, const Arguments& arguments);

/// The picture of a symbol or of an ONNX model, or the GraphDef itself. With `has_shapes`, it states those
/// that follow from `--shape`.
GraphDef to_picture(GraphFile file, const Arguments& arguments, bool has_shapes, bool mxboard = false);

/// What `--shape` gives, by name.
std::map<std::string, Shape> given_shapes(const Arguments& arguments);

/// Applies `--shape`, and then states in `_output_shapes` every shape that follows.
Flops add_shapes(GraphDef& graph, const Arguments& arguments);

/// The same in a model's `value_info`.
OnnxFlops add_shapes(OnnxModel& model, const Arguments& arguments);

}  // namespace weft::command
