#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <string>
#include <string_view>

#include <weft/draw/node_defs.hpp>
#include <weft/interchange/tensorflow/format/graph_index.hpp>
#include <weft/interchange/tensorflow/format/node_names.hpp>
#include <weft/io/json_text.hpp>
#include <weft/io/strings.hpp>

namespace weft {

namespace detail {

/// What Python's `json.dumps` makes of a string, with each quote then turned into a space.
WEFT_SHARED inline std::string mxboard_string(std::string_view text) {
  std::string literal = json_literal(text, "MXBoard's spacing", true);
  std::ranges::replace(literal, '"', ' ');
  return literal;
}

WEFT_SHARED inline std::string mxboard_param_string(const std::map<std::string, std::string>& attrs) {
  const auto entry = [](const auto& attr) {
    return mxboard_string(attr.first) + ": " + mxboard_string(attr.second);
  };
  return '{' + joined_text(attrs, ", ", entry) + '}';
}

/// MXBoard's rule for the node whose name is each node's scope: an op's is itself, and a variable's is the op
/// that owns the one edge reading it. Node 0 and other variables have none, given as `nodes.size()`.
WEFT_SHARED inline std::vector<std::size_t> scope_owners(const std::vector<Symbol::Node>& nodes) {
  const std::size_t none = nodes.size();
  std::vector<std::size_t> owners(nodes.size(), none);
  std::vector<std::size_t> readers(nodes.size(), 0);
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    if (!is_variable(nodes[index])) owners[index] = index;
    for (const Symbol::Edge& edge : nodes[index].inputs) {
      if (edge.node == 0 || !is_variable(nodes[edge.node])) continue;
      owners[edge.node] = ++readers[edge.node] == 1 ? index : none;
    }
  }
  return owners;
}

WEFT_SHARED inline std::vector<std::string> mxboard_names(const std::vector<Symbol::Node>& nodes) {
  const std::vector<std::size_t> owners = scope_owners(nodes);
  std::vector<std::string> names;
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    names.push_back((owners[index] < nodes.size() ? nodes[owners[index]].name + '/' : "") +
                    nodes[index].name);
  }
  return names;
}

/// MXBoard's scoping, made legal and unique. A name with a `/` carries its own scope: it gets no other, and
/// gives none to its variables.
WEFT_SHARED inline std::vector<std::string> node_def_names(const std::vector<Symbol::Node>& nodes) {
  std::vector<std::string> own_names;
  UniqueNodeNames op_names;
  for (const Symbol::Node& node : nodes) {
    const std::string legal = legal_node_name(node.name);
    own_names.push_back(is_variable(node) ? legal : op_names.claim(legal));
  }
  const auto is_plain = [&](std::size_t index) {
    return index < nodes.size() && own_names[index].find('/') == std::string::npos;
  };
  const std::vector<std::size_t> owners = scope_owners(nodes);
  std::vector<std::string> names;
  UniqueNodeNames full_names;
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    const bool scoped = is_plain(index) && is_plain(owners[index]);
    names.push_back(full_names.claim((scoped ? own_names[owners[index]] + '/' : "") + own_names[index]));
  }
  return names;
}

}  // namespace detail

WEFT_SHARED std::vector<NodeDef> to_node_defs(const Symbol& symbol, const NodeDefOptions& options) {
  detail::check_edges<ValueError>(symbol);
  const auto names =
      options.mxboard ? detail::mxboard_names(symbol.nodes) : detail::node_def_names(symbol.nodes);
  std::vector<NodeDef> defs(names.size());
  for (std::size_t index = 0; index < names.size(); ++index) {
    const Symbol::Node& node = symbol.nodes[index];
    NodeDef& def = defs[index];
    def.name = names[index];
    def.op = node.op;
    for (const Symbol::Edge& edge : node.inputs) {
      def.input.push_back(names[edge.node]);
      if (edge.output != 0 && !options.mxboard) def.input.back() += ':' + std::to_string(edge.output);
    }
    if (!node.attrs.empty())
      def.attr["param"].s =
          options.mxboard ? detail::mxboard_param_string(node.attrs) : detail::param_string(node.attrs);
    if (options.mxboard) continue;
    for (const std::size_t other : node.control_deps) def.input.push_back('^' + names[other]);
    if (detail::has_illegal_characters(node.name)) def.attr["original_name"].s = node.name;
  }
  return defs;
}

WEFT_SHARED GraphDef to_graph_def(const Symbol& symbol, const NodeDefOptions& options) {
  return {.node = to_node_defs(symbol, options), .versions = {.producer = 100}};
}

}  // namespace weft
