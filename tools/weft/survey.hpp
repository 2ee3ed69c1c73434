#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include <weft/core/dims.hpp>
#include <weft/interchange/tensorflow/format/graph_def.hpp>

namespace weft::command {

using GivenShapes = std::map<const NodeDef*, Shape>;

/// By node, for those that compute and that weft imports. Nothing where a shape is unknown.
using Flops = std::map<const NodeDef*, std::optional<std::int64_t>>;

/// Adds to `_output_shapes` every shape that follows from the given ones and from those that are stated
/// there.
Flops survey(GraphDef& graph, const GivenShapes& given);

}  // namespace weft::command
