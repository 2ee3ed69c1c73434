#pragma once

// Graphs, their gradients and their pictures, with no code to compute them.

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
#include <weft/draw/picture.hpp>
#include <weft/draw/summary_writer.hpp>
#include <weft/graph/gradients.hpp>
#include <weft/interchange/tensorflow/format/graph_def_io.hpp>
#include <weft/transforms/gradient.hpp>

#pragma pop_macro("max")
#pragma pop_macro("min")
