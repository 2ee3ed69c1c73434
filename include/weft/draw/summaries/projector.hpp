#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <iomanip>
#include <list>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include <weft/draw/summaries/embedding_text.hpp>
#include <weft/draw/summaries/images.hpp>
#include <weft/interchange/tensorflow/format/plugin_tables.hpp>
#include <weft/io/checksums.hpp>
#include <weft/io/file.hpp>
#include <weft/io/protobuf/decode.hpp>
#include <weft/io/protobuf/encode.hpp>
#include <weft/io/protobuf/text_parser.hpp>
#include <weft/io/protobuf/text_printer.hpp>

// TensorBoard's projector reads no events. Each embedding has a folder of files in the log directory, and
// projector_config.pbtxt lists them all.
namespace weft::detail {

struct EmbeddingFiles {
  std::string folder{};
  proto::EmbeddingInfo entry{};
  std::map<std::string, std::string> contents{};  ///< by path from the log directory
};

/// The projector puts the name in a URL as it is, so what has a meaning there becomes `\xNN`.
WEFT_SHARED inline std::string embedding_name(std::string_view tag) {
  std::string name;
  for (const char c : tag) {
    if (std::string_view("#%&+\\").find(c) == std::string_view::npos) {
      name += c;
    } else {
      append_hex(name += "\\x", static_cast<unsigned char>(c), 2);
    }
  }
  return printable(name);
}

/// The images of all points in one picture. The projector needs as many rows as columns.
WEFT_SHARED inline Bitmap sprite_of(const ImageBatch& images, std::size_t points) {
  constexpr std::size_t longest_side = 8192;
  if (images.count != points) fail<ShapeError>("there are ", images.count, " images for ", points, " points");
  std::size_t side = 1;
  while (side * side < points) ++side;
  if (side * (std::max)(images.height, images.width) > longest_side) {
    fail<ShapeError>("the images make a sprite of ", side * images.height, " by ", side * images.width,
                     " pixels, but the projector takes at most ", longest_side, " a side");
  }
  return image_grid(images, side, side);
}

WEFT_SHARED inline EmbeddingFiles embedding_files(std::string_view tag, const Tensor& points,
                                                  std::int64_t step, const EmbeddingOptions& options) {
  const std::string number = text(std::setfill('0'), std::setw(step < 0 ? 0 : 5), step);
  EmbeddingFiles files{.folder = "embedding-" + number + '-',
                       .entry = {.tensor_name = embedding_name(tag) + ':' + number}};
  append_hex(files.folder, zip_crc32(tag), 8);  // a tag may be anything, so it is no part of a path
  const auto add = [&files](const char* name, std::string bytes) {
    return files.contents.emplace(files.folder + '/' + name, std::move(bytes)).first->first;
  };
  files.entry.tensor_path = add("tensors.tsv", points_tsv(points));
  const auto count = static_cast<std::size_t>(points.shape()[0]);
  if (std::string labels = labels_tsv(options, count); !labels.empty())
    files.entry.metadata_path = add("metadata.tsv", std::move(labels));
  if (options.images.tensor.defined()) {
    const ImageBatch images = image_batch(options.images.tensor, true, options.channels_last);
    files.entry.sprite = {.image_path = add("sprite.png", encode_png(sprite_of(images, count))),
                          .single_image_dim = {static_cast<std::uint32_t>(images.width),
                                               static_cast<std::uint32_t>(images.height)}};
  }
  return files;
}

/// The text of the config at `path`, if any, with `entry` added or in place of one of the same name.
WEFT_SHARED inline std::string config_with(const std::filesystem::path& path,
                                           const proto::EmbeddingInfo& entry) {
  const proto::Schema& schema = proto::schema_of<proto::ProjectorConfig>();
  std::error_code error;
  const bool is_new =
      std::filesystem::file_size(path, error) == 0 || error == std::errc::no_such_file_or_directory;
  const std::string before = is_new ? std::string() : read_file(path);
  auto config = naming_file(path, [&] {
    return proto::decode<proto::ProjectorConfig>(proto::TextParser(before, {}).to_binary(schema));
  });
  std::erase_if(config.embeddings,
                [&](const proto::EmbeddingInfo& old) { return old.tensor_name == entry.tensor_name; });
  config.embeddings.push_back(entry);
  return proto::TextPrinter().to_text(proto::encode(config), schema);
}

/// No file changes until all of the new ones are on the disk.
WEFT_SHARED inline void write_embedding(const std::filesystem::path& log, const EmbeddingFiles& files) {
  static std::mutex mutex;  // one for all writers, since several may share a directory
  const std::lock_guard lock(mutex);
  const std::filesystem::path config_path = log / "projector_config.pbtxt";
  const std::string config = config_with(config_path, files.entry);
  const std::filesystem::path folder = log / files.folder;
  std::error_code error;
  const bool is_new = std::filesystem::create_directory(folder, error);
  if (error) fail<FileError>(folder.string(), ": cannot create the directory: ", error.message());
  try {
    std::list<AtomicFile> written;
    for (const auto& [path, bytes] : files.contents) written.emplace_back(log / path).write(bytes);
    written.emplace_back(config_path).write(config);
    for (AtomicFile& file : written) file.sync();
    for (AtomicFile& file : written) file.commit();
  } catch (...) {
    if (is_new) std::filesystem::remove_all(folder, error);
    throw;
  }
}

}  // namespace weft::detail
