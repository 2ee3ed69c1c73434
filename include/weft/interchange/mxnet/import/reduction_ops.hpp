#pragma once

#include <weft/interchange/mxnet/import/math_ops.hpp>

namespace weft::detail::inline WEFT_ISA::from_mxnet {

/// A power of two that brings doubles up to `largest` to where their squares neither overflow nor vanish.
auto scale_for_squares(auto largest) {
  const auto is_tiny = as_type(largest < 0x1p-400, DType::float64);
  return where(largest > 0x1p400, 0x1p-600, is_tiny * 0x1p600 + (1 - is_tiny));
}

/// No axes mean all of them, even with `exclude`.
inline Dims reduced_axes(const SymbolOpUse& op) {
  const Dims given = op.dims("axis");
  const AxisSet named = resolve_axes(op.node.op, given, op.rank());
  const bool excludes = op.flag("exclude");
  Dims found;
  for (int axis = 0; axis < op.rank(); ++axis) {
    if (given.empty() || named.has(axis) != excludes) found.push_back(axis);
  }
  return found;
}

template <template <Reduced> class Op, class V>
V reduced(const SymbolOpUse& op, V x) {
  const Dims along = reduced_axes(op);
  const V kept = reduce<Op>(x, axes(along), keepdims);
  return op.flag("keepdims") ? kept : squeeze(kept, axes(along));
}

/// In double, where the squares of floats stay in range. Doubles are scaled.
auto euclidean_norm(const auto& op) {
  const auto x = as_type(op[0], DType::float64);
  if (op[0].dtype() != DType::float64 || element_count(op.partial_shape(x)) == 0)
    return sqrt(reduced<Sum>(op, square(x)));
  const auto scale = scale_for_squares((weft::max)(abs(x), axes(reduced_axes(op)), keepdims));
  return sqrt(reduced<Sum>(op, square(x * scale))) / reduced<Max>(op, scale);
}

WEFT_SHARED inline void add_reductions(Converters& table) {
  add<"sum">(table, [](auto& op) { return reduced<Sum>(op, op[0]); });
  add<"mean">(table, [](auto& op) { return reduced<Mean>(op, op[0]); });
  add<"prod">(table, [](auto& op) { return reduced<Prod>(op, op[0]); });
  add<"max">(table, [](auto& op) { return reduced<Max>(op, op[0]); });
  add<"min">(table, [](auto& op) { return reduced<Min>(op, op[0]); });
  add<"argmax">(table, [](auto& op) { return reduced<ArgMax>(op, op[0]); });
  add<"argmin">(table, [](auto& op) { return reduced<ArgMin>(op, op[0]); });
  add<"nansum">(table, [](auto& op) { return reduced<Sum>(op, where(isnan(op[0]), 0, op[0])); });
  add<"norm">(table, [](auto& op) {
    if (op.choice("ord", "2 1") == "2") return euclidean_norm(op);
    const bool widens = op.type("out_dtype", op[0].dtype()) == DType::float64;
    return reduced<Sum>(op, abs(widens ? as_type(op[0], DType::float64) : op[0]));
  });
  add<"_np_cumsum">(table, [](auto& op) {
    const auto x = as_type(op[0], op.type("dtype", op[0].dtype()));
    return op.has("axis") ? cumsum(x, axes(op.axis_of("axis"))) : cumsum(reshape(x, Shape{-1}), axes(0));
  });
  // A mask of the positions is not supported.
  add<"topk">(table, [](auto& op) {
    const std::string_view wanted = op.choice("ret_typ", "indices value both");
    const auto x = op.is_none("axis") ? reshape(op[0], Shape{-1}) : op[0];
    const int axis = op.is_none("axis") ? 0 : op.axis_of("axis", -1);
    const Index count = op.integer("k", 1) > 0 ? op.integer("k", 1) : op.shape_of(x)[axis];
    // Unlike plain negation, this reverses the order of unsigned integers and of the lowest signed one too.
    const auto ordered = [&](auto y) {
      return !op.flag("is_ascend") ? y : is_floating(y.dtype()) ? -y : -y - 1;
    };
    const auto [top, places] = top_k(ordered(x), count, axes(axis));
    const auto values = ordered(top);
    return wanted == "both" ? Values{values, places} : Values{wanted == "value" ? values : places};
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
