#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/draw/node_defs.hpp>
#include <weft/draw/onnx_attributes.hpp>
#include <weft/interchange/onnx/format/traversal.hpp>
#include <weft/interchange/tensorflow/format/node_names.hpp>

// An ONNX model as NodeDefs, for viewers. ONNX names its edges and a GraphDef its nodes, so each value's name
// is looked up. A subgraph's nodes lie among the others, in a scope below the node that holds it: the nodes
// of `if/then_branch/` read outer values directly, and `if` reads what they return.
namespace weft {
namespace detail::onnx {

/// Draws one graph or function, with its subgraphs.
class NodeDefMaker {
 public:
  explicit NodeDefMaker(std::vector<NodeDef>& defs) : defs_(defs) {}

  WEFT_SHARED void add_main(const OnnxGraph& graph) {
    Level level;
    std::vector<std::string> results;
    for (const OnnxValueInfo& input : graph.input) declare(level, input.name, claim(level, input.name));
    for (const OnnxValueInfo& output : graph.output) results.push_back(claim(level, output.name));
    const std::vector<std::string> returned = add_graph(graph, level, {});
    for (std::size_t at = 0; at < results.size(); ++at)
      state_type(add({results[at], "Identity", {returned[at]}}), level, graph.output[at].name);
  }

  WEFT_SHARED void add_function(const OnnxFunction& function, FunctionDef& def) {
    Level level;
    for (const std::string& name : function.input)
      def.signature.input_arg.push_back({declare(level, name, claim(level, name))});
    add_nodes(function.node, level);
    for (const std::string& name : function.output) {
      def.signature.output_arg.push_back({text("output_", def.ret.size())});
      def.ret[def.signature.output_arg.back().name] = source_of(level, name);
    }
  }

 private:
  struct Named {
    std::string source{};  // as a NodeDef's input
    DataType type = DataType::DT_INVALID;
    TensorShapeProto shape{.unknown_rank = true};
  };

  /// The values of one graph.
  struct Level {
    Level* outer = nullptr;
    std::string scope{};
    std::string_view repeated{};  // the scope of the node that holds it, with which names often start
    std::map<std::string_view, Named> values{};
  };

  /// What the input of a subgraph stands for.
  struct Argument {
    std::string op;
    std::vector<std::string> inputs{};
    std::size_t next = ~std::size_t{0};  // of a state: which output hands it on
  };

  NodeDef& add(NodeDef def) { return defs_.emplace_back(std::move(def)); }

  std::string claim(const Level& level, std::string_view name) {
    constexpr std::size_t longest = 300;
    if (name.starts_with(level.repeated)) name.remove_prefix(level.repeated.size());
    return names_.claim(level.scope + legal_node_name(name.substr(0, longest)));
  }

  static const std::string& declare(Level& level, std::string_view value, std::string source) {
    return level.values[value].source = std::move(source);
  }

  static Named* find(Level& level, std::string_view value) {
    for (Level* each = &level; each != nullptr; each = each->outer) {
      const auto found = each->values.find(value);
      if (found != each->values.end() && !found->second.source.empty()) return &found->second;
    }
    return nullptr;
  }

  /// A value that nothing gives gets a name that no node has.
  std::string source_of(Level& level, std::string_view value) {
    const Named* found = find(level, value);
    return found != nullptr ? found->source : declare(level, value, claim(level, value));
  }

  WEFT_SHARED static void note_types(Level& level, const std::vector<OnnxValueInfo>& infos) {
    for (const OnnxValueInfo& info : infos) {
      if (!info.type.tensor_type) continue;
      Named& value = level.values[info.name];
      value.type = pictured_type(info.type.tensor_type->elem_type);
      if (!info.type.tensor_type->shape) continue;
      value.shape = {};
      for (const OnnxShape::Dim& dim : info.type.tensor_type->shape->dim)
        value.shape.dim.push_back({(std::max)(dim.dim_value.value_or(dynamic), Index{dynamic})});
    }
  }

  /// Of the next output of a node.
  WEFT_SHARED static void state_type(NodeDef& def, Level& level, std::string_view name) {
    const Named* found = find(level, name);
    const Named value = found != nullptr ? *found : Named{};
    const auto list = [&](const char* key) -> ListValue& {
      auto& held = def.attr[key].list;
      return held ? *held : held.emplace();
    };
    list("_output_shapes").shape.push_back(value.shape);
    list("_output_types").type.push_back(value.type);
  }

  WEFT_SHARED void add_constant(Level& level, std::string_view value, std::string name, AttrValue elements) {
    const TensorProto& tensor = *elements.tensor;
    level.values[value] = {name, tensor.dtype, tensor.tensor_shape};
    NodeDef& def = add({std::move(name), "Const"});
    def.attr["dtype"].type = tensor.dtype;
    state_type(def, level, value);
    if (tensor.tensor_content.empty()) {
      def.attr["_too_large_attrs"].list.emplace().s = {"value"};
    } else {
      def.attr["value"] = std::move(elements);
    }
  }

  /// Returns the sources of the graph's outputs.
  WEFT_SHARED std::vector<std::string> add_graph(const OnnxGraph& graph, Level& level,
                                                 const std::vector<Argument>& arguments) {
    for (const auto* infos : {&graph.input, &graph.output, &graph.value_info}) note_types(level, *infos);
    const auto name_for = [&](std::string_view value) {
      return level.values[value].source.empty() ? claim(level, value) : level.values[value].source;
    };
    std::map<std::string_view, AttrValue> weights;
    for (const OnnxTensor& tensor : graph.initializer) weights[tensor.name] = pictured_tensor(tensor);
    for (const OnnxSparseTensor& sparse : graph.sparse_initializer) {
      weights[sparse.values.name].tensor =
          TensorProto{pictured_type(sparse.values.data_type), pictured_shape(sparse.dims)};
    }
    std::map<std::size_t, std::size_t> next_values;  // by a state's position among the NodeDefs
    for (std::size_t at = 0; at < graph.input.size(); ++at) {
      const std::string& value = graph.input[at].name;
      if (weights.contains(value)) continue;
      const Argument argument = at < arguments.size() ? arguments[at] : Argument{"Placeholder"};
      if (argument.next < graph.output.size()) next_values[defs_.size()] = argument.next;
      state_type(add({declare(level, value, name_for(value)), argument.op, argument.inputs}), level, value);
    }
    for (auto& [value, elements] : weights) add_constant(level, value, name_for(value), std::move(elements));
    add_nodes(graph.node, level);
    std::vector<std::string> returned;
    for (const OnnxValueInfo& output : graph.output) returned.push_back(source_of(level, output.name));
    for (const auto& [state, output] : next_values) {
      defs_[state].input.push_back(returned[output]);
      defs_[state].attr["_next_turn"].b = true;
    }
    return returned;
  }

  WEFT_SHARED void add_nodes(const std::vector<OnnxNode>& nodes, Level& level) {
    std::vector<std::string> names;
    for (const OnnxNode& node : nodes) {
      const std::string& fallback = is_constant_node(node) ? node.output[0] : node.op_type;
      const std::string& name = names.emplace_back(claim(level, node.name.empty() ? fallback : node.name));
      for (std::size_t at = 0; at < node.output.size(); ++at)
        declare(level, node.output[at], at == 0 ? name : text(name, ':', at));
    }
    for (std::size_t at = 0; at < nodes.size(); ++at) add_node(nodes[at], std::move(names[at]), level);
  }

  WEFT_SHARED void add_node(const OnnxNode& node, std::string name, Level& level) {
    if (const std::optional<OnnxTensor> spelled = spelled_constant(node); spelled || constant_in(node)) {
      return add_constant(level, node.output[0], std::move(name),
                          pictured_tensor(spelled ? *spelled : *constant_in(node)));
    }
    NodeDef def{std::move(name), callee_name(node)};
    std::vector<std::string> operands;  // with an empty one for each that is left out
    for (const std::string& input : node.input)
      operands.push_back(input.empty() ? "" : source_of(level, input));
    for (const OnnxAttribute& attribute : node.attribute) {
      if (!attribute.g && attribute.graphs.empty()) def.attr[attribute.name] = pictured_attribute(attribute);
    }
    const std::vector<Argument> arguments = arguments_of(node, operands);
    def.input = std::move(operands);
    for_each_subgraph(node, [&](const OnnxAttribute& attribute, const OnnxGraph& graph) {
      constexpr std::size_t longest = 50;
      Level inner{&level, def.name + '/', std::string_view(node.name).substr(0, node.name.rfind('/') + 1)};
      if (arguments.empty()) inner.scope += legal_node_name(attribute.name.substr(0, longest)) + '/';
      for (std::string& source : add_graph(graph, inner, arguments)) def.input.push_back(std::move(source));
    });
    std::erase(def.input, "");
    if (!arguments.empty()) def.attr["_is_loop"].b = true;
    if (!node.output.empty()) def.attr["output"].s = node.output[0];
    pass_on_type(node, level);
    for (const std::string& output : node.output) state_type(def, level, output);
    add(std::move(def));
  }

  /// For a loop. The operands that its body takes over are made empty.
  WEFT_SHARED static std::vector<Argument> arguments_of(const OnnxNode& node,
                                                        std::vector<std::string>& operands) {
    std::vector<Argument> arguments;
    const auto take = [&](const char* op, std::size_t operand, std::size_t next) {
      arguments.push_back({op, {std::exchange(operands[operand], {})}, next});
      std::erase(arguments.back().inputs, "");
    };
    if (full_op_name(node) == "Loop" && operands.size() >= 2) {
      arguments.push_back({"TurnNumber"});
      for (std::size_t at = 1; at < operands.size(); ++at) take("LoopState", at, at - 1);
    }
    if (const OnnxAttribute* items = find_attribute(node, "num_scan_inputs"); items != nullptr) {
      for (std::size_t at = 0; at < operands.size(); ++at) {
        const bool is_state = std::cmp_greater(operands.size() - at, items->i.value_or(0));
        take(is_state ? "LoopState" : "LoopItem", at, is_state ? at : Argument{}.next);
      }
    }
    return arguments;
  }

  /// A picture leaves out what only works out shapes, which it knows by the type. Few files state that.
  WEFT_SHARED static void pass_on_type(const OnnxNode& node, Level& level) {
    if (node.output.empty() || node.input.empty()) return;
    DataType& type = level.values[node.output[0]].type;
    if (type != DataType::DT_INVALID) return;
    const Named* first = find(level, node.input[0]);
    const OnnxAttribute* to = find_attribute(node, "to");
    if (is_one_of(node.op_type, "Shape Size")) type = DataType::DT_INT64;
    if (node.op_type == "Cast" && to != nullptr && to->i)
      type = pictured_type(static_cast<OnnxDataType>(static_cast<std::uint8_t>(*to->i)));
    if (first != nullptr &&
        is_one_of(node.op_type, "Gather Slice Squeeze Unsqueeze Concat Reshape Add Sub Mul Div"))
      type = first->type;
  }

  std::vector<NodeDef>& defs_;
  UniqueNodeNames names_;
};

}  // namespace detail::onnx

WEFT_SHARED GraphDef to_graph_def(const OnnxModel& model) {
  GraphDef graph{.versions = {.producer = 100}};
  detail::onnx::NodeDefMaker(graph.node).add_main(model.graph);
  for (const OnnxFunction& function : model.functions) {
    FunctionDef& def = graph.library.function.emplace_back();
    def.signature.name = detail::onnx::callee_name(function);
    detail::onnx::NodeDefMaker(def.node_def).add_function(function, def);
  }
  return graph;
}

}  // namespace weft
