#pragma once

#include <numbers>
#include <tuple>

#include <weft/ops/elementwise/activations.hpp>
#include <weft/ops/elementwise/yielding.hpp>

// Powers, roots and logarithms beyond those of math.hpp.
namespace weft {
namespace detail {

struct Exp2 : ElementwiseOp {
  static constexpr std::string_view name = "Exp2";
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::exp2(x); }
  static constexpr auto gradient(auto g, auto y, auto /*x*/) { return g * (std::numbers::ln2 * y); }
};

struct Log2 : ElementwiseOp {
  static constexpr std::string_view name = "Log2";
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::log2(x); }
  static constexpr auto gradient(auto g, auto /*y*/, auto x) { return g * std::numbers::log2e / x; }
};

struct Log10 : ElementwiseOp {
  static constexpr std::string_view name = "Log10";
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::log10(x); }
  static constexpr auto gradient(auto g, auto /*y*/, auto x) { return g * std::numbers::log10e / x; }
};

struct Cbrt : ElementwiseOp {
  static constexpr std::string_view name = "Cbrt";
  static constexpr int cost = 32;
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::cbrt(x); }
  static constexpr auto gradient(auto g, auto y, auto /*x*/) { return g / (3 * square(y)); }
};

struct Hypot : ElementwiseOp {
  static constexpr std::string_view name = "Hypot";
  static constexpr int arity = 2;
  static constexpr int cost = 24;
  WEFT_INLINE static auto compute(auto a, auto b) { return Math<decltype(a)>::hypot(a, b); }
  static constexpr auto gradient(auto g, auto y, auto a, auto b) {
    const auto slope = [&](auto side) {
      return where(abs(side) == infinity, sign(side), div_no_nan(side, y));
    };
    return std::tuple{g * slope(a), g * slope(b)};
  }
};

struct Xlogy : ElementwiseOp {
  static constexpr std::string_view name = "Xlogy";
  static constexpr int arity = 2;
  static constexpr int cost = 20;
  template <class V>
  WEFT_INLINE static V compute(V x, V y) {
    return Math<V>::select((x == V(0)) & ~Math<V>::is_nan(y), V(0), Math<V>::mul(x, Math<V>::log(y)));
  }
  static constexpr auto gradient(auto g, auto /*result*/, auto x, auto y) {
    const auto usable = where(x == 0 && y <= 0, 1, y);
    return std::tuple{g * log(usable), g * (x / usable)};
  }
};

struct LogAddExp {
  constexpr auto operator()(auto a, auto b) const {
    // Not `maximum` and `minimum`: they share a gradient at a tie, which loses the second derivative there.
    const auto larger = where(a > b, a, b);
    const auto smaller = where(a > b, b, a);
    return where(a == b && abs(a) == infinity, 0.5 * (a + b), larger + softplus(smaller - larger));
  }
};

}  // namespace detail

WEFT_YIELDING_UNARY(exp2, weft::apply<detail::Exp2>)
WEFT_YIELDING_UNARY(log2, weft::apply<detail::Log2>)
WEFT_YIELDING_UNARY(log10, weft::apply<detail::Log10>)
WEFT_YIELDING_UNARY(cbrt, weft::apply<detail::Cbrt>)

/// `sqrt(a * a + b * b)`, without overflow or underflow on the way. Its gradient at the origin is 0.
WEFT_YIELDING_BINARY(hypot, weft::apply<detail::Hypot>)

/// `a * log(b)`, but 0 where `a` is 0 and `b` is not NaN. Its gradient at (0, 0) is 0.
WEFT_YIELDING_BINARY(xlogy, weft::apply<detail::Xlogy>)

/// `log(exp(a) + exp(b))`, without overflow.
WEFT_YIELDING_BINARY(logaddexp, detail::Composite<"logaddexp", detail::LogAddExp>{})

}  // namespace weft
