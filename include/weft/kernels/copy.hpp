#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>

#include <weft/core/arena.hpp>
#include <weft/core/strided.hpp>
#include <weft/kernels/sweep.hpp>

namespace weft::detail::inline WEFT_ISA {

inline void copy_kernel(const void* element_size, const Port* ports, Index rows, Index columns,
                        int /*width*/) {
  const auto size = static_cast<Index>(*static_cast<const std::size_t*>(element_size));
  const Plane from{ports[0].data, ports[0].row_step, ports[0].walk == Walk::stay ? 0 : size};
  copy_plane({ports[1].data, ports[1].row_step, size}, from, rows, columns, size);
}

/// The loops of a copy that broadcasts its source. `streams` has room for the source and then the target.
inline Nest copy_nest(std::span<Stream> streams, const Strided& to, const Strided& from) {
  streams[0] = {{}, to.element_size(), Access::read, nullptr, 1, false};
  streams[1] = {{}, to.element_size(), Access::store, nullptr, 1, false};
  set_strides(streams[0], from.shape, from.strides, to.shape.size());
  set_strides(streams[1], to.shape, to.strides, to.shape.size());
  Nest nest{{copy_kernel, &dtype_facts[static_cast<std::size_t>(to.dtype)].size}, 1, {}, streams};
  set_loops(nest, to.shape, memory_order(to.shape, streams));
  return nest;
}

/// Copies between arrays that do not overlap.
inline void copy_array(const Strided& to, const Strided& from) {
  if (element_count(to.shape) == 0) return;
  std::array<Stream, 2> streams;
  const Nest nest = copy_nest(streams, to, from);
  const std::array<Origin, 2> origins{{{0}, {1}}};
  const Scratch scratch;
  SweepRunner({{&nest, 1}, origins, nest.extent[0], nest.extent[0]}, *scratch)
      .run(std::array{from.data, to.data}.data());
}

inline Strided scratch_array(Arena& arena, DType dtype, const Shape& shape) {
  return row_major(arena.take_bytes(element_count(shape) * static_cast<Index>(size_of(dtype))), dtype, shape);
}

/// The array itself if it is row-major, or else a row-major copy.
inline Strided contiguous(const Strided& array, Arena& arena) {
  if (is_row_major(array.shape, array.strides)) return row_major(array.data, array.dtype, array.shape);
  const Strided copy = scratch_array(arena, array.dtype, array.shape);
  copy_array(copy, array);
  return copy;
}

/// Zeroes a row-major array.
inline void clear_array(const Strided& array) {
  std::fill_n(array.data, element_count(array.shape) * array.element_size(), std::byte{});
}

}  // namespace weft::detail::inline WEFT_ISA
