#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <random>
#include <string>
#include <string_view>

#include <weft/core/error.hpp>
#include <weft/core/limits.hpp>

namespace fuzz {

/// Low enough that whatever they admit is quick, and far below the memory cap.
inline constexpr weft::Limits limits{
    .max_tensor_bytes = 1 << 16, .max_total_bytes = 1 << 18, .max_nodes = 1500, .max_iterations = 10};

inline std::string_view bytes_of(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

/// Whether `action` ends without a weft::Error. Any other exception escapes, and is a finding.
bool succeeds(auto action) {
  try {
    action();
    return true;
  } catch (const weft::Error&) {
    return false;
  }
}

inline void require(bool holds, std::string_view promise) {
  if (holds) return;
  std::cerr << "broken: " << promise << '\n';
  std::abort();
}

/// A path in a temporary directory that is removed at exit.
inline std::filesystem::path scratch_path(const std::string& name) {
  struct Directory {
    std::filesystem::path path =
        std::filesystem::temp_directory_path() / ("weft-fuzz-" + std::to_string(std::random_device()()));
    Directory() { std::filesystem::create_directories(path); }
    ~Directory() { std::filesystem::remove_all(path); }
  };
  static const Directory directory;
  return directory.path / name;
}

inline std::filesystem::path scratch_file(const std::string& name, std::string_view bytes) {
  std::ofstream(scratch_path(name), std::ios::binary) << bytes;
  return scratch_path(name);
}

}  // namespace fuzz
