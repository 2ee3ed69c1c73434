#pragma once

#include <weft/core/floats.hpp>
#include <weft/interchange/mxnet/import/symbol_op_use.hpp>

// Activations, softmax, and the ops that end a network, all as they act in inference.
namespace weft::detail::inline WEFT_ISA::from_mxnet {

auto activated(auto x, std::string_view kind) {
  if (kind == "relu") return relu(x);
  if (kind == "sigmoid") return sigmoid(x);
  if (kind == "tanh") return tanh(x);
  return kind == "softrelu" ? softplus(x) : x / (1 + abs(x));
}

WEFT_SHARED inline void add_activations(Converters& table) {
  add<"Activation">(table, [](auto& op) {
    if (!op.has("act_type")) op.refuse("act_type", "given");
    return activated(op[0], op.choice("act_type", "relu sigmoid tanh softrelu softsign"));
  });
  add<"relu sigmoid tanh softsign">(table, [](auto& op) { return activated(op[0], op.node.op); });
  add<"LeakyReLU">(table, [](auto& op) {
    const auto x = op[0];
    const std::string_view kind = op.choice("act_type", "leaky rrelu prelu elu selu gelu");
    op.attributes.pass_over("slope lower_bound upper_bound");  // each kind reads only its own
    if (kind == "gelu") return gelu(x);
    if (kind == "elu") return elu(x, op.number("slope", 0.25));
    if (kind == "selu") return 1.0507009873554805 * elu(x, 1.6732632423543772);
    if (kind == "leaky") return leaky_relu(x, op.number("slope", 0.25));
    if (kind == "rrelu")
      return leaky_relu(x, (op.number("lower_bound", 0.125) + op.number("upper_bound", 0.334)) / 2);
    Shape slopes = op.shape(1);
    if (slopes.size() == 1 && op.rank() > 1) slopes.insert(0, 1);
    while (slopes.size() < op.rank()) slopes.push_back(1);
    op.expect(broadcasts_to(slopes, op.partial_shape(x)), "gamma ", op.shape(1), " does not fit data ",
              op.partial_shape(x));
    return leaky_relu(x, reshape(op[1], slopes));
  });
  add<"hard_sigmoid">(
      table, [](auto& op) { return clip(op[0] * op.number("alpha", 0.2) + op.number("beta", 0.5), 0, 1); });
  // Places beyond the length that a second input may give take no part, and come out as 0.
  add<"softmax softmin log_softmax">(table, [](auto& op) {
    const int along = op.axis_of("axis", -1);
    auto x = op[0].dtype() == DType::float64 ? op[0] : as_type(op[0], op.type("dtype", op[0].dtype()));
    if (op.node.op == "softmin") x = -x;
    if (op.has("temperature")) x = x / op.number("temperature");
    const auto normalized = [&](auto logits) {
      return op.node.op == "log_softmax" ? log_softmax(logits, axes(along)) : softmax(logits, axes(along));
    };
    if (!op.flag("use_length")) return normalized(x);
    const auto places = op.counting({op.extent(0, along)});
    const auto counts = apply_with<AlongAxis>(axes(along), places, x) <
                        expand_dims(as_type(op[1], DType::int64), axes(along));
    return where(counts, normalized(where(counts, x, -infinity)), 0);
  });
  add<"SoftmaxActivation">(table, [](auto& op) {
    return op.choice("mode", "instance channel") == "channel" ? softmax(op.data(2), axes(1)) : softmax(op[0]);
  });
  add<"SoftmaxOutput">(table, [](auto& op) {
    const bool preserves_shape = op.flag("preserve_shape");
    if (op.flag("multi_output")) return softmax(op.data(2), axes(1));
    if (preserves_shape) return softmax(op[0]);
    if (op.rank() == 1) return squeeze(softmax(expand_dims(op[0], axes(1))), axes(1));
    return softmax(op[0], axes(axes_between(1, op.rank())));
  });
  add<"LinearRegressionOutput MAERegressionOutput SVMOutput">(table, [](auto& op) { return op[0]; });
  add<"LogisticRegressionOutput">(table, [](auto& op) { return sigmoid(op[0]); });
  add<"Dropout">(table, [](auto& op) {
    op.attributes.pass_over("p axes");  // nothing is dropped
    if (op.choice("mode", "training always") == "always" && op.number("p", 0.5) > 0)
      op.refuse("mode", "training: weft runs a symbol for inference, without random numbers");
    return op[0];
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
