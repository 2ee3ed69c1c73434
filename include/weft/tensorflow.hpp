#pragma once

// Running TensorFlow's graphs, and writing graphs that it runs. It is apart from weft.hpp because even
// parsing it takes seconds.

// <windows.h> defines these as macros.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

#include <weft/convert/tensorflow/export.hpp>
#include <weft/convert/tensorflow/import.hpp>
#include <weft/formats/graph_def_io.hpp>
#include <weft/formats/npy.hpp>
#include <weft/formats/tensorflow_checkpoint.hpp>
#include <weft/graph/gradients.hpp>
#include <weft/graph/session.hpp>
#include <weft/kernels/release_scratch.hpp>

#pragma pop_macro("max")
#pragma pop_macro("min")
