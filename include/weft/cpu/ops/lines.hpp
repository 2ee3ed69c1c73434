#pragma once

#include <weft/cpu/ops/array_kernel.hpp>

// For a kernel that wants one axis in a certain place: last, so that its lines are rows, or first, so that
// they are columns.
namespace weft::detail::inline WEFT_ISA {

inline Strided with_axis_at(Strided array, int axis, int place) {
  for (Dims* dims : {&array.shape, &array.strides}) {
    const Index moved = (*dims)[axis];
    dims->erase(axis);
    dims->insert(place, moved);
  }
  return array;
}

/// Row-major memory in which to make an array: its own, if that is row-major.
class DenseResult {
 public:
  explicit DenseResult(const Strided& wanted)
      : wanted_(wanted),
        made_(is_row_major(wanted.shape, wanted.strides) ? wanted : room_.take(wanted.dtype, wanted.shape)) {}

  template <class T>
  T* as() const {
    return made_.as<T>();
  }

  void finish() const {
    if (made_.data != wanted_.data) copy_array(wanted_, made_);
  }

 private:
  LocalRoom room_;
  Strided wanted_;
  Strided made_;
};

}  // namespace weft::detail::inline WEFT_ISA
