#pragma once

// Files and documents: .npy, weights, symbol JSON, GraphDef, ONNX and event files. None of it knows weft's
// ops.

// <windows.h> defines these as macros.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

#include <weft/draw/node_defs.hpp>
#include <weft/draw/picture.hpp>
#include <weft/draw/statistics.hpp>
#include <weft/interchange/mxnet/format/params.hpp>
#include <weft/interchange/mxnet/format/symbol_reader.hpp>
#include <weft/interchange/mxnet/format/symbol_writer.hpp>
#include <weft/interchange/onnx/format/model_io.hpp>
#include <weft/interchange/op_list.hpp>
#include <weft/interchange/tensorflow/format/checkpoint.hpp>
#include <weft/interchange/tensorflow/format/event_reader.hpp>
#include <weft/interchange/tensorflow/format/graph_def_io.hpp>
#include <weft/interchange/tensorflow/format/quantize_training.hpp>
#include <weft/interchange/tensorflow/format/tensor_proto.hpp>
#include <weft/io/npy.hpp>
#include <weft/io/safetensors.hpp>

#pragma pop_macro("max")
#pragma pop_macro("min")
