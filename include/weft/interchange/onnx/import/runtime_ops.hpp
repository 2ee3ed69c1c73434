#pragma once

#include <weft/interchange/onnx/import/layer_ops.hpp>
#include <weft/interchange/onnx/import/math_ops.hpp>
#include <weft/interchange/onnx/import/quantized_ops.hpp>

// The ops of ONNX Runtime's own domain that its optimiser and its quantizers leave in published models.
namespace weft::detail::inline WEFT_ISA::from_onnx {

auto plus_input(const auto& op, auto x, int input) { return op.has(input) ? x + op[input] : x; }

/// The first `count` numbers of `bits` each along the last axis of some bytes, the lowest bits first.
auto unpacked(const auto& op, auto bytes, Index bits, Index count) {
  const Shape shape = op.shape_of(bytes);
  const auto shifts = op.table(DType::uint8, {8 / bits}, [&](Index at) { return at * bits; });
  const auto numbers = (expand_dims(bytes, axes(Dims{2})) >> shifts) & ((1 << bits) - 1);
  return as_type(sliced_along(reshape(numbers, Shape{shape[0], shape[1] * 8 / bits}), 1, range(0, count)),
                 op[0].dtype());
}

/// A row for each column of the product, with a scale and a zero point for each block of it.
auto narrow_weights(const auto& op) {
  const Index bits = op.integer("bits", 4);
  op.expect(bits == 2 || bits == 4 || bits == 8, "weft supports 2, 4 or 8 bits");
  op.expect(!op.has(4), "weft does not support g_idx");
  const Index rows = op.positive("N");
  const Index block = op.positive("block_size");
  const Index blocks = ceil_div(op.positive("K"), block);
  const auto by_rows = [&](int input) { return reshape(op[input], Shape{rows, -1}); };
  const auto by_blocks = [&](auto x) { return reshape(x, Shape{rows, blocks, -1}); };
  const auto zeros = !op.has(3)                   ? op.number(op[0].dtype(), 1 << (bits - 1))
                     : is_floating(op[3].dtype()) ? by_blocks(op[3])
                                                  : by_blocks(unpacked(op, by_rows(3), bits, blocks));
  const auto weights = (by_blocks(unpacked(op, by_rows(1), bits, blocks * block)) - zeros) * by_blocks(op[2]);
  return sliced_along(reshape(weights, Shape{rows, -1}), 1, range(0, op.positive("K")));
}

WEFT_SHARED inline void add_runtime_ops(Converters& table) {
  add<"com.microsoft.Gelu com.microsoft.BiasGelu">(table,
                                                   [](auto& op) { return gelu(plus_input(op, op[0], 1)); });
  add<"com.microsoft.FastGelu">(table, [](auto& op) { return tanh_gelu(plus_input(op, op[0], 1)); });
  add<"com.microsoft.QuickGelu">(table,
                                 [](auto& op) { return op[0] * sigmoid(op.real("alpha", 1.702F) * op[0]); });
  add<"com.microsoft.FusedMatMul">(table, [](auto& op) {
    op.expect(!op.flag("transBatchA") && !op.flag("transBatchB"),
              "weft does not support transBatchA and transBatchB");
    return scaled(matmul(op[0], op[1], {op.flag("transA"), op.flag("transB")}), op.real("alpha", 1));
  });
  add<"com.microsoft.SkipLayerNormalization">(table, [](auto& op) {
    const auto total = plus_input(op, op[0] + op[1], 4);
    return Values{plus_input(op, layer_norm(total, axes(Dims{-1}), op.real("epsilon", 1e-12F)) * op[2], 3),
                  {},
                  {},
                  total};
  });
  add<"com.microsoft.SkipSimplifiedLayerNormalization">(table, [](auto& op) {
    const auto total = plus_input(op, op[0] + op[1], 3);
    return Values{root_mean_square_norm(total, {-1}, op.real("epsilon", 1e-12F)) * op[2], {}, {}, total};
  });

  add<"com.microsoft.DynamicQuantizeMatMul">(table, [](auto& op) {
    return plus_input(
        op, product_in_bytes(op, op[0], less_zero_point(op, 1, 3, 1, DType::int32), per_line(op[2], 1)), 4);
  });
  add<"com.microsoft.MatMulIntegerToFloat">(table, [](auto& op) {
    return plus_input(
        op,
        as_type(integer_product(op, 0, 4, 1, 5), DType::float32) * (per_line(op[2], 2) * per_line(op[3], 1)),
        6);
  });
  add<"com.microsoft.MatMulNBits">(table, [](auto& op) {
    op.attributes.pass_over("accuracy_level");  // the least that is asked for
    return plus_input(op, matmul(op[0], narrow_weights(op), {.transpose_b = true}), 5);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
