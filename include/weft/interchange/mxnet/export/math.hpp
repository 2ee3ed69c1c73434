#pragma once

#include <algorithm>
#include <numbers>
#include <string>

#include <weft/interchange/mxnet/export/symbol_builder.hpp>

// Elementwise ops and reductions. `W` is SymbolBuilder: a parameter so that only a program that exports
// compiles these.
namespace weft::detail::inline WEFT_ISA::to_mxnet {

inline const Counterpart& counterpart_of(const NodeRecord& node) {
  return *std::ranges::find(mxnet_counterparts, node.op, &Counterpart::op);
}

/// The ops that take a number on the right, and on the left.
struct ScalarForms {
  std::string_view op;
  const char* right;
  const char* left;
};

inline constexpr ScalarForms scalar_forms[]{{"Add", "_plus_scalar", "_plus_scalar"},
                                            {"Sub", "_minus_scalar", "_rminus_scalar"},
                                            {"Mul", "_mul_scalar", "_mul_scalar"},
                                            {"Div", "_div_scalar", "_rdiv_scalar"},
                                            {"Pow", "_power_scalar", "_rpower_scalar"},
                                            {"Minimum", "_minimum_scalar", "_minimum_scalar"},
                                            {"Maximum", "_maximum_scalar", "_maximum_scalar"}};

Written write_counterpart(const auto& w) {
  for (const ScalarForms& forms : scalar_forms) {
    if (forms.op != w.node.op) continue;
    if (const auto number = w.number_in(w.operand(1))) return w.with_scalar(forms.right, w[0], *number);
    if (const auto number = w.number_in(w.operand(0))) return w.with_scalar(forms.left, w[1], *number);
  }
  const Counterpart& counterpart = counterpart_of(w.node);
  if (counterpart.act_type.empty()) return w.op(std::string(counterpart.mxnet_op), w.inputs());
  if (!is_floating(w.node.dtype)) return w.op("relu", {w[0]});
  return w.op("Activation", {w[0]}, {{"act_type", std::string(counterpart.act_type)}});
}

template <class W>
void add_elementwise_exporters(Exporters& table) {
  for (std::string_view ops =
           "Add Sub Mul Div Pow Minimum Maximum Equal NotEqual Less LessEqual Greater GreaterEqual "
           "LogicalAnd LogicalOr LogicalXor LogicalNot Neg Square Abs Sign Floor Ceil Sqrt Rsqrt Exp Expm1 "
           "Log Log1p Sin Cos Tan Erf Atan2 Relu Sigmoid Tanh Softplus StopGradient";
       !ops.empty();)
    table[take_until(ops, " ")] = [](const W& w) { return write_counterpart(w); };
  for (const char* op : {"Identity", "PreventGradient", "PlaceholderWithDefault"})
    table[op] = [](const W& w) { return w[0]; };
  table["Cast"] = [](const W& w) {
    return w.node.dtype == DType::boolean ? w.with_scalar("_not_equal_scalar", w[0], 0) : w[0];
  };
  // MXNet's remainder by zero is 0, which the division makes a NaN.
  table["FloorMod"] = [](const W& w) {
    return w.op("broadcast_div",
                {w.op("broadcast_mod", w.inputs()), w.with_scalar("_not_equal_scalar", w[1], 0)});
  };
  table["RoundNarrow"] = [](const W& w) {
    const bool is_bfloat16 = w.template attributes<RoundNarrow::Attributes>().is_bfloat16;
    return w.cast(w[0], is_bfloat16 ? DType::bfloat16 : DType::float16);
  };
  table["IsNan"] = [](const W& w) { return w.op("_not_equal", {w[0], w[0]}); };
  table["Where"] = [](const W& w) { return w.where(w[0], w[1], w[2]); };
  table["BroadcastLike"] = [](const W& w) { return w.spread(w[0], {w[1]}); };
  table["DivNoNan"] = [](const W& w) {
    const Written divisor = w.op("elemwise_add", {w[1], w.with_scalar("_equal_scalar", w[1], 0)});
    return w.where(w[1], w.op("broadcast_div", {w[0], divisor}), w.op("zeros_like", {w[1]}));
  };
  table["Clip"] = [](const W& w) {
    const auto low = w.number_in(w.operand(1));
    const auto high = w.number_in(w.operand(2));
    if (low && high && *low <= *high && w.node.dtype == DType::float32)
      return w.op("clip", {w[0]}, {{"a_min", spell(*low)}, {"a_max", spell(*high)}});
    return w.op("broadcast_minimum", {w.op("broadcast_maximum", {w[0], w[1]}), w[2]});
  };
  // MXNet's `rint` rounds halves down.
  table["Round"] = [](const W& w) {
    if (!is_floating(w.node.dtype)) return w[0];
    const Written down = w.op("rint", {w[0]});
    const Written is_half = w.with_scalar("_equal_scalar", w.op("elemwise_sub", {w[0], down}), 0.5);
    return w.op("where",
                {is_half, w.op("elemwise_add", {down, w.with_scalar("_mod_scalar", down, 2)}), down});
  };
  // MXNet has no erfc.
  table["Erfc"] = [](const W& w) { return w.with_scalar("_rminus_scalar", w.op("erf", {w[0]}), 1); };
  table["Gelu"] = [](const W& w) {
    const Written erf = w.op("erf", {w.times(w[0], std::numbers::sqrt2 / 2)});
    return w.op("elemwise_mul", {w.times(w[0], 0.5), w.with_scalar("_plus_scalar", erf, 1)});
  };
  table["TanhSlope"] = [](const W& w) {
    const Written rising = w.times(w.op("sigmoid", {w.times(w[0], 2)}), 4);
    return w.op("elemwise_mul", {rising, w.op("sigmoid", {w.times(w[0], -2)})});
  };
  table["BinaryCrossEntropyWithLogits"] = [](const W& w) {
    const auto softplus = [&](Written x) { return w.op("Activation", {x}, {{"act_type", "softrelu"}}); };
    return w.op("broadcast_add",
                {w.op("broadcast_mul", {w.with_scalar("_rminus_scalar", w[1], 1), softplus(w[0])}),
                 w.op("broadcast_mul", {w[1], softplus(w.op("negative", {w[0]}))})});
  };
  table["BinaryCrossEntropy"] = [](const W& w) {
    const Written log_yes = w.with_scalar("_maximum_scalar", w.op("log", {w[0]}), -100);
    const Written log_no = w.with_scalar("_maximum_scalar", w.op("log1p", {w.op("negative", {w[0]})}), -100);
    return w.op("broadcast_sub", {w.op("broadcast_mul", {w.with_scalar("_minus_scalar", w[1], 1), log_no}),
                                  w.op("broadcast_mul", {w[1], log_yes})});
  };
}

Written write_reduction(const auto& w, const std::string& kind, Written x) {
  const auto along = w.template attributes<Axes>();
  if (!along.all && along.axis.empty()) return x;
  return w.op(kind, {x}, {{"axis", text(along.axis)}, {"keepdims", spell(w.node.info->keeps_axes)}});
}

/// MXNet counts in the data's type, and along one axis or all.
Written write_search(const auto& w) {
  const auto along = w.template attributes<Axes>();
  if (!along.all && along.axis.size() != 1)
    w.refuse("has no counterpart in MXNet over the axes ", along.axis);
  const std::string kind(counterpart_of(w.node).mxnet_op);
  const Written x = is_floating(w[0].dtype) ? w[0] : w.cast(w[0], DType::float64);
  if (!along.all)
    return w.op(kind, {x}, {{"axis", spell(along.axis[0])}, {"keepdims", spell(w.node.info->keeps_axes)}});
  const Written found = w.op(kind, {w.reshape(x, {-1})}, {{"axis", "0"}});
  return w.node.info->keeps_axes ? w.reshape(found, Dims::filled(w.shape().size(), 1)) : found;
}

template <class W>
void add_reduction_exporters(Exporters& table) {
  for (const char* op : {"Sum", "Mean", "Prod", "Max", "Min"})
    table[op] = [](const W& w) {
      return write_reduction(w, std::string(counterpart_of(w.node).mxnet_op), w[0]);
    };
  table["ProdGradient"] = [](const W& w) {
    const auto along = w.template attributes<Axes>();
    if (!along.all && along.axis.empty()) return w.op("ones_like", {w[0]});
    const auto over_axes = [&](const char* kind, Written x) {
      return w.op(kind, {x}, {{"axis", text(along.axis)}, {"keepdims", "True"}});
    };
    const Written is_zero = w.with_scalar("_equal_scalar", w[0], 0);
    const Written nonzero = w.op("elemwise_add", {w[0], is_zero});
    return w.op("elemwise_mul", {w.op("broadcast_equal", {over_axes("sum", is_zero), is_zero}),
                                 w.op("broadcast_div", {over_axes("prod", nonzero), nonzero})});
  };
  table["All"] = [](const W& w) { return write_reduction(w, "min", w[0]); };
  table["Any"] = [](const W& w) { return write_reduction(w, "max", w[0]); };
  table["ArgMax"] = table["ArgMin"] = [](const W& w) { return write_search(w); };
  table["Count"] = [](const W& w) {
    const auto along = w.template attributes<Axes>();
    const Written ones = w.op("ones_like", {w.cast(w[0], DType::float64)});
    return w.op(
        "max", {!along.all && along.axis.empty() ? ones : w.op("sum", {ones}, {{"axis", text(along.axis)}})});
  };
  table["SumLike"] = [](const W& w) {
    const Shape shapes[]{w.shape(0), w.known_shape(1)};
    const AxisSet summed = SumLike::reduced_axes({}, shapes);
    Dims along;
    for (int axis = 0; axis < shapes[0].size(); ++axis) {
      if (summed.has(axis)) along.push_back(axis);
    }
    return along.empty() ? w[0] : w.reshape(w.op("sum", {w[0]}, {{"axis", text(along)}}), shapes[1]);
  };
  table["Cumsum"] = table["CumsumGradient"] = [](const W& w) {
    const auto scan = w.template attributes<Scanning>();
    const int axis = resolve_axis(w.node.op, scan.axis[0], w.shape().size());
    const auto turned = [&](Written x) {
      return scan.reverse == (w.node.op == "Cumsum") ? w.op("reverse", {x}, {{"axis", spell(axis)}}) : x;
    };
    const Written totals = w.op("_np_cumsum", {turned(w[0])}, {{"axis", spell(axis)}});
    return turned(scan.exclusive ? w.part(w.pad_axis(totals, axis, 1, 0, 0), axis, 0, -1) : totals);
  };
}

}  // namespace weft::detail::inline WEFT_ISA::to_mxnet
