#pragma once

#include <weft/interchange/onnx/export/writer.hpp>

// ONNX's spelling of weft's arithmetic, comparisons and activations.
namespace weft::detail::onnx_export {

/// ONNX shifts only unsigned integers, and leaves a count that is out of range to the runtime.
WEFT_SHARED inline Term write_shift(const Writer& w) {
  const Term& x = w.in[0];
  const Term count = cast(w.in[1], DType::uint64);
  const Term fits = count < 8 * size_of(x.dtype);
  const auto shifted = [&](const Term& bits) {
    const Term wide = cast(bits, DType::uint64);
    const Term safe = minimum(count, 63);
    return where(fits, cast(w.node.op == "LeftShift" ? wide << safe : wide >> safe, x.dtype), 0);
  };
  const bool copies_sign = w.node.op == "RightShift" && x.dtype < DType::uint8;
  return copies_sign ? where(x < 0, ~shifted(~x), shifted(x)) : shifted(x);
}

/// Runtimes lack Min and Max for 16-bit integers.
inline Term extreme_of(std::string_view op, const Term& a, const Term& b) {
  return size_of(a.dtype) == 2 ? cast(elementwise(op, {widened(a), widened(b)}), a.dtype)
                               : elementwise(op, {a, b});
}

inline Term fmod(const Term& a, const Term& b) { return elementwise("Mod", {a, b}, {{"fmod", 1}}); }

WEFT_SHARED inline void add_elementwise_exporters(Exporters& table) {
  // The ops that have the same name there.
  table.add(
      "Add Sub Mul Abs Sign Sqrt Exp Log Pow Sin Cos Tanh Sigmoid Equal Less Greater BitwiseAnd BitwiseOr "
      "BitwiseXor",
      [](const Writer& w) { return w.as(w.node.op, w.in); });
  table.add("LessEqual", [](const Writer& w) { return w.in[0] <= w.in[1]; });
  table.add("GreaterEqual", [](const Writer& w) { return w.in[0] >= w.in[1]; });
  table.add("NotEqual", [](const Writer& w) { return !equal(w.in[0], w.in[1]); });
  table.add("LogicalAnd LogicalOr LogicalXor LogicalNot",
            [](const Writer& w) { return w.as(w.node.op.substr(std::size("Logical") - 1), w.in); });
  table.add("Invert", [](const Writer& w) { return ~w.in[0]; });
  table.add("LeftShift RightShift", write_shift);
  table.add("Neg", [](const Writer& w) { return -w.in[0]; });
  table.add("Square", [](const Writer& w) { return w.in[0] * w.in[0]; });
  table.add("Div", [](const Writer& w) {
    const NodeRecord& divisor = w.operand(1);
    const bool is_safe = is_floating(w.node.dtype) ||
                         (divisor.info->kind == Kind::constant && divisor.literal.as<double>() != 0);
    return is_safe ? w.as("Div", w.in) : quotient_or_zero(w.in[0], w.in[1]);
  });
  table.add("DivNoNan", [](const Writer& w) { return quotient_or_zero(w.in[0], w.in[1]); });
  table.add("FloorMod", [](const Writer& w) {
    const Term rest = fmod(w.in[0], w.in[1]);
    return where(sign(rest) * sign(w.in[1]) < 0, rest + w.in[1], rest);
  });
  table.add("fmod", [](const Writer& w) { return fmod(w.in[0], cast(w.in[1], w.node.dtype)); }, keeps_floats);
  table.add("Floor Ceil Round",
            [](const Writer& w) { return is_floating(w.node.dtype) ? w.as(w.node.op, w.in) : w.in[0]; });
  table.add("Trunc", [](const Writer& w) {
    if (!is_floating(w.node.dtype)) return w.in[0];
    return where(w.in[0] < 0, elementwise("Ceil", w.in), elementwise("Floor", w.in));
  });
  table.add("Minimum Maximum",
            [](const Writer& w) { return extreme_of(w.node.op.substr(0, 3), w.in[0], w.in[1]); });
  table.add("Clip", [](const Writer& w) {
    if (is_floating(w.node.dtype) && w.in[1].rank() + w.in[2].rank() == 0) return w.as("Clip", w.in);
    return extreme_of("Min", extreme_of("Max", w.in[0], w.in[1]), w.in[2]);
  });
  table.add("IsNan IsInf IsFinite", [](const Writer& w) {
    const Term x = is_floating(w.in[0].dtype) ? w.in[0] : cast(w.in[0], DType::float32);
    return w.node.op == "IsNan" ? is_nan(x) : w.node.op == "IsInf" ? is_inf(x) : !(is_nan(x) | is_inf(x));
  });
  table.add("Where", [](const Writer& w) { return where(cast(w.in[0], DType::boolean), w.in[1], w.in[2]); });
  table.add("Cast", [](const Writer& w) { return cast(w.in[0], w.node.dtype); });
  table.add("Identity StopGradient PreventGradient PlaceholderWithDefault GivenGradient AsPseudoInverse",
            [](const Writer& w) { return w.in[0]; });
  table.add("StraightThrough", [](const Writer& w) { return expand_like(w.in[1], w.in[0]); });

  table.add("Relu", [](const Writer& w) {
    return is_floating(w.node.dtype) ? w.as("Relu", w.in)
                                     : extreme_of("Max", w.in[0], number_like(w.in[0], 0));
  });
  table.add(
      "elu leaky_relu",
      [](const Writer& w) {
        const auto alpha = static_cast<float>(*exporting::number_in(w.operand(1)));
        return w.as(w.node.op == "elu" ? "Elu" : "LeakyRelu", {w.in[0]}, {{"alpha", alpha}});
      },
      [](const GraphBuilder& graph, int node, const List<int>& readers) {
        return keeps_floats(graph, node, readers) && exporting::has_literal_slope(graph, node, readers);
      });
}

}  // namespace weft::detail::onnx_export
