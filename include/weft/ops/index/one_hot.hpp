#pragma once

#include <algorithm>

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

namespace detail::inline WEFT_ISA {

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

  static Shape shape(const Attributes& options, Shapes in) {
    if (options.depth < 0) fail<ValueError>(name, ": the depth is ", options.depth);
    Shape result = in[0];
    result.insert(resolve_axis(name, options.axis, result.size() + 1), options.depth);
    return result;
  }

  template <class T>
  static void run(const Attributes& options, Operands in, const Strided& result) {
    const Scratch scratch;
    const Index* indices = contiguous(in[0], *scratch).template as<Index>();
    const AroundAxis size(result.shape, resolve_axis(name, options.axis, result.shape.size()));
    const auto on = checked_number<Result>(name, options.on_value);
    std::fill_n(result.as<Result>(), element_count(result.shape),
                checked_number<Result>(name, options.off_value));
    for (Index outer = 0; outer < size.outer; ++outer) {
      for (Index inner = 0; inner < size.inner; ++inner) {
        const Index index = *indices++;
        if (index >= 0 && index < size.length)
          result.as<Result>()[(outer * size.length + index) * size.inner + inner] = on;
      }
    }
  }
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Marks each index on a new axis. As in TensorFlow, an index outside [0, depth) marks nothing.
template <Element T = float, detail::Operand Indices>
constexpr auto one_hot(Indices&& indices, const OneHotOptions& options) {
  return detail::apply_with<detail::OneHot<detail::Canonical<T>>>(detail::Given<OneHotOptions>{options},
                                                                  std::forward<Indices>(indices));
}

}  // namespace WEFT_ISA
}  // namespace weft
