#include <weft/interchange/onnx/import/import_impl.hpp>
