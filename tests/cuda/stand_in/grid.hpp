#pragma once

#include "kernel/interface.hpp"

namespace stand_in {

constexpr unsigned warp_size = 32;
constexpr unsigned max_block_size = 1024;

/// Runs a launch to its end, in an order that exposes missing barriers: the last block first, and each warp
/// as far as it can go before the next. The order of warps and lanes reverses with each block and each
/// barrier.
void run_grid(const Kernel& kernel, const Word* arguments, unsigned blocks, unsigned block_size);

}  // namespace stand_in
