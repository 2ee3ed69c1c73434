#pragma once

#include <array>
#include <cstddef>
#include <type_traits>
#include <utility>

#include <weft/core/adaptors/eigen.hpp>
#include <weft/core/adaptors/mdspan.hpp>
#include <weft/core/adaptors/ranges.hpp>
#include <weft/core/adaptors/xtensor.hpp>
#include <weft/core/dims.hpp>
#include <weft/core/dtype.hpp>

namespace weft {

/// Elements that someone else owns. Strides count elements, and may be zero or negative.
template <class T, int Rank = dynamic>
struct View {
  using value_type = std::remove_const_t<T>;
  static constexpr int rank = Rank;

  T* data = nullptr;
  Shape shape;
  Dims strides;
};

namespace detail {

[[noreturn]] inline void fail_negative_extent(const Shape& shape) {
  fail<ShapeError>("view: shape ", shape, " has a negative extent");
}

template <int Rank, class T>
View<T, Rank> checked_view(T* data, const Shape& shape, const Dims& strides) {
  if (!is_known(shape)) fail_negative_extent(shape);
  if (shape.size() != strides.size()) {
    fail<ShapeError>("view: shape ", shape, " and strides ", strides, " differ in length");
  }
  return {data, shape, strides};
}

template <class A>
inline constexpr bool is_view = false;
template <class T, int Rank>
inline constexpr bool is_view<View<T, Rank>> = true;

template <class T, int Rank>
WEFT_INLINE Located<T, UnknownExtents<Rank>, Rank> locate(const View<T, Rank>& view) {
  if constexpr (Rank == dynamic) {
    return {view.data, view.shape, view.strides};
  } else {
    return {view.data, per_axis<Rank>(view.shape), per_axis<Rank>(view.strides)};
  }
}

template <class A>
concept Adapted =
    is_view<std::remove_cv_t<A>> || XtensorArray<A> || EigenArray<A> || Mdspan<A> || RangeArray<A>;

/// Anything whose elements lie in memory at regular strides. The cast makes it one atomic constraint.
template <class A>
concept Array = static_cast<bool>(Adapted<std::remove_reference_t<A>>);

template <class A>
using LocatedOf = decltype(detail::locate(std::declval<A&>()));

template <class A>
using ViewOf = View<typename LocatedOf<A>::element_type, LocatedOf<A>::rank>;

/// What an array's type tells of it. It has no axes if the rank is dynamic.
template <class A>
using ExtentsOf = typename LocatedOf<A>::extents_type;

}  // namespace detail

/// Views raw memory, row-major unless strides are given. A braced shape fixes the rank at compile time.
template <Element T, std::size_t N>
[[gnu::always_inline]] inline View<T, int{N}> view(T* data, const detail::Integer (&shape)[N],
                                                   const detail::Integer (&strides)[N]) {
  for (const detail::Integer extent : shape) {
    if (extent.value < 0) detail::fail_negative_extent(Shape(shape));
  }
  return {data, Shape(shape), Dims(strides)};
}

template <Element T, std::size_t N>
[[gnu::always_inline]] inline View<T, int{N}> view(T* data, const detail::Integer (&shape)[N]) {
  std::array<Index, N> strides{};
  Index stride = 1;
  for (std::size_t axis = N; axis-- > 0; stride *= shape[axis].value) {
    if (shape[axis].value < 0) detail::fail_negative_extent(Shape(shape));
    strides[axis] = stride;
  }
  return {data, Shape(shape), strides};
}

template <Element T, std::convertible_to<Dims> Extents>
View<T, detail::rank_of_extents<Extents>> view(T* data, const Extents& shape, const Dims& strides) {
  return detail::checked_view<detail::rank_of_extents<Extents>>(data, shape, strides);
}

template <Element T, std::convertible_to<Dims> Extents>
View<T, detail::rank_of_extents<Extents>> view(T* data, const Extents& shape) {
  return view(data, shape, detail::row_major_strides(shape));
}

/// Views the elements of any array: xtensor's, Eigen's, an mdspan, or a contiguous range such as
/// `std::vector`.
template <detail::Array A>
[[gnu::always_inline]] inline detail::ViewOf<A> view(A&& array) {
  const auto located = detail::locate(array);
  return {located.data, located.shape, located.strides};
}

namespace detail {

/// Calls `visit(offset)` for each element, in row-major order.
template <class Visit>
void for_each_offset(const Shape& shape, const Dims& strides, Visit&& visit) {
  Dims position = Dims::filled(shape.size(), 0);
  Index offset = 0;
  for (Index left = element_count(shape); left > 0; --left) {
    visit(offset);
    for (int axis = shape.size() - 1; axis >= 0; --axis) {
      offset += strides[axis];
      if (++position[axis] < shape[axis]) break;
      offset -= strides[axis] * shape[axis];
      position[axis] = 0;
    }
  }
}

}  // namespace detail
}  // namespace weft
