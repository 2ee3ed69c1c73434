#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>

#include <weft/core/error.hpp>
#include <weft/io/atomic_file.hpp>
#include <weft/io/naming_file.hpp>
#include <weft/io/open_file.hpp>

// Whole files, in and out.
namespace weft::detail {

WEFT_SHARED inline void write_file(const std::filesystem::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

/// All of a file or pipe. No format of ours has empty files, so one is an error.
WEFT_SHARED inline std::string read_file(const std::filesystem::path& path) {
  File file(path);
  std::error_code no_size;
  const auto expected = std::filesystem::file_size(path, no_size);
  std::string bytes(no_size ? 4096 : static_cast<std::size_t>(expected) + 1, '\0');
  std::size_t size = file.read(bytes.data(), bytes.size());
  while (size == bytes.size()) {
    bytes.resize(2 * size);
    size += file.read(bytes.data() + size, size);
  }
  if (size == 0) fail<FileError>(path.string(), ": the file is empty");
  bytes.resize(size);
  return bytes;
}

}  // namespace weft::detail
