#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/core/error.hpp>
#include <weft/io/checksums.hpp>
#include <weft/io/strings.hpp>

// Reads zip archives, such as .npz files. An archive is its *members*, then a *directory* with an entry for
// each, then an end record that points to the directory. Sizes and offsets past 32 bits are in *zip64*
// records and extra fields. Members may be stored as they are, or deflated. The numbers below are offsets
// from PKWARE's APPNOTE.
namespace weft::detail::zip {

struct Member {
  std::string_view name;
  std::string_view stored;
  bool is_deflated;
  std::uint64_t size;  // as the archive declares it
  std::uint64_t checksum;
};

/// Gives nothing for a bad stream, and gives up once it has more than `size` bytes.
using Inflater = std::optional<std::string> (*)(std::string_view deflated, std::uint64_t size);

/// <weft/zlib.hpp> sets it, so that only programs which include that need zlib.
inline Inflater inflater = nullptr;

inline std::string_view part(std::string_view bytes, std::uint64_t offset, std::uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) fail<FileError>("the zip archive is corrupt");
  return bytes.substr(static_cast<std::size_t>(offset), static_cast<std::size_t>(size));
}

inline std::uint64_t number(std::string_view bytes, std::uint64_t offset, std::size_t width) {
  std::uint64_t value = 0;
  std::memcpy(&value, part(bytes, offset, width).data(), width);
  return value;
}

inline std::string_view record(std::string_view bytes, std::uint64_t offset, std::string_view signature,
                               std::size_t size) {
  const std::string_view found = part(bytes, offset, size);
  if (!found.starts_with(signature)) fail<FileError>("the zip archive is corrupt");
  return found;
}

/// The central directory, which has an entry for each member.
inline std::string_view directory_of(std::string_view archive) {
  constexpr std::size_t end_size = 22;
  constexpr std::size_t locator_size = 20;
  const std::size_t end =
      archive.size() < end_size ? archive.npos : archive.rfind("PK\5\6", archive.size() - end_size);
  if (end == archive.npos) fail<FileError>("the zip archive is cut short: it has no directory");
  if (end < locator_size || !archive.substr(end - locator_size).starts_with("PK\6\7"))
    return part(archive, number(archive, end + 16, 4), number(archive, end + 12, 4));
  const std::string_view end64 = record(archive, number(archive, end - locator_size + 8, 8), "PK\6\6", 56);
  return part(archive, number(end64, 48, 8), number(end64, 40, 8));
}

/// The 64-bit numbers among an entry's extra fields.
inline std::string_view zip64_numbers(std::string_view extra) {
  while (extra.size() >= 4) {
    const std::string_view field = part(extra, 4, number(extra, 2, 2));
    if (number(extra, 0, 2) == 1) return field;
    extra.remove_prefix(4 + field.size());
  }
  return {};
}

/// Removes the first entry from `directory`, and returns its member.
inline Member take_member(std::string_view archive, std::string_view& directory) {
  const std::string_view entry = record(directory, 0, "PK\1\2", 46);
  const std::string_view name = part(directory, entry.size(), number(entry, 28, 2));
  const std::string_view extra = part(directory, entry.size() + name.size(), number(entry, 30, 2));
  directory.remove_prefix(
      part(directory, 0, entry.size() + name.size() + extra.size() + number(entry, 32, 2)).size());
  if ((number(entry, 8, 2) & 1) != 0) fail<FileError>("the member ", excerpt(name), " is encrypted");
  constexpr std::uint64_t deflate = 8;
  const std::uint64_t method = number(entry, 10, 2);
  if (method != 0 && method != deflate) {
    fail<FileError>("the member ", excerpt(name), " is compressed by method ", method,
                    "; weft reads only deflate, which numpy.savez_compressed uses");
  }

  std::size_t wide_count = 0;
  const auto wide_number = [&](std::size_t offset) {
    const std::uint64_t narrow = number(entry, offset, 4);
    return narrow == 0xFFFFFFFF ? number(zip64_numbers(extra), 8 * wide_count++, 8) : narrow;
  };
  const std::uint64_t size = wide_number(24);
  const std::uint64_t stored_size = wide_number(20);
  const std::uint64_t offset = wide_number(42);
  const std::string_view local = record(archive, offset, "PK\3\4", 30);
  const std::uint64_t start = offset + local.size() + number(local, 26, 2) + number(local, 28, 2);
  return {name, part(archive, start, stored_size), method == deflate, size, number(entry, 16, 4)};
}

/// A member's bytes, with their checksum verified. Those that had to be inflated are in `buffer`.
WEFT_SHARED inline std::string_view contents_of(const Member& member, std::string& buffer) {
  std::string_view bytes = member.stored;
  if (member.is_deflated) {
    if (inflater == nullptr) {
      fail<FileError>("the member ", excerpt(member.name),
                      " is compressed, and this program was built without zlib; include <weft/zlib.hpp> and "
                      "link zlib, or save with numpy.savez");
    }
    std::optional<std::string> inflated = inflater(member.stored, member.size);
    if (!inflated || inflated->size() != member.size) {
      fail<FileError>("the member ", excerpt(member.name), " is corrupt: it does not inflate to the ",
                      member.size, " bytes that it declares");
    }
    bytes = buffer = std::move(*inflated);
  }
  if (bytes.size() != member.size || zip_crc32(bytes) != member.checksum)
    fail<FileError>("the member ", excerpt(member.name), " is corrupt: it fails its checksum");
  return bytes;
}

WEFT_SHARED inline std::vector<Member> members_of(std::string_view archive) {
  std::vector<Member> members;
  std::uint64_t total = 0;
  for (std::string_view directory = directory_of(archive); !directory.empty();) {
    total += members.emplace_back(take_member(archive, directory)).stored.size();
    if (total > archive.size()) fail<FileError>("the zip archive is corrupt: its members overlap");
  }
  return members;
}

}  // namespace weft::detail::zip
