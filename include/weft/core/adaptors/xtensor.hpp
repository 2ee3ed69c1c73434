#pragma once

#include <array>
#include <cstddef>
#include <iterator>
#include <type_traits>
#include <utility>

#include <weft/core/adaptors/located.hpp>
#include <weft/core/xtensor.hpp>

namespace weft::detail {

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

/// An xtensor container, adaptor or strided view.
template <class A>
concept XtensorArray = Element<typename A::value_type> && requires(A& array) {
  { array.storage().begin() } -> std::contiguous_iterator;  // `xt::flatten` may adapt any iterator
  array.data() + array.data_offset();
  array.shape();
  array.strides();
};

template <Element T, class S, xt::layout_type L, bool Sharable, class Tag>
inline constexpr bool is_inline<xt::xfixed_container<T, S, L, Sharable, Tag>> = true;

/// The type that tells most about the shape. A fixed container's `shape()` gives one that hides its extents.
template <XtensorArray A>
struct XtensorShape {
  using type = std::remove_cvref_t<decltype(std::declval<A&>().shape())>;
};
template <XtensorArray A>
  requires requires { A::shape_type::size(); }
struct XtensorShape<A> {
  using type = typename A::shape_type;
};

template <class S, bool ColumnMajor>
struct XtensorExtents {
  using type = UnknownExtents<rank_of_extents<S>, ColumnMajor>;
};
template <std::size_t... Each, bool ColumnMajor>
struct XtensorExtents<xt::fixed_shape<Each...>, ColumnMajor> {
  using type = ExtentsInOrder<ColumnMajor, Index{Each}...>;
};

template <class A>
concept ColumnMajorXtensor = A::static_layout == xt::layout_type::column_major;

// The return type is declared, since `data()` does not compile for a mutable adaptor of const elements.
template <XtensorArray A, class S = typename XtensorShape<A>::type, int Rank = rank_of_extents<S>>
WEFT_INLINE auto locate(A& array)
    -> Located<std::remove_pointer_t<decltype(array.data() + array.data_offset())>,
               typename XtensorExtents<S, ColumnMajorXtensor<A>>::type, Rank> {
  return {array.data() + array.data_offset(), per_axis<Rank>(array.shape()), per_axis<Rank>(array.strides())};
}

}  // namespace weft::detail
