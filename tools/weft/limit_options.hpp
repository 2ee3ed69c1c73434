#pragma once

#include <limits>
#include <optional>

#include <weft/core/dims.hpp>
#include <weft/core/limits.hpp>

#include "command.hpp"

namespace weft::command {

inline constexpr Option max_nesting_option{"--max-nesting", "N",
                                           "Accept messages, subgraphs or calls nested N deep (default 100)"};
inline constexpr Option max_iterations_option{"--max-iterations", "N",
                                              "Let a loop run N times (default 10000)"};
inline constexpr Option max_nodes_option{"--max-nodes", "N",
                                         "Let calls and loops expand to N nodes (default 1000000)"};
inline constexpr Option max_tensor_bytes_option{"--max-tensor-bytes", "N",
                                                "Accept a declared tensor of N bytes (default 1 GiB)"};
inline constexpr Option max_total_bytes_option{"--max-total-bytes", "N",
                                               "Let a run's tensors take N bytes (default 4 GiB)"};

/// The last value that an option is given.
std::optional<Index> number_from(const Arguments& arguments, const Option& option, Index least,
                                 Index most = std::numeric_limits<Index>::max());

Limits limits_from(const Arguments& arguments);

}  // namespace weft::command
