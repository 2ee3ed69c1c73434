#pragma once

#include <tuple>

#include <weft/expr/fuse.hpp>
#include <weft/ops/sources/outline.hpp>

// Views that show elements more than once.
namespace weft {
namespace detail {

template <int Count>
struct BroadcastArrays {
  static constexpr int results = Count;
  constexpr auto operator()(auto first, auto... rest) const {
    auto like = first;
    ((like = weft::apply<BroadcastLike>(like, rest)), ...);
    return std::tuple{weft::apply<BroadcastTo>(first, like), weft::apply<BroadcastTo>(rest, like)...};
  }
};

template <int Count, bool SwapsFirstTwo>
struct Meshgrid {
  static constexpr int results = Count;

  template <int Which, int... Axis>
  static constexpr auto laid_along(auto x, std::integer_sequence<int, Axis...> /*axes*/) {
    constexpr int own = SwapsFirstTwo && Count > 1 && Which < 2 ? 1 - Which : Which;
    return reshape<(Axis == own ? dynamic : 1)...>(x);
  }

  constexpr auto operator()(auto... vectors) const {
    return [&]<int... Which>(std::integer_sequence<int, Which...> axes) {
      return std::apply(BroadcastArrays<Count>{}, std::tuple{laid_along<Which>(vectors, axes)...});
    }(std::make_integer_sequence<int, Count>{});
  }
};

}  // namespace detail

/// A view of `x` at a shape that it broadcasts to.
template <detail::Operand X, detail::ShapeArgument S>
constexpr auto broadcast_to(X&& x, const S& shape) {
  return weft::apply<detail::BroadcastTo>(std::forward<X>(x), detail::outline(shape));
}

template <detail::Operand X, std::size_t N>
constexpr auto broadcast_to(X&& x, const detail::Integer (&shape)[N]) {
  return weft::broadcast_to(std::forward<X>(x), detail::braced(shape));
}

/// A `reshape` to a shape that comes from `shape_from`.
template <detail::ArrayOperand X, class Like>
constexpr auto reshape(X&& x, const detail::ShapeOf<Like>& shape) {
  return weft::apply<detail::ReshapeLike>(std::forward<X>(x), shape.operand);
}

/// Views of all operands at the shape that they broadcast to together.
template <detail::ArrayOperand... X>
  requires(sizeof...(X) > 0)
constexpr auto broadcast_arrays(X&&... arrays) {
  return detail::Composite<"broadcast_arrays", detail::BroadcastArrays<int{sizeof...(X)}>>{}(
      std::forward<X>(arrays)...);
}

/// The shape that some shapes broadcast to together.
constexpr Shape broadcast_shapes(std::initializer_list<Shape> shapes) {
  Shape joined;
  for (const Shape& shape : shapes) joined = detail::broadcast_shapes("broadcast_shapes", joined, shape);
  return joined;
}

/// With `ij`, vector i of a `meshgrid` runs along axis i. With `xy`, the first two change places.
enum class Indexing : std::uint8_t { xy, ij };

/// A view for each vector, with its coordinate at every point of their grid.
template <Indexing Order = Indexing::xy, detail::ArrayOperand... X>
  requires(sizeof...(X) > 0)
constexpr auto meshgrid(X&&... vectors) {
  return detail::Composite<"meshgrid", detail::Meshgrid<int{sizeof...(X)}, Order == Indexing::xy>>{}(
      std::forward<X>(vectors)...);
}

}  // namespace weft
