// An ONNX model, and after a separator its external data: read, written back, drawn, imported and run.
#include <map>
#include <string>
#include <utility>

#include <weft/interchange/onnx/format/model_io.hpp>
#include <weft/interchange/onnx/format/traversal.hpp>
#include <weft/interchange/onnx/import/import.hpp>

#include "../support/containers.hpp"
#include "../support/harness.hpp"
#include "../support/inspection.hpp"
#include "../support/running.hpp"

namespace fuzz::onnx {

/// Zeros for each small input. An open extent is 2.
std::map<std::string, weft::Tensor> feeds_for(const weft::Graph& graph, const weft::ImportedOnnx& imported) {
  std::map<std::string, weft::Tensor> feeds;
  for (const weft::Value input : imported.inputs) {
    const weft::Node node = graph.node(input);
    weft::Shape shape = node.shape.value_or(weft::Shape{2});
    for (weft::Index& extent : shape) extent = extent < 0 ? 2 : extent;
    if (weft::detail::element_count(shape) <= 1024) feeds[node.name] = weft::Tensor(node.dtype, shape);
  }
  return feeds;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view all = bytes_of(data, size);
  const std::string_view bytes = all.substr(0, all.find(separator));
  weft::OnnxModel model;
  if (!succeeds([&] { model = weft::parse_onnx(bytes, limits); })) return 0;
  const std::string written = weft::serialize(model);
  require(weft::serialize(weft::parse_onnx(written, limits)) == written, "the encoding reads back");
  const auto path = scratch_file("m", bytes);
  require(weft::serialize(weft::detail::onnx::read_without_external_data(path, limits)) == written,
          "a file reads as its bytes do");
  inspect(model);
  scratch_file("m.data", all.substr(std::min(all.size(), bytes.size() + separator.size())));
  succeeds([&] { model = weft::read_onnx(path, limits); });
  weft::detail::onnx::for_each_tensor(
      model, [](const weft::OnnxTensor& tensor) { succeeds([&] { weft::to_tensor(tensor); }); });
  succeeds([&] {
    weft::Graph graph;
    const weft::ImportedOnnx imported = import_onnx(graph, std::move(model), {.limits = limits});
    run(graph, feeds_for(graph, imported));
  });
  return 0;
}

}  // namespace fuzz::onnx
