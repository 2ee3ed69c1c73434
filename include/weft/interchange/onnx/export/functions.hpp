#pragma once

#include <limits>
#include <numbers>

#include <weft/interchange/onnx/export/writer.hpp>

// Elementary functions that ONNX lacks, or that runtimes have only for float32.
namespace weft::detail::onnx_export {

inline bool is_single(const Term& x) { return x.dtype == DType::float32; }

/// Only the reciprocal tells -0 from 0.
inline Term sign_bit(const Term& x) { return is_floating(x.dtype) ? (x < 0) | (1 / x < 0) : x < 0; }

// Near 0, each of these two divides by what became of `x` in rounding, so that the error cancels.
WEFT_SHARED inline Term expm1(const Term& x) {
  const Term power = exp(x);
  return where(equal(power, 1), x, where(abs(x) < 1, (power - 1) * (x / log(power)), power - 1));
}

WEFT_SHARED inline Term log1p(const Term& x) {
  const Term total = 1 + x;
  return where(equal(total, 1), x, where(abs(x) < 1, log(total) * (x / (total - 1)), log(total)));
}

WEFT_SHARED inline Term softplus(const Term& x) {
  return is_single(x) ? elementwise("Softplus", {x}) : maximum(x, 0) + log1p(exp(-abs(x)));
}

/// For a double, the float's angle plus the tangent of what that misses.
WEFT_SHARED inline Term atan(const Term& x) {
  const Term rough = cast(elementwise("Atan", {cast(x, DType::float32)}), x.dtype);
  if (is_single(x)) return rough;
  const Term finite = minimum(maximum(x, -1e150), 1e150);
  return rough + (finite * cos(rough) - sin(rough)) / (cos(rough) + finite * sin(rough));
}

WEFT_SHARED inline Term atan2(const Term& y, const Term& x) {
  const Term ratio = where(is_inf(x) & is_inf(y), 1, where(equal(y, 0) & equal(x, 0), 0, abs(y / x)));
  return negated_where(sign_bit(y), where(sign_bit(x), std::numbers::pi - atan(ratio), atan(ratio)));
}

WEFT_SHARED inline Term hypot(const Term& a, const Term& b) {
  const Term larger = maximum(abs(a), abs(b));
  const Term ratio = quotient_or_zero(minimum(abs(a), abs(b)), larger);
  return where(is_inf(a) | is_inf(b), std::numeric_limits<double>::infinity(),
               larger * sqrt(1 + ratio * ratio));
}

/// A step of just over half the spacing rounds to the neighbour. Tiny numbers are scaled up meanwhile.
template <class T>
Term next_after(const Term& a, const Term& b) {
  using Limits = std::numeric_limits<T>;
  constexpr double epsilon = Limits::epsilon();
  const Term scale = where(abs(a) < 0x1p-60, 0x1p60, number_like(a, 1));
  const Term step = maximum(abs(a * scale) * (epsilon / 2 * (1 + epsilon)), scale * Limits::denorm_min());
  const Term moved =
      where(is_inf(a), sign(a) * (Limits::max)(), (a * scale + negated_where(b < a, step)) / scale);
  return where(equal(a, b) | is_nan(b), b, moved);
}

/// An op that runtimes have for float32, with a formula for doubles.
template <Term (*Formula)(const Term&)>
Term write_by_precision(const Writer& w) {
  return is_single(w.in[0]) ? w.as(w.node.op, w.in) : Formula(w.in[0]);
}

inline Term tan(const Term& x) { return sin(x) / cos(x); }
inline Term asin(const Term& x) { return atan(x / sqrt((1 - x) * (1 + x))); }
inline Term acos(const Term& x) { return 2 * atan(sqrt((1 - x) / (1 + x))); }
inline Term sinh(const Term& x) { return (expm1(x) - expm1(-x)) / 2; }
inline Term cosh(const Term& x) { return (exp(x) + exp(-x)) / 2; }
inline Term acosh(const Term& x) { return log1p(x - 1 + sqrt(x - 1) * sqrt(x + 1)); }
inline Term atanh(const Term& x) { return (log1p(x) - log1p(-x)) / 2; }
inline Term asinh(const Term& x) {
  return sign(x) * log1p(abs(x) + abs(x) / (1 / abs(x) + sqrt(1 + 1 / (x * x))));
}

WEFT_SHARED inline void add_function_exporters(Exporters& table) {
  table.add("Tan", write_by_precision<tan>);
  table.add("Asin", write_by_precision<asin>);
  table.add("Acos", write_by_precision<acos>);
  table.add("Sinh", write_by_precision<sinh>);
  table.add("Cosh", write_by_precision<cosh>);
  table.add("Asinh", write_by_precision<asinh>);
  table.add("Acosh", write_by_precision<acosh>);
  table.add("Atanh", write_by_precision<atanh>);
  table.add("Atan", [](const Writer& w) { return atan(w.in[0]); });
  table.add("Atan2", [](const Writer& w) { return atan2(w.in[0], w.in[1]); });
  table.add("Expm1", [](const Writer& w) { return expm1(w.in[0]); });
  table.add("Log1p", [](const Writer& w) { return log1p(w.in[0]); });
  table.add("Softplus", [](const Writer& w) { return softplus(w.in[0]); });
  table.add("Hypot", [](const Writer& w) { return hypot(w.in[0], w.in[1]); });
  table.add("Rsqrt", [](const Writer& w) { return w.as("Reciprocal", {sqrt(w.in[0])}); });
  table.add("Exp2", [](const Writer& w) { return w.as("Pow", {number_like(w.in[0], 2), w.in[0]}); });
  // Through double, so that a float's logarithm of a power of the base is whole.
  table.add("Log2 Log10", [](const Writer& w) {
    const double log_of_base = w.node.op == "Log2" ? std::numbers::ln2 : std::numbers::ln10;
    return cast(log(cast(w.in[0], DType::float64)) / log_of_base, w.node.dtype);
  });
  table.add("Cbrt", [](const Writer& w) {
    const Term size = cast(abs(w.in[0]), DType::float64);
    return sign(w.in[0]) * cast(elementwise("Pow", {size, number_like(size, 1.0 / 3)}), w.node.dtype);
  });
  table.add("Xlogy", [](const Writer& w) {
    return where(equal(w.in[0], 0) & !is_nan(w.in[1]), 0, w.in[0] * log(w.in[1]));
  });
  table.add("Silu", [](const Writer& w) { return w.in[0] * elementwise("Sigmoid", w.in); });
  table.add("TanhSlope", [](const Writer& w) {
    const Term decay = exp(-2 * abs(w.in[0]));
    return 4 * decay / ((1 + decay) * (1 + decay));
  });
  table.add("BinaryCrossEntropy", [](const Writer& w) {
    const Term no = (w.in[1] - 1) * maximum(log1p(-w.in[0]), -100);
    return no - w.in[1] * maximum(log(w.in[0]), -100);
  });
  table.add("BinaryCrossEntropyWithLogits", [](const Writer& w) {
    const Term wrong = where(w.in[0] > 0, 1 - w.in[1], w.in[1]);
    return wrong * where(equal(wrong, 0), 0, abs(w.in[0])) + softplus(-abs(w.in[0]));
  });
  table.add("SignBit", [](const Writer& w) { return sign_bit(w.in[0]); });
  table.add("CopySign", [](const Writer& w) { return negated_where(sign_bit(w.in[1]), abs(w.in[0])); });
  table.add("NextAfter", [](const Writer& w) {
    return is_single(w.in[0]) ? next_after<float>(w.in[0], w.in[1]) : next_after<double>(w.in[0], w.in[1]);
  });
}

}  // namespace weft::detail::onnx_export
