#pragma once

#include <tuple>
#include <type_traits>
#include <utility>

#include <weft/core/floats.hpp>
#include <weft/expr/fuse.hpp>
#include <weft/ops/elementwise/identity.hpp>
#include <weft/ops/elementwise/piecewise.hpp>
#include <weft/ops/elementwise/yielding.hpp>

// Remainders and whole quotients that hold where `a / b` is rounded, which `a - floor(a / b) * b` does not.
namespace weft {
namespace detail {

/// The remainder of floats that has the sign of the divisor.
struct FloorMod : ElementwiseOp {
  static constexpr std::string_view name = "FloorMod";
  static constexpr int arity = 2;
  static constexpr int cost = 32;
  template <class V>
  WEFT_INLINE static V compute(V a, V b) {
    const V zero(0);
    const V rest = Math<V>::fmod(a, b);
    const auto signs_differ = (rest < zero && b > zero) || (rest > zero && b < zero);
    const V signed_zero = Math<V>::mul(zero, Math<V>::sign(b));
    return Math<V>::select(rest == zero, signed_zero,
                           Math<V>::select(signs_differ, Math<V>::add(rest, b), rest));
  }
  static constexpr auto gradient(auto g, auto y, auto a, auto b) {
    return std::tuple{g, -g * round((a - y) / b)};
  }
};

/// Whether `b` and the remainder of a truncating division by it lie on opposite sides of zero.
constexpr auto has_other_sign(auto rest, auto b) {
  return rest != 0 && weft::apply<LogicalXor>(rest < 0, b < 0);
}

/// Of a quotient that is rounded down, or else towards zero.
template <bool Floored>
struct Remainder {
  template <class A>
  constexpr auto operator()(A a, auto b) const {
    if constexpr (!std::is_integral_v<typename A::value_type>) {
      if (is_floating(a.dtype())) {
        if (Floored) return weft::apply<FloorMod>(a, b);
        const auto size = weft::apply<FloorMod>(where(a < 0, -a, a), abs(b));
        return where(a < 0, -size, where(a == size, a, size));  // which keeps -0
      }
    }
    const auto rest = a - a / b * b;
    return Floored ? where(has_other_sign(rest, b), rest + b, rest) : rest;
  }
};

struct FloorDivide {
  template <class A>
  constexpr auto operator()(A a, auto b) const {
    const auto ratio = a / b;
    if constexpr (!std::is_integral_v<typename A::value_type>) {
      if (is_floating(a.dtype())) {
        // A ratio that was rounded up to a whole number leaves a remainder that is nearly the divisor.
        const auto whole = floor(ratio);
        const auto rest = weft::apply<FloorMod>(a, b);
        const auto quotient = where(whole == ratio && !(abs(rest) < abs(b) - abs(rest)), whole - 1, whole);
        return stop_gradient(where(abs(a) == infinity && b != 0, rest, quotient));
      }
    }
    return where(has_other_sign(a - ratio * b, b) && b != 0, ratio - 1, ratio);
  }
};

}  // namespace detail

/// Python's `a % b`, which has the sign of `b`. By zero it is NaN for floats, and `a` for integers.
template <detail::Operand A, detail::Operand B>
  requires detail::ArrayOperand<A> || detail::ArrayOperand<B>
WEFT_INLINE constexpr auto remainder(A&& a, B&& b) {
  return detail::Composite<"remainder", detail::Remainder<true>>{}(std::forward<A>(a), std::forward<B>(b));
}

/// C's `fmod` and `%`, which have the sign of `a`.
template <detail::Operand A, detail::Operand B>
  requires detail::ArrayOperand<A> || detail::ArrayOperand<B>
WEFT_INLINE constexpr auto fmod(A&& a, B&& b) {
  return detail::Composite<"fmod", detail::Remainder<false>>{}(std::forward<A>(a), std::forward<B>(b));
}

/// `fmod`, so that `a / b * b + a % b` is `a` for integers, as in C++. Python's `%` is `remainder`.
template <class A, class B>
  requires detail::OperatorOperands<A, B>
WEFT_INLINE constexpr auto operator%(A&& a, B&& b) {
  return weft::fmod(std::forward<A>(a), std::forward<B>(b));
}
WEFT_REBINDING(%=, %)

/// Python's `a // b`, the quotient that goes with `remainder`: 1 by 0.1 is 9. By zero it is what `a / b` is.
WEFT_YIELDING_BINARY(floor_divide, detail::Composite<"floor_divide", detail::FloorDivide>{})

}  // namespace weft
