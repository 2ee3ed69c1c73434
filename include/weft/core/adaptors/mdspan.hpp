#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>
#include <utility>

#include <weft/core/adaptors/located.hpp>

// An mdspan is known by its members, so that the standard's and Kokkos' both work.
namespace weft::detail {

/// Whether an accessor gives `pointer[i]` for index `i`, as the default one does.
template <class Accessor>
constexpr bool indexes_plainly() {
  typename Accessor::element_type elements[2]{};
  return &Accessor{}.access(elements, 1) == elements + 1;
}

template <class A>
concept Mdspan = requires(A& array) {
  { array.data_handle() } -> std::convertible_to<typename A::element_type*>;
  requires Element<typename A::element_type> && A::is_always_strided();
  requires std::is_same_v<typename A::reference, typename A::element_type&>;
  requires std::is_empty_v<typename A::accessor_type>;
  typename std::enable_if_t<indexes_plainly<typename A::accessor_type>()>;
};

template <class A, std::size_t Axis>
inline constexpr Index mdspan_extent =
    A::static_extent(Axis) == static_cast<std::size_t>(-1) ? dynamic
                                                           : static_cast<Index>(A::static_extent(Axis));

/// Tries the layout on sample extents. One that needs more than extents, as `layout_stride` does, fails.
template <class A, std::size_t... Axis>
concept ColumnMajorMdspan = sizeof...(Axis) > 1 && requires {
  typename std::enable_if_t<(
      typename A::mapping_type(
          typename A::extents_type(mdspan_extent<A, Axis> < 0 ? 2 : mdspan_extent<A, Axis>...))
          .stride(sizeof...(Axis) - 1) > 1)>;
};

template <class A, std::size_t... Axis>
WEFT_INLINE auto locate_mdspan(const A& array, std::index_sequence<Axis...> /*axes*/) {
  using Known = ExtentsInOrder<ColumnMajorMdspan<A, Axis...>, mdspan_extent<A, Axis>...>;
  typename A::element_type* data = array.data_handle();
  if (((array.extent(Axis) != 0) && ...)) data += array.mapping()(typename A::index_type{Axis * 0}...);
  return Located<typename A::element_type, Known>{
      data, {static_cast<Index>(array.extent(Axis))...}, {static_cast<Index>(array.stride(Axis))...}};
}

template <Mdspan A>
WEFT_INLINE auto locate(A& array) {
  return locate_mdspan(array, std::make_index_sequence<A::rank()>{});
}

}  // namespace weft::detail
