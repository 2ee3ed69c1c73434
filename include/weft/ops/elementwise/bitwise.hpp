#pragma once

#include <type_traits>
#include <utility>

#include <weft/ops/elementwise/arithmetic.hpp>
#include <weft/ops/elementwise/yielding.hpp>

// `&`, `|`, `^` and `~`, which are bitwise on integers and logical on bools, and the shifts.
namespace weft {
namespace detail {

struct Bitwise : CheapOp {
  static constexpr int arity = 2;
  static constexpr Types types = Types::integers;
};

struct BitwiseAnd : Bitwise {
  static constexpr std::string_view name = "BitwiseAnd";
  WEFT_INLINE static auto compute(auto a, auto b) { return a & b; }
};

struct BitwiseOr : Bitwise {
  static constexpr std::string_view name = "BitwiseOr";
  WEFT_INLINE static auto compute(auto a, auto b) { return a | b; }
};

struct BitwiseXor : Bitwise {
  static constexpr std::string_view name = "BitwiseXor";
  WEFT_INLINE static auto compute(auto a, auto b) { return a ^ b; }
};

struct Invert : Bitwise {
  static constexpr std::string_view name = "Invert";
  static constexpr int arity = 1;
  WEFT_INLINE static auto compute(auto x) { return ~x; }
};

struct LeftShift : Bitwise {
  static constexpr std::string_view name = "LeftShift";
  WEFT_INLINE static auto compute(auto a, auto b) { return Math<decltype(a)>::left_shift(a, b); }
};

struct RightShift : Bitwise {
  static constexpr std::string_view name = "RightShift";
  WEFT_INLINE static auto compute(auto a, auto b) { return Math<decltype(a)>::right_shift(a, b); }
};

template <class A>
concept UntypedHandle = Handle<A> && std::is_void_v<typename std::remove_cvref_t<A>::value_type>;

template <class A>
constexpr bool holds_integers([[maybe_unused]] const A& operand) {
  if constexpr (Handle<A>) return is_integer(operand.dtype());
  return false;
}

/// Applies the op that suits the operands' type, which a Graph knows only at run time.
template <class OnIntegers, class OnBools, class... A>
WEFT_INLINE constexpr auto apply_by_type(A&&... operands) {
  if constexpr ((UntypedHandle<A> || ...)) {
    return (holds_integers(operands) || ...) ? weft::apply<OnIntegers>(operands...)
                                             : weft::apply<OnBools>(operands...);
  } else {
    constexpr bool are_integers = ((!Scalar<A> && is_integer(dtype_of<ElementOf<A>>)) || ...);
    return weft::apply<std::conditional_t<are_integers, OnIntegers, OnBools>>(std::forward<A>(operands)...);
  }
}

}  // namespace detail

#define WEFT_BITWISE(symbol, function, Kind)                                                        \
  template <class A, class B>                                                                       \
    requires detail::OperatorOperands<A, B>                                                         \
  WEFT_INLINE constexpr auto operator symbol(A&& a, B&& b) {                                        \
    return detail::apply_by_type<detail::Bitwise##Kind, detail::Logical##Kind>(std::forward<A>(a),  \
                                                                               std::forward<B>(b)); \
  }                                                                                                 \
  WEFT_YIELDING_BINARY(function, detail::apply_by_type<detail::Bitwise##Kind, detail::Logical##Kind>)
WEFT_BITWISE(&, bitwise_and, And)
WEFT_BITWISE(|, bitwise_or, Or)
WEFT_BITWISE(^, bitwise_xor, Xor)
#undef WEFT_BITWISE

template <detail::Symbolic X>
WEFT_INLINE constexpr auto operator~(X&& x) {
  return detail::apply_by_type<detail::Invert, detail::LogicalNot>(std::forward<X>(x));
}
WEFT_YIELDING_UNARY(bitwise_invert, detail::apply_by_type<detail::Invert, detail::LogicalNot>)

// A count that is negative, or not below the number of bits, shifts every bit out, as in NumPy. That leaves
// 0, or -1 of a negative number that is shifted right.
WEFT_OPERATOR(<<, LeftShift)
WEFT_OPERATOR(>>, RightShift)
WEFT_YIELDING_BINARY(bitwise_left_shift, weft::apply<detail::LeftShift>)
WEFT_YIELDING_BINARY(bitwise_right_shift, weft::apply<detail::RightShift>)

WEFT_REBINDING(&=, &)
WEFT_REBINDING(|=, |)
WEFT_REBINDING(^=, ^)
WEFT_REBINDING(<<=, <<)
WEFT_REBINDING(>>=, >>)

}  // namespace weft
