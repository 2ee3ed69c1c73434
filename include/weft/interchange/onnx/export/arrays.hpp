#pragma once

#include <algorithm>
#include <initializer_list>
#include <numeric>

#include <weft/interchange/onnx/export/terms.hpp>
#include <weft/ops/index/gather.hpp>
#include <weft/ops/linalg/matmul.hpp>
#include <weft/ops/shape/concat.hpp>

// Ops on whole terms. A *size* is an extent as a term: an int64 vector of one element, which is a constant
// wherever the extent is known. So one formula serves known and open extents. An axis may be negative.
namespace weft::detail::onnx_export {

using Sizes = Terms;

inline int axis_of(const Term& x, Index axis) { return resolve_axis("export_onnx", axis, x.rank()); }

inline Integers listed(const Dims& numbers) { return {numbers.begin(), numbers.end()}; }

inline Integers listed(AxisSet axes) {
  Integers all;
  for (int axis = 0; axis < max_rank; ++axis) {
    if (axes.has(axis)) all.push_back(axis);
  }
  return all;
}

inline Term size_like(const Term& any, Index extent) { return any.draft->integers({extent}); }

WEFT_SHARED inline Term extent(const Term& x, Index axis) {
  const int at = axis_of(x, axis);
  const TermFacts& facts = x.facts();
  if (facts.shape[at] != dynamic) return size_like(x, facts.shape[at]);
  if (!facts.sizes.empty()) return facts.sizes.begin()[at];
  if (facts.twin.exists()) return extent(facts.twin, at);
  return call("Shape", {x}, {1}, {{"start", at}, {"end", at + 1}}, DType::int64);
}

/// Of the axes from `first` up to `last`.
WEFT_SHARED inline Sizes sizes_of(const Term& x, int first = 0, int last = max_rank) {
  Sizes sizes;
  for (int axis = first; axis < lesser(last, x.rank()); ++axis) sizes.push_back(extent(x, axis));
  return sizes;
}

inline Sizes joined(std::initializer_list<Sizes> parts) {
  Sizes all;
  for (const Sizes& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

inline Term product(Draft& draft, const Sizes& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), draft.integers({1}),
                         [](const Term& a, const Term& b) { return a * b; });
}

inline Term count_of(const Term& x) { return product(*x.draft, sizes_of(x)); }

inline Shape shape_with(const Sizes& sizes) {
  Shape shape;
  for (const Term& size : sizes) shape.push_back(known_integer(size).value_or(dynamic));
  return shape;
}

/// Nothing unless all are constants.
inline std::optional<Integers> known_integers(const Sizes& sizes) {
  Integers all;
  for (const Term& size : sizes) {
    if (!known_integer(size)) return std::nullopt;
    all.push_back(*known_integer(size));
  }
  return all;
}

WEFT_SHARED inline Term as_vector(Draft& draft, const Sizes& sizes) {
  if (const auto known = known_integers(sizes)) return draft.integers(*known);
  return sizes.size() == 1 ? sizes[0] : call("Concat", sizes, {sizes.size()}, {{"axis", 0}});
}

WEFT_SHARED inline Term shape_of(const Term& x) {
  if (is_known(x.shape()) || !x.facts().sizes.empty()) return as_vector(*x.draft, sizes_of(x));
  return x.facts().twin.exists() ? shape_of(x.facts().twin)
                                 : call("Shape", {x}, {x.rank()}, {}, DType::int64);
}

/// One size may be the constant -1, which stands for the rest.
WEFT_SHARED inline Term reshape(const Term& x, const Sizes& sizes) {
  const Shape shape = shape_with(sizes);
  const auto open = std::ranges::count(shape, dynamic);
  if (open <= 1 && shape == x.shape()) return x;
  if (open <= 1 && std::ranges::count(shape, 0) == 0)
    return call("Reshape", {x, x.draft->integers(listed(shape))}, shape);
  return call("Reshape", {x, as_vector(*x.draft, sizes)}, shape, {{"allowzero", 1}});
}

inline Term reshape_like(const Term& x, const Term& like) { return reshape(x, sizes_of(like)); }
inline Term flat(const Term& x) { return reshape(x, {count_of(x)}); }

inline Term as_scalar(const Term& size) {
  return known_integer(size) ? size.draft->constant(Tensor(*known_integer(size))) : reshape(size, {});
}

/// The axes count in the result.
WEFT_SHARED inline Term unsqueeze(const Term& x, const Dims& axes) {
  if (axes.empty()) return x;
  return call("Unsqueeze", {x, x.draft->integers(listed(axes))}, ExpandDims::shape({axes}, {&x.shape(), 1}));
}

WEFT_SHARED inline Term squeeze(const Term& x, const Dims& axes) {
  if (axes.empty()) return x;
  return call("Squeeze", {x, x.draft->integers(listed(axes))}, Squeeze::shape({axes}, {&x.shape(), 1}));
}

/// A vector, shaped to broadcast along one of `rank` axes.
inline Term laid_along(const Term& vector, int axis, int rank) {
  Dims others = order_moving(rank, 0, 0);
  others.erase(axis);
  return unsqueeze(vector, others);
}

WEFT_SHARED inline Term transpose(const Term& x, const Dims& order) {
  if (std::ranges::is_sorted(order)) return x;
  return call("Transpose", {x}, Transpose<false>::permuted({order}, x.shape()), {{"perm", listed(order)}});
}

inline Term move_axis(const Term& x, Index from, Index to) {
  return transpose(x, order_moving(x.rank(), axis_of(x, from), axis_of(x, to)));
}

inline Term transposed(const Term& matrices) { return move_axis(matrices, -1, -2); }

/// Broadcasts both ways, with the `extents` of which `shape` is known.
WEFT_SHARED inline Term expand_to(const Term& x, const Term& extents, const Shape& shape) {
  if (is_known(shape) && is_known(x.shape()) && broadcasts_to(shape, x.shape())) return x;
  return call("Expand", {x, extents}, broadcast_shapes("Expand", x.shape(), shape));
}

inline Term expand(const Term& x, const Sizes& sizes) {
  return expand_to(x, as_vector(*x.draft, sizes), shape_with(sizes));
}

inline bool are_twins(const Term& a, const Term& b) { return shape_of(a).id == shape_of(b).id; }

inline Term expand_like(const Term& x, const Term& like) {
  return are_twins(x, like) ? x : expand_to(x, shape_of(like), like.shape());
}

/// Its extents can be read without making it.
WEFT_SHARED inline Term filled(const Term& value, const Sizes& sizes) {
  const Term result = expand(value, sizes);
  if (!is_known(result.shape())) result.facts().sizes = sizes;
  return result;
}

/// The vector 0, 1 and so on, below a size.
WEFT_SHARED inline Term count_to(const Term& size) {
  return call("Range", {number_like(size, 0), as_scalar(size), number_like(size, 1)}, shape_with({size}));
}

/// Each element's position among all.
inline Term positions_in(Draft& draft, const Sizes& sizes) {
  return reshape(count_to(product(draft, sizes)), sizes);
}

WEFT_SHARED inline Term concat(const Terms& parts, Index axis) {
  std::vector<Shape> shapes;
  for (const Term& part : parts) shapes.push_back(part.shape());
  return parts.size() == 1 ? parts[0]
                           : call("Concat", parts, Concat::shape({{axis}}, shapes), {{"axis", axis}});
}

/// `length` elements along an axis, which must all be there.
WEFT_SHARED inline Term cut(const Term& x, Index axis, const TermOrNumber& first, const Term& length,
                            const TermOrNumber& step = 1) {
  const Term zero = size_like(x, 0);
  const Term begin = zero + first;
  if (known_integer(begin) == 0 && known_integer(zero + step) == 1 && length.id == extent(x, axis).id)
    return x;
  Shape shape = x.shape();
  shape[axis_of(x, axis)] = shape_with({length})[0];
  return call("Slice", {x, begin, begin + length * step, size_like(x, axis), zero + step}, shape);
}

WEFT_SHARED inline Term flip(const Term& x, const Integers& axes) {
  if (axes.empty()) return x;
  const auto each = [&](Index value) { return x.draft->integers(Integers(axes.size(), value)); };
  return call("Slice",
              {x, each(-1), each(std::numeric_limits<Index>::lowest()), x.draft->integers(axes), each(-1)},
              x.shape());
}

/// A negative margin cuts elements off.
WEFT_SHARED inline Term pad(const Term& x, const Sizes& before, const Sizes& after, double value = 0,
                            const char* mode = "constant") {
  const Sizes margins = joined({before, after});
  if (known_integers(margins) == Integers(margins.size(), 0)) return x;
  Sizes sizes = sizes_of(x);
  for (std::size_t axis = 0; axis < sizes.size(); ++axis)
    sizes[axis] = sizes[axis] + before[axis] + after[axis];
  Terms inputs{widened(x), as_vector(*x.draft, margins)};
  if (value != 0) inputs.push_back(widened(number_like(x, value)));
  return cast(call("Pad", inputs, shape_with(sizes), {{"mode", mode}}), x.dtype);
}

WEFT_SHARED inline Term gather(const Term& x, const Term& indices, Index axis) {
  const Shape in[]{x.shape(), indices.shape()};
  return call("Gather", {x, indices}, Gather::shape({{axis}}, in), {{"axis", axis}});
}

inline Term take_along(const Term& x, const Term& indices, Index axis) {
  return call("GatherElements", {x, indices}, indices.shape(), {{"axis", axis}});
}

/// `reduction` is "none" to overwrite, or "add".
inline Term put_along(const Term& x, const Term& indices, const Term& updates, Index axis,
                      const char* reduction) {
  return call("ScatterElements", {x, indices, updates}, x.shape(),
              {{"axis", axis}, {"reduction", reduction}});
}

/// Zeros of these sizes, with each value added at its row-major position.
WEFT_SHARED inline Term added_at(const Term& values, const Term& positions, const Sizes& sizes) {
  const Term zeros = filled(number_like(values, 0), {product(*values.draft, sizes)});
  return reshape(put_along(zeros, flat(positions), flat(values), 0, "add"), sizes);
}

/// `op` is such as ReduceSum.
WEFT_SHARED inline Term reduce(std::string_view op, const Term& x, const Integers& axes, bool keeps_axes) {
  if (axes.empty()) return x;
  Shape shape = x.shape();
  for (const Index axis : axes) shape[axis_of(x, axis)] = 1;
  if (!keeps_axes) shape = Squeeze::shape({axes}, {&shape, 1});
  return call(op, {x, x.draft->integers(axes)}, shape, {{"keepdims", keeps_axes}});
}

/// It keeps the axes.
inline Term sum(const Term& x, const Integers& axes) { return reduce("ReduceSum", x, axes, true); }

/// Of all of some bools, as a scalar.
inline Term any(const Term& x) {
  return x.rank() == 0
             ? x
             : reduce("ReduceSum", cast(x, DType::int64), listed(AxisSet{(1U << x.rank()) - 1}), false) > 0;
}

/// `op` is ArgMax or ArgMin.
WEFT_SHARED inline Term place_of(std::string_view op, const Term& x, Index axis, bool keeps_axis) {
  Shape shape = x.shape();
  shape[axis_of(x, axis)] = 1;
  if (!keeps_axis) shape.erase(axis_of(x, axis));
  return call(op, {ordered(x)}, shape, {{"axis", axis}, {"keepdims", keeps_axis}}, DType::int64);
}

/// The `count` greatest or least along an axis, in order, and their positions.
WEFT_SHARED inline Terms top(const Term& x, const Term& count, Index axis, bool greatest) {
  Shape shape = x.shape();
  shape[axis_of(x, axis)] = shape_with({count})[0];
  const Term keys = ordered(x);
  const Terms found = x.draft->add({"TopK", {keys, count}, {{"axis", axis}, {"largest", greatest}}},
                                   {{keys.dtype, shape}, {DType::int64, shape}});
  return {unordered(found[0], x.dtype), found[1]};
}

WEFT_SHARED inline Term matmul(const Term& a, const Term& b) {
  const Shape in[]{a.shape(), b.shape()};
  return cast(call("MatMul", {widened(a), widened(b)}, MatMul::shape({}, in)), a.dtype);
}

/// Sums `x` down to the shape of `like`, which broadcasts to it. An open extent may turn out to be 1.
WEFT_SHARED inline Term sum_like(Term x, const Term& like) {
  if (are_twins(x, like)) return x;
  const int lead = x.rank() - like.rank();
  Integers certain, possible;
  Sizes open;
  for (int axis = 0; axis < like.rank(); ++axis) {
    if (x.shape()[lead + axis] == 1 || extent(x, lead + axis).id == extent(like, axis).id) continue;
    if (like.shape()[axis] == 1) certain.push_back(axis);
    if (like.shape()[axis] != dynamic) continue;
    possible.push_back(axis);
    open.push_back(extent(like, axis));
  }
  x = sum(reduce("ReduceSum", x, listed(AxisSet{(1U << lead) - 1}), false), certain);
  if (possible.empty()) return x;
  const Term axes = call("Compress", {x.draft->integers(possible), equal(as_vector(*x.draft, open), 1)},
                         {dynamic}, {{"axis", 0}});
  return call("ReduceSum", {x, axes}, like.shape(), {{"noop_with_empty_axes", 1}});
}

}  // namespace weft::detail::onnx_export
