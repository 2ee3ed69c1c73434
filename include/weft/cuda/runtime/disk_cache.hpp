#pragma once

#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string>

#include <weft/core/list.hpp>
#include <weft/io/checksums.hpp>
#include <weft/io/file.hpp>

namespace weft::detail::gpu {

/// A file that keeps one compiled module between runs: its whole key, the binary, and a checksum of both. The
/// cache only saves time, so a file that cannot be read or written is no error.
class CacheEntry {
 public:
  explicit CacheEntry(std::string key) : key_(std::move(key) + '\0') {
    Hash hash = 0;
    for (const char letter : key_) hash = mix(hash, letter);
    if (const std::filesystem::path folder = find_folder(); !folder.empty())
      path_ = folder / text(&std::hex, hash, ".kernels");
  }

  /// Empty if the entry is missing or damaged.
  std::optional<std::string> read() const try {
    if (path_.empty()) return std::nullopt;
    const std::string bytes = read_file(path_);
    if (bytes.size() < key_.size() + checksum_size) return std::nullopt;
    std::string binary = bytes.substr(key_.size(), bytes.size() - key_.size() - checksum_size);
    return bytes == contents(binary) ? std::optional(std::move(binary)) : std::nullopt;
  } catch (const FileError&) {
    return std::nullopt;
  }

  /// Returns whether it was kept.
  bool write(const std::string& binary) const try {
    if (path_.empty()) return false;
    std::error_code ignored;
    std::filesystem::create_directories(path_.parent_path(), ignored);
    write_file(path_, contents(binary));
    return true;
  } catch (const FileError&) {
    return false;
  }

 private:
  static constexpr std::size_t checksum_size = 4;

  static std::filesystem::path find_folder() {
    if (const char* chosen = std::getenv("WEFT_CUDA_CACHE")) return chosen;
    if (const char* caches = std::getenv("XDG_CACHE_HOME"); caches != nullptr && *caches != '\0')
      return std::filesystem::path(caches) / "weft";
    const char* home = std::getenv("HOME");
    return home == nullptr ? "" : std::filesystem::path(home) / ".cache/weft";
  }

  std::string contents(const std::string& binary) const {
    std::string bytes = key_ + binary;
    const std::uint32_t checksum = crc32c(bytes);
    return bytes.append(reinterpret_cast<const char*>(&checksum), checksum_size);
  }

  std::string key_;
  std::filesystem::path path_;
};

}  // namespace weft::detail::gpu
