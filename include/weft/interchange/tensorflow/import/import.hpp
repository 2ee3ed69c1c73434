#pragma once

#include <weft/cpu/simd/target.hpp>
#include <weft/interchange/tensorflow/import/options.hpp>

namespace weft {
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
