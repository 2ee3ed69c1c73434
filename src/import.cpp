// The importers share a file because they instantiate the same ops.

#include <weft/interchange/mxnet/import/import_impl.hpp>
#include <weft/interchange/tensorflow/import/import_impl.hpp>
