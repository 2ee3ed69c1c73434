#pragma once

#include <weft/interchange/onnx/export/writer.hpp>

// ONNX's spelling of matrix products, and of their gradients. ops/linalg/bilinear.hpp has the operands.
namespace weft::detail::onnx_export {

/// With any bias, of two matrices of floats.
WEFT_SHARED inline Term gemm(const Terms& operands, const MatmulOptions& options) {
  const Shape in[]{operands[0].shape(), operands[1].shape()};
  Attributes attributes;
  if (options.transpose_a) attributes.emplace_back("transA", 1);
  if (options.transpose_b) attributes.emplace_back("transB", 1);
  return call("Gemm", operands, MatMul::shape(options, in), std::move(attributes));
}

WEFT_SHARED inline Term multiplied(const Term& a, const Term& b, const MatmulOptions& options) {
  const bool flips_a = options.transpose_a && a.rank() > 1;
  const bool flips_b = options.transpose_b && b.rank() > 1;
  if ((flips_a || flips_b) && a.rank() == 2 && b.rank() == 2 && is_floating(a.dtype))
    return gemm({a, b}, options);
  if ((flips_a && b.rank() == 1) || (flips_b && a.rank() == 1)) return matmul(b, a);
  return matmul(flips_a ? transposed(a) : a, flips_b ? transposed(b) : b);
}

/// By `a` if `is_left`, and otherwise by `b`. Vectors count as matrices meanwhile.
WEFT_SHARED inline Term product_gradient(const Writer& w, Term g, Term a, Term b, bool is_left) {
  const auto options = w.attributes<MatmulOptions>();
  const bool flips_a = options.transpose_a && a.rank() > 1;
  const bool flips_b = options.transpose_b && b.rank() > 1;
  if (b.rank() == 1) g = unsqueeze(g, {-1});
  if (a.rank() == 1) g = unsqueeze(g, {-2});
  if (is_left) {
    if (b.rank() == 1) b = unsqueeze(b, {-1});
    return sum_like(flips_a ? multiplied(b, g, {flips_b, true}) : multiplied(g, b, {false, !flips_b}), a);
  }
  if (a.rank() == 1) a = unsqueeze(a, {0});
  const Term whole = flips_b ? multiplied(g, a, {true, flips_a}) : multiplied(a, g, {!flips_a, false});
  return sum_like(b.rank() == 1 ? squeeze(whole, {-1}) : whole, b);
}

/// A row of `width` for each sample.
inline Term as_rows(const Term& x, const Term& width) {
  return x.rank() == 2 ? x : reshape(x, {size_like(x, -1), width});
}

WEFT_SHARED inline Term write_fully_connected(const Writer& w) {
  Terms operands = w.in;
  if (w.node.op != FullyConnected::name) operands.pop_back();
  if (w.result_shape().size() == 2) {
    operands[0] = as_rows(operands[0], extent(operands[1], 1));
    return gemm(operands, {.transpose_b = true});
  }
  const Term y = matmul(operands[0], transposed(operands[1]));
  return operands.size() > 2 ? y + operands[2] : y;
}

WEFT_SHARED inline void add_product_exporters(Exporters& table) {
  table.add("MatMul MatMulOutputGradient",
            [](const Writer& w) { return multiplied(w.in[0], w.in[1], w.attributes<MatmulOptions>()); });
  table.add("MatMulLeftGradient",
            [](const Writer& w) { return product_gradient(w, w.in[1], w.in[2], w.in[0], true); });
  table.add("MatMulRightGradient",
            [](const Writer& w) { return product_gradient(w, w.in[0], w.in[1], w.in[2], false); });
  table.add("FullyConnected FullyConnectedOutputGradient", write_fully_connected);
  table.add("FullyConnectedDataGradient", [](const Writer& w) {
    const Term rows = matmul(w.in[1], w.in[0]);
    return rows.rank() == w.in[2].rank() ? rows : reshape_like(rows, w.in[2]);
  });
  table.add("FullyConnectedWeightGradient", [](const Writer& w) {
    return gemm({as_rows(w.in[0], extent(w.in[2], 0)), as_rows(w.in[1], extent(w.in[2], 1))},
                {.transpose_a = true});
  });
}

}  // namespace weft::detail::onnx_export
