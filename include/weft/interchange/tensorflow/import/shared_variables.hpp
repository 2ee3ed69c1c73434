#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include <weft/cpu/simd/target.hpp>
#include <weft/interchange/tensorflow/format/graph_index.hpp>

// Variable nodes with one `shared_name` in one `container` are one variable.
namespace weft::detail::inline WEFT_ISA::tensorflow {

inline bool is_variable(const NodeDef& node) { return is_one_of(node.op, "Variable VariableV2 VarHandleOp"); }

/// By the name of a variable's node: the other nodes that are the same variable.
using Aliases = std::map<std::string, std::vector<std::string>>;

/// Keeps the first node of each variable, and makes the others references to it.
inline Aliases join_shared_variables(std::vector<NodeDef>& nodes) {
  constexpr std::string_view anonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";  // TensorFlow's mark
  std::map<std::tuple<bool, std::string, std::string>, const NodeDef*> first_nodes;
  Aliases aliases;
  for (NodeDef& node : nodes) {
    if (!is_variable(node)) continue;
    std::string shared = attr_of(node, "shared_name").s.value_or("");
    if (shared.empty() || shared == anonymous) shared = node.name;
    const std::tuple identity{node.op == "VarHandleOp", attr_of(node, "container").s.value_or(""), shared};
    const NodeDef& first = *first_nodes.try_emplace(identity, &node).first->second;
    if (&first == &node) continue;
    if (attr_of(first, "dtype").type != attr_of(node, "dtype").type) {
      fail<ValueError>("the nodes ", excerpt(first.name), " and ", excerpt(node.name),
                       " share a variable, but differ in type");
    }
    aliases[first.name].push_back(node.name);
    node = {node.name, "RefIdentity", {first.name}, node.device, {{"T", attr_of(node, "dtype")}}};
  }
  return aliases;
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
