#pragma once

#include <string>

#include <weft/core/limits.hpp>

#include "command.hpp"

namespace weft::command {

inline constexpr Option max_nesting_option{"--max-nesting", "N",
                                           "Accept messages, subgraphs or calls nested N deep (default 100)"};
inline constexpr Option max_iterations_option{"--max-iterations", "N",
                                              "Let a loop run N times (default 50000)"};
inline constexpr Option max_nodes_option{"--max-nodes", "N",
                                         "Let calls and loops expand to N nodes (default 4000000)"};
inline constexpr Option max_tensor_bytes_option{"--max-tensor-bytes", "N",
                                                "Accept a declared tensor of N bytes (default 1 GiB)"};
inline constexpr Option max_total_bytes_option{
    "--max-total-bytes", "N", "Let a run's tensors take N bytes (default 4 GiB, more for large feeds)"};

Limits limits_from(const Arguments& arguments);

/// An error of the library, with the option in place of the member of Limits that it names.
std::string naming_limit_option(std::string message);

}  // namespace weft::command
