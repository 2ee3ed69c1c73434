#pragma once

#include <weft/interchange/tensorflow/import/node_def_use.hpp>

// Elementwise ops.
namespace weft::detail::inline WEFT_ISA::tensorflow {

/// With `incompatible_shape_error` off, Equal and NotEqual call tensors unequal whose shapes do not
/// broadcast.
inline bool are_incomparable(const NodeDefUse& op) {
  const auto is_scalar = [&](int input) { return (*op.expansion.graph)[op[input].node()].shape == Shape{}; };
  if (op.flag("incompatible_shape_error", true) || is_scalar(0) || is_scalar(1)) return false;
  for (int axis = 1; axis <= lesser(op.rank(0), op.rank(1)); ++axis) {
    const auto is_single = [&](int input) {
      return NodeDefUse::partial_shape(op[input])[op.rank(input) - axis] == 1;
    };
    if (!is_single(0) && !is_single(1) && op.extent(0, -axis) != op.extent(1, -axis)) return true;
  }
  return false;
}

/// TensorFlow's CPU kernels shift by the nearest count that is in range.
auto clamped_count(auto count) { return clip(count, 0, 8 * size_of(count.dtype()) - 1); }

WEFT_SHARED inline void add_math_ops(Converters& table) {
  add_namesakes<Abs, Neg, Sign, Floor, Ceil, Square, Sqrt, Rsqrt, Exp, Expm1, Log, Log1p, Sin, Cos, Tan, Tanh,
                Erf, Erfc, IsNan, LogicalNot, Relu, Sigmoid, Softplus>(table);
  add_namesakes<Sub, Mul, DivNoNan, Pow, Atan2, Minimum, Maximum, Less, LessEqual, Greater, GreaterEqual,
                LogicalAnd, LogicalOr>(table);
  add_namesakes<Asin, Acos, Atan, Sinh, Cosh, Asinh, Acosh, Atanh, Erfinv, Ndtri, Lgamma, Digamma, IsInf,
                IsFinite, NextAfter, BitwiseAnd, BitwiseOr, BitwiseXor, Invert>(table);

  add<"Round Rint", Round>(table);
  add<"Reciprocal Inv">(table, [](auto& op) { return 1 / op[0]; });
  add<"Polygamma">(table, [](auto& op) {
    const auto order = op.template scalar<double>(0);
    op.expect(order == 0 || order == 1 || order == 2, "weft has the orders 0, 1 and 2, not ", order);
    return order == 0   ? digamma(op[1])
           : order == 1 ? weft::apply<Trigamma>(op[1])
                        : weft::apply<Tetragamma>(op[1]);
  });
  // TensorFlow's is 0 beside a NaN too.
  add<"Xlogy">(table, [](auto& op) { return xlogy(op[0], where(op[0] == 0 && isnan(op[1]), 1, op[1])); });
  add<"LeftShift">(table, [](auto& op) { return op[0] << clamped_count(op[1]); });
  add<"RightShift">(table, [](auto& op) { return op[0] >> clamped_count(op[1]); });
  add<"Cast">(table, [](auto& op) {
    const auto x = as_type(op[0], op.type("DstT"));
    const DataType to = *op.attr("DstT").type;
    op.expect(to != DataType::DT_STRING, "it cannot make strings");
    op.expect(!op.flag("Truncate") || !is_floating(x.dtype()), "weft does not support Truncate");
    return to == DataType::DT_HALF || to == DataType::DT_BFLOAT16 ? round_to(x, *to_dtype(to)) : x;
  });

  add<"Relu6">(table, [](auto& op) { return clip(op[0], 0, 6); });
  add<"Softsign">(table, [](auto& op) { return op[0] / (abs(op[0]) + 1); });
  add<"LeakyRelu">(table, [](auto& op) { return leaky_relu(op[0], op.real("alpha", 0.2F)); });
  add<"Elu">(table, [](auto& op) { return elu(op[0]); });
  add<"Selu">(table, [](auto& op) {
    return where(op[0] < 0, 1.7580993408473768 * expm1(op[0]), 1.0507009873554805 * op[0]);
  });

  add<"Add AddV2", Add>(table);
  add<"Div RealDiv", Div>(table);
  add<"MulNoNan">(table, [](auto& op) { return where(op[1] == 0, 0, op[0] * op[1]); });
  add<"SquaredDifference">(table, [](auto& op) { return square(op[0] - op[1]); });
  add<"ClipByValue">(table, [](auto& op) { return maximum(minimum(op[0], op[2]), op[1]); });
  add<"AddN">(table, [](auto& op) { return accumulate_n(op.range(0, op.size())); });
  add<"Mod TruncateMod">(table, [](auto& op) { return fmod(op[0], op[1]); });
  add<"FloorMod">(table, [](auto& op) { return remainder(op[0], op[1]); });
  add<"FloorDiv">(table, [](auto& op) {
    // Of floats it is the floor of the rounded ratio, so 1 by 0.1 is 10.
    return is_floating(op[0].dtype()) ? floor(op[0] / op[1]) : floor_divide(op[0], op[1]);
  });
  add<"TruncateDiv">(table, [](auto& op) { return trunc(op[0] / op[1]); });

  add<"Equal">(table, [](auto& op) {
    return are_incomparable(op) ? op.number(DType::boolean, false) : op[0] == op[1];
  });
  add<"NotEqual">(table, [](auto& op) {
    return are_incomparable(op) ? op.number(DType::boolean, true) : op[0] != op[1];
  });
  add<"SelectV2", Where>(table);
  add<"Select">(table, [](auto& op) {
    if (op.rank(0) != 1 || op.rank(1) <= 1) return where(op[0], op[1], op[2]);
    return where(apply_with<AlongAxis>(axis<0>, op[0], op[1]), op[1], op[2]);  // a vector picks whole rows
  });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
