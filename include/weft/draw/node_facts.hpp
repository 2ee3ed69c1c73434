#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weft/core/dims.hpp>
#include <weft/core/dtype.hpp>
#include <weft/interchange/mxnet/format/symbol.hpp>
#include <weft/interchange/tensorflow/format/graph_def.hpp>
#include <weft/interchange/tensorflow/format/graph_index.hpp>
#include <weft/interchange/tensorflow/format/tensor_proto.hpp>
#include <weft/io/strings.hpp>

namespace weft {

/// What a graph states about one of its nodes. A shape is given only if it is fully known.
struct NodeFacts {
  const NodeDef& node;
  std::vector<std::optional<Shape>> inputs{};  ///< without control inputs
  std::vector<std::optional<Shape>> outputs{};
  std::optional<DType> dtype{};  ///< of the first output
  bool holds_weights = false;  ///< a variable or constant of the model, and not an input or an initial value
};

namespace detail {

inline std::optional<Shape> known_shape(const TensorShapeProto* proto) {
  const auto shape = proto == nullptr ? std::nullopt : to_shape(*proto);
  return shape && is_known(*shape) ? shape : std::nullopt;
}

/// The type of the first output, from a TensorFlow node's attributes.
WEFT_SHARED inline std::optional<DataType> stated_type(const NodeDef& node) {
  if (const auto& list = attr_of(node, "_output_types").list; list && !list->type.empty())
    return list->type[0];
  if (node.op == "VarHandleOp") return DataType::DT_RESOURCE;
  if (is_one_of(node.op,
                "Less LessEqual Greater GreaterEqual Equal NotEqual LogicalAnd LogicalOr LogicalNot "
                "IsNan IsInf IsFinite All Any InTopK InTopKV2 IsVariableInitialized")) {
    return DataType::DT_BOOL;
  }
  if (is_one_of(node.op, "Shape ShapeN Size Rank"))
    return attr_of(node, "out_type").type.value_or(DataType::DT_INT32);
  if (is_one_of(node.op, "ArgMax ArgMin Where"))
    return attr_of(node, "output_type").type.value_or(DataType::DT_INT64);
  if (node.op == "Dequantize") return attr_of(node, "dtype").type.value_or(DataType::DT_FLOAT);
  for (const char* key : {"out_type", "Tout", "Toutput", "DstT", "dtype", "Tparams", "T"}) {
    if (const auto& type = attr_of(node, key).type) return type;
  }
  return std::nullopt;
}

/// The type that a symbol's node names in its `param`, by NumPy's name or by MXNet's number.
inline std::optional<DType> param_type(const NodeDef& node) {
  for (const char* key : {"__dtype__", "dtype", "out_type"}) {
    const std::string_view value = param_of(node, key);
    if (value.empty()) continue;
    for (const DType dtype : mxnet_types) {
      if (value == name_of(dtype) || value == std::to_string(mxnet_type_code(dtype))) return dtype;
    }
  }
  return std::nullopt;
}

/// Whether a picture's variable is a parameter or a constant, whose elements the picture leaves out.
inline bool has_value(const NodeDef& node) { return attr_of(node, "_has_value").b.value_or(false); }

/// Gives the NodeFacts of each node of a graph, which must outlive it.
class GraphFacts {
 public:
  WEFT_SHARED explicit GraphFacts(const GraphDef& graph)
      : nodes_(graph.node), index_(graph.node), found_(nodes_.size()) {
    for (std::size_t position = 0; position < nodes_.size(); ++position) {
      found_[position].dtype = find_type(nodes_[position]);
      note_uses(nodes_[position]);
    }
  }

  WEFT_SHARED NodeFacts operator[](std::size_t position) const {
    const NodeDef& node = nodes_[position];
    NodeFacts facts{.node = node, .dtype = found_[position].dtype, .holds_weights = holds_weights(position)};
    for (const std::string& name : node.input) {
      const InputName input = split_input(name);
      if (input.is_control) continue;
      const auto source = index_.find(input.node);
      facts.inputs.push_back(known_shape(source ? stated_shape(nodes_[*source], input.output) : nullptr));
    }
    const auto& list = attr_of(node, "_output_shapes").list;
    for (std::size_t output = 0; output < (list ? list->shape.size() : 1); ++output) {
      facts.outputs.push_back(known_shape(stated_shape(node, output)));
    }
    return facts;
  }

  WEFT_SHARED bool holds_weights(std::size_t position) const {
    const NodeDef& node = nodes_[position];
    if (node.op == "null") {
      const std::string_view name = node.name;
      const bool is_gluon_parameter = !param_of(node, "__lr_mult__").empty();
      return is_gluon_parameter || found_[position].is_layer_operand ||
             is_one_of(name.substr(name.find_last_of("_/.") + 1), "weight bias gamma beta parameters") ||
             (has_value(node) && is_real_array(node, stated_type(node).value_or(DataType::DT_FLOAT)));
    }
    if (node.op != "Const") return is_one_of(node.op, "Variable VariableV2 VarHandleOp");
    if (found_[position].is_initial_value) return false;
    if (const auto& value = attr_of(node, "value").tensor) return is_real_array(node, value->dtype);
    const auto type = stated_type(node);
    return attr_of(node, "_too_large_attrs").list && type && is_real_array(node, *type);
  }

 private:
  struct Found {
    std::optional<DType> dtype{};
    bool is_symbol_node = false;
    bool is_layer_operand = false;
    bool is_initial_value = false;
  };

  /// Floating-point or quantized, and not known to be a scalar.
  static bool is_real_array(const NodeDef& node, DataType type) {
    const TensorShapeProto* shape = stated_shape(node, 0);
    return (shape == nullptr || !shape->dim.empty()) &&
           is_one_of(data_type_name(type), "DT_FLOAT DT_DOUBLE DT_HALF DT_BFLOAT16 DT_QINT8 DT_QUINT8");
  }

  const Found* first_source(const NodeDef& node) const {
    if (node.input.empty()) return nullptr;
    const auto position = index_.find(split_input(node.input[0]).node);
    return position ? &found_[*position] : nullptr;
  }

  /// A symbol's node that names no type has its first input's, and a variable has float32.
  WEFT_SHARED std::optional<DType> find_type(const NodeDef& node) {
    const Found* source = first_source(node);
    const bool is_symbol_node =
        node.op == "null" || attr_of(node, "param").s || (source != nullptr && source->is_symbol_node);
    found_[static_cast<std::size_t>(&node - nodes_.data())].is_symbol_node = is_symbol_node;
    if (const auto type = stated_type(node)) return to_dtype(*type);
    if (!is_symbol_node) return std::nullopt;
    if (const auto type = param_type(node)) return type;
    if (node.op.find("quantize") != std::string::npos || is_one_of(param_of(node, "quantized"), "true True"))
      return std::nullopt;
    return source != nullptr && node.op != "Embedding" ? source->dtype : DType::float32;
  }

  WEFT_SHARED void note_uses(const NodeDef& node) {
    const bool is_layer =
        is_one_of(node.op,
                  "Convolution Deconvolution FullyConnected BatchNorm LayerNorm InstanceNorm "
                  "LeakyReLU Embedding _sg_mkldnn_conv _sg_mkldnn_fully_connected");
    const bool assigns = node.op == "Assign" || node.op == "AssignVariableOp";
    for (std::size_t slot = 1; (is_layer || assigns) && slot < node.input.size(); ++slot) {
      const InputName input = split_input(node.input[slot]);
      if (input.is_control) continue;
      const auto source = index_.find(input.node);
      if (source) (is_layer ? found_[*source].is_layer_operand : found_[*source].is_initial_value) = true;
    }
  }

  const std::vector<NodeDef>& nodes_;
  NodeIndex index_;
  std::vector<Found> found_;
};

}  // namespace detail
}  // namespace weft
