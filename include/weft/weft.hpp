#pragma once

// <windows.h> defines these as macros.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

#include <nlohmann/json.hpp>

#include <weft/draw/summary_writer.hpp>
#include <weft/eval.hpp>
#include <weft/files.hpp>
#include <weft/graph/gradients.hpp>
#include <weft/nn/trainer.hpp>
#include <weft/session/session.hpp>

#pragma pop_macro("max")
#pragma pop_macro("min")
