#pragma once

// All of weft but the importers, and what needs cereal, MPI or zlib.

// <windows.h> defines these as macros.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

#include <nlohmann/json.hpp>

#include <weft/draw.hpp>
#include <weft/eval.hpp>
#include <weft/files.hpp>
#include <weft/nn.hpp>
#include <weft/session.hpp>

#pragma pop_macro("max")
#pragma pop_macro("min")
