#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include <weft/core/floats.hpp>
#include <weft/cpu/ops/array_kernel.hpp>
#include <weft/ops/elementwise/round_narrow.hpp>

namespace weft::detail::inline WEFT_ISA {

template <>
struct ArrayKernel<RoundNarrow> {
  template <class T>
  static void run(const RoundNarrow::Attributes& to, Operands in, const Strided& result) {
    const int digits = to.is_bfloat16 ? 8 : 11;
    const int top_exponent = to.is_bfloat16 ? 127 : 15;
    copy_array(result, in[0]);
    for (T& x : std::span(result.as<T>(), static_cast<std::size_t>(element_count(result.shape)))) {
      if (!is_finite(x)) continue;
      const int unit = (std::max)(std::ilogb(x), 1 - top_exponent) + 1 - digits;
      x = std::ldexp(std::nearbyint(std::ldexp(x, -unit)), unit);
      if (std::ilogb(x) > top_exponent) x = std::copysign(T{infinity}, x);
    }
  }
};

}  // namespace weft::detail::inline WEFT_ISA
