#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

// CRC-32 for zip archives and PNG, CRC-32C for TensorFlow's event files and checkpoints, and zlib's Adler-32.
namespace weft::detail {

/// `entries[k][b]` is the CRC of byte `b` followed by `k` zeros, which lets a step take eight bytes.
struct CrcTable {
  std::uint32_t entries[8][256];

  explicit CrcTable(std::uint32_t polynomial) {
    for (std::uint32_t byte = 0; byte < 256; ++byte) {
      std::uint32_t crc = byte;
      for (auto& row : entries) {
        for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * polynomial);
        row[byte] = crc;
      }
    }
  }
};

template <std::uint32_t Polynomial>
std::uint32_t reflected_crc(std::string_view bytes) {
  static const CrcTable table(Polynomial);
  std::uint32_t crc = ~std::uint32_t{0};
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes.data(), 8);
    word ^= crc;
    crc = 0;
    for (int i = 0; i < 8; ++i) crc ^= table.entries[7 - i][(word >> (8 * i)) & 0xFF];
  }
  for (const char byte : bytes)
    crc = (crc >> 8) ^ table.entries[0][(crc ^ static_cast<unsigned char>(byte)) & 0xFF];
  return ~crc;
}

inline std::uint32_t zip_crc32(std::string_view bytes) { return reflected_crc<0xEDB88320U>(bytes); }

inline std::uint32_t crc32c(std::string_view bytes) { return reflected_crc<0x82F63B78U>(bytes); }

/// TensorFlow stores a CRC rotated and offset, since the CRC of data that holds its own CRC is a weak check.
inline std::uint32_t masked_crc32c(std::string_view bytes) {
  const std::uint32_t crc = crc32c(bytes);
  return ((crc >> 15) | (crc << 17)) + 0xA282EAD8U;
}

inline bool checksum_matches(std::string_view bytes, const char* stored) {
  const std::uint32_t crc = masked_crc32c(bytes);
  return std::memcmp(&crc, stored, sizeof crc) == 0;
}

inline std::uint32_t zlib_adler32(std::string_view bytes) {
  constexpr std::uint32_t prime = 65521;
  std::uint32_t sum = 1;
  std::uint32_t sum_of_sums = 0;
  for (const char byte : bytes) {
    sum = (sum + static_cast<unsigned char>(byte)) % prime;
    sum_of_sums = (sum_of_sums + sum) % prime;
  }
  return sum_of_sums << 16 | sum;
}

}  // namespace weft::detail
