#pragma once

#include <weft/interchange/mxnet/import/symbol_op_use.hpp>

// Ops that pick some of an array's elements.
namespace weft::detail::inline WEFT_ISA::from_mxnet {

/// Unlike Python's, these bounds must lie within the axis.
Value part_of(auto x, int axis, Index first, Index last) {
  const Shape shape = SymbolOpUse::partial_shape(x);
  SymbolOpUse::expect(first >= 0 && first <= last && last <= shape[axis], "axis ", axis, " of shape ", shape,
                      " has no part from ", first, " to ", last);
  return sliced_along(x, axis, range(first, last));
}

/// Indices of any type as integers, which `mode` brings within the extent.
auto indices_within(auto given, Index extent, std::string_view mode) {
  const auto indices = as_type(given, DType::int64);
  if (mode == "clip") return clip(indices, 0, extent - 1);
  return mode == "wrap" ? remainder(indices, extent) : indices;
}

WEFT_SHARED inline void add_slicing_ops(Converters& table) {
  add<"slice">(table, [](auto& op) {
    const auto begin = op.items("begin");
    const auto end = op.items("end");
    const auto step = op.items("step");
    op.expect(end.size() == begin.size() && (step.empty() || step.size() == begin.size()),
              "begin, end and step differ in length");
    Slicing by;
    for (std::size_t axis = 0; axis < begin.size(); ++axis)
      by.add(range(begin[axis], end[axis], step.empty() ? 1 : step[axis].value_or(1)));
    return sliced(op[0], by);
  });
  add<"slice_axis">(table, [](auto& op) {
    const int axis = op.axis_of("axis");
    const Index extent = op.extent(0, axis);
    const auto bound = [&](Index given) { return given < 0 ? given + extent : given; };
    return part_of(op[0], axis, bound(op.integer("begin")), bound(op.integer("end", extent)));
  });
  add<"slice_like">(table, [](auto& op) {
    auto x = op[0];
    for (const Index given : op.dims("axes").empty() ? axes_between(0, op.rank()) : op.dims("axes")) {
      const int axis = resolve_axis(op.node.op, given, op.rank());
      x = part_of(x, axis, 0, op.extent(1, axis));
    }
    return x;
  });
  add<"SliceChannel">(table, [](auto& op) {
    const int axis = op.axis_of("axis", 1);
    const Index parts = op.positive("num_outputs");
    const Index size = op.extent(0, axis) / parts;
    op.expect(size > 0 && size * parts == op.extent(0, axis), "axis ", axis, " of shape ",
              op.partial_shape(op[0]), " has no ", parts, " equal parts");
    Values results;
    for (Index part = 0; part < parts; ++part) {
      const auto piece = part_of(op[0], axis, part * size, (part + 1) * size);
      results.push_back(op.flag("squeeze_axis") ? squeeze(piece, axes(axis)) : piece);
    }
    return results;
  });
  add<"reverse">(table, [](auto& op) {
    auto x = op[0];
    for (const Index axis : op.dims("axis"))
      x = sliced_along(x, resolve_axis(op.node.op, axis, op.rank()), range({}, {}, -1));
    return x;
  });
  add<"diag">(table, [](auto& op) {
    const Index offset = op.integer("k", 0);
    op.expect(offset > -(Index{1} << 31) && offset < Index{1} << 31, "k is ", offset);
    const auto named = axes(op.integer("axis1", 0), op.integer("axis2", 1));
    return op.rank() == 1 ? diag(op[0], offset) : diagonal(moveaxis(op[0], named, axis<-2, -1>), offset);
  });
  add<"take">(table, [](auto& op) {
    const int axis = op.axis_of("axis", 0);
    return gather(op[0], indices_within(op[1], op.extent(0, axis), op.choice("mode", "clip wrap raise")),
                  axes(axis));
  });
  add<"Embedding">(table, [](auto& op) {
    const Shape shape{op.positive("input_dim"), op.positive("output_dim")};
    op.expect(op.shape(1) == shape, "the weight has shape ", op.shape(1), ", not ", shape);
    return embedding(op[1], indices_within(op[0], shape[0], "clip"));
  });
  add<"pick">(table, [](auto& op) {
    if (op.is_none("axis")) op.refuse("axis", "a number");
    const int axis = op.axis_of("axis", -1);
    const auto rows = with_axis_moved(op[0], axis, op.rank() - 1);
    Shape shape = op.shape();
    shape.erase(axis);
    const auto labels =
        indices_within(reshape(op[1], shape), op.extent(0, axis), op.choice("mode", "clip wrap"));
    const auto result = weft::apply<PickLabel>(rows, labels);
    return op.flag("keepdims") ? expand_dims(result, axes(axis)) : result;
  });
  add<"one_hot">(table, [](auto& op) {
    const OneHotOptions options{op.positive("depth"), op.number("on_value", 1), op.number("off_value", 0)};
    return one_hot<double>(as_type(op[0], DType::int64), options);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
