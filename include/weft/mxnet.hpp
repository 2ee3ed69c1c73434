#pragma once

// Running MXNet's models, and writing weft's for MXNet.

// <windows.h> defines these as macros.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

#include <weft/interchange/mxnet/export/export.hpp>
#include <weft/interchange/mxnet/format/params.hpp>
#include <weft/interchange/mxnet/format/symbol_reader.hpp>
#include <weft/interchange/mxnet/format/symbol_writer.hpp>
#include <weft/interchange/mxnet/import/import.hpp>
#include <weft/interchange/translate.hpp>
#include <weft/session.hpp>

#pragma pop_macro("max")
#pragma pop_macro("min")
