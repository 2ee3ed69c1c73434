#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include <weft/interchange/mxnet/format/ops.hpp>
#include <weft/interchange/mxnet/format/symbol_writer.hpp>
#include <weft/io/file.hpp>
#include <weft/io/json_text.hpp>
#include <weft/io/strings.hpp>

// Writes symbol JSON with a node on each line and keys in MXNet's order, a layout that nlohmann::json lacks.
namespace weft {

namespace detail::mxnet {

/// Text beyond ASCII stays UTF-8, since MXNet does not read `\u` escapes.
WEFT_SHARED inline std::string string_json(std::string_view text) {
  return json_literal(text, "symbol JSON");
}

WEFT_SHARED inline std::string numbers_json(const std::vector<std::size_t>& numbers) {
  return '[' + joined_text(numbers, ", ", [](std::size_t number) { return std::to_string(number); }) + ']';
}

WEFT_SHARED inline std::string edges_json(const std::vector<Symbol::Edge>& edges) {
  const auto edge_json = [](const Symbol::Edge& edge) {
    return '[' + std::to_string(edge.node) + ", " + std::to_string(edge.output) + ", " +
           std::to_string(edge.version) + ']';
  };
  return '[' + joined_text(edges, ", ", edge_json) + ']';
}

WEFT_SHARED inline std::string graph_json(const Symbol& symbol, const std::string& indent);

WEFT_SHARED inline std::string node_json(const Symbol::Node& node, const std::string& indent) {
  const auto attr_json = [](const auto& attr) {
    return string_json(attr.first) + ": " + string_json(attr.second);
  };
  const auto subgraph_json = [&](const Symbol& subgraph) { return graph_json(subgraph, indent + "    "); };
  std::string out = "{\"op\": " + string_json(node.op) + ", \"name\": " + string_json(node.name);
  if (!node.attrs.empty()) out += ", \"attrs\": {" + joined_text(node.attrs, ", ", attr_json) + '}';
  out += ", \"inputs\": " + edges_json(node.inputs);
  if (!node.control_deps.empty()) out += ", \"control_deps\": " + numbers_json(node.control_deps);
  if (!node.subgraphs.empty())
    out += ", \"subgraphs\": [" + joined_text(node.subgraphs, ", ", subgraph_json) + ']';
  return out + '}';
}

/// Only a subgraph has an indent.
WEFT_SHARED inline std::string graph_json(const Symbol& symbol, const std::string& indent) {
  check_edges<ValueError>(symbol);
  const std::string line = "\n" + indent + "  ";
  std::string out = "{" + line + "\"nodes\": [";
  std::vector<std::size_t> variables;
  for (std::size_t index = 0; index < symbol.nodes.size(); ++index) {
    out += (index > 0 ? "," : "") + line + "  " + node_json(symbol.nodes[index], indent);
    if (is_variable(symbol.nodes[index])) variables.push_back(index);
  }
  std::vector<std::size_t> running_total{0};
  for (const int count : output_counts(symbol))
    running_total.push_back(running_total.back() + static_cast<std::size_t>(count));
  out += line + "]," + line + "\"arg_nodes\": " + numbers_json(variables);
  out += "," + line + "\"node_row_ptr\": " + numbers_json(running_total);
  out += "," + line + "\"heads\": " + edges_json(symbol.heads);

  auto attrs = symbol.attrs;  // their values are JSON already
  if (indent.empty()) attrs["mxnet_version"] = text("[\"int\", ", symbol.mxnet_version, ']');
  const auto attr_json = [](const auto& attr) { return string_json(attr.first) + ": " + attr.second; };
  if (!attrs.empty()) out += "," + line + "\"attrs\": {" + joined_text(attrs, ", ", attr_json) + '}';
  out += "\n" + indent + "}";
  return out;
}

}  // namespace detail::mxnet

WEFT_SHARED std::string to_text(const Symbol& symbol) { return detail::mxnet::graph_json(symbol, "") + '\n'; }

WEFT_SHARED nlohmann::json to_symbol_json(const Symbol& symbol) {
  nlohmann::json json = nlohmann::json::parse(to_text(symbol), nullptr, false);
  if (json.is_discarded()) detail::fail<ValueError>("to_symbol_json: a value in Symbol::attrs is not JSON");
  return json;
}

WEFT_SHARED void write_symbol(const std::filesystem::path& path, const Symbol& symbol) {
  detail::write_file(path, to_text(symbol));
}

}  // namespace weft
