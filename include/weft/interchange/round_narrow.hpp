#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include <weft/core/floats.hpp>
#include <weft/cpu/ops/array_kernel.hpp>
#include <weft/ops/array_op.hpp>

namespace weft::detail::inline WEFT_ISA::importing {

/// Rounds to the nearest float16 or bfloat16, and keeps the type.
struct RoundNarrow : ArrayOp {
  static constexpr std::string_view name = "RoundNarrow";
  static constexpr Types types = Types::floats;
  static constexpr int shape_like = 0;

  struct Attributes {
    bool is_bfloat16{};
    static constexpr void fields(auto& self, auto&& field) { field("bfloat16", self.is_bfloat16); }
  };

  static Shape shape(const Attributes& /*to*/, Shapes in) { return in[0]; }

  static constexpr auto gradient(auto g, auto /*y*/, auto /*x*/) { return g; }
};

template <class V>
V rounded_to_16_bits(V x, bool is_bfloat16) {
  return apply_with<RoundNarrow>(Given<RoundNarrow::Attributes>{{is_bfloat16}}, x);
}

}  // namespace weft::detail::inline WEFT_ISA::importing

namespace weft::detail::inline WEFT_ISA {

template <>
struct ArrayKernel<importing::RoundNarrow> {
  template <class T>
  static void run(const importing::RoundNarrow::Attributes& to, Operands in, const Strided& result) {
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
