#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <weft/core/text.hpp>
#include <weft/expr/spelling.hpp>

// Ops as users write them: `Mul` is `*`, and `FullyConnected` is `fully_connected`.
namespace weft::detail {

struct Operator {
  std::string_view op;
  std::string_view sign;
  int precedence;
  bool commutes = false;
};

inline constexpr int unary_precedence = 11;

inline constexpr Operator operators[]{{"LogicalOr", "||", 1, true},
                                      {"LogicalAnd", "&&", 2, true},
                                      {"BitwiseOr", "|", 3, true},
                                      {"BitwiseXor", "^", 4, true},
                                      {"BitwiseAnd", "&", 5, true},
                                      {"Equal", "==", 6, true},
                                      {"NotEqual", "!=", 6, true},
                                      {"Less", "<", 7},
                                      {"LessEqual", "<=", 7},
                                      {"Greater", ">", 7},
                                      {"GreaterEqual", ">=", 7},
                                      {"LeftShift", "<<", 8},
                                      {"RightShift", ">>", 8},
                                      {"Add", "+", 9, true},
                                      {"Sub", "-", 9},
                                      {"Mul", "*", 10, true},
                                      {"Div", "/", 10},
                                      {"Neg", "-", unary_precedence},
                                      {"LogicalNot", "!", unary_precedence},
                                      {"Invert", "~", unary_precedence}};

/// Null if the op is written as a function.
inline const Operator* operator_of(std::string_view op, std::size_t operands) {
  for (const Operator& each : operators) {
    if (each.op == op && operands == (each.precedence == unary_precedence ? 1U : 2U)) return &each;
  }
  return nullptr;
}

/// A name that is not letters and digits, with a capital first, stays as it is.
WEFT_SHARED inline std::string function_name(std::string_view op) {
  const auto is_capital = [](char c) { return c >= 'A' && c <= 'Z'; };
  if (op.empty() || !is_capital(op[0])) return std::string(op);
  const bool is_one_word =
      is_one_of(op, "ArgMax ArgMin ArgSort IsNan IsInf IsFinite CopySign SignBit NextAfter");
  std::string name;
  for (std::size_t at = 0; at < op.size(); ++at) {
    if (!is_ascii_letter(op[at]) && !is_ascii_digit(op[at])) return std::string(op);
    const bool starts_word = at > 0 && is_capital(op[at]) && op[at - 1] >= 'a';
    if (starts_word && name != "mat" && !is_one_word) name += '_';
    name += is_capital(op[at]) ? static_cast<char>(op[at] - 'A' + 'a') : op[at];
  }
  return name;
}

/// A number without the `.0` of a whole one, and a tuple of one without its brackets.
WEFT_SHARED inline std::string brief_value(std::string_view value) {
  if (value.starts_with('(') && value.ends_with(",)")) value = value.substr(1, value.size() - 3);
  if (value.ends_with(".0")) value.remove_suffix(2);
  return value == "True" ? "true" : value == "False" ? "false" : std::string(value);
}

/// NumPy's notation, such as `[1:, 0]`, for the attributes of a Slice.
WEFT_SHARED inline std::string slice_text(const Spelled& attributes) {
  const auto items = [&](const char* key) {
    const auto found = attributes.find(key);
    const std::string_view tuple = found == attributes.end() ? "()" : std::string_view(found->second);
    return tuple.size() < 2 ? tuple : tuple.substr(1, tuple.size() - 2);
  };
  const auto next = [](std::string_view& rest) {
    const std::string_view number = trimmed(take_until(rest, ","));
    return number.size() > 18 ? std::string_view() : number;  // an open end
  };
  std::string parts;
  for (std::string_view begins = items("begin"), ends = items("end"), steps = items("step");
       !steps.empty();) {
    const std::string_view begin = next(begins), end = next(ends), step = next(steps);
    if (!parts.empty()) parts += ", ";
    if (begin != "0" || step == "0" || step.starts_with('-')) parts += begin;
    if (step != "0") (parts += ':') += end;
    if (step != "0" && step != "1") (parts += ':') += step;
  }
  return '[' + parts + ']';
}

/// As `key=value`, without those that the shapes tell or that change nothing.
WEFT_SHARED inline std::vector<std::string> telling_attributes(std::string_view op,
                                                               const Spelled& attributes) {
  if (op.starts_with("Slice") && attributes.contains("step")) return {slice_text(attributes)};
  std::vector<std::string> told;
  for (const auto& [key, value] : attributes) {
    if (is_one_of(key, "keepdims no_bias flatten num_hidden num_filter shape position") ||
        key.starts_with('_'))
      continue;
    const auto holds_only = [&](std::string_view digits) {
      return value.find_first_not_of(digits) == value.npos;
    };
    const bool has_only_ones = holds_only("()[], 1") && value.find("11") == value.npos;
    if (has_only_ones && is_one_of(key, "stride strides dilate dilations num_group")) continue;
    if (holds_only("()[], 0") && is_one_of(key, "pad adj")) continue;
    if (value != "False" && value != "None") told.push_back(key + '=' + brief_value(value));
  }
  return told;
}

}  // namespace weft::detail
