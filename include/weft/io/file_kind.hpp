#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string_view>

#include <weft/io/protobuf/text_lexer.hpp>
#include <weft/io/protobuf/wire.hpp>
#include <weft/io/strings.hpp>

// Tells graph files apart by their content, since their names are not to be trusted.
namespace weft::detail {

enum class GraphMessage : std::uint8_t { graph_def, meta_graph_def, saved_model };

/// A binary graph has control bytes among its tags, and never starts with a letter or a comment.
inline bool is_text(std::string_view bytes) {
  bytes = without_byte_order_mark(bytes);
  if (!bytes.empty() && (is_ascii_letter(bytes[0]) || bytes[0] == '#')) return true;
  return std::none_of(bytes.begin(), bytes.end(),
                      [](char c) { return static_cast<unsigned char>(c) < 0x20 && !is_ascii_space(c); });
}

inline bool is_json(std::string_view bytes) {
  const std::string_view content = trimmed(without_byte_order_mark(bytes));
  return content.find_first_of("{[/") == 0 && is_text(bytes);
}

/// The length of a header, and then the header, a JSON object.
inline bool is_safetensors(std::string_view bytes) {
  std::uint64_t size = 0;
  if (bytes.size() <= sizeof size || bytes[sizeof size] != '{') return false;
  std::memcpy(&size, bytes.data(), sizeof size);
  return size >= 2 && size <= bytes.size() - sizeof size;
}

/// An ONNX model starts with a version, as a SavedModel does, but has its graph in field 7. The bytes may end
/// anywhere after that field's tag.
inline bool is_onnx(std::string_view bytes) {
  if (!bytes.starts_with('\x08')) return false;
  try {
    for (proto::Reader model(bytes); !model.done();) {
      const proto::Tag tag = model.tag();
      if (tag.number == 7) return tag.wire == proto::Wire::delimited;
      model.skip(tag);
    }
    return false;
  } catch (const FileError&) {
    return false;
  }
}

/// What a file is, if it is of a kind that is often taken for a graph. Otherwise empty.
inline std::string_view other_format(std::string_view bytes) {
  if (bytes.starts_with("PK\3\4")) return "a zip archive. Save a Keras model with model.export";
  if (bytes.starts_with("\x89HDF\r\n\x1A\n")) return "an HDF5 file. Save a Keras model with model.export";
  if (bytes.starts_with("\x93NUMPY")) return "a .npy file, which holds an array";
  if (bytes.starts_with({"\x12\1\0\0\0\0\0\0", 8})) return "MXNet's .params file, which holds only weights";
  if (is_safetensors(bytes)) return "a safetensors file, which holds only weights";
  if (is_onnx(bytes)) return "an ONNX model, which read_onnx reads";
  if (bytes.starts_with("version https://git-lfs"))
    return "a Git LFS pointer. Fetch the file itself with git lfs pull";
  if (bytes.size() > 8 && bytes.substr(2).starts_with({"\0\0ORTM", 6}))
    return "ONNX Runtime's own .ort format, which weft does not read";
  if (bytes.size() > 8 && bytes.substr(2).starts_with({"\0\0TFL3", 6}))
    return "a TensorFlow Lite model, which weft does not read";
  if (bytes.starts_with("GGUF")) return "a GGUF file, which weft does not read";
  return {};
}

inline void refuse_other_formats(std::string_view bytes) {
  if (const std::string_view format = other_format(bytes); !format.empty())
    fail<FileError>("offset 0: not a graph: this is ", format);
}

inline GraphMessage text_message_kind(std::string_view text) {
  const std::string_view first = proto::Lexer(text).word();
  if (is_one_of(first, "saved_model_schema_version meta_graphs")) return GraphMessage::saved_model;
  const bool is_meta =
      is_one_of(first, "meta_info_def graph_def saver_def collection_def signature_def asset_file_def");
  return is_meta ? GraphMessage::meta_graph_def : GraphMessage::graph_def;
}

/// A SavedModel starts with its version. The other two differ in field 2: a GraphDef has its library there,
/// and a MetaGraphDef its graph. A graph shows by its versions (field 4), or by a first node that has an op's
/// name.
inline GraphMessage binary_message_kind(std::string_view bytes) {
  if (bytes.starts_with('\x08')) return GraphMessage::saved_model;
  proto::Reader second(bytes);
  if (!enter_field(second, 2)) return GraphMessage::graph_def;
  proto::Reader op = second;
  const bool has_op = enter_field(op, 1) && enter_field(op, 2) && !op.rest().starts_with('\n');
  return has_op || enter_field(second, 4) ? GraphMessage::meta_graph_def : GraphMessage::graph_def;
}

}  // namespace weft::detail
