#pragma once

#include <optional>
#include <vector>

#include <weft/core/dims.hpp>
#include <weft/interchange/mxnet/format/symbol.hpp>

// A symbol leaves out the shapes of its weights. MXNet works them out from each layer's data and attributes.
namespace weft::command {

/// Nothing stands for an unknown rank, and `dynamic` for an unknown extent.
using MaybeShape = std::optional<Shape>;

/// What a node with no inputs says of its own shape.
MaybeShape declared_shape(const Symbol::Node& node);

/// What a layer implies of its inputs, starting with the data. Empty for an op without weights.
std::vector<MaybeShape> input_shapes(const Symbol::Node& node, const MaybeShape& data);

}  // namespace weft::command
