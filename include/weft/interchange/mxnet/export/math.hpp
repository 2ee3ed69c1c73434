#pragma once

#include <algorithm>
#include <numbers>
#include <string>

#include <weft/interchange/mxnet/export/writer.hpp>

// MXNet's spelling of weft's elementwise ops and reductions.
namespace weft::detail::inline WEFT_ISA::to_mxnet {

WEFT_SHARED inline Written write_counterpart(const Writer& w) {
  const Counterpart& counterpart = *std::ranges::find(mxnet_counterparts, w.node.op, &Counterpart::op);
  if (!counterpart.number_on_right.empty()) {
    if (const auto number = exporting::number_in(w.operand(1)))
      return w.with_scalar(counterpart.number_on_right, w.in[0], *number);
    if (const auto number = exporting::number_in(w.operand(0)))
      return w.with_scalar(counterpart.number_on_left, w.in[1], *number);
  }
  if (counterpart.act_type.empty()) return w.op(counterpart.mxnet_op, w.in);
  if (!is_floating(w.node.dtype)) return w.op("relu", {w.in[0]});
  return w.op("Activation", {w.in[0]}, {{"act_type", std::string(counterpart.act_type)}});
}

WEFT_SHARED inline Written write_reduction(const Writer& w, std::string_view kind, Written x) {
  const auto along = w.attributes<Axes>();
  if (!along.all && along.axis.empty()) return x;
  return w.op(kind, {x}, {{"axis", text(along.axis)}, {"keepdims", spell(w.node.info->keeps_axes)}});
}

WEFT_SHARED inline void add_math_exporters(Exporters& table) {
  // Later rows replace those of the ops that need more than a new name.
  for (const Counterpart& each : mxnet_counterparts) table.add(each.op, write_counterpart);
  table.add(mxnet_namesakes, [](const Writer& w) { return w.op(lower_case(w.node.op), w.in); });
  table.add("Identity PreventGradient PlaceholderWithDefault", [](const Writer& w) { return w.in[0]; });
  table.add("Cast", [](const Writer& w) {
    return w.node.dtype == DType::boolean ? w.with_scalar("_not_equal_scalar", w.in[0], 0) : w.in[0];
  });
  // MXNet's remainder by zero is 0, which the division makes a NaN.
  table.add("FloorMod", [](const Writer& w) {
    return w.op("broadcast_div",
                {w.op("broadcast_mod", w.in), w.with_scalar("_not_equal_scalar", w.in[1], 0)});
  });
  table.add("IsNan", [](const Writer& w) { return w.op("_not_equal", {w.in[0], w.in[0]}); });
  table.add("Where", [](const Writer& w) { return w.where(w.in[0], w.in[1], w.in[2]); });
  table.add("BroadcastLike", [](const Writer& w) { return w.spread(w.in[0], {w.in[1]}); });
  table.add("DivNoNan", [](const Writer& w) {
    const Written divisor = w.op("elemwise_add", {w.in[1], w.with_scalar("_equal_scalar", w.in[1], 0)});
    return w.where(w.in[1], w.op("broadcast_div", {w.in[0], divisor}), w.op("zeros_like", {w.in[1]}));
  });
  table.add("Clip", [](const Writer& w) {
    const auto low = exporting::number_in(w.operand(1));
    const auto high = exporting::number_in(w.operand(2));
    if (low && high && *low <= *high && w.node.dtype == DType::float32)
      return w.op("clip", {w.in[0]}, {{"a_min", spell(*low)}, {"a_max", spell(*high)}});
    return w.op("broadcast_minimum", {w.op("broadcast_maximum", {w.in[0], w.in[1]}), w.in[2]});
  });
  // MXNet's `rint` rounds halves down.
  table.add("Round", [](const Writer& w) {
    if (!is_floating(w.node.dtype)) return w.in[0];
    const Written down = w.op("rint", {w.in[0]});
    const Written is_half = w.with_scalar("_equal_scalar", w.op("elemwise_sub", {w.in[0], down}), 0.5);
    return w.op("where",
                {is_half, w.op("elemwise_add", {down, w.with_scalar("_mod_scalar", down, 2)}), down});
  });
  // MXNet has no erfc.
  table.add("Erfc",
            [](const Writer& w) { return w.with_scalar("_rminus_scalar", w.op("erf", {w.in[0]}), 1); });
  table.add("Gelu", [](const Writer& w) {
    const Written erf = w.op("erf", {w.times(w.in[0], std::numbers::sqrt2 / 2)});
    return w.op("elemwise_mul", {w.times(w.in[0], 0.5), w.with_scalar("_plus_scalar", erf, 1)});
  });
  table.add("TanhSlope", [](const Writer& w) {
    const Written rising = w.times(w.op("sigmoid", {w.times(w.in[0], 2)}), 4);
    return w.op("elemwise_mul", {rising, w.op("sigmoid", {w.times(w.in[0], -2)})});
  });
  table.add("BinaryCrossEntropyWithLogits", [](const Writer& w) {
    const auto softplus = [&](Written x) { return w.op("Activation", {x}, {{"act_type", "softrelu"}}); };
    return w.op("broadcast_add",
                {w.op("broadcast_mul", {w.with_scalar("_rminus_scalar", w.in[1], 1), softplus(w.in[0])}),
                 w.op("broadcast_mul", {w.in[1], softplus(w.op("negative", {w.in[0]}))})});
  });
  table.add("BinaryCrossEntropy", [](const Writer& w) {
    const Written log_yes = w.with_scalar("_maximum_scalar", w.op("log", {w.in[0]}), -100);
    const Written log_no =
        w.with_scalar("_maximum_scalar", w.op("log1p", {w.op("negative", {w.in[0]})}), -100);
    return w.op("broadcast_sub", {w.op("broadcast_mul", {w.with_scalar("_minus_scalar", w.in[1], 1), log_no}),
                                  w.op("broadcast_mul", {w.in[1], log_yes})});
  });

  table.add("Sum Mean Prod Max Min",
            [](const Writer& w) { return write_reduction(w, lower_case(w.node.op), w.in[0]); });
  table.add("ProdGradient", [](const Writer& w) {
    const auto along = w.attributes<Axes>();
    if (!along.all && along.axis.empty()) return w.op("ones_like", {w.in[0]});
    const auto over_axes = [&](const char* kind, Written x) {
      return w.op(kind, {x}, {{"axis", text(along.axis)}, {"keepdims", "True"}});
    };
    const Written is_zero = w.with_scalar("_equal_scalar", w.in[0], 0);
    const Written nonzero = w.op("elemwise_add", {w.in[0], is_zero});
    return w.op("elemwise_mul", {w.op("broadcast_equal", {over_axes("sum", is_zero), is_zero}),
                                 w.op("broadcast_div", {over_axes("prod", nonzero), nonzero})});
  });
  table.add("All", [](const Writer& w) { return write_reduction(w, "min", w.in[0]); });
  table.add("Any", [](const Writer& w) { return write_reduction(w, "max", w.in[0]); });
  // MXNet's argmax and argmin give indices in the data's type, and search along one axis.
  table.add("ArgMax ArgMin", [](const Writer& w) {
    const auto along = w.attributes<Axes>();
    if (!along.all && along.axis.size() != 1)
      w.refuse("has no counterpart in MXNet over the axes ", along.axis);
    const std::string kind = lower_case(w.node.op);
    const Written x = is_floating(w.in[0].dtype) ? w.in[0] : w.cast(w.in[0], DType::float64);
    if (!along.all)
      return w.op(kind, {x}, {{"axis", spell(along.axis[0])}, {"keepdims", spell(w.node.info->keeps_axes)}});
    const Written found = w.op(kind, {w.reshape(x, {-1})}, {{"axis", "0"}});
    return w.node.info->keeps_axes ? w.reshape(found, Dims::filled(w.shape().size(), 1)) : found;
  });
  table.add("Count", [](const Writer& w) {
    const auto along = w.attributes<Axes>();
    const Written ones = w.op("ones_like", {w.cast(w.in[0], DType::float64)});
    return w.op(
        "max", {!along.all && along.axis.empty() ? ones : w.op("sum", {ones}, {{"axis", text(along.axis)}})});
  });
  table.add("SumLike", [](const Writer& w) {
    const Shape shapes[]{w.shape(0), w.known_shape(1)};
    const AxisSet summed = SumLike::reduced_axes({}, shapes);
    Dims along;
    for (int axis = 0; axis < shapes[0].size(); ++axis) {
      if (summed.has(axis)) along.push_back(axis);
    }
    return along.empty() ? w.in[0] : w.reshape(w.op("sum", {w.in[0]}, {{"axis", text(along)}}), shapes[1]);
  });
  table.add("Cumsum CumsumGradient", [](const Writer& w) {
    const auto scan = w.attributes<Scanning>();
    const int axis = resolve_axis(w.node.op, scan.axis[0], w.shape().size());
    const auto turned = [&](Written x) {
      return scan.reverse == (w.node.op == "Cumsum") ? w.op("reverse", {x}, {{"axis", spell(axis)}}) : x;
    };
    const Written totals = w.op("_np_cumsum", {turned(w.in[0])}, {{"axis", spell(axis)}});
    return turned(scan.exclusive ? w.part(w.pad_axis(totals, axis, 1, 0, 0), axis, 0, -1) : totals);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::to_mxnet
