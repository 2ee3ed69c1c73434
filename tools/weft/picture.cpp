#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <weft/draw/node_defs.hpp>
#include <weft/interchange/onnx/format/model_io.hpp>
#include <weft/session/session.hpp>

#include "graph_file.hpp"
#include "model_file.hpp"
#include "picture.hpp"

namespace weft::command {
namespace {

/// The passes of a run on inputs of the given shapes. Nothing runs, and the inputs take no memory.
Explanation planned_passes(GraphFile file, const Arguments& arguments) {
  if (auto* model = std::get_if<OnnxModel>(&file))
    detail::onnx::read_external_data(*model, arguments.operands[0], limits_from(arguments));
  const Graph own = in_own_ops(std::move(file), arguments);
  static constexpr Index zero = 0;
  std::vector<Feed> feeds;
  for (int position = 0; const detail::NodeRecord& node : builder_of(own).nodes) {
    if (node.info->kind == detail::Kind::input && !node.value) {
      const detail::Strided zeros{reinterpret_cast<std::byte*>(const_cast<Index*>(&zero)), node.dtype,
                                  *node.shape, Dims::filled(node.shape->size(), 0)};
      feeds.emplace_back(Value(builder_of(own), position), detail::Resident{zeros});
    }
    ++position;
  }
  const std::vector<Value> results = own.outputs();
  Session session(own);
  return explain(session, feeds, std::vector<NodeRef>(results.begin(), results.end()));
}

}  // namespace

bool names_picture(const std::string& path) {
  return detail::is_one_of(std::filesystem::path(path).extension().string(), ".dot .mmd .svg .html");
}

PictureOptions picture_options(const Arguments& arguments) {
  return {
      .depth = arguments.has(depth_option) ? static_cast<int>(arguments.numbers.at(depth_option.name)) : 0,
      .fold_repeats = !arguments.has(every_repeat_option)};
}

void draw_file(GraphFile file, const std::string& out, detail::Subject subject, const Arguments& arguments) {
  subject.symbol = std::get_if<Symbol>(&file);
  const GraphDef graph =
      to_picture(subject.symbol != nullptr ? GraphFile(*subject.symbol) : std::move(file), arguments, true);
  subject.graph_def = &graph;
  detail::write_picture_of(out, subject, picture_options(arguments));
}

void convert_to_picture(const Arguments& arguments) {
  const std::string& out = arguments.operands[1];
  const bool is_page = out.ends_with(".html");
  const bool needs_passes =
      arguments.has(passes_option) || arguments.has(params_option) || arguments.has(output_option);
  if (needs_passes && !is_page && !arguments.has(passes_option))
    throw UsageError("--params and --output need --passes, or a page");
  GraphFile file = read_graph_alone(arguments.operands[0], arguments);
  detail::Subject subject;
  std::optional<Explanation> passes;
  std::string excuse;
  try {
    if (needs_passes || is_page) subject.passes = &passes.emplace(planned_passes(file, arguments));
  } catch (const Error& error) {
    if (needs_passes) throw;
    subject.why_no_passes = excuse = detail::text("There are no passes to show: ", error.what());
  }
  if (arguments.has(passes_option) && !is_page)
    return write_picture(out, *passes, picture_options(arguments));
  draw_file(std::move(file), out, subject, arguments);
}

}  // namespace weft::command
