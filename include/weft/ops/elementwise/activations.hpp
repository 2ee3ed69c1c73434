#pragma once

#include <numbers>

#include <weft/ops/elementwise/math.hpp>

namespace weft {
namespace detail {

struct Relu : Arithmetic<1> {
  static constexpr std::string_view name = "Relu";
  static constexpr Flow flow = Flow::routes;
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

}  // namespace detail

WEFT_UNARY(relu, Relu)
WEFT_UNARY(sigmoid, Sigmoid)
WEFT_UNARY(softplus, Softplus)

/// The exact form, `x * erfc(-x / sqrt(2)) / 2`.
WEFT_UNARY(gelu, Gelu)

}  // namespace weft
