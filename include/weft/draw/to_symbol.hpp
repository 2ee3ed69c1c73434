#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include <weft/graph/graph.hpp>
#include <weft/interchange/mxnet/format/symbol_writer.hpp>

namespace weft {

/// The graph as an MXNet symbol, node for node, and a composite part for part. An op that MXNet lacks keeps
/// its own name: viewers draw it, but MXNet does not load it.
WEFT_SHARED Symbol to_symbol(const Graph& graph);

WEFT_SHARED nlohmann::json to_symbol_json(const Graph& graph);

}  // namespace weft

#ifndef WEFT_COMPILED
#include <weft/draw/to_symbol_impl.hpp>
#endif
