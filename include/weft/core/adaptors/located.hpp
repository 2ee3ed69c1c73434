#pragma once

#include <array>
#include <cstddef>
#include <type_traits>
#include <utility>

#include <weft/core/dims.hpp>
#include <weft/core/dtype.hpp>
#include <weft/core/extents.hpp>
#include <weft/core/macros.hpp>

// An adaptor is a concept for one library's arrays, and an overload of `locate` that finds their elements.
// No type meets two of these concepts.
namespace weft::detail {

template <int Rank>
using PerAxis =
    std::conditional_t<Rank == dynamic, Dims, std::array<Index, std::size_t{Rank < 0 ? 0 : Rank}>>;

/// Where an array's elements are. `Known` is the `Extents` that its type tells.
template <class T, class Known, int Rank = Known::rank>
struct Located {
  using element_type = T;
  using extents_type = Known;
  static constexpr int rank = Rank;
  static_assert(Rank <= max_rank, "weft: an array may have at most 8 axes");

  T* data;
  PerAxis<Rank> shape;
  PerAxis<Rank> strides;
};

/// Whether every `A` has one shape, and holds its elements inside itself, at the same places.
template <class A>
inline constexpr bool is_inline = false;

template <int Rank>
using AxesUpTo = std::make_integer_sequence<int, greater(Rank, 0)>;

template <bool ColumnMajor, Index... Each>
using ExtentsInOrder = Extents<(ColumnMajor && sizeof...(Each) > 1 ? 0 : int{sizeof...(Each)}), Each...>;

template <bool ColumnMajor, int... Axis>
ExtentsInOrder<ColumnMajor, (Axis * 0 + dynamic)...> unknown_extents(std::integer_sequence<int, Axis...>);

/// It has no axes if the rank is dynamic.
template <int Rank, bool ColumnMajor = false>
using UnknownExtents = decltype(unknown_extents<ColumnMajor>(AxesUpTo<Rank>{}));

template <int... Axis>
WEFT_INLINE constexpr PerAxis<sizeof...(Axis)> pick_axes([[maybe_unused]] const auto& values,
                                                         std::integer_sequence<int, Axis...> /*axes*/) {
  return {static_cast<Index>(values[Axis])...};
}

/// A copy of any library's shape or strides. With a static rank it takes no loop.
template <int Rank>
WEFT_INLINE constexpr PerAxis<Rank> per_axis(const auto& values) {
  if constexpr (Rank == dynamic) {
    // Not the constructor: some of xtensor's sequences offer a conversion to anything, which would tie with
    // it.
    Dims dims;
    for (const auto value : values) dims.push_back(static_cast<Index>(value));
    return dims;
  } else {
    return pick_axes(values, AxesUpTo<Rank>{});
  }
}

}  // namespace weft::detail
