#pragma once

// Lets `read_params` read compressed archives, such as those of `numpy.savez_compressed`. Include it in any
// one file of a program, and link zlib. It is the only header that needs zlib.

// <windows.h> defines these as macros.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <string_view>

#include <zlib.h>

#include <weft/io/zip.hpp>

namespace weft::detail::zip {

/// Goes in steps, so that memory follows what the stream holds and not what the archive declares.
inline std::optional<std::string> inflate_with_zlib(std::string_view deflated, std::uint64_t size) {
  constexpr std::size_t step = std::size_t{1} << 16;
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> closer(&stream, inflateEnd);
  std::string bytes;
  int status = Z_OK;
  while (status == Z_OK && bytes.size() <= size) {
    const std::size_t offered = std::min(deflated.size(), step);
    const auto room = static_cast<std::size_t>(std::min<std::uint64_t>(size - bytes.size(), step)) + 1;
    bytes.resize(bytes.size() + room);
    stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(deflated.data()));
    stream.avail_in = static_cast<uInt>(offered);
    stream.next_out = reinterpret_cast<Bytef*>(bytes.data() + bytes.size() - room);
    stream.avail_out = static_cast<uInt>(room);
    status = inflate(&stream, Z_NO_FLUSH);
    deflated.remove_prefix(offered - stream.avail_in);
    bytes.resize(bytes.size() - stream.avail_out);
  }
  if (status == Z_MEM_ERROR) throw std::bad_alloc();
  if (status != Z_STREAM_END) return std::nullopt;
  return bytes;
}

inline const bool has_zlib = (inflater = inflate_with_zlib) != nullptr;

}  // namespace weft::detail::zip

#pragma pop_macro("max")
#pragma pop_macro("min")
