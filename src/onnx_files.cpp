#include <weft/interchange/onnx/format/model_io_impl.hpp>
