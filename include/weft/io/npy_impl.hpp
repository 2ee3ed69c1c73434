#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include <weft/io/file.hpp>
#include <weft/io/npy.hpp>
#include <weft/io/strings.hpp>
#include <weft/io/tensor_bytes.hpp>

// NumPy's .npy: a magic string, a version, the header's length, the header and the elements. The header is a
// Python dict, such as `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.
namespace weft {

namespace detail::npy {

inline constexpr std::string_view magic = "\x93NUMPY";

/// In DType's order. NumPy has no bfloat16.
inline constexpr std::string_view type_codes[] = {"f4", "f8", "i1", "i2", "i4", "i8",
                                                  "u1", "u2", "u4", "u8", "b1", "f2"};

/// The Python dict that describes the array.
class Header {
 public:
  DType dtype{};
  bool big_endian = false;
  bool fortran_order = false;
  Shape shape;

  explicit Header(std::string_view text) : text_(text) {
    seek("descr");
    read_type();
    seek("fortran_order");
    fortran_order = accept("True");
    if (!fortran_order && !accept("False")) malformed("fortran_order");
    seek("shape");
    read_shape();
  }

 private:
  [[noreturn]] void malformed(std::string_view key) const {
    fail<FileError>("the .npy header has no valid '", key, "': ", excerpt(text_));
  }

  void skip_spaces() {
    while (!rest_.empty() && is_ascii_space(rest_[0])) rest_.remove_prefix(1);
  }

  bool accept(std::string_view token) {
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    skip_spaces();
    return true;
  }

  bool accept_quote() { return accept("'") || accept("\""); }

  void seek(std::string_view key) {
    const std::size_t start = text_.find(key);
    if (start == std::string_view::npos) malformed(key);
    rest_ = text_.substr(start + key.size());
    if (!accept_quote() || !accept(":")) malformed(key);
  }

  void read_type() {
    if (accept("[")) fail<FileError>("the array has a structured dtype; save one field of it");
    if (!accept_quote()) malformed("descr");
    const std::string_view descr = rest_.substr(0, rest_.find_first_of("'\""));
    big_endian = descr.starts_with('>');
    const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
    const auto* found = std::find(std::begin(type_codes), std::end(type_codes), code);
    if (found == std::end(type_codes)) {
      fail<FileError>("the array's dtype ", excerpt(descr),
                      " is not supported: weft reads bool, integers, float16, float32 and float64");
    }
    dtype = static_cast<DType>(found - std::begin(type_codes));
  }

  void read_shape() {
    if (!accept("(")) malformed("shape");
    while (!accept(")")) {
      Index extent = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
      if (error != std::errc{} || extent < 0) malformed("shape");
      shape.push_back(extent);
      rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
      accept("L");  // Python 2
      skip_spaces();
      if (!accept(",") && !rest_.starts_with(')')) malformed("shape");
    }
  }

  std::string_view text_;
  std::string_view rest_;
};

/// Removes the magic, the version and the header from `bytes`, and returns the header.
inline std::string_view take_header(std::string_view& bytes) {
  if (bytes.starts_with("PK"))
    fail<FileError>("this is a zip archive such as .npz; extract the .npy from it, or use read_params");
  if (!bytes.starts_with(magic)) fail<FileError>("offset 0: not a .npy file");
  const int version = bytes.size() > 6 ? bytes[6] : 1;
  if (version < 1 || version > 3) fail<FileError>("offset 6: unknown .npy version ", version);
  const std::size_t start = version == 1 ? 10 : 12;
  std::uint32_t size = 0;
  if (bytes.size() >= start) std::memcpy(&size, bytes.data() + 8, start - 8);
  if (bytes.size() < start || size > bytes.size() - start) {
    fail<FileError>("offset ", bytes.size(), ": the .npy header is cut short");
  }
  const std::string_view header = bytes.substr(start, size);
  bytes.remove_prefix(start + size);
  return header;
}

inline void copy_column_major(const char* source, Tensor& tensor) {
  const auto size = static_cast<Index>(size_of(tensor.dtype()));
  Dims strides;
  Index stride = size;
  for (const Index extent : tensor.shape()) {
    strides.push_back(stride);
    stride *= extent;
  }
  auto* next = reinterpret_cast<char*>(tensor.bytes().data());
  for_each_offset(tensor.shape(), strides,
                  [&](Index offset) { next = std::copy_n(source + offset, size, next); });
}

/// All that precedes the elements, padded so that they start on a multiple of 64.
WEFT_SHARED std::string preamble(const Tensor& tensor) {
  if (!tensor.defined()) fail<ValueError>("write_npy: the tensor is undefined");
  if (tensor.dtype() == DType::bfloat16) fail<TypeError>("write_npy: NumPy has no bfloat16");
  std::string header = text("{'descr': '", size_of(tensor.dtype()) == 1 ? '|' : '<',
                            type_codes[static_cast<std::size_t>(tensor.dtype())],
                            "', 'fortran_order': False, 'shape': ", tensor.shape(), ", }");
  header.append(63 - (10 + header.size()) % 64, ' ') += '\n';
  std::string out(magic);
  out += {'\1', '\0', static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
  return out + header;
}

}  // namespace detail::npy

WEFT_SHARED Tensor parse_npy(std::string_view bytes) {
  const std::size_t total = bytes.size();
  const detail::npy::Header header(detail::npy::take_header(bytes));
  const std::size_t width = size_of(header.dtype);
  const std::size_t size = static_cast<std::size_t>(detail::element_count(header.shape)) * width;
  if (bytes.size() != size) {
    detail::fail<FileError>("offset ", total - bytes.size(), ": ", header.dtype, " of shape ", header.shape,
                            " takes ", size, " bytes, but ", bytes.size(), " follow");
  }
  Tensor tensor(header.dtype, header.shape);
  std::byte* elements = tensor.bytes().data();
  if (header.fortran_order) {
    detail::npy::copy_column_major(bytes.data(), tensor);
  } else {
    std::memcpy(elements, bytes.data(), size);
  }
  if (header.big_endian) {
    for (std::size_t start = 0; start < size; start += width)
      std::reverse(elements + start, elements + start + width);
  }
  detail::normalize_booleans(tensor);
  return tensor;
}

WEFT_SHARED Tensor read_npy(const std::filesystem::path& path) {
  const std::string bytes = detail::read_file(path);
  return detail::naming_file(path, [&] { return parse_npy(bytes); });
}

WEFT_SHARED void write_npy(const std::filesystem::path& path, const Tensor& tensor) {
  const std::string preamble = detail::npy::preamble(tensor);
  detail::AtomicFile file(path);
  file.write(preamble);
  file.write(detail::bytes_of(tensor));
  file.commit();
}

}  // namespace weft
