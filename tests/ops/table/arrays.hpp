#pragma once

#include "ops/table/row.hpp"

namespace op_table {

inline constexpr auto array_rows = [](auto& visit) {
  using namespace weft;
  // clang-format off
  ARRAY(2, sum(x, axis<0, 2>) * mean(x), "x.sum((0, 2)) * x.mean()");
  ARRAY(1, mean(x, axes(1), keepdims) * weft::min(x, axis<0>), "x.mean(1, keepdims=True) * x.min(0)");
  ARRAY(0, weft::max(x, axis<1>), "x.max(1)", nothing, numbers);
  ARRAY(1, prod(x, axis<-1>) + variance(x, axis<2>) + logsumexp(x, axis<2>), "");
  ARRAY(0, argmax(x, axis<1>) + argmin(x, axis<1>), "x.argmax(1) + x.argmin(1)", nothing, numbers);
  ARRAY(0, any(x > 1.5, axis<1>) ^ all(x > 0.7, axis<1>), "(x > 1.5).any(1) ^ (x > 0.7).all(1)");
  ARRAY(1, softmax(x, axis<1>) + log_softmax(x) + layer_norm(x), "");
  ARRAY(2, reshape(transpose(slice(x, range(), range({}, {}, -2)), {1, 2, 0}), {4, -1}), "");
  ARRAY(0, flatten(expand_dims(x, axis<1>)), "x.reshape(len(x), -1)", nothing, numbers);
  ARRAY(2, weft::concat(axis<1>, x, part<1>(weft::split(x, {1, 2}, axis<1>))), "");
  ARRAY(2, cumsum(pad(tile(x, {2, 1, 1, 2}), {.before = {0, 1, 0, 2}}), axis<2>, {.exclusive = true}), "");
  ARRAY(2, part<0>(top_k(gather(x, labels, axis<2>) * slice(x, 0, 0, range(1)), 2, axis<1>)), "");
  ARRAY(1, squeeze(weft::stack(axis<0>, bias_add(x, slice(x, 0, range(), 0), axis<1>)), axis<0>), "");
  ARRAY(0, x * detail::typed_like(x, one_hot(labels, {.depth = 4})), "");
  ARRAY(1, placeholder_with_default(x, {dynamic, 3, 4}), "");
  ARRAY(0, prevent_gradient(x, "on purpose"), "", slope);
  ARRAY(0, fake_quantize(x, -2, 2, {.num_bits = 4}), "", slope | mxnet);
  ARRAY(0, dropout(x, 0.5, 7), "", exports);
  ARRAY(0, part<0>(batch_norm_training(x, slice(x, 0, range(), 0), slice(x, 1, range(), 1))), "");
  ARRAY(2, sparse_softmax_cross_entropy_with_logits(x, labels), "");
  ARRAY(1, softmax_cross_entropy_with_logits(x, x / 4), "");
  ARRAY(0, round_to(x, DType::float16), "", slope);
  ARRAY(0, gru_cell(flatten(x), slice(x, range(), 0), tile(slice(x, 0), {4, 1}), reshape(slice(x, 1), {12})), "");
  ARRAY(0, fully_connected(x, flatten(x), slice(x, range(), 0, 0)), "");
  ARRAY(0, convolution(x, slice(x, range(), range(), range(0, 2)), slice(x, range(), 0, 0)), "");
  ARRAY(0, deconvolution(x, transpose(x, {1, 0, 2})), "");
  ARRAY(0, max_pool(x, {.kernel = {2}}) * average_pool(x, {.kernel = {2}}), "");
  ARRAY(0, softmax(x, axis<1>), "special.softmax(x, 1)", special_values);
  ARRAY(0, log_softmax(x) + logsumexp(x, axis<0>), "special.log_softmax(x, -1) + special.logsumexp(x, 0)", special_values);
  ARRAY(0, prod(x, axis<1>), "x.prod(1)", nothing, numbers);
  ARRAY(0, cumulative_sum(permute_dims(tile(x, {2, 1}), {2, 0, 1}), axis<1>), "np.tile(x, (2, 1)).transpose(2, 0, 1).cumsum(1)", nothing, numbers);
  ARRAY(0, gather(x, labels, axis<2>), "x[:, :, labels]", nothing, numbers);
  // clang-format on
};

inline constexpr auto source_rows = [](auto& visit) {
  using namespace weft;
  // clang-format off
  ARRAY(1, x * zeros_like(x) + ones_like(x) * full_like(x, 3) * x, "x * 0 + 3 * x", nothing, numbers);
  ARRAY(0, zeros<int>(shape_from(extent_of(x, axis<1>), 2)) + ones<int>({2}) + full(shape_from(2), 7), "np.full((x.shape[1], 2), 8)");
  ARRAY(1, full(shape_from(labels), mean(x)), "np.full(labels.shape, x.mean())");
  ARRAY(0, arange(extent_of(x, axis<-1>)) + expand_dims(arange(7, -2, -4), axis<1>), "np.arange(x.shape[-1]) + np.arange(7, -2, -4)[:, None]");
  ARRAY(1, linspace(weft::min(x), mean(x), extent_of(x, axis<2>)), "np.linspace(x.min(), x.mean(), x.shape[2])", special_values);
  ARRAY(0, linspace(-1.0, 2.0, extent_of(x, axis<2>), no_endpoint), "np.linspace(-1, 2, x.shape[2], endpoint=False)");
  ARRAY(0, eye<int>(extent_of(x, axis<1>), extent_of(x, axis<2>), -1), "np.eye(*x.shape[1:], -1)");
  ARRAY(1, part<0>(meshgrid(slice(x, 0, 0), slice(x, 1, range(), 0), slice(x, range(), 1, 1))), "np.meshgrid(x[0, 0], x[1, :, 0], x[:, 1, 1])[0]", nothing, numbers);
  ARRAY(0, -part<1>(meshgrid<Indexing::ij>(slice(x, 0, 0), slice(x, 1, range(), 0))), "-np.meshgrid(x[0, 0], x[1, :, 0], indexing='ij')[1]");
  ARRAY(0, random_normal<double>(fold_in(5, 1), shape_from(x)) * random_uniform<double>(6, shape_from(x)), "", exports);
  ARRAY(0, where(random_bernoulli(1, shape_from(x), x / 2), random_integers(2, {4}, -3, 9), 0), "", exports);
  // clang-format on
};

inline constexpr auto rearranging_rows = [](auto& visit) {
  using namespace weft;
  // clang-format off
  ARRAY(1, broadcast_to(slice(x, range(), range(0, 1)), shape_from(x)), "np.broadcast_to(x[:, :1], x.shape)", nothing, numbers);
  ARRAY(0, -part<1>(broadcast_arrays(x, expand_dims(labels, axis<2>))), "-np.broadcast_arrays(x, labels[..., None])[1]");
  ARRAY(0, reshape(x, shape_from(transpose(x))), "x.reshape(x.T.shape)");
  ARRAY(0, reshape(x, {same_extent, 1, -1}), "x.reshape(len(x), 1, -1)");
  ARRAY(1, moveaxis(flip(x, axis<0, -1>), axis<0, 1>, axis<-1, 0>), "np.moveaxis(np.flip(x, (0, -1)), (0, 1), (-1, 0))", nothing, numbers);
  ARRAY(0, flip(x), "np.flip(x)");
  ARRAY(1, roll(x, -5, axis<1, 2>), "np.roll(x, -5, (1, 2))", nothing, numbers);
  ARRAY(0, roll(x, 7), "np.roll(x, 7)");
  ARRAY(1, repeat(repeat(x, 3, axis<1>), 2), "x.repeat(3, 1).repeat(2)", nothing, numbers);
  ARRAY(1, tril(x, 1) * 2 + triu(x), "np.tril(x, 1) * 2 + np.triu(x)", nothing, numbers);
  ARRAY(1, diagonal(x, 1), "x.diagonal(1, -2, -1)", nothing, numbers);
  ARRAY(1, diag(diag(slice(x, 0), -1), 2), "np.diag(np.diag(x[0], -1), 2)", nothing, numbers);
  ARRAY(0, trace(x), "x.trace(0, -2, -1)", nothing, numbers);
  ARRAY(1, diff<2>(diff(x, axis<1>)), "np.diff(np.diff(x, axis=1), 2)", nothing, numbers);
  ARRAY(1, pad(x, {.before = {1, 0, 9}, .after = {0, 7, 2}}, PadMode::reflect), "np.pad(x, ((1, 0), (0, 7), (9, 2)), 'reflect')", nothing, numbers);
  ARRAY(0, pad(x, {.before = {3, 0, 9}, .after = {0, 7, 2}}, PadMode::symmetric), "np.pad(x, ((3, 0), (0, 7), (9, 2)), 'symmetric')");
  ARRAY(0, pad(x, {.before = {3, 0, 9}, .after = {0, 7, 2}}, PadMode::wrap), "np.pad(x, ((3, 0), (0, 7), (9, 2)), 'wrap')");
  ARRAY(0, pad(x, {.after = {2, 1, 3}}, PadMode::edge), "np.pad(x, ((0, 2), (0, 1), (0, 3)), 'edge')");
  ARRAY(2, cumprod(x, axis<1>), "x.cumprod(1)", mxnet, numbers);
  ARRAY(0, cumprod(slice(x, 0, range(), range(0, 3))), "x[0, :, :3].cumprod()", mxnet, numbers);
  ARRAY(0, cumulative_prod(x * 0.8, axis<-1>), "(x * np.array(0.8, dtype)).astype(dtype).cumprod(-1)", mxnet);
  ARRAY(1, stddev(x, axis<0, 2>, ddof<1>) + var(x), "x.std((0, 2), ddof=1) + x.var()", nothing, numbers);
  ARRAY(0, count_nonzero(floor(x), axis<1>), "np.count_nonzero(np.floor(x), 1)");
  // clang-format on
};

inline constexpr auto indexing_rows = [](auto& visit) {
  using namespace weft;
  // clang-format off
  ARRAY(1, take(x, labels - 2, axis<2>), "x.take(labels - 2, 2)", nothing, numbers);
  ARRAY(1, take_along_axis(x, expand_dims(slice(labels, range(0, 1)) - 2, axis<2>)), "np.take_along_axis(x, labels[:1, :, None] - 2, 2)", mxnet, numbers);
  ARRAY(0, take_along_axis(x, argsort(-x, axis<1>), axis<1>), "np.take_along_axis(x, (-x).argsort(1), 1)", mxnet);
  ARRAY(1, put_along_axis(x, expand_dims(labels, axis<2>), slice(x, range(), range(), range(0, 1)) * 2), "(y := x.copy(), np.put_along_axis(y, labels[..., None], x[..., :1] * 2, 2))[0]", exports, numbers);
  ARRAY(2, scatter(x, slice(labels, 1), transpose(slice(x, range(), range(), range(0, 1)), {0, 2, 1}) * 2, axis<2>), "(y := x.copy(), y.__setitem__((..., labels[1]), x[:, None, :, 0] * 2))[0]", mxnet, numbers);
  ARRAY(1, scatter_add(transpose(x), labels, slice(x, 1, 1, 1)), "(y := x.T.copy(), np.add.at(y, labels, x[1, 1, 1]))[0]", mxnet, numbers);
  ARRAY(1, segment_sum(x, slice(labels, 0), 5, axis<1>), "np.stack([x[:, labels[0] == i].sum(1) for i in range(5)], 1)", mxnet, numbers);
  ARRAY(0, segment_sum(x, labels, extent_of(x, axis<2>)), "np.stack([x[labels == i].sum(0) for i in range(x.shape[2])])", mxnet);
  ARRAY(0, bincount(labels, 6), "np.bincount(labels.ravel(), minlength=6)", mxnet);
  ARRAY(1, bincount(labels, 4, slice(x, range(), range(), 0)), "np.bincount(labels.ravel(), x[..., 0].ravel(), 4)", mxnet);
  ARRAY(1, sort(x), "np.sort(x)", nothing, numbers);
  ARRAY(0, sort(x, axis<1>, {.descending = true}), "np.flip(np.sort(x, 1), 1)", nothing, numbers);
  ARRAY(0, argsort(x), "x.argsort(stable=True)", nothing, numbers);
  ARRAY(0, argsort(x, axis<0>, {.descending = true}), "len(x) - 1 - x[::-1].argsort(0, stable=True)[::-1]", nothing, numbers);
  ARRAY(0, searchsorted(sort(slice(x, 0, 0)), x), "np.sort(x[0, 0]).searchsorted(x)", mxnet, numbers);
  ARRAY(0, searchsorted(sort(slice(x, 0, 0)), x, Side::right), "np.sort(x[0, 0]).searchsorted(x, 'right')", mxnet, numbers);
  ARRAY(0, isin(x, slice(x, 1, 1)), "np.isin(x, x[1, 1])", mxnet, numbers);
  ARRAY(0, histogram(x, 10, 0.75, 2), "np.histogram(x.astype(dtype), 10, (0.75, 2))[0]", mxnet, numbers);
  ARRAY(0, histogram(x, 7), "np.histogram(x[np.isfinite(x)], 7)[0]", mxnet);
  ARRAY(0, histogram(x, square(arange(4))), "np.histogram(x, np.arange(4) ** 2)[0]", mxnet, numbers);
  ARRAY(1, interp(slice(x, 1), cumsum(slice(x, 0, 0)) / 4 + 0.5, slice(x, 0, 1)), "np.interp(x[1], x[0, 0].astype(dtype).cumsum() / 4 + 0.5, x[0, 1])", mxnet | special_values);
  // clang-format on
};

}  // namespace op_table
