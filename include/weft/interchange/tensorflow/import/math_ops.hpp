#pragma once

#include <cmath>

#include <weft/core/floats.hpp>
#include <weft/interchange/tensorflow/import/call.hpp>

// Elementwise ops.
namespace weft::detail::inline WEFT_ISA::tensorflow {

/// With `incompatible_shape_error` off, Equal and NotEqual call tensors unequal whose shapes do not
/// broadcast.
inline bool are_incomparable(const Call& op) {
  const auto is_scalar = [&](int input) { return (*op.expansion.graph)[op[input].node()].shape == Shape{}; };
  if (op.flag("incompatible_shape_error", true) || is_scalar(0) || is_scalar(1)) return false;
  for (int axis = 1; axis <= lesser(op.rank(0), op.rank(1)); ++axis) {
    const auto is_single = [&](int input) {
      return Call::partial_shape(op[input])[op.rank(input) - axis] == 1;
    };
    if (!is_single(0) && !is_single(1) && op.extent(0, -axis) != op.extent(1, -axis)) return true;
  }
  return false;
}

template <class...>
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
  add<"Tan">(table, [](auto& op) { return tan(op[0]); });
  add<"Tanh">(table, [](auto& op) { return tanh(op[0]); });
  add<"Erf">(table, [](auto& op) { return erf(op[0]); });
  add<"Erfc">(table, [](auto& op) { return erfc(op[0]); });
  add<"IsNan">(table, [](auto& op) { return isnan(op[0]); });
  add<"IsInf">(table, [](auto& op) { return abs(op[0]) == infinity; });
  add<"IsFinite">(table, [](auto& op) { return abs(op[0]) < infinity; });
  add<"LogicalNot">(table, [](auto& op) { return !op[0]; });
  add<"Cast">(table, [](auto& op) {
    const auto x = as_type(op[0], op.type("DstT"));
    const DataType to = *op.attr("DstT").type;
    op.expect(to != DataType::DT_STRING, "it cannot make strings");
    op.expect(!op.flag("Truncate") || !is_floating(x.dtype()), "weft does not support Truncate");
    return to == DataType::DT_HALF || to == DataType::DT_BFLOAT16 ? round_to(x, *to_dtype(to)) : x;
  });
}

template <class...>
void add_activations(Converters& table) {
  add<"Relu">(table, [](auto& op) { return relu(op[0]); });
  add<"Relu6">(table, [](auto& op) { return clip(op[0], 0, 6); });
  add<"Sigmoid">(table, [](auto& op) { return sigmoid(op[0]); });
  add<"Softplus">(table, [](auto& op) { return softplus(op[0]); });
  add<"Softsign">(table, [](auto& op) { return op[0] / (abs(op[0]) + 1); });
  add<"LeakyRelu">(table, [](auto& op) { return where(op[0] > 0, op[0], op[0] * op.real("alpha", 0.2F)); });
  add<"Elu">(table, [](auto& op) { return where(op[0] < 0, expm1(op[0]), op[0]); });
  add<"Selu">(table, [](auto& op) {
    return where(op[0] < 0, 1.7580993408473768 * expm1(op[0]), 1.0507009873554805 * op[0]);
  });
}

template <class...>
void add_binary_ops(Converters& table) {
  add<"Add AddV2">(table, [](auto& op) { return op[0] + op[1]; });
  add<"Sub">(table, [](auto& op) { return op[0] - op[1]; });
  add<"Mul">(table, [](auto& op) { return op[0] * op[1]; });
  add<"Div RealDiv">(table, [](auto& op) { return op[0] / op[1]; });
  add<"DivNoNan">(table, [](auto& op) { return div_no_nan(op[0], op[1]); });
  add<"MulNoNan">(table, [](auto& op) { return where(op[1] == 0, 0, op[0] * op[1]); });
  add<"Pow">(table, [](auto& op) { return pow(op[0], op[1]); });
  add<"Atan2">(table, [](auto& op) { return atan2(op[0], op[1]); });
  add<"Minimum">(table, [](auto& op) { return minimum(op[0], op[1]); });
  add<"Maximum">(table, [](auto& op) { return maximum(op[0], op[1]); });
  add<"SquaredDifference">(table, [](auto& op) { return square(op[0] - op[1]); });
  add<"ClipByValue">(table, [](auto& op) { return maximum(minimum(op[0], op[2]), op[1]); });
  add<"AddN">(table, [](auto& op) { return accumulate_n(op.range(0, op.size())); });
  add<"Mod TruncateMod">(table, [](auto& op) { return fmod(op[0], op[1]); });
  add<"FloorMod">(table, [](auto& op) { return remainder(op[0], op[1]); });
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

template <class...>
void add_logic_ops(Converters& table) {
  add<"Equal">(table, [](auto& op) {
    return are_incomparable(op) ? op.number(DType::boolean, false) : op[0] == op[1];
  });
  add<"NotEqual">(table, [](auto& op) {
    return are_incomparable(op) ? op.number(DType::boolean, true) : op[0] != op[1];
  });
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
