#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include <weft/core/dims.hpp>
#include <weft/core/dtype.hpp>
#include <weft/core/view.hpp>

namespace weft::detail {

/// A View with its element type erased: what code that is compiled once works on.
struct Strided {
  std::byte* data = nullptr;
  DType dtype = DType::float32;
  Shape shape;
  Dims strides;

  Index element_size() const { return static_cast<Index>(size_of(dtype)); }

  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }
};

template <class T, int Rank>
Strided erase_type(const View<T, Rank>& view) {
  using Mutable = std::remove_const_t<T>;
  return {reinterpret_cast<std::byte*>(const_cast<Mutable*>(view.data)), dtype_of<T>, view.shape,
          view.strides};
}

inline Strided row_major(void* data, DType dtype, const Shape& shape) {
  return {static_cast<std::byte*>(data), dtype, shape, row_major_strides(shape)};
}

/// The same with room for `Rank` axes only. Expressions are copied at every op, so their leaves must be
/// small.
template <int Rank>
struct Compact {
  std::byte* data;
  DType dtype;
  std::array<Index, std::size_t{Rank}> shape;
  std::array<Index, std::size_t{Rank}> strides;

  operator Strided() const { return {data, dtype, shape, strides}; }  // NOLINT(google-explicit-constructor)
};

template <int Rank>
using CompactFor = std::conditional_t<Rank == dynamic, Strided, Compact<Rank == dynamic ? 0 : Rank>>;

template <Array A, int Rank = ViewOf<A>::rank>
[[gnu::always_inline]] inline CompactFor<Rank> compact(A& array) {
  const auto located = detail::locate(array);
  using T = typename ViewOf<A>::value_type;
  auto* data = reinterpret_cast<std::byte*>(const_cast<T*>(located.data));
  if constexpr (Rank == dynamic) {
    return {data, dtype_of<T>, located.shape, located.strides};
  } else {
    return {data, dtype_of<T>, per_axis<Rank>(located.shape), per_axis<Rank>(located.strides)};
  }
}

/// Whether two arrays are the same elements in the same places.
inline bool same_elements(const Strided& a, const Strided& b) {
  if (a.data != b.data || a.element_size() != b.element_size() || a.shape != b.shape) return false;
  for (int axis = 0; axis < a.shape.size(); ++axis) {
    if (a.shape[axis] != 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return true;
}

/// For arrays of one layout. An expression holds a scalar by value, so each copy of it has its own, and those
/// are compared by their `scalar_bytes`. That is 0 for an array with axes.
inline bool same_array(const std::byte* a, const std::byte* b, Index scalar_bytes) {
  return a == b || (scalar_bytes > 0 && std::memcmp(a, b, static_cast<std::size_t>(scalar_bytes)) == 0);
}

inline bool same_array(const Strided& a, const Strided& b) {
  return a.shape.empty() && b.shape.empty() ? same_array(a.data, b.data, a.element_size())
                                            : same_elements(a, b);
}

/// A half-open range of byte addresses or offsets.
struct ByteRange {
  Index begin = 0;
  Index end = 0;

  void extend(Index reach) { (reach < 0 ? begin : end) += reach; }
  bool overlaps(const ByteRange& other) const { return begin < other.end && other.begin < end; }
};

inline Index address_of(const std::byte* data) {
  return static_cast<Index>(reinterpret_cast<std::intptr_t>(data));
}

inline ByteRange addresses(const Strided& array) {
  ByteRange range{address_of(array.data), address_of(array.data) + array.element_size()};
  for (int axis = 0; axis < array.shape.size(); ++axis) {
    if (array.shape[axis] == 0) return {};
    range.extend((array.shape[axis] - 1) * array.strides[axis] * array.element_size());
  }
  return range;
}

}  // namespace weft::detail
