#pragma once

#include <algorithm>
#include <numbers>
#include <string>

#include <weft/interchange/tensorflow/export/node_writer.hpp>
#include <weft/io/strings.hpp>

// TensorFlow's spelling of weft's elementwise ops, reductions and views.
namespace weft::detail::inline WEFT_ISA::tensorflow {

template <class W>
void add_elementwise_exporters(Exporters& table) {
  for (std::string_view same =
           "Sub Mul DivNoNan FloorMod Neg Square Minimum Maximum Abs Sign Floor Ceil Round Sqrt Rsqrt Exp "
           "Expm1 Log "
           "Log1p Pow Sin Cos Tan Atan2 Tanh Erf Erfc Relu Sigmoid Softplus Equal NotEqual Less LessEqual "
           "Greater GreaterEqual IsNan Identity StopGradient PreventGradient";
       !same.empty();)
    table[take_until(same, " ")] = [](W& w) { return w.op(std::string(w.node.op), w.in, {}, w.node.dtype); };
  for (const char* same : {"LogicalAnd", "LogicalOr", "LogicalNot"})
    table[same] = [](W& w) { return w.bare(std::string(w.node.op), w.in, {}, DType::boolean); };
  table["Add"] = [](W& w) { return w.op("AddV2", w.in); };
  table["Div"] = [](W& w) { return w.op(is_floating(w.node.dtype) ? "RealDiv" : "TruncateDiv", w.in); };
  table["LogicalXor"] = [](W& w) { return w.op("NotEqual", w.in); };
  table["Where"] = [](W& w) {
    return w.op("SelectV2", w.in, {{"T", type_attr(w.node.dtype)}}, w.node.dtype);
  };
  table["Clip"] = [](W& w) { return w.op("Minimum", {w.op("Maximum", {w.in[0], w.in[1]}), w.in[2]}); };
  table["Cast"] = [](W& w) { return w.cast(w.in[0], w.node.dtype); };
  table["RoundNarrow"] = [](W& w) {
    const bool is_bfloat16 = w.template attributes<RoundNarrow::Attributes>().is_bfloat16;
    return w.cast(w.cast(w.in[0], is_bfloat16 ? DType::bfloat16 : DType::float16), w.node.dtype);
  };
  table["StraightThrough"] = [](W& w) { return w.in[1]; };
  table["Gelu"] = [](W& w) {
    const Written twice = w.op("Erfc", {w.times(w.in[0], -std::numbers::sqrt2 / 2)});
    return w.op("Mul", {w.times(w.in[0], 0.5), twice});
  };
  table["TanhSlope"] = [](W& w) {
    const Written rising = w.times(w.op("Sigmoid", {w.times(w.in[0], 2)}), 4);
    return w.op("Mul", {rising, w.op("Sigmoid", {w.times(w.in[0], -2)})});
  };
  table["BinaryCrossEntropyWithLogits"] = [](W& w) {
    const Written no =
        w.op("Mul", {w.op("Sub", {w.number(w.node.dtype, 1), w.in[1]}), w.op("Softplus", {w.in[0]})});
    return w.op("AddV2", {no, w.op("Mul", {w.in[1], w.op("Softplus", {w.op("Neg", {w.in[0]})})})});
  };
  table["BinaryCrossEntropy"] = [](W& w) {
    const Written floor = w.number(w.node.dtype, -100);
    const Written yes = w.op("Maximum", {w.op("Log", {w.in[0]}), floor});
    const Written no = w.op("Maximum", {w.op("Log1p", {w.op("Neg", {w.in[0]})}), floor});
    return w.op("Sub", {w.op("Mul", {w.op("Sub", {w.in[1], w.number(w.node.dtype, 1)}), no}),
                        w.op("Mul", {w.in[1], yes})});
  };
  table["BroadcastLike"] = [](W& w) {
    return w.op("BroadcastTo", {w.in[0], w.op("BroadcastArgs", {w.shape_of(w.in[0]), w.shape_of(w.in[1])})});
  };
}

template <class W>
Written listed_axes(W& w) {
  const auto along = w.template attributes<Axes>();
  if (!along.all) return w.integers(along.axis);
  return w.bare("Range", {w.integer(0), w.op("Rank", {w.in[0]}, {}, DType::int32), w.integer(1)}, {},
                DType::int32);
}

template <class W>
Written exported_search(W& w) {
  const auto along = w.template attributes<Axes>();
  if (!along.all && along.axis.size() != 1) w.refuse("has no counterpart over several axes");
  const Index axis = along.all ? 0 : along.axis[0];
  Written found = w.op(std::string(w.node.op),
                       {along.all ? w.reshape(w.in[0], {-1}) : w.in[0], w.integer(axis)}, {}, DType::int64);
  if (!w.node.info->keeps_axes) return found;
  return along.all ? w.reshape(found, Dims::filled(w.shape(0).size(), 1)) : w.expand(found, axis);
}

/// The order that swaps a selection's axis with the last, and back.
template <class W>
Dims selected_axis_last(W& w) {
  Dims order;
  while (order.size() < w.shape(0).size()) order.push_back(order.size());
  std::swap(order[resolve_axis(w.node.op, w.template attributes<Selection>().axis[0], order.size())],
            order[order.size() - 1]);
  return order;
}

template <class W>
void add_reduction_exporters(Exporters& table) {
  for (const char* same : {"Sum", "Mean", "Prod", "Max", "Min"}) {
    table[same] = [](W& w) {
      return w.op(std::string(w.node.op), {w.in[0], listed_axes(w)},
                  {{"keep_dims", {.b = w.node.info->keeps_axes}}});
    };
  }
  table["ProdGradient"] = [](W& w) {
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
  };
  table["All"] = table["Any"] = [](W& w) {
    return w.bare(std::string(w.node.op), {w.cast(w.in[0], DType::boolean), listed_axes(w)},
                  {{"keep_dims", {.b = w.node.info->keeps_axes}}}, DType::boolean);
  };
  table["ArgMax"] = table["ArgMin"] = exported_search<W>;
  table["Count"] = [](W& w) {
    Axes along = w.template attributes<Axes>();
    if (along.all) return w.cast(w.op("Size", w.in, {}, DType::int32), w.node.dtype);
    for (Index& axis : along.axis) axis = axis < 0 ? axis + w.shape(0).size() : axis;
    return w.cast(w.op("Prod", {w.gather(w.shape_of(w.in[0]), w.integers(along.axis), 0), w.integer(0)}),
                  w.node.dtype);
  };
  table["SumLike"] = [](W& w) {
    const Written like = w.shape_of(w.in[1]);
    return w.op("Reshape",
                {w.op("Sum", {w.in[0], w.op("BroadcastGradientArgs", {like, w.shape_of(w.in[0])})}), like});
  };
  table["Cumsum"] = [](W& w) {
    const auto scan = w.template attributes<Scanning>();
    return w.op("Cumsum", {w.in[0], w.integer(scan.axis[0])},
                {{"exclusive", {.b = scan.exclusive}}, {"reverse", {.b = scan.reverse}}});
  };
  table["TopIndices"] = [](W& w) {
    const Dims order = selected_axis_last(w);
    const Written top =
        w.op("TopKV2", {w.transpose(w.in[0], order), w.integer(w.template attributes<Selection>().k)});
    return w.cast(w.transpose(w.result(top, 1, DType::int32), order), DType::int64);
  };
  table["TakeAlong"] = [](W& w) {
    const Dims order = selected_axis_last(w);
    return w.transpose(w.gather(w.transpose(w.in[0], order), w.transpose(w.in[1], order), order.size() - 1,
                                order.size() - 1),
                       order);
  };
  table["PickLabel"] = [](W& w) {
    const int rows = w.stated_shape(0) || !w.stated_shape(1) ? w.shape(0).size() - 1 : w.shape(1).size();
    const bool is_column = w.stated_shape(1) && w.shape(1).size() > rows;
    return w.gather(w.in[0], is_column ? w.squeeze(w.in[1], {rows}) : w.in[1], rows, rows);
  };
}

template <class W>
void add_shaping_exporters(Exporters& table) {
  table["Reshape"] = [](W& w) {
    return w.reshape(w.in[0], w.template attributes<Reshape::Attributes>().shape);
  };
  table["ReshapeLike"] = [](W& w) { return w.op("Reshape", {w.in[0], w.shape_of(w.in[1])}); };
  table["Flatten"] = [](W& w) {
    if (w.node.shape && (*w.node.shape)[1] > 0) return w.reshape(w.in[0], {-1, (*w.node.shape)[1]});
    return w.op("Reshape",
                {w.in[0], w.concat({w.slice(w.shape_of(w.in[0]), {{0}, {1}, {1}}), w.integers({-1})}, 0)});
  };
  table["Squeeze"] = [](W& w) {
    const auto along = w.template attributes<Axes>();
    return along.all ? w.reshape(w.in[0], {}) : w.squeeze(w.in[0], along.axis);
  };
  table["ExpandDims"] = [](W& w) {
    const Dims added = w.template attributes<Axes>().axis;
    if (added.size() == 1) return w.expand(w.in[0], added[0]);
    const int rank = w.shape(0).size() + added.size();
    Written x = w.in[0];
    for (int axis = 0; axis < rank; ++axis)
      x = resolve_axes(w.node.op, added, rank).has(axis) ? w.expand(x, axis) : x;
    return x;
  };
  table["AlongAxis"] = [](W& w) {
    const Index axis = w.template attributes<Axes>().axis[0];
    Dims shape = Dims::filled(static_cast<int>((axis < 0 ? 0 : w.shape(1).size()) - axis), 1);
    shape[0] = -1;
    return shape.size() == 1 ? w.in[0] : w.reshape(w.in[0], shape);
  };
  table["Transpose"] = [](W& w) {
    Dims order = w.template attributes<Permutation>().axes;
    for (Index& axis : order) axis += axis < 0 ? order.size() : 0;
    for (int axis = order.empty() ? w.shape(0).size() : 0; axis > 0;) order.push_back(--axis);
    return w.transpose(w.in[0], order);
  };
  table["Slice"] = [](W& w) { return w.slice(w.in[0], w.template attributes<Slicing>()); };
  table["Split"] = [](W& w) {
    const auto by = w.template attributes<Splitting>();
    const Written axis = w.integer(by.axis[0]);
    typename W::Attrs attrs{{"num_split", {.i = by.parts}}, {"T", type_attr(w.node.dtype)}};
    if (!by.sizes.empty()) attrs["Tlen"] = type_attr(DType::int32);
    const Written parts = by.sizes.empty() ? w.op("Split", {axis, w.in[0]}, attrs)
                                           : w.op("SplitV", {w.in[0], w.integers(by.sizes), axis}, attrs);
    return w.result(parts, std::stoi(w.node.attributes.at("part")), w.node.dtype);
  };
  table["Concat"] = [](W& w) { return w.concat(w.in, w.template attributes<Axes>().axis[0]); };
  table["Gather"] = [](W& w) { return w.gather(w.in[0], w.in[1], w.template attributes<Axes>().axis[0]); };
  table["Pad"] = [](W& w) {
    const auto padding = w.template attributes<PadOptions>();
    return w.pad(w.in[0], padding.before, padding.after, padding.value);
  };
  table["Tile"] = [](W& w) {
    Dims counts = w.template attributes<Repeats>().reps;
    Written x = w.in[0];
    for (int rank = w.shape(0).size(); rank < counts.size(); ++rank) x = w.expand(x, 0);
    while (counts.size() < w.shape(0).size()) counts.insert(0, 1);
    return w.op("Tile", {x, w.integers(counts)});
  };
  table["OneHot"] = [](W& w) {
    const auto hot = w.template attributes<OneHotOptions>();
    const DType dtype = w.node.dtype;
    const Index axis = hot.axis >= -1 ? hot.axis : hot.axis + w.shape(0).size() + 1;
    return w.op(
        "OneHot",
        {w.in[0], w.integer(hot.depth), w.number(dtype, hot.on_value), w.number(dtype, hot.off_value)},
        {{"T", type_attr(dtype)}, {"axis", {.i = axis}}}, dtype);
  };
  table["PlaceholderWithDefault"] = [](W& w) {
    return w.bare("PlaceholderWithDefault", w.in,
                  {{"dtype", type_attr(w.node.dtype)}, {"shape", {.shape = to_shape_proto(*w.node.shape)}}},
                  w.node.dtype);
  };
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
