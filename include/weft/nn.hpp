#pragma once

// Layers, losses, optimizers, training and checkpoints.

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
#include <weft/eval.hpp>
#include <weft/nn/trainer.hpp>
#include <weft/session.hpp>

#pragma pop_macro("max")
#pragma pop_macro("min")
