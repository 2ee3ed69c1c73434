#pragma once

#include <cstddef>

#include <weft/cpu/loops/by_staging.hpp>
#include <weft/cpu/loops/by_strips.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Takes three loops, where the inner two are too short to pay for a call each: as many planes as fit go
/// through one dense buffer.
class ByStacks {
 public:
  static bool suits(const StreamLayouts& layouts) {
    const Nest& nest = layouts.nest();
    // Strips reduce across rows in registers, which pays on smaller planes.
    return nest.rank() > 2 && nest.elements(nest.rank() - 2) <= (ByStrips::suits(layouts) ? 128 : 256);
  }

  explicit ByStacks(StreamLayouts& layouts)
      : axis_(layouts.nest().rank() - 3),
        rows_(layouts.nest().extent[axis_ + 1]),
        columns_(layouts.columns()),
        most_planes_(StreamLayouts::buffer_elements / (rows_ * columns_)) {
    for (StreamLayout& layout : layouts) layouts.give_buffer(layout);
  }

  WEFT_NOINLINE void run(const StreamLayouts& layouts, std::byte* scratch, std::byte* const* origins,
                         Index planes, Index /*rows*/) const {
    Port* ports = reinterpret_cast<Port*>(scratch);
    for (Index done = 0; done < planes; done += most_planes_) {
      const Index count = lesser(most_planes_, planes - done);
      const auto stack_of = [&](int i) {
        const Index step = layouts[i].stream->stride[axis_];
        return Stack{{origins[i] + done * step, layouts[i].row_step, layouts[i].column_step}, step, count};
      };
      for (int i = 0; i < layouts.size(); ++i) {
        const Stack stack = stack_of(i);
        if (done == 0 || stack.step != 0) ports[i] = open(layouts[i], scratch + layouts[i].buffer, stack);
      }
      layouts.call_kernel(ports, 1, count * rows_ * columns_);
      for (int i = 0; i < layouts.size(); ++i) {
        if (ports[i].data != scratch + layouts[i].buffer) continue;
        if (layouts[i].stream->access == Access::store)
          copy(stack_of(i), dense(ports[i].data, count, layouts[i].size()), layouts[i].size());
        if (layouts[i].reduces()) reduce(*layouts[i].stream, ports[i].data, stack_of(i));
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

  Stack dense(std::byte* buffer, Index count, Index size) const {
    return {{buffer, columns_ * size, size}, rows_ * columns_ * size, count};
  }

  Port open(const StreamLayout& layout, std::byte* buffer, const Stack& stack) const {
    const Index size = layout.size();
    const bool rows_follow = stack.step == rows_ * layout.row_step;
    const bool columns_follow = layout.row_step == columns_ * layout.column_step;
    if (rows_follow && columns_follow && layout.column_step == size)
      return {stack.first.data, 0, layout.walk(), size};
    if (layout.stream->access != Access::read) return {buffer, 0, Walk::along, size};
    if (rows_follow && columns_follow && layout.column_step == 0)
      return {stack.first.data, 0, Walk::stay, size};
    if (rows_follow) {
      gather_into_buffer(buffer, stack.first, stack.count * rows_, columns_, size);
    } else if (columns_follow) {
      gather_into_buffer(buffer, stack.across(0), stack.count, rows_ * columns_, size);
    } else if (stack.step == 0) {
      gather_into_buffer(buffer, stack.first, rows_, columns_, size);
      repeat_start(buffer, rows_ * columns_ * size, stack.count);
    } else {
      copy(dense(buffer, stack.count, size), stack, size);
    }
    return {buffer, 0, Walk::along, size};
  }

  void copy(const Stack& to, const Stack& from, Index size) const {
    if (from.count <= rows_) {
      for (Index i = 0; i < from.count; ++i) copy_plane(to.plane(i), from.plane(i), rows_, columns_, size);
    } else {
      for (Index i = 0; i < rows_; ++i) copy_plane(to.across(i), from.across(i), from.count, columns_, size);
    }
  }

  /// The results are dense along whichever loops they keep.
  void reduce(const Stream& stream, std::byte* buffer, const Stack& results) const {
    const Plane& first = results.first;
    const Index size = stream.element_size;
    if (results.step == 0) {
      combine_into_first_row(stream, buffer, results.count, rows_ * columns_);
      drain_buffer(stream, buffer, first, rows_, columns_);
    } else if (first.column_step == 0) {
      const Index kept = first.row_step == 0 ? 1 : rows_;
      fold_each_row(stream, first.data, buffer, results.count * kept, rows_ / kept * columns_);
    } else {
      alignas(alignment) std::byte row_of_each[StreamLayouts::buffer_elements / 2 * sizeof(double)];
      for (Index row = 0; row < rows_; ++row) {
        copy_plane({row_of_each, columns_ * size, size}, dense(buffer, results.count, size).across(row),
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
