#pragma once

#include <cstddef>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/interchange/mxnet/format/ops.hpp>
#include <weft/interchange/mxnet/format/symbol_writer.hpp>
#include <weft/io/file.hpp>
#include <weft/io/json_text.hpp>
#include <weft/io/strings.hpp>

namespace weft {

namespace detail::mxnet {

/// Writes a node per line, with keys in MXNet's order.
class SymbolWriter {
 public:
  std::string out;

  WEFT_SHARED void write_graph(const Symbol& symbol, const std::string& indent) {
    check_edges<ValueError>(symbol);
    const std::string line = "\n" + indent + "  ";
    out += "{" + line + "\"nodes\": [";
    std::vector<std::size_t> variables;
    for (std::size_t index = 0; index < symbol.nodes.size(); ++index) {
      out += (index > 0 ? "," : "") + line + "  ";
      write_node(symbol.nodes[index], indent);
      if (is_variable(symbol.nodes[index])) variables.push_back(index);
    }
    out += line + "]," + line + "\"arg_nodes\": ";
    write_numbers(variables);
    std::vector<std::size_t> running_total{0};
    for (const int count : output_counts(symbol))
      running_total.push_back(running_total.back() + static_cast<std::size_t>(count));
    out += "," + line + "\"node_row_ptr\": ";
    write_numbers(running_total);
    out += "," + line + "\"heads\": ";
    write_edges(symbol.heads);
    write_graph_attrs(symbol, line, indent.empty());
    out += "\n" + indent + "}";
  }

 private:
  WEFT_SHARED void separate() {
    if (out.back() != '[' && out.back() != '{') out += ", ";
  }

  /// Text beyond ASCII stays UTF-8, since MXNet does not read `\u` escapes.
  WEFT_SHARED void write_string(std::string_view text) { out += json_literal(text, "symbol JSON"); }

  WEFT_SHARED void write_numbers(const std::vector<std::size_t>& numbers) {
    out += '[';
    for (const std::size_t number : numbers) {
      separate();
      out += std::to_string(number);
    }
    out += ']';
  }

  WEFT_SHARED void write_edges(const std::vector<Symbol::Edge>& edges) {
    out += '[';
    for (const auto& [node, output, version] : edges) {
      separate();
      out +=
          '[' + std::to_string(node) + ", " + std::to_string(output) + ", " + std::to_string(version) + ']';
    }
    out += ']';
  }

  WEFT_SHARED void write_key(std::string_view key) {
    separate();
    write_string(key);
    out += ": ";
  }

  WEFT_SHARED void write_node(const Symbol::Node& node, const std::string& indent) {
    out += '{';
    write_key("op");
    write_string(node.op);
    write_key("name");
    write_string(node.name);
    if (!node.attrs.empty()) {
      write_key("attrs");
      out += '{';
      for (const auto& [key, value] : node.attrs) {
        write_key(key);
        write_string(value);
      }
      out += '}';
    }
    write_key("inputs");
    write_edges(node.inputs);
    if (!node.control_deps.empty()) {
      write_key("control_deps");
      write_numbers(node.control_deps);
    }
    if (!node.subgraphs.empty()) {
      write_key("subgraphs");
      out += '[';
      for (const Symbol& subgraph : node.subgraphs) {
        separate();
        write_graph(subgraph, indent + "    ");
      }
      out += ']';
    }
    out += '}';
  }

  WEFT_SHARED void write_graph_attrs(const Symbol& symbol, const std::string& line, bool outermost) {
    auto attrs = symbol.attrs;
    if (outermost) attrs["mxnet_version"] = "[\"int\", " + std::to_string(symbol.mxnet_version) + "]";
    if (attrs.empty()) return;
    out += "," + line + "\"attrs\": {";
    for (const auto& [key, json] : attrs) {
      write_key(key);
      out += json;
    }
    out += '}';
  }
};

}  // namespace detail::mxnet

WEFT_SHARED std::string to_text(const Symbol& symbol) {
  detail::mxnet::SymbolWriter writer;
  writer.write_graph(symbol, "");
  return std::move(writer.out += '\n');
}

WEFT_SHARED nlohmann::json to_symbol_json(const Symbol& symbol) {
  nlohmann::json json = nlohmann::json::parse(to_text(symbol), nullptr, false);
  if (json.is_discarded()) detail::fail<ValueError>("to_symbol_json: a value in Symbol::attrs is not JSON");
  return json;
}

WEFT_SHARED void write_symbol(const std::filesystem::path& path, const Symbol& symbol) {
  detail::write_file(path, to_text(symbol));
}

}  // namespace weft
