#include <algorithm>
#include <filesystem>
#include <map>
#include <string>
#include <system_error>
#include <utility>
#include <variant>

#include <weft/core/broadcast.hpp>
#include <weft/draw/node_defs.hpp>
#include <weft/draw/node_facts.hpp>
#include <weft/interchange/mxnet/format/symbol_reader.hpp>
#include <weft/interchange/onnx/format/model_io.hpp>
#include <weft/interchange/tensorflow/format/event_files.hpp>
#include <weft/interchange/tensorflow/format/graph_def_io.hpp>
#include <weft/interchange/tensorflow/format/graph_index.hpp>
#include <weft/io/file.hpp>
#include <weft/io/file_kind.hpp>
#include <weft/io/naming_file.hpp>

#include "graph_file.hpp"

namespace weft::command {
namespace {

/// A symbol's variable may be named without the scope that its picture gives it.
NodeDef& node_for_shape(GraphDef& graph, std::string_view name) {
  for (NodeDef& node : graph.node) {
    if (node.name == name) return node;
  }
  for (NodeDef& node : graph.node) {
    const bool is_scoped_form = node.name.ends_with('/' + std::string(name));
    if (node.op == "null" && (is_scoped_form || detail::attr_of(node, "original_name").s == name))
      return node;
  }
  throw UsageError("--shape: the graph has no node " + detail::excerpt(name));
}

/// A pipe is left unread.
bool starts_as_onnx(const std::string& path) {
  if (std::error_code absent; !std::filesystem::is_regular_file(path, absent)) return false;
  std::string start(1 << 16, '\0');
  start.resize(detail::File(path).read(start.data(), start.size()));
  return detail::is_onnx(start);
}

GraphFile parse_any(std::string_view bytes, const std::string& path, const Limits& limits) {
  if (detail::is_onnx(bytes)) return parse_onnx(bytes, limits);
  try {
    if (detail::is_json(bytes) || (path.ends_with(".json") && !detail::is_text(bytes)))
      return parse_symbol(bytes, limits);
    return detail::parse_graph_file(bytes, false, limits).graph_def;
  } catch (const FileError&) {
    if (!path.ends_with(".onnx")) throw;
    return parse_onnx(bytes, limits);  // which tells better what is wrong
  }
}

}  // namespace

GraphFile read_graph_alone(const std::string& path, const Arguments& arguments) {
  const Limits limits = limits_from(arguments);
  if (starts_as_onnx(path)) return detail::onnx::read_without_external_data(path, limits);
  if (detail::is_log(path)) return read_graph_def(path, limits);
  const std::string bytes = detail::read_file(path);
  return detail::naming_file(path, [&] { return parse_any(bytes, path, limits); });
}

GraphFile read_graph_file(const std::string& path, const Arguments& arguments) {
  GraphFile file = read_graph_alone(path, arguments);
  if (auto* model = std::get_if<OnnxModel>(&file))
    detail::onnx::read_external_data(*model, path, limits_from(arguments));
  return file;
}

GraphDef to_picture(GraphFile file, const Arguments& arguments, bool has_shapes, bool mxboard) {
  if (auto* model = std::get_if<OnnxModel>(&file)) {
    if (has_shapes) add_shapes(*model, arguments);
    return to_graph_def(*model);
  }
  const auto* symbol = std::get_if<Symbol>(&file);
  GraphDef graph =
      symbol != nullptr ? to_graph_def(*symbol, {.mxboard = mxboard}) : std::get<GraphDef>(std::move(file));
  if (has_shapes) add_shapes(graph, arguments);
  return graph;
}

std::map<std::string, Shape> given_shapes(const Arguments& arguments) {
  std::map<std::string, Shape> given;
  for (const std::string& value : arguments.values(shape_option)) {
    const std::size_t equals = value.rfind('=');
    const auto shape =
        equals == std::string::npos ? std::nullopt : detail::parse_tuple(value.substr(equals + 1));
    if (!shape || std::ranges::any_of(*shape, [](Index extent) { return extent < dynamic; }))
      throw UsageError("--shape takes a name and extents, such as data=1,3,32,32, not " +
                       detail::excerpt(value));
    given[value.substr(0, equals)] = *shape;
  }
  return given;
}

Flops add_shapes(GraphDef& graph, const Arguments& arguments) {
  GivenShapes given;
  for (const auto& [name, shape] : given_shapes(arguments)) {
    const NodeDef& node = node_for_shape(graph, name.ends_with(":0") ? detail::split_input(name).node : name);
    // The shapes that the file states for later nodes would still be the old ones.
    const TensorShapeProto* stated = detail::stated_shape(node, 0);
    if (const auto old = stated == nullptr ? std::nullopt : detail::to_shape(*stated);
        old && !detail::may_equal(shape, *old)) {
      throw UsageError(detail::text("--shape: the file's shapes are those for ", detail::excerpt(name),
                                    " of shape ", *old, ", not ", shape));
    }
    given[&node] = shape;
  }
  return survey(graph, given);
}

OnnxFlops add_shapes(OnnxModel& model, const Arguments& arguments) {
  for (const auto& [name, shape] : given_shapes(arguments)) {
    const auto input = std::ranges::find(model.graph.input, name, &OnnxValueInfo::name);
    if (input == model.graph.input.end() || !input->type.tensor_type)
      throw UsageError("--shape: the model has no input tensor " + detail::excerpt(name));
    if (const auto old = shape_in(input->type); old && !detail::may_equal(shape, *old)) {
      throw UsageError(detail::text("--shape: the model takes ", detail::excerpt(name), " of shape ", *old,
                                    ", not ", shape));
    }
    state_shape(input->type, shape);
  }
  return survey(model);
}

}  // namespace weft::command
