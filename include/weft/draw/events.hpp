#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <weft/core/tensor.hpp>
#include <weft/interchange/tensorflow/format/graph_def.hpp>

namespace weft::detail {

class EventFile;

/// When one node of a graph ran. The start may count from any moment.
struct NodeTime {
  std::string name{};
  std::int64_t start_micros{};
  std::int64_t duration_micros{};
};

/// Writes one new event file in a log directory. Any number of threads may share a writer.
/// Each event reaches the operating system before its call returns, so a crash loses none. A call that
/// fails to write leaves the file as it was.
class EventWriter {
 public:
  WEFT_SHARED explicit EventWriter(const std::filesystem::path& log_directory);

  EventWriter(const EventWriter&) = delete;
  EventWriter& operator=(const EventWriter&) = delete;
  ~EventWriter() = default;

  /// Attributes over 1024 bytes, which TensorBoard would drop, are left out.
  WEFT_SHARED void add_graph(const GraphDef& graph);

  /// The value is stored as a float.
  WEFT_SHARED void add_scalar(std::string_view tag, double value, std::int64_t step);

  /// Throws ValueError if a value is NaN or infinite.
  WEFT_SHARED void add_histogram(std::string_view tag, const Tensor& values, std::int64_t step);

  template <Array A>
  void add_histogram(std::string_view tag, const A& values, std::int64_t step) {
    add_histogram(tag, Tensor(values), step);
  }

  /// TensorBoard shows the text as Markdown.
  WEFT_SHARED void add_text(std::string_view tag, std::string_view markdown, std::int64_t step);

  /// Lets TensorBoard colour the graph by time. The names are those of the graph's NodeDefs.
  WEFT_SHARED void add_run_metadata(std::string_view tag, const std::vector<NodeTime>& times);
  /// Waits until all events so far are on the disk.
  WEFT_SHARED void flush();

  WEFT_SHARED const std::filesystem::path& path() const;

 protected:
  /// As `add_graph`, for a graph without functions. It makes no copy: the graph loses its large attributes.
  WEFT_SHARED void add_picture(GraphDef& picture);

 private:
  std::shared_ptr<EventFile> file_;
};

}  // namespace weft::detail

#ifndef WEFT_COMPILED
#include <weft/draw/events_impl.hpp>
#endif
