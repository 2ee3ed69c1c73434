#pragma once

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
  WEFT_SHARED void add_graph(const Graph& graph);

  /// An expression, or a model.
  template <class Reflectable>
    requires requires(const Reflectable& source) { reflect(source); }
  void add_graph(const Reflectable& source) {
    add_graph(reflect(source));
  }

  /// Lets TensorBoard colour a Graph by the times of `Session::timings`. Each tag names one run.
  /// A scope shows the sum of its nodes' durations, however far apart they ran.
  WEFT_SHARED void add_timings(std::string_view tag, const std::vector<Timing>& timings);

 private:
  using EventWriter::add_run_metadata;
};

}  // namespace weft

#ifndef WEFT_COMPILED
#include <weft/draw/summary_writer_impl.hpp>
#endif
