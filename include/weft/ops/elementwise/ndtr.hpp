#pragma once

#include <numbers>

#include <weft/ops/elementwise/math.hpp>
#include <weft/ops/elementwise/yielding.hpp>

// The standard normal distribution under SciPy's names, and the inverse of the error function.
namespace weft {
namespace detail {

struct Ndtr : ElementwiseOp {
  static constexpr std::string_view name = "Ndtr";
  static constexpr int cost = 32;
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::ndtr(x); }
  static constexpr auto gradient(auto g, auto /*y*/, auto x) {
    constexpr double peak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
    return g * (peak * exp(-0.5 * square(clip(x, -40, 40))));  // the density is 0 beyond
  }
};

/// The density over `ndtr`, which stays of moderate size where both of them underflow.
struct LogNdtrSlope : ElementwiseOp {
  static constexpr std::string_view name = "LogNdtrSlope";
  static constexpr int cost = 64;
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::log_ndtr_slope(x); }
  static constexpr auto gradient(auto g, auto y, auto x) {
    // Far below zero x + y cancels. There it is 1 / (s + 2 / (s + 3 / ...)), for s = -x.
    auto fraction = -x;
    for (int level = 8; level > 1; --level) fraction = level / fraction - x;
    const auto is_far = x < -by_precision(x, 6, 25);
    return -g * (y * where(is_far, 1 / fraction, minimum(x, 40) + y));
  }
};

struct LogNdtr : ElementwiseOp {
  static constexpr std::string_view name = "LogNdtr";
  static constexpr int cost = 64;
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::log_ndtr(x); }
  static constexpr auto gradient(auto g, auto /*y*/, auto x) { return g * weft::apply<LogNdtrSlope>(x); }
};

/// The density at a `z` <= 0 whose `ndtr` is `tail`. `exp(-z * z / 2)` would magnify the rounding of `z`.
constexpr auto density_from_tail(auto z, auto tail) {
  return tail * weft::apply<LogNdtrSlope>(maximum(z, -40));
}

struct Ndtri : ElementwiseOp {
  static constexpr std::string_view name = "Ndtri";
  static constexpr int cost = 48;
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::ndtri(x); }
  static constexpr auto gradient(auto g, auto y, auto x) {
    const auto is_lower = x < 0.5;
    return g / density_from_tail(where(is_lower, y, -y), where(is_lower, x, 1 - x));
  }
};

struct Erfinv : ElementwiseOp {
  static constexpr std::string_view name = "Erfinv";
  static constexpr int cost = 48;
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::erfinv(x); }
  static constexpr auto gradient(auto g, auto y, auto x) {
    constexpr double sqrt2 = std::numbers::sqrt2;
    const auto inwards = where(x < 0, typed_like(x, 1), -1);
    return g / (sqrt2 * density_from_tail(sqrt2 * (inwards * y), 1 + inwards * x));
  }
};

}  // namespace detail

/// The probability that a standard normal variable is below `x`.
WEFT_YIELDING_UNARY(ndtr, weft::apply<detail::Ndtr>)

/// `log(ndtr(x))`, with all its digits in both tails.
WEFT_YIELDING_UNARY(log_ndtr, weft::apply<detail::LogNdtr>)

/// The inverse of `ndtr`.
WEFT_YIELDING_UNARY(ndtri, weft::apply<detail::Ndtri>)

WEFT_YIELDING_UNARY(erfinv, weft::apply<detail::Erfinv>)

}  // namespace weft
