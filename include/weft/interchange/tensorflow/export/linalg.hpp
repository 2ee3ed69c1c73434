#pragma once

#include <weft/interchange/factor_rows.hpp>
#include <weft/interchange/tensorflow/export/writer.hpp>
#include <weft/ops/linalg/right_sides.hpp>

// TensorFlow's spelling of weft's linear algebra. Factors are packed as in ops/linalg/packed_factors.hpp.
namespace weft::detail::inline WEFT_ISA::tensorflow {

/// For an array of the first operand's rank.
WEFT_SHARED inline Written with_matrices_transposed(const Writer& w, const Written& x) {
  const int rank = w.shape(0).size();
  return w.transpose(x, order_moving(rank, rank - 1, rank - 2));
}

/// TensorFlow's solvers take no vectors, and MatrixSolve does not broadcast.
WEFT_SHARED inline Written write_solve(const Writer& w) {
  const bool has_vectors = are_vectors(w.shape(0).size(), w.shape(1).size());
  Written a = w.in[0];
  Written b = has_vectors ? w.expand(w.in[1], -1) : w.in[1];
  if (w.shape(0).size() > 2 || w.shape(1).size() > 2) {
    const auto extents = [&](const Written& x, Index first, Index last) {
      return w.slice(w.shape_of(x), {{first}, {last}, {1}});
    };
    const Written batch = w.op("BroadcastArgs", {extents(a, 0, -2), extents(b, 0, -2)});
    for (Written* x : {&a, &b})
      *x = w.op("BroadcastTo", {*x, w.concat({batch, extents(*x, -2, Slicing::open_end)}, 0)});
  }
  const Written x = w.node.op == "Solve" ? w.op("MatrixSolve", {a, b})
                                         : w.op("MatrixTriangularSolve", {a, b},
                                                {{"lower", {.b = w.node.op == "SolveLower"}}});
  return has_vectors ? w.squeeze(x, {-1}) : x;
}

WEFT_SHARED inline void add_linalg_exporters(Exporters& table) {
  table.add("Solve SolveLower SolveUpper", write_solve);
  table.add("Cholesky", [](const Writer& w) { return w.op("Cholesky", w.in); });
  table.add("Inverse", [](const Writer& w) { return w.op("MatrixInverse", w.in); });
  table.add("Determinant", [](const Writer& w) { return w.op("MatrixDeterminant", w.in); });
  table.add("LogDeterminant", [](const Writer& w) {
    const Written sign = w.op("LogMatrixDeterminant", w.in);
    return w.concat({w.expand(sign, -1), w.expand(w.result(sign, 1, sign.dtype), -1)}, -1);
  });
  table.add("Qr", [](const Writer& w) {
    const Written q = w.op("Qr", w.in);
    return w.concat({q, with_matrices_transposed(w, w.result(q, 1, q.dtype))}, -2);
  });
  table.add("Eigenvalues",
            [](const Writer& w) { return w.op("SelfAdjointEigV2", w.in, {{"compute_v", {.b = false}}}); });
  table.add("Eigh", [](const Writer& w) {
    const Written values = w.op("SelfAdjointEigV2", w.in);
    return w.concat({w.result(values, 1, values.dtype), w.expand(values, -2)}, -2);
  });
  table.add("SingularValues",
            [](const Writer& w) { return w.op("Svd", w.in, {{"compute_uv", {.b = false}}}); });
  table.add("Svd", [](const Writer& w) {
    const Written values = w.op("Svd", w.in);
    return w.concat(
        {w.result(values, 1, values.dtype), w.result(values, 2, values.dtype), w.expand(values, -2)}, -2);
  });
  table.add("FactorRows", [](const Writer& w) {
    const auto [first, last] = exporting::rows_of_factor(w);
    Slicing by;
    while (by.step.size() < w.shape(0).size() - 2) by.add(range());
    by.add(last == 0 ? range(first, {}) : range(first, last));
    return w.slice(w.in[0], by);
  });
  table.add("AsPseudoInverse", [](const Writer& w) { return w.in[0]; });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
