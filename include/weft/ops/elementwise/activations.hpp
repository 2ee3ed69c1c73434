#pragma once

#include <numbers>
#include <utility>

#include <weft/ops/elementwise/math.hpp>
#include <weft/ops/elementwise/yielding.hpp>

namespace weft {
namespace detail {

struct Relu : Arithmetic<1> {
  static constexpr std::string_view name = "Relu";
  static constexpr Flow flow = Flow::drops;
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::positive_part(x); }
  static constexpr auto gradient(auto g, auto y, auto /*x*/) { return only_where(y > 0, g); }
};

struct Sigmoid : ElementwiseOp {
  static constexpr std::string_view name = "Sigmoid";
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::sigmoid(x); }
  static constexpr auto gradient(auto g, auto /*y*/, auto x) {
    return g * (0.25 * weft::apply<TanhSlope>(0.5 * x));
  }
};

struct Softplus : ElementwiseOp {
  static constexpr std::string_view name = "Softplus";
  static constexpr int cost = 32;
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::softplus(x); }
  static constexpr auto gradient(auto g, auto /*y*/, auto x) { return g * sigmoid(x); }
};

struct Gelu : ElementwiseOp {
  static constexpr std::string_view name = "Gelu";
  static constexpr int cost = 32;
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::gelu(x); }
  static constexpr auto gradient(auto g, auto /*y*/, auto x) {
    constexpr double half_sqrt2 = std::numbers::sqrt2 / 2;
    const auto finite = clip(x, -40, 40);  // the density is 0 beyond
    const auto density = (std::numbers::inv_sqrtpi * half_sqrt2) * exp(-0.5 * square(finite));
    return g * (0.5 * erfc(-half_sqrt2 * x) + finite * density);
  }
};

struct Silu : ElementwiseOp {
  static constexpr std::string_view name = "Silu";
  static constexpr int cost = 24;
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::silu(x); }
  static constexpr auto gradient(auto g, auto /*y*/, auto x) {
    const auto finite = clip(x, -800, 800);  // the sigmoid's slope is 0 beyond
    return g * (sigmoid(x) + 0.25 * finite * weft::apply<TanhSlope>(0.5 * x));
  }
};

struct Elu {
  constexpr auto operator()(auto x, auto alpha) const { return where(x > 0, x, alpha * expm1(x)); }
};

struct LeakyRelu {
  constexpr auto operator()(auto x, auto slope) const { return where(x > 0, x, slope * x); }
};

}  // namespace detail

WEFT_UNARY(relu, Relu)
WEFT_UNARY(sigmoid, Sigmoid)
WEFT_UNARY(softplus, Softplus)

/// The exact form, `x * erfc(-x / sqrt(2)) / 2`.
WEFT_UNARY(gelu, Gelu)

/// `x * sigmoid(x)`
WEFT_YIELDING_UNARY(silu, weft::apply<detail::Silu>)

/// `x` where that is positive, and `alpha * expm1(x)` elsewhere.
template <detail::ArrayOperand X, detail::Operand Alpha = double, detail::Absent... None>
WEFT_INLINE constexpr auto elu(X&& x, Alpha&& alpha = 1.0, None... /*none*/) {
  return detail::Composite<"elu", detail::Elu>{}(std::forward<X>(x), std::forward<Alpha>(alpha));
}

/// `x` where that is positive, and `slope * x` elsewhere. The slope may be an array that is learnt.
template <detail::ArrayOperand X, detail::Operand Slope = double, detail::Absent... None>
WEFT_INLINE constexpr auto leaky_relu(X&& x, Slope&& slope = 0.01, None... /*none*/) {
  return detail::Composite<"leaky_relu", detail::LeakyRelu>{}(std::forward<X>(x), std::forward<Slope>(slope));
}

}  // namespace weft
