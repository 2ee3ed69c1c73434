#pragma once

#include <weft/ops/array_op.hpp>

namespace weft {
namespace detail {

using Repetition = AxesWith<"repeats">;

struct RepeatEach;

struct RepeatGradient : ArrayOp {
  static constexpr std::string_view name = "RepeatGradient";
  using Attributes = Repetition;
  static constexpr int arity = 2;
  static constexpr Types types = Types::floats;
  static constexpr int shape_like = 1;
  static constexpr Flow flow = Flow::routes;
  static constexpr Role role(int operand) { return operand == 0 ? Role::data : Role::shape; }

  static constexpr auto gradient(Recorded<Repetition> each, auto g, auto /*y*/, auto /*x*/, auto /*like*/) {
    return apply_with<RepeatEach>(each, g);
  }
};

struct RepeatEach : ArrayOp {
  static constexpr std::string_view name = "Repeat";
  using Attributes = Repetition;
  static constexpr Flow flow = Flow::drops;  // every element, if the count is 0

  static constexpr Shape shape(const Repetition& each, Shapes in) {
    if (each.number < 0) fail<ShapeError>(name, ": the count ", each.number, " is negative");
    Shape result = in[0];
    Index& extent = result[each.only(name, result.size())];
    extent = element_count({extent, each.number});
    return result;
  }

  static constexpr auto gradient(Recorded<Repetition> each, auto g, auto /*y*/, auto x) {
    return apply_with<RepeatGradient>(each, g, x);
  }
};

}  // namespace detail

/// Each slice along an axis, `count` times in a row.
template <detail::ArrayOperand X, detail::AxesArgument Axes>
WEFT_INLINE constexpr auto repeat(X&& x, detail::Integer count, const Axes& along) {
  return detail::apply_with<detail::RepeatEach>(
      detail::Given<detail::Repetition>{{along.value(), count.value}}, std::forward<X>(x));
}

/// The same for each element, as one vector.
template <detail::ArrayOperand X>
WEFT_INLINE constexpr auto repeat(X&& x, detail::Integer count) {
  return weft::repeat(weft::ravel(std::forward<X>(x)), count, axis<0>);
}

}  // namespace weft
