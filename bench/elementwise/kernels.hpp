#pragma once

// What each contender offers: a loop for each function that it has.

#include <functional>
#include <map>
#include <string>

#include "../arrays.hpp"

namespace bench {

inline constexpr Index length = 16384;

/// Writes `length` results. A function of one operand ignores `y`.
using Kernel = void (*)(const Real* x, const Real* y, Real* out);

/// By the function's name. A peer that lacks a function has no entry.
using Kernels = std::map<std::string, Kernel, std::less<>>;

Kernels weft_kernels();
Kernels eigen_kernels();
Kernels libm_kernels();

}  // namespace bench
