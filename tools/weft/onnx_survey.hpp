#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include <weft/core/dims.hpp>
#include <weft/interchange/onnx/format/model.hpp>

namespace weft::command {

/// By node of the main graph, for those that weft imports. Nothing where a shape is unknown.
using OnnxFlops = std::map<const OnnxNode*, std::optional<std::int64_t>>;

/// Nothing unless it is a tensor of a stated rank that weft handles.
std::optional<Shape> shape_in(const OnnxType& type);

/// Fills in the extents that a tensor's type leaves open.
void state_shape(OnnxType& type, const Shape& shape);

/// Adds to the outputs and to `value_info` every type and shape that follows from those of the inputs.
OnnxFlops survey(OnnxModel& model);

}  // namespace weft::command
