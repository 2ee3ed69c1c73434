#pragma once

#include <weft/core/dims.hpp>

namespace weft::detail {

/// What is known of an array at compile time: each extent, or `dynamic`, and the order in which its axes most
/// likely lie in memory. The first `Outer` axes are row-major, and the rest column-major. So `Outer` is the
/// rank for a C array, 0 for an Eigen matrix, and 1 for a `std::vector` of those. Results never depend on it.
template <int Outer, Index... Each>
struct Extents {
  static constexpr int outer_axes = Outer;
  static constexpr int rank = sizeof...(Each);
  static constexpr bool has_static = ((Each != dynamic) || ...);

  static constexpr Shape shape() { return {Each...}; }

  WEFT_INLINE static bool admits(const auto& extents) {
    [[maybe_unused]] const Index* next = &*extents.begin();
    return extents.size() == rank && ((Each == *next++ || Each == dynamic) && ...);
  }
};

/// The strides of a dense array whose axes lie as `Extents` describes.
constexpr Dims strides_in_order(const Shape& shape, int outer_axes) {
  Dims strides = shape;
  Index stride = 1;
  for (int at = shape.size() - 1; at >= 0; --at) {
    const int axis = at < outer_axes ? at : shape.size() - 1 - (at - outer_axes);
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

}  // namespace weft::detail
