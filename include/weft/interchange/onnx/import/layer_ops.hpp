#pragma once

#include <string>

#include <weft/interchange/onnx/import/node_use.hpp>

// Products, normalisations and losses.
namespace weft::detail::inline WEFT_ISA::from_onnx {

auto scaled(auto x, double factor) { return factor == 1 ? x : x * factor; }

/// With a number for each channel, along the second axis.
auto scaled_and_shifted(const auto& op, auto x) {
  return x * along_axis(op[1], 1, op.rank()) + along_axis(op[2], 1, op.rank());
}

inline double epsilon_of(const NodeUse& op) {
  op.attributes.pass_over("stash_type");  // nothing is computed with less than float32
  return op.real("epsilon", 1e-5F);
}

auto root_mean_square_norm(auto x, const Dims& along, double epsilon) {
  return x * rsqrt(mean(square(x), axes(along), keepdims) + epsilon);
}

Values batch_normalized(const auto& op) {
  const double momentum = op.real("momentum", 0.9F);
  const bool has_channels = op.rank() > 1;
  const auto x = has_channels ? op[0] : reshape(op[0], Shape{-1, 1});
  op.expect(op.flag("spatial", true), "weft does not support spatial = 0");
  op.attributes.pass_over("is_test");
  if (!op.flag("training_mode")) {
    op.expect(!op.wants(1), "it has statistics as results, but no training_mode");
    const auto y = batch_norm(x, op[1], op[2], op[3], op[4], axes(1), epsilon_of(op));
    return {has_channels ? y : reshape(y, Shape{-1})};
  }
  const auto [y, average, spread] = batch_norm_training(x, op[1], op[2], axes(1), epsilon_of(op));
  return {has_channels ? y : reshape(y, Shape{-1}), op[3] * momentum + average * (1 - momentum),
          op[4] * momentum + spread * (1 - momentum)};
}

/// The classes are along the second axis.
auto negative_log_likelihood(const auto& op, auto log_probabilities) {
  const auto given = as_type(op[1], DType::int64);
  const auto counts = op.has("ignore_index") ? given != op.integer("ignore_index") : given == given;
  const auto labels = where(counts, given, 0);
  const auto each_class = op.has(2) ? op[2] : op.filled(op[0].dtype(), {op.extent(0, 1)}, 1);
  const auto weights = where(counts, gather(each_class, labels, axes(0)), 0);
  const auto picked = take_along_axis(log_probabilities, expand_dims(labels, axes(Dims{1})), axes(1));
  const auto losses = where(counts, -squeeze(picked, axes(Dims{1})) * weights, 0);
  const std::string_view reduction = op.choice("reduction", "mean sum none");
  return reduction == "none" ? losses : reduction == "sum" ? sum(losses) : sum(losses) / sum(weights);
}

WEFT_SHARED inline void add_layer_ops(Converters& table) {
  add<"MatMul">(table, [](auto& op) { return matmul(op[0], op[1]); });
  add<"Gemm">(table, [](auto& op) {
    const MatmulOptions options{op.flag("transA"), op.flag("transB")};
    const auto product = scaled(matmul(op.of_rank(0, 2), op.of_rank(1, 2), options), op.real("alpha", 1));
    const double beta = op.real("beta", 1);
    return op.has(2) && beta != 0 ? product + scaled(op[2], beta) : product;
  });
  add<"Einsum">(table, [](auto& op) {
    std::string equation(op.word("equation", ""));
    std::erase(equation, ' ');
    op.expect(op.size() <= 4, "weft supports at most 4 operands");
    return op.size() <= 1   ? einsum(equation, op[0])
           : op.size() == 2 ? einsum(equation, op[0], op[1])
           : op.size() == 3 ? einsum(equation, op[0], op[1], op[2])
                            : einsum(equation, op[0], op[1], op[2], op[3]);
  });
  add<"Det">(table, [](auto& op) { return det(op[0]); });

  add<"BatchNormalization">(table, [](auto& op) { return batch_normalized(op); });
  add<"InstanceNormalization">(table, [](auto& op) {
    return scaled_and_shifted(op, layer_norm(op[0], axes(axes_between(2, op.rank())), epsilon_of(op)));
  });
  add<"GroupNormalization">(table, [](auto& op) {
    const Index groups = op.positive("num_groups");
    op.expect(op.extent(0, 1) % groups == 0, "num_groups ", groups, " does not divide ", op.extent(0, 1),
              " channels");
    const Shape grouped{op.extent(0, 0), groups, extent_product(op.shape(), 1, op.rank()) / groups};
    const auto normal = layer_norm(reshape(op[0], grouped), axes(Dims{2}), epsilon_of(op));
    if (op.node.opset >= 21) return scaled_and_shifted(op, reshape(normal, op.shape()));
    return reshape(normal * along_axis(op[1], 1, 3) + along_axis(op[2], 1, 3), op.shape());
  });
  add<"LayerNormalization">(table, [](auto& op) {
    const auto along = axes(axes_between(op.axis(-1), op.rank()));
    const auto y = layer_norm(op[0], along, epsilon_of(op)) * op[1];
    Values results{op.has(2) ? y + op[2] : y};
    if (!op.wants(1) && !op.wants(2)) return results;
    const auto average = mean(op[0], along, keepdims);
    return Values{results[0], average,
                  rsqrt(mean(square(op[0] - average), along, keepdims) + epsilon_of(op))};
  });
  add<"RMSNormalization SimplifiedLayerNormalization">(table, [](auto& op) {
    const auto normal = root_mean_square_norm(op[0], axes_between(op.axis(-1), op.rank()), epsilon_of(op));
    return as_type(normal, op[1].dtype()) * op[1];
  });
  add<"MeanVarianceNormalization">(table, [](auto& op) {
    const auto along = axes(op.has("axes") ? op.list("axes") : Dims{0, 2, 3});
    const auto centred = op[0] - mean(op[0], along, keepdims);
    return centred / (sqrt(mean(square(centred), along, keepdims)) + 1e-9);
  });
  add<"LpNormalization">(table, [](auto& op) {
    const Index order = op.integer("p", 2);
    op.expect(order == 1 || order == 2, "p must be 1 or 2");
    const auto total = sum(order == 1 ? abs(op[0]) : square(op[0]), axes(Dims{op.axis(-1)}), keepdims);
    return div_no_nan(op[0], order == 1 ? total : sqrt(total));
  });
  add<"LRN">(table, [](auto& op) {
    const Index size = op.positive("size");
    const Shape shape = op.shape();
    const Shape planes{shape[0], op.extent(0, 1), extent_product(shape, 2, shape.size())};
    const auto squares = pad(reshape(square(op[0]), planes), {{0, (size - 1) / 2, 0}, {0, size / 2, 0}});
    const auto averages = average_pool(squares, {.kernel = {size}, .stride = {1}, .layout = Layout::nhwc});
    return op[0] * pow(op.real("bias", 1) + op.real("alpha", 1e-4F) * reshape(averages, shape),
                       -op.real("beta", 0.75F));
  });

  add<"NegativeLogLikelihoodLoss">(table, [](auto& op) { return negative_log_likelihood(op, op[0]); });
  add<"SoftmaxCrossEntropyLoss">(table, [](auto& op) {
    const auto log_probabilities = log_softmax(op[0], axes(Dims{1}));
    return Values{negative_log_likelihood(op, log_probabilities), log_probabilities};
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
