#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <weft/interchange/tensorflow/format/graph_def.hpp>

namespace weft {
namespace detail {

template <class T>
struct CollectionList {
  std::vector<T> value{};
  UnknownFields unknown_fields{};
  bool operator==(const CollectionList&) const = default;
};

}  // namespace detail

/// Set one member. Each holds its entries in the vector `value`.
struct CollectionDef {
  std::optional<detail::CollectionList<std::string>> node_list{};
  /// Encoded messages, such as VariableDefs.
  std::optional<detail::CollectionList<std::string>> bytes_list{};
  std::optional<detail::CollectionList<std::int64_t>> int64_list{};
  std::optional<detail::CollectionList<float>> float_list{};
  detail::UnknownFields unknown_fields{};
  bool operator==(const CollectionDef&) const = default;
};

struct OpList {
  std::vector<OpDef> op{};
  detail::UnknownFields unknown_fields{};
  bool operator==(const OpList&) const = default;
};

struct MetaInfoDef {
  OpList stripped_op_list{};
  std::vector<std::string> tags{};
  std::string tensorflow_version{};
  detail::UnknownFields unknown_fields{};
  bool operator==(const MetaInfoDef&) const = default;
};

struct SaverDef {
  std::string filename_tensor_name{};
  std::string save_tensor_name{};
  std::string restore_op_name{};
  detail::UnknownFields unknown_fields{};
  bool operator==(const SaverDef&) const = default;
};

/// What TensorFlow 1 saves beside a checkpoint. Signatures and assets travel in `unknown_fields`.
struct MetaGraphDef {
  MetaInfoDef meta_info_def{};
  GraphDef graph_def{};
  SaverDef saver_def{};
  std::map<std::string, CollectionDef> collection_def{};
  detail::UnknownFields unknown_fields{};
  bool operator==(const MetaGraphDef&) const = default;
};

}  // namespace weft
