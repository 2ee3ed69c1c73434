#pragma once

#include <array>
#include <charconv>
#include <map>
#include <string>
#include <type_traits>

#include <weft/expr/op.hpp>

// An op's attributes as text, spelled as Python spells them.
namespace weft::detail {

using Spelled = std::map<std::string, std::string>;

template <class T>
std::string spell(const T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    return value ? "True" : "False";
  } else if constexpr (std::is_floating_point_v<T>) {
    std::array<char, 32> digits{};
    const std::string shortest(digits.data(),
                               std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
    return shortest.find_first_of(".en") == std::string::npos ? shortest + ".0" : shortest;
  } else if constexpr (std::is_integral_v<T>) {
    return std::to_string(value);
  } else if constexpr (std::is_enum_v<T>) {
    return std::string(name_of(value));
  } else {
    return text(value);
  }
}

/// The attributes that differ from their defaults.
template <class A>
Spelled spell_attributes(const A& attributes) {
  const A usual{};
  Spelled defaults;
  A::fields(usual, [&](const char* name, const auto& field) { defaults[name] = spell(field); });
  Spelled given;
  A::fields(attributes, [&](const char* name, const auto& field) {
    if (*name != '\0' && spell(field) != defaults[name]) given[name] = spell(field);
  });
  return given;
}

/// The same, as the op's own `describe` adjusts them.
template <class Op>
Spelled spell_op(const typename Op::Attributes& attributes, [[maybe_unused]] KnownShapes in) {
  Spelled spelled = spell_attributes(attributes);
  if constexpr (requires { Op::describe(attributes, in, spelled); }) Op::describe(attributes, in, spelled);
  return spelled;
}

}  // namespace weft::detail
