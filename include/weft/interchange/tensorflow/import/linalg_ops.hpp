#pragma once

#include <weft/interchange/tensorflow/import/node_def_use.hpp>

// Linear algebra. Where TensorFlow stops at a singular matrix, weft gives NaN or infinity.
namespace weft::detail::inline WEFT_ISA::tensorflow {

Value adjoint_if_asked(const auto& op) { return op.flag("adjoint") ? matrix_transpose(op[0]) : op[0]; }

/// With the rank of the first input, so that it is never taken for a batch of vectors.
Value right_hand_matrices(const auto& op) {
  op.expect(op.rank(1) >= 2, "the right-hand side must be a matrix");
  return op.rank(1) == op.rank(0) - 1 ? expand_dims(op[1], axis<0>) : op[1];
}

WEFT_SHARED inline void add_linalg_ops(Converters& table) {
  add<"MatrixSolve">(table, [](auto& op) { return solve(adjoint_if_asked(op), right_hand_matrices(op)); });
  add<"MatrixTriangularSolve">(table, [](auto& op) {
    const auto a = adjoint_if_asked(op);
    const auto b = right_hand_matrices(op);
    return op.flag("lower", true) != op.flag("adjoint") ? solve_triangular(a, b, lower_triangle)
                                                        : solve_triangular(a, b, upper_triangle);
  });
  add<"Cholesky">(table, [](auto& op) { return cholesky(op[0]); });
  add<"MatrixInverse">(table, [](auto& op) { return inv(adjoint_if_asked(op)); });
  add<"MatrixDeterminant">(table, [](auto& op) { return det(op[0]); });
  add<"LogMatrixDeterminant">(table, [](auto& op) {
    const auto [sign, logarithm] = slogdet(op[0]);
    return Values{sign, logarithm};
  });
  add<"Qr">(table, [](auto& op) {
    op.expect(!op.flag("full_matrices") || op.extent(0, -2) <= op.extent(0, -1),
              "weft does not support full_matrices for tall matrices");
    const auto [q, r] = qr(op[0]);
    return Values{q, r};
  });
  // Vectors that are not asked for are empty.
  add<"SelfAdjointEigV2">(table, [](auto& op) {
    if (!op.flag("compute_v", true)) return Values{eigvalsh(op[0]), op.filled(op[0].dtype(), {0}, 0)};
    const auto [values, vectors] = eigh(op[0]);
    return Values{values, vectors};
  });
  add<"Svd">(table, [](auto& op) {
    const bool is_full = op.flag("full_matrices");
    if (!op.flag("compute_uv", true)) {
      const auto empty = op.filled(op[0].dtype(), {0}, 0);
      return Values{svdvals(op[0]), empty, empty};
    }
    op.expect(!is_full || op.extent(0, -2) == op.extent(0, -1),
              "weft supports full_matrices only for square matrices");
    const auto [u, values, vt] = svd(op[0]);
    return Values{values, u, matrix_transpose(vt)};
  });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
