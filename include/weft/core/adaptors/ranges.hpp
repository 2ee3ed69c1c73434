#pragma once

#include <array>
#include <cstddef>
#include <ranges>
#include <span>
#include <type_traits>
#include <utility>

#include <weft/core/adaptors/eigen.hpp>
#include <weft/core/adaptors/located.hpp>
#include <weft/core/adaptors/xtensor.hpp>

// Contiguous ranges of numbers, or of inline arrays: `std::vector<float>`, `float[2][3]`,
// `std::span<Eigen::Matrix3f>`. The range is the first axis, and an item's axes follow.
namespace weft::detail {

template <class Item>
concept InlineItem = Element<Item> || is_inline<std::remove_cv_t<Item>>;

template <InlineItem Item, std::size_t N>
inline constexpr bool is_inline<Item[N]> = true;
template <InlineItem Item, std::size_t N>
inline constexpr bool is_inline<std::array<Item, N>> = N > 0;

template <class A>
concept RangeArray =
    !requires(A& array) { array.shape(); } && !EigenDense<A> && std::ranges::contiguous_range<A&> &&
    InlineItem<std::ranges::range_value_t<A&>> && !std::is_same_v<std::remove_cv_t<A>, Dims>;

template <class A>
inline constexpr Index static_length = dynamic;
template <class Item, std::size_t N>
inline constexpr Index static_length<Item[N]> = N;
template <class Item, std::size_t N>
inline constexpr Index static_length<std::array<Item, N>> = N;
template <class Item, std::size_t N>
inline constexpr Index static_length<std::span<Item, N>> = N == std::dynamic_extent ? dynamic : Index(N);

template <RangeArray A>
WEFT_INLINE auto locate(A& range);

template <class Item>
using LocatedItem = decltype(detail::locate(std::declval<Item&>()));

/// The strides of an inline array, or of a range of them. An item's size includes its padding.
template <class A, class T, class Known>
constexpr Dims strides_of_type() {
  if constexpr (RangeArray<A>) {
    using Item = std::ranges::range_value_t<A&>;
    static_assert(sizeof(Item) % sizeof(T) == 0, "weft: the size of a range's items must be whole elements");
    Dims strides;
    if constexpr (!Element<Item>)
      strides = strides_of_type<Item, T, typename LocatedItem<Item>::extents_type>();
    strides.insert(0, Index{sizeof(Item) / sizeof(T)});
    return strides;
  } else {
    return strides_in_order(Known::shape(), Known::outer_axes);
  }
}

template <class A, Index Length, class Item, class T, int Outer, Index... Each>
WEFT_INLINE auto locate_items(Item* items, Index count, const Located<T, Extents<Outer, Each...>>* /*item*/) {
  using Known = Extents<Outer + 1, Length, Each...>;
  constexpr auto strides = per_axis<Known::rank>(strides_of_type<A, T, Known>());
  T* first = count > 0 ? detail::locate(*items).data : reinterpret_cast<T*>(items);
  return Located<T, Known>{first, {count, Each...}, per_axis<Known::rank>(strides)};
}

template <RangeArray A>
WEFT_INLINE auto locate(A& range) {
  auto* items = std::ranges::data(range);
  using Item = std::remove_pointer_t<decltype(items)>;
  constexpr Index length = static_length<std::remove_cv_t<A>>;
  const auto count = static_cast<Index>(std::ranges::size(range));
  if constexpr (Element<Item>) {
    return Located<Item, Extents<1, length>>{items, {count}, {1}};
  } else {
    return locate_items<A, length>(items, count, static_cast<LocatedItem<Item>*>(nullptr));
  }
}

}  // namespace weft::detail
