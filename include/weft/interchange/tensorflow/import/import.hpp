#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include <weft/core/limits.hpp>
#include <weft/cpu/simd/target.hpp>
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

inline namespace WEFT_ISA {

/// Adds a node for each of the file's tensors, under its name. Ops that weft lacks are an error only when a
/// Session needs them. A SavedModel's initializer is run. On an error the graph is left as it was. Move `def`
/// in to save a copy of its weights.
WEFT_SHARED ImportedGraphDef import_graph_def(Graph& graph, GraphDef def,
                                              const GraphDefImportOptions& options = {});

/// The same, with the collections.
WEFT_SHARED ImportedGraphDef import_meta_graph(Graph& graph, MetaGraphDef meta_graph,
                                               const GraphDefImportOptions& options = {});

}  // namespace WEFT_ISA
}  // namespace weft

#ifndef WEFT_COMPILED
#include <weft/interchange/tensorflow/import/import_impl.hpp>
#endif
