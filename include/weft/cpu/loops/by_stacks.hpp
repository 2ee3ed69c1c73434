#pragma once

#include <cstddef>

#include <weft/cpu/loops/by_strips.hpp>
#include <weft/cpu/loops/by_staging.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Takes three loops, where the inner two are too short to pay for a call each: as many planes as fit go
/// through one dense tile.
class ByStacks {
 public:
  static bool suits(const Lanes& lanes) {
    const Nest& nest = lanes.nest();
    // Strips reduce across rows in registers, which pays on smaller planes.
    return nest.rank() > 2 && nest.elements(nest.rank() - 2) <= (ByStrips::suits(lanes) ? 128 : 256);
  }

  explicit ByStacks(Lanes& lanes)
      : axis_(lanes.nest().rank() - 3),
        rows_(lanes.nest().extent[axis_ + 1]),
        columns_(lanes.columns()),
        most_planes_(Lanes::buffer_elements / (rows_ * columns_)) {
    for (Lane& lane : lanes) lanes.give_buffer(lane);
  }

  WEFT_NOINLINE void run(const Lanes& lanes, std::byte* scratch, std::byte* const* origins, Index planes,
                         Index /*rows*/) const {
    Port* ports = reinterpret_cast<Port*>(scratch);
    for (Index done = 0; done < planes; done += most_planes_) {
      const Index count = lesser(most_planes_, planes - done);
      const auto stack_of = [&](std::size_t i) {
        const Index step = lanes[i].stream->stride[axis_];
        return Stack{{origins[i] + done * step, lanes[i].row_step, lanes[i].column_step}, step, count};
      };
      for (std::size_t i = 0; i < lanes.size(); ++i) {
        const Stack stack = stack_of(i);
        if (done == 0 || stack.step != 0) ports[i] = open(lanes[i], scratch + lanes[i].buffer, stack);
      }
      lanes.call_kernel(ports, 1, count * rows_ * columns_);
      for (std::size_t i = 0; i < lanes.size(); ++i) {
        if (ports[i].data != scratch + lanes[i].buffer) continue;
        if (lanes[i].stream->access == Access::store)
          copy(stack_of(i), dense(ports[i].data, count, lanes[i].size()), lanes[i].size());
        if (lanes[i].reduces()) reduce(*lanes[i].stream, ports[i].data, stack_of(i));
      }
    }
  }

 private:
  /// Planes that are `step` bytes apart.
  struct Stack {
    Plane first;
    Index step;
    Index count;

    Plane plane(Index index) const { return {first.data + index * step, first.row_step, first.column_step}; }
    /// One row of each plane.
    Plane across(Index row) const { return {first.data + row * first.row_step, step, first.column_step}; }
  };

  Stack dense(std::byte* tile, Index count, Index size) const {
    return {{tile, columns_ * size, size}, rows_ * columns_ * size, count};
  }

  Port open(const Lane& lane, std::byte* tile, const Stack& stack) const {
    const Index size = lane.size();
    const bool rows_follow = stack.step == rows_ * lane.row_step;
    const bool columns_follow = lane.row_step == columns_ * lane.column_step;
    if (rows_follow && columns_follow && lane.column_step == size)
      return {stack.first.data, 0, lane.walk(), size};
    if (lane.stream->access != Access::read) return {tile, 0, Walk::along, size};
    if (rows_follow && columns_follow && lane.column_step == 0)
      return {stack.first.data, 0, Walk::stay, size};
    if (rows_follow) {
      gather_tile(tile, stack.first, stack.count * rows_, columns_, size);
    } else if (columns_follow) {
      gather_tile(tile, stack.across(0), stack.count, rows_ * columns_, size);
    } else if (stack.step == 0) {
      gather_tile(tile, stack.first, rows_, columns_, size);
      repeat_start(tile, rows_ * columns_ * size, stack.count);
    } else {
      copy(dense(tile, stack.count, size), stack, size);
    }
    return {tile, 0, Walk::along, size};
  }

  void copy(const Stack& to, const Stack& from, Index size) const {
    if (from.count <= rows_) {
      for (Index i = 0; i < from.count; ++i) copy_plane(to.plane(i), from.plane(i), rows_, columns_, size);
    } else {
      for (Index i = 0; i < rows_; ++i) copy_plane(to.across(i), from.across(i), from.count, columns_, size);
    }
  }

  /// The results are dense along whichever loops they keep.
  void reduce(const Stream& stream, std::byte* tile, const Stack& results) const {
    const Plane& first = results.first;
    const Index size = stream.element_size;
    if (results.step == 0) {
      combine_into_first_row(stream, tile, results.count, rows_ * columns_);
      drain_tile(stream, tile, first, rows_, columns_);
    } else if (first.column_step == 0) {
      const Index kept = first.row_step == 0 ? 1 : rows_;
      fold_each_row(stream, first.data, tile, results.count * kept, rows_ / kept * columns_);
    } else {
      alignas(alignment) std::byte row_of_each[Lanes::buffer_elements / 2 * sizeof(double)];
      for (Index row = 0; row < rows_; ++row) {
        copy_plane({row_of_each, columns_ * size, size}, dense(tile, results.count, size).across(row),
                   results.count, columns_, size);
        stream.reducer->combine(first.data, row_of_each, results.count * columns_);
      }
    }
  }

  int axis_;  // of the planes
  Index rows_;
  Index columns_;
  Index most_planes_;
};

}  // namespace weft::detail::inline WEFT_ISA
