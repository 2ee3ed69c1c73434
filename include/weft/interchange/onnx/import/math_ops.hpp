#pragma once

#include <limits>
#include <numbers>

#include <weft/core/floats.hpp>
#include <weft/interchange/onnx/import/node_use.hpp>

// Elementwise ops.
namespace weft::detail::inline WEFT_ISA::from_onnx {

auto folded_inputs(const auto& op, const auto& combine) {
  auto result = op[0];
  for (int input = 1; input < op.size(); ++input) result = combine(result, op[input]);
  return result;
}

/// The base and the exponent may differ in type.
auto power(const auto& op) {
  const auto x = op[0];
  const std::optional<double> exponent = op.constant_number(1);
  if ((exponent == 2 || exponent == 3) && (op.rank(1) == 0 || op.rank(1) <= op.rank(0)))
    return exponent == 2 ? square(x) : square(x) * x;
  const DType dtype = is_floating(x.dtype()) != is_floating(op[1].dtype()) ? DType::float64 : x.dtype();
  return pow(as_type(x, dtype), as_type(op[1], dtype));
}

auto cast_to_result(const auto& op) {
  op.attributes.pass_over("to saturate round_mode");  // the last two are for floats of eight bits
  const std::optional<DType> to = to_dtype(op.result_type());
  op.expect(to.has_value(), "weft does not make ", onnx::type_name(op.result_type()));
  const auto x = op[0];
  if (*to != DType::float16 && *to != DType::bfloat16) return as_type(x, *to);
  return round_to(as_real(x), *to);
}

auto hard_sigmoid(auto x, double alpha, double beta) { return clip(alpha * x + beta, 0, 1); }

auto tanh_gelu(auto x) {
  constexpr double scale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * sigmoid(2 * scale * (x + 0.044715 * square(x) * x));  // which is x / 2 * (1 + tanh(...))
}

WEFT_SHARED inline void add_math_ops(Converters& table) {
  add_namesakes<Abs, Neg, Sign, Floor, Ceil, Round, Sqrt, Exp, Log, Erf, Relu, Sigmoid, Softplus>(table);
  add_namesakes<Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh>(table);
  add_namesakes<Add, Sub, Mul, Div, Less, Greater, Equal, Where, BitwiseAnd, BitwiseOr, BitwiseXor>(table);
  add<"LessOrEqual", LessEqual>(table);
  add<"GreaterOrEqual", GreaterEqual>(table);
  add<"And", LogicalAnd>(table);
  add<"Or", LogicalOr>(table);
  add<"Xor", LogicalXor>(table);
  add<"Not", LogicalNot>(table);
  add<"BitwiseNot", Invert>(table);
  add<"IsNaN", IsNan>(table);

  add<"Reciprocal">(table, [](auto& op) { return 1 / op[0]; });
  add<"Pow">(table, [](auto& op) { return power(op); });
  add<"Mod">(table, [](auto& op) { return op.flag("fmod") ? fmod(op[0], op[1]) : remainder(op[0], op[1]); });
  add<"BitShift">(table, [](auto& op) {
    op.expect(op.has("direction"), "it lacks the attribute direction");
    return op.choice("direction", "LEFT RIGHT") == "LEFT" ? op[0] << op[1] : op[0] >> op[1];
  });
  add<"IsInf">(table, [](auto& op) {
    const bool above = op.flag("detect_positive", true);
    const bool below = op.flag("detect_negative", true);
    return above && below ? isinf(op[0]) : isinf(op[0]) && where(op[0] > 0, above, below);
  });
  add<"Sum">(table, [](auto& op) { return folded_inputs(op, [](auto a, auto b) { return a + b; }); });
  add<"Mean">(table,
              [](auto& op) { return folded_inputs(op, [](auto a, auto b) { return a + b; }) / op.size(); });
  add<"Max">(table, [](auto& op) { return folded_inputs(op, [](auto a, auto b) { return maximum(a, b); }); });
  add<"Min">(table, [](auto& op) { return folded_inputs(op, [](auto a, auto b) { return minimum(a, b); }); });
  add<"Clip">(table, [](auto& op) {
    const auto bound = [&](const char* key, int input) {
      return op.has(input) ? as_scalar(op[input])
             : op.has(key) ? op.number(op[0].dtype(), op.real(key, 0))
                           : Value();
    };
    const decltype(op[0]) low = bound("min", 1), high = bound("max", 2);
    if (is_live(low) && is_live(high)) return clip(op[0], low, high);
    return is_live(low) ? maximum(op[0], low) : is_live(high) ? minimum(op[0], high) : op[0];
  });
  add<"Cast CastLike">(table, [](auto& op) { return cast_to_result(op); });

  add<"LeakyRelu">(table, [](auto& op) { return leaky_relu(op[0], op.real("alpha", 0.01F)); });
  add<"PRelu">(table, [](auto& op) { return where(op[0] < 0, op[0] * op[1], op[0]); });
  add<"ThresholdedRelu">(table, [](auto& op) { return where(op[0] > op.real("alpha", 1), op[0], 0); });
  add<"Elu">(table, [](auto& op) { return elu(op[0], op.real("alpha", 1)); });
  add<"Selu">(
      table, [](auto& op) { return op.real("gamma", 1.050701F) * elu(op[0], op.real("alpha", 1.6732632F)); });
  add<"Celu">(table, [](auto& op) {
    const double alpha = op.real("alpha", 1);
    return where(op[0] > 0, op[0], alpha * expm1(minimum(op[0], 0) / alpha));
  });
  add<"Gelu">(table, [](auto& op) {
    return op.choice("approximate", "none tanh") == "none" ? gelu(op[0]) : tanh_gelu(op[0]);
  });
  add<"HardSigmoid">(
      table, [](auto& op) { return hard_sigmoid(op[0], op.real("alpha", 0.2F), op.real("beta", 0.5F)); });
  add<"HardSwish">(table, [](auto& op) { return op[0] * hard_sigmoid(op[0], 1.0 / 6, 0.5); });
  add<"Swish">(table, [](auto& op) {
    const double alpha = op.real("alpha", 1);
    return alpha == 1 ? silu(op[0]) : op[0] * sigmoid(alpha * op[0]);
  });
  add<"Mish">(table, [](auto& op) { return op[0] * tanh(softplus(op[0])); });
  add<"Softsign">(table, [](auto& op) { return op[0] / (abs(op[0]) + 1); });
  add<"Shrink">(table, [](auto& op) {
    const auto x = as_real(op[0]);
    const double bias = op.real("bias", 0);
    const double threshold = op.real("lambd", 0.5F);
    return where(x < -threshold, x + bias, where(x > threshold, x - bias, 0));
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
