#pragma once

// Running ONNX models, and writing weft's for other runtimes.

// <windows.h> defines these as macros.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

#include <weft/core/standard.hpp>
#include <weft/interchange/onnx/export/export.hpp>
#include <weft/interchange/onnx/format/model_io.hpp>
#include <weft/interchange/onnx/import/import.hpp>
#include <weft/interchange/translate.hpp>
#include <weft/io/npy.hpp>
#include <weft/session.hpp>

#pragma pop_macro("max")
#pragma pop_macro("min")
