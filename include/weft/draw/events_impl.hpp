#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <iomanip>
#include <mutex>
#include <system_error>
#include <utility>

#include <weft/core/floats.hpp>
#include <weft/core/tensor.hpp>
#include <weft/draw/events.hpp>
#include <weft/draw/summaries/audio.hpp>
#include <weft/draw/summaries/hparams.hpp>
#include <weft/draw/summaries/images.hpp>
#include <weft/draw/summaries/input.hpp>
#include <weft/draw/summaries/pr_curve.hpp>
#include <weft/draw/summaries/projector.hpp>
#include <weft/interchange/tensorflow/format/event_tables.hpp>
#include <weft/interchange/tensorflow/format/graph_def.hpp>
#include <weft/interchange/tensorflow/format/records.hpp>
#include <weft/io/protobuf/encode.hpp>
#include <weft/io/strings.hpp>

// Writes the event files that TensorBoard reads. Each call becomes one Event message, in a record of its own.
namespace weft::detail {

/// TensorBoard drops larger attributes as it loads a graph.
inline constexpr std::size_t largest_board_attr = 1024;

WEFT_SHARED inline bool is_too_large_for_board(const AttrValue& value) {
  if (value.tensor && value.tensor->tensor_content.size() > largest_board_attr) return true;
  return proto::encode(value).size() > largest_board_attr;
}

/// A symbol's `param` without its long entries, such as the elements of a constant.
WEFT_SHARED inline std::string without_long_entries(std::string_view param) {
  constexpr std::size_t longest = 100;
  std::string kept;
  for (std::string_view rest = param.substr(1, param.size() - 2); !rest.empty();) {
    const std::string_view entry = trimmed(take_until(rest, " , "));
    if (entry.size() <= longest) (kept += kept.empty() ? " " : " , ") += entry;
  }
  return '{' + kept + " }";
}

/// Keeps what an attribute that is left out says of a constant's type and shape, so that it still counts.
WEFT_SHARED inline void keep_outline(const std::string& key, AttrValue& value, NodeDef& node) {
  if (node.op == "Const" && key == "value" && value.tensor) {
    node.attr["dtype"] = {.type = value.tensor->dtype};
    AttrValue& shapes = node.attr["_output_shapes"] = {};
    shapes.list.emplace().shape.push_back(std::move(value.tensor->tensor_shape));
  } else if (node.op == "null" && key == "param" && value.s && value.s->size() > 2) {
    node.attr["_has_value"] = {.b = true};
    if (std::string brief = without_long_entries(*value.s); brief.size() < largest_board_attr - 8)
      node.attr[key].s = std::move(brief);
  }
}

/// Removes a node's large attributes, and lists them by name as TensorBoard does.
WEFT_SHARED inline void leave_out_large_attrs(NodeDef& node) {
  std::vector<std::string> keys;
  for (const auto& [key, value] : node.attr) {
    if (is_too_large_for_board(value)) keys.push_back(key);
  }
  for (const std::string& key : keys) {
    const auto removed = node.attr.extract(key);
    auto& left_out = node.attr["_too_large_attrs"].list;
    (left_out ? *left_out : left_out.emplace()).s.push_back(key);
    keep_outline(key, removed.mapped(), node);
  }
}

/// Buckets of equal width from the smallest value to the largest.
template <class T>
proto::HistogramProto make_histogram(std::string_view tag, const T* values, Index count) {
  proto::HistogramProto histogram{.num = static_cast<double>(count)};
  for (Index i = 0; i < count; ++i) {
    const auto value = static_cast<double>(values[i]);
    if (!is_finite(value))
      fail<ValueError>("add_histogram: element ", i, " of ", excerpt(tag), " is ", value);
    if (i == 0 || value < histogram.min) histogram.min = value;
    if (i == 0 || value > histogram.max) histogram.max = value;
    histogram.sum += value;
    histogram.sum_squares += value * value;
  }
  const double half_range = histogram.max / 2 - histogram.min / 2;  // the whole range may overflow
  const std::size_t buckets = half_range > 0 ? 64 : 1;
  const auto scale = static_cast<double>(buckets);
  for (std::size_t i = 1; i <= buckets; ++i) {
    histogram.bucket_limit.push_back(std::lerp(histogram.min, histogram.max, static_cast<double>(i) / scale));
  }
  histogram.bucket.resize(buckets);
  for (Index i = 0; i < count; ++i) {
    const double place =
        half_range > 0 ? (static_cast<double>(values[i]) / 2 - histogram.min / 2) / half_range : 0;
    ++histogram.bucket[(std::min)(static_cast<std::size_t>(place * scale), buckets - 1)];
  }
  return histogram;
}

class EventFile {
 public:
  WEFT_SHARED explicit EventFile(const std::filesystem::path& directory)
      : file_(file_stem(directory), directory), directory_(std::filesystem::absolute(directory)) {
    write({.file_version = std::string("brain.Event:2")});
  }

  const std::filesystem::path& path() const { return file_.path(); }

  /// Absolute, so that it outlasts a change of the working directory.
  const std::filesystem::path& directory() const { return directory_; }

  void sync() {
    const std::lock_guard lock(mutex_);
    file_.sync();
  }

  WEFT_SHARED void add_value(proto::SummaryValue value, std::int64_t step) {
    expect_utf8(value.tag, "the tag");
    proto::Event event{.step = step};
    event.summary.emplace().value.push_back(std::move(value));
    write(std::move(event));
  }

  /// Adds the value that `make` returns. Its errors name the call and the tag.
  template <class Make>
  void add_made(std::string_view call, std::string_view tag, std::int64_t step, Make make) {
    proto::SummaryValue value = on_behalf_of(text(call, '(', excerpt(tag), ')'), make);
    value.tag = tag;
    add_value(std::move(value), step);
  }

  WEFT_SHARED void write(proto::Event&& event) {
    event.wall_time = static_cast<double>(micros_since_epoch()) / 1e6;
    const std::string payload = proto::encode(event);
    const std::lock_guard lock(mutex_);
    write_record(file_, payload);
  }

 private:
  static std::int64_t micros_since_epoch() {
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    return std::chrono::duration_cast<std::chrono::microseconds>(now).count();
  }

  /// TensorBoard reads files in order of name, so the name holds the time to the microsecond.
  WEFT_SHARED static std::filesystem::path file_stem(const std::filesystem::path& directory) {
    std::error_code error;
    std::filesystem::create_directories(directory, error);
    if (error) fail<FileError>(directory.string(), ": cannot create the log directory: ", error.message());
    const std::int64_t now = micros_since_epoch();
    return directory / text("events.out.tfevents.", now / 1'000'000, ".weft.", std::setfill('0'),
                            std::setw(6), now % 1'000'000, '.');
  }

  std::mutex mutex_;
  File file_;
  std::filesystem::path directory_;
};

WEFT_SHARED EventWriter::EventWriter(const std::filesystem::path& log_directory)
    : file_(std::make_shared<EventFile>(log_directory)) {}

WEFT_SHARED void EventWriter::add_graph(const GraphDef& graph) {
  GraphDef copy{{}, graph.library, graph.versions, graph.unknown_fields};
  // A node at a time, so that the weights are never all held twice.
  for (const NodeDef& node : graph.node) leave_out_large_attrs(copy.node.emplace_back(node));
  for (FunctionDef& function : copy.library.function) {
    for (NodeDef& node : function.node_def) leave_out_large_attrs(node);
  }
  file_->write({.graph_def = proto::encode(copy)});
}

WEFT_SHARED void EventWriter::add_picture(GraphDef& picture) {
  for (NodeDef& node : picture.node) leave_out_large_attrs(node);
  file_->write({.graph_def = proto::encode(picture)});
}

WEFT_SHARED void EventWriter::add_scalar(std::string_view tag, double value, std::int64_t step) {
  file_->add_value({.tag = std::string(tag), .simple_value = static_cast<float>(value)}, step);
}

WEFT_SHARED void EventWriter::add_histogram(std::string_view tag, const Tensor& values, std::int64_t step) {
  auto histogram = visit_dtype(
      values.dtype(), [&]<class T>(T) { return make_histogram(tag, values.data<T>(), values.size()); });
  file_->add_value({.tag = std::string(tag), .histo = std::move(histogram)}, step);
}

WEFT_SHARED void EventWriter::add_text(std::string_view tag, std::string_view markdown, std::int64_t step) {
  file_->add_value(
      {.tag = std::string(tag),
       .tensor = TensorProto{.dtype = DataType::DT_STRING, .string_val = {std::string(markdown)}},
       .metadata = {.plugin_data = {.plugin_name = "text"}}},
      step);
}

WEFT_SHARED void EventWriter::add_image(std::string_view tag, const ArrayArgument& pixels, std::int64_t step,
                                        const ImageOptions& options) {
  const bool is_batch = pixels.tensor.shape().size() >= 4;
  file_->add_made("add_image", tag, step, [&] { return image_summary(pixels.tensor, is_batch, options); });
}

WEFT_SHARED void EventWriter::add_images(std::string_view tag, const ArrayArgument& pixels, std::int64_t step,
                                         const ImageOptions& options) {
  file_->add_made("add_images", tag, step, [&] { return image_summary(pixels.tensor, true, options); });
}

WEFT_SHARED void EventWriter::add_audio(std::string_view tag, const ArrayArgument& samples, std::int64_t step,
                                        const AudioOptions& options) {
  file_->add_made("add_audio", tag, step, [&] { return audio_summary(samples.tensor, options); });
}

WEFT_SHARED void EventWriter::add_pr_curve(std::string_view tag, const ArrayArgument& labels,
                                           const ArrayArgument& predictions, std::int64_t step,
                                           const PrCurveOptions& options) {
  file_->add_made("add_pr_curve", tag, step,
                  [&] { return pr_curve_summary(labels.tensor, predictions.tensor, options); });
}

WEFT_SHARED void EventWriter::add_embedding(std::string_view tag, const ArrayArgument& points,
                                            std::int64_t step, const EmbeddingOptions& options) {
  on_behalf_of(text("add_embedding(", excerpt(tag), ')'), [&] {
    write_embedding(file_->directory(), embedding_files(tag, points.tensor, step, options));
  });
}

WEFT_SHARED void EventWriter::add_hparams(const HParams& hparams,
                                          const std::map<std::string, double>& metrics, std::int64_t step,
                                          const HParamsOptions& options) {
  on_behalf_of("add_hparams", [&] {
    proto::Event event{.step = step, .summary = trial_summary(hparams, metrics)};
    const std::filesystem::path directory = trial_directory(file_->directory(), options.run_name);
    // Once a run has a newer file, TensorBoard stops reading this one.
    if (std::error_code absent; std::filesystem::equivalent(directory, file_->directory(), absent))
      return file_->write(std::move(event));
    EventFile trial(directory);
    trial.write(std::move(event));
    trial.sync();  // `flush` cannot reach it later
  });
}

WEFT_SHARED void EventWriter::add_run_metadata(std::string_view tag, const std::vector<NodeTime>& times) {
  proto::TaggedRunMetadata run{.tag = std::string(tag)};
  proto::DeviceStepStats& device = run.run_metadata.step_stats.dev_stats.emplace_back();
  device.device = "/device:CPU:0";
  for (const NodeTime& time : times) {
    // TensorBoard takes a start or a duration of 0 for a missing one.
    const std::int64_t duration = (std::max)(time.duration_micros, std::int64_t{1});
    device.node_stats.push_back({time.name, time.start_micros + 1, duration, duration});
  }
  file_->write({.tagged_run_metadata = std::move(run)});
}

WEFT_SHARED void EventWriter::flush() { file_->sync(); }

WEFT_SHARED const std::filesystem::path& EventWriter::path() const { return file_->path(); }

}  // namespace weft::detail
