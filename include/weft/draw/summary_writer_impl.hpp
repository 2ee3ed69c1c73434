#pragma once

#include <map>
#include <string>

#include <weft/draw/summaries/timeline.hpp>
#include <weft/draw/summary_writer.hpp>

namespace weft {

WEFT_SHARED void SummaryWriter::add_graph(const Graph& graph) {
  GraphDef picture = to_graph_def(graph, {.add_shapes = true});
  add_picture(picture);
}

WEFT_SHARED void SummaryWriter::add_timings(std::string_view tag, const std::vector<Timing>& timings) {
  std::map<std::string, double> seconds;
  if (!timings.empty()) {
    const std::vector<std::string> names = detail::names_of_results(timings[0].node.builder());
    for (const Timing& each : timings)
      seconds[names[static_cast<std::size_t>(each.node.node())]] += each.duration;
  }
  add_run_metadata(tag, detail::end_to_end(seconds));
}

}  // namespace weft
