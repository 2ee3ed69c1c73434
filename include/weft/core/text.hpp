#pragma once

#include <string>
#include <string_view>

// Classes of characters that ignore the locale, and splitting and joining.
namespace weft::detail {

constexpr bool is_ascii_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_ascii_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
constexpr bool is_ascii_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

constexpr std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_ascii_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_ascii_space(text.back())) text.remove_suffix(1);
  return text;
}

/// Removes from `text` what precedes the first `separator`, or all of it, and returns that.
constexpr std::string_view take_until(std::string_view& text, std::string_view separator) {
  const std::string_view first = text.substr(0, text.find(separator));
  text.remove_prefix(first.size() == text.size() ? first.size() : first.size() + separator.size());
  return first;
}

/// What `spell` makes of each item, with `separator` between them.
std::string joined_text(const auto& items, std::string_view separator, auto spell) {
  std::string out;
  for (const auto& item : items) (out += out.empty() ? std::string_view() : separator) += spell(item);
  return out;
}

/// Whether `word` is in a list of words that single spaces separate.
constexpr bool is_one_of(std::string_view word, std::string_view words) {
  while (!words.empty()) {
    if (take_until(words, " ") == word) return true;
  }
  return false;
}

}  // namespace weft::detail
