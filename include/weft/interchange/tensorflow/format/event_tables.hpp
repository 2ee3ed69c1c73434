#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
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

struct PluginData {
  std::string plugin_name{};
  UnknownFields unknown_fields{};
};

struct SummaryMetadata {
  PluginData plugin_data{};
  UnknownFields unknown_fields{};
};

struct SummaryValue {
  std::string tag{};
  std::optional<float> simple_value{};
  Box<HistogramProto> histo{};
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

template <std::same_as<HistogramProto> M>
struct Table<M> {
  static constexpr std::string_view name = "HistogramProto";
  static constexpr Field fields[] = {WEFT_PROTO_FIELD(1, min),         WEFT_PROTO_FIELD(2, max),
                                     WEFT_PROTO_FIELD(3, num),         WEFT_PROTO_FIELD(4, sum),
                                     WEFT_PROTO_FIELD(5, sum_squares), WEFT_PROTO_FIELD(6, bucket_limit),
                                     WEFT_PROTO_FIELD(7, bucket)};
};

template <std::same_as<PluginData> M>
struct Table<M> {
  static constexpr std::string_view name = "PluginData";
  static constexpr Field fields[] = {WEFT_PROTO_FIELD(1, plugin_name)};
};

template <std::same_as<SummaryMetadata> M>
struct Table<M> {
  static constexpr std::string_view name = "SummaryMetadata";
  static constexpr Field fields[] = {WEFT_PROTO_FIELD(1, plugin_data)};
};

template <std::same_as<SummaryValue> M>
struct Table<M> {
  static constexpr std::string_view name = "SummaryValue";
  static constexpr Field fields[] = {WEFT_PROTO_FIELD(1, tag), one_of(WEFT_PROTO_FIELD(2, simple_value)),
                                     one_of(WEFT_PROTO_FIELD(5, histo)), one_of(WEFT_PROTO_FIELD(8, tensor)),
                                     WEFT_PROTO_FIELD(9, metadata)};
};

template <std::same_as<Summary> M>
struct Table<M> {
  static constexpr std::string_view name = "Summary";
  static constexpr Field fields[] = {WEFT_PROTO_FIELD(1, value)};
};

template <std::same_as<NodeExecStats> M>
struct Table<M> {
  static constexpr std::string_view name = "NodeExecStats";
  static constexpr Field fields[] = {WEFT_PROTO_FIELD(1, node_name), WEFT_PROTO_FIELD(2, all_start_micros),
                                     WEFT_PROTO_FIELD(4, op_end_rel_micros),
                                     WEFT_PROTO_FIELD(5, all_end_rel_micros)};
};

template <std::same_as<DeviceStepStats> M>
struct Table<M> {
  static constexpr std::string_view name = "DeviceStepStats";
  static constexpr Field fields[] = {WEFT_PROTO_FIELD(1, device), WEFT_PROTO_FIELD(2, node_stats)};
};

template <std::same_as<StepStats> M>
struct Table<M> {
  static constexpr std::string_view name = "StepStats";
  static constexpr Field fields[] = {WEFT_PROTO_FIELD(1, dev_stats)};
};

template <std::same_as<RunMetadata> M>
struct Table<M> {
  static constexpr std::string_view name = "RunMetadata";
  static constexpr Field fields[] = {WEFT_PROTO_FIELD(1, step_stats)};
};

template <std::same_as<TaggedRunMetadata> M>
struct Table<M> {
  static constexpr std::string_view name = "TaggedRunMetadata";
  static constexpr Field fields[] = {WEFT_PROTO_FIELD(1, tag), WEFT_PROTO_FIELD(2, run_metadata)};
};

template <std::same_as<Event> M>
struct Table<M> {
  static constexpr std::string_view name = "Event";
  static constexpr Field fields[] = {WEFT_PROTO_FIELD(1, wall_time),
                                     WEFT_PROTO_FIELD(2, step),
                                     one_of(WEFT_PROTO_FIELD(3, file_version)),
                                     one_of(WEFT_PROTO_FIELD(4, graph_def)),
                                     one_of(WEFT_PROTO_FIELD(5, summary)),
                                     one_of(WEFT_PROTO_FIELD(8, tagged_run_metadata)),
                                     one_of(WEFT_PROTO_FIELD(9, meta_graph_def))};
};

}  // namespace weft::detail::proto
