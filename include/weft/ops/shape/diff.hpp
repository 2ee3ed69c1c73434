#pragma once

#include <weft/expr/fuse.hpp>
#include <weft/ops/array_op.hpp>
#include <weft/ops/elementwise/arithmetic.hpp>

namespace weft {
namespace detail {

/// A view without the first element along an axis, or without the last.
template <bool First>
struct Trim : ViewOp {
  static constexpr std::string_view name = First ? "TrimFirst" : "TrimLast";
  static constexpr std::string_view gradient_name = First ? "TrimFirstGradient" : "TrimLastGradient";
  using Attributes = Axes;
  static constexpr Flow flow = Flow::drops;
  static constexpr int rank(const Axes& along, Ranks in) { return along.rank_after(in[0], false, false); }
  static constexpr AxisSet cut_axes(const Axes& along, int rank) { return along.resolve(name, rank); }

  static constexpr Shape shape(const Axes& along, Shapes in) {
    Shape result = in[0];
    Index& extent = result[along.only(name, result.size())];
    if (extent > 0) --extent;
    return result;
  }

  static constexpr Placement place(const Axes& along, Shapes /*in*/, const Dims& strides,
                                   const Shape& result) {
    const int axis = along.only(name, strides.size());
    return {strides, First && result[axis] > 0 ? strides[axis] : 0};
  }

  static constexpr auto gradient(Recorded<Axes> along, auto g, auto /*y*/, auto x) {
    return apply_with<ViewGradient<Trim>>(along, g, x);
  }
};

template <int Order>
struct Diff {
  constexpr auto operator()(auto x, auto along) const {
    for (int done = 0; done < Order; ++done) {
      const auto later = apply_with<Trim<true>>(along, x);
      x = typed_like(x, later - apply_with<Trim<false>>(along, x));
    }
    return x;
  }
};

}  // namespace detail

/// Each element less the one before it along an axis, `Order` times over.
template <int Order = 1, detail::ArrayOperand X, detail::AxesArgument Axes = detail::StaticAxes<-1>>
  requires(Order > 0)
WEFT_INLINE constexpr auto diff(X&& x, const Axes& along = {}) {
  return detail::Composite<"diff", detail::Diff<Order>>{}(std::forward<X>(x), along);
}

}  // namespace weft
