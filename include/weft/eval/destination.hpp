#pragma once

#include <optional>
#include <type_traits>
#include <utility>

#include <weft/core/broadcast.hpp>
#include <weft/core/strided.hpp>
#include <weft/core/tensor.hpp>
#include <weft/cpu/loops/copy.hpp>
#include <weft/cpu/simd/target.hpp>
#include <weft/eval/resizing.hpp>

namespace weft::detail::inline WEFT_ISA {

inline void expect_fits(const char* caller, const Shape& result, const Strided& target) {
  if (!broadcasts_to(result, target.shape)) {
    fail<ShapeError>(caller, ": a result of shape ", result, " does not fit a destination of shape ",
                     target.shape);
  }
  for (int axis = 0; axis < target.shape.size(); ++axis) {
    if (target.shape[axis] > 1 && target.strides[axis] == 0 && element_count(target.shape) > 0) {
      fail<ValueError>(caller, ": the destination has stride 0 on axis ", axis,
                       ", so its elements are not distinct");
    }
  }
}

/// Makes a compile error of an array that cannot take a result of this type and rank.
template <class A, class T, int Rank>
consteval auto check_destination() {
  if constexpr (!std::is_same_v<A, Tensor>) {
    using Viewed = ViewOf<A>;
    report_destination<!std::is_const_v<std::remove_pointer_t<decltype(Viewed::data)>>,
                       dtype_of<typename Viewed::value_type> == dtype_of<T>,
                       Viewed::rank == dynamic || Rank <= Viewed::rank>();
  }
}

/// Where one result goes. A container of another shape is replaced only after the run, since it may be an
/// input, and so that an error leaves it as it was. Any other destination keeps its shape, and the result is
/// broadcast to it.
template <class A, class T, int Rank, bool MayResize>
class Destination {
 public:
  explicit Destination(A& array) : array_(array) {}

  Strided open(const Shape& shape, const char* caller = "assign") {
    Strided target = erase_type(view(array_));
    if constexpr (MayResize && Resizing<A>::possible) {
      if (target.shape != shape && can_take<A>(shape)) {
        return erase_type(view(replacement_.emplace(Resizing<A>::with_shape(array_, shape))));
      }
    }
    expect_fits(caller, shape, target);
    return target;
  }

  void close() {
    if constexpr (MayResize && Resizing<A>::possible) {
      if (replacement_) array_ = std::move(*replacement_);
    }
  }

 private:
  A& array_;
  std::optional<std::conditional_t<Resizing<A>::possible, A, bool>> replacement_;
};

template <class T, int Rank, bool MayResize>
class Destination<Tensor, T, Rank, MayResize> {
 public:
  explicit Destination(Tensor& tensor) : tensor_(tensor) {}

  Strided open(const Shape& shape) {
    if (!tensor_.defined() || tensor_.dtype() != dtype_of<T> || tensor_.shape() != shape) {
      replacement_ = Tensor(dtype_of<T>, shape);
    }
    return row_major((replacement_.defined() ? replacement_ : tensor_).bytes().data(), dtype_of<T>, shape);
  }

  void close() {
    if (replacement_.defined()) tensor_ = std::move(replacement_);
  }

 private:
  Tensor& tensor_;
  Tensor replacement_;
};

/// Stores a result that is already computed, and whose type is known only at run time.
template <Array A>
void copy_result(const char* caller, A& out, const Strided& result) {
  using T = typename ViewOf<A>::value_type;
  if (result.dtype != dtype_of<T>)
    fail<TypeError>(caller, ": the result is ", result.dtype, ", but the destination holds ", dtype_of<T>);
  check_destination<A, T, dynamic>();
  Destination<A, T, dynamic, true> destination(out);
  copy_array(destination.open(result.shape, caller), result);
  destination.close();
}

inline void copy_result(const char* /*caller*/, Tensor& out, const Strided& result) {
  if (!out.defined() || out.dtype() != result.dtype || out.shape() != result.shape)
    out = Tensor(result.dtype, result.shape);
  copy_array(row_major(out.bytes().data(), result.dtype, result.shape), result);
}

}  // namespace weft::detail::inline WEFT_ISA
