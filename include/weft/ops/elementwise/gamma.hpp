#pragma once

#include <weft/ops/elementwise/arithmetic.hpp>
#include <weft/ops/elementwise/yielding.hpp>

// The logarithm of the gamma function, and its first three derivatives.
namespace weft {
namespace detail {

/// It has no gradient rule, so a fourth derivative of `lgamma` is refused.
struct Tetragamma : ElementwiseOp {
  static constexpr std::string_view name = "Tetragamma";
  static constexpr int cost = 64;
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::tetragamma(x); }
};

struct Trigamma : ElementwiseOp {
  static constexpr std::string_view name = "Trigamma";
  static constexpr int cost = 64;
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::trigamma(x); }
  static constexpr auto gradient(auto g, auto /*y*/, auto x) { return g * weft::apply<Tetragamma>(x); }
};

struct Digamma : ElementwiseOp {
  static constexpr std::string_view name = "Digamma";
  static constexpr int cost = 64;
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::digamma(x); }
  static constexpr auto gradient(auto g, auto /*y*/, auto x) { return g * weft::apply<Trigamma>(x); }
};

struct Lgamma : ElementwiseOp {
  static constexpr std::string_view name = "Lgamma";
  static constexpr int cost = 64;
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::lgamma(x); }
  static constexpr auto gradient(auto g, auto /*y*/, auto x) { return g * weft::apply<Digamma>(x); }
};

}  // namespace detail

/// `log(abs(gamma(x)))`. It can be differentiated three times.
WEFT_YIELDING_UNARY(lgamma, weft::apply<detail::Lgamma>)

/// The derivative of `lgamma`. It is -infinity at 0, infinity at -0 and NaN at the negative integers.
WEFT_YIELDING_UNARY(digamma, weft::apply<detail::Digamma>)

}  // namespace weft
