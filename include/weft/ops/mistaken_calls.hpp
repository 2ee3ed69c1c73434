#pragma once

#include <concepts>
#include <type_traits>

#include <weft/expr/apply.hpp>

// Overloads that only explain a mistake. Each returns its operand, so that no more errors follow.
namespace weft {
namespace detail {

template <class Number, class X>
constexpr auto explain_axis(const X& x) {
  static_assert(sizeof(Number) == 0,
                "weft: an axis is not a plain number; write weft::axis<1>, or weft::axes(i) for one that is "
                "known at run time");
  if constexpr (Symbolic<X>) {
    return x;
  } else {
    return StandIn<>{};
  }
}

}  // namespace detail

#define WEFT_AXIS_FIRST(function)                                                 \
  template <std::integral Number, detail::ArrayOperand X>                         \
  constexpr auto function(Number /*axis*/, const X& x, const auto&... /*rest*/) { \
    return detail::explain_axis<Number>(x);                                       \
  }
#define WEFT_AXIS_SECOND(function)                                                \
  template <detail::ArrayOperand X, std::integral Number>                         \
  constexpr auto function(const X& x, Number /*axis*/, const auto&... /*rest*/) { \
    return detail::explain_axis<Number>(x);                                       \
  }
#define WEFT_AXIS_THIRD(function)                                                \
  template <detail::ArrayOperand X, detail::Operand Other, std::integral Number> \
  constexpr auto function(const X& x, const Other& /*other*/, Number /*axis*/) { \
    return detail::explain_axis<Number>(x);                                      \
  }
#define WEFT_UNSUPPORTED_BESIDE(symbol)                         \
  template <detail::Symbolic X>                                 \
  X operator symbol(const X& x, detail::Unsupported container); \
  template <detail::Symbolic X>                                 \
  X operator symbol(detail::Unsupported container, const X& x);

WEFT_AXIS_FIRST(concat)
WEFT_AXIS_FIRST(stack)
WEFT_AXIS_SECOND(argsort)
WEFT_AXIS_SECOND(cumprod)
WEFT_AXIS_SECOND(cumsum)
WEFT_AXIS_SECOND(diff)
WEFT_AXIS_SECOND(expand_dims)
WEFT_AXIS_SECOND(flip)
WEFT_AXIS_SECOND(layer_norm)
WEFT_AXIS_SECOND(log_softmax)
WEFT_AXIS_SECOND(moveaxis)
WEFT_AXIS_SECOND(softmax)
WEFT_AXIS_SECOND(sort)
WEFT_AXIS_SECOND(squeeze)
WEFT_AXIS_THIRD(bias_add)
WEFT_AXIS_THIRD(gather)
WEFT_AXIS_THIRD(repeat)
WEFT_AXIS_THIRD(roll)
WEFT_AXIS_THIRD(take)
WEFT_AXIS_THIRD(take_along_axis)
WEFT_AXIS_THIRD(top_k)
WEFT_UNSUPPORTED_BESIDE(+)
WEFT_UNSUPPORTED_BESIDE(-)
WEFT_UNSUPPORTED_BESIDE(*)
WEFT_UNSUPPORTED_BESIDE(/)

#undef WEFT_AXIS_FIRST
#undef WEFT_AXIS_SECOND
#undef WEFT_AXIS_THIRD
#undef WEFT_UNSUPPORTED_BESIDE

}  // namespace weft
