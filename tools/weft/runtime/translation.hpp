#pragma once

#include <map>
#include <string>
#include <vector>

#include <weft/core/limits.hpp>
#include <weft/interchange/mxnet/export/symbol_builder.hpp>
#include <weft/interchange/tensorflow/format/graph_def.hpp>

namespace weft::command {

/// The part of an imported graph between some of its nodes.
struct Cut {
  std::map<std::string, Shape> inputs;  ///< An input of known shape need not be named.
  std::vector<Value> outputs;
  Limits limits{};  ///< on the inputs, for which zeros stand in
};

/// Each turns the imported ops into weft's for those shapes, and then into one framework's.
ExportedSymbol translate_to_symbol(const Graph& graph, const Cut& cut);
GraphDef translate_to_graph_def(const Graph& graph, const Cut& cut);

}  // namespace weft::command
