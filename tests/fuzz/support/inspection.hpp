#pragma once

#include <weft/interchange/tensorflow/format/graph_def.hpp>

namespace fuzz {

/// All that `weft info`, `weft ops` and `weft convert` do with a graph, and then `quantize_training`.
void inspect(weft::GraphDef graph);

}  // namespace fuzz
