#pragma once

#include <weft/core/seal.hpp>
#include <weft/ops/nn/fully_connected.hpp>
#include <weft/passes/fusion.hpp>

namespace weft::detail {

/// Turns `matmul(x, w) + bias`, for large constant weights, into a `fully_connected`, whose kernel adds the
/// bias while the sums are still in registers.
class BiasFusion : Fusion {
 public:
  WEFT_SHARED BiasFusion(GraphBuilder& graph, std::span<const int> wanted) : Fusion(graph, wanted) {
    for (int node = 0; node < graph.size(); ++node) {
      if (!is<Add>(node) || graph.dtype(node) != DType::float32 || !may_change(node)) continue;
      const std::size_t side = is<MatMul>(operand(node, 0)) ? 0 : 1;
      if (const int product = operand(node, side); is<MatMul>(product) && readers(product) == 1)
        fuse(node, product, operand(node, 1 - side));
    }
  }

 private:
  WEFT_SHARED void fuse(int sum, int product, int bias) {
    const auto options = attributes_of<MatmulOptions>(graph_, product);
    const int x = operand(product, 0);
    int weights = operand(product, 1);
    const NodeRecord& stored = graph_[weights];
    if (options.transpose_a || !stored.frozen || shape_of(weights).size() != 2 ||
        !Seal::is_large(*stored.value) || shape_of(bias) != Shape{shape_of(product).back()}) {
      return;
    }
    if (!options.transpose_b) {
      turn_into<Transpose<false>>(product, {}, {weights}, graph_op<Transpose<false>>());
      graph_[product].shape = Shape{shape_of(weights)[1], shape_of(weights)[0]};
      weights = product;
    }
    turn_into<FullyConnected>(sum, {.flatten = false}, {x, weights, bias}, graph_op<FullyConnected>());
    graph_[sum].folded_from = graph_[product].name;
  }
};

}  // namespace weft::detail
