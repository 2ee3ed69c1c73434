#pragma once

#include "ops/table/row.hpp"

namespace op_table {

inline constexpr auto array_rows = [](auto& visit) {
  using namespace weft;
  // clang-format off
  ARRAY(2, sum(x, axis<0, 2>) * mean(x), "");
  ARRAY(1, mean(x, axes(1), keepdims) * weft::min(x, axis<0>), "");
  ARRAY(0, weft::max(x, axis<1>), "");
  ARRAY(1, prod(x, axis<-1>) + variance(x, axis<2>) + logsumexp(x, axis<2>), "");
  ARRAY(0, argmax(x, axis<1>) + argmin(x, axis<1>), "");
  ARRAY(0, any(x > 1.5, axis<1>) ^ all(x > 0.7, axis<1>), "");
  ARRAY(1, softmax(x, axis<1>) + log_softmax(x) + layer_norm(x), "");
  ARRAY(2, reshape(transpose(slice(x, range(), range({}, {}, -2)), {1, 2, 0}), {4, -1}), "");
  ARRAY(0, flatten(expand_dims(x, axis<1>)), "");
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
  // clang-format on
};

}  // namespace op_table
