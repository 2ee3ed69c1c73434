#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <weft/core/limits.hpp>

#include "command.hpp"

namespace weft::command {

// Reading and inlining recurse on nesting, and 1000 levels fit the usual stack.
inline constexpr Option max_nesting_option{
    "--max-nesting", "N", "Accept messages, subgraphs or calls nested N deep (default 100)", 1, 1000};
inline constexpr Option max_iterations_option{"--max-iterations", "N",
                                              "Let a loop run N times (default 50000)", 0, INT64_MAX};
inline constexpr Option max_nodes_option{
    "--max-nodes", "N", "Let calls and loops expand to N nodes (default 4000000)", 1, INT64_MAX};
inline constexpr Option max_tensor_bytes_option{
    "--max-tensor-bytes", "N", "Accept a declared tensor of N bytes (default 1 GiB)", 1, INT64_MAX};
inline constexpr Option max_total_bytes_option{
    "--max-total-bytes", "N", "Let a run's tensors take N bytes (default 4 GiB, more for large feeds)", 1,
    INT64_MAX};

void for_each_limit(const auto& visit) {
  visit(max_nesting_option, "Limits::max_nesting", &Limits::max_nesting);
  visit(max_iterations_option, "Limits::max_iterations", &Limits::max_iterations);
  visit(max_nodes_option, "Limits::max_nodes", &Limits::max_nodes);
  visit(max_tensor_bytes_option, "Limits::max_tensor_bytes", &Limits::max_tensor_bytes);
  visit(max_total_bytes_option, "Limits::max_total_bytes", &Limits::max_total_bytes);
}

inline Limits limits_from(const Arguments& arguments) {
  Limits limits;
  for_each_limit([&]<class T>(const Option& option, const char* /*name*/, T Limits::* limit) {
    if (arguments.has(option)) limits.*limit = static_cast<T>(arguments.numbers.at(option.name));
  });
  return limits;
}

/// A line that says which option raises the limit that an error names. Empty if it names none.
inline std::string limit_advice(std::string_view error) {
  std::string advice;
  for_each_limit([&](const Option& option, const char* name, auto /*limit*/) {
    if (error.find(name) != std::string_view::npos)
      advice = "An option sets this limit (" + std::string(option.name) + ").\n";
  });
  return advice;
}

}  // namespace weft::command
