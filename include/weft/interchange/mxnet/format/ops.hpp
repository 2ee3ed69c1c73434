#pragma once

#include <algorithm>
#include <charconv>
#include <string>
#include <string_view>
#include <vector>

#include <weft/interchange/mxnet/format/symbol.hpp>
#include <weft/io/strings.hpp>

// The few facts about MXNet's ops that reading and writing its files depend on.
namespace weft::detail::mxnet {

struct Alias {
  std::string_view name;
  std::string_view main_name;
};

inline constexpr Alias aliases[] = {{"_Plus", "elemwise_add"},
                                    {"_plus", "elemwise_add"},
                                    {"_add", "elemwise_add"},
                                    {"_Minus", "elemwise_sub"},
                                    {"_minus", "elemwise_sub"},
                                    {"_sub", "elemwise_sub"},
                                    {"_Mul", "elemwise_mul"},
                                    {"_mul", "elemwise_mul"},
                                    {"_Div", "elemwise_div"},
                                    {"_div", "elemwise_div"},
                                    {"_Power", "_power"},
                                    {"_Maximum", "_maximum"},
                                    {"_Minimum", "_minimum"},
                                    {"_PlusScalar", "_plus_scalar"},
                                    {"_MinusScalar", "_minus_scalar"},
                                    {"_RMinusScalar", "_rminus_scalar"},
                                    {"_MulScalar", "_mul_scalar"},
                                    {"_DivScalar", "_div_scalar"},
                                    {"_RDivScalar", "_rdiv_scalar"},
                                    {"_PowerScalar", "_power_scalar"},
                                    {"_RPowerScalar", "_rpower_scalar"},
                                    {"_MaximumScalar", "_maximum_scalar"},
                                    {"_MinimumScalar", "_minimum_scalar"},
                                    {"ElementWiseSum", "add_n"},
                                    {"Softmax", "SoftmaxOutput"},
                                    {"broadcast_plus", "broadcast_add"},
                                    {"broadcast_minus", "broadcast_sub"},
                                    {"sum_axis", "sum"},
                                    {"max_axis", "max"},
                                    {"min_axis", "min"},
                                    {"concat", "Concat"},
                                    {"reshape", "Reshape"},
                                    {"flatten", "Flatten"},
                                    {"split", "SliceChannel"},
                                    {"cast", "Cast"},
                                    {"pad", "Pad"},
                                    {"swapaxes", "SwapAxis"},
                                    {"stop_gradient", "BlockGrad"},
                                    {"identity", "_copy"},
                                    {"crop", "slice"},
                                    {"flip", "reverse"}};

inline std::string_view main_op_name(std::string_view op) {
  for (const auto& [name, main_name] : aliases) {
    if (name == op) return main_name;
  }
  return op;
}

inline std::string_view attr_or(const Symbol::Node& node, const std::string& key, std::string_view fallback) {
  const auto found = node.attrs.find(key);
  return found == node.attrs.end() ? fallback : std::string_view(found->second);
}

inline bool is_true(std::string_view value) { return value == "True" || value == "true" || value == "1"; }

/// How many outputs MXNet gives the op, hidden ones included.
inline int usual_output_count(const Symbol::Node& node) {
  const std::string_view op = node.op;
  if (is_one_of(op, "BatchNorm BatchNorm_v1 _contrib_SyncBatchNorm LayerNorm InstanceNorm GroupNorm"))
    return 3;
  if (is_one_of(op, "Dropout LRN L2Normalization _contrib_box_nms")) return 2;
  if (is_one_of(op, "_linalg_gelqf _linalg_syevd")) return 2;
  if (is_one_of(op, "_linalg_det _linalg_slogdet")) return op == "_linalg_det" ? 3 : 4;
  if (op == "RNN" && is_true(attr_or(node, "state_outputs", "")))
    return attr_or(node, "mode", "") == "lstm" ? 3 : 2;
  const std::string_view declared = attr_or(node, "num_outputs", "1");
  int count = 1;
  if (!is_variable(node)) std::from_chars(declared.data(), declared.data() + declared.size(), count);
  return std::clamp(count, 1, max_symbol_outputs);
}

WEFT_SHARED inline std::vector<int> output_counts(const Symbol& symbol) {
  std::vector<int> counts;
  const auto cover = [&](const std::vector<Symbol::Edge>& edges) {
    for (const Symbol::Edge& edge : edges) counts[edge.node] = (std::max)(counts[edge.node], edge.output + 1);
  };
  for (const Symbol::Node& node : symbol.nodes) {
    counts.push_back(node.outputs > 0 ? node.outputs : usual_output_count(node));
    cover(node.inputs);
  }
  cover(symbol.heads);
  return counts;
}

/// The inputs of the ops that make variables for the ones left out. Empty for any other op.
WEFT_SHARED inline std::vector<std::string_view> input_names(const Symbol::Node& node) {
  const std::string_view op = node.op;
  if (is_one_of(op, "FullyConnected Convolution Convolution_v1 Deconvolution")) {
    if (is_true(attr_or(node, "no_bias", op == "Deconvolution" ? "True" : "False")))
      return {"data", "weight"};
    return {"data", "weight", "bias"};
  }
  if (is_one_of(op, "BatchNorm BatchNorm_v1 CuDNNBatchNorm"))
    return {"data", "gamma", "beta", "moving_mean", "moving_var"};
  if (is_one_of(op, "InstanceNorm LayerNorm")) return {"data", "gamma", "beta"};
  if (op == "LeakyReLU" && attr_or(node, "act_type", "") == "prelu") return {"data", "gamma"};
  if (op == "Embedding") return {"data", "weight"};
  if (op == "RNN") return {"data", "parameters", "state"};
  if (op == "IdentityAttachKLSparseReg") return {"data", "moving_avg"};
  if (is_one_of(op, "SoftmaxOutput SVMOutput") || op.ends_with("RegressionOutput")) return {"data", "label"};
  return {};
}

}  // namespace weft::detail::mxnet
