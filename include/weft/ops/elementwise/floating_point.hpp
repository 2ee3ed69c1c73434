#pragma once

#include <tuple>
#include <utility>

#include <weft/ops/elementwise/piecewise.hpp>
#include <weft/ops/elementwise/yielding.hpp>

// Ops on the way that floats are held: their signs, their spacing, infinities and rounding errors.
namespace weft {
namespace detail {

struct IsInf : Comparison {
  static constexpr std::string_view name = "IsInf";
  static constexpr int arity = 1;
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::is_inf(x); }
};

struct IsFinite : Comparison {
  static constexpr std::string_view name = "IsFinite";
  static constexpr int arity = 1;
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::is_finite(x); }
};

struct SignBit : Comparison {
  static constexpr std::string_view name = "SignBit";
  static constexpr int arity = 1;
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::has_sign_bit(x); }
};

struct CopySign : CheapOp {
  static constexpr std::string_view name = "CopySign";
  static constexpr int arity = 2;
  static constexpr Flow flow = Flow::drops;
  WEFT_INLINE static auto compute(auto a, auto b) { return Math<decltype(a)>::copysign(a, b); }
  static constexpr auto gradient(auto g, auto y, auto a, auto /*b*/) {
    return std::tuple{only_where(a != 0, where(y == a, g, -g)), no_gradient};
  }
};

struct NextAfter : ElementwiseOp {
  static constexpr std::string_view name = "NextAfter";
  static constexpr int arity = 2;
  static constexpr Flow flow = Flow::routes;
  WEFT_INLINE static auto compute(auto a, auto b) { return Math<decltype(a)>::nextafter(a, b); }
  static constexpr auto gradient(auto g, auto /*y*/, auto /*a*/, auto /*b*/) {
    return std::tuple{g, no_gradient};
  }
};

struct Tolerance {
  double value;
  constexpr Tolerance(double given) : value(given) {}  // NOLINT(google-explicit-constructor)
};

struct IsClose {
  static constexpr double usual_rtol = 1e-5;
  static constexpr double usual_atol = 1e-8;

  constexpr auto operator()(auto given_a, auto given_b, auto rtol, auto atol, auto equal_nan) const {
    const auto a = as_floating(given_a);
    const auto b = as_floating(given_b);
    const auto is_near = abs(a - b) <= atol + rtol * abs(b) && weft::apply<IsFinite>(b);
    return is_near || a == b || (equal_nan && isnan(a) && isnan(b));
  }
};

}  // namespace detail

WEFT_YIELDING_UNARY(isinf, weft::apply<detail::IsInf>)
WEFT_YIELDING_UNARY(isfinite, weft::apply<detail::IsFinite>)

/// True for -0 too.
WEFT_YIELDING_UNARY(signbit, weft::apply<detail::SignBit>)

/// The size of `a` with the sign bit of `b`.
WEFT_YIELDING_BINARY(copysign, weft::apply<detail::CopySign>)

/// The neighbour of `a` in the direction of `b`.
WEFT_YIELDING_BINARY(nextafter, weft::apply<detail::NextAfter>)

/// `abs(a - b) <= atol + rtol * abs(b)`, as NumPy's. An infinity is close only to itself. Integers are
/// compared as doubles.
template <class A, class B>
  requires detail::OperatorOperands<A, B>
WEFT_INLINE constexpr auto isclose(A&& a, B&& b, double rtol = detail::IsClose::usual_rtol,
                                   double atol = detail::IsClose::usual_atol, bool equal_nan = false) {
  return detail::Composite<"isclose", detail::IsClose>{}(std::forward<A>(a), std::forward<B>(b), rtol, atol,
                                                         equal_nan);
}

// The same for plain arrays. These two yield to xtensor's, whose default arguments rule out the usual way:
// the first by a conversion, and the second by taking `b` as a pack.
template <class A, class B>
  requires detail::ArrayAndOperand<A, B>
WEFT_INLINE constexpr auto isclose(A&& a, B&& b, detail::Tolerance rtol,
                                   double atol = detail::IsClose::usual_atol, bool equal_nan = false) {
  return detail::Composite<"isclose", detail::IsClose>{}(std::forward<A>(a), std::forward<B>(b), rtol.value,
                                                         atol, equal_nan);
}
template <class A, class... B>
  requires(sizeof...(B) == 1 && (detail::ArrayAndOperand<A, B> && ...))
WEFT_INLINE constexpr auto isclose(A&& a, B&&... b) {
  return weft::isclose(std::forward<A>(a), std::forward<B>(b)...,
                       detail::Tolerance(detail::IsClose::usual_rtol));
}

}  // namespace weft
