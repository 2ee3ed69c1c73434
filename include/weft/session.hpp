#pragma once

// Graphs, their gradients, and the Session that runs them, with no JSON or file code.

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
#include <weft/core/printing.hpp>
#include <weft/cpu/release_scratch.hpp>
#include <weft/graph/gradients.hpp>
#include <weft/graph/reflect.hpp>
#include <weft/session/session.hpp>
#include <weft/transforms/transforms.hpp>

#pragma pop_macro("max")
#pragma pop_macro("min")
