#pragma once

#include <map>
#include <string>

#include <weft/graph/graph.hpp>

namespace fuzz {

/// Runs a graph for each of its last few outputs. Feeds that name no node are left out.
void run(const weft::Graph& graph, const std::map<std::string, weft::Tensor>& feeds);

}  // namespace fuzz
