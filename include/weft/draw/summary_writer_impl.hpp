#pragma once

#include <cmath>

#include <weft/draw/summary_writer.hpp>

namespace weft {

WEFT_SHARED void SummaryWriter::add_graph(const Graph& graph) {
  GraphDef picture = to_graph_def(graph, {.add_shapes = true});
  add_picture(picture);
}

WEFT_SHARED void SummaryWriter::add_timings(std::string_view tag, const std::vector<Timing>& timings) {
  std::vector<detail::NodeTime> times;
  if (!timings.empty()) {
    const std::vector<std::string> names = detail::names_of_results(timings[0].node.builder());
    for (const Timing& each : timings) {
      times.push_back({names[static_cast<std::size_t>(each.node.node())], std::llround(each.start * 1e6),
                       std::llround(each.duration * 1e6)});
    }
  }
  add_run_metadata(tag, times);
}

}  // namespace weft
