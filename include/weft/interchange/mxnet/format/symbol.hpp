#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <map>
#include <string>
#include <vector>

#include <weft/core/dtype.hpp>
#include <weft/core/error.hpp>
#include <weft/io/strings.hpp>

namespace weft {

/// An MXNet symbol. A node is known by its index, since names may repeat, and reads only earlier nodes.
struct Symbol {
  struct Edge {
    std::size_t node{};
    int output{};
    int version{};  ///< counts writes to a variable: 1 for BatchNorm's moving statistics

    bool operator==(const Edge&) const = default;
  };

  struct Node {
    std::string op{};  ///< "null" for a variable
    std::string name{};
    std::map<std::string, std::string> attrs{};
    std::vector<Edge> inputs{};
    std::vector<std::size_t> control_deps{};
    std::vector<Symbol> subgraphs{};
    int outputs{};  ///< hidden ones included; 0 leaves the count to the op's name and the edges

    bool operator==(const Node&) const = default;
  };

  std::vector<Node> nodes{};
  std::vector<Edge> heads{};
  int mxnet_version = 10901;                   ///< major * 10000 + minor * 100 + patch
  std::map<std::string, std::string> attrs{};  ///< the graph's other attributes, as JSON: `["int",1]`

  bool operator==(const Symbol&) const = default;
};

namespace detail {

/// In the order of MXNet's codes.
inline constexpr DType mxnet_types[] = {DType::float32, DType::float64, DType::float16, DType::uint8,
                                        DType::int32,   DType::int8,    DType::int64,   DType::boolean,
                                        DType::int16,   DType::uint16,  DType::uint32,  DType::uint64,
                                        DType::bfloat16};

constexpr int mxnet_type_code(DType dtype) {
  return static_cast<int>(std::find(std::begin(mxnet_types), std::end(mxnet_types), dtype) - mxnet_types);
}

inline bool is_variable(const Symbol::Node& node) { return node.op == "null"; }

inline constexpr int max_symbol_outputs = 1 << 20;

/// Throws unless every index in the symbol, its subgraphs aside, names an output that can exist.
template <class Kind>
void check_edges(const Symbol& symbol) {
  const auto is_valid = [](const Symbol::Edge& edge, std::size_t before) {
    return edge.node < before && edge.output >= 0 && edge.output < max_symbol_outputs;
  };
  for (std::size_t index = 0; index < symbol.nodes.size(); ++index) {
    const Symbol::Node& node = symbol.nodes[index];
    for (const Symbol::Edge& edge : node.inputs) {
      if (is_valid(edge, index)) continue;
      fail<Kind>("node ", index, " (", excerpt(node.name), "): the input [", edge.node, ", ", edge.output,
                 "] is not an output of an earlier node");
    }
    for (const std::size_t other : node.control_deps) {
      if (other < index) continue;
      fail<Kind>("node ", index, " (", excerpt(node.name), "): the control dependency ", other,
                 " is not an earlier node");
    }
  }
  for (const Symbol::Edge& head : symbol.heads) {
    if (is_valid(head, symbol.nodes.size())) continue;
    fail<Kind>("the head [", head.node, ", ", head.output, "] is not an output of one of the ",
               symbol.nodes.size(), " nodes");
  }
}

}  // namespace detail
}  // namespace weft
