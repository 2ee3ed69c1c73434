#pragma once

#include <weft/interchange/mxnet/import/import.hpp>
#include <weft/interchange/tensorflow/import/import.hpp>

// The costly parts of running a file. Each has a source file beside this one.
extern template weft::ImportedGraphDef weft::import_graph_def<>(weft::Graph&, weft::GraphDef,
                                                                const weft::GraphDefImportOptions&);
extern template weft::ImportedSymbol weft::import_symbol<>(weft::Graph&, const weft::Symbol&,
                                                           std::map<std::string, weft::Tensor>,
                                                           const weft::SymbolImportOptions&);
