#pragma once

#include <cmath>

#include <weft/draw/events.hpp>
#include <weft/draw/to_graph_def.hpp>
#include <weft/graph/reflect.hpp>
#include <weft/graph/timing.hpp>

namespace weft {

/// Writes an event file for TensorBoard into a log directory, which it creates. Safe to use from several
/// threads.
class SummaryWriter : public detail::EventWriter {
 public:
  using EventWriter::add_graph;

  WEFT_SHARED explicit SummaryWriter(const std::filesystem::path& log_directory)
      : EventWriter(log_directory) {}

  /// Known shapes show on the edges.
  WEFT_SHARED void add_graph(const Graph& graph) {
    GraphDef picture = to_graph_def(graph, {.add_shapes = true});
    add_picture(picture);
  }

  /// An expression, or a model.
  template <class Reflectable>
    requires requires(const Reflectable& source) { reflect(source); }
  void add_graph(const Reflectable& source) {
    add_graph(reflect(source));
  }

  /// Lets TensorBoard colour a Graph by the times of `Session::timings`. Each tag names one run.
  WEFT_SHARED void add_timings(std::string_view tag, const std::vector<Timing>& timings) {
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

 private:
  using EventWriter::add_run_metadata;
};

}  // namespace weft
