#pragma once

#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include <weft/io/strings.hpp>

namespace weft::detail {

/// `text` as a JSON string. What lies beyond ASCII stays UTF-8, unless `as_ascii`. An error starts with
/// `writer`.
WEFT_SHARED inline std::string json_literal(std::string_view text, std::string_view writer,
                                            bool as_ascii = false) {
  try {
    return nlohmann::json(text).dump(-1, ' ', as_ascii);
  } catch (const nlohmann::json::type_error&) {
    fail<ValueError>(writer, ": ", excerpt(text), " is not UTF-8");
  }
}

}  // namespace weft::detail
