#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <string_view>

#include <weft/interchange/tensorflow/format/node_names.hpp>
#include <weft/io/json_text.hpp>

// A node's attributes as the one string that TensorBoard shows.
namespace weft::detail {

/// What Python's `json.dumps` makes of a string, with each quote then turned into a space.
WEFT_SHARED inline std::string mxboard_string(std::string_view text) {
  std::string literal = json_literal(text, "MXBoard's spacing", true);
  std::ranges::replace(literal, '"', ' ');
  return literal;
}

inline std::string param_string(const std::map<std::string, std::string>& attrs) {
  std::string param;
  for (const auto& [key, value] : attrs) param += (param.empty() ? "{ " : ", ") + key + " : " + value + ' ';
  return param + '}';
}

WEFT_SHARED inline std::string mxboard_param_string(const std::map<std::string, std::string>& attrs) {
  std::string param;
  for (const auto& [key, value] : attrs)
    param += (param.empty() ? "{" : ", ") + mxboard_string(key) + ": " + mxboard_string(value);
  return param + '}';
}

inline bool has_illegal_characters(std::string_view name) {
  for (const char c : name) {
    if (!can_continue_node_name(c)) return true;
  }
  return false;
}

}  // namespace weft::detail
