#pragma once

#include <type_traits>
#include <utility>

#include <weft/expr/fuse.hpp>

// Functions that *yield*: where an unqualified call also finds xtensor's function of that name, or a template
// of the program's own, that one is called. So `asin(array)` stays xtensor's after `using namespace weft`,
// and `weft::asin(array)` is weft's. An empty pack of parameters does this, since it loses a tie between
// templates.
//
// The return types are deduced, so that operands are checked only once the function is chosen. A gradient
// rule that can lead back to itself must therefore call `weft::apply` instead.
namespace weft::detail {

/// Only an empty pack satisfies it.
template <class T>
concept Absent = false;

template <class A, class B>
concept ArrayAndOperand = static_cast<bool>(Operand<A> && Operand<B> && (ArrayOperand<A> || ArrayOperand<B>));

/// xtensor's functions would take weft's operand for a scalar, so here weft's must win.
template <class A, class B>
concept MeetsXtensor = static_cast<bool>((Symbolic<A> && xt::is_xexpression<std::remove_cvref_t<B>>::value) ||
                                         (Symbolic<B> && xt::is_xexpression<std::remove_cvref_t<A>>::value));

}  // namespace weft::detail

// After the name comes what to call with the operands.
#define WEFT_YIELDING_UNARY(function, ...)                  \
  template <detail::ArrayOperand X, detail::Absent... None> \
  WEFT_INLINE constexpr auto function(X&& x, None...) {     \
    return __VA_ARGS__(std::forward<X>(x));                 \
  }                                                         \
  template <class = void>                                   \
  detail::StandIn<> function(detail::Unsupported container);

#define WEFT_YIELDING_BINARY(function, ...)                     \
  template <class A, class B, detail::Absent... None>           \
    requires detail::ArrayAndOperand<A, B>                      \
  WEFT_INLINE constexpr auto function(A&& a, B&& b, None...) {  \
    return __VA_ARGS__(std::forward<A>(a), std::forward<B>(b)); \
  }                                                             \
  template <class A, class B>                                   \
    requires detail::MeetsXtensor<A, B>                         \
  WEFT_INLINE constexpr auto function(A&& a, B&& b) {           \
    return __VA_ARGS__(std::forward<A>(a), std::forward<B>(b)); \
  }
