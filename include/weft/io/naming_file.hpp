#pragma once

#include <filesystem>

#include <weft/core/error.hpp>

namespace weft::detail {

/// Calls `parse()`, and puts the file's name before any error.
template <class Parse>
auto naming_file(const std::filesystem::path& path, Parse&& parse) {
  try {
    return parse();
  } catch (const Error& error) {
    fail<FileError>(path.string(), ": ", error.what());
  }
}

}  // namespace weft::detail
