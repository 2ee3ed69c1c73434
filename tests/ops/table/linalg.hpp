#pragma once

#include "ops/table/row.hpp"

namespace op_table {

/// `f(a)` for symmetric `a`, and `u f(s) v'` for any: neither depends on the signs of the vectors.
inline constexpr auto matrix_root = weft::fuse([](auto a) {
  const auto [values, vectors] = eigh(a);
  return matmul(vectors * expand_dims(sqrt(values), weft::axis<-2>), matrix_transpose(vectors));
});
inline constexpr auto with_singular_roots = weft::fuse([](auto a) {
  const auto [u, values, vt] = svd(a);
  return matmul(u * expand_dims(sqrt(values), weft::axis<-2>), vt);
});

inline constexpr auto linalg_rows = [](auto& visit) {
  using namespace weft;
  // clang-format off
  ARRAY(0, matmul(x, x, {.transpose_b = true}), "x @ x.mT", special_values);
  ARRAY(0, matmul(labels, cast<int>(x * 4)), "");
  ARRAY(0, einsum<"aij,bkj->aibk">(placeholder_with_default(x, {dynamic, 3, 4}), x), "");
  ARRAY(1, einsum<"aij,bij->ba">(x, x * x), "np.einsum('aij,bij->ba', x, x * x)", special_values);
  ARRAY(0, einsum<"...kj,...ij">(x, x * x), "np.einsum('...kj,...ij', x, x * x)", special_values);
  ARRAY(0, matrix_transpose(x), "x.mT");
  ARRAY(0, tensordot(x, x * x, axis<2, 0>, axes(-1, 0)), "np.tensordot(x, x * x, ((2, 0), (2, 0)))", special_values);
  ARRAY(0, tensordot<1>(x, transpose(x)), "np.tensordot(x, x.T, 1)", special_values);
  ARRAY(0, dot(x, matrix_transpose(x)), "np.dot(x, x.mT)", special_values);
  ARRAY(0, dot(x, slice(x, 0, 1)), "np.dot(x, x[0, 1])", special_values);
  ARRAY(0, vecdot(x, slice(x, 0)), "np.vecdot(x, x[0])");
  ARRAY(0, vecdot(transpose(x), slice(x, 0, 1), axis<0>), "np.vecdot(x.T, x[0, 1], axis=0)", special_values);
  ARRAY(0, outer(x, slice(x, 0, 1)), "x[..., None] * x[0, 1]");
  ARRAY(0, cross(slice(x, range(), range(0, 3)), slice(x * x, 0, range(0, 3)), axis<-2>), "np.cross(x[:, :3], (x * x)[0, :3], axis=-2)");
  ARRAY(0, norm(x), "np.linalg.norm(x)");
  ARRAY(1, norm(x, axis<1>), "np.linalg.norm(x, axis=1)");
  ARRAY(0, vector_norm(x, axes(0, 2), keepdims), "np.linalg.vector_norm(x, axis=(0, 2), keepdims=True)");
  ARRAY(0, vector_norm<1>(x, axis<1>) + vector_norm<0>(x, axis<1>), "np.linalg.norm(x, 1, 1) + np.linalg.norm(x, 0, 1)");
  ARRAY(0, vector_norm<3>(x, axis<1>), "np.linalg.norm(x, 3, 1)");
  ARRAY(0, vector_norm<-2>(x, axis<1>), "np.linalg.norm(x, -2, 1)");
  ARRAY(0, vector_norm<Norm::infinity>(x) + vector_norm<Norm::negative_infinity>(x), "abs(x).max() + abs(x).min()");
  ARRAY(0, matrix_norm(x, keepdims), "np.linalg.matrix_norm(x, keepdims=True)");
  ARRAY(0, matrix_norm<-1>(x) + matrix_norm<Norm::infinity>(x), "np.linalg.matrix_norm(x, ord=-1) + np.linalg.matrix_norm(x, ord=np.inf)");

  MATRICES(0, square, einsum<"...ii->...i">(a), "np.einsum('...ii->...i', a)");
  MATRICES(0, square, einsum<"ii">(slice(a, 0)), "np.einsum('ii', a[0])");
  MATRICES(1, square, solve(a, b), "np.linalg.solve(a, b)", mxnet);
  MATRICES(0, square, solve(a, slice(b, range(), range(), 0)), "np.linalg.solve(a, b[..., :1])[..., 0]", mxnet);
  MATRICES(0, square, solve(a, slice(b, 0, range(), 0)), "np.linalg.solve(a, b[0, :, 0])", mxnet);
  MATRICES(0, square, solve(expand_dims(a, axis<1>), expand_dims(b, axis<0>)), "np.linalg.solve(a[:, None], b)", mxnet);
  MATRICES(0, definite, solve_triangular(a, b, lower_triangle), "np.linalg.solve(np.tril(a), b)");
  MATRICES(0, definite, solve_triangular(a, slice(b, 0, range(), 0), upper_triangle), "np.linalg.solve(np.triu(a), b[0, :, 0])");
  MATRICES(1, definite, cholesky(a), "np.linalg.cholesky(a)");
  MATRICES(0, square, inv(a), "np.linalg.inv(a)");
  MATRICES(0, square, det(a), "np.linalg.det(a)");
  MATRICES(0, square, part<0>(slogdet(a)) * part<1>(slogdet(a * 4)), "np.linalg.slogdet(a)[0] * np.linalg.slogdet(a * 4)[1]");
  MATRICES(0, square, matrix_power<-3>(a), "np.linalg.matrix_power(a, -3)");
  MATRICES(0, square, matrix_power<0>(a), "np.linalg.matrix_power(a, 0)");
  MATRICES(0, tall, part<0>(qr(a)), "np.linalg.qr(a)[0]");
  MATRICES(0, tall, -part<1>(qr(a)), "-np.linalg.qr(a)[1]");
  MATRICES(0, wide, concat(axis<-1>, part<0>(qr(a)), part<1>(qr(a))), "np.concatenate(np.linalg.qr(a), -1)", mxnet);
  MATRICES(0, square, eigvalsh(a), "np.linalg.eigvalsh(a)");
  MATRICES(0, definite, matrix_root(a), "np.array([linalg.sqrtm(np.tril(m) + np.tril(m, -1).T) for m in a])");
  MATRICES(0, wide, svdvals(a), "np.linalg.svdvals(a)", mxnet);
  MATRICES(0, tall, with_singular_roots(a), "(lambda u, s, vt: u * s[:, None] ** 0.5 @ vt)(*np.linalg.svd(a, False))", mxnet);
  MATRICES(0, wide, with_singular_roots(a), "(lambda u, s, vt: u * s[:, None] ** 0.5 @ vt)(*np.linalg.svd(a, False))", mxnet);
  MATRICES(0, tall, matrix_norm<2>(a) + matrix_norm<Norm::nuclear>(a), "np.linalg.matrix_norm(a, ord=2) + np.linalg.matrix_norm(a, ord='nuc')", mxnet);
  MATRICES(0, wide, pinv(a), "np.linalg.pinv(a)", mxnet);
  MATRICES(0, tall, lstsq(a, b), "np.array([np.linalg.lstsq(*each)[0] for each in zip(a, b)])", mxnet);
  MATRICES(0, wide, lstsq(a, slice(b, 0, range(), 0)), "np.linalg.pinv(a) @ b[0, :, 0]", mxnet);
  MATRICES(0, tall, matrix_rank(concat(axis<-1>, a, a), 1e-3), "np.linalg.matrix_rank(a)", mxnet);
  // clang-format on
};

}  // namespace op_table
