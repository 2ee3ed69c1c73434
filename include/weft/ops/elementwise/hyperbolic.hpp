#pragma once

#include <weft/ops/elementwise/powers.hpp>

// The hyperbolic functions and their inverses. `tanh` is in math.hpp.
namespace weft {
namespace detail {

struct Cosh;

struct Sinh : ElementwiseOp {
  static constexpr std::string_view name = "Sinh";
  static constexpr int cost = 32;
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::sinh(x); }
  static constexpr auto gradient(auto g, auto /*y*/, auto x) { return g * weft::apply<Cosh>(x); }
};

struct Cosh : ElementwiseOp {
  static constexpr std::string_view name = "Cosh";
  static constexpr int cost = 32;
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::cosh(x); }
  static constexpr auto gradient(auto g, auto /*y*/, auto x) { return g * weft::apply<Sinh>(x); }
};

struct Asinh : ElementwiseOp {
  static constexpr std::string_view name = "Asinh";
  static constexpr int cost = 48;
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::asinh(x); }
  static constexpr auto gradient(auto g, auto /*y*/, auto x) { return g / weft::apply<Hypot>(x, 1); }
};

struct Acosh : ElementwiseOp {
  static constexpr std::string_view name = "Acosh";
  static constexpr int cost = 48;
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::acosh(x); }
  static constexpr auto gradient(auto g, auto /*y*/, auto x) { return g * (rsqrt(x - 1) * rsqrt(x + 1)); }
};

struct Atanh : ElementwiseOp {
  static constexpr std::string_view name = "Atanh";
  static constexpr int cost = 32;
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::atanh(x); }
  static constexpr auto gradient(auto g, auto /*y*/, auto x) { return g / ((1 - x) * (1 + x)); }
};

}  // namespace detail

WEFT_YIELDING_UNARY(sinh, weft::apply<detail::Sinh>)
WEFT_YIELDING_UNARY(cosh, weft::apply<detail::Cosh>)
WEFT_YIELDING_UNARY(asinh, weft::apply<detail::Asinh>)
WEFT_YIELDING_UNARY(acosh, weft::apply<detail::Acosh>)
WEFT_YIELDING_UNARY(atanh, weft::apply<detail::Atanh>)

}  // namespace weft
