#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <system_error>
#include <utility>
#include <variant>
#include <vector>

#include <weft/interchange/mxnet/export/export.hpp>
#include <weft/interchange/mxnet/format/params.hpp>
#include <weft/interchange/mxnet/format/symbol_reader.hpp>
#include <weft/interchange/mxnet/format/symbol_writer.hpp>
#include <weft/interchange/onnx/export/export.hpp>
#include <weft/interchange/onnx/format/model_io.hpp>
#include <weft/interchange/tensorflow/export/export.hpp>
#include <weft/interchange/tensorflow/format/graph_def_io.hpp>
#include <weft/interchange/tensorflow/format/graph_index.hpp>
#include <weft/io/atomic_file.hpp>

#include "command.hpp"
#include "graph_file.hpp"
#include "model_file.hpp"
#include "picture.hpp"

namespace weft::command {
namespace {

constexpr Option mxboard_option{"--mxboard", "", "Turn a symbol into NodeDefs exactly as MXBoard does"};

constexpr Option translate_option{"--translate", "", "Write ops that OUT's framework runs, with the weights"};
constexpr Option params_out_option{"--params-out", "FILE", "With --translate, where a symbol's weights go"};
constexpr Option external_data_option{"--external-data", "", "Put an ONNX model's weights in OUT.data"};

bool is_same_file(const std::string& a, const std::string& b) {
  namespace fs = std::filesystem;
  std::error_code absent;
  return fs::equivalent(a, b, absent) ||
         fs::absolute(a).lexically_normal() == fs::absolute(b).lexically_normal();
}

/// Whether each array of the file `params` is one of the symbol's weights, by name and by any stated shape.
bool belongs_to_symbol(const std::string& params, const std::string& symbol, const Limits& limits) try {
  if (!std::filesystem::is_regular_file(params) || !std::filesystem::is_regular_file(symbol)) return false;
  std::map<std::string, std::optional<Dims>> variables;
  for (const Symbol::Node& node : read_symbol(symbol, limits).nodes) {
    if (!detail::is_variable(node)) continue;
    const auto shape = node.attrs.find("__shape__");
    variables[node.name] = shape == node.attrs.end() ? std::nullopt : detail::parse_tuple(shape->second);
  }
  return std::ranges::all_of(read_params(params, limits), [&](const auto& entry) {
    const auto& [name, tensor] = entry;
    if (!name.starts_with("arg:") && !name.starts_with("aux:")) return false;
    const auto found = variables.find(name.substr(4));
    const auto fits = [](Index stated, Index extent) { return stated <= 0 || stated == extent; };
    return found != variables.end() && (!found->second || tensor.shape().empty() ||
                                        std::ranges::equal(*found->second, tensor.shape(), fits));
  });
} catch (const FileError&) {
  return false;
}

/// Where the weights of the symbol `out` go. A file that the caller did not name is replaced only along with
/// its own symbol.
std::string params_path(const std::string& out, const Arguments& arguments) {
  const bool is_named = arguments.has(params_out_option);
  const std::string_view suffix = out.ends_with("-symbol.json") ? "-symbol.json" : ".json";
  std::string path = is_named ? arguments.values(params_out_option).back()
                              : out.substr(0, out.size() - suffix.size()) + ".params";
  std::vector<std::string> kept = arguments.values(params_option);
  kept.insert(kept.end(), arguments.operands.begin(), arguments.operands.end());
  for (const std::string& other : kept) {
    if (is_same_file(other, path)) {
      throw UsageError("the new weights would replace " + detail::excerpt(other) +
                       ": name another file with --params-out");
    }
  }
  std::error_code absent;
  if (!is_named && std::filesystem::exists(path, absent) &&
      !belongs_to_symbol(path, out, limits_from(arguments))) {
    throw UsageError("the new weights would replace " + detail::excerpt(path) +
                     ", which does not belong to " + detail::excerpt(out) +
                     ": name it, or another file, with --params-out");
  }
  return path;
}

void write_translation(const Arguments& arguments, const std::string& extension) {
  const std::string& out = arguments.operands[1];
  if (names_picture(out) || arguments.has(mxboard_option))
    throw UsageError("--translate writes a model to run, so it takes neither a picture's name nor --mxboard");
  if (extension != ".json" && arguments.has(params_out_option))
    throw UsageError(
        "--params-out applies only to symbol JSON: a GraphDef or an ONNX model holds its own weights");
  const std::string params = extension == ".json" ? params_path(out, arguments) : "";
  const Graph graph = in_own_ops(read_graph_file(arguments.operands[0], arguments), arguments);
  if (extension == ".onnx")
    return write_onnx(out, export_onnx(graph), {.external_data = arguments.has(external_data_option)});
  if (extension != ".json") return write_graph_def(out, export_graph_def(graph));
  const ExportedSymbol exported = export_symbol(graph);
  detail::AtomicFile symbol(out);  // opened first, so that a bad OUT leaves the old weights too
  symbol.write(to_text(exported.symbol));
  symbol.sync();
  write_params(params, exported.params);
  symbol.commit();
}

/// Refuses a file of any other format.
template <class Format>
Format& same_format(GraphFile& file, const std::string& path, const char* format, const char* framework) {
  if (auto* held = std::get_if<Format>(&file)) return *held;
  const char* const kinds[]{"a TensorFlow graph", "an MXNet symbol", "an ONNX model"};
  detail::fail<FileError>(path, ": ", kinds[file.index()], " cannot become ", format,
                          " without --translate, since ", framework, "'s ops are different");
}

void convert(const Arguments& arguments) {
  const std::string& in = arguments.operands[0];
  const std::string& out = arguments.operands[1];
  const std::string extension = std::filesystem::path(out).extension().string();
  if (!names_picture(out) && !detail::is_one_of(extension, ".onnx .json .pb .pbtxt")) {
    throw UsageError("OUT must end in .onnx, .json, .pb, .pbtxt, .dot, .mmd, .svg or .html, and " +
                     detail::excerpt(out) + " does not");
  }
  for (const Option& option : {depth_option, passes_option, every_repeat_option}) {
    if (!names_picture(out) && arguments.has(option))
      throw UsageError(std::string(option.name) + " applies only to a picture");
  }
  if (extension != ".onnx" && arguments.has(external_data_option))
    throw UsageError("--external-data applies only to an ONNX model");
  if (arguments.has(translate_option)) return write_translation(arguments, extension);
  if (names_picture(out) && !arguments.has(params_out_option)) return convert_to_picture(arguments);
  for (const Option& option : {params_option, params_out_option, output_option, max_iterations_option,
                               max_nodes_option, max_tensor_bytes_option, max_total_bytes_option}) {
    if (arguments.has(option)) throw UsageError(std::string(option.name) + " needs --translate");
  }
  for (const Option& option : {shape_option, mxboard_option}) {
    if (extension == ".json" && arguments.has(option))
      throw UsageError(std::string(option.name) + " does not apply to symbol JSON");
    if (extension == ".onnx" && arguments.has(option))
      throw UsageError(std::string(option.name) + " does not apply to a copy of an ONNX model");
  }
  GraphFile file = extension == ".onnx" ? read_graph_file(in, arguments) : read_graph_alone(in, arguments);
  if (arguments.has(mxboard_option) && !std::holds_alternative<Symbol>(file))
    throw UsageError("--mxboard applies only to an MXNet symbol");
  if (extension == ".json") return write_symbol(out, same_format<Symbol>(file, in, "symbol JSON", "MXNet"));
  if (extension == ".onnx") {
    return write_onnx(out, std::move(same_format<OnnxModel>(file, in, "an ONNX model", "ONNX")),
                      {.external_data = arguments.has(external_data_option)});
  }
  write_graph_def(out, to_picture(std::move(file), arguments, arguments.has(shape_option),
                                  arguments.has(mxboard_option)));
}

}  // namespace

Command convert_command() {
  return {
      .name = "convert",
      .operands = {"IN", "OUT"},
      .summary = "Write a graph in another format",
      .details =
          "OUT ends in .onnx, .json (MXNet symbol), .pb or .pbtxt (GraphDef), or names a picture:\n"
          ".dot (Graphviz), .mmd (Mermaid), .svg, or .html (a page to explore). The last two need Graphviz.\n"
          "Passes need the weights and the inputs' shapes. A page has them whenever it can.\n"
          "A symbol or an ONNX model written as a GraphDef is only for viewers: its ops stay its own.\n"
          "With --translate, OUT is a model that its framework runs, for inputs of the given shapes.\n"
          "A graph written as NAME-symbol.json then gets its weights in NAME.params.",
      .options = {depth_option, passes_option, every_repeat_option, mxboard_option, shape_option,
                  translate_option, params_option, params_out_option, external_data_option, output_option,
                  max_iterations_option, max_nesting_option, max_nodes_option, max_tensor_bytes_option,
                  max_total_bytes_option},
      .run = convert};
}

}  // namespace weft::command
