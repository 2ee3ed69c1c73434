#pragma once

#include <cstdint>
#include <cstring>

#include <weft/core/broadcast.hpp>
#include <weft/expr/op.hpp>

namespace weft::detail::gpu {

/// Where an array's elements come from.
enum class Origin : std::uint8_t {
  memory,
  number,     ///< A scalar of the host's, which each launch passes by value.
  constant,   ///< The same, but known ahead. Its bits are in `offset`.
  positions,  ///< Each element is its own offset, so there is nothing to read.
};

/// An array while a program is put together, before anything has an address. A *storage* is an argument of
/// the run, or a temporary. The offset and the strides count elements.
struct Place {
  Origin origin = Origin::memory;
  int storage = -1;
  Index offset = 0;
  DType dtype = DType::float32;
  Shape shape{};
  Dims strides{};

  friend bool operator==(const Place&, const Place&) = default;

  template <class T>
  static Place constant(T value) {
    Index bits = 0;
    std::memcpy(&bits, &value, sizeof(T));
    return {Origin::constant, -1, bits, dtype_of<T>};
  }

  static Place constant(DType dtype, Index value) {
    return visit_dtype(dtype, [&]<class T>(T) { return constant(static_cast<T>(value)); });
  }

  static Place positions(const Shape& shape) {
    return {Origin::positions, -1, 0, DType::int64, shape, row_major_strides(shape)};
  }

  int rank() const { return shape.size(); }
  Index size() const { return element_count(shape); }
  Index element_size() const { return static_cast<Index>(size_of(dtype)); }
  bool is_dense() const { return origin == Origin::memory && is_row_major(shape, strides); }

  /// The part that a view shows.
  Place seen(const Placement& placement, const Shape& part) const {
    const bool moves = origin == Origin::memory || origin == Origin::positions;
    return {origin, storage, offset + (moves ? placement.offset : 0), dtype, part, placement.strides};
  }

  Place broadcast(const Shape& to) const { return seen({broadcast_strides(shape, strides, to.size())}, to); }

  /// Of a dense one.
  Place with_shape(const Shape& other) const { return seen({row_major_strides(other)}, other); }

  /// `count` elements of an axis, `step` apart.
  Place slice(int axis, Index first, Index count, Index step = 1) const {
    Place part = seen({strides, first * strides[axis]}, shape);
    part.shape[axis] = count;
    part.strides[axis] *= step;
    return part;
  }

  Place reversed(int axis) const { return slice(axis, shape[axis] - 1, shape[axis], -1); }

  Place with_axis_at(int axis, int position) const {
    return without_axis(axis).with_new_axis(position, shape[axis], strides[axis]);
  }

  /// Its first elements along that axis.
  Place without_axis(int axis) const {
    Place rest = *this;
    rest.shape.erase(axis);
    rest.strides.erase(axis);
    return rest;
  }

  Place with_new_axis(int position, Index extent = 1, Index stride = 0) const {
    Place more = *this;
    more.shape.insert(position, extent);
    more.strides.insert(position, stride);
    return more;
  }
};

}  // namespace weft::detail::gpu
