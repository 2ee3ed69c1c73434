#include "compiled_once.hpp"

template weft::ImportedGraphDef weft::import_graph_def<>(weft::Graph&, weft::GraphDef,
                                                         const weft::GraphDefImportOptions&);
