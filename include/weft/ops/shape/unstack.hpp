#pragma once

#include <weft/expr/static_shapes.hpp>
#include <weft/ops/shape/split.hpp>

namespace weft {
namespace detail {

template <int Count, class Along>
struct Unstack {
  static constexpr int results = Count;
  constexpr auto operator()(auto x) const {
    return [&]<int... Part>(std::integer_sequence<int, Part...>) {
      return std::tuple{squeeze(apply_with<SplitPart<Part>>(EqualParts<Count, Along>{}, x), Along{})...};
    }(std::make_integer_sequence<int, Count>{});
  }
};

template <class X, int Axis>
consteval int static_extent() {
  if constexpr (Handle<X>) {
    return dynamic;
  } else {
    const Shape shape = static_shape<decltype(to_expression(std::declval<X>()).node)>;
    return is_axis(Axis, shape.size()) ? static_cast<int>(shape[Axis < 0 ? Axis + shape.size() : Axis])
                                       : dynamic;
  }
}

}  // namespace detail

/// The slices along an axis, as views: `auto [x, y, z] = unstack(p, axis<1>)`. Where the axis's extent is not
/// known at compile time, and inside `fuse`, give their count: `unstack<3>(p, axis<1>)`.
template <int Count = dynamic, detail::ArrayOperand X, int Axis = 0>
WEFT_INLINE constexpr auto unstack(X&& x, detail::StaticAxes<Axis> /*along*/ = {}) {
  constexpr int count = [] {
    if constexpr (Count == dynamic) return detail::static_extent<X, Axis>();
    return Count;
  }();
  static_assert(count > 0,
                "weft: unstack needs an axis whose extent is known at compile time; name that axis, or give "
                "the count, as in unstack<3>(p, axis<1>)");
  using Parts = detail::Unstack<(count > 0 ? count : 1), detail::StaticAxes<Axis>>;
  return detail::Composite<"unstack", Parts>{}(std::forward<X>(x));
}

}  // namespace weft
