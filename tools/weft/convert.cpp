#include <filesystem>
#include <string>
#include <system_error>
#include <utility>
#include <variant>

#include <weft/formats/dot.hpp>
#include <weft/formats/graph_def_io.hpp>
#include <weft/formats/params.hpp>
#include <weft/formats/symbol_writer.hpp>

#include "command.hpp"
#include "model_file.hpp"
#include "runtime/translation.hpp"

namespace weft::command {
namespace {

constexpr Option mxboard_option{"--mxboard", "", "Turn a symbol into NodeDefs exactly as MXBoard does"};

constexpr Option translate_option{"--translate", "", "Write ops that OUT's framework runs, with the weights"};
constexpr Option output_option{"--output", "NAME", "With --translate, a result to keep; may repeat"};

/// Where the weights of the symbol `out` go.
std::string params_beside(const std::string& out, const Arguments& arguments) {
  const std::string_view suffix = out.ends_with("-symbol.json") ? "-symbol.json" : ".json";
  std::string path = out.substr(0, out.size() - suffix.size()) + ".params";
  for (const std::string& input : arguments.values(params_option)) {
    if (std::error_code absent; std::filesystem::equivalent(input, path, absent))
      throw UsageError("the new weights would replace " + detail::excerpt(input) + ": choose another OUT");
  }
  return path;
}

void translate(const Arguments& arguments, const std::string& extension) {
  const std::string& out = arguments.operands[1];
  if (extension == ".dot" || arguments.has(mxboard_option))
    throw UsageError("--translate writes a model to run, so it takes neither .dot nor --mxboard");
  Graph graph;
  Cut cut{given_shapes(arguments), {}, limits_from(arguments)};
  const std::vector<Value> heads =
      import_model(graph, read_graph_file(arguments.operands[0], arguments), arguments);
  for (const std::string& name : arguments.values(output_option)) cut.outputs.push_back(graph[name]);
  if (cut.outputs.empty()) cut.outputs = heads.empty() ? graph.outputs() : heads;
  if (extension != ".json") return write_graph_def(out, translate_to_graph_def(graph, cut));
  const ExportedSymbol exported = translate_to_symbol(graph, cut);
  detail::AtomicFile symbol(out);  // opened first, so that a bad OUT leaves the old weights too
  symbol.write(to_text(exported.symbol));
  write_params(params_beside(out, arguments), exported.params);
  symbol.commit();
}

void convert(const Arguments& arguments) {
  const std::string& in = arguments.operands[0];
  const std::string& out = arguments.operands[1];
  const std::string extension = std::filesystem::path(out).extension().string();
  if (!detail::is_one_of(extension, ".json .pb .pbtxt .dot")) {
    throw UsageError("OUT must end in .json, .pb, .pbtxt or .dot, and " + detail::excerpt(out) + " does not");
  }
  if (arguments.has(translate_option)) return translate(arguments, extension);
  for (const Option& option : {params_option, output_option, max_iterations_option, max_nodes_option,
                               max_tensor_bytes_option, max_total_bytes_option}) {
    if (arguments.has(option)) throw UsageError(std::string(option.name) + " needs --translate");
  }
  for (const Option& option : {shape_option, mxboard_option}) {
    if (extension == ".json" && arguments.has(option))
      throw UsageError(std::string(option.name) + " does not apply to symbol JSON");
  }
  GraphFile file = read_graph_file(in, arguments);
  if (arguments.has(mxboard_option) && !std::holds_alternative<Symbol>(file))
    throw UsageError("--mxboard applies only to an MXNet symbol");
  if (extension == ".json") {
    if (!std::holds_alternative<Symbol>(file)) {
      detail::fail<FileError>(in,
                              ": a TensorFlow graph cannot become symbol JSON without --translate, since "
                              "MXNet's ops are different");
    }
    return write_symbol(out, std::get<Symbol>(file));
  }
  GraphDef graph = to_picture(std::move(file), arguments.has(mxboard_option));
  if (extension == ".dot" || arguments.has(shape_option)) add_shapes(graph, arguments);
  if (extension == ".dot") return write_dot(out, graph);
  write_graph_def(out, graph);
}

}  // namespace

Command convert_command() {
  return {.name = "convert",
          .operands = {"IN", "OUT"},
          .summary = "Write a graph in another format",
          .details =
              "OUT ends in .json (MXNet symbol), .pb or .pbtxt (GraphDef), or .dot (Graphviz).\n"
              "A symbol written as a GraphDef is a picture: its ops stay MXNet's.\n"
              "With --translate it is a frozen graph that TensorFlow runs, for inputs of the given shapes.\n"
              "A graph written as NAME-symbol.json then gets its weights in NAME.params.",
          .options = {mxboard_option, shape_option, translate_option, params_option, output_option,
                      max_iterations_option, max_nesting_option, max_nodes_option, max_tensor_bytes_option,
                      max_total_bytes_option},
          .run = convert};
}

}  // namespace weft::command
