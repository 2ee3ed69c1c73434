#pragma once

#include <numbers>

#include <weft/interchange/mxnet/import/symbol_op_use.hpp>

// Elementwise ops.
namespace weft::detail::inline WEFT_ISA::from_mxnet {

/// Where the importer keeps a `dtype` of 16 bits, which it replaces with float32. MXNet ignores such a key.
inline constexpr char narrow_type_key[] = "__narrow_dtype__";

/// The type in which an array meets a scalar. `is_int` tells whether the scalar was an integer in Python.
inline DType type_with_scalar(const Attributes& op, DType array) {
  const bool is_int = op.flag("is_int", true);
  if (is_floating(array)) return array;
  return !is_int ? DType::float64 : array == DType::boolean ? DType::int64 : array;
}

/// Integers compute as floats, and the result is converted back.
auto real(const auto& op) { return is_floating(op[0].dtype()) ? op[0] : as_type(op[0], DType::float32); }

template <Name Ops, class Op>
void add_real(Converters& table) {
  add<Ops>(table, [](auto& op) { return weft::apply<Op>(real(op)); });
}

/// The operands of a binary op in any of its forms: with a scalar, reversed with one, broadcasting or not.
auto operands_of(const auto& op) {
  const std::string& name = op.node.op;
  if (name.ends_with("_scalar")) {
    const auto array = as_type(op[0], type_with_scalar(op, op[0].dtype()));
    const auto scalar = op.filled(array.dtype(), {}, op.number("scalar"));
    return name.starts_with("_r") ? std::pair{scalar, array} : std::pair{array, scalar};
  }
  if (op[0].dtype() != op[1].dtype())
    fail<TypeError>("the inputs are ", op[0].dtype(), " and ", op[1].dtype());
  const Shape a = op.partial_shape(op[0]);
  const Shape b = op.partial_shape(op[1]);
  op.expect(name.starts_with("broadcast_") || may_equal(a, b), "it does not broadcast, and the shapes are ",
            a, " and ", b);
  return std::pair{op[0], op[1]};
}

template <Name Ops, class Combine>
void add_binary(Converters& table, Combine /*combine*/) {
  add<Ops>(table, [](auto& op) { return std::apply(Combine{}, operands_of(op)); });
}

template <Name Ops, class Op>
void add_binary(Converters& table) {
  add_binary<Ops>(table, [](auto a, auto b) { return weft::apply<Op>(a, b); });
}

WEFT_SHARED inline void add_math_ops(Converters& table) {
  add<"_copy MakeLoss make_loss IdentityAttachKLSparseReg">(table, [](auto& op) { return op[0]; });
  add<"BlockGrad", StopGradient>(table);
  add<"Cast amp_cast">(table, [](auto& op) {
    if (!op.has(narrow_type_key)) return op[0];
    const bool is_bfloat16 = op.choice(narrow_type_key, "float16 bfloat16") == "bfloat16";
    return round_to(as_type(op[0], DType::float32), is_bfloat16 ? DType::bfloat16 : DType::float16);
  });
  add<"negative", Neg>(table);
  add<"abs", Abs>(table);
  add<"sign", Sign>(table);
  add<"square", Square>(table);
  add<"floor", Floor>(table);
  add<"ceil", Ceil>(table);
  add<"trunc fix", Trunc>(table);
  add<"logical_not">(table, [](auto& op) { return op[0] == 0; });
  // Halves go away from zero in `round`, and down in `rint`.
  add<"round">(table, [](auto& op) {
    const auto whole = trunc(op[0]);
    return whole + where(2 * abs(op[0] - whole) >= 1, sign(op[0]), 0);
  });
  add<"rint">(table, [](auto& op) {
    const auto x = op[0];
    return where(x - floor(x) <= ceil(x) - x, floor(x), ceil(x));
  });
  add<"clip">(table, [](auto& op) {
    return clip(op[0], op.filled(op[0].dtype(), {}, op.number("a_min")),
                op.filled(op[0].dtype(), {}, op.number("a_max")));
  });

  using std::numbers::pi;
  add<"reciprocal">(table, [](auto& op) { return 1 / real(op); });
  add_real<"sqrt", Sqrt>(table);
  add_real<"rsqrt", Rsqrt>(table);
  add_real<"cbrt", Cbrt>(table);
  add_real<"exp", Exp>(table);
  add_real<"expm1", Expm1>(table);
  add_real<"log", Log>(table);
  add_real<"log1p", Log1p>(table);
  add_real<"log2", Log2>(table);
  add_real<"log10", Log10>(table);
  add_real<"sin", Sin>(table);
  add_real<"cos", Cos>(table);
  add_real<"tan", Tan>(table);
  add_real<"arcsin", Asin>(table);
  add_real<"arccos", Acos>(table);
  add_real<"arctan", Atan>(table);
  add_real<"sinh", Sinh>(table);
  add_real<"cosh", Cosh>(table);
  add_real<"arcsinh", Asinh>(table);
  add_real<"arccosh", Acosh>(table);
  add_real<"arctanh", Atanh>(table);
  add_real<"erfinv", Erfinv>(table);
  add_real<"gammaln", Lgamma>(table);
  add_real<"erf", Erf>(table);
  add<"degrees">(table, [](auto& op) { return real(op) * (180 / pi); });
  add<"radians">(table, [](auto& op) { return real(op) * (pi / 180); });

  add_binary<"elemwise_add _grad_add broadcast_add _plus_scalar", Add>(table);
  add_binary<"elemwise_sub broadcast_sub _minus_scalar _rminus_scalar", Sub>(table);
  add_binary<"elemwise_mul broadcast_mul _mul_scalar", Mul>(table);
  add_binary<"elemwise_div broadcast_div _div_scalar _rdiv_scalar", Div>(table);
  add_binary<"_power broadcast_power _power_scalar _rpower_scalar", Pow>(table);
  add_binary<"_maximum broadcast_maximum _maximum_scalar", Maximum>(table);
  add_binary<"_minimum broadcast_minimum _minimum_scalar", Minimum>(table);
  add_binary<"_hypot broadcast_hypot _hypot_scalar">(
      table, [](auto a, auto b) { return hypot(as_floating(a), as_floating(b)); });
  // MXNet takes the remainder of integers as doubles too, which rounds those above 2^53.
  add_binary<"_mod broadcast_mod _mod_scalar _rmod_scalar">(table, [](auto a, auto b) {
    const DType floating = is_floating(a.dtype()) ? a.dtype() : DType::float64;
    return where(b == 0, 0, remainder(as_type(a, floating), as_type(b, floating)));
  });
  add<"_npi_arctan2", Atan2>(table);
  add<"add_n">(table, [](auto& op) {
    auto total = op[0];
    for (int input = 1; input < op.size(); ++input) {
      op.expect(may_equal(op.partial_shape(op[input]), op.partial_shape(total)),
                "the shapes of its inputs differ");
      total += op[input];
    }
    return total;
  });

  add_binary<"_equal broadcast_equal _equal_scalar", Equal>(table);
  add_binary<"_not_equal broadcast_not_equal _not_equal_scalar", NotEqual>(table);
  add_binary<"_greater broadcast_greater _greater_scalar", Greater>(table);
  add_binary<"_greater_equal broadcast_greater_equal _greater_equal_scalar", GreaterEqual>(table);
  add_binary<"_lesser broadcast_lesser _lesser_scalar", Less>(table);
  add_binary<"_lesser_equal broadcast_lesser_equal _lesser_equal_scalar", LessEqual>(table);
  add_binary<"_logical_and broadcast_logical_and _logical_and_scalar">(
      table, [](auto a, auto b) { return a != 0 && b != 0; });
  add_binary<"_logical_or broadcast_logical_or _logical_or_scalar">(
      table, [](auto a, auto b) { return a != 0 || b != 0; });
  add_binary<"_logical_xor broadcast_logical_xor _logical_xor_scalar">(
      table, [](auto a, auto b) { return logical_xor(a != 0, b != 0); });
  add<"_npi_where">(table, [](auto& op) { return where(op[0] != 0, op[1], op[2]); });
  // A vector of conditions picks whole rows.
  add<"where">(table, [](auto& op) {
    const Shape shape = op.shape(1);
    op.expect(op.shape(2) == shape && (op.rank() == 1 || op.shape() == shape), "the shapes ", op.shape(),
              ", ", shape, " and ", op.shape(2), " differ");
    return where((op.rank() == 1 ? apply_with<AlongAxis>(axes(0), op[0], op[1]) : op[0]) != 0, op[1], op[2]);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
