#pragma once

#include <charconv>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include <weft/core/error.hpp>
#include <weft/core/text.hpp>

// Text in files: UTF-8, numbers, and quoting for messages.
namespace weft::detail {

constexpr std::string_view without_byte_order_mark(std::string_view text) {
  return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

struct CodePoint {
  char32_t value = 0;
  std::size_t size = 0;  ///< in bytes; 0 if they are not UTF-8
};

/// The first character of `text`, which is not empty.
constexpr CodePoint first_code_point(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {lead, 1};
  const std::size_t size = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  if (lead < 0xC2 || lead > 0xF4 || text.size() < size) return {};
  char32_t value = lead & (0x7FU >> size);
  for (std::size_t i = 1; i < size; ++i) {
    const auto next = static_cast<unsigned char>(text[i]);
    if ((next & 0xC0) != 0x80) return {};
    value = value << 6 | (next & 0x3FU);
  }
  const bool overlong = value < (size == 4 ? 0x10000U : size == 3 ? 0x800U : 0x80U);
  if (overlong || value > 0x10FFFF || (value >= 0xD800 && value < 0xE000)) return {};
  return {value, size};
}

inline void append_hex(std::string& out, char32_t value, int digits) {
  while (digits-- > 0) out += "0123456789abcdef"[(value >> (4 * digits)) & 15];
}

inline void append_utf8(std::string& out, char32_t value) {
  const int trailing = value < 0x80 ? 0 : value < 0x800 ? 1 : value < 0x10000 ? 2 : 3;
  out += static_cast<char>((trailing == 0 ? 0U : 0xFF80U >> trailing) | value >> (6 * trailing));
  for (int i = trailing - 1; i >= 0; --i) out += static_cast<char>(0x80 | ((value >> (6 * i)) & 0x3F));
}

/// Appends a string literal of printable ASCII, which protobuf's text format and C++ read alike.
inline void append_string_literal(std::string& out, std::string_view bytes) {
  out += '"';
  for (const char c : bytes) {
    const auto byte = static_cast<unsigned char>(c);
    if (c == '"' || c == '\\') {
      out += {'\\', c};
    } else if (c == '\n') {
      out += "\\n";
    } else if (byte >= 0x20 && byte < 0x7F) {
      out += c;
    } else {
      out += '\\';
      for (const int shift : {6, 3, 0}) out += static_cast<char>('0' + ((byte >> shift) & 7));
    }
  }
  out += '"';
}

/// The number that is all of `text`, if it is one that fits.
template <class T>
std::optional<T> parse_number(std::string_view text) {
  T number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

/// `text` for a terminal or a picture: control characters and bytes that are not UTF-8 become `\xNN`.
inline std::string printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const auto [value, size] = first_code_point(text);
    const bool shown = size > 0 && value >= 0x20 && (value < 0x7F || value >= 0xA0) && (value | 1) != 0xFFFF;
    if (shown) {
      out += text.substr(0, size);
    } else {
      out += "\\x";
      append_hex(out, static_cast<unsigned char>(text[0]), 2);
    }
    text.remove_prefix(shown ? size : 1);
  }
  return out;
}

/// Text from a file, as an error message shows it.
inline std::string excerpt(std::string_view text) {
  constexpr std::size_t longest = 120;
  return '\'' + printable(text.substr(0, longest)) + (text.size() > longest ? "...'" : "'");
}

}  // namespace weft::detail
