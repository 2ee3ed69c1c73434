#include <filesystem>
#include <map>
#include <string>
#include <system_error>
#include <utility>
#include <variant>
#include <vector>

#include <weft/interchange/mxnet/format/params.hpp>
#include <weft/interchange/mxnet/import/import.hpp>
#include <weft/interchange/onnx/import/import.hpp>
#include <weft/interchange/tensorflow/format/checkpoint.hpp>
#include <weft/interchange/tensorflow/import/import.hpp>
#include <weft/interchange/translate.hpp>
#ifdef WEFT_HAS_ZLIB
#include <weft/zlib.hpp>
#endif

#include "model_file.hpp"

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

std::vector<Value> import_model(Graph& graph, GraphFile file, const Arguments& arguments) {
  if (auto* def = std::get_if<GraphDef>(&file)) {
    import_into(graph, std::move(*def), arguments);
    return {};
  }
  const Limits limits = limits_from(arguments);
  if (auto* model = std::get_if<OnnxModel>(&file)) {
    if (arguments.has(params_option))
      throw UsageError("--params does not apply to an ONNX model, which holds its weights");
    return import_onnx(graph, std::move(*model), {.limits = limits}).outputs;
  }
  std::map<std::string, Tensor> params;
  for (const std::string& path : arguments.values(params_option)) params.merge(read_params(path, limits));
  return import_symbol(graph, std::get<Symbol>(file), std::move(params), {.limits = limits}).outputs;
}

Graph in_own_ops(GraphFile file, const Arguments& arguments) try {
  Graph graph;
  TranslateOptions options{.shapes = given_shapes(arguments), .limits = limits_from(arguments)};
  const std::vector<Value> heads = import_model(graph, std::move(file), arguments);
  for (const std::string& name : arguments.values(output_option)) options.outputs.push_back(graph[name]);
  if (options.outputs.empty()) options.outputs = heads;
  return translate(graph, options);
} catch (const detail::UnshapedInput& error) {
  detail::fail<ValueError>(error.what(), ": give --shape or --params");
}

}  // namespace weft::command
