#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <ios>
#include <istream>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

#include <weft/core/limits.hpp>
#include <weft/core/tensor.hpp>
#include <weft/io/file.hpp>
#include <weft/io/tensor_bytes.hpp>

namespace weft::detail {

/// A file or stream read from front to back, never further than asked. A declared size is checked before it
/// is allocated: against what is left, or against `Limits` where that is unknown, as in a pipe. `what` names,
/// for an error message, the thing being read.
class Input {
 public:
  WEFT_SHARED Input(const std::filesystem::path& path, const Limits& limits)
      : file_(std::in_place, path), limits_(limits) {
    std::error_code no_size;
    const auto size = std::filesystem::file_size(path, no_size);
    if (!no_size) size_ = size;
  }

  Input(std::istream& stream, const Limits& limits) : stream_(&stream), limits_(limits) {
    if (stream.fail()) fail<FileError>("the stream is not open, or has already failed");
    std::streambuf& buffer = *stream.rdbuf();
    const std::streamoff start = buffer.pubseekoff(0, std::ios::cur, std::ios::in);
    if (start < 0) return;
    const std::streamoff end = buffer.pubseekoff(0, std::ios::end, std::ios::in);
    if (end < 0) return;
    buffer.pubseekpos(start, std::ios::in);
    if (end >= start) size_ = static_cast<std::uint64_t>(end - start);
  }

  std::uint64_t offset() const { return offset_; }

  template <class T>
  T number(std::string_view what) {
    T value{};
    read(reinterpret_cast<char*>(&value), sizeof value, what);
    return value;
  }

  std::string bytes(std::uint64_t size, std::string_view what) {
    check_allocation(size, what);
    std::string out(static_cast<std::size_t>(size), '\0');
    read(out.data(), out.size(), what);
    return out;
  }

  /// The elements as stored: booleans still need `normalize_booleans`.
  Tensor tensor(DType dtype, const Shape& shape, std::string_view what) {
    check_allocation(byte_count(dtype, shape), what);
    Tensor out(dtype, shape);
    read(reinterpret_cast<char*>(out.bytes().data()), out.bytes().size(), what);
    return out;
  }

  void skip(std::uint64_t size, std::string_view what) {
    check_left(size, what);
    char unused[4096];
    while (size > 0) {
      const auto step = static_cast<std::size_t>((std::min<std::uint64_t>)(size, sizeof unused));
      read(unused, step, what);
      size -= step;
    }
  }

  void append_rest(std::string& out) {
    if (size_) out.reserve(static_cast<std::size_t>(*size_));
    char step[4096];
    while (const std::size_t count = read_some(step, sizeof step)) {
      out.append(step, count);
      offset_ += count;
    }
  }

  void expect_end() {
    char unused = 0;
    if (read_some(&unused, 1) > 0)
      fail<FileError>("offset ", offset_, ": more bytes follow the end of the data");
  }

 private:
  std::size_t read_some(char* bytes, std::size_t size) {
    if (file_) return file_->read(bytes, size);
    stream_->read(bytes, static_cast<std::streamsize>(size));
    if (stream_->bad()) fail<FileError>("offset ", offset_, ": cannot read");
    return static_cast<std::size_t>(stream_->gcount());
  }

  void read(char* bytes, std::size_t size, std::string_view what) {
    const std::size_t count = read_some(bytes, size);
    if (count < size) cut_short(size, count, what);
    offset_ += size;
  }

  void check_left(std::uint64_t size, std::string_view what) const {
    if (!size_) return;
    const std::uint64_t left = *size_ - (std::min)(offset_, *size_);
    if (size > left) cut_short(size, left, what);
  }

  void check_allocation(std::uint64_t size, std::string_view what) const {
    check_left(size, what);
    if (!size_) check_declared_size(size, what, limits_);
  }

  [[noreturn]] void cut_short(std::uint64_t size, std::uint64_t left, std::string_view what) const {
    if (offset_ == 0 && left == 0) fail<FileError>(file_ ? "the file is empty" : "nothing is left to read");
    fail<FileError>("offset ", offset_, ": ", what, " is cut short: it takes ", size, " bytes, but ", left,
                    " follow");
  }

  std::optional<File> file_;
  std::istream* stream_ = nullptr;
  Limits limits_;
  std::optional<std::uint64_t> size_;
  std::uint64_t offset_ = 0;
};

}  // namespace weft::detail
