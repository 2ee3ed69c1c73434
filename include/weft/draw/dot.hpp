#pragma once

#include <filesystem>
#include <string>

#include <weft/interchange/tensorflow/format/graph_def.hpp>

namespace weft {

/// Graphviz source: scopes as clusters, stated shapes on the edges, control edges dashed.
WEFT_SHARED std::string to_dot(const GraphDef& graph);

WEFT_SHARED void write_dot(const std::filesystem::path& path, const GraphDef& graph);

}  // namespace weft

#ifndef WEFT_COMPILED
#include <weft/draw/dot_impl.hpp>
#endif
