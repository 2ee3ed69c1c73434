#pragma once

#include <weft/ops/array_op.hpp>

namespace weft {

struct OneHotOptions {
  Index depth{};
  double on_value = 1;
  double off_value = 0;
  int axis = -1;  ///< Where the new axis goes.

  static constexpr void fields(auto& self, auto&& field) {
    field("depth", self.depth);
    field("on_value", self.on_value);
    field("off_value", self.off_value);
    field("axis", self.axis);
  }
};

namespace detail {

template <class Result>
struct OneHot : ArrayOp {
  static constexpr std::string_view name = "OneHot";
  using Attributes = OneHotOptions;
  static constexpr bool may_throw = true;
  static constexpr int variant = static_cast<int>(dtype_of<Result>);
  static constexpr Role role(int /*operand*/) { return Role::index; }
  static constexpr DType operand_type(DType /*given*/) { return DType::int64; }
  static constexpr DType result_type(DType /*operand*/) { return dtype_of<Result>; }
  static constexpr int rank(const Attributes& /*options*/, Ranks in) {
    return in[0] == dynamic ? dynamic : in[0] + 1;
  }

  static constexpr Shape shape(const Attributes& options, Shapes in) {
    if (options.depth < 0) fail<ValueError>(name, ": the depth is ", options.depth);
    Shape result = in[0];
    result.insert(resolve_axis(name, options.axis, result.size() + 1), options.depth);
    return result;
  }
};

}  // namespace detail

/// Marks each index on a new axis. As in TensorFlow, an index outside [0, depth) marks nothing.
template <Element T = float, detail::Operand Indices>
WEFT_INLINE constexpr auto one_hot(Indices&& indices, const OneHotOptions& options) {
  return detail::apply_with<detail::OneHot<detail::Canonical<T>>>(detail::Given<OneHotOptions>{options},
                                                                  std::forward<Indices>(indices));
}

}  // namespace weft
