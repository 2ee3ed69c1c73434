#pragma once

#include <vector>

#include <weft/core/floats.hpp>
#include <weft/interchange/onnx/import/interpreter.hpp>

// Ops whose results are as long as the data makes them. A run is prepared for that length, and not for the
// data.
namespace weft::detail::inline WEFT_ISA::from_onnx {

/// The row-major positions at which bools are true.
auto true_positions(const auto& op, auto mask) {
  const Index size = element_count(op.shape_of(mask));
  if (size == 0) return op.counting({0});
  mask = reshape(mask, Shape{size});
  op.expansion.remember(mask);
  const auto count = op.template only<Index>(sum(as_type(mask, DType::int64)));
  const auto totals = cumsum(as_type(mask, DType::int64), axes(0));
  // The others all go to one spare place.
  const auto kept = scatter(spread(op, op.number(DType::int64, 0), {count + 1}),
                            where(mask, totals - 1, count), positions(mask), axes(0));
  return sliced_along(kept, 0, range(0, count));
}

/// A vector for each axis.
template <class V>
std::vector<V> coordinates(V positions, const Shape& shape) {
  const Dims strides = row_major_strides(shape);
  std::vector<V> along;
  for (int axis = 0; axis < shape.size(); ++axis)
    along.push_back(positions / greater(strides[axis], 1) % greater(shape[axis], 1));
  return along;
}

/// Slices are ordered by stable sorts, from their last element to their first.
Values unique_slices(const auto& op) {
  const int axis = op.has("axis") ? op.axis(0) : 0;
  const auto x = op.has("axis") ? op[0] : reshape(op[0], Shape{element_count(op.shape())});
  const bool is_sorted = op.flag("sorted", true);
  const Shape shape = op.shape_of(x);
  const Index count = shape[axis];
  auto order = op.counting({count});
  if (count == 0) return {x, order, order, order};
  const auto rows =
      reshape(transpose(x, order_moving(shape.size(), axis, 0)), Shape{count, element_count(shape) / count});
  const auto picked = [](auto from, auto places) { return gather(from, places, axes(0)); };
  for (Index column = element_count(shape) / count; column-- > 0;)
    order = picked(order, argsort(picked(sliced_along(rows, 1, column), order), axes(0)));
  const auto ordered = picked(rows, order);
  const auto differs =
      any(sliced_along(ordered, 0, range(1, {})) != sliced_along(ordered, 0, range(0, -1)), axes(1));
  const auto is_first = pad(differs, {{1}, {0}, 1});
  const auto starts = true_positions(op, is_first);
  auto firsts = picked(order, starts);
  auto groups = scatter(order, order, cumsum(as_type(is_first, DType::int64), axes(0)) - 1, axes(0));
  auto sizes = pad(sliced_along(starts, 0, range(1, {})), {{0}, {1}, static_cast<double>(count)}) - starts;
  if (!is_sorted) {
    const auto as_met = argsort(firsts, axes(0));
    firsts = picked(firsts, as_met);
    sizes = picked(sizes, as_met);
    groups = picked(argsort(as_met, axes(0)), groups);
  }
  return {gather(x, firsts, axes(axis)), firsts, groups, sizes};
}

/// The lower and the upper bounds of boxes along one of their two axes, as (batch, 1, boxes).
auto box_bounds(const auto& op, int side) {
  const auto column = [&](int at) { return expand_dims(sliced_along(op[0], 2, at), axes(Dims{1})); };
  const auto first = column(side);
  const auto second = column(side + 2);
  if (op.flag("center_point_box")) return std::pair(first - second / 2, first + second / 2);
  return std::pair(minimum(first, second), maximum(first, second));
}

/// Each turn picks the best box that is left in every class, and drops those that it overlaps.
auto unsuppressed_boxes(const auto& op) {
  using V = decltype(op[0]);
  const Shape scores = op.shape_of(op.of_rank(1, 3));
  op.expect(op.shape(0) == Shape{scores[0], scores[2], 4}, "boxes of shape ", op.shape(0),
            " do not suit scores of shape ", scores);
  const auto across = box_bounds(op, 0);
  const auto down = box_bounds(op, 1);
  const Index most =
      element_count(scores) == 0 || !op.has(2) ? 0 : std::clamp<Index>(op.scalar(2), 0, scores[2]);
  const V most_overlap = op.has(3) ? as_scalar(op[3]) : op.number(DType::float32, 0);
  const V areas = (across.second - across.first) * (down.second - down.first);
  const V numbers = op.counting({scores[2]});
  const auto any_left = [](V left) { return any(left, axes(0, 1, 2)); };
  const Step step = [&](const Values& states, const Values& /*turn*/) {
    const V left = states[1];
    const V best = argmax(where(left, op[1], -infinity), axes(Dims{2}), keepdims);
    const auto of_best = [&](V each) { return take_along_axis(each, best, axes(2)); };
    const auto shared = [&](const std::pair<V, V>& bounds) {
      return maximum(
          minimum(bounds.second, of_best(bounds.second)) - maximum(bounds.first, of_best(bounds.first)), 0);
    };
    const V overlap = shared(across) * shared(down);
    const V kept = left && numbers != best && !(overlap / (areas + of_best(areas) - overlap) > most_overlap);
    return Stepped{{any_left(kept), kept}, {where(of_best(left), best, -1)}};
  };
  const V candidates = op[1] > (op.has(4) ? as_scalar(op[4]) : op.number(DType::float32, -infinity));
  const Values picks =
      ImportedLoop(op, {most, {}, false, &op.caller.turns}, {any_left(candidates), candidates}, step)
          .run()
          .outputs;
  if (picks.empty()) return op.counting({0, 3});
  const V by_class = transpose(V(picks[0]), Dims{1, 2, 0, 3});
  const V places = true_positions(op, by_class >= 0);
  const std::vector<V> where_picked = coordinates(places, op.shape_of(by_class));
  return stack(axes(1), std::vector{where_picked[0], where_picked[1],
                                    gather(reshape(by_class, Shape{-1}), places, axes(0))});
}

WEFT_SHARED inline void add_selection_ops(Converters& table) {
  add<"NonZero">(table, [](auto& op) {
    const Shape shape = op.rank() == 0 ? Shape{1} : op.shape();
    return stack(axes(0), coordinates(true_positions(op, as_type(op[0], DType::boolean)), shape));
  });
  add<"Compress">(table, [](auto& op) {
    const auto places = true_positions(op, op.of_rank(1, 1));
    return op.has("axis") ? gather(op[0], places, axes(op.axis(0)))
                          : gather(reshape(op[0], Shape{element_count(op.shape())}), places, axes(0));
  });
  add<"Unique">(table, [](auto& op) { return unique_slices(op); });
  add<"NonMaxSuppression">(table, [](auto& op) { return unsuppressed_boxes(op); });
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
