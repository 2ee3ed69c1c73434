#include <algorithm>
#include <filesystem>
#include <map>
#include <string>
#include <system_error>
#include <utility>
#include <variant>
#include <vector>

#include <weft/draw/node_defs.hpp>
#include <weft/interchange/mxnet/format/params.hpp>
#include <weft/interchange/mxnet/format/symbol_reader.hpp>
#include <weft/interchange/mxnet/import/import.hpp>
#include <weft/interchange/tensorflow/format/checkpoint.hpp>
#include <weft/interchange/tensorflow/format/event_files.hpp>
#include <weft/interchange/tensorflow/format/graph_def_io.hpp>
#include <weft/interchange/tensorflow/format/graph_index.hpp>
#include <weft/interchange/tensorflow/import/import.hpp>
#include <weft/io/file.hpp>
#include <weft/io/file_kind.hpp>
#include <weft/io/naming_file.hpp>
#ifdef WEFT_HAS_ZLIB
#include <weft/zlib.hpp>
#endif

#include "graph_file.hpp"

namespace weft::command {
namespace {

void import_into(Graph& graph, GraphDef def, const Arguments& arguments) {
  GraphDefImportOptions options{.limits = limits_from(arguments)};
  std::vector<std::string> checkpoints = arguments.values(params_option);
  std::filesystem::path folder = arguments.operands[0];
  if (folder.stem() == "saved_model" && folder.has_extension()) folder.remove_filename();
  const std::string saved_model_own = (folder / "variables/variables.index").string();
  if (std::error_code ignored; checkpoints.empty() && std::filesystem::exists(saved_model_own, ignored))
    checkpoints.push_back(saved_model_own);
  for (std::filesystem::path prefix : checkpoints) {
    if (prefix.extension() == ".index" || prefix.extension().string().starts_with(".data-"))
      prefix.replace_extension();
    options.variables.merge(read_tensorflow_checkpoint(prefix, options.limits).tensors);
  }
  import_graph_def(graph, std::move(def), options);
}

}  // namespace

GraphFile read_graph_file(const std::string& path, const Arguments& arguments) {
  const Limits limits = limits_from(arguments);
  if (detail::is_log(path)) return read_graph_def(path, limits);
  const std::string bytes = detail::read_file(path);
  return detail::naming_file(path, [&]() -> GraphFile {
    if (detail::is_json(bytes) || (path.ends_with(".json") && !detail::is_text(bytes)))
      return parse_symbol(bytes, limits);
    return detail::parse_graph_file(bytes, false, limits).graph_def;
  });
}

std::vector<Value> import_model(Graph& graph, GraphFile file, const Arguments& arguments) {
  if (auto* def = std::get_if<GraphDef>(&file)) {
    import_into(graph, std::move(*def), arguments);
    return {};
  }
  const Limits limits = limits_from(arguments);
  std::map<std::string, Tensor> params;
  for (const std::string& path : arguments.values(params_option)) params.merge(read_params(path, limits));
  return import_symbol(graph, std::get<Symbol>(file), std::move(params), {.limits = limits}).outputs;
}

GraphDef to_picture(GraphFile file, bool mxboard) {
  if (const auto* symbol = std::get_if<Symbol>(&file)) return to_graph_def(*symbol, {.mxboard = mxboard});
  return std::get<GraphDef>(std::move(file));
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

}  // namespace weft::command
