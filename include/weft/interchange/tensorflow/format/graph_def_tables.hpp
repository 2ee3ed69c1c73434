#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weft/interchange/tensorflow/format/graph_def.hpp>
#include <weft/io/protobuf/schema.hpp>

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Winvalid-offsetof"

namespace weft::detail::proto {

// Messages that have a table but no struct.
struct ArgAttrs {};
struct DtypeAndShape {};
struct ExperimentalDebugInfo {};
struct FileLineCol {};
struct FullTypeDef {};
struct GradientDef {};
struct GraphDebugInfo {};
struct OpDeprecation {};
struct RegisteredGradient {};
struct ResourceHandleProto {};
struct StackTrace {};
struct VariantTensorDataProto {};
enum class FullTypeId : std::int32_t {};

template <>
struct Table<FullTypeId> {
  static constexpr Enumerator enumerators[] = {{0, "TFT_UNSET"},
                                               {1, "TFT_VAR"},
                                               {2, "TFT_ANY"},
                                               {3, "TFT_PRODUCT"},
                                               {4, "TFT_NAMED"},
                                               {20, "TFT_FOR_EACH"},
                                               {100, "TFT_CALLABLE"},
                                               {200, "TFT_BOOL"},
                                               {201, "TFT_UINT8"},
                                               {202, "TFT_UINT16"},
                                               {203, "TFT_UINT32"},
                                               {204, "TFT_UINT64"},
                                               {205, "TFT_INT8"},
                                               {206, "TFT_INT16"},
                                               {207, "TFT_INT32"},
                                               {208, "TFT_INT64"},
                                               {209, "TFT_HALF"},
                                               {210, "TFT_FLOAT"},
                                               {211, "TFT_DOUBLE"},
                                               {212, "TFT_COMPLEX64"},
                                               {213, "TFT_COMPLEX128"},
                                               {214, "TFT_STRING"},
                                               {215, "TFT_BFLOAT16"},
                                               {1000, "TFT_TENSOR"},
                                               {1001, "TFT_ARRAY"},
                                               {1002, "TFT_OPTIONAL"},
                                               {1003, "TFT_LITERAL"},
                                               {1004, "TFT_ENCODED"},
                                               {1005, "TFT_SHAPE_TENSOR"},
                                               {10102, "TFT_DATASET"},
                                               {10103, "TFT_RAGGED"},
                                               {10104, "TFT_ITERATOR"},
                                               {10202, "TFT_MUTEX_LOCK"},
                                               {10203, "TFT_LEGACY_VARIANT"}};
};

template <std::same_as<TensorShapeProto::Dim> M>
struct Table<M> {
  static constexpr std::string_view name = "Dim";
  static constexpr Field fields[] = {WEFT_PROTO_FIELD(1, size), WEFT_PROTO_FIELD(2, name)};
};

template <std::same_as<TensorShapeProto> M>
struct Table<M> {
  static constexpr std::string_view name = "TensorShapeProto";
  static constexpr Field fields[] = {WEFT_PROTO_FIELD(2, dim), WEFT_PROTO_FIELD(3, unknown_rank)};
};

template <std::same_as<DtypeAndShape> M>
struct Table<M> {
  static constexpr std::string_view name = "DtypeAndShape";
  static constexpr Field fields[] = {WEFT_PROTO_KEPT(1, dtype, DataType),
                                     WEFT_PROTO_KEPT(2, shape, TensorShapeProto)};
};

template <std::same_as<ResourceHandleProto> M>
struct Table<M> {
  static constexpr std::string_view name = "ResourceHandleProto";
  static constexpr Field fields[] = {WEFT_PROTO_KEPT(1, device, std::string),
                                     WEFT_PROTO_KEPT(2, container, std::string),
                                     WEFT_PROTO_KEPT(3, name, std::string),
                                     WEFT_PROTO_KEPT(4, hash_code, std::uint64_t),
                                     WEFT_PROTO_KEPT(5, maybe_type_name, std::string),
                                     WEFT_PROTO_KEPT(6, dtypes_and_shapes, std::vector<DtypeAndShape>)};
};

template <std::same_as<VariantTensorDataProto> M>
struct Table<M> {
  static constexpr std::string_view name = "VariantTensorDataProto";
  static constexpr Field fields[] = {WEFT_PROTO_KEPT(1, type_name, std::string),
                                     WEFT_PROTO_KEPT(2, metadata, std::string),
                                     WEFT_PROTO_KEPT(3, tensors, std::vector<TensorProto>)};
};

template <std::same_as<TensorProto> M>
struct Table<M> {
  static constexpr std::string_view name = "TensorProto";
  static constexpr Field fields[] = {
      WEFT_PROTO_FIELD(1, dtype),
      WEFT_PROTO_FIELD(2, tensor_shape),
      WEFT_PROTO_KEPT(3, version_number, std::int32_t),
      WEFT_PROTO_FIELD(4, tensor_content),
      WEFT_PROTO_FIELD(5, float_val),
      WEFT_PROTO_FIELD(6, double_val),
      WEFT_PROTO_FIELD(7, int_val),
      WEFT_PROTO_FIELD(8, string_val),
      WEFT_PROTO_KEPT(9, scomplex_val, std::vector<float>),
      WEFT_PROTO_FIELD(10, int64_val),
      WEFT_PROTO_FIELD(11, bool_val),
      WEFT_PROTO_KEPT(12, dcomplex_val, std::vector<double>),
      WEFT_PROTO_FIELD(13, half_val),
      WEFT_PROTO_KEPT(14, resource_handle_val, std::vector<ResourceHandleProto>),
      WEFT_PROTO_KEPT(15, variant_val, std::vector<VariantTensorDataProto>),
      WEFT_PROTO_FIELD(16, uint32_val),
      WEFT_PROTO_FIELD(17, uint64_val),
      WEFT_PROTO_KEPT(18, float8_val, std::string)};
};

template <std::same_as<AttrValue> M>
struct Table<M> {
  static constexpr std::string_view name = "AttrValue";
  static constexpr Field fields[] = {
      one_of(WEFT_PROTO_FIELD(1, list)),        one_of(WEFT_PROTO_FIELD(2, s)),
      one_of(WEFT_PROTO_FIELD(3, i)),           one_of(WEFT_PROTO_FIELD(4, f)),
      one_of(WEFT_PROTO_FIELD(5, b)),           one_of(WEFT_PROTO_FIELD(6, type)),
      one_of(WEFT_PROTO_FIELD(7, shape)),       one_of(WEFT_PROTO_FIELD(8, tensor)),
      one_of(WEFT_PROTO_FIELD(9, placeholder)), one_of(WEFT_PROTO_FIELD(10, func))};
};

template <std::same_as<ListValue> M>
struct Table<M> {
  static constexpr std::string_view name = "ListValue";
  static constexpr Field fields[] = {WEFT_PROTO_FIELD(2, s),      WEFT_PROTO_FIELD(3, i),
                                     WEFT_PROTO_FIELD(4, f),      WEFT_PROTO_FIELD(5, b),
                                     WEFT_PROTO_FIELD(6, type),   WEFT_PROTO_FIELD(7, shape),
                                     WEFT_PROTO_FIELD(8, tensor), WEFT_PROTO_FIELD(9, func)};
};

template <std::same_as<NameAttrList> M>
struct Table<M> {
  static constexpr std::string_view name = "NameAttrList";
  static constexpr Field fields[] = {WEFT_PROTO_FIELD(1, name), WEFT_PROTO_FIELD(2, attr)};
};

template <std::same_as<FullTypeDef> M>
struct Table<M> {
  static constexpr std::string_view name = "FullTypeDef";
  static constexpr Field fields[] = {
      WEFT_PROTO_KEPT(1, type_id, FullTypeId), WEFT_PROTO_KEPT(2, args, std::vector<FullTypeDef>),
      one_of(WEFT_PROTO_KEPT(3, s, std::string)), one_of(WEFT_PROTO_KEPT(4, i, std::int64_t))};
};

template <std::same_as<ExperimentalDebugInfo> M>
struct Table<M> {
  static constexpr std::string_view name = "ExperimentalDebugInfo";
  static constexpr Field fields[] = {WEFT_PROTO_KEPT(1, original_node_names, std::vector<std::string>),
                                     WEFT_PROTO_KEPT(2, original_func_names, std::vector<std::string>)};
};

template <std::same_as<NodeDef> M>
struct Table<M> {
  static constexpr std::string_view name = "NodeDef";
  static constexpr Field fields[] = {WEFT_PROTO_FIELD(1, name),
                                     WEFT_PROTO_FIELD(2, op),
                                     WEFT_PROTO_FIELD(3, input),
                                     WEFT_PROTO_FIELD(4, device),
                                     WEFT_PROTO_FIELD(5, attr),
                                     WEFT_PROTO_KEPT(6, experimental_debug_info, ExperimentalDebugInfo),
                                     WEFT_PROTO_KEPT(7, experimental_type, FullTypeDef)};
};

template <std::same_as<OpDef::ArgDef> M>
struct Table<M> {
  static constexpr std::string_view name = "ArgDef";
  static constexpr Field fields[] = {WEFT_PROTO_FIELD(1, name),
                                     WEFT_PROTO_KEPT(2, description, std::string),
                                     WEFT_PROTO_FIELD(3, type),
                                     WEFT_PROTO_FIELD(4, type_attr),
                                     WEFT_PROTO_FIELD(5, number_attr),
                                     WEFT_PROTO_FIELD(6, type_list_attr),
                                     WEFT_PROTO_KEPT(7, handle_data, std::vector<DtypeAndShape>),
                                     WEFT_PROTO_KEPT(16, is_ref, bool),
                                     WEFT_PROTO_KEPT(17, experimental_full_type, FullTypeDef)};
};

template <std::same_as<OpDef::AttrDef> M>
struct Table<M> {
  static constexpr std::string_view name = "AttrDef";
  static constexpr Field fields[] = {WEFT_PROTO_FIELD(1, name),
                                     WEFT_PROTO_FIELD(2, type),
                                     WEFT_PROTO_FIELD(3, default_value),
                                     WEFT_PROTO_KEPT(4, description, std::string),
                                     WEFT_PROTO_KEPT(5, has_minimum, bool),
                                     WEFT_PROTO_KEPT(6, minimum, std::int64_t),
                                     WEFT_PROTO_KEPT(7, allowed_values, AttrValue)};
};

template <std::same_as<OpDeprecation> M>
struct Table<M> {
  static constexpr std::string_view name = "OpDeprecation";
  static constexpr Field fields[] = {WEFT_PROTO_KEPT(1, version, std::int32_t),
                                     WEFT_PROTO_KEPT(2, explanation, std::string)};
};

template <std::same_as<OpDef> M>
struct Table<M> {
  static constexpr std::string_view name = "OpDef";
  static constexpr Field fields[] = {WEFT_PROTO_FIELD(1, name),
                                     WEFT_PROTO_FIELD(2, input_arg),
                                     WEFT_PROTO_FIELD(3, output_arg),
                                     WEFT_PROTO_FIELD(4, attr),
                                     WEFT_PROTO_KEPT(5, summary, std::string),
                                     WEFT_PROTO_KEPT(6, description, std::string),
                                     WEFT_PROTO_KEPT(8, deprecation, OpDeprecation),
                                     WEFT_PROTO_KEPT(16, is_aggregate, bool),
                                     WEFT_PROTO_KEPT(17, is_stateful, bool),
                                     WEFT_PROTO_KEPT(18, is_commutative, bool),
                                     WEFT_PROTO_KEPT(19, allows_uninitialized_input, bool),
                                     WEFT_PROTO_KEPT(20, control_output, std::vector<std::string>),
                                     WEFT_PROTO_KEPT(21, is_distributed_communication, bool)};
};

template <std::same_as<ArgAttrs> M>
struct Table<M> {
  static constexpr std::string_view name = "ArgAttrs";
  static constexpr Field fields[] = {WEFT_PROTO_KEPT(1, attr, std::map<std::string, AttrValue>)};
};

template <std::same_as<FunctionDef> M>
struct Table<M> {
  static constexpr std::string_view name = "FunctionDef";
  static constexpr Field fields[] = {
      WEFT_PROTO_FIELD(1, signature),
      WEFT_PROTO_FIELD(3, node_def),
      WEFT_PROTO_FIELD(4, ret),
      WEFT_PROTO_FIELD(5, attr),
      WEFT_PROTO_FIELD(6, control_ret),
      WEFT_PROTO_KEPT(7, arg_attr, std::map<std::uint32_t, ArgAttrs>),
      WEFT_PROTO_KEPT(8, resource_arg_unique_id, std::map<std::uint32_t, std::uint32_t>)};
};

template <std::same_as<GradientDef> M>
struct Table<M> {
  static constexpr std::string_view name = "GradientDef";
  static constexpr Field fields[] = {WEFT_PROTO_KEPT(1, function_name, std::string),
                                     WEFT_PROTO_KEPT(2, gradient_func, std::string)};
};

template <std::same_as<RegisteredGradient> M>
struct Table<M> {
  static constexpr std::string_view name = "RegisteredGradient";
  static constexpr Field fields[] = {WEFT_PROTO_KEPT(1, gradient_func, std::string),
                                     WEFT_PROTO_KEPT(2, registered_op_type, std::string)};
};

template <std::same_as<FunctionDefLibrary> M>
struct Table<M> {
  static constexpr std::string_view name = "FunctionDefLibrary";
  static constexpr Field fields[] = {
      WEFT_PROTO_FIELD(1, function), WEFT_PROTO_KEPT(2, gradient, std::vector<GradientDef>),
      WEFT_PROTO_KEPT(3, registered_gradients, std::vector<RegisteredGradient>)};
};

template <std::same_as<VersionDef> M>
struct Table<M> {
  static constexpr std::string_view name = "VersionDef";
  static constexpr Field fields[] = {WEFT_PROTO_FIELD(1, producer), WEFT_PROTO_FIELD(2, min_consumer),
                                     WEFT_PROTO_FIELD(3, bad_consumers)};
};

template <std::same_as<FileLineCol> M>
struct Table<M> {
  static constexpr std::string_view name = "FileLineCol";
  static constexpr Field fields[] = {
      WEFT_PROTO_KEPT(1, file_index, std::int32_t), WEFT_PROTO_KEPT(2, line, std::int32_t),
      WEFT_PROTO_KEPT(3, col, std::int32_t), WEFT_PROTO_KEPT(4, func, std::string),
      WEFT_PROTO_KEPT(5, code, std::string)};
};

template <std::same_as<StackTrace> M>
struct Table<M> {
  static constexpr std::string_view name = "StackTrace";
  static constexpr Field fields[] = {WEFT_PROTO_KEPT(1, file_line_cols, std::vector<FileLineCol>),
                                     WEFT_PROTO_KEPT(2, frame_id, std::vector<Fixed64>)};
};

template <std::same_as<GraphDebugInfo> M>
struct Table<M> {
  static constexpr std::string_view name = "GraphDebugInfo";
  static constexpr Field fields[] = {WEFT_PROTO_KEPT(1, files, std::vector<std::string>),
                                     WEFT_PROTO_KEPT(2, traces, std::map<std::string, StackTrace>),
                                     WEFT_PROTO_KEPT(4, frames_by_id, std::map<Fixed64, FileLineCol>),
                                     WEFT_PROTO_KEPT(5, name_to_trace_id, std::map<std::string, Fixed64>),
                                     WEFT_PROTO_KEPT(6, traces_by_id, std::map<Fixed64, StackTrace>)};
};

template <std::same_as<GraphDef> M>
struct Table<M> {
  static constexpr std::string_view name = "GraphDef";
  static constexpr Field fields[] = {WEFT_PROTO_FIELD(1, node), WEFT_PROTO_FIELD(2, library),
                                     WEFT_PROTO_KEPT(3, version, std::int32_t), WEFT_PROTO_FIELD(4, versions),
                                     WEFT_PROTO_KEPT(5, debug_info, GraphDebugInfo)};
};

}  // namespace weft::detail::proto

#pragma GCC diagnostic pop
