#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <weft/interchange/tensorflow/format/graph_def_tables.hpp>
#include <weft/io/protobuf/schema.hpp>

namespace weft::detail::proto {

// The messages of TensorBoard's plugins, as far as weft reads or writes them.

struct PrCurvePluginData {
  std::uint32_t num_thresholds{};
  UnknownFields unknown_fields{};
};

/// google.protobuf.Value
struct HParamValue {
  std::optional<double> number_value{};
  std::optional<std::string> string_value{};
  std::optional<bool> bool_value{};
  UnknownFields unknown_fields{};
};

struct SessionStartInfo {
  std::map<std::string, HParamValue> hparams{};
  UnknownFields unknown_fields{};
};

struct SessionEndInfo {
  static constexpr std::int32_t success = 1;

  std::int32_t status{};
  UnknownFields unknown_fields{};
};

struct HParamsPluginData {
  Box<SessionStartInfo> session_start_info{};
  Box<SessionEndInfo> session_end_info{};
  UnknownFields unknown_fields{};
};

struct SpriteMetadata {
  std::string image_path{};
  std::vector<std::uint32_t> single_image_dim{};  ///< width, height
  UnknownFields unknown_fields{};
};

struct EmbeddingInfo {
  std::string tensor_name{};
  std::string metadata_path{};
  std::string bookmarks_path{};
  std::vector<std::uint32_t> tensor_shape{};
  SpriteMetadata sprite{};
  std::string tensor_path{};
  UnknownFields unknown_fields{};
};

struct ProjectorConfig {
  std::string model_checkpoint_path{};
  std::vector<EmbeddingInfo> embeddings{};
  std::string model_checkpoint_dir{};
  UnknownFields unknown_fields{};
};

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Winvalid-offsetof"

WEFT_MESSAGE(PrCurvePluginData, WEFT_FIELD(2, num_thresholds));

WEFT_MESSAGE(HParamValue, one_of(WEFT_FIELD(2, number_value)), one_of(WEFT_FIELD(3, string_value)),
             one_of(WEFT_FIELD(4, bool_value)));

WEFT_MESSAGE(SessionStartInfo, WEFT_FIELD(1, hparams));

WEFT_MESSAGE(SessionEndInfo, WEFT_FIELD(1, status));

WEFT_MESSAGE(HParamsPluginData, one_of(WEFT_FIELD(3, session_start_info)),
             one_of(WEFT_FIELD(4, session_end_info)));

WEFT_MESSAGE(SpriteMetadata, WEFT_FIELD(1, image_path), WEFT_FIELD(2, single_image_dim));

WEFT_MESSAGE(EmbeddingInfo, WEFT_FIELD(1, tensor_name), WEFT_FIELD(2, metadata_path),
             WEFT_FIELD(3, bookmarks_path), WEFT_FIELD(4, tensor_shape), WEFT_FIELD(5, sprite),
             WEFT_FIELD(6, tensor_path));

WEFT_MESSAGE(ProjectorConfig, WEFT_FIELD(1, model_checkpoint_path), WEFT_FIELD(2, embeddings),
             WEFT_FIELD(3, model_checkpoint_dir));

#pragma GCC diagnostic pop

}  // namespace weft::detail::proto
