#pragma once

// Running MXNet's models, and writing weft's for MXNet.

// <windows.h> defines these as macros.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

#include <weft/convert/mxnet/export.hpp>
#include <weft/convert/mxnet/import.hpp>
#include <weft/formats/params.hpp>
#include <weft/formats/symbol_reader.hpp>
#include <weft/formats/symbol_writer.hpp>
#include <weft/graph/session.hpp>
#include <weft/kernels/release_scratch.hpp>

#pragma pop_macro("max")
#pragma pop_macro("min")
