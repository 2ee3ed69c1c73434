#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include <weft/core/tensor.hpp>

namespace weft {
namespace detail::npy {

/// What a file holds before the elements.
WEFT_SHARED std::string preamble(const Tensor& tensor);

}  // namespace detail::npy

/// The array in the bytes of a .npy file, of any version, memory order and byte order.
WEFT_SHARED Tensor parse_npy(std::string_view bytes);

WEFT_SHARED Tensor read_npy(const std::filesystem::path& path);

WEFT_SHARED void write_npy(const std::filesystem::path& path, const Tensor& tensor);

template <detail::Array A>
void write_npy(const std::filesystem::path& path, const A& array) {
  write_npy(path, Tensor(array));
}

}  // namespace weft

#ifndef WEFT_COMPILED
#include <weft/io/npy_impl.hpp>
#endif
