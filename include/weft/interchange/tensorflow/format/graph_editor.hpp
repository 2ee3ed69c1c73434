#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <iterator>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include <weft/core/error.hpp>
#include <weft/interchange/tensorflow/format/graph_def.hpp>
#include <weft/interchange/tensorflow/format/graph_index.hpp>
#include <weft/io/strings.hpp>

namespace weft::detail {

/// Adds NodeDefs to a graph and finds them by name. References to its nodes stay valid.
class GraphEditor {
 public:
  WEFT_SHARED explicit GraphEditor(std::vector<NodeDef> nodes) {
    for (NodeDef& node : nodes) add(std::move(node));
  }

  GraphEditor(const GraphEditor&) = delete;
  GraphEditor& operator=(const GraphEditor&) = delete;

  /// The nodes so far whose op is in a list that spaces separate.
  WEFT_SHARED std::vector<NodeDef*> with_op(std::string_view ops) {
    std::vector<NodeDef*> found;
    for (NodeDef& node : nodes_) {
      if (is_one_of(node.op, ops)) found.push_back(&node);
    }
    return found;
  }

  WEFT_SHARED NodeDef* find(std::string_view name) {
    const auto found = by_name_.find(name);
    return found == by_name_.end() ? nullptr : found->second;
  }

  /// The node that gives `reader` a data input.
  WEFT_SHARED NodeDef& source(const NodeDef& reader, std::size_t input) {
    if (input >= reader.input.size() || reader.input[input].starts_with('^'))
      fail<ValueError>("the ", reader.op, " node ", excerpt(reader.name), " lacks its input ", input);
    NodeDef* found = find(split_input(reader.input[input]).node);
    if (found == nullptr)
      fail<ValueError>("the node ", excerpt(reader.name), " reads ", excerpt(reader.input[input]),
                       ", which is not in the graph");
    return *found;
  }

  /// Returns the node's name.
  WEFT_SHARED std::string add(NodeDef node) {
    if (by_name_.contains(node.name)) fail<ValueError>("two nodes would be named ", excerpt(node.name));
    NodeDef& added = nodes_.emplace_back(std::move(node));
    by_name_[added.name] = &added;
    return added.name;
  }

  WEFT_SHARED std::string add(std::string name, std::string op, std::vector<std::string> inputs,
                              std::map<std::string, AttrValue> attrs) {
    return add(
        {.name = std::move(name), .op = std::move(op), .input = std::move(inputs), .attr = std::move(attrs)});
  }

  WEFT_SHARED std::string add_constant(std::string name, TensorProto value) {
    value.tensor_shape.unknown_fields.message_was_read = true;  // TensorFlow spells out a scalar's shape
    return add(std::move(name), "Const", {},
               {{"dtype", {.type = value.dtype}}, {"value", {.tensor = value}}});
  }

  WEFT_SHARED std::string add_float(std::string name, float value) {
    return add_constant(std::move(name), {.dtype = DataType::DT_FLOAT, .float_val = {value}});
  }

  WEFT_SHARED std::string add_int32(std::string name, std::int32_t value) {
    return add_constant(std::move(name), {.dtype = DataType::DT_INT32, .int_val = {value}});
  }

  /// Sets a reference variable of floats.
  WEFT_SHARED std::string add_assign(std::string name, std::string variable, std::string value) {
    return add(
        std::move(name), "Assign", {std::move(variable), std::move(value)},
        {{"T", {.type = DataType::DT_FLOAT}}, {"use_locking", {.b = true}}, {"validate_shape", {.b = true}}});
  }

  WEFT_SHARED std::vector<NodeDef> take_nodes() && {
    return {std::make_move_iterator(nodes_.begin()), std::make_move_iterator(nodes_.end())};
  }

 private:
  std::deque<NodeDef> nodes_;
  std::unordered_map<std::string_view, NodeDef*> by_name_;
};

}  // namespace weft::detail
