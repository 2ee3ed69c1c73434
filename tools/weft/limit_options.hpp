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

Limits limits_from(const Arguments& arguments);

/// A line that says which option raises the limit that an error names. Empty if it names none.
std::string limit_advice(std::string_view error);

}  // namespace weft::command
