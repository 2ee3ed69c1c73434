#pragma once

#include <limits>

#include <weft/interchange/onnx/export/writer.hpp>

// Of linear algebra ONNX has only the determinant. So each factorisation is a Loop whose turn works on whole
// matrices, with masks in place of ranges. Here are those that eliminate a column in each turn.
namespace weft::detail::onnx_export {

// These broadcast against the matrices.
inline Term row_numbers(const Term& a) { return unsqueeze(count_to(extent(a, -2)), {1}); }
inline Term column_numbers(const Term& a) { return count_to(extent(a, -1)); }

// These keep their axis.
inline Term row_of(const Term& a, const Term& k) { return gather(a, unsqueeze(k, {0}), -2); }
inline Term column_of(const Term& a, const Term& k) { return gather(a, unsqueeze(k, {0}), -1); }

inline Term identity_like(const Term& a) {
  return expand_like(cast(equal(row_numbers(a), column_numbers(a)), a.dtype), a);
}

struct Eliminated {
  Term solutions;
  Term pivots;  ///< As a column. Their product is the determinant.
};

/// Gauss and Jordan's elimination, with partial pivoting. `a` and `sides` have the same batch axes. A pivot
/// of 0 is replaced by `for_zero`.
WEFT_SHARED inline Eliminated eliminate(const Term& a, const Term& sides, const TermOrNumber& for_zero) {
  const Term rows = row_numbers(a);
  const Term no_pivots = filled(number_like(a, 1), joined({sizes_of(a, 0, a.rank() - 1), {size_like(a, 1)}}));
  const Terms last =
      repeat(extent(a, -1), {concat({a, sides}, -1), no_pivots}, [&](const Term& k, const Terms& state) {
        const Term best = place_of("ArgMax", where(rows >= k, abs(column_of(state[0], k)), -1), -2, true);
        const Term order = where(equal(rows, k), best, where(equal(rows, best), k, rows));
        const Term exchanged = take_along(state[0], expand_like(order, state[0]), -2);
        const Term found = column_of(row_of(exchanged, k), k);
        const Term pivot = where(equal(found, 0), for_zero, found);
        const Term unit_row = row_of(exchanged, k) / pivot;
        return Turn{{where(equal(rows, k), unit_row, exchanged - column_of(exchanged, k) * unit_row),
                     where(equal(rows, k), negated_where(best > k, pivot), state[1])}};
      });
  return {cut(last[0], -1, extent(a, -1), extent(sides, -1)), last[1]};
}

/// Of these, those after a 0 would be NaN, and are 1.
inline Term pivots_of(const Term& a) {
  const Term pivots = eliminate(a, cut(a, -1, 0, size_like(a, 0)), 0).pivots;
  return squeeze(where(is_nan(pivots) & (sum(cast(equal(pivots, 0), a.dtype), {-2}) > 0), 1, pivots), {-1});
}

WEFT_SHARED inline Term write_solve(const Writer& w) {
  Term a = w.in[0];
  if (w.node.op != "Solve") a = call("Trilu", {a}, a.shape(), {{"upper", w.node.op == "SolveUpper"}});
  const bool has_vectors = are_vectors(a.rank(), w.in[1].rank());
  const Term b = has_vectors ? unsqueeze(w.in[1], {-1}) : w.in[1];
  const auto with_batch_of = [](const Term& x, const Term& other) {
    return expand(x, joined({sizes_of(other, 0, other.rank() - 2), Sizes(2, size_like(x, 1))}));
  };
  const Term x = eliminate(with_batch_of(a, b), with_batch_of(b, a), 0).solutions;
  return has_vectors ? squeeze(x, {-1}) : x;
}

/// A singular matrix is taken for a neighbour that is not, whose adjugate differs only by rounding.
WEFT_SHARED inline Term write_adjugate(const Writer& w) {
  const Term a = cast(w.in[0], DType::float64);
  const Term largest = reduce("ReduceMax", abs(a), {-2, -1}, true);
  const Eliminated found = eliminate(
      a, identity_like(a), where(equal(largest, 0), 1e-30, largest) * std::numeric_limits<double>::epsilon());
  return cast(found.solutions * reduce("ReduceProd", found.pivots, {-2}, true), w.node.dtype);
}

WEFT_SHARED inline Term cholesky(const Term& a) {
  const Term rows = row_numbers(a);
  const Term columns = column_numbers(a);
  return repeat(extent(a, -1), {a}, [&](const Term& k, const Terms& state) {
    const Term given = column_of(state[0], k);
    const Term column = where(rows >= k, given / sqrt(row_of(given, k)), 0);
    return Turn{
        {where(equal(columns, k), column, state[0] - where(columns > k, column * transposed(column), 0))}};
  })[0];
}

/// Q and R, by Householder's reflections, with LAPACK's signs.
WEFT_SHARED inline std::pair<Term, Term> qr(const Term& a) {
  const Term rows = row_numbers(a);
  const Term least = minimum(extent(a, -2), extent(a, -1));
  const Term thin = cut(a, -1, 0, least);
  const auto reflected = [](const Term& x, const Term& normal) {
    return x - 2 * normal * matmul(transposed(normal), x);
  };
  const Terms factored = repeat(least, {a, thin}, [&](const Term& k, const Terms& state) {
    const Term column = column_of(state[0], k);
    const Term top = row_of(column, k);
    const Term below = where(rows > k, column, 0);
    const Term rest = sum(below * below, {-2});
    const Term lead = top + negated_where(top < 0, sqrt(top * top + rest));
    const Term normal =
        where(equal(rest, 0), 0, where(equal(rows, k), lead, below) / sqrt(lead * lead + rest));
    return Turn{{reflected(state[0], normal), where(equal(column_numbers(thin), k), normal, state[1])}};
  });
  const Term q = repeat(least, {identity_like(thin)}, [&](const Term& done, const Terms& state) {
    return Turn{{reflected(state[0], column_of(factored[1], as_scalar(least - 1) - done))}};
  })[0];
  const Term r = cut(factored[0], -2, 0, least);
  return {q, call("Trilu", {r}, r.shape())};
}

WEFT_SHARED inline void add_elimination_exporters(Exporters& table) {
  table.add("Solve SolveLower SolveUpper", write_solve);
  table.add("Inverse",
            [](const Writer& w) { return eliminate(w.in[0], identity_like(w.in[0]), 0).solutions; });
  table.add("Adjugate", write_adjugate);
  table.add("Cholesky", [](const Writer& w) { return cholesky(w.in[0]); });
  table.add("Determinant", [](const Writer& w) {
    return w.node.dtype == DType::float32 ? w.as("Det", w.in)
                                          : reduce("ReduceProd", pivots_of(w.in[0]), {-1}, false);
  });
  table.add("LogDeterminant", [](const Writer& w) {
    const Term pivots = pivots_of(w.in[0]);
    return concat({reduce("ReduceProd", sign(pivots), {-1}, true), sum(log(abs(pivots)), {-1})}, -1);
  });
  table.add("Qr", [](const Writer& w) {
    const auto [q, r] = qr(cast(w.in[0], DType::float64));
    return cast(concat({q, transposed(r)}, -2), w.node.dtype);
  });
}

}  // namespace weft::detail::onnx_export
