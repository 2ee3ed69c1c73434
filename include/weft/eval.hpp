#pragma once

// Expressions, their gradients and fused evaluation, with no JSON or file code.

// <windows.h> defines these as macros.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

// First, so that a compile error does not start with a long chain of includes.
#include <weft/expr/diagnostics.hpp>
// Next, for the same reason.
#include <weft/expr/apply.hpp>
// The rest.
#include <weft/core/tensor.hpp>
#include <weft/cpu/release_scratch.hpp>
#include <weft/eval/assign.hpp>
#include <weft/eval/check_gradient.hpp>
#include <weft/eval/explain.hpp>
#include <weft/eval/unique.hpp>
#include <weft/ops/ops.hpp>
#include <weft/transforms/transforms.hpp>

#pragma pop_macro("max")
#pragma pop_macro("min")
