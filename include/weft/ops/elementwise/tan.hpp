#pragma once

#include <weft/ops/elementwise/arithmetic.hpp>

namespace weft {
namespace detail {

struct Tan : ElementwiseOp {
  static constexpr std::string_view name = "Tan";
  static constexpr int cost = 32;
  template <class V>
  WEFT_INLINE static V compute(V x) {
    return Math<V>::divide(Math<V>::sin(x), Math<V>::cos(x));
  }
  static constexpr auto gradient(auto g, auto y, auto /*x*/) { return g * (1 + square(y)); }
};

}  // namespace detail

WEFT_UNARY(tan, Tan)

}  // namespace weft
