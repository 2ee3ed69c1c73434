#pragma once

#include <weft/expr/fuse.hpp>
#include <weft/ops/elementwise/arithmetic.hpp>
#include <weft/ops/shape/reshape.hpp>

namespace weft {
namespace detail {

/// A vector, shaped to broadcast along one axis of the second operand.
struct AlongAxis : Reshaping {
  static constexpr std::string_view name = "AlongAxis";
  using Attributes = Axes;
  static constexpr int arity = 2;
  static constexpr bool keeps_axes = true;
  static constexpr int rank(const Axes& axes, Ranks in) { return axes.rank_after(in[1], false, false); }

  static constexpr Shape shape(const Axes& axes, Shapes in) {
    const int axis = axes.only(name, in[1].size());
    if (!may_equal(in[0], Shape{in[1][axis]})) {
      fail<ShapeError>(name, ": shape ", in[0], " is not one value for each index on axis ", axis,
                       " of shape ", in[1]);
    }
    Shape result = Shape::filled(in[1].size(), 1);
    result[axis] = in[0][0];
    return result;
  }
};

struct BiasAdd {
  constexpr auto operator()(auto x, auto bias, auto axes) const {
    return x + apply_with<AlongAxis>(axes, bias, x);
  }
};

}  // namespace detail

/// Adds a vector along one axis, whose extent it must match.
template <detail::ArrayOperand X, detail::ArrayOperand Bias,
          detail::AxesArgument Axes = detail::StaticAxes<-1>>
WEFT_INLINE constexpr auto bias_add(X&& x, Bias&& bias, const Axes& along = {}) {
  return detail::Composite<"bias_add", detail::BiasAdd>{}(std::forward<X>(x), std::forward<Bias>(bias),
                                                          along);
}

}  // namespace weft
