#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <weft/core/tensor.hpp>
#include <weft/draw/summaries/options.hpp>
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

  /// HW or CHW, with 1, 3 or 4 channels. Floats are clipped to [0, 1], and integers go from 0 to 255.
  /// Four axes are a batch, as for `add_images`.
  WEFT_SHARED void add_image(std::string_view tag, const ArrayArgument& pixels, std::int64_t step,
                             const ImageOptions& options = {});

  /// NHW or NCHW, as one picture of a grid.
  WEFT_SHARED void add_images(std::string_view tag, const ArrayArgument& pixels, std::int64_t step,
                              const ImageOptions& options = {});

  /// (frames) or (channels, frames). Floats are clipped to [-1, 1], and int16 is stored as it is.
  WEFT_SHARED void add_audio(std::string_view tag, const ArrayArgument& samples, std::int64_t step,
                             const AudioOptions& options = {});

  /// Labels are 1 for the class and 0 for the rest. Predictions are the probabilities of the class.
  WEFT_SHARED void add_pr_curve(std::string_view tag, const ArrayArgument& labels,
                                const ArrayArgument& predictions, std::int64_t step,
                                const PrCurveOptions& options = {});

  /// `points` has a row for each. It replaces any embedding of the same tag and step in the log directory.
  WEFT_SHARED void add_embedding(std::string_view tag, const ArrayArgument& points, std::int64_t step,
                                 const EmbeddingOptions& options = {});

  /// Adds a row to TensorBoard's table of trials, as a run of its own within the log directory.
  WEFT_SHARED void add_hparams(const HParams& hparams, const std::map<std::string, double>& metrics,
                               std::int64_t step = 0, const HParamsOptions& options = {});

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
