#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include <weft/core/limits.hpp>
#include <weft/interchange/onnx/format/elements.hpp>
#include <weft/interchange/onnx/format/traversal.hpp>
#include <weft/io/atomic_file.hpp>
#include <weft/io/strings.hpp>

// Tensors whose elements are in files beside the model.
namespace weft::detail::onnx {

inline const std::string* find_entry(const std::vector<OnnxEntry>& entries, std::string_view key) {
  for (const OnnxEntry& entry : entries) {
    if (entry.key == key) return &entry.value;
  }
  return nullptr;
}

/// Checks every tensor's place before it reads any.
class ExternalDataReader {
 public:
  WEFT_SHARED ExternalDataReader(const std::filesystem::path& model_path, const Limits& limits)
      : model_path_(model_path), limits_(limits) {}

  WEFT_SHARED void read_into(OnnxModel& model) {
    for_each_tensor(model, [&](OnnxTensor& tensor) {
      if (is_external(tensor)) locate(tensor);
    });
    for (const auto& [path, pieces] : files_) {
      File file(path);
      for (const Piece& piece : pieces) read(file, piece);
    }
  }

 private:
  struct Piece {
    OnnxTensor* tensor;
    std::uint64_t offset;
    std::uint64_t size;
  };

  template <class... Parts>
  [[noreturn]] static void refuse(const OnnxTensor& tensor, const Parts&... parts) {
    fail<FileError>("the external data of ", excerpt(tensor.name), ' ', parts...);
  }

  static std::optional<std::uint64_t> number(const OnnxTensor& tensor, std::string_view key) {
    const std::string* digits = find_entry(tensor.external_data, key);
    if (digits == nullptr) return std::nullopt;
    const auto value = parse_number<std::uint64_t>(*digits);
    if (!value) refuse(tensor, "has the ", key, ' ', excerpt(*digits), ", which is not a count of bytes");
    return value;
  }

  static bool leaves_its_folder(const std::filesystem::path& relative) {
    return relative.empty() || relative.has_root_path() || *relative.lexically_normal().begin() == "..";
  }

  /// A link may lead elsewhere in the model's folder. If the model is itself a link, as in Hugging Face's
  /// cache, it may also lead to a neighbour of the model's real file.
  WEFT_SHARED std::filesystem::path resolve(const OnnxTensor& tensor) const {
    namespace fs = std::filesystem;
    const std::string* location = find_entry(tensor.external_data, "location");
    if (location == nullptr || location->empty()) refuse(tensor, "names no file");
    const std::string place = "is in " + excerpt(*location);
    if (location->find('\0') != std::string::npos || leaves_its_folder(*location))
      refuse(tensor, place, ", which is outside the model's folder");
    std::error_code error;
    const fs::path folder = fs::canonical(fs::absolute(model_path_, error).parent_path(), error);
    const fs::path file = error ? fs::path() : fs::canonical(folder / *location, error);
    if (error) refuse(tensor, place, ", which cannot be opened: ", error.message());
    if (leaves_its_folder(file.lexically_relative(folder)) &&
        file.parent_path() != fs::canonical(model_path_, error).parent_path()) {
      refuse(tensor, place, ", a link that leads outside the model's folder");
    }
    if (!fs::is_regular_file(file, error)) refuse(tensor, place, ", which is not a regular file");
    return file;
  }

  WEFT_SHARED void locate(OnnxTensor& tensor) {
    const std::filesystem::path file = resolve(tensor);
    std::error_code error;
    const std::uint64_t file_size = std::filesystem::file_size(file, error);
    if (error) refuse(tensor, "cannot be read: ", error.message());
    const std::uint64_t offset = number(tensor, "offset").value_or(0);
    const std::uint64_t left = file_size - (std::min)(offset, file_size);
    const std::optional<std::uint64_t> declared = declared_bytes(tensor);
    const std::uint64_t length = number(tensor, "length").value_or(0);
    const std::uint64_t size = length > 0 ? length : declared.value_or(left);
    if (declared && size != *declared)
      refuse(tensor, "has ", size, " bytes, but its type and shape take ", *declared);
    if (size > left) {
      refuse(tensor, "takes ", size, " bytes from offset ", offset, ", but ",
             excerpt(*find_entry(tensor.external_data, "location")), " has ", file_size,
             ": it is cut short, or a Git LFS pointer");
    }
    std::vector<Piece>& pieces = files_[file];
    if (pieces.empty()) bytes_in_files_ += file_size;
    pieces.push_back({&tensor, offset, size});
    bytes_named_ += size;
    if (bytes_named_ > bytes_in_files_ && bytes_named_ - bytes_in_files_ > limits_.max_tensor_bytes) {
      refuse(tensor, "and of others repeats the same bytes, by more than the ", limits_.max_tensor_bytes,
             " allowed (Limits::max_tensor_bytes)");
    }
  }

  static void read(File& file, const Piece& piece) {
    OnnxTensor& tensor = *piece.tensor;
    tensor.raw_data.assign(static_cast<std::size_t>(piece.size), '\0');
    if (piece.size > 0) file.move_to(piece.offset);
    if (file.read(tensor.raw_data.data(), tensor.raw_data.size()) < piece.size)
      refuse(tensor, "is cut short");
    tensor.external_data.clear();
    tensor.data_location = 0;
  }

  std::filesystem::path model_path_;
  Limits limits_;
  std::map<std::filesystem::path, std::vector<Piece>> files_;
  std::uint64_t bytes_in_files_ = 0;
  std::uint64_t bytes_named_ = 0;
};

/// Moves the elements of all but small tensors, which shape inference may need, to `file`.
WEFT_SHARED inline void write_external_data(OnnxModel& model, AtomicFile& file, const std::string& location) {
  constexpr std::uint64_t smallest = 1024;
  std::uint64_t offset = 0;
  for_each_tensor(model, [&](OnnxTensor& tensor) {
    if (declared_bytes(tensor).value_or(0) < smallest) return;
    const std::string bytes = tensor.raw_data.empty() ? listed_bytes(tensor) : std::move(tensor.raw_data);
    const std::uint64_t step =
        bytes.size() >= 1 << 20 ? 1 << 16 : alignment;  // for readers that map the file
    const std::string padding(static_cast<std::size_t>((step - offset % step) % step), '\0');
    file.write(padding);
    file.write(bytes);
    offset += padding.size();
    tensor = {
        .dims = std::move(tensor.dims),
        .data_type = tensor.data_type,
        .name = std::move(tensor.name),
        .external_data = {{"location", location}, {"offset", text(offset)}, {"length", text(bytes.size())}},
        .data_location = 1,
        .unknown_fields = {.bytes = std::move(tensor.unknown_fields.bytes)}};
    offset += bytes.size();
  });
}

}  // namespace weft::detail::onnx
