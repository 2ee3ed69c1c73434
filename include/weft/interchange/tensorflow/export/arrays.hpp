#pragma once

#include <numbers>
#include <string>

#include <weft/interchange/tensorflow/export/writer.hpp>

// TensorFlow's spelling of weft's elementwise ops, reductions and views.
namespace weft::detail::inline WEFT_ISA::tensorflow {

WEFT_SHARED inline Written listed_axes(const Writer& w) {
  const auto along = w.attributes<Axes>();
  if (!along.all) return w.integers(along.axis);
  return w.bare("Range", {w.integer(0), w.op("Rank", {w.in[0]}, {}, DType::int32), w.integer(1)}, {},
                DType::int32);
}

/// The order that swaps a selection's axis with the last, and back.
inline Dims selected_axis_last(const Writer& w) {
  Dims order;
  while (order.size() < w.shape(0).size()) order.push_back(order.size());
  std::swap(order[resolve_axis(w.node.op, w.axis(), order.size())], order[order.size() - 1]);
  return order;
}

WEFT_SHARED inline void add_array_exporters(Exporters& table) {
  // The ops that have the same name there.
  table.add(
      "Sub Mul DivNoNan FloorMod Neg Square Minimum Maximum Abs Sign Floor Ceil Round Sqrt Rsqrt Exp Expm1 "
      "Log Log1p Pow Sin Cos Tan Atan2 Tanh Erf Erfc Relu Sigmoid Softplus Equal NotEqual Less LessEqual "
      "Greater GreaterEqual IsNan Identity StopGradient PreventGradient",
      [](const Writer& w) { return w.op(w.node.op, w.in, {}, w.node.dtype); });
  table.add("LogicalAnd LogicalOr LogicalNot",
            [](const Writer& w) { return w.bare(w.node.op, w.in, {}, DType::boolean); });
  table.add("Add", [](const Writer& w) { return w.op("AddV2", w.in); });
  table.add("Div", [](const Writer& w) {
    return w.op(is_floating(w.node.dtype) ? "RealDiv" : "TruncateDiv", w.in);
  });
  table.add("LogicalXor", [](const Writer& w) { return w.op("NotEqual", w.in); });
  table.add("Where", [](const Writer& w) {
    return w.op("SelectV2", w.in, {{"T", type_attr(w.node.dtype)}}, w.node.dtype);
  });
  table.add("Clip",
            [](const Writer& w) { return w.op("Minimum", {w.op("Maximum", {w.in[0], w.in[1]}), w.in[2]}); });
  table.add("Cast", [](const Writer& w) { return w.cast(w.in[0], w.node.dtype); });
  table.add("StraightThrough", [](const Writer& w) { return w.in[1]; });
  table.add("Gelu", [](const Writer& w) {
    const Written twice = w.op("Erfc", {w.times(w.in[0], -std::numbers::sqrt2 / 2)});
    return w.op("Mul", {w.times(w.in[0], 0.5), twice});
  });
  table.add("TanhSlope", [](const Writer& w) {
    const Written rising = w.times(w.op("Sigmoid", {w.times(w.in[0], 2)}), 4);
    return w.op("Mul", {rising, w.op("Sigmoid", {w.times(w.in[0], -2)})});
  });
  table.add("BinaryCrossEntropyWithLogits", [](const Writer& w) {
    const Written no =
        w.op("Mul", {w.op("Sub", {w.number(w.node.dtype, 1), w.in[1]}), w.op("Softplus", {w.in[0]})});
    return w.op("AddV2", {no, w.op("Mul", {w.in[1], w.op("Softplus", {w.op("Neg", {w.in[0]})})})});
  });
  table.add("BinaryCrossEntropy", [](const Writer& w) {
    const Written floor = w.number(w.node.dtype, -100);
    const Written yes = w.op("Maximum", {w.op("Log", {w.in[0]}), floor});
    const Written no = w.op("Maximum", {w.op("Log1p", {w.op("Neg", {w.in[0]})}), floor});
    return w.op("Sub", {w.op("Mul", {w.op("Sub", {w.in[1], w.number(w.node.dtype, 1)}), no}),
                        w.op("Mul", {w.in[1], yes})});
  });
  table.add("BroadcastLike", [](const Writer& w) {
    return w.op("BroadcastTo", {w.in[0], w.op("BroadcastArgs", {w.shape_of(w.in[0]), w.shape_of(w.in[1])})});
  });

  table.add("Sum Mean Prod Max Min", [](const Writer& w) {
    return w.op(w.node.op, {w.in[0], listed_axes(w)}, {{"keep_dims", {.b = w.node.info->keeps_axes}}});
  });
  table.add("ProdGradient", [](const Writer& w) {
    const auto over_axes = [&](const char* kind, const Written& x) {
      return w.op(kind, {x, listed_axes(w)}, {{"keep_dims", {.b = true}}});
    };
    const auto equal = [&](const Written& a, const Written& b) {
      return w.cast(w.op("Equal", {a, b}, {}, DType::boolean), w.node.dtype);
    };
    const Written is_zero = equal(w.in[0], w.number(w.node.dtype, 0));
    const Written nonzero = w.op("AddV2", {w.in[0], is_zero});
    return w.op("Mul", {equal(over_axes("Sum", is_zero), is_zero),
                        w.op("RealDiv", {over_axes("Prod", nonzero), nonzero})});
  });
  table.add("All Any", [](const Writer& w) {
    return w.bare(w.node.op, {w.cast(w.in[0], DType::boolean), listed_axes(w)},
                  {{"keep_dims", {.b = w.node.info->keeps_axes}}}, DType::boolean);
  });
  table.add("ArgMax ArgMin", [](const Writer& w) {
    const auto along = w.attributes<Axes>();
    if (!along.all && along.axis.size() != 1) w.refuse("has no counterpart over several axes");
    const Index axis = along.all ? 0 : along.axis[0];
    Written found =
        w.op(w.node.op, {along.all ? w.reshape(w.in[0], {-1}) : w.in[0], w.integer(axis)}, {}, DType::int64);
    if (!w.node.info->keeps_axes) return found;
    return along.all ? w.reshape(found, Dims::filled(w.shape(0).size(), 1)) : w.expand(found, axis);
  });
  table.add("Count", [](const Writer& w) {
    Axes along = w.attributes<Axes>();
    if (along.all) return w.cast(w.op("Size", w.in, {}, DType::int32), w.node.dtype);
    for (Index& axis : along.axis) axis = axis < 0 ? axis + w.shape(0).size() : axis;
    return w.cast(w.op("Prod", {w.gather(w.shape_of(w.in[0]), w.integers(along.axis), 0), w.integer(0)}),
                  w.node.dtype);
  });
  table.add("SumLike", [](const Writer& w) {
    const Written like = w.shape_of(w.in[1]);
    return w.op("Reshape",
                {w.op("Sum", {w.in[0], w.op("BroadcastGradientArgs", {like, w.shape_of(w.in[0])})}), like});
  });
  table.add("Cumsum", [](const Writer& w) {
    const auto scan = w.attributes<Scanning>();
    return w.op("Cumsum", {w.in[0], w.integer(scan.axis[0])},
                {{"exclusive", {.b = scan.exclusive}}, {"reverse", {.b = scan.reverse}}});
  });
  table.add("TopIndices", [](const Writer& w) {
    const Dims order = selected_axis_last(w);
    const Written top =
        w.op("TopKV2", {w.transpose(w.in[0], order), w.integer(w.attributes<Selection>().number)});
    return w.cast(w.transpose(w.result(top, 1, DType::int32), order), DType::int64);
  });
  table.add("TakeAlong", [](const Writer& w) {
    const Dims order = selected_axis_last(w);
    return w.transpose(w.gather(w.transpose(w.in[0], order), w.transpose(w.in[1], order), order.size() - 1,
                                order.size() - 1),
                       order);
  });
  table.add("PickLabel", [](const Writer& w) {
    const int rows = w.operand(0).shape || !w.operand(1).shape ? w.shape(0).size() - 1 : w.shape(1).size();
    const bool is_column = w.operand(1).shape && w.shape(1).size() > rows;
    return w.gather(w.in[0], is_column ? w.squeeze(w.in[1], {rows}) : w.in[1], rows, rows);
  });

  table.add("Reshape", [](const Writer& w) {
    const Dims shape = w.attributes<Reshape::Attributes>().shape;
    if (std::ranges::count(shape, same_extent) == 0) return w.reshape(w.in[0], shape);
    std::vector<Written> extents;
    for (int axis = 0; axis < shape.size(); ++axis)
      extents.push_back(shape[axis] == same_extent ? w.expand(w.extent(w.in[0], axis), 0)
                                                   : w.integers({shape[axis]}));
    return w.op("Reshape", {w.in[0], w.concat(extents, 0)});
  });
  table.add("JoinGroups PartGroups",
            [](const Writer& w) { return w.reshape(w.in[0], w.shape_to_reshape_to()); });
  table.add("ReshapeLike", [](const Writer& w) { return w.op("Reshape", {w.in[0], w.shape_of(w.in[1])}); });
  table.add("Flatten", [](const Writer& w) {
    if (w.node.shape && (*w.node.shape)[1] > 0) return w.reshape(w.in[0], {-1, (*w.node.shape)[1]});
    return w.op("Reshape",
                {w.in[0], w.concat({w.slice(w.shape_of(w.in[0]), {{0}, {1}, {1}}), w.integers({-1})}, 0)});
  });
  table.add("Squeeze", [](const Writer& w) {
    const auto along = w.attributes<Axes>();
    return along.all ? w.reshape(w.in[0], {}) : w.squeeze(w.in[0], along.axis);
  });
  table.add("ExpandDims", [](const Writer& w) {
    const Dims added = w.attributes<Axes>().axis;
    if (added.size() == 1) return w.expand(w.in[0], added[0]);
    const int rank = w.shape(0).size() + added.size();
    Written x = w.in[0];
    for (int axis = 0; axis < rank; ++axis)
      x = resolve_axes(w.node.op, added, rank).has(axis) ? w.expand(x, axis) : x;
    return x;
  });
  table.add("Transpose", [](const Writer& w) {
    Dims order = w.attributes<Permutation>().axes;
    for (Index& axis : order) axis += axis < 0 ? order.size() : 0;
    for (int axis = order.empty() ? w.shape(0).size() : 0; axis > 0;) order.push_back(--axis);
    return w.transpose(w.in[0], order);
  });
  table.add("Slice", [](const Writer& w) { return w.slice(w.in[0], w.attributes<Slicing>()); });
  table.add("Split", [](const Writer& w) {
    const auto by = w.attributes<Splitting>();
    const Written axis = w.integer(by.axis[0]);
    Writer::Attrs attrs{{"num_split", {.i = by.parts}}, {"T", type_attr(w.node.dtype)}};
    if (!by.sizes.empty()) attrs["Tlen"] = type_attr(DType::int32);
    const Written parts = by.sizes.empty() ? w.op("Split", {axis, w.in[0]}, attrs)
                                           : w.op("SplitV", {w.in[0], w.integers(by.sizes), axis}, attrs);
    return w.result(parts, std::stoi(w.node.attributes.at("part")), w.node.dtype);
  });
  table.add("Gather", [](const Writer& w) { return w.gather(w.in[0], w.in[1], w.axis()); });
  table.add("Tile", [](const Writer& w) {
    Dims counts = w.attributes<Repeats>().reps;
    Written x = w.in[0];
    for (int rank = w.shape(0).size(); rank < counts.size(); ++rank) x = w.expand(x, 0);
    while (counts.size() < w.shape(0).size()) counts.insert(0, 1);
    return w.op("Tile", {x, w.integers(counts)});
  });
  table.add("OneHot", [](const Writer& w) {
    const auto hot = w.attributes<OneHotOptions>();
    const DType dtype = w.node.dtype;
    const Index axis = hot.axis >= -1 ? hot.axis : hot.axis + w.shape(0).size() + 1;
    return w.op(
        "OneHot",
        {w.in[0], w.integer(hot.depth), w.number(dtype, hot.on_value), w.number(dtype, hot.off_value)},
        {{"T", type_attr(dtype)}, {"axis", {.i = axis}}}, dtype);
  });
  table.add("PlaceholderWithDefault", [](const Writer& w) {
    return w.bare("PlaceholderWithDefault", w.in,
                  {{"dtype", type_attr(w.node.dtype)}, {"shape", {.shape = to_shape_proto(*w.node.shape)}}},
                  w.node.dtype);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
