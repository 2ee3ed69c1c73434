#pragma once

#include <tuple>

#include <weft/expr/fuse.hpp>
#include <weft/ops/index/take.hpp>

namespace weft {
namespace detail {

using Selection = AxesWith<"k">;

struct TopIndices : ArrayOp {
  static constexpr std::string_view name = "TopIndices";
  static constexpr bool widens = true;
  using Attributes = Selection;
  static constexpr Types types = Types::numbers;
  static constexpr DType result_type(DType /*operand*/) { return DType::int64; }

  static constexpr Shape shape(const Selection& top, Shapes in) {
    const int axis = top.only("TopK", in[0].size());
    if (top.number < 0 || (in[0][axis] != dynamic && top.number > in[0][axis])) {
      fail<ShapeError>("TopK: axis ", axis, " of shape ", in[0], " has no top ", top.number);
    }
    Shape result = in[0];
    result[axis] = top.number;
    return result;
  }
};

struct TopK {
  static constexpr int results = 2;
  constexpr auto operator()(auto x, auto top) const {
    const auto indices = apply_with<TopIndices>(top, x);
    return std::tuple{apply_with<TakeAlong>(axes_of(x, top), x, indices), indices};
  }
};

}  // namespace detail

/// The `k` greatest values along an axis, in falling order, and their int64 positions. The earlier of two
/// equal values comes first, and a NaN before every number.
template <detail::ArrayOperand X, detail::AxesArgument Axes = detail::StaticAxes<-1>>
WEFT_INLINE constexpr auto top_k(X&& x, Index k, const Axes& along = {}) {
  return detail::Composite<"top_k", detail::TopK>{}(std::forward<X>(x),
                                                    detail::Given<detail::Selection>{{along.value(), k}});
}

}  // namespace weft
