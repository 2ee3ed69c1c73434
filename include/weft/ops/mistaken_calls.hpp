#pragma once

#include <concepts>
#include <type_traits>

#include <weft/ops/elementwise/accumulate.hpp>

// Overloads that only explain a mistake. Each has a usable type, so that no more errors follow, and none
// needs a body.
namespace weft {
namespace detail {

template <bool IsOrder>
constexpr auto report_plain_axis() {
  static_assert(IsOrder,
                "weft: an axis is not a plain number; write weft::axis<1>, or weft::axes(i) for one that is "
                "known at run time");
  static_assert(!IsOrder,
                "weft: the order of a difference is a template argument; write diff<2>(x, weft::axis<0>)");
  return true;
}

/// It takes a conversion, so that any other library's function of the same name wins.
template <bool IsOrder = false>
struct PlainNumber {
  template <std::integral Number>
  PlainNumber(Number /*given*/) noexcept(report_plain_axis<IsOrder && sizeof(Number) != 0>()) {
  }  // NOLINT(*-explicit-constructor)
};

template <class X>
using OperandOrStandIn = std::conditional_t<Symbolic<X>, X, StandIn<>>;

}  // namespace detail

// After the function's name come its parameters between the operand and the axis.
#define WEFT_AXIS_AFTER(function, ...)                                                                   \
  template <detail::ArrayOperand X>                                                                      \
  detail::OperandOrStandIn<X> function(const X& x, __VA_OPT__(__VA_ARGS__, ) detail::PlainNumber<> axis, \
                                       const auto&... rest);
#define WEFT_AXIS_FIRST(function)                                                                    \
  template <class X>                                                                                 \
    requires detail::ArrayOperand<X> || detail::ListOfOperands<X>                                    \
  detail::OperandOrStandIn<X> function(detail::PlainNumber<> axis, const X& x, const auto&... rest); \
  template <detail::ListOfOperands X>                                                                \
  detail::StandIn<> function(const X& parts, detail::PlainNumber<> axis);
#define WEFT_UNSUPPORTED_BESIDE(symbol)                         \
  template <detail::Symbolic X>                                 \
  X operator symbol(const X& x, detail::Unsupported container); \
  template <detail::Symbolic X>                                 \
  X operator symbol(detail::Unsupported container, const X& x);

WEFT_AXIS_FIRST(concat)
WEFT_AXIS_FIRST(stack)
WEFT_AXIS_AFTER(argsort)
WEFT_AXIS_AFTER(cumprod)
WEFT_AXIS_AFTER(cumsum)
WEFT_AXIS_AFTER(expand_dims)
WEFT_AXIS_AFTER(flip)
WEFT_AXIS_AFTER(layer_norm)
WEFT_AXIS_AFTER(log_softmax)
WEFT_AXIS_AFTER(moveaxis)
WEFT_AXIS_AFTER(softmax)
WEFT_AXIS_AFTER(sort)
WEFT_AXIS_AFTER(squeeze)
WEFT_AXIS_AFTER(bias_add, const detail::Operand auto& other)
WEFT_AXIS_AFTER(gather, const detail::Operand auto& other)
WEFT_AXIS_AFTER(repeat, const detail::Operand auto& other)
WEFT_AXIS_AFTER(roll, const detail::Operand auto& other)
WEFT_AXIS_AFTER(take, const detail::Operand auto& other)
WEFT_AXIS_AFTER(take_along_axis, const detail::Operand auto& other)
WEFT_AXIS_AFTER(top_k, const detail::Operand auto& other)
WEFT_AXIS_AFTER(compress, const detail::Operand auto& other)
WEFT_AXIS_AFTER(put_along_axis, const detail::Operand auto& indices, const detail::Operand auto& updates)
WEFT_AXIS_AFTER(scatter, const detail::Operand auto& indices, const detail::Operand auto& updates)
WEFT_AXIS_AFTER(scatter_add, const detail::Operand auto& indices, const detail::Operand auto& updates)
WEFT_AXIS_AFTER(segment_sum, const detail::Operand auto& indices, const detail::Operand auto& updates)
WEFT_UNSUPPORTED_BESIDE(+)
WEFT_UNSUPPORTED_BESIDE(-)
WEFT_UNSUPPORTED_BESIDE(*)
WEFT_UNSUPPORTED_BESIDE(/)

template <detail::ArrayOperand X>
detail::OperandOrStandIn<X> diff(const X& x, detail::PlainNumber<true> order, const auto&... rest);

#undef WEFT_AXIS_FIRST
#undef WEFT_AXIS_AFTER
#undef WEFT_UNSUPPORTED_BESIDE

}  // namespace weft
