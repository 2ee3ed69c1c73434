#include <weft/interchange/mxnet/export/export_impl.hpp>
#include <weft/interchange/tensorflow/export/export_impl.hpp>
#include <weft/interchange/translate_impl.hpp>
