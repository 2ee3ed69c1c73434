#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>

#include <weft/core/arena.hpp>
#include <weft/core/strided.hpp>
#include <weft/cpu/loops/nest.hpp>
#include <weft/ops/reduce/reduction.hpp>

namespace weft::detail::inline WEFT_ISA {

/// The loops of a copy that broadcasts its source. `streams` has room for the source and then the target.
WEFT_SHARED Nest copy_nest(Items<Stream> streams, const Strided& to, const Strided& from);

/// Whether it came from `copy_nest`.
WEFT_SHARED bool is_copy(const Nest& nest);

/// An array of up to so many elements may lie on the stack, and is copied with no scratch memory. So this is
/// also the largest array that a small static formula computes.
inline constexpr Index small_array_elements = 1024;

/// Copies between arrays that do not overlap, and broadcasts the source.
WEFT_SHARED void copy_array(const Strided& to, const Strided& from);

/// The same on this thread alone, and with no scratch memory whatever the size.
WEFT_SHARED void copy_by_planes(const Strided& to, const Strided& from);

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

/// Room for one array, for as long as this lives: inside it if the array is small, and otherwise in the
/// thread's scratch memory.
class LocalRoom {
 public:
  Strided take(DType dtype, const Shape& shape) {
    return element_count(shape) <= small_array_elements ? row_major(small_, dtype, shape)
                                                        : scratch_array(*scratch_.emplace(), dtype, shape);
  }

 private:
  std::optional<Scratch> scratch_;
  alignas(double) std::byte small_[small_array_elements * sizeof(double)];
};

/// An array's elements in row-major order, for as long as this lives.
class Contiguous {
 public:
  explicit Contiguous(const Strided& array) : data_(array.data) {
    if (is_row_major(array.shape, array.strides)) return;
    const Strided copy = room_.take(array.dtype, array.shape);
    copy_array(copy, array);
    data_ = copy.data;
  }

  template <class T>
  const T* as() const {
    return reinterpret_cast<const T*>(data_);
  }

 private:
  LocalRoom room_;
  const std::byte* data_;
};

/// Adds elements to as many others, both side by side.
template <class T>
inline constexpr auto add_elements = ReducerOf<Adding, T>::combine;

/// Adds an array to another of its shape, which it does not overlap.
template <class T>
void add_array(const Strided& to, const Strided& from) {
  if (element_count(to.shape) == 0) return;
  std::array<Stream, 2> streams;
  const Nest nest = copy_nest(streams, to, from);
  const auto add_from = [&](const auto& self, int loop, std::byte* target, const std::byte* source) -> void {
    const Index source_step = streams[0].stride[loop];
    const Index target_step = streams[1].stride[loop];
    const bool innermost = loop + 1 == nest.rank();
    if (innermost && source_step == Index{sizeof(T)} && target_step == source_step)
      return add_elements<T>(target, source, nest.extent[loop]);
    for (Index left = nest.extent[loop]; left > 0; --left, target += target_step, source += source_step) {
      innermost ? void(*reinterpret_cast<T*>(target) += *reinterpret_cast<const T*>(source))
                : self(self, loop + 1, target, source);
    }
  };
  add_from(add_from, 0, to.data, from.data);
}

/// Zeroes a row-major array.
inline void clear_array(const Strided& array) {
  std::fill_n(array.data, element_count(array.shape) * array.element_size(), std::byte{});
}

}  // namespace weft::detail::inline WEFT_ISA

#ifndef WEFT_COMPILED
#include <weft/cpu/loops/copy_impl.hpp>
#endif
