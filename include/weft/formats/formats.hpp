#pragma once

// Files and documents: .npy, weights, symbol JSON, GraphDef, event files and DOT. None of it knows weft's
// ops. Functions marked `template <class = void>` are ordinary ones that only their callers pay to compile.
#include <weft/formats/dot.hpp>
#include <weft/formats/event_reader.hpp>
#include <weft/formats/events.hpp>
#include <weft/formats/graph_def_io.hpp>
#include <weft/formats/node_defs.hpp>
#include <weft/formats/npy.hpp>
#include <weft/formats/op_list.hpp>
#include <weft/formats/params.hpp>
#include <weft/formats/quantize_training.hpp>
#include <weft/formats/safetensors.hpp>
#include <weft/formats/selective_registration.hpp>
#include <weft/formats/statistics.hpp>
#include <weft/formats/symbol_reader.hpp>
#include <weft/formats/symbol_writer.hpp>
#include <weft/formats/tensor_proto.hpp>
#include <weft/formats/tensorflow_checkpoint.hpp>
