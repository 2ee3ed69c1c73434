#pragma once

#include <string>

namespace stand_in {

/// CUDA source as C++ that needs only kernel/builtins.hpp, and exports `const Kernel* stand_in_kernels()`.
std::string host_source(std::string source);

/// Deletes the `n`-th `__syncthreads();`, if there is one.
void drop_barrier(std::string& source, int n);

}  // namespace stand_in
