#pragma once

#include <weft/interchange/onnx/export/elimination.hpp>

// Singular values and eigenvalues, in doubles, by Jacobi's method: pairs of columns are rotated until all are
// orthogonal. Factors are packed as in ops/linalg/packed_factors.hpp.
namespace weft::detail::onnx_export {

/// The orthogonal V for which the columns of `a V` are orthogonal. In round r of a sweep, column i meets
/// column r - i.
WEFT_SHARED inline Term orthogonalising_rotation(const Term& a) {
  constexpr Index most_sweeps = 40;
  const Term count = extent(a, -1);
  const Term columns = column_numbers(a);
  const Term square = filled(number_like(a, 0), joined({sizes_of(a, 0, a.rank() - 2), {count, count}}));
  const Term no = a.draft->number(DType::boolean, 0);
  const auto round = [&](const Term& number, const Terms& state) {
    const Term partners = modulo(number - columns, count);
    const auto of_partner = [&](const Term& x) { return gather(x, partners, -1); };
    const Term own = sum(state[0] * state[0], {-2});
    const Term shared = sum(state[0] * of_partner(state[0]), {-2});
    const Term turns = (shared * shared > 1e-30 * own * of_partner(own)) & !equal(partners, columns);
    const Term lean = (of_partner(own) - own) / (2 * shared);
    const Term is_negative = where(equal(lean, 0), partners < columns, lean < 0);
    const Term tangent = where(turns, negated_where(is_negative, 1 / (abs(lean) + sqrt(1 + lean * lean))), 0);
    const auto rotated = [&](const Term& x) {
      return (x - tangent * of_partner(x)) / sqrt(1 + tangent * tangent);
    };
    return Turn{{rotated(state[0]), rotated(state[1]), state[2] | any(turns)}};
  };
  const auto sweep = [&](const Term& /*done*/, const Terms& state) {
    const Terms swept = repeat(count, {state[0], state[1], no}, round);
    return Turn{.states = {swept[0], swept[1]}, .goes_on = swept[2]};
  };
  return repeat(size_like(a, most_sweeps), {a, identity_like(square)}, sweep, !no)[1];
}

/// The columns of `vectors` in the order of `values`, which is a row.
inline Term in_order_of(const Term& values, bool descending, const Term& vectors) {
  return take_along(vectors, expand_like(top(values, extent(values, -1), -1, descending)[1], vectors), -1);
}

/// A row of the signs of each column's largest element.
inline Term leading_signs(const Term& vectors) {
  return sign(take_along(vectors, place_of("ArgMax", abs(vectors), -2, true), -2));
}

/// With a largest element of 1, so that no square leaves the range.
inline Term scaled_down(const Term& a) {
  return quotient_or_zero(a, reduce("ReduceMax", abs(a), {-2, -1}, true));
}

/// A shift makes the matrix positive definite, and then its singular vectors are its eigenvectors.
WEFT_SHARED inline Term write_eigh(const Writer& w) {
  const Term given = cast(w.in[0], DType::float64);
  const Term a = where(row_numbers(given) >= column_numbers(given), given, transposed(given));
  const Term shrunk = scaled_down(a);
  const Term found =
      orthogonalising_rotation(shrunk + identity_like(a) * (2 * sqrt(sum(shrunk * shrunk, {-2, -1}))));
  const Term values = sum(found * matmul(a, found), {-2});
  const Term sorted = in_order_of(values, false, values);
  if (w.node.op == "Eigenvalues") return cast(squeeze(sorted, {-2}), w.node.dtype);
  const Term vectors = in_order_of(values, false, found);
  return cast(concat({vectors * leading_signs(vectors), sorted}, -2), w.node.dtype);
}

/// U comes from a QR, so that it is orthonormal even where a value is 0.
WEFT_SHARED inline Term write_svd(const Writer& w) {
  const MatrixShape matrices(w.node.op, w.in[0].shape());
  const bool is_wide = matrices.rows != dynamic && matrices.rows < matrices.columns;
  const Term a = cast(is_wide ? transposed(w.in[0]) : w.in[0], DType::float64);
  const Term shrunk = scaled_down(a);
  const Term found = orthogonalising_rotation(shrunk);
  const Term rotated = matmul(shrunk, found);
  const Term lengths = sqrt(sum(rotated * rotated, {-2}));
  const auto longest_of = [&](const Term& x) {
    return cut(in_order_of(lengths, true, x), -1, 0, minimum(extent(a, -2), extent(a, -1)));
  };
  const Term values = longest_of(lengths) * reduce("ReduceMax", abs(a), {-2, -1}, true);
  if (w.node.op == "SingularValues") return cast(squeeze(values, {-2}), w.node.dtype);
  const Term columns = longest_of(rotated);
  const Term q = qr(columns).first;
  Term u = negated_where(sum(q * columns, {-2}) < 0, q);
  Term v = longest_of(found);
  if (is_wide) std::swap(u, v);
  return cast(concat({u * leading_signs(v), v * leading_signs(v), values}, -2), w.node.dtype);
}

WEFT_SHARED inline void add_spectrum_exporters(Exporters& table) {
  table.add("Eigh Eigenvalues", write_eigh);
  table.add("Svd SingularValues", write_svd);
}

}  // namespace weft::detail::onnx_export
