#pragma once

#include <weft/ops/elementwise/math.hpp>
#include <weft/ops/elementwise/yielding.hpp>

// The tangent and the inverse functions. `sin`, `cos` and `atan2` are in math.hpp.
namespace weft {
namespace detail {

struct Tan : ElementwiseOp {
  static constexpr std::string_view name = "Tan";
  static constexpr int cost = 24;
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::tan(x); }
  static constexpr auto gradient(auto g, auto y, auto /*x*/) { return g * (1 + square(y)); }
};

struct Asin : ElementwiseOp {
  static constexpr std::string_view name = "Asin";
  static constexpr int cost = 24;
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::asin(x); }
  static constexpr auto gradient(auto g, auto /*y*/, auto x) { return g * rsqrt((1 - x) * (1 + x)); }
};

struct Acos : ElementwiseOp {
  static constexpr std::string_view name = "Acos";
  static constexpr int cost = 24;
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::acos(x); }
  static constexpr auto gradient(auto g, auto /*y*/, auto x) { return -g * rsqrt((1 - x) * (1 + x)); }
};

struct Atan : ElementwiseOp {
  static constexpr std::string_view name = "Atan";
  static constexpr int cost = 24;
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::atan(x); }
  static constexpr auto gradient(auto g, auto /*y*/, auto x) { return g / (1 + square(x)); }
};

}  // namespace detail

WEFT_UNARY(tan, Tan)
WEFT_YIELDING_UNARY(asin, weft::apply<detail::Asin>)
WEFT_YIELDING_UNARY(acos, weft::apply<detail::Acos>)
WEFT_YIELDING_UNARY(atan, weft::apply<detail::Atan>)

}  // namespace weft
