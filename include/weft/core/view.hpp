#pragma once

#include <array>
#include <cstddef>
#include <iterator>
#include <ranges>
#include <type_traits>

#include <weft/core/dims.hpp>
#include <weft/core/dtype.hpp>
#include <weft/core/extents.hpp>
#include <weft/core/xtensor.hpp>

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

// Not the constructor: some of xtensor's sequences offer a conversion to anything, which would tie with it.
Dims to_dims(const auto& sequence) {
  Dims dims;
  for (const auto value : sequence) dims.push_back(static_cast<Index>(value));
  return dims;
}

template <class T, std::size_t N>
Dims to_dims(const std::array<T, N>& sequence) {
  return sequence;
}

template <class Extents>
inline constexpr int rank_of_extents = dynamic;
template <class T, std::size_t N>
inline constexpr int rank_of_extents<std::array<T, N>> = static_cast<int>(N);
template <class Sequence, std::ptrdiff_t First, std::ptrdiff_t Last>
inline constexpr int rank_of_extents<xt::sequence_view<Sequence, First, Last>> =
    Last < 0 ? dynamic : int{Last - First};
template <class Extents>
  requires requires { Extents::size(); }
inline constexpr int rank_of_extents<Extents> = static_cast<int>(Extents::size());

template <class A>
inline constexpr bool is_view = false;
template <class T, int Rank>
inline constexpr bool is_view<View<T, Rank>> = true;

/// An xtensor container, adaptor or strided view.
template <class A>
concept StridedArray = Element<typename std::remove_cvref_t<A>::value_type> && requires(A& array) {
  { array.storage().begin() } -> std::contiguous_iterator;  // `xt::flatten` may adapt any iterator
  array.data() + array.data_offset();
  array.shape();
  array.strides();
};

template <class A>
concept FlatArray = !requires(A& array) { array.shape(); } && std::ranges::contiguous_range<A&> &&
                    Element<std::ranges::range_value_t<A&>> && !std::is_same_v<std::remove_cvref_t<A>, Dims>;

/// Anything whose elements lie in memory at regular strides.
template <class A>
concept Array = is_view<std::remove_cvref_t<A>> || StridedArray<A> || FlatArray<A>;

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

/// Views an xtensor container, adaptor or strided view, or a contiguous range such as `std::vector`.
template <detail::Array A>
[[gnu::always_inline]] inline auto view(A&& array) {
  if constexpr (detail::is_view<std::remove_cvref_t<A>>) {
    return array;
  } else if constexpr (detail::StridedArray<A>) {
    constexpr int rank = detail::rank_of_extents<std::remove_cvref_t<decltype(array.shape())>>;
    auto* data = array.data() + array.data_offset();
    return View<std::remove_pointer_t<decltype(data)>, rank>{data, detail::to_dims(array.shape()),
                                                             detail::to_dims(array.strides())};
  } else {
    auto* data = std::ranges::data(array);
    return View<std::remove_pointer_t<decltype(data)>, 1>{data, std::array{std::ranges::ssize(array)},
                                                          std::array{1}};
  }
}

namespace detail {

template <class A>
using ViewOf = decltype(weft::view(std::declval<A&>()));

template <class A>
struct ExtentsOfType {
  template <int... Axis>
  static Extents<sizeof...(Axis), (Axis * 0 + dynamic)...> unknown(std::integer_sequence<int, Axis...>);
  using type = decltype(unknown(std::make_integer_sequence<int, greater(ViewOf<A>::rank, 0)>{}));
};
template <class T, std::size_t N>
struct ExtentsOfType<std::array<T, N>> {
  using type = Extents<1, N>;
};

/// What an array's type tells of it. It has no axes if the rank is dynamic.
template <class A>
using ExtentsOf = typename ExtentsOfType<std::remove_cvref_t<A>>::type;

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
