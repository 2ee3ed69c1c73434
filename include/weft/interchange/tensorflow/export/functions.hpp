#pragma once

#include <numbers>
#include <string_view>
#include <vector>

#include <weft/core/floats.hpp>
#include <weft/interchange/tensorflow/export/writer.hpp>

// TensorFlow's spelling of the special functions, and of the ops on the bits of floats and integers.
namespace weft::detail::inline WEFT_ISA::tensorflow {

/// Shorthands for the formulas of the ops that TensorFlow has only in parts.
struct Formulas {
  const Writer& w;

  /// An op of `x` and a number of the same type.
  Written with(std::string_view kind, const Written& x, double number) const {
    return w.op(kind, {x, w.number(x.dtype, number)});
  }
  Written test(std::string_view kind, const std::vector<Written>& operands) const {
    return w.op(kind, operands, {}, DType::boolean);
  }
  Written is_below(const Written& x, double limit) const {
    return test("Less", {x, w.number(x.dtype, limit)});
  }
  Written either(const Written& a, const Written& b) const {
    return w.bare("LogicalOr", {a, b}, {}, DType::boolean);
  }
  Written where(const Written& condition, const Written& a, const Written& b) const {
    return w.op("SelectV2", {condition, a, b}, {{"T", type_attr(a.dtype)}}, a.dtype);
  }

  /// Only the reciprocal tells -0 from 0.
  Written sign_bit(const Written& given) const {
    const Written x = floating(given);
    return either(is_below(x, 0), is_below(w.op("Reciprocal", {x}), 0));
  }
  Written floating(const Written& x) const { return is_floating(x.dtype) ? x : w.cast(x, DType::float32); }

  Written ndtr(const Written& x) const {
    return w.times(w.op("Erfc", {w.times(x, -std::numbers::sqrt2 / 2)}), 0.5);
  }

  /// Below this `ndtr` nears the end of a float's range, and `far_slope` has all the digits of a double.
  static constexpr double far_tail = -12;

  /// The density over `ndtr`, by Laplace's continued fraction.
  Written far_slope(const Written& x) const {
    Written fraction = w.op("Neg", {x});
    for (int level = 12; level > 0; --level)
      fraction = w.op("Sub", {w.op("RealDiv", {w.number(x.dtype, level), fraction}), x});
    return fraction;
  }
  Written log_density(const Written& x) const {
    constexpr double log_root_two_pi = 0.9189385332046728;
    return with("Sub", w.op("Mul", {w.times(x, -0.5), x}), log_root_two_pi);
  }
};

WEFT_SHARED inline Written write_log_ndtr(const Writer& w) {
  const Formulas f{w};
  const Written& x = w.in[0];
  const Written in_tail = w.op("Sub", {f.log_density(x), w.op("Log", {f.far_slope(x)})});
  const Written above = w.op("Log1p", {w.op("Neg", {f.ndtr(w.op("Neg", {x}))})});
  return f.where(f.is_below(x, 0),
                 f.where(f.is_below(x, Formulas::far_tail), in_tail, w.op("Log", {f.ndtr(x)})), above);
}

WEFT_SHARED inline Written write_hypot(const Writer& w) {
  const Formulas f{w};
  const std::vector sides{w.op("Abs", {w.in[0]}), w.op("Abs", {w.in[1]})};
  const Written larger = w.op("Maximum", sides);
  const Written ratio = w.op("DivNoNan", {w.op("Minimum", sides), larger});
  const Written length = w.op("Mul", {larger, w.op("Sqrt", {f.with("AddV2", w.op("Square", {ratio}), 1)})});
  return f.where(f.either(f.test("IsInf", {sides[0]}), f.test("IsInf", {sides[1]})),
                 w.number(w.node.dtype, infinity), length);
}

/// TensorFlow leaves a count that is out of range to the device.
WEFT_SHARED inline Written write_shift(const Writer& w) {
  const Formulas f{w};
  const DType dtype = w.node.dtype;
  const Written last_bit = w.number(dtype, 8 * size_of(dtype) - 1);
  const Written count = w.op("BitwiseAnd", {w.in[1], last_bit});
  const Written emptied = w.op(w.node.op, {w.op(w.node.op, {w.in[0], last_bit}), w.number(dtype, 1)});
  return f.where(f.test("Equal", {count, w.in[1]}), w.op(w.node.op, {w.in[0], count}), emptied);
}

WEFT_SHARED inline void add_function_exporters(Exporters& table) {
  // The ops that have the same name there.
  table.add(
      "Asin Acos Atan Sinh Cosh Asinh Acosh Atanh Erfinv Ndtri Lgamma Digamma Xlogy NextAfter BitwiseAnd "
      "BitwiseOr BitwiseXor Invert",
      [](const Writer& w) { return w.op(w.node.op, w.in); });
  table.add("IsInf IsFinite", [](const Writer& w) {
    return w.op(w.node.op, {Formulas{w}.floating(w.in[0])}, {}, DType::boolean);
  });
  table.add("LeftShift RightShift", write_shift);
  table.add("Trigamma Tetragamma", [](const Writer& w) {
    return w.op("Polygamma", {w.number(w.node.dtype, w.node.op == "Trigamma" ? 1 : 2), w.in[0]});
  });

  table.add("Exp2", [](const Writer& w) { return w.op("Pow", {w.number(w.node.dtype, 2), w.in[0]}); });
  // Through double, so that a float's logarithm of a power of the base is whole.
  table.add("Log2 Log10", [](const Writer& w) {
    const double log_of_base = w.node.op == "Log2" ? std::numbers::ln2 : std::numbers::ln10;
    return w.cast(Formulas{w}.with("RealDiv", w.op("Log", {w.cast(w.in[0], DType::float64)}), log_of_base),
                  w.node.dtype);
  });
  table.add("Cbrt", [](const Writer& w) {
    const Written root = Formulas{w}.with("Pow", w.cast(w.op("Abs", w.in), DType::float64), 1.0 / 3);
    return w.op("Mul", {w.op("Sign", w.in), w.cast(root, w.node.dtype)});
  });
  table.add("Hypot", write_hypot);
  table.add("Ndtr", [](const Writer& w) { return Formulas{w}.ndtr(w.in[0]); });
  table.add("LogNdtr", write_log_ndtr);
  table.add("LogNdtrSlope", [](const Writer& w) {
    const Formulas f{w};
    const Written& x = w.in[0];
    return f.where(f.is_below(x, Formulas::far_tail), f.far_slope(x),
                   w.op("RealDiv", {w.op("Exp", {f.log_density(x)}), f.ndtr(x)}));
  });

  table.add("Trunc", [](const Writer& w) {
    if (!is_floating(w.node.dtype)) return w.in[0];
    const Formulas f{w};
    return f.where(f.is_below(w.in[0], 0), w.op("Ceil", w.in), w.op("Floor", w.in));
  });
  table.add("SignBit", [](const Writer& w) { return Formulas{w}.sign_bit(w.in[0]); });
  table.add("CopySign", [](const Writer& w) {
    const Formulas f{w};
    const Written size = w.op("Abs", {w.in[0]});
    return f.where(f.sign_bit(w.in[1]), w.op("Neg", {size}), size);
  });

  table.add("Silu", [](const Writer& w) { return w.op("Mul", {w.in[0], w.op("Sigmoid", w.in)}); });
  table.add(
      "leaky_relu",
      [](const Writer& w) {
        const auto slope = static_cast<float>(*exporting::number_in(w.operand(1)));
        return w.op("LeakyRelu", {w.in[0]}, {{"alpha", {.f = slope}}});
      },
      exporting::has_literal_slope);
  table.add(
      "elu", [](const Writer& w) { return w.op("Elu", {w.in[0]}); },
      [](const GraphBuilder& graph, int node, const List<int>& /*readers*/) {
        return exporting::number_in(graph[graph[node].inputs[1]]) == 1.0;
      });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
