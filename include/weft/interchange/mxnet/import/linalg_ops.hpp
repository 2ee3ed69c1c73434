#pragma once

#include <weft/interchange/mxnet/import/symbol_op_use.hpp>

// Linear algebra.
namespace weft::detail::inline WEFT_ISA::from_mxnet {

/// One matrix's number has shape (1,).
Value per_matrix(const auto& op, auto numbers) {
  return op.rank() == 2 ? expand_dims(numbers, axis<0>) : numbers;
}

WEFT_SHARED inline void add_linalg_ops(Converters& table) {
  // `x a = b` is `a' x' = b'`.
  add<"_linalg_trsm">(table, [](auto& op) {
    op.expect(op.rank(1) == op.rank(), "the inputs must be matrices of one rank");
    const bool is_on_right = op.flag("rightside");
    const bool transposes = op.flag("transpose") != is_on_right;
    const auto a = transposes ? matrix_transpose(op[0]) : op[0];
    const auto b = (is_on_right ? matrix_transpose(op[1]) : op[1]) * op.number("alpha", 1);
    const auto x = op.flag("lower", true) != transposes ? solve_triangular(a, b, lower_triangle)
                                                        : solve_triangular(a, b, upper_triangle);
    return is_on_right ? matrix_transpose(x) : x;
  });
  add<"_linalg_potrf">(table, [](auto& op) {
    return op.flag("lower", true) ? cholesky(op[0]) : matrix_transpose(cholesky(matrix_transpose(op[0])));
  });
  add<"_linalg_inverse">(table, [](auto& op) { return inv(op[0]); });
  add<"_linalg_det">(table, [](auto& op) { return per_matrix(op, det(op[0])); });
  add<"_linalg_slogdet">(table, [](auto& op) {
    const auto [sign, logarithm] = slogdet(op[0]);
    return Values{per_matrix(op, sign), per_matrix(op, logarithm)};
  });
  add<"_linalg_gelqf">(table, [](auto& op) {
    const auto [q, r] = qr(matrix_transpose(op[0]));
    return Values{matrix_transpose(q), matrix_transpose(r)};
  });
  add<"_linalg_syevd">(table, [](auto& op) {
    const auto [values, vectors] = eigh(op[0]);
    return Values{matrix_transpose(vectors), values};
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
