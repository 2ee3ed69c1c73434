#pragma once

#include <utility>

#include <weft/expr/apply.hpp>

namespace weft::detail {

template <class A, class B>
concept JoinsWeft = Symbolic<A> || (is_constant<std::remove_cvref_t<A>> && ArrayOperand<B>);

template <class A, class B>
concept OursToJoin = (JoinsWeft<A, B> || JoinsWeft<B, A>) && Operand<A> && Operand<B>;

// The cast makes it one atomic constraint. To rank `a == b` against its reverse, Clang would otherwise expand
// it to exponential size.
template <class A, class B>
concept OperatorOperands = static_cast<bool>(OursToJoin<A, B>);

// Clang works out a return type before it checks constraints, so this must not look at operands that are not
// ours.
template <class Op, class A, class B>
struct OperatorResult {};
template <class Op, class A, class B>
  requires OperatorOperands<A, B>
struct OperatorResult<Op, A, B> {
  using type = Applied<Op, A, B>;
};

template <class Op, class X>
struct PrefixResult {};
template <class Op, Symbolic X>
struct PrefixResult<Op, X> {
  using type = Applied<Op, X>;
};

}  // namespace weft::detail

// The same parameters as xtensor's operators, but constrained: that is what makes these win for mixed
// operands.
#define WEFT_OPERATOR(symbol, Op)                                                                        \
  template <class A, class B>                                                                            \
    requires detail::OperatorOperands<A, B>                                                              \
  WEFT_INLINE constexpr typename detail::OperatorResult<detail::Op, A, B>::type operator symbol(A&& a,   \
                                                                                                B&& b) { \
    return weft::apply<detail::Op>(std::forward<A>(a), std::forward<B>(b));                              \
  }

#define WEFT_PREFIX_OPERATOR(symbol, Op)                                                            \
  template <detail::Symbolic X>                                                                     \
  WEFT_INLINE constexpr typename detail::PrefixResult<detail::Op, X>::type operator symbol(X&& x) { \
    return weft::apply<detail::Op>(std::forward<X>(x));                                             \
  }

// `a += b` and its like, which make a handle refer to the new node.
#define WEFT_REBINDING(symbol, plain)                                                                   \
  template <class Builder, class T>                                                                     \
  constexpr Traced<Builder, T>& operator symbol(Traced<Builder, T>& a, const detail::Operand auto& b) { \
    return a = a plain b;                                                                               \
  }
