#pragma once

#include <string>
#include <string_view>

#include <weft/draw/pictures/sketch.hpp>
#include <weft/interchange/mxnet/symbol_node.hpp>
#include <weft/ops/loops/parts.hpp>
#include <weft/ops/ops.hpp>

// Other frameworks' ops under weft's names. A picture must show any file, also one that cannot be imported,
// so this only renames.
namespace weft::detail::pictures {

struct Synonym {
  std::string_view op;
  std::string_view others;
};

inline constexpr Synonym synonyms[]{
    {"Add", "AddV2 BiasAdd elemwise_add _npi_add"},
    {"Sub", "elemwise_sub _npi_subtract"},
    {"Mul", "elemwise_mul _npi_multiply"},
    {"Div", "RealDiv elemwise_div _npi_true_divide"},
    {"MatMul", "BatchMatMul BatchMatMulV2 BatchMatMulV3"},
    {"Convolution", "Conv2D"},
    {"DepthwiseConvolution", "DepthwiseConv2dNative"},
    {"BatchNorm", "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3"},
    {"Concat", "ConcatV2"},
    {"Gather", "GatherV2 ResourceGather"},
    {"Where", "Select SelectV2"},
    {"Split", "SliceChannel SplitV"},
    {"Identity", "ReadVariableOp identity"},
    {"LeakyRelu", "LeakyReLU"},
};

/// The attributes of other frameworks that a box shows.
inline constexpr std::string_view attributes_that_matter =
    "kernel stride strides ksize pad padding same_padding dilate dilations num_group pool_type global_pool "
    "act_type slope alpha axis axes dim begin end step transpose_a transpose_b adj_x adj_y p rate mode "
    "reversed kernel_shape pads auto_pad group perm transA transB direction equation";

inline bool is_usual_in_onnx(std::string_view key, std::string_view value) {
  if (is_one_of(key, "pads transA transB")) return value.find_first_not_of("(), 0") == std::string_view::npos;
  return (key == "group" && value == "1") || (key == "auto_pad" && value == "NOTSET");
}

/// Renames a node, whose `details` are its attributes, and tells those that matter. An op on a number that is
/// an attribute gets that as an operand.
WEFT_SHARED inline void translate_op(Sketch& sketch, int position) {
  const std::string given = sketch[position].op;
  Spelled attributes = sketch[position].details;
  const auto value_of = [&](const char* key) { return attributes.contains(key) ? attributes.at(key) : ""; };
  std::string op = given == "Activation" && attributes.contains("act_type") ? value_of("act_type") : given;
  for (const auto& [own, others] : synonyms) op = is_one_of(given, others) ? std::string(own) : op;
  for (const Counterpart& each : mxnet_counterparts) {
    if (each.mxnet_op == given && (each.act_type.empty() || each.act_type == value_of("act_type")))
      op = each.op;
    if (given.empty() || (each.number_on_right != given && each.number_on_left != given)) continue;
    op = each.op;
    const int number = sketch.add({.look = Look::number, .value = brief_value(value_of("scalar"))});
    std::vector<Operand>& inputs = sketch[position].inputs;
    inputs.insert(each.number_on_right == given && !inputs.empty() ? inputs.begin() + 1 : inputs.begin(),
                  {number});
  }
  if (given == "Activation" || op == "Gelu") attributes.erase("act_type");
  if (value_of("global_pool") == "True")
    std::erase_if(attributes, [](const auto& entry) { return entry.first == "kernel"; });
  std::erase_if(attributes, [&](const auto& entry) {
    return !is_one_of(entry.first, attributes_that_matter) || is_usual_in_onnx(entry.first, entry.second) ||
           (op == "BatchNorm" && entry.first == "axis");
  });
  SketchNode& node = sketch[position];
  node.told = telling_attributes(op, attributes);
  if (op != given) node.details["op in the file"] = given;
  node.op = std::move(op);
}

/// Whether an op takes only the shape of an operand.
WEFT_SHARED inline bool takes_only_shape(std::string_view op, int operand) {
  static const auto* const roles =
      []<class... Op>(OpSet<Op...>) {
        return new std::map<std::string_view, Role (*)(int)>{{Op::name, Op::role}...};
      }(decltype(ListedOps{} +
                 OpSet<Outline, JoinedOutline, LoopTurn, LoopItem, LoopFinal, LoopStack, LoopSum>{}){});
  if (const auto found = roles->find(op); found != roles->end()) return found->second(operand) == Role::shape;
  return operand == 0 ? is_one_of(op, "ZerosLike OnesLike zeros_like ones_like")
                      : operand == 1 && is_one_of(op, "broadcast_like slice_like Crop");
}

}  // namespace weft::detail::pictures
