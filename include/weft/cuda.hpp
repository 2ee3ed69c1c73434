#pragma once

// Expressions, Sessions and models on NVIDIA's GPUs. It builds with the ordinary compiler, and opens CUDA's
// libraries when they are first needed.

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
#include <weft/cuda/eval.hpp>
#include <weft/cuda/session.hpp>
#include <weft/eval.hpp>

#pragma pop_macro("max")
#pragma pop_macro("min")
