#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <weft/interchange/tensorflow/format/graph_def_tables.hpp>
#include <weft/interchange/tensorflow/format/meta_graph_def.hpp>
#include <weft/io/protobuf/schema.hpp>

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Winvalid-offsetof"

// The fields of MetaGraphDef and SavedModel, as TensorFlow's .proto files number them.
namespace weft::detail::proto {

struct SavedModel {
  std::vector<MetaGraphDef> meta_graphs{};
  UnknownFields unknown_fields{};
};

WEFT_PROTO_ENUM(CheckpointFormatVersion, LEGACY, V1, V2)

template <class T, Use use>
struct Table<CollectionList<T>, use> {
  using M = CollectionList<T>;
  static constexpr std::string_view name = "a collection's list";
  static constexpr Field fields[] = {WEFT_FIELD(1, value)};
};

WEFT_KEPT_MESSAGE(Any, WEFT_KEPT(1, type_url, std::string), WEFT_KEPT(2, value, std::string));

WEFT_KEPT_MESSAGE(AnyList, WEFT_KEPT(1, value, std::vector<Any>));

WEFT_MESSAGE(CollectionDef, one_of(WEFT_FIELD(1, node_list)), one_of(WEFT_FIELD(2, bytes_list)),
             one_of(WEFT_FIELD(3, int64_list)), one_of(WEFT_FIELD(4, float_list)),
             one_of(WEFT_KEPT(5, any_list, AnyList)));

WEFT_MESSAGE(OpList, WEFT_FIELD(1, op));

WEFT_MESSAGE(MetaInfoDef, WEFT_KEPT(1, meta_graph_version, std::string), WEFT_FIELD(2, stripped_op_list),
             WEFT_KEPT(3, any_info, Any), WEFT_FIELD(4, tags), WEFT_FIELD(5, tensorflow_version),
             WEFT_KEPT(6, tensorflow_git_version, std::string), WEFT_KEPT(7, stripped_default_attrs, bool),
             WEFT_KEPT(8, function_aliases, std::map<std::string, std::string>));

WEFT_MESSAGE(SaverDef, WEFT_FIELD(1, filename_tensor_name), WEFT_FIELD(2, save_tensor_name),
             WEFT_FIELD(3, restore_op_name), WEFT_KEPT(4, max_to_keep, std::int32_t),
             WEFT_KEPT(5, sharded, bool), WEFT_KEPT(6, keep_checkpoint_every_n_hours, float),
             WEFT_KEPT(7, version, CheckpointFormatVersion));

WEFT_KEPT_MESSAGE(CooSparse, WEFT_KEPT(1, values_tensor_name, std::string),
                  WEFT_KEPT(2, indices_tensor_name, std::string),
                  WEFT_KEPT(3, dense_shape_tensor_name, std::string));

WEFT_KEPT_MESSAGE(TensorInfo, one_of(WEFT_KEPT(1, name, std::string)), WEFT_KEPT(2, dtype, DataType),
                  WEFT_KEPT(3, tensor_shape, TensorShapeProto), one_of(WEFT_KEPT(4, coo_sparse, CooSparse)));

WEFT_KEPT_MESSAGE(SignatureDef, WEFT_KEPT(1, inputs, std::map<std::string, TensorInfo>),
                  WEFT_KEPT(2, outputs, std::map<std::string, TensorInfo>),
                  WEFT_KEPT(3, method_name, std::string),
                  WEFT_KEPT(4, defaults, std::map<std::string, TensorProto>));

WEFT_KEPT_MESSAGE(AssetFileDef, WEFT_KEPT(1, tensor_info, TensorInfo), WEFT_KEPT(2, filename, std::string));

WEFT_MESSAGE(MetaGraphDef, WEFT_FIELD(1, meta_info_def), WEFT_FIELD(2, graph_def), WEFT_FIELD(3, saver_def),
             WEFT_FIELD(4, collection_def), WEFT_KEPT(5, signature_def, std::map<std::string, SignatureDef>),
             WEFT_KEPT(6, asset_file_def, std::vector<AssetFileDef>));

WEFT_MESSAGE(SavedModel, WEFT_KEPT(1, saved_model_schema_version, std::int64_t), WEFT_FIELD(2, meta_graphs));

}  // namespace weft::detail::proto

#pragma GCC diagnostic pop
