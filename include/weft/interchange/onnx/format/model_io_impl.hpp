#pragma once

#include <system_error>

#include <weft/interchange/onnx/format/external_data.hpp>
#include <weft/interchange/onnx/format/model_io.hpp>
#include <weft/interchange/onnx/format/model_tables.hpp>
#include <weft/interchange/onnx/format/tensors_impl.hpp>
#include <weft/io/file.hpp>
#include <weft/io/file_kind.hpp>
#include <weft/io/protobuf/encode.hpp>
#include <weft/io/protobuf/file_decoder.hpp>

namespace weft {
namespace detail::onnx {

/// What bytes that do not start as an ONNX model are, if that can be told.
WEFT_SHARED inline std::string_view what_else(std::string_view bytes) {
  if (bytes.starts_with("PK\3\4")) return "a zip archive. Save a PyTorch model with torch.onnx.export";
  if (const std::string_view format = other_format(bytes); !format.empty()) return format;
  if (is_json(bytes)) return "JSON; read_symbol reads an MXNet symbol";
  if (is_text(bytes)) return "text, and weft reads ONNX's binary form";
  if (bytes.starts_with('\n')) return "protobuf of another kind; read_graph_def reads TensorFlow's graphs";
  return {};
}

/// A file that is cut between two fields still decodes. The opsets follow the graph.
inline void check_complete(const OnnxModel& model) {
  if (!model.graph.unknown_fields.message_was_read)
    fail<FileError>("the model has no graph: the file is cut short or of another format");
  if (model.ir_version >= 3 && model.opset_import.empty())
    fail<FileError>("the model names no opset: the file is cut short or corrupt");
}

/// Nothing if the file is a pipe or is not sound.
WEFT_SHARED inline std::optional<OnnxModel> read_in_parts(const std::filesystem::path& path,
                                                          const Limits& limits) {
  std::error_code no_size;
  const std::uint64_t size = std::filesystem::file_size(path, no_size);
  if (no_size) return std::nullopt;
  try {
    OnnxModel model;
    proto::FileDecoder(path, limits, proto::Syntax::proto2)
        .read_message(size, proto::schema_of<OnnxModel>(), &model);
    check_complete(model);
    return model;
  } catch (const FileError&) {
    return std::nullopt;
  }
}

WEFT_SHARED OnnxModel read_without_external_data(const std::filesystem::path& path, const Limits& limits) {
  if (std::optional<OnnxModel> model = read_in_parts(path, limits)) return std::move(*model);
  const std::string bytes = read_file(path);  // all of it tells best what is wrong
  return naming_file(path, [&] { return parse_onnx(bytes, limits); });
}

WEFT_SHARED void read_external_data(OnnxModel& model, const std::filesystem::path& path,
                                    const Limits& limits) {
  naming_file(path, [&] { ExternalDataReader(path, limits).read_into(model); });
}

/// Whether the weights leave too little of protobuf's 2 GiB for the rest.
WEFT_SHARED inline bool needs_external_data(const OnnxModel& model) {
  std::uint64_t total = 0;
  for_each_tensor(model, [&](const OnnxTensor& tensor) { total += declared_bytes(tensor).value_or(0); });
  return total > proto::max_message_bytes - (std::uint64_t{64} << 20);
}

}  // namespace detail::onnx

WEFT_SHARED OnnxModel parse_onnx(std::string_view bytes, const Limits& limits) {
  if (bytes.empty()) detail::fail<FileError>("offset 0: there are no bytes");
  try {
    auto model = detail::proto::decode<OnnxModel>(bytes, limits, detail::proto::Syntax::proto2);
    detail::onnx::check_complete(model);
    return model;
  } catch (const FileError&) {
    const std::string_view other = detail::is_onnx(bytes) ? "" : detail::onnx::what_else(bytes);
    if (other.empty()) throw;
    detail::fail<FileError>("offset 0: not an ONNX model: this is ", other);
  }
}

WEFT_SHARED OnnxModel read_onnx(const std::filesystem::path& path, const Limits& limits) {
  OnnxModel model = detail::onnx::read_without_external_data(path, limits);
  detail::onnx::read_external_data(model, path, limits);
  return model;
}

WEFT_SHARED std::string serialize(const OnnxModel& model) { return detail::proto::encode(model); }

WEFT_SHARED void write_onnx(const std::filesystem::path& path, OnnxModel model,
                            const OnnxWriteOptions& options) {
  namespace onnx = detail::onnx;
  onnx::for_each_tensor(model, [](const OnnxTensor& tensor) {
    if (!onnx::is_external(tensor)) return;
    detail::fail<ValueError>("write_onnx: ", onnx::mention(tensor),
                             " is in another file, which read_onnx would have read");
  });
  detail::AtomicFile file(path);
  std::optional<detail::AtomicFile> data_file;
  if (options.external_data || onnx::needs_external_data(model)) {
    const std::string location = path.filename().string() + ".data";
    onnx::write_external_data(model, data_file.emplace(path.parent_path() / location), location);
  }
  detail::proto::Encoder encoder;
  std::size_t weight_bytes = 0;
  onnx::for_each_tensor(model, [&](const OnnxTensor& tensor) { weight_bytes += tensor.raw_data.size(); });
  encoder.reserve(weight_bytes);
  encoder.write_message(detail::proto::schema_of<OnnxModel>(), &model);
  file.write(encoder.bytes());
  if (data_file) {
    file.sync();
    data_file->commit();
  }
  file.commit();
}

}  // namespace weft
