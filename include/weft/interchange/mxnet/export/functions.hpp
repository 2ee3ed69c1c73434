#pragma once

#include <numbers>

#include <weft/interchange/mxnet/export/writer.hpp>

// The elementwise functions that MXNet has only in parts, or under other terms.
namespace weft::detail::inline WEFT_ISA::to_mxnet {

/// Only the reciprocal tells -0 from 0.
WEFT_SHARED inline Written write_sign_bit(const Writer& w, Written x) {
  const auto is_negative = [&](Written y) { return w.with_scalar("_lesser_scalar", y, 0); };
  if (!is_floating(x.dtype)) return is_negative(x);
  return w.op("broadcast_logical_or", {is_negative(x), is_negative(w.op("reciprocal", {x}))});
}

WEFT_SHARED inline void add_function_exporters(Exporters& table) {
  table.add("Exp2", [](const Writer& w) { return w.with_scalar("_rpower_scalar", w.in[0], 2); });
  table.add("Silu", [](const Writer& w) { return w.op("elemwise_mul", {w.in[0], w.op("sigmoid", w.in)}); });
  table.add("Xlogy", [](const Writer& w) {
    const Written is_number = w.op("_equal", {w.in[1], w.in[1]});
    const Written vanishes =
        w.op("broadcast_logical_and", {w.with_scalar("_equal_scalar", w.in[0], 0), is_number});
    return w.where(vanishes, w.op("zeros_like", {w.in[0]}),
                   w.op("broadcast_mul", {w.in[0], w.op("log", {w.in[1]})}));
  });
  // MXNet has no erfc, so these two work in double, which leaves float's digits down to about 1e-9.
  table.add("Ndtr", [](const Writer& w) {
    const Written erf = w.op("erf", {w.times(w.cast(w.in[0], DType::float64), std::numbers::sqrt2 / 2)});
    return w.times(w.with_scalar("_plus_scalar", erf, 1), 0.5);
  });
  table.add("Ndtri", [](const Writer& w) {
    const Written centred = w.with_scalar("_minus_scalar", w.times(w.cast(w.in[0], DType::float64), 2), 1);
    return w.times(w.op("erfinv", {centred}), std::numbers::sqrt2);
  });

  // x - x is 0 for a finite x, and NaN for any other.
  table.add("IsFinite IsInf", [](const Writer& w) {
    const Written x = w.in[0];
    const Written is_finite = w.with_scalar("_equal_scalar", w.op("elemwise_sub", {x, x}), 0);
    return w.node.op == "IsFinite" ? is_finite : w.op("elemwise_sub", {w.op("_equal", {x, x}), is_finite});
  });
  table.add("SignBit", [](const Writer& w) { return write_sign_bit(w, w.in[0]); });
  table.add("CopySign", [](const Writer& w) {
    const Written sign = w.with_scalar("_rminus_scalar", w.times(write_sign_bit(w, w.in[1]), 2), 1);
    return w.op("broadcast_mul", {w.op("abs", {w.in[0]}), sign});
  });

  table.add(
      "elu leaky_relu",
      [](const Writer& w) {
        return w.op("LeakyReLU", {w.in[0]},
                    {{"act_type", w.node.op == "elu" ? "elu" : "leaky"},
                     {"slope", spell(*exporting::number_in(w.operand(1)))}});
      },
      exporting::has_literal_slope);
}

}  // namespace weft::detail::inline WEFT_ISA::to_mxnet
