#pragma once

#include <cstddef>
#include <type_traits>
#include <vector>

#include <weft/core/broadcast.hpp>
#include <weft/core/view.hpp>
#include <weft/cpu/simd/target.hpp>

namespace weft::detail::inline WEFT_ISA {

/// How to make an owning array of another shape, for those that can change theirs.
template <class A>
struct Resizing {
  static constexpr bool possible = false;
};

template <class A>
struct ResizingXtensor {
  static constexpr bool possible = true;

  static A with_shape(const A& /*old*/, const Shape& shape) {
    auto extents = xtl::make_sequence<typename A::shape_type>(static_cast<std::size_t>(shape.size()));
    for (int axis = 0; auto& extent : extents) extent = static_cast<std::size_t>(shape[axis++]);
    return A::from_shape(extents);
  }
};

template <class C, std::size_t N, xt::layout_type L, class Tag>
struct Resizing<xt::xtensor_container<C, N, L, Tag>> : ResizingXtensor<xt::xtensor_container<C, N, L, Tag>> {
};
template <class C, xt::layout_type L, class S, class Tag>
struct Resizing<xt::xarray_container<C, L, S, Tag>> : ResizingXtensor<xt::xarray_container<C, L, S, Tag>> {};

template <class T, class Allocator>
struct Resizing<std::vector<T, Allocator>> {
  static constexpr bool possible = std::is_default_constructible_v<T>;

  static std::vector<T, Allocator> with_shape(const std::vector<T, Allocator>& old, const Shape& shape) {
    return std::vector<T, Allocator>(static_cast<std::size_t>(shape[0]), old.get_allocator());
  }
};

/// `std::valarray`, whose header is slow to compile.
template <template <class> class Valarray, Element T>
  requires requires(const Valarray<T>& array) { array.cshift(1); }
struct Resizing<Valarray<T>> {
  static constexpr bool possible = true;

  static Valarray<T> with_shape(const Valarray<T>& /*old*/, const Shape& shape) {
    return Valarray<T>(static_cast<std::size_t>(shape[0]));
  }
};

/// Eigen's `Matrix` and `Array`.
template <template <class, int, int, int, int, int> class Plain, class T, int Rows, int Columns, int Options,
          int MostRows, int MostColumns>
  requires EigenContainer<Plain<T, Rows, Columns, Options, MostRows, MostColumns>>
struct Resizing<Plain<T, Rows, Columns, Options, MostRows, MostColumns>> {
  using A = Plain<T, Rows, Columns, Options, MostRows, MostColumns>;
  static constexpr bool possible = !is_inline<A>;
  static constexpr Shape largest =
      ViewOf<A>::rank == 1 ? Shape{Rows == 1 ? MostColumns : MostRows} : Shape{MostRows, MostColumns};

  static A with_shape(const A& /*old*/, const Shape& shape) {
    A array;
    if constexpr (ViewOf<A>::rank == 1) {
      array.resize(shape[0]);
    } else {
      array.resize(shape[0], shape[1]);
    }
    return array;
  }
};

/// Whether a resizable array's type allows a shape: its rank, its fixed extents and any bounds on the others.
template <class A>
bool can_take(const Shape& shape) {
  if (ViewOf<A>::rank == dynamic) return true;
  if (!may_equal(shape, ExtentsOf<A>::shape())) return false;
  if constexpr (requires { Resizing<A>::largest; }) {
    for (int axis = 0; const Index most : Resizing<A>::largest) {
      if (shape[axis++] > most && most != dynamic) return false;
    }
  }
  return true;
}

}  // namespace weft::detail::inline WEFT_ISA
