#pragma once

#include <weft/interchange/onnx/format/model.hpp>
#include <weft/interchange/tensorflow/format/graph_def.hpp>

namespace fuzz {

/// All that `weft info`, `weft ops` and `weft convert` do with a graph, and then `quantize_training`.
void inspect(weft::GraphDef graph);

/// The same, but for that last step.
void inspect(weft::OnnxModel model);

}  // namespace fuzz
