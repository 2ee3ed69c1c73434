#pragma once

#include <cmath>

#include <weft/convert/tensorflow/call.hpp>
#include <weft/core/floats.hpp>

// Elementwise ops.
namespace weft::detail::inline WEFT_ISA::tensorflow {

/// Rounds to the nearest float16 or bfloat16, and keeps the type.
struct RoundNarrow : ArrayOp {
  static constexpr std::string_view name = "RoundNarrow";
  static constexpr Types types = Types::floats;
  static constexpr int shape_like = 0;

  struct Attributes {
    bool is_bfloat16{};
    static constexpr void fields(auto& self, auto&& field) { field("bfloat16", self.is_bfloat16); }
  };

  static Shape shape(const Attributes& /*to*/, Shapes in) { return in[0]; }

  template <class T>
  static void run(const Attributes& to, Operands in, const Strided& result) {
    const int digits = to.is_bfloat16 ? 8 : 11;
    const int top_exponent = to.is_bfloat16 ? 127 : 15;
    copy_array(result, in[0]);
    for (T& x : std::span(result.as<T>(), static_cast<std::size_t>(element_count(result.shape)))) {
      if (!is_finite(x)) continue;
      const int unit = (std::max)(std::ilogb(x), 1 - top_exponent) + 1 - digits;
      x = std::ldexp(std::nearbyint(std::ldexp(x, -unit)), unit);
      if (std::ilogb(x) > top_exponent) x = std::copysign(T{infinity}, x);
    }
  }

  static constexpr auto gradient(auto g, auto /*y*/, auto /*x*/) { return g; }
};

/// C's remainder, which has the sign of `a`. Floats go through double, where the product is exact.
template <class V>
V truncated_remainder(V a, V b) {
  if (!is_floating(a.dtype())) return a - a / b * b;
  const V wide_a = as_type(a, DType::float64);
  const V wide_b = as_type(b, DType::float64);
  const V ratio = wide_a / wide_b;
  const V whole = sign(ratio) * floor(abs(ratio));
  return as_type(where(whole == 0, wide_a, wide_a - whole * wide_b), a.dtype());
}

template <class V>
V has_other_sign(V remainder, V b) {
  return remainder != 0 && ((remainder < 0) ^ (b < 0));
}

template <class = void>
void add_unary_ops(Converters& table) {
  add<"Abs">(table, [](auto& op) { return abs(op[0]); });
  add<"Neg">(table, [](auto& op) { return -op[0]; });
  add<"Sign">(table, [](auto& op) { return sign(op[0]); });
  add<"Floor">(table, [](auto& op) { return floor(op[0]); });
  add<"Ceil">(table, [](auto& op) { return ceil(op[0]); });
  add<"Round Rint">(table, [](auto& op) { return round(op[0]); });
  add<"Square">(table, [](auto& op) { return square(op[0]); });
  add<"Sqrt">(table, [](auto& op) { return sqrt(op[0]); });
  add<"Rsqrt">(table, [](auto& op) { return rsqrt(op[0]); });
  add<"Reciprocal Inv">(table, [](auto& op) { return 1 / op[0]; });
  add<"Exp">(table, [](auto& op) { return exp(op[0]); });
  add<"Expm1">(table, [](auto& op) { return expm1(op[0]); });
  add<"Log">(table, [](auto& op) { return log(op[0]); });
  add<"Log1p">(table, [](auto& op) { return log1p(op[0]); });
  add<"Sin">(table, [](auto& op) { return sin(op[0]); });
  add<"Cos">(table, [](auto& op) { return cos(op[0]); });
  add<"Tan">(table, [](auto& op) { return sin(op[0]) / cos(op[0]); });
  add<"Tanh">(table, [](auto& op) { return tanh(op[0]); });
  add<"Erf">(table, [](auto& op) { return erf(op[0]); });
  add<"Erfc">(table,
              [](auto& op) { return as_type(1 - erf(as_type(op[0], DType::float64)), op[0].dtype()); });
  add<"IsNan">(table, [](auto& op) { return isnan(op[0]); });
  add<"IsInf">(table, [](auto& op) { return abs(op[0]) == infinity; });
  add<"IsFinite">(table, [](auto& op) { return abs(op[0]) < infinity; });
  add<"LogicalNot">(table, [](auto& op) { return !op[0]; });
  add<"Cast">(table, [](auto& op) {
    const auto x = as_type(op[0], op.type("DstT"));
    const DataType to = *op.attr("DstT").type;
    op.expect(to != DataType::DT_STRING, "it cannot make strings");
    op.expect(!op.flag("Truncate") || !is_floating(x.dtype()), "weft does not support Truncate");
    if (to != DataType::DT_HALF && to != DataType::DT_BFLOAT16) return x;
    return apply_with<RoundNarrow>(Given<RoundNarrow::Attributes>{{to == DataType::DT_BFLOAT16}}, x);
  });
}

template <class = void>
void add_activations(Converters& table) {
  add<"Relu">(table, [](auto& op) { return relu(op[0]); });
  add<"Relu6">(table, [](auto& op) { return clip(op[0], 0, 6); });
  add<"Sigmoid">(table, [](auto& op) { return sigmoid(op[0]); });
  add<"Softplus">(table, [](auto& op) { return softplus(op[0]); });
  add<"Softsign">(table, [](auto& op) { return op[0] / (abs(op[0]) + 1); });
  add<"LeakyRelu">(
      table, [](auto& op) { return where(op[0] > 0, op[0], op[0] * op.attr("alpha").f.value_or(0.2F)); });
  add<"Elu">(table, [](auto& op) { return where(op[0] < 0, expm1(op[0]), op[0]); });
  add<"Selu">(table, [](auto& op) {
    return where(op[0] < 0, 1.7580993408473768 * expm1(op[0]), 1.0507009873554805 * op[0]);
  });
}

template <class = void>
void add_binary_ops(Converters& table) {
  add<"Add AddV2">(table, [](auto& op) { return op[0] + op[1]; });
  add<"Sub">(table, [](auto& op) { return op[0] - op[1]; });
  add<"Mul">(table, [](auto& op) { return op[0] * op[1]; });
  add<"Div RealDiv">(table, [](auto& op) { return op[0] / op[1]; });
  add<"DivNoNan">(table, [](auto& op) { return div_no_nan(op[0], op[1]); });
  add<"Pow">(table, [](auto& op) { return pow(op[0], op[1]); });
  add<"Atan2">(table, [](auto& op) { return atan2(op[0], op[1]); });
  add<"Minimum">(table, [](auto& op) { return minimum(op[0], op[1]); });
  add<"Maximum">(table, [](auto& op) { return maximum(op[0], op[1]); });
  add<"SquaredDifference">(table, [](auto& op) { return square(op[0] - op[1]); });
  add<"ClipByValue">(table, [](auto& op) { return maximum(minimum(op[0], op[2]), op[1]); });
  add<"AddN">(table, [](auto& op) { return accumulate_n(op.range(0, op.size())); });
  add<"Mod TruncateMod">(table, [](auto& op) { return truncated_remainder(op[0], op[1]); });
  add<"FloorMod">(table, [](auto& op) {
    const auto remainder = truncated_remainder(op[0], op[1]);
    return where(has_other_sign(remainder, op[1]), remainder + op[1], remainder);
  });
  add<"FloorDiv">(table, [](auto& op) {
    const auto ratio = op[0] / op[1];
    if (is_floating(ratio.dtype())) return floor(ratio);
    return where(has_other_sign(op[0] - ratio * op[1], op[1]), ratio - 1, ratio);
  });
  add<"TruncateDiv">(table, [](auto& op) {
    const auto ratio = op[0] / op[1];
    return is_floating(ratio.dtype()) ? sign(ratio) * floor(abs(ratio)) : ratio;
  });
}

template <class = void>
void add_logic_ops(Converters& table) {
  add<"Equal">(table, [](auto& op) { return op[0] == op[1]; });
  add<"NotEqual">(table, [](auto& op) { return op[0] != op[1]; });
  add<"Less">(table, [](auto& op) { return op[0] < op[1]; });
  add<"LessEqual">(table, [](auto& op) { return op[0] <= op[1]; });
  add<"Greater">(table, [](auto& op) { return op[0] > op[1]; });
  add<"GreaterEqual">(table, [](auto& op) { return op[0] >= op[1]; });
  add<"LogicalAnd">(table, [](auto& op) { return op[0] && op[1]; });
  add<"LogicalOr">(table, [](auto& op) { return op[0] || op[1]; });
  add<"SelectV2">(table, [](auto& op) { return where(op[0], op[1], op[2]); });
  add<"Select">(table, [](auto& op) {
    if (op.rank(0) != 1 || op.rank(1) <= 1) return where(op[0], op[1], op[2]);
    return where(apply_with<AlongAxis>(axis<0>, op[0], op[1]), op[1], op[2]);  // a vector picks whole rows
  });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
