#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <vector>

#include <weft/core/dims.hpp>
#include <weft/interchange/tensorflow/format/graph_def.hpp>

// Works out the shapes that a file makes plain. An op without a rule, or whose inputs do not fit, gives none.
namespace weft::command {

using GivenShapes = std::map<const NodeDef*, Shape>;

/// Adds to `_output_shapes`, and keeps every extent that is stated there.
void infer_shapes(GraphDef& graph, const GivenShapes& given);

/// Nothing stands for an unknown rank, and `dynamic` for an unknown extent.
using MaybeShape = std::optional<Shape>;

/// What a shape rule sees. A rule may fill in the shapes of its weights among the `inputs`.
struct ShapeQuery {
  const NodeDef& node;
  int producer = 0;
  MaybeShape variable_shape{};  ///< of the variable whose handle is the first input
  std::vector<MaybeShape> inputs{};
  std::vector<const TensorProto*> constants{};  ///< per input; null if it is not a constant
  std::size_t output_count = 1;  ///< a rule sets this when it gives several outputs, all of one shape

  MaybeShape input(std::size_t slot) const { return slot < inputs.size() ? inputs[slot] : std::nullopt; }
};

MaybeShape mxnet_shape(ShapeQuery& query);
MaybeShape tensorflow_shape(ShapeQuery& query);

// What both frameworks' rules are made of.

/// Extents and attributes beyond this count as unknown, so that a product of two cannot overflow.
inline constexpr Index largest_extent = Index{1} << 31;

/// A negative axis counts from the end. Nothing if it is out of range.
std::optional<int> axis_in(Index axis, int rank);
Index product(const Shape& shape, int first = 0, int last = max_rank);
MaybeShape broadcast(const std::vector<MaybeShape>& shapes);
MaybeShape concatenated(const std::vector<MaybeShape>& shapes, Index axis);
MaybeShape reduced(const MaybeShape& shape, const Dims& axes, bool keep_dims);
MaybeShape transposed(const MaybeShape& shape, const Dims& order);
MaybeShape expanded(MaybeShape shape, Index axis);
MaybeShape matrix_product(MaybeShape a, MaybeShape b, bool transpose_a, bool transpose_b);

/// `target` with its -1 worked out, if the number of elements is known.
Shape reshaped(const MaybeShape& shape, Shape target);

/// How many windows that span `span` fit in `extent` plus `padding`.
Index window_count(Index extent, Index padding, Index span, Index stride, bool round_up);

}  // namespace weft::command
