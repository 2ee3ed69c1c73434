#pragma once

#include <cstdlib>

#include <weft/cuda/schedule/nest.hpp>

// A reduction with too few rows to fill a GPU runs in two phases. Each of several blocks reduces a part of a
// row, and a second nest reduces those results. The parts follow from the sizes alone, so every run gives the
// same bits.
namespace weft::detail::gpu {

/// How many elements of memory a nest reaches through a place.
inline Index reach_of(const Place& place, const Shape& shape) {
  Index count = place.origin == Origin::memory ? 1 : 0;
  for (int axis = 0; axis < shape.size(); ++axis) count *= place.strides[axis] != 0 ? shape[axis] : 1;
  return count;
}

/// A nest's axes, from the greatest stride to the least. The strides are those of the largest array that it
/// stores or, if it reduces, that it loads.
inline Dims memory_order(const Nest& nest) {
  Dims guide = row_major_strides(nest.shape);
  Index most = 1;
  Nest::for_each_place(nest, [&](const Place& place, bool writes, bool is_plain) {
    const Index reach = reach_of(place, nest.shape);
    if (!is_plain || writes == nest.reduces() || reach <= most) return;
    most = reach;
    guide = place.strides;
  });
  Dims order;
  for (int axis = 0; axis < guide.size(); ++axis) order.push_back(axis);
  std::ranges::sort(order, {}, [&](Index axis) {
    const Index stride = std::abs(guide[static_cast<int>(axis)]);
    return std::tuple(stride != 0, -stride, axis);
  });
  return order;
}

inline bool runs_across_rows(const Nest& nest) {
  return !nest.reduced.has(static_cast<int>(memory_order(nest).back()));
}

/// Sets how a reducing nest meets memory, and in how many parts.
inline void choose_parts(Nest& nest) {
  constexpr Index enough_blocks = 1024;
  const Index columns = nest.column_count();
  const Index rows = element_count(nest.shape) / columns;
  nest.runs_across_rows = runs_across_rows(nest);
  if (nest.runs_across_rows) {
    const Index blocks = ceil_div(rows, 128);
    if (2 * blocks <= enough_blocks && columns >= 256 && rows * columns >= Index{1} << 17)
      nest.parts = lesser(enough_blocks / blocks, lesser(columns / 32, rows * columns / 4096));
  } else if (rows < 128 && columns > 16384) {
    nest.parts = lesser(ceil_div(enough_blocks, rows), ceil_div(columns, 4096));
  }
}

/// Has a nest store each part's results, in a place from `make_temporary(dtype, shape)`. Returns the nest
/// that finishes them. No reduction may depend on another.
Nest take_second_phase(Nest& nest, auto make_temporary) {
  Shape shape = nest.shape;
  int part_axis = -1;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (!nest.reduced.has(axis)) continue;
    shape[axis] = 1;
    part_axis = axis;
  }
  shape[part_axis] = nest.parts;
  Nest second(shape, nest.reduced);
  second.outlets = std::exchange(nest.outlets, {});
  List<int> moved;
  for (int index = 0; index < nest.size(); ++index) {
    Term term = nest[index];
    for (int& operand : term.operands) operand = moved[operand];
    if (term.kind == Term::Kind::reduction) {
      const Place partial = make_temporary(term.dtype, shape);
      nest.store(partial.slice(part_axis, 0, 1), index);
      nest.outlets.back().part_stride = partial.strides[part_axis];
      term.operands = {second.load(partial)};
    }
    moved.push(second.add(std::move(term)));
  }
  for (Outlet& outlet : second.outlets) outlet.term = moved[outlet.term];
  return second;
}

}  // namespace weft::detail::gpu
