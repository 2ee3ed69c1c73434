#pragma once

#include <weft/cpu/loops/copy.hpp>
#include <weft/cpu/loops/sweep.hpp>

namespace weft::detail::inline WEFT_ISA {

inline void copy_kernel(const void* element_size, const Port* ports, Index rows, Index columns,
                        int /*width*/) {
  const auto size = static_cast<Index>(*static_cast<const std::size_t*>(element_size));
  const Plane from{ports[0].data, ports[0].row_step, ports[0].walk == Walk::stay ? 0 : size};
  copy_plane({ports[1].data, ports[1].row_step, size}, from, rows, columns, size);
}

WEFT_SHARED Nest copy_nest(Items<Stream> streams, const Strided& to, const Strided& from) {
  streams[0] = {{}, to.element_size(), Access::read, nullptr, 1, false};
  streams[1] = {{}, to.element_size(), Access::store, nullptr, 1, false};
  set_strides(streams[0], from.shape, from.strides, to.shape.size());
  set_strides(streams[1], to.shape, to.strides, to.shape.size());
  Nest nest{{copy_kernel, &dtype_facts[static_cast<std::size_t>(to.dtype)].size}, 1, {}, streams};
  set_loops(nest, to.shape, memory_order(to.shape, streams));
  return nest;
}

WEFT_SHARED bool is_copy(const Nest& nest) { return nest.code.kernel == copy_kernel; }

/// For at most two axes, where making a nest would take longer than a small copy does.
inline void copy_two_axes(const Strided& to, const Strided& from) {
  const Index size = to.element_size();
  const auto plane_of = [&](const Strided& array) {
    const auto step = [&](int axis) {
      return axis < 0 || array.shape[axis] == 1 ? 0 : array.strides[axis] * size;
    };
    return Plane{array.data, step(array.shape.size() - 2), step(array.shape.size() - 1)};
  };
  const auto by_rows = [&](const Plane& target, const Plane& source, Index rows, Index columns) {
    const bool is_one_row =
        target.row_step == columns * target.column_step && source.row_step == columns * source.column_step;
    copy_plane(target, source, is_one_row ? 1 : rows, is_one_row ? rows * columns : columns, size);
  };
  const Plane target = plane_of(to), source = plane_of(from);
  const Index rows = to.shape.size() == 2 ? to.shape[0] : 1, columns = to.shape.empty() ? 1 : to.shape.back();
  const bool has_dense_columns = target.row_step == size && source.row_step == size;
  if (has_dense_columns) return by_rows(target.transposed(), source.transposed(), columns, rows);
  by_rows(target, source, rows, columns);
}

WEFT_SHARED void copy_by_planes(const Strided& to, const Strided& from) {
  if (element_count(to.shape) == 0) return;
  if (to.shape.size() <= 2) return copy_two_axes(to, from);
  std::array<Stream, 2> streams;
  Nest nest = copy_nest(streams, to, from);
  const int last = nest.rank() - 1;
  for (int axis = 0; axis < last - 1; ++axis) {  // the rows are the longest of the outer loops
    if (nest.extent[axis] > nest.extent[last - 1]) nest.swap_loops(axis, last - 1);
  }
  const Index rows = last > 0 ? nest.extent[last - 1] : 1;
  for (Index index = 0, planes = nest.elements() / (rows * nest.extent[last]); index < planes; ++index) {
    const auto plane = [&](int stream, std::byte* first) {
      const Index* stride = nest.streams[stream].stride;
      return Plane{first + nest.offset_of(stream, index, 2), last > 0 ? stride[last - 1] : 0, stride[last]};
    };
    copy_plane(plane(1, to.data), plane(0, from.data), rows, nest.extent[last], to.element_size());
  }
}

WEFT_SHARED void copy_array(const Strided& to, const Strided& from) {
  if (element_count(to.shape) <= small_array_elements) return copy_by_planes(to, from);
  std::array<Stream, 2> streams;
  const Nest nest = copy_nest(streams, to, from);
  const std::array<Origin, 2> origins{{{0}, {1}}};
  const Scratch scratch;
  SweepRunner({{&nest, 1}, origins, nest.extent[0], nest.extent[0]}, *scratch)
      .run(std::array{from.data, to.data}.data());
}

}  // namespace weft::detail::inline WEFT_ISA
