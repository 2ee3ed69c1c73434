#pragma once

#include <utility>

#include <weft/ops/array_op.hpp>

namespace weft {
namespace detail {

struct RoundNarrow : ArrayOp {
  static constexpr std::string_view name = "RoundNarrow";
  static constexpr Types types = Types::floats;
  static constexpr int shape_like = 0;

  struct Attributes {
    bool is_bfloat16{};
    static constexpr void fields(auto& self, auto&& field) { field("bfloat16", self.is_bfloat16); }
  };

  static constexpr auto gradient(auto g, auto /*y*/, auto /*x*/) { return g; }
};

}  // namespace detail

/// Rounds floats to the nearest `DType::float16` or `DType::bfloat16`, and keeps their type. The gradient
/// passes straight through.
template <detail::ArrayOperand X>
WEFT_INLINE constexpr auto round_to(X&& x, DType narrow) {
  if (narrow != DType::float16 && narrow != DType::bfloat16)
    detail::fail<ValueError>("round_to: the type is ", narrow, ", but must be float16 or bfloat16");
  const detail::Given<detail::RoundNarrow::Attributes> to{{narrow == DType::bfloat16}};
  return detail::apply_with<detail::RoundNarrow>(to, std::forward<X>(x));
}

}  // namespace weft
