#pragma once

#include <weft/interchange/factor_rows.hpp>
#include <weft/interchange/mxnet/export/writer.hpp>
#include <weft/ops/linalg/right_sides.hpp>

// MXNet's spelling of weft's linear algebra. It has no general solver and no SVD. Factors are packed as in
// ops/linalg/packed_factors.hpp.
namespace weft::detail::inline WEFT_ISA::to_mxnet {

/// For an array of the first operand's rank.
WEFT_SHARED inline Written with_matrices_transposed(const Writer& w, Written x) {
  const int last = w.shape(0).size() - 1;
  return w.op("SwapAxis", {x}, {{"dim1", spell(last - 1)}, {"dim2", spell(last)}});
}

inline Written second_result(Written first) { return {{first.edge.node, 1}, first.dtype}; }

WEFT_SHARED inline void add_linalg_exporters(Exporters& table) {
  table.add("SolveLower SolveUpper", [](const Writer& w) {
    const bool has_vectors = are_vectors(w.shape(0).size(), w.shape(1).size());
    const Written b = has_vectors ? w.expand(w.in[1], -1) : w.in[1];
    const auto corner = [&](Written x) { return w.part(w.part(x, -1, 0, 1), -2, 0, 1); };
    const Written x = w.op("_linalg_trsm", {w.spread(w.in[0], {corner(b)}), w.spread(b, {corner(w.in[0])})},
                           {{"lower", spell(w.node.op == "SolveLower")}});
    return has_vectors ? w.squeeze(x, {-1}) : x;
  });
  table.add("Cholesky", [](const Writer& w) { return w.op("_linalg_potrf", w.in); });
  table.add("Inverse", [](const Writer& w) { return w.op("_linalg_inverse", w.in); });
  table.add("Determinant", [](const Writer& w) { return w.op("_linalg_det", w.in); });
  table.add("LogDeterminant", [](const Writer& w) {
    const Written sign = w.op("_linalg_slogdet", w.in);
    const int last = w.shape(0).size() - 2;
    if (last == 0) return w.concat({sign, second_result(sign)}, 0);
    return w.concat({w.expand(sign, last), w.expand(second_result(sign), last)}, last);
  });
  table.add("Qr", [](const Writer& w) {
    const MatrixShape a(w.node.op, w.shape(0));
    if (a.rows != dynamic && a.rows < a.columns) w.refuse("has no counterpart for wide matrices");
    const Written q = w.op("_linalg_gelqf", {with_matrices_transposed(w, w.in[0])});
    return w.concat({with_matrices_transposed(w, q), second_result(q)}, a.batch.size());
  });
  table.add("Eigenvalues", [](const Writer& w) { return second_result(w.op("_linalg_syevd", w.in)); });
  table.add("Eigh", [](const Writer& w) {
    const Written vectors = w.op("_linalg_syevd", w.in);
    const int rows = w.shape(0).size() - 2;
    return w.concat({with_matrices_transposed(w, vectors), w.expand(second_result(vectors), rows)}, rows);
  });
  table.add("FactorRows", [](const Writer& w) {
    const auto [first, last] = exporting::rows_of_factor(w);
    return w.part(w.in[0], -2, first, last);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::to_mxnet
