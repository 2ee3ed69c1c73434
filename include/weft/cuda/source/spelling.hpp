#pragma once

#include <array>
#include <charconv>
#include <string>
#include <string_view>

#include <weft/expr/op.hpp>

// Types, numbers and patterns as CUDA source. In a *pattern*, `$0`, `$1` and so on stand for operands.
namespace weft::detail::gpu {

/// The device code defines the integers under NumPy's names.
constexpr std::string_view type_name(DType dtype) {
  return dtype == DType::float32 ? "float" : dtype == DType::float64 ? "double" : name_of(dtype);
}

/// Reads back as the same value.
inline std::string spell_number(double value) {
  std::array<char, 32> letters{};
  std::string digits(letters.data(),
                     std::to_chars(letters.data(), letters.data() + letters.size(), value).ptr);
  if (digits.ends_with("nan")) return "not_a_number()";
  if (digits.ends_with("inf")) return digits + "inity()";
  return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
}

inline std::string spell_number(Index value) {
  const bool is_short = value > -(Index{1} << 31) && value < Index{1} << 31;
  return is_short ? text(value) : text(static_cast<std::uint64_t>(value), "ULL");
}

inline std::string spell_literal(DType dtype, Literal literal) {
  return text(type_name(dtype), '(',
              is_floating(dtype) ? spell_number(literal.as<double>()) : spell_number(literal.bits), ')');
}

/// `function($0, $1, ...)`, with `count` operands.
inline std::string call_pattern(std::string_view function, std::size_t count,
                                std::string_view brackets = "()") {
  std::string pattern = text(function, brackets[0]);
  for (std::size_t i = 0; i < count; ++i) pattern += text(i > 0 ? ", $" : "$", i);
  return pattern + brackets[1];
}

/// Puts `operand(i)` in the place of each `$i`.
std::string filled_in(std::string_view pattern, const auto& operand) {
  std::string code;
  for (const char *next = pattern.data(), *end = next + pattern.size(); next != end;) {
    if (const char letter = *next++; letter != '$') {
      code += letter;
      continue;
    }
    int position = 0;
    next = std::from_chars(next, end, position).ptr;
    code += operand(position);
  }
  return code;
}

}  // namespace weft::detail::gpu
