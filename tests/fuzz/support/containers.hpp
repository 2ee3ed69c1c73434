#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include <weft/io/checksums.hpp>
#include <weft/io/protobuf/wire.hpp>
#include <weft/io/strings.hpp>
#include <weft/io/tensor_bytes.hpp>

// The framing of formats with checksums, which a mutator would never get right. Their inputs are the bare
// parts with `separator` between them.
namespace fuzz {

inline constexpr std::string_view separator = "@@@@";

/// An input's first byte, in the targets that serve several formats.
enum class ArrayFormat : char { npy, params, zip, cereal, portable_cereal, count };
enum class RecordFormat : char { events, cut_events, checkpoint, checkpoint_index, count };

template <class Format>
Format take_format(std::string_view& bytes) {
  const int first = bytes.empty() ? 0 : static_cast<unsigned char>(bytes[0]);
  bytes.remove_prefix(bytes.empty() ? 0 : 1);
  return static_cast<Format>(first % static_cast<int>(Format::count));
}

template <class... Numbers>
std::string packed(Numbers... numbers) {
  std::string out;
  (weft::detail::append_number(out, numbers), ...);
  return out;
}

template <class... Numbers>
std::string varints(Numbers... numbers) {
  std::string out;
  (weft::detail::proto::append_varint(out, numbers), ...);
  return out;
}

inline std::string event_file(std::string_view payloads) {
  std::string file;
  while (!payloads.empty()) {
    const std::string payload(weft::detail::take_until(payloads, separator));
    for (const std::string& part : {packed(std::uint64_t{payload.size()}), payload})
      file += part + packed(weft::detail::masked_crc32c(part));
  }
  return file;
}

/// A block of a checkpoint's index, without its checksum. Its input is keys and values in turn.
inline std::string table_block(std::string_view rows) {
  std::string block;
  while (!rows.empty()) {
    const std::string_view key = weft::detail::take_until(rows, separator);
    const std::string_view value = weft::detail::take_until(rows, separator);
    ((block += varints(0U, key.size(), value.size())) += key) += value;
  }
  return block + packed(0, 1);
}

/// A checkpoint's index of one block.
inline std::string table_file(std::string_view rows_block) {
  std::string table;
  const auto append = [&](std::string block) {
    std::string handle = varints(table.size(), block.size());
    block += '\0';
    table += block + packed(weft::detail::masked_crc32c(block));
    return handle;
  };
  const std::string handle = append(std::string(rows_block));
  std::string footer = varints(0U, 0U) + append(table_block("~" + std::string(separator) + handle));
  footer.resize(40);
  return table + footer + packed(std::uint64_t{0xDB4775248B80FB57});
}

/// Corrects the checksum of each directory entry whose member can be found without zip64.
inline std::string with_zip_checksums(std::string archive) {
  const auto number = [&](std::size_t offset, std::size_t width) {
    std::size_t value = 0;
    if (offset + width <= archive.size()) std::memcpy(&value, archive.data() + offset, width);
    return value;
  };
  for (std::size_t entry = 0; (entry = archive.find("PK\1\2", entry)) != archive.npos; ++entry) {
    const std::size_t local = number(entry + 42, 4);
    const std::size_t start = local + 30 + number(local + 26, 2) + number(local + 28, 2);
    if (entry + 46 > archive.size() || start > archive.size()) continue;
    const std::uint32_t checksum = weft::detail::zip_crc32(archive.substr(start, number(entry + 24, 4)));
    archive.replace(entry + 16, 4, packed(checksum));
  }
  return archive;
}

}  // namespace fuzz
