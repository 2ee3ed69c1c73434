#pragma once

#include <utility>

#include <weft/ops/reduce/cumprod.hpp>
#include <weft/ops/reduce/cumsum.hpp>
#include <weft/ops/reduce/statistics.hpp>

// The Python array API's names for functions that weft has under others.
namespace weft {

#define WEFT_OTHER_NAME(other, function)                               \
  template <detail::ArrayOperand X, class... Options>                  \
  WEFT_INLINE constexpr auto other(X&& x, const Options&... options) { \
    return weft::function(std::forward<X>(x), options...);             \
  }

WEFT_OTHER_NAME(cumulative_prod, cumprod)
WEFT_OTHER_NAME(cumulative_sum, cumsum)
WEFT_OTHER_NAME(permute_dims, transpose)
WEFT_OTHER_NAME(var, variance)

#undef WEFT_OTHER_NAME

template <detail::ArrayOperand X>
WEFT_INLINE constexpr auto permute_dims(X&& x, const Dims& order) {
  return weft::transpose(std::forward<X>(x), order);
}

template <Element To, detail::ArrayOperand X>
WEFT_INLINE constexpr auto astype(X&& x) {
  return weft::cast<To>(std::forward<X>(x));
}

}  // namespace weft
