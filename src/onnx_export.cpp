#include <weft/interchange/onnx/export/export_impl.hpp>
