#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <weft/interchange/tensorflow/format/graph_def_tables.hpp>
#include <weft/io/protobuf/schema.hpp>

namespace weft::detail::proto {

// The messages in an event file, as far as weft reads or writes them.

struct HistogramProto {
  double min{};
  double max{};
  double num{};
  double sum{};
  double sum_squares{};
  std::vector<double> bucket_limit{};
  std::vector<double> bucket{};
  UnknownFields unknown_fields{};
};

struct SummaryImage {
  std::int32_t height{};
  std::int32_t width{};
  std::int32_t colorspace{};  ///< the number of channels
  std::string encoded_image_string{};
  UnknownFields unknown_fields{};
};

struct SummaryAudio {
  float sample_rate{};
  std::int64_t num_channels{};
  std::int64_t length_frames{};
  std::string encoded_audio_string{};
  std::string content_type{};
  UnknownFields unknown_fields{};
};

struct PluginData {
  std::string plugin_name{};
  std::string content{};
  UnknownFields unknown_fields{};
};

struct SummaryMetadata {
  PluginData plugin_data{};
  UnknownFields unknown_fields{};
};

struct SummaryValue {
  std::string tag{};
  std::optional<float> simple_value{};
  Box<SummaryImage> image{};
  Box<HistogramProto> histo{};
  Box<SummaryAudio> audio{};
  Box<TensorProto> tensor{};
  SummaryMetadata metadata{};
  UnknownFields unknown_fields{};
};

struct Summary {
  std::vector<SummaryValue> value{};
  UnknownFields unknown_fields{};
};

struct NodeExecStats {
  std::string node_name{};
  std::int64_t all_start_micros{};
  std::int64_t op_end_rel_micros{};
  std::int64_t all_end_rel_micros{};
  UnknownFields unknown_fields{};
};

struct DeviceStepStats {
  std::string device{};
  std::vector<NodeExecStats> node_stats{};
  UnknownFields unknown_fields{};
};

struct StepStats {
  std::vector<DeviceStepStats> dev_stats{};
  UnknownFields unknown_fields{};
};

struct RunMetadata {
  StepStats step_stats{};
  UnknownFields unknown_fields{};
};

struct TaggedRunMetadata {
  std::string tag{};
  RunMetadata run_metadata{};
  UnknownFields unknown_fields{};
};

struct Event {
  double wall_time{};
  std::int64_t step{};
  Box<std::string> file_version{};
  Box<std::string> graph_def{};
  Box<Summary> summary{};
  Box<TaggedRunMetadata> tagged_run_metadata{};
  Box<std::string> meta_graph_def{};
  UnknownFields unknown_fields{};
};

WEFT_MESSAGE(HistogramProto, WEFT_FIELD(1, min), WEFT_FIELD(2, max), WEFT_FIELD(3, num), WEFT_FIELD(4, sum),
             WEFT_FIELD(5, sum_squares), WEFT_FIELD(6, bucket_limit), WEFT_FIELD(7, bucket));

WEFT_MESSAGE(SummaryImage, WEFT_FIELD(1, height), WEFT_FIELD(2, width), WEFT_FIELD(3, colorspace),
             WEFT_FIELD(4, encoded_image_string));

WEFT_MESSAGE(SummaryAudio, WEFT_FIELD(1, sample_rate), WEFT_FIELD(2, num_channels),
             WEFT_FIELD(3, length_frames), WEFT_FIELD(4, encoded_audio_string), WEFT_FIELD(5, content_type));

WEFT_MESSAGE(PluginData, WEFT_FIELD(1, plugin_name), WEFT_FIELD(2, content));

WEFT_MESSAGE(SummaryMetadata, WEFT_FIELD(1, plugin_data));

WEFT_MESSAGE(SummaryValue, WEFT_FIELD(1, tag), one_of(WEFT_FIELD(2, simple_value)),
             one_of(WEFT_FIELD(4, image)), one_of(WEFT_FIELD(5, histo)), one_of(WEFT_FIELD(6, audio)),
             one_of(WEFT_FIELD(8, tensor)), WEFT_FIELD(9, metadata));

WEFT_MESSAGE(Summary, WEFT_FIELD(1, value));

WEFT_MESSAGE(NodeExecStats, WEFT_FIELD(1, node_name), WEFT_FIELD(2, all_start_micros),
             WEFT_FIELD(4, op_end_rel_micros), WEFT_FIELD(5, all_end_rel_micros));

WEFT_MESSAGE(DeviceStepStats, WEFT_FIELD(1, device), WEFT_FIELD(2, node_stats));

WEFT_MESSAGE(StepStats, WEFT_FIELD(1, dev_stats));

WEFT_MESSAGE(RunMetadata, WEFT_FIELD(1, step_stats));

WEFT_MESSAGE(TaggedRunMetadata, WEFT_FIELD(1, tag), WEFT_FIELD(2, run_metadata));

WEFT_MESSAGE(Event, WEFT_FIELD(1, wall_time), WEFT_FIELD(2, step), one_of(WEFT_FIELD(3, file_version)),
             one_of(WEFT_FIELD(4, graph_def)), one_of(WEFT_FIELD(5, summary)),
             one_of(WEFT_FIELD(8, tagged_run_metadata)), one_of(WEFT_FIELD(9, meta_graph_def)));

}  // namespace weft::detail::proto
