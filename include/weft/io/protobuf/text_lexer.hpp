#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <weft/core/error.hpp>
#include <weft/io/strings.hpp>

namespace weft::detail::proto {

/// The tokens of protobuf's text format. Errors give the line and column of the token last looked at.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(without_byte_order_mark(text)) {}

  template <class... Parts>
  [[noreturn]] void fail(const Parts&... parts) const {
    const std::string_view before = text_.substr(0, token_);
    detail::fail<FileError>("line ", std::count(before.begin(), before.end(), '\n') + 1, ", column ",
                            token_ - before.rfind('\n'), ": ", parts...);
  }

  [[noreturn]] void fail_expecting(std::string_view wanted) const {
    if (token_ == text_.size()) fail("expected ", wanted, ", but the text ends: it is cut short");
    const std::string_view rest = text_.substr(token_, 30);
    fail("expected ", wanted, ", found ", excerpt(rest.substr(0, rest.find_first_of("\r\n"))));
  }

  bool done() {
    skip_blanks();
    return next_ == text_.size();
  }

  bool accept(char punctuation) {
    if (done() || text_[next_] != punctuation) return false;
    ++next_;
    return true;
  }

  /// A name or a number without its sign; empty if something else is next.
  std::string_view word() {
    skip_blanks();
    for (; next_ < text_.size(); ++next_) {
      const char c = text_[next_];
      const bool exponent_sign = (c == '-' || c == '+') && next_ > token_ && (text_[next_ - 1] | 0x20) == 'e';
      if (!is_ascii_letter(c) && !is_ascii_digit(c) && c != '_' && c != '.' && !exponent_sign) break;
    }
    return text_.substr(token_, next_ - token_);
  }

  /// Appends the bytes of one or more adjacent string literals.
  void read_string(std::string& out) {
    if (!at_quote()) fail_expecting("a quoted string");
    do {
      const char quote = text_[next_++];
      for (char c = string_character(); c != quote; c = string_character()) {
        if (c == '\\') {
          read_escape(out);
        } else {
          out += c;
        }
      }
    } while (at_quote());
  }

  /// Passes over a message in braces, whatever its fields.
  void skip_message() {
    if (!accept('{')) fail_expecting("'{'");
    std::string ignored;
    for (std::size_t depth = 1; depth > 0;) {
      if (done()) fail_expecting("'}'");
      if (at_quote()) {
        read_string(ignored);
        continue;
      }
      const char c = text_[next_++];
      if (c == '{') ++depth;
      if (c == '}') --depth;
    }
  }

 private:
  void skip_blanks() {
    while (next_ < text_.size() && (is_ascii_space(text_[next_]) || text_[next_] == '#')) {
      next_ = text_[next_] == '#' ? (std::min)(text_.find_first_of("\r\n", next_), text_.size()) : next_ + 1;
    }
    token_ = next_;
  }

  bool at_quote() { return !done() && (text_[next_] == '"' || text_[next_] == '\''); }

  char string_character() {
    if (next_ == text_.size() || text_[next_] == '\n') fail("the string has no closing quote");
    return text_[next_++];
  }

  std::uint32_t escape_digits(int base, std::size_t fewest, std::size_t most) {
    const std::string_view digits = text_.substr(next_, most);
    std::uint32_t value = 0;
    const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), value, base).ptr;
    const auto count = static_cast<std::size_t>(end - digits.data());
    if (count < fewest) fail("an escape in the string lacks digits");
    next_ += count;
    return value;
  }

  char32_t unicode_escape(std::size_t digits) {
    std::uint32_t value = escape_digits(16, digits, digits);
    if (value >> 10 == 0x36 && text_.substr(next_).starts_with("\\u")) {
      next_ += 2;
      const std::uint32_t low = escape_digits(16, 4, 4);
      if (low >> 10 == 0x37) value = 0x10000 + ((value & 0x3FF) << 10 | (low & 0x3FF));
    }
    if (value > 0x10FFFF || value >> 11 == 0x1B) fail("an escape in the string is not a Unicode character");
    return value;
  }

  void read_escape(std::string& out) {
    const char c = string_character();
    if (c >= '0' && c <= '7') {
      --next_;
      const std::uint32_t value = escape_digits(8, 1, 3);
      if (value > 0xFF) fail("an octal escape in the string is above \\377");
      out += static_cast<char>(value);
    } else if (c == 'x' || c == 'X') {
      out += static_cast<char>(escape_digits(16, 1, 2));
    } else if (c == 'u' || c == 'U') {
      append_utf8(out, unicode_escape(c == 'u' ? 4 : 8));
    } else if (const auto found = std::string_view("abfnrtv\\'\"?").find(c);
               found != std::string_view::npos) {
      out += "\a\b\f\n\r\t\v\\'\"?"[found];
    } else {
      fail("the string has the unknown escape ", excerpt(text_.substr(next_ - 2, 2)));
    }
  }

  std::string_view text_;
  std::size_t next_ = 0;
  std::size_t token_ = 0;
};

}  // namespace weft::detail::proto
