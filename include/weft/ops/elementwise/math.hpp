#pragma once

#include <numbers>
#include <tuple>

#include <weft/core/floats.hpp>
#include <weft/ops/elementwise/identity.hpp>
#include <weft/ops/elementwise/piecewise.hpp>

namespace weft {
namespace detail {

struct Sqrt : ElementwiseOp {
  static constexpr std::string_view name = "Sqrt";
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::sqrt(x); }
  static constexpr auto gradient(auto g, auto y, auto /*x*/) { return g * 0.5 / y; }
};

struct Rsqrt : ElementwiseOp {
  static constexpr std::string_view name = "Rsqrt";
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::rsqrt(x); }
  static constexpr auto gradient(auto g, auto y, auto /*x*/) { return g * -0.5 * y * square(y); }
};

struct Exp : ElementwiseOp {
  static constexpr std::string_view name = "Exp";
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::exp(x); }
  static constexpr auto gradient(auto g, auto y, auto /*x*/) { return g * y; }
};

struct Expm1 : ElementwiseOp {
  static constexpr std::string_view name = "Expm1";
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::expm1(x); }
  static constexpr auto gradient(auto g, auto /*y*/, auto x) { return g * exp(x); }
};

struct Log : ElementwiseOp {
  static constexpr std::string_view name = "Log";
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::log(x); }
  static constexpr auto gradient(auto g, auto /*y*/, auto x) { return g / x; }
};

struct Log1p : ElementwiseOp {
  static constexpr std::string_view name = "Log1p";
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::log1p(x); }
  static constexpr auto gradient(auto g, auto /*y*/, auto x) { return g / (x + 1); }
};

/// An integer to a negative power truncates, as integer division does.
struct Pow : ElementwiseOp {
  static constexpr std::string_view name = "Pow";
  static constexpr int arity = 2;
  static constexpr Types types = Types::numbers;
  static constexpr int cost = 48;

  template <class V>
  WEFT_INLINE static V compute(V base, V exponent) {
    return Math<V>::power(base, exponent);
  }

  static constexpr auto gradient(auto g, auto y, auto base, auto exponent) {
    const auto lowered = where(exponent == 0 && base == 0, 0, exponent - 1);
    return std::tuple{g * exponent * pow(base, lowered),
                      g * y * log(where(base == 0 && exponent >= 0, 1, base))};
  }
};

struct Sin : ElementwiseOp {
  static constexpr std::string_view name = "Sin";
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::sin(x); }
  static constexpr auto gradient(auto g, auto /*y*/, auto x) { return g * cos(x); }
};

struct Cos : ElementwiseOp {
  static constexpr std::string_view name = "Cos";
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::cos(x); }
  static constexpr auto gradient(auto g, auto /*y*/, auto x) { return -g * sin(x); }
};

struct Atan2 : ElementwiseOp {
  static constexpr std::string_view name = "Atan2";
  static constexpr int arity = 2;
  static constexpr int cost = 32;
  WEFT_INLINE static auto compute(auto y, auto x) { return Math<decltype(y)>::atan2(y, x); }
  static constexpr auto gradient(auto g, auto /*angle*/, auto y, auto x) {
    // In units of the larger operand, so that the squares neither overflow nor vanish.
    const auto unit = stop_gradient(maximum(abs(x), abs(y)));
    const auto in_units = [&](auto side) {
      return where(abs(side) == infinity, sign(side), div_no_nan(side, unit));
    };
    const auto across = in_units(x);
    const auto up = in_units(y);
    const auto divisor = square(across) + square(up);
    return std::tuple{g * div_no_nan(div_no_nan(across, divisor), unit),
                      -g * div_no_nan(div_no_nan(up, divisor), unit)};
  }
};

/// The derivative of tanh, from its operand: `1 - y * y` has no digits left where y nears 1.
struct TanhSlope : ElementwiseOp {
  static constexpr std::string_view name = "TanhSlope";
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::tanh_slope(x); }
  static constexpr auto gradient(auto g, auto y, auto x) { return g * (-2 * y * tanh(x)); }
};

struct Tanh : ElementwiseOp {
  static constexpr std::string_view name = "Tanh";
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::tanh(x); }
  static constexpr auto gradient(auto g, auto /*y*/, auto x) { return g * weft::apply<TanhSlope>(x); }
};

struct Erf : ElementwiseOp {
  static constexpr std::string_view name = "Erf";
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::erf(x); }
  static constexpr auto gradient(auto g, auto /*y*/, auto x) {
    return g * (2 * std::numbers::inv_sqrtpi) * exp(-x * x);
  }
};

struct Erfc : ElementwiseOp {
  static constexpr std::string_view name = "Erfc";
  static constexpr int cost = 32;
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::erfc(x); }
  static constexpr auto gradient(auto g, auto y, auto x) { return -Erf::gradient(g, y, x); }
};

}  // namespace detail

WEFT_UNARY(sqrt, Sqrt)
WEFT_UNARY(rsqrt, Rsqrt)
WEFT_UNARY(exp, Exp)
WEFT_UNARY(expm1, Expm1)
WEFT_UNARY(log, Log)
WEFT_UNARY(log1p, Log1p)
WEFT_BINARY(pow, Pow)
WEFT_UNARY(sin, Sin)
WEFT_UNARY(cos, Cos)
WEFT_BINARY(atan2, Atan2)
WEFT_UNARY(tanh, Tanh)
WEFT_UNARY(erf, Erf)

/// `1 - erf(x)`, with all its digits for large `x`.
WEFT_UNARY(erfc, Erfc)

}  // namespace weft
