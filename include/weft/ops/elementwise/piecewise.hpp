#pragma once

#include <tuple>

#include <weft/ops/elementwise/arithmetic.hpp>
#include <weft/ops/elementwise/yielding.hpp>

// Ops with kinks and steps. All of them pass a NaN on.
namespace weft {
namespace detail {

/// The gradients of the lesser and the greater of two operands, which share it evenly when they tie.
constexpr auto split_between(auto g, auto a, auto b, auto a_loses, auto b_loses) {
  const auto share = where(a == b, g * 0.5, g);
  return std::tuple{only_where(!a_loses, share), only_where(!b_loses, share)};
}

struct Minimum : Arithmetic<2> {
  static constexpr std::string_view name = "Minimum";
  static constexpr Flow flow = Flow::drops;
  WEFT_INLINE static auto compute(auto a, auto b) { return Math<decltype(a)>::minimum(a, b); }
  static constexpr auto gradient(auto g, auto /*y*/, auto a, auto b) {
    return split_between(g, a, b, a > b, a < b);
  }
};

struct Maximum : Arithmetic<2> {
  static constexpr std::string_view name = "Maximum";
  static constexpr Flow flow = Flow::drops;
  WEFT_INLINE static auto compute(auto a, auto b) { return Math<decltype(a)>::maximum(a, b); }
  static constexpr auto gradient(auto g, auto /*y*/, auto a, auto b) {
    return split_between(g, a, b, a<b, a> b);
  }
};

struct Clip : Arithmetic<3> {
  static constexpr std::string_view name = "Clip";
  static constexpr Flow flow = Flow::drops;
  template <class V>
  WEFT_INLINE static V compute(V x, V low, V high) {
    return Math<V>::minimum(Math<V>::maximum(x, low), high);
  }
  static constexpr auto gradient(auto g, auto /*y*/, auto x, auto low, auto high) {
    return std::tuple{only_where(low <= x && x <= high, g), only_where(x < low && low <= high, g),
                      only_where(high < x || high < low, g)};
  }
};

struct Abs : Arithmetic<1> {
  static constexpr std::string_view name = "Abs";
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::abs(x); }
  static constexpr auto gradient(auto g, auto /*y*/, auto x) { return g * sign(x); }
};

struct Stepped : Arithmetic<1> {
  static constexpr NoGradient gradient(auto /*g*/, auto /*y*/, auto /*x*/) { return {}; }
};

struct Sign : Stepped {
  static constexpr std::string_view name = "Sign";
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::sign(x); }
};

struct Floor : Stepped {
  static constexpr std::string_view name = "Floor";
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::floor(x); }
};

struct Ceil : Stepped {
  static constexpr std::string_view name = "Ceil";
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::ceil(x); }
};

struct Trunc : Stepped {
  static constexpr std::string_view name = "Trunc";
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::trunc(x); }
};

struct Round : Stepped {
  static constexpr std::string_view name = "Round";
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::round(x); }
};

}  // namespace detail

WEFT_BINARY(minimum, Minimum)
WEFT_BINARY(maximum, Maximum)
WEFT_UNARY(abs, Abs)
WEFT_UNARY(sign, Sign)
WEFT_UNARY(floor, Floor)
WEFT_UNARY(ceil, Ceil)
WEFT_YIELDING_UNARY(trunc, weft::apply<detail::Trunc>)

/// Halves go to the even neighbour.
WEFT_UNARY(round, Round)

template <detail::ArrayOperand X, detail::Operand Low, detail::Operand High>
WEFT_INLINE constexpr detail::Applied<detail::Clip, X, Low, High> clip(X&& x, Low&& low, High&& high) {
  return weft::apply<detail::Clip>(std::forward<X>(x), std::forward<Low>(low), std::forward<High>(high));
}

}  // namespace weft
