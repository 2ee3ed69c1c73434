#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <weft/core/macros.hpp>
#include <weft/io/checksums.hpp>
#include <weft/io/tensor_bytes.hpp>

// Writes PNG without compression, which needs no zlib.
namespace weft::detail {

struct Bitmap {
  std::size_t height = 0;
  std::size_t width = 0;
  std::size_t channels = 0;  ///< 1 for grey, 3 for RGB or 4 for RGBA
  std::string pixels{};      ///< row by row, a byte for each channel
};

inline void append_big_endian(std::string& out, std::size_t value) {
  for (int shift = 24; shift >= 0; shift -= 8) out += static_cast<char>(value >> shift);
}

/// A zlib stream of stored blocks. `bytes` is not empty.
WEFT_SHARED inline std::string stored_zlib(std::string_view bytes) {
  std::string out = "\x78\x01";
  for (std::string_view rest = bytes; !rest.empty();) {
    const std::string_view block = rest.substr(0, 0xFFFF);
    rest.remove_prefix(block.size());
    out += static_cast<char>(rest.empty());  // marks the last block
    append_number(out, static_cast<std::uint16_t>(block.size()));
    append_number(out, static_cast<std::uint16_t>(~block.size()));
    out += block;
  }
  append_big_endian(out, zlib_adler32(bytes));
  return out;
}

WEFT_SHARED inline std::string encode_png(const Bitmap& bitmap) {
  std::string png = "\x89PNG\r\n\x1A\n";
  const auto append_chunk = [&png](std::string_view type, std::string_view data) {
    append_big_endian(png, data.size());
    const std::size_t start = png.size();
    png.append(type).append(data);
    append_big_endian(png, zip_crc32(std::string_view(png).substr(start)));
  };
  std::string header;
  append_big_endian(header, bitmap.width);
  append_big_endian(header, bitmap.height);
  const char colour_type = bitmap.channels == 1 ? 0 : bitmap.channels == 3 ? 2 : 6;
  header += {8, colour_type, 0, 0, 0};  // 8 bits, deflate, the usual filters, no interlacing
  append_chunk("IHDR", header);

  const std::size_t row_size = bitmap.width * bitmap.channels;
  std::string rows;  // each starts with its filter, which is none
  for (std::size_t y = 0; y < bitmap.height; ++y)
    rows.append(1, '\0').append(bitmap.pixels, y * row_size, row_size);
  append_chunk("IDAT", stored_zlib(rows));
  append_chunk("IEND", "");
  return png;
}

}  // namespace weft::detail
