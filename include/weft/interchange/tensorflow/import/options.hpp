#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include <weft/core/limits.hpp>
#include <weft/graph/graph.hpp>
#include <weft/interchange/tensorflow/format/meta_graph_def.hpp>

namespace weft {

/// Names here are the file's own, without the scope.
struct GraphDefImportOptions {
  std::string scope{};                         ///< Goes before every name, with a `/`.
  std::map<std::string, Value> input_map{};    ///< Values of the Graph to read in place of these tensors.
  std::vector<std::string> return_elements{};  ///< See `ImportedGraphDef::elements`.
  std::map<std::string, Tensor> variables{};   ///< A checkpoint's `tensors`, or values by name.
  bool clear_devices{};
  Limits limits{};  ///< On the import, and on every run of its nodes.
};

struct ImportedGraphDef {
  std::vector<Value> elements{};  ///< One for each of `return_elements`.
  /// By name, without the scope. One that was given no value is undefined until it is set or assigned.
  std::map<std::string, std::shared_ptr<Tensor>> variables{};
  /// A MetaGraphDef's. Node lists have the scope in their names, and lists of variables become node lists.
  std::map<std::string, CollectionDef> collections{};
};

}  // namespace weft
