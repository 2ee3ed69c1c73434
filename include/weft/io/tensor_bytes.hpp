#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <weft/core/limits.hpp>
#include <weft/core/tensor.hpp>

// A Tensor's elements as a file holds them.
namespace weft::detail {

inline std::string_view bytes_of(const Tensor& tensor) {
  return {reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size()};
}

template <class T>
void append_number(std::string& out, T value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

inline std::uint64_t byte_count(DType dtype, const Shape& shape) {
  return static_cast<std::uint64_t>(element_count(shape)) * size_of(dtype);
}

/// Limits a size that cannot be checked against the file's length, as in a pipe or after decompression.
inline void check_declared_size(std::uint64_t size, std::string_view what, const Limits& limits) {
  if (size > limits.max_tensor_bytes) {
    fail<FileError>(what, " takes ", size, " bytes, more than the ", limits.max_tensor_bytes,
                    " allowed (Limits::max_tensor_bytes)");
  }
}

/// Any nonzero byte of a file is true, but a `bool` in memory must be 0 or 1.
inline void normalize_booleans(Tensor& tensor) {
  if (tensor.dtype() != DType::boolean) return;
  for (std::byte& byte : tensor.bytes()) byte = byte == std::byte{0} ? std::byte{0} : std::byte{1};
}

}  // namespace weft::detail
