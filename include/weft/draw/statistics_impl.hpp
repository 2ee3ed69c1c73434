#pragma once

#include <cstddef>
#include <string_view>

#include <weft/draw/node_facts.hpp>
#include <weft/draw/statistics.hpp>
#include <weft/interchange/tensorflow/format/graph_index.hpp>

// The formulas that a new StatisticRegistry has. Ops in CamelCase are mostly TensorFlow's, and the rest
// MXNet's.
namespace weft {
namespace detail::formulas {

/// A number that may be unknown. Arithmetic on an unknown one, or that overflows, gives an unknown one.
struct Count {
  std::optional<std::int64_t> value;

  Count() = default;
  Count(std::int64_t known) : value(known) {}  // NOLINT(google-explicit-constructor): for literals

  friend Count operator*(Count a, Count b) {
    std::int64_t result = 0;
    return a.value && b.value && !__builtin_mul_overflow(*a.value, *b.value, &result) ? result : Count{};
  }

  friend Count operator+(Count a, Count b) {
    std::int64_t result = 0;
    return a.value && b.value && !__builtin_add_overflow(*a.value, *b.value, &result) ? result : Count{};
  }

  friend Count operator-(Count a, Count b) { return a + b * -1; }
  friend Count operator/(Count a, Count b) {
    return a.value && b.value && *b.value > 0 ? *a.value / *b.value : Count{};
  }
};

inline Count elements(const std::optional<Shape>& shape) {
  if (!shape) return {};
  Count count = 1;
  for (const Index extent : *shape) count = count * extent;
  return count;
}

inline std::optional<Shape> input(const NodeFacts& facts, std::size_t slot) {
  return slot < facts.inputs.size() ? facts.inputs[slot] : std::nullopt;
}

inline std::optional<Shape> output(const NodeFacts& facts) {
  return facts.outputs.empty() ? std::nullopt : facts.outputs[0];
}

/// A negative axis counts from the end.
inline Count extent(const std::optional<Shape>& shape, int axis) {
  if (shape && axis < 0) axis += shape->size();
  return shape && axis >= 0 && axis < shape->size() ? (*shape)[axis] : Count{};
}

inline Count per_output(const NodeFacts& facts) { return elements(output(facts)); }
inline Count per_input(const NodeFacts& facts) { return elements(input(facts, 0)); }
inline Count reduction(const NodeFacts& facts) { return per_input(facts) - per_output(facts); }
inline Count reciprocal_root(const NodeFacts& facts) { return 2 * per_output(facts); }
inline Count softmax(const NodeFacts& facts) { return 5 * per_output(facts); }
inline Count l2_loss(const NodeFacts& facts) { return 3 * per_input(facts) - 1; }

inline Count add_n(const NodeFacts& facts) {
  return per_output(facts) * (static_cast<std::int64_t>(facts.inputs.size()) - 1);
}

inline Count matmul(const NodeFacts& facts) {
  const NodeDef& node = facts.node;
  const bool transposed = attr_of(node, "transpose_a").b.value_or(false) ||
                          attr_of(node, "adj_x").b.value_or(false) ||
                          is_one_of(param_of(node, "transpose_a"), "True true 1");
  return 2 * per_output(facts) * extent(input(facts, 0), transposed ? -2 : -1);
}

inline Count depthwise_conv2d(const NodeFacts& facts) {
  return 2 * per_output(facts) * extent(input(facts, 1), 0) * extent(input(facts, 1), 1);
}

inline Count conv2d(const NodeFacts& facts) { return depthwise_conv2d(facts) * extent(input(facts, 1), 2); }

/// Each element of the incoming gradient meets one output channel's filter.
inline Count conv2d_backprop(const NodeFacts& facts) {
  const auto filter = facts.node.op == "Conv2DBackpropFilter" ? output(facts) : input(facts, 1);
  return 2 * elements(input(facts, 2)) * (elements(filter) / extent(filter, -1));
}

inline Count pool(const NodeFacts& facts) {
  const auto& window = attr_of(facts.node, "ksize").list;
  if (!window) return {};
  Count count = per_output(facts);
  for (const std::int64_t size : window->i) count = count * size;
  return count;
}

inline Count param_product(const NodeFacts& facts, std::string_view key, Count fallback = {}) {
  const std::string_view value = param_of(facts.node, key);
  return value.empty() ? fallback : elements(parse_tuple(value));
}

/// The weights that one output element is computed from, if the weight's shape is known.
inline Count fan_in(const NodeFacts& facts) { return elements(input(facts, 1)) / extent(input(facts, 1), 0); }

inline Count bias(const NodeFacts& facts) { return facts.inputs.size() > 2 ? per_output(facts) : 0; }

inline Count convolution(const NodeFacts& facts) {
  Count weights = fan_in(facts);
  if (!weights.value) {
    const Count channels = extent(input(facts, 0), param_of(facts.node, "layout").ends_with('C') ? -1 : 1);
    weights = param_product(facts, "kernel") * (channels / param_product(facts, "num_group", 1));
  }
  return 2 * per_output(facts) * weights + bias(facts);
}

inline Count deconvolution(const NodeFacts& facts) {
  return 2 * per_input(facts) * fan_in(facts) + bias(facts);
}

inline Count fully_connected(const NodeFacts& facts) {
  return 2 * per_input(facts) * extent(output(facts), -1) + bias(facts);
}

inline Count pooling(const NodeFacts& facts) {
  if (is_one_of(param_of(facts.node, "global_pool"), "True true 1")) return per_input(facts);
  return per_output(facts) * param_product(facts, "kernel");
}

inline Count parameters(const NodeFacts& facts) {
  if (!facts.holds_weights) return 0;
  const auto& declared = attr_of(facts.node, "shape").shape;
  const Count count = declared ? elements(known_shape(&*declared)) : Count{};
  return count.value || facts.node.op == "VarHandleOp" ? count : per_output(facts);
}

inline Count output_bytes(const NodeFacts& facts) {
  if (!facts.dtype) return {};
  const auto& types = attr_of(facts.node, "_output_types").list;
  Count bytes = 0;
  for (std::size_t slot = 0; slot < facts.outputs.size(); ++slot) {
    const auto dtype = types && slot < types->type.size() ? to_dtype(types->type[slot]) : facts.dtype;
    bytes = bytes +
            elements(facts.outputs[slot]) * (dtype ? static_cast<std::int64_t>(size_of(*dtype)) : Count{});
  }
  return bytes;
}

struct Flops {
  std::string_view ops;
  Count (*formula)(const NodeFacts&);
};

inline constexpr Flops flops[] = {
    {"Add AddV2 Sub Mul RealDiv Maximum Minimum Pow SquaredDifference Square Neg Log Reciprocal BiasAdd "
     "Less LessEqual Greater GreaterEqual Equal NotEqual AssignAdd AssignSub",
     per_output},
    {"elemwise_add elemwise_sub elemwise_mul elemwise_div broadcast_add broadcast_sub broadcast_mul "
     "broadcast_div _plus_scalar _minus_scalar _rminus_scalar _mul_scalar _div_scalar _rdiv_scalar _maximum "
     "_minimum broadcast_maximum broadcast_minimum square negative log",
     per_output},
    {"Mean mean", per_input},
    {"Sum ArgMax ArgMin BiasAddGrad sum argmax argmin", reduction},
    {"Rsqrt rsqrt", reciprocal_root},
    {"Softmax softmax SoftmaxOutput SoftmaxActivation", softmax},
    {"L2Loss", l2_loss},
    {"AddN add_n", add_n},
    {"MatMul BatchMatMul BatchMatMulV2 BatchMatMulV3 dot batch_dot", matmul},
    {"Conv2D", conv2d},
    {"DepthwiseConv2dNative", depthwise_conv2d},
    {"Conv2DBackpropInput Conv2DBackpropFilter", conv2d_backprop},
    {"AvgPool MaxPool", pool},
    {"Convolution", convolution},
    {"Deconvolution", deconvolution},
    {"FullyConnected", fully_connected},
    {"Pooling", pooling},
};

}  // namespace detail::formulas

WEFT_SHARED StatisticRegistry::StatisticRegistry() {
  namespace formulas = detail::formulas;
  const auto add = [&](const char* statistic, std::string_view ops,
                       formulas::Count (*formula)(const NodeFacts&)) {
    while (!ops.empty())
      define(std::string(detail::take_until(ops, " ")), statistic,
             [formula](const NodeFacts& facts) { return formula(facts).value; });
  };
  for (const auto& [ops, formula] : formulas::flops) add("flops", ops, formula);
  add("parameters", "Const Variable VariableV2 VarHandleOp null", formulas::parameters);
  add("output_bytes", "*", formulas::output_bytes);
}

WEFT_SHARED void StatisticRegistry::define(const std::string& op, const std::string& statistic,
                                           Formula formula) {
  if (!formula) detail::fail<ValueError>("define: the formula for ", statistic, " of ", op, " is empty");
  formulas_[{op, statistic}] = std::move(formula);
}

WEFT_SHARED bool StatisticRegistry::contains(const std::string& op, const std::string& statistic) const {
  return find(op, statistic) != nullptr;
}

WEFT_SHARED std::vector<std::optional<std::int64_t>> StatisticRegistry::compute(
    const GraphDef& graph, const std::string& statistic) const {
  const detail::GraphFacts facts(graph);
  std::vector<std::optional<std::int64_t>> results(graph.node.size());
  for (std::size_t position = 0; position < results.size(); ++position) {
    if (const Formula* formula = find(graph.node[position].op, statistic))
      results[position] = (*formula)(facts[position]);
  }
  return results;
}

WEFT_SHARED const StatisticRegistry::Formula* StatisticRegistry::find(const std::string& op,
                                                                      const std::string& statistic) const {
  auto found = formulas_.find({op, statistic});
  if (found == formulas_.end()) found = formulas_.find({"*", statistic});
  return found == formulas_.end() ? nullptr : &found->second;
}

}  // namespace weft
