#pragma once

// Running TensorFlow's graphs, and writing graphs that it runs. It is apart from weft.hpp because even
// parsing it takes seconds.

// <windows.h> defines these as macros.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

#include <weft/interchange/tensorflow/export/export.hpp>
#include <weft/interchange/tensorflow/format/checkpoint.hpp>
#include <weft/interchange/tensorflow/format/graph_def_io.hpp>
#include <weft/interchange/tensorflow/format/tensor_proto.hpp>
#include <weft/interchange/tensorflow/import/import.hpp>
#include <weft/interchange/translate.hpp>
#include <weft/io/npy.hpp>
#include <weft/session.hpp>

#pragma pop_macro("max")
#pragma pop_macro("min")
