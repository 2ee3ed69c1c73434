#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include <weft/core/error.hpp>
#include <weft/interchange/tensorflow/format/graph_editor.hpp>
#include <weft/interchange/tensorflow/format/graph_index.hpp>
#include <weft/interchange/tensorflow/format/quantize_training.hpp>
#include <weft/interchange/tensorflow/format/saver_nodes.hpp>
#include <weft/io/strings.hpp>

namespace weft {

namespace detail {

/// Puts a quantizer on each edge into a product, with the nodes that give it a range.
class TrainingQuantizer {
 public:
  WEFT_SHARED TrainingQuantizer(GraphEditor& graph, int num_bits) : graph_(graph), num_bits_(num_bits) {}

  const std::vector<std::string>& variables() const { return variables_; }

  WEFT_SHARED void quantize_inputs(NodeDef& node) {
    if (const DataType type = attr_of(node, "T").type.value_or(DataType::DT_INVALID);
        type != DataType::DT_FLOAT)
      fail<TypeError>("quantize_training: the node ", excerpt(node.name), " works on ", data_type_name(type),
                      ", but only DT_FLOAT can be quantized");
    for (std::size_t input = 0; input < node.input.size(); ++input) {
      const InputName edge = split_input(node.input[input]);
      if (edge.is_control) continue;
      const NodeDef& source = graph_.source(node, input);
      count_if_model_input(source);
      std::string& quantized = quantized_[{&source, edge.output}];
      if (quantized.empty()) quantized = add_quantizer(source, edge.output);
      node.input[input] = quantized;
    }
  }

 private:
  using Range = std::pair<std::string, std::string>;

  static bool keeps_range(const NodeDef& node) {
    return is_one_of(node.op, "Identity Reshape ConcatV2 MaxPool AvgPool MaxPool3D AvgPool3D");
  }

  WEFT_SHARED static std::map<std::string, AttrValue> on_floats(std::map<std::string, AttrValue> attrs = {}) {
    attrs["T"] = {.type = DataType::DT_FLOAT};
    return attrs;
  }

  WEFT_SHARED void count_if_model_input(const NodeDef& source) {
    if (keeps_range(source) || is_one_of(source.op, "Const Variable VariableV2 Relu Relu6 Sigmoid Tanh"))
      return;
    if (++model_inputs_ > 2) {
      fail<ValueError>(
          "the ", source.op, " node ", excerpt(source.name),
          " has no known range, so it counts as a model input, and only two such edges are allowed");
    }
  }

  /// The node that decides the range of `source`.
  WEFT_SHARED const NodeDef& origin_of(const NodeDef& source) {
    std::vector<const NodeDef*> path;
    const NodeDef* node = &source;
    while (keeps_range(*node)) {
      const auto [known, is_new] = origins_.try_emplace(node, nullptr);
      if (!is_new && known->second == nullptr)
        fail<ValueError>("the node ", excerpt(node->name), " depends on itself");
      path.push_back(node);
      node = is_new ? &graph_.source(*node, 0) : known->second;
    }
    for (const NodeDef* step : path) origins_[step] = node;
    return *node;
  }

  WEFT_SHARED std::string add_quantizer(const NodeDef& source, std::size_t output) {
    const std::string value = output == 0 ? source.name : text(source.name, ':', output);
    const std::string scope = output == 0 ? source.name : text(source.name, "/output_", output);
    const std::string& op = origin_of(source).op;
    const auto [low, high] = op == "Relu6"     ? add_fixed_range(scope, 0, 6)
                             : op == "Sigmoid" ? add_fixed_range(scope, 0, 1)
                             : op == "Tanh"    ? add_fixed_range(scope, -1, 1)
                                               : add_moving_range(scope, value);
    return graph_.add(scope + "/QuantizeAndDequantizeV2", "QuantizeAndDequantizeV2", {value, low, high},
                      on_floats({{"axis", {.i = -1}},
                                 {"narrow_range", {.b = false}},
                                 {"num_bits", {.i = num_bits_}},
                                 {"range_given", {.b = true}},
                                 {"round_mode", {.s = "HALF_TO_EVEN"}},
                                 {"signed_input", {.b = !is_one_of(op, "Relu Relu6 Sigmoid")}}}));
  }

  WEFT_SHARED Range add_fixed_range(const std::string& scope, float low, float high) {
    return {graph_.add_float(scope + "/InputMin", low), graph_.add_float(scope + "/InputMax", high)};
  }

  WEFT_SHARED Range add_moving_range(const std::string& scope, const std::string& value) {
    const std::string decay = graph_.add_float(scope + "/Decay", 0.999F);
    const std::string axes = add_all_axes(scope + "/ReductionAxes", value);
    const auto attrs = on_floats({{"Tidx", {.type = DataType::DT_INT32}}, {"keep_dims", {.b = false}}});
    return {add_moving_average(graph_.add(scope + "/Min", "Min", {value, axes}, attrs), decay),
            add_moving_average(graph_.add(scope + "/Max", "Max", {value, axes}, attrs), decay)};
  }

  WEFT_SHARED std::string add_all_axes(const std::string& scope, const std::string& value) {
    return graph_.add(scope + "/ReductionAxes", "Range",
                      {graph_.add_int32(scope + "/RangeStart", 0),
                       graph_.add(scope + "/InputRank", "Rank", {value}, on_floats()),
                       graph_.add_int32(scope + "/RangeDelta", 1)},
                      {{"Tidx", {.type = DataType::DT_INT32}}});
  }

  /// A variable in the scope of `value`, which the first run sets to it and later runs move towards it.
  WEFT_SHARED std::string add_moving_average(const std::string& value, const std::string& decay) {
    const AttrValue floats{.type = DataType::DT_FLOAT};
    const auto add = [&](const char* name, const char* op, std::vector<std::string> inputs) {
      return graph_.add(value + name, op, std::move(inputs), on_floats());
    };
    const std::string variable = graph_.add(value + "/Variable", "VariableV2", {},
                                            {{"container", {.s = ""}},
                                             {"dtype", floats},
                                             {"shape", {.shape = TensorShapeProto{}}},
                                             {"shared_name", {.s = ""}}});
    variables_.push_back(variable);
    const std::string is_set =
        graph_.add(value + "/IsInitialized", "IsVariableInitialized", {variable}, {{"dtype", floats}});
    const std::string first_value = add("/Switch", "Switch", {value, is_set});
    const std::string rate =
        add("/EMA/DecayComplement", "Sub", {graph_.add_float(value + "/EMA/OneConst", 1), decay});
    const std::string gap = add("/EMA/ValueDiff", "Sub", {variable, first_value + ":1"});
    const std::string average =
        add("/EMA/EMAValue", "Sub", {variable, add("/EMA/UpdateValue", "Mul", {gap, rate})});
    const std::string next =
        graph_.add(value + "/Merge", "Merge", {first_value, average}, on_floats({{"N", {.i = 2}}}));
    return graph_.add_assign(value + "/AssignValue", variable, next);
  }

  GraphEditor& graph_;
  int num_bits_;
  int model_inputs_ = 0;
  std::map<std::pair<const NodeDef*, std::size_t>, std::string> quantized_;
  std::unordered_map<const NodeDef*, const NodeDef*> origins_;  ///< null while the node is being followed
  std::vector<std::string> variables_;
};

}  // namespace detail

WEFT_SHARED GraphDef quantize_training(GraphDef graph, int num_bits) {
  if (num_bits < 1 || num_bits > 63)
    detail::fail<ValueError>("quantize_training: num_bits must be from 1 to 63, not ", num_bits);
  try {
    detail::GraphEditor editor(std::move(graph.node));
    detail::TrainingQuantizer quantizer(editor, num_bits);
    for (NodeDef* node : editor.with_op("MatMul Conv2D")) {
      if (!node->name.starts_with("gradients")) quantizer.quantize_inputs(*node);
    }
    detail::saver::add_variables(editor, quantizer.variables());
    graph.node = std::move(editor).take_nodes();
  } catch (const ValueError& error) {
    detail::fail<ValueError>("quantize_training: ", error.what());
  }
  return graph;
}

}  // namespace weft
