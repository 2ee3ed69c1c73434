#pragma once

// Running TensorFlow's graphs, and writing graphs that it runs. It is apart from weft.hpp because even
// parsing it takes seconds.

#include <weft/convert/tensorflow/export.hpp>
#include <weft/convert/tensorflow/import.hpp>
#include <weft/formats/graph_def_io.hpp>
#include <weft/formats/npy.hpp>
#include <weft/formats/tensorflow_checkpoint.hpp>
#include <weft/graph/gradients.hpp>
#include <weft/graph/session.hpp>
