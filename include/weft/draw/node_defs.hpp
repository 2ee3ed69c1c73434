#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include <weft/interchange/mxnet/format/symbol.hpp>
#include <weft/interchange/tensorflow/format/graph_def.hpp>
#include <weft/io/strings.hpp>

namespace weft {

struct NodeDefOptions {
  /// Gives byte for byte what MXBoard gives: double spaces in `param`, names as they come even if illegal or
  /// repeated, and no output indices or control edges.
  bool mxboard = false;
};

namespace detail {

constexpr bool can_start_node_name(char c) { return is_ascii_letter(c) || is_ascii_digit(c) || c == '.'; }

constexpr bool can_continue_node_name(char c) {
  return can_start_node_name(c) || c == '_' || c == '/' || c == '-' || c == '>';
}

/// A name that TensorFlow accepts, with no empty scope. A legal name comes back unchanged.
inline std::string legal_node_name(std::string_view name) {
  std::string legal;
  for (const char c : name) {
    if (legal.empty() ? !can_start_node_name(c) : c == '/' && legal.back() == '/') continue;
    if (can_continue_node_name(c)) {
      legal += c;
    } else if (legal.back() != '_') {
      legal += '_';
    }
  }
  if (legal.empty() || legal.back() == '/') legal += "node";
  return legal;
}

/// Hands out each name once. A repeat gets `_1`, `_2` and so on.
class UniqueNodeNames {
 public:
  std::string claim(const std::string& wanted) {
    const auto [entry, is_new] = repeats_.try_emplace(wanted, 0);
    if (is_new) return wanted;
    std::size_t& repeats = entry->second;
    while (true) {
      std::string name = wanted + '_' + std::to_string(++repeats);
      if (repeats_.try_emplace(name, 0).second) return name;
    }
  }

 private:
  std::unordered_map<std::string, std::size_t> repeats_;
};

/// MXBoard's rule for the node whose name is each node's scope: an op's is itself, and a variable's is the op
/// that owns the one edge reading it. Node 0 and other variables have none, given as `nodes.size()`.
inline std::vector<std::size_t> scope_owners(const std::vector<Symbol::Node>& nodes) {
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

inline std::vector<std::string> mxboard_names(const std::vector<Symbol::Node>& nodes) {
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
inline std::vector<std::string> node_def_names(const std::vector<Symbol::Node>& nodes) {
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

/// What Python's `json.dumps` makes of a string, with each quote then turned into a space.
inline std::string mxboard_string(std::string_view text) {
  std::string out = " ";
  while (!text.empty()) {
    auto [value, size] = first_code_point(text);
    if (size == 0) fail<ValueError>("MXBoard cannot write ", excerpt(text), ", which is not UTF-8");
    if (value > 0xFFFF) {
      append_hex(out += "\\u", 0xD7C0 + (value >> 10), 4);
      value = 0xDC00 + (value & 0x3FF);
    }
    if (value >= 0x7F) {
      append_hex(out += "\\u", value, 4);
    } else {
      append_json_character(out, value, text.substr(0, 1));
      if (value == '"') out.back() = ' ';
    }
    text.remove_prefix(size);
  }
  return out + ' ';
}

inline std::string param_string(const std::map<std::string, std::string>& attrs, bool mxboard) {
  std::string param;
  for (const auto& [key, value] : attrs) {
    param += param.empty() ? "{" : mxboard ? ", " : ",";
    param += mxboard ? mxboard_string(key) + ": " + mxboard_string(value) : ' ' + key + " : " + value + ' ';
  }
  return param + '}';
}

inline bool has_illegal_characters(std::string_view name) {
  for (const char c : name) {
    if (!can_continue_node_name(c)) return true;
  }
  return false;
}

}  // namespace detail

/// The picture of a symbol: one NodeDef per node, in order, with its attributes in the string `param`.
/// A node whose name lost characters in becoming legal keeps it in `original_name`.
inline std::vector<NodeDef> to_node_defs(const Symbol& symbol, const NodeDefOptions& options = {}) {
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
    if (!node.attrs.empty()) def.attr["param"].s = detail::param_string(node.attrs, options.mxboard);
    if (options.mxboard) continue;
    for (const std::size_t other : node.control_deps) def.input.push_back('^' + names[other]);
    if (detail::has_illegal_characters(node.name)) def.attr["original_name"].s = node.name;
  }
  return defs;
}

inline GraphDef to_graph_def(const Symbol& symbol, const NodeDefOptions& options = {}) {
  return {.node = to_node_defs(symbol, options), .versions = {.producer = 100}};
}

}  // namespace weft
