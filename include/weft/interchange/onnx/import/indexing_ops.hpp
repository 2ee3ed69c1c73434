#pragma once

#include <algorithm>
#include <string_view>
#include <utility>

#include <weft/interchange/onnx/import/shape_ops.hpp>

// Ops that gather and scatter.
namespace weft::detail::inline WEFT_ISA::from_onnx {

auto gathered(const auto& op) {
  const int axis = op.axis(0);
  if (op.expansion.constant_value(op[1]) == nullptr) return take(op[0], op[1], axes(axis));
  if (op.rank(1) == 0) return sliced_along(op[0], axis, op.bounded(op.scalar(1)));
  const bool counts_back = std::ranges::any_of(op.integers(1), [](Index index) { return index < 0; });
  return counts_back ? take(op[0], op[1], axes(axis)) : gather(op[0], op[1], axes(axis));
}

/// Indices into an axis, counted from its start. One that is out of range is an error, here, before it is
/// summed with those of other axes.
auto checked(const auto& op, auto indices, Index extent) {
  return take(op.counting({extent}), indices, axes(0));
}

/// The first input as rows, and the row that each tuple along the last axis of the second input names.
auto rows_and_indices(const auto& op, int batch_axes) {
  const Shape data = op.shape(0);
  const Shape tuples = op.shape(1);
  op.expect(batch_axes >= 0 && batch_axes < tuples.size() && tuples.back() > 0 &&
                tuples.back() <= data.size() - batch_axes &&
                extents_between(tuples, 0, batch_axes) == extents_between(data, 0, batch_axes),
            "indices of shape ", tuples, " do not suit data of shape ", data);
  const int indexed = batch_axes + static_cast<int>(tuples.back());
  auto row = op.counting(
      joined(extents_between(data, 0, batch_axes), Shape::filled(tuples.size() - 1 - batch_axes, 1)));
  for (int axis = batch_axes; axis < indexed; ++axis)
    row =
        row * data[axis] + checked(op, sliced_along(op[1], tuples.size() - 1, axis - batch_axes), data[axis]);
  return std::pair(
      reshape(op[0], joined({extent_product(data, 0, indexed)}, extents_between(data, indexed, data.size()))),
      row);
}

/// Each row combined with all its updates. They are sorted by row, and combined with ever more distant
/// neighbours, until the last one for each row stands for all.
auto combined_by_row(const auto& op, auto rows, auto indices, auto updates, const auto& combine) {
  const auto order = argsort(indices, axes(0));
  indices = gather(indices, order, axes(0));
  updates = gather(updates, order, axes(0));
  const Shape shape = op.shape_of(updates);
  for (Index distance = 1; distance < shape[0]; distance *= 2) {
    const auto partner = maximum(op.counting({shape[0]}) - distance, 0);
    const auto shares_row =
        gather(indices, partner, axes(0)) == indices && op.counting({shape[0]}) >= distance;
    updates = where(along_axis(shares_row, 0, shape.size()),
                    combine(updates, gather(updates, partner, axes(0))), updates);
  }
  return scatter(rows, indices, combine(gather(rows, indices, axes(0)), updates), axes(0));
}

/// The first input with the third put into it, as the attribute `reduction` says.
auto scattered(const auto& op, auto rows, auto row_indices) {
  const std::string_view reduction = op.choice("reduction", "none add mul max min");
  const Shape row = without_first(op.shape_of(rows));
  const Shape wanted = joined(op.shape_of(row_indices), row);
  op.expect(op.shape(2) == wanted, "the updates have shape ", op.shape(2), ", not ", wanted);
  const Shape count{element_count(op.shape_of(row_indices))};
  const auto indices = reshape(row_indices, count);
  const auto updates = reshape(op[2], joined(count, row));
  if (reduction == "none") return reshape(scatter(rows, indices, updates, axes(0)), op.shape());
  if (reduction == "add") return reshape(scatter_add(rows, indices, updates, axes(0)), op.shape());
  const auto combine = [&](auto a, auto b) {
    return reduction == "mul" ? a * b : reduction == "max" ? maximum(a, b) : minimum(a, b);
  };
  return reshape(combined_by_row(op, rows, indices, updates, combine), op.shape());
}

/// The indices may be shorter than the data along any axis.
inline void expect_elementwise_indices(const NodeUse& op, int along) {
  op.of_rank(1, op.rank());
  for (int axis = 0; axis < op.rank(); ++axis) {
    op.expect(axis == along || op.extent(1, axis) <= op.extent(0, axis), "indices of shape ", op.shape(1),
              " do not suit data of shape ", op.shape(0));
  }
}

WEFT_SHARED inline void add_indexing_ops(Converters& table) {
  add<"Gather">(table, [](auto& op) { return gathered(op); });
  add<"GatherElements">(table, [](auto& op) {
    const int along = op.axis(0);
    expect_elementwise_indices(op, along);
    Slicing used;
    for (int axis = 0; axis < op.rank(); ++axis)
      used.add(axis == along ? range() : range(0, op.extent(1, axis)));
    return take_along_axis(sliced(op[0], used), op[1], axes(along));
  });
  add<"GatherND">(table, [](auto& op) {
    const auto [rows, indices] =
        rows_and_indices(op, static_cast<int>(std::clamp<Index>(op.integer("batch_dims", 0), -1, max_rank)));
    return gather(rows, indices, axes(0));
  });
  add<"ScatterND">(table, [](auto& op) {
    const auto [rows, indices] = rows_and_indices(op, 0);
    return scattered(op, rows, indices);
  });
  add<"Scatter ScatterElements">(table, [](auto& op) {
    const int along = op.axis(0);
    expect_elementwise_indices(op, along);
    const Dims strides = row_major_strides(op.shape());
    auto places = checked(op, op[1], op.extent(0, along)) * strides[along];
    for (int axis = 0; axis < op.rank(); ++axis) {
      if (axis != along)
        places = places + along_axis(op.counting({op.extent(1, axis)}), axis, op.rank()) * strides[axis];
    }
    return scattered(op, reshape(op[0], Shape{element_count(op.shape())}), places);
  });
  add<"TensorScatter">(table, [](auto& op) {
    const int axis = op.axis(-2);
    op.expect(axis > 0, "the batch axis cannot be that of the sequence");
    auto places = along_axis(op.counting({op.extent(1, axis)}), axis, op.rank());
    const auto first = op.has(2) ? op.of_rank(2, 1) : op.filled(DType::int64, {1}, 0);
    places = along_axis(first, 0, op.rank()) + places;
    if (op.choice("mode", "linear circular") == "circular") places = remainder(places, op.extent(0, axis));
    return put_along_axis(op[0], places, op[1], axes(axis));
  });
  add<"OneHot">(table, [](auto& op) {
    const double depth = op.template scalar<double>(1);
    op.expect(depth >= 1 && depth < 0x1p40, "the depth is ", depth);
    op.expect(op.shape(2) == Shape{2}, "values must be two numbers");
    const auto count = static_cast<Index>(depth);
    const int axis = resolve_axis(op.node.op, op.integer("axis", -1), op.rank() + 1);
    const auto given = expand_dims(as_type(op[0], DType::int64), axes(Dims{axis}));
    const auto is_on =
        where(given < 0, given + count, given) == along_axis(op.counting({count}), axis, op.rank() + 1);
    return where(is_on, sliced_along(op[2], 0, 1), sliced_along(op[2], 0, 0));
  });
  add<"ReverseSequence">(table, [](auto& op) {
    const Index time = op.integer("time_axis", 0);
    op.expect((time == 0 || time == 1) && op.integer("batch_axis", 1) == 1 - time,
              "time_axis and batch_axis must be 0 and 1");
    const int axis = static_cast<int>(time);
    const auto steps = along_axis(op.counting({op.extent(0, axis)}), axis, op.rank());
    const auto lengths = along_axis(op.of_rank(1, 1), 1 - axis, op.rank());
    const auto places = where(steps < lengths, lengths - 1 - steps, steps);
    return take_along_axis(op[0], places, axes(axis));
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
