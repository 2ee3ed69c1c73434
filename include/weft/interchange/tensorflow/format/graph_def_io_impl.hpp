#pragma once

#include <system_error>

#include <weft/interchange/tensorflow/format/event_files.hpp>
#include <weft/interchange/tensorflow/format/graph_def_io.hpp>
#include <weft/interchange/tensorflow/format/meta_graph_def_tables.hpp>
#include <weft/interchange/tensorflow/format/saved_model.hpp>
#include <weft/io/file.hpp>
#include <weft/io/file_kind.hpp>
#include <weft/io/protobuf/decode.hpp>
#include <weft/io/protobuf/encode.hpp>
#include <weft/io/protobuf/text_parser.hpp>
#include <weft/io/protobuf/text_printer.hpp>

namespace weft {

namespace detail {

template <class Message>
Message parse_message(std::string_view bytes, bool as_text, const Limits& limits) {
  if (!as_text) return proto::decode<Message>(bytes, limits);
  return proto::decode<Message>(proto::TextParser(bytes, limits).to_binary(proto::schema_of<Message>()),
                                limits);
}

/// Lets the graph know its saver even when it is taken out of the meta graph.
WEFT_SHARED inline MetaGraphDef with_saver(MetaGraphDef meta) {
  meta.graph_def.loading.restore_op = meta.saver_def.restore_op_name;
  return meta;
}

/// A lone GraphDef comes back inside a MetaGraphDef, unless `meta_only` forbids it.
WEFT_SHARED inline MetaGraphDef parse_any_graph(std::string_view bytes, bool meta_only,
                                                const Limits& limits) {
  if (is_json(bytes))
    fail<FileError>("line 1: this is JSON, not protobuf; read_symbol reads an MXNet symbol");
  refuse_other_formats(bytes);
  const bool as_text = is_text(bytes);
  const GraphMessage kind = as_text ? text_message_kind(bytes) : binary_message_kind(bytes);
  if (kind == GraphMessage::saved_model)
    return with_saver(
        saved_model::served_graph(parse_message<proto::SavedModel>(bytes, as_text, limits).meta_graphs));
  if (kind == GraphMessage::meta_graph_def)
    return with_saver(parse_message<MetaGraphDef>(bytes, as_text, limits));
  if (meta_only && !bytes.empty()) {
    try {
      return parse_message<MetaGraphDef>(bytes, as_text, limits);  // its graph may be empty
    } catch (const FileError& error) {
      fail<FileError>(error.what(), " (if this is a plain GraphDef, read_graph_def reads it)");
    }
  }
  return {.graph_def = parse_message<GraphDef>(bytes, as_text, limits)};
}

WEFT_SHARED MetaGraphDef parse_graph_file(std::string_view bytes, bool meta_only, const Limits& limits) {
  MetaGraphDef meta = parse_any_graph(bytes, meta_only, limits);
  const GraphDef& graph = meta.graph_def;
  if (!meta_only && graph.node.empty() && graph.library.function.empty() &&
      !graph.versions.unknown_fields.message_was_read) {
    fail<FileError>("offset ", bytes.size(), ": the file ends without a graph");
  }
  for (const NodeDef& node : graph.node) {
    if (!node.name.empty() || !node.op.empty()) continue;
    fail<FileError>("node ", &node - graph.node.data(),
                    " has neither a name nor an op: the file is corrupt or of another format");
  }
  return meta;
}

WEFT_SHARED inline MetaGraphDef read_any_graph(std::filesystem::path path, bool meta_only,
                                               const Limits& limits) {
  std::error_code ignored;
  for (const char* name : {"saved_model.pb", "saved_model.pbtxt"}) {
    if (std::filesystem::exists(path / name, ignored)) path /= name;
  }
  if (!is_log(path)) {
    const std::string bytes = read_file(path);
    return naming_file(path, [&] { return parse_graph_file(bytes, meta_only, limits); });
  }
  const LoggedGraph logged = find_logged_graph(path, meta_only, limits);
  return naming_file(logged.place, [&] {
    return logged.is_meta ? with_saver(proto::decode<MetaGraphDef>(logged.bytes, limits))
                          : MetaGraphDef{.graph_def = proto::decode<GraphDef>(logged.bytes, limits)};
  });
}

}  // namespace detail

WEFT_SHARED GraphDef parse_graph_def(std::string_view bytes, const Limits& limits) {
  return detail::parse_any_graph(bytes, false, limits).graph_def;
}

WEFT_SHARED MetaGraphDef parse_meta_graph_def(std::string_view bytes, const Limits& limits) {
  return detail::parse_any_graph(bytes, true, limits);
}

WEFT_SHARED GraphDef read_graph_def(const std::filesystem::path& path, const Limits& limits) {
  return detail::read_any_graph(path, false, limits).graph_def;
}

WEFT_SHARED MetaGraphDef read_meta_graph_def(const std::filesystem::path& path, const Limits& limits) {
  return detail::read_any_graph(path, true, limits);
}

WEFT_SHARED std::string serialize(const GraphDef& document) { return detail::proto::encode(document); }

WEFT_SHARED std::string serialize(const MetaGraphDef& document) { return detail::proto::encode(document); }

WEFT_SHARED std::string to_text(const GraphDef& document) {
  return detail::proto::TextPrinter().to_text(serialize(document), detail::proto::schema_of<GraphDef>());
}

WEFT_SHARED std::string to_text(const MetaGraphDef& document) {
  return detail::proto::TextPrinter().to_text(serialize(document), detail::proto::schema_of<MetaGraphDef>());
}

WEFT_SHARED void write_graph_def(const std::filesystem::path& path, const GraphDef& graph) {
  detail::write_file(path, path.extension() == ".pbtxt" ? to_text(graph) : serialize(graph));
}

WEFT_SHARED void write_meta_graph_def(const std::filesystem::path& path, const MetaGraphDef& meta_graph) {
  detail::write_file(path, path.extension() == ".pbtxt" ? to_text(meta_graph) : serialize(meta_graph));
}

}  // namespace weft
