#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <unordered_map>

#include <weft/io/strings.hpp>

// TensorFlow's rules for the names of nodes.
namespace weft::detail {

constexpr bool can_start_node_name(char c) { return is_ascii_letter(c) || is_ascii_digit(c) || c == '.'; }

constexpr bool can_continue_node_name(char c) {
  return can_start_node_name(c) || c == '_' || c == '/' || c == '-' || c == '>';
}

inline bool has_illegal_characters(std::string_view name) {
  return !std::all_of(name.begin(), name.end(), can_continue_node_name);
}

/// A name that TensorFlow accepts, with no empty scope. A legal name comes back unchanged.
inline std::string legal_node_name(std::string_view name) {
  std::string legal;
  for (const char c : name) {
    if (legal.empty() ? !can_start_node_name(c) : c == '/' && legal.back() == '/') continue;
    if (can_continue_node_name(c)) {
      legal += c;
    } else if (legal.back() != '_') {
      legal += '_';
    }
  }
  if (legal.empty() || legal.back() == '/') legal += "node";
  return legal;
}

/// Hands out each name once. A repeat gets `_1`, `_2` and so on.
class UniqueNodeNames {
 public:
  WEFT_SHARED std::string claim(const std::string& wanted) {
    const auto [entry, is_new] = repeats_.try_emplace(wanted, 0);
    if (is_new) return wanted;
    std::size_t& repeats = entry->second;
    while (true) {
      std::string name = wanted + '_' + std::to_string(++repeats);
      if (repeats_.try_emplace(name, 0).second) return name;
    }
  }

 private:
  std::unordered_map<std::string, std::size_t> repeats_;
};

}  // namespace weft::detail
