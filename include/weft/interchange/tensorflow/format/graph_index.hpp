#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <weft/core/dims.hpp>
#include <weft/interchange/tensorflow/format/graph_def.hpp>
#include <weft/io/strings.hpp>

// Ways to look into NodeDefs, shared by everything that inspects or draws them.
namespace weft::detail {

/// An entry of `NodeDef::input`, taken apart.
struct InputName {
  std::string_view node;
  std::size_t output = 0;
  bool is_control = false;
};

inline InputName split_input(std::string_view input) {
  if (input.starts_with('^')) return {input.substr(1), 0, true};
  const std::size_t colon = input.rfind(':');
  if (colon == std::string_view::npos) return {input};
  const auto output = parse_number<std::size_t>(input.substr(colon + 1));
  return output ? InputName{input.substr(0, colon), *output} : InputName{input};
}

/// Finds nodes by name, and the first if names repeat. The nodes must outlive it.
class NodeIndex {
 public:
  WEFT_SHARED explicit NodeIndex(const std::vector<NodeDef>& nodes) {
    positions_.reserve(nodes.size());
    for (std::size_t position = 0; position < nodes.size(); ++position)
      positions_.try_emplace(nodes[position].name, position);
  }

  WEFT_SHARED std::optional<std::size_t> find(std::string_view name) const {
    const auto found = positions_.find(name);
    return found == positions_.end() ? std::nullopt : std::optional(found->second);
  }

 private:
  std::unordered_map<std::string_view, std::size_t> positions_;
};

/// An attribute, or an empty value if the node lacks it.
WEFT_SHARED inline const AttrValue& attr_of(const NodeDef& node, const std::string& key) {
  static const AttrValue* const none = new AttrValue();  // never destroyed, so that it serves at exit too
  const auto found = node.attr.find(key);
  return found == node.attr.end() ? *none : found->second;
}

/// A symbol's attributes as the one string, `param`, that TensorBoard shows, such as
/// `{ axis : 1 , keepdims : True }`.
WEFT_SHARED inline std::string param_string(const std::map<std::string, std::string>& attrs) {
  std::string param;
  for (const auto& [key, value] : attrs)
    param.append(param.empty() ? "{ " : ", ").append(key).append(" : ").append(value) += ' ';
  return param + '}';
}

/// Calls `visit(key, value)` for each entry in the `param` string of a symbol's node, in either spacing.
void for_each_param(const NodeDef& node, const auto& visit) {
  const auto& param = attr_of(node, "param").s;
  if (!param || param->size() < 2) return;
  for (std::string_view rest = std::string_view(*param).substr(1, param->size() - 2); !rest.empty();) {
    std::string_view entry = take_until(rest, " , ");
    const std::string_view key = trimmed(take_until(entry, " : "));
    visit(key, trimmed(entry));
  }
}

/// One of those values; empty if it is not there.
inline std::string_view param_of(const NodeDef& node, std::string_view key) {
  std::string_view found;
  for_each_param(node, [&](std::string_view each, std::string_view value) {
    found = each == key && found.empty() ? value : found;
  });
  return found;
}

/// The numbers of `(3, 3)`, `[3,3,]`, `(3L, 3L)` or `3`; nothing if it holds anything else.
inline std::optional<Dims> parse_tuple(std::string_view text) {
  if (text.find_first_of("([") == 0 && text.size() >= 2) text = text.substr(1, text.size() - 2);
  Dims numbers;
  while (!trimmed(text).empty()) {
    std::string_view digits = trimmed(take_until(text, ","));
    if (digits.ends_with('L')) digits.remove_suffix(1);
    const auto number = parse_number<Index>(digits);
    if (!number || numbers.size() == max_rank) return std::nullopt;
    numbers.push_back(*number);
  }
  return numbers;
}

/// The shape that a node states for an output, in `_output_shapes` or as a Const; null if it states none.
inline const TensorShapeProto* stated_shape(const NodeDef& node, std::size_t output) {
  const auto& list = attr_of(node, "_output_shapes").list;
  if (list && output < list->shape.size() && !list->shape[output].unknown_rank) return &list->shape[output];
  const auto& value = attr_of(node, "value").tensor;
  return node.op == "Const" && output == 0 && value ? &value->tensor_shape : nullptr;
}

/// Whether the node stands for a value that comes from outside or is stored: it computes nothing.
inline bool is_source_op(std::string_view op) {
  return is_one_of(op, "null Placeholder Const Variable VariableV2 VarHandleOp");
}

}  // namespace weft::detail
