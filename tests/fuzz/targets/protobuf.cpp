// GraphDef, MetaGraphDef and SavedModel, in binary and in text.
#include <string>
#include <utility>

#include <weft/interchange/tensorflow/format/graph_def_io.hpp>
#include <weft/interchange/tensorflow/format/meta_graph_def_tables.hpp>
#include <weft/interchange/tensorflow/format/tensor_proto.hpp>
#include <weft/io/protobuf/decode.hpp>
#include <weft/io/protobuf/text_parser.hpp>

#include "../support/harness.hpp"
#include "../support/inspection.hpp"

namespace fuzz::protobuf {

weft::MetaGraphDef parse(const std::string& written, bool as_text) {
  // A GraphDef is one level deeper inside a meta graph than it was in its file.
  const weft::Limits deeper{.max_nesting = limits.max_nesting + 1};
  namespace proto = weft::detail::proto;
  const auto& schema = proto::schema_of<weft::MetaGraphDef>();
  return proto::decode<weft::MetaGraphDef>(
      as_text ? proto::TextParser(written, deeper).to_binary(schema) : written, deeper);
}

void write_back(const weft::MetaGraphDef& meta) {
  const std::string binary = weft::serialize(meta);
  require(weft::serialize(parse(binary, false)) == binary, "the binary encoding reads back");
  // Fields without a member may hold anything, so the first text need not be written, or read.
  std::string text;
  if (!succeeds([&] { text = weft::to_text(parse(weft::to_text(meta), true)); })) return;
  require(weft::to_text(parse(text, true)) == text, "the text reads back");
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes = bytes_of(data, size);
  weft::MetaGraphDef meta;
  if (!succeeds([&] { meta = weft::parse_meta_graph_def(bytes, limits); }) &&
      !succeeds([&] { meta.graph_def = weft::parse_graph_def(bytes, limits); }))
    return 0;
  write_back(meta);
  for (const weft::NodeDef& node : meta.graph_def.node) {
    for (const auto& entry : node.attr) {
      if (entry.second.tensor) succeeds([&] { weft::to_tensor(*entry.second.tensor, limits); });
    }
  }
  inspect(std::move(meta.graph_def));
  return 0;
}

}  // namespace fuzz::protobuf
