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
#include <weft/interchange/tensorflow/format/meta_graph_def.hpp>
#include <weft/io/protobuf/schema.hpp>

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Winvalid-offsetof"

namespace weft::detail::proto {

struct SavedModel {
  std::vector<MetaGraphDef> meta_graphs{};
  UnknownFields unknown_fields{};
};

// Messages that have a table but no struct.
struct Any {};
struct AnyList {};
struct AssetFileDef {};
struct CooSparse {};
struct SignatureDef {};
struct TensorInfo {};
enum class CheckpointFormatVersion : std::int32_t {};

template <>
struct Table<CheckpointFormatVersion> {
  static constexpr Enumerator enumerators[] = {{0, "LEGACY"}, {1, "V1"}, {2, "V2"}};
};

template <class T>
struct Table<CollectionList<T>> {
  using M = CollectionList<T>;
  static constexpr std::string_view name = "a collection's list";
  static constexpr Field fields[] = {WEFT_PROTO_FIELD(1, value)};
};

template <std::same_as<Any> M>
struct Table<M> {
  static constexpr std::string_view name = "Any";
  static constexpr Field fields[] = {WEFT_PROTO_KEPT(1, type_url, std::string),
                                     WEFT_PROTO_KEPT(2, value, std::string)};
};

template <std::same_as<AnyList> M>
struct Table<M> {
  static constexpr std::string_view name = "AnyList";
  static constexpr Field fields[] = {WEFT_PROTO_KEPT(1, value, std::vector<Any>)};
};

template <std::same_as<CollectionDef> M>
struct Table<M> {
  static constexpr std::string_view name = "CollectionDef";
  static constexpr Field fields[] = {
      one_of(WEFT_PROTO_FIELD(1, node_list)), one_of(WEFT_PROTO_FIELD(2, bytes_list)),
      one_of(WEFT_PROTO_FIELD(3, int64_list)), one_of(WEFT_PROTO_FIELD(4, float_list)),
      one_of(WEFT_PROTO_KEPT(5, any_list, AnyList))};
};

template <std::same_as<OpList> M>
struct Table<M> {
  static constexpr std::string_view name = "OpList";
  static constexpr Field fields[] = {WEFT_PROTO_FIELD(1, op)};
};

template <std::same_as<MetaInfoDef> M>
struct Table<M> {
  static constexpr std::string_view name = "MetaInfoDef";
  static constexpr Field fields[] = {
      WEFT_PROTO_KEPT(1, meta_graph_version, std::string),
      WEFT_PROTO_FIELD(2, stripped_op_list),
      WEFT_PROTO_KEPT(3, any_info, Any),
      WEFT_PROTO_FIELD(4, tags),
      WEFT_PROTO_FIELD(5, tensorflow_version),
      WEFT_PROTO_KEPT(6, tensorflow_git_version, std::string),
      WEFT_PROTO_KEPT(7, stripped_default_attrs, bool),
      WEFT_PROTO_KEPT(8, function_aliases, std::map<std::string, std::string>)};
};

template <std::same_as<SaverDef> M>
struct Table<M> {
  static constexpr std::string_view name = "SaverDef";
  static constexpr Field fields[] = {WEFT_PROTO_FIELD(1, filename_tensor_name),
                                     WEFT_PROTO_FIELD(2, save_tensor_name),
                                     WEFT_PROTO_FIELD(3, restore_op_name),
                                     WEFT_PROTO_KEPT(4, max_to_keep, std::int32_t),
                                     WEFT_PROTO_KEPT(5, sharded, bool),
                                     WEFT_PROTO_KEPT(6, keep_checkpoint_every_n_hours, float),
                                     WEFT_PROTO_KEPT(7, version, CheckpointFormatVersion)};
};

template <std::same_as<CooSparse> M>
struct Table<M> {
  static constexpr std::string_view name = "CooSparse";
  static constexpr Field fields[] = {WEFT_PROTO_KEPT(1, values_tensor_name, std::string),
                                     WEFT_PROTO_KEPT(2, indices_tensor_name, std::string),
                                     WEFT_PROTO_KEPT(3, dense_shape_tensor_name, std::string)};
};

template <std::same_as<TensorInfo> M>
struct Table<M> {
  static constexpr std::string_view name = "TensorInfo";
  static constexpr Field fields[] = {
      one_of(WEFT_PROTO_KEPT(1, name, std::string)), WEFT_PROTO_KEPT(2, dtype, DataType),
      WEFT_PROTO_KEPT(3, tensor_shape, TensorShapeProto), one_of(WEFT_PROTO_KEPT(4, coo_sparse, CooSparse))};
};

template <std::same_as<SignatureDef> M>
struct Table<M> {
  static constexpr std::string_view name = "SignatureDef";
  static constexpr Field fields[] = {WEFT_PROTO_KEPT(1, inputs, std::map<std::string, TensorInfo>),
                                     WEFT_PROTO_KEPT(2, outputs, std::map<std::string, TensorInfo>),
                                     WEFT_PROTO_KEPT(3, method_name, std::string),
                                     WEFT_PROTO_KEPT(4, defaults, std::map<std::string, TensorProto>)};
};

template <std::same_as<AssetFileDef> M>
struct Table<M> {
  static constexpr std::string_view name = "AssetFileDef";
  static constexpr Field fields[] = {WEFT_PROTO_KEPT(1, tensor_info, TensorInfo),
                                     WEFT_PROTO_KEPT(2, filename, std::string)};
};

template <std::same_as<MetaGraphDef> M>
struct Table<M> {
  static constexpr std::string_view name = "MetaGraphDef";
  static constexpr Field fields[] = {WEFT_PROTO_FIELD(1, meta_info_def),
                                     WEFT_PROTO_FIELD(2, graph_def),
                                     WEFT_PROTO_FIELD(3, saver_def),
                                     WEFT_PROTO_FIELD(4, collection_def),
                                     WEFT_PROTO_KEPT(5, signature_def, std::map<std::string, SignatureDef>),
                                     WEFT_PROTO_KEPT(6, asset_file_def, std::vector<AssetFileDef>)};
};

template <std::same_as<SavedModel> M>
struct Table<M> {
  static constexpr std::string_view name = "SavedModel";
  static constexpr Field fields[] = {WEFT_PROTO_KEPT(1, saved_model_schema_version, std::int64_t),
                                     WEFT_PROTO_FIELD(2, meta_graphs)};
};

}  // namespace weft::detail::proto

#pragma GCC diagnostic pop
