#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include <weft/core/dims.hpp>
#include <weft/interchange/tensorflow/format/graph_def.hpp>

namespace weft::command {

using GivenShapes = std::map<const NodeDef*, Shape>;
using Flops = std::vector<std::optional<std::int64_t>>;  ///< by node

/// Adds to `_output_shapes` every shape that follows from the given ones and from those that are stated
/// there. Returns the flops of each node that multiplies matrices or slides a window, where its shapes are
/// known.
Flops survey(GraphDef& graph, const GivenShapes& given);

}  // namespace weft::command
