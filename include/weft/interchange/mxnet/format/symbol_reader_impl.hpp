#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include <nlohmann/json.hpp>

#include <weft/interchange/mxnet/format/ops.hpp>
#include <weft/interchange/mxnet/format/symbol_reader.hpp>
#include <weft/interchange/mxnet/format/symbol_upgrade.hpp>
#include <weft/io/file.hpp>
#include <weft/io/file_kind.hpp>
#include <weft/io/strings.hpp>

namespace weft {

namespace detail::mxnet {

/// Takes every generation of the format, going by the keys present.
template <class Json>
class SymbolReader {
 public:
  explicit SymbolReader(const Limits& limits) : max_nesting_(limits.max_nesting) {}

  Symbol read_graph(const Json& json) {
    if (static_cast<int>(path_.size()) >= max_nesting_) {
      fail<FileError>("subgraphs nest more than ", max_nesting_, " deep (Limits::max_nesting)");
    }
    if (!json.is_object() || !json.contains("nodes"))
      refuse("this JSON is not an MXNet symbol: it has no 'nodes'");
    check_keys(json, "nodes arg_nodes node_row_ptr heads attrs");
    Symbol symbol{.mxnet_version = 800};
    for (const Json& node : list(json, "nodes")) {
      path_.push_back(symbol.nodes.size());
      symbol.nodes.push_back(read_node(node));
      path_.pop_back();
    }
    symbol.heads = read_edges(json, "heads");
    try {
      check_edges<FileError>(symbol);
    } catch (const FileError& error) {
      refuse(error.what());
    }
    if (json.contains("node_row_ptr")) read_output_counts(list(json, "node_row_ptr"), symbol);
    if (json.contains("attrs")) read_graph_attrs(object(json, "attrs"), symbol);
    return symbol;
  }

 private:
  using List = typename Json::array_t;
  using Object = typename Json::object_t;

  [[noreturn]] void refuse(const std::string& problem) const {
    std::string place;
    for (const std::size_t index : path_)
      place += (place.empty() ? "node " : "subgraph node ") + std::to_string(index) + ": ";
    fail<FileError>(place, problem);
  }

  template <class T>
  const T& member(const Json& json, const char* key, const char* kind) const {
    const auto found = json.find(key);
    if (found == json.end()) refuse(text("'", key, "' is missing"));
    const T* value = found->template get_ptr<const T*>();
    if (value == nullptr) refuse(text("'", key, "' must be ", kind, ", not ", found->type_name()));
    return *value;
  }

  const List& list(const Json& json, const char* key) const { return member<List>(json, key, "a list"); }
  const Object& object(const Json& json, const char* key) const {
    return member<Object>(json, key, "an object");
  }

  int whole_number(const Json& json, const char* key) const {
    constexpr auto largest = static_cast<std::uint64_t>((std::numeric_limits<int>::max)());
    if (!json.is_number_unsigned() || json.template get<std::uint64_t>() > largest) {
      refuse(text("'", key, "' must hold whole numbers from 0 to ", largest, ", not ",
                  json.is_primitive() ? excerpt(json.dump()) : json.type_name()));
    }
    return json.template get<int>();
  }

  void check_keys(const Json& json, std::string_view known) const {
    for (const auto& entry : json.template get_ref<const Object&>()) {
      if (!is_one_of(entry.first, known))
        refuse("the key " + excerpt(entry.first) + " is not part of an MXNet symbol");
    }
  }

  std::vector<Symbol::Edge> read_edges(const Json& json, const char* key) const {
    std::vector<Symbol::Edge> edges;
    for (const Json& edge : list(json, key)) {
      if (!edge.is_array() || edge.size() < 2 || edge.size() > 3) {
        refuse(text("each of '", key, "' must be [node, output] or [node, output, version]"));
      }
      edges.push_back({static_cast<std::size_t>(whole_number(edge[0], key)), whole_number(edge[1], key),
                       edge.size() == 3 ? whole_number(edge[2], key) : 0});
    }
    return edges;
  }

  Symbol::Node read_node(const Json& json) {
    if (!json.is_object()) refuse(text("a node must be an object, not ", json.type_name()));
    check_keys(json, "op name inputs attrs attr param control_deps subgraphs backward_source_id");
    Symbol::Node node{.op = member<std::string>(json, "op", "a string"),
                      .name = member<std::string>(json, "name", "a string"),
                      .inputs = read_edges(json, "inputs")};
    for (const char* key : {"param", "attr", "attrs"}) {  // later ones win
      if (!json.contains(key)) continue;
      for (const auto& [name, value] : object(json, key)) {
        if (!value.is_string())
          refuse(text("the attribute ", excerpt(name), " must be a string, not ", value.type_name()));
        node.attrs[name] = value.template get_ref<const std::string&>();
      }
    }
    if (json.contains("control_deps")) {
      for (const Json& other : list(json, "control_deps")) {
        node.control_deps.push_back(static_cast<std::size_t>(whole_number(other, "control_deps")));
      }
    }
    if (json.contains("subgraphs")) {
      for (const Json& subgraph : list(json, "subgraphs")) node.subgraphs.push_back(read_graph(subgraph));
    }
    return node;
  }

  /// Keeps the counts that could not be worked out again. MXNet ignores this list, so a stale one is no
  /// error.
  void read_output_counts(const List& running_total, Symbol& symbol) const {
    if (running_total.size() != symbol.nodes.size() + 1) return;
    const std::vector<int> usual = output_counts(symbol);
    for (std::size_t index = 0; index < usual.size(); ++index) {
      const int count = whole_number(running_total[index + 1], "node_row_ptr") -
                        whole_number(running_total[index], "node_row_ptr");
      if (count > 0 && count != usual[index]) symbol.nodes[index].outputs = count;
    }
  }

  /// Whether the value holds only lists, at most `depth` deep. Printing any other might recurse without
  /// bound.
  static bool is_shallow(const Json& value, int depth) {
    if (!value.is_array() || depth == 0) return value.is_primitive();
    return std::all_of(value.begin(), value.end(),
                       [&](const Json& each) { return is_shallow(each, depth - 1); });
  }

  void read_graph_attrs(const Object& attrs, Symbol& symbol) const {
    for (const auto& [name, pair] : attrs) {
      if (!pair.is_array() || pair.size() != 2 || !pair[0].is_string() || !is_shallow(pair[1], 2)) {
        refuse("the graph attribute " + excerpt(name) + " must be a type and a value, such as [\"int\", 1]");
      }
      if (name == "mxnet_version") {
        symbol.mxnet_version = whole_number(pair[1], "mxnet_version");
      } else {
        symbol.attrs[name] = pair.dump();
      }
    }
  }

  int max_nesting_;
  std::vector<std::size_t> path_;  ///< the node being read, after the nodes whose subgraphs hold it
};

}  // namespace detail::mxnet

WEFT_SHARED Symbol parse_symbol(std::string_view text, const Limits& limits) {
  detail::refuse_other_formats(text);
  nlohmann::json json;
  try {
    json = nlohmann::json::parse(text.data(), text.data() + text.size(), nullptr, true,
                                 /*ignore_comments=*/true);
  } catch (const nlohmann::json::exception& error) {
    std::string_view message = error.what();
    detail::take_until(message, message.find("] parse error at ") == message.npos ? "] " : " at ");
    detail::fail<FileError>(detail::printable(message.substr(0, 300)));
  }
  Symbol symbol = detail::mxnet::SymbolReader<nlohmann::json>(limits).read_graph(json);
  detail::mxnet::upgrade(symbol, symbol.mxnet_version);
  return symbol;
}

WEFT_SHARED Symbol read_symbol(const std::filesystem::path& path, const Limits& limits) {
  const std::string text = detail::read_file(path);
  return detail::naming_file(path, [&] { return parse_symbol(text, limits); });
}

}  // namespace weft
