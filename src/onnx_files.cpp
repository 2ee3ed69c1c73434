#include <weft/draw/onnx_node_defs_impl.hpp>
#include <weft/interchange/onnx/format/model_io_impl.hpp>
