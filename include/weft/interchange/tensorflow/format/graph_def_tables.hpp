#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <weft/interchange/tensorflow/format/graph_def.hpp>
#include <weft/io/protobuf/schema.hpp>

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Winvalid-offsetof"

// The fields of GraphDef and of the messages in it, as TensorFlow's .proto files number them.
namespace weft::detail::proto {

WEFT_PROTO_ENUM(FullTypeId, TFT_UNSET, TFT_VAR, TFT_ANY, TFT_PRODUCT, TFT_NAMED, TFT_FOR_EACH = 20,
                TFT_CALLABLE = 100, TFT_BOOL = 200, TFT_UINT8, TFT_UINT16, TFT_UINT32, TFT_UINT64, TFT_INT8,
                TFT_INT16, TFT_INT32, TFT_INT64, TFT_HALF, TFT_FLOAT, TFT_DOUBLE, TFT_COMPLEX64,
                TFT_COMPLEX128, TFT_STRING, TFT_BFLOAT16, TFT_TENSOR = 1000, TFT_ARRAY, TFT_OPTIONAL,
                TFT_LITERAL, TFT_ENCODED, TFT_SHAPE_TENSOR, TFT_DATASET = 10102, TFT_RAGGED, TFT_ITERATOR,
                TFT_MUTEX_LOCK = 10202, TFT_LEGACY_VARIANT)

WEFT_MESSAGE(TensorShapeProto::Dim, WEFT_FIELD(1, size), WEFT_FIELD(2, name));

WEFT_MESSAGE(TensorShapeProto, WEFT_FIELD(2, dim), WEFT_FIELD(3, unknown_rank));

WEFT_KEPT_MESSAGE(DtypeAndShape, WEFT_KEPT(1, dtype, DataType), WEFT_KEPT(2, shape, TensorShapeProto));

WEFT_KEPT_MESSAGE(ResourceHandleProto, WEFT_KEPT(1, device, std::string),
                  WEFT_KEPT(2, container, std::string), WEFT_KEPT(3, name, std::string),
                  WEFT_KEPT(4, hash_code, std::uint64_t), WEFT_KEPT(5, maybe_type_name, std::string),
                  WEFT_KEPT(6, dtypes_and_shapes, std::vector<DtypeAndShape>));

WEFT_KEPT_MESSAGE(VariantTensorDataProto, WEFT_KEPT(1, type_name, std::string),
                  WEFT_KEPT(2, metadata, std::string), WEFT_KEPT(3, tensors, std::vector<TensorProto>));

WEFT_MESSAGE(TensorProto, WEFT_FIELD(1, dtype), WEFT_FIELD(2, tensor_shape),
             WEFT_KEPT(3, version_number, std::int32_t), WEFT_FIELD(4, tensor_content),
             WEFT_FIELD(5, float_val), WEFT_FIELD(6, double_val), WEFT_FIELD(7, int_val),
             WEFT_FIELD(8, string_val), WEFT_KEPT(9, scomplex_val, std::vector<float>),
             WEFT_FIELD(10, int64_val), WEFT_FIELD(11, bool_val),
             WEFT_KEPT(12, dcomplex_val, std::vector<double>), WEFT_FIELD(13, half_val),
             WEFT_KEPT(14, resource_handle_val, std::vector<ResourceHandleProto>),
             WEFT_KEPT(15, variant_val, std::vector<VariantTensorDataProto>), WEFT_FIELD(16, uint32_val),
             WEFT_FIELD(17, uint64_val), WEFT_KEPT(18, float8_val, std::string));

WEFT_MESSAGE(AttrValue, one_of(WEFT_FIELD(1, list)), one_of(WEFT_FIELD(2, s)), one_of(WEFT_FIELD(3, i)),
             one_of(WEFT_FIELD(4, f)), one_of(WEFT_FIELD(5, b)), one_of(WEFT_FIELD(6, type)),
             one_of(WEFT_FIELD(7, shape)), one_of(WEFT_FIELD(8, tensor)), one_of(WEFT_FIELD(9, placeholder)),
             one_of(WEFT_FIELD(10, func)));

WEFT_MESSAGE(ListValue, WEFT_FIELD(2, s), WEFT_FIELD(3, i), WEFT_FIELD(4, f), WEFT_FIELD(5, b),
             WEFT_FIELD(6, type), WEFT_FIELD(7, shape), WEFT_FIELD(8, tensor), WEFT_FIELD(9, func));

WEFT_MESSAGE(NameAttrList, WEFT_FIELD(1, name), WEFT_FIELD(2, attr));

WEFT_KEPT_MESSAGE(FullTypeDef, WEFT_KEPT(1, type_id, FullTypeId),
                  WEFT_KEPT(2, args, std::vector<FullTypeDef>), one_of(WEFT_KEPT(3, s, std::string)),
                  one_of(WEFT_KEPT(4, i, std::int64_t)));

WEFT_KEPT_MESSAGE(ExperimentalDebugInfo, WEFT_KEPT(1, original_node_names, std::vector<std::string>),
                  WEFT_KEPT(2, original_func_names, std::vector<std::string>));

WEFT_MESSAGE(NodeDef, WEFT_FIELD(1, name), WEFT_FIELD(2, op), WEFT_FIELD(3, input), WEFT_FIELD(4, device),
             WEFT_FIELD(5, attr), WEFT_KEPT(6, experimental_debug_info, ExperimentalDebugInfo),
             WEFT_KEPT(7, experimental_type, FullTypeDef));

WEFT_MESSAGE(OpDef::ArgDef, WEFT_FIELD(1, name), WEFT_KEPT(2, description, std::string), WEFT_FIELD(3, type),
             WEFT_FIELD(4, type_attr), WEFT_FIELD(5, number_attr), WEFT_FIELD(6, type_list_attr),
             WEFT_KEPT(7, handle_data, std::vector<DtypeAndShape>), WEFT_KEPT(16, is_ref, bool),
             WEFT_KEPT(17, experimental_full_type, FullTypeDef));

WEFT_MESSAGE(OpDef::AttrDef, WEFT_FIELD(1, name), WEFT_FIELD(2, type), WEFT_FIELD(3, default_value),
             WEFT_KEPT(4, description, std::string), WEFT_KEPT(5, has_minimum, bool),
             WEFT_KEPT(6, minimum, std::int64_t), WEFT_KEPT(7, allowed_values, AttrValue));

WEFT_KEPT_MESSAGE(OpDeprecation, WEFT_KEPT(1, version, std::int32_t), WEFT_KEPT(2, explanation, std::string));

WEFT_MESSAGE(OpDef, WEFT_FIELD(1, name), WEFT_FIELD(2, input_arg), WEFT_FIELD(3, output_arg),
             WEFT_FIELD(4, attr), WEFT_KEPT(5, summary, std::string), WEFT_KEPT(6, description, std::string),
             WEFT_KEPT(8, deprecation, OpDeprecation), WEFT_KEPT(16, is_aggregate, bool),
             WEFT_KEPT(17, is_stateful, bool), WEFT_KEPT(18, is_commutative, bool),
             WEFT_KEPT(19, allows_uninitialized_input, bool),
             WEFT_KEPT(20, control_output, std::vector<std::string>),
             WEFT_KEPT(21, is_distributed_communication, bool));

WEFT_KEPT_MESSAGE(ArgAttrs, WEFT_KEPT(1, attr, std::map<std::string, AttrValue>));

WEFT_MESSAGE(FunctionDef, WEFT_FIELD(1, signature), WEFT_FIELD(3, node_def), WEFT_FIELD(4, ret),
             WEFT_FIELD(5, attr), WEFT_FIELD(6, control_ret),
             WEFT_KEPT(7, arg_attr, std::map<std::uint32_t, ArgAttrs>),
             WEFT_KEPT(8, resource_arg_unique_id, std::map<std::uint32_t, std::uint32_t>));

WEFT_KEPT_MESSAGE(GradientDef, WEFT_KEPT(1, function_name, std::string),
                  WEFT_KEPT(2, gradient_func, std::string));

WEFT_KEPT_MESSAGE(RegisteredGradient, WEFT_KEPT(1, gradient_func, std::string),
                  WEFT_KEPT(2, registered_op_type, std::string));

WEFT_MESSAGE(FunctionDefLibrary, WEFT_FIELD(1, function), WEFT_KEPT(2, gradient, std::vector<GradientDef>),
             WEFT_KEPT(3, registered_gradients, std::vector<RegisteredGradient>));

WEFT_MESSAGE(VersionDef, WEFT_FIELD(1, producer), WEFT_FIELD(2, min_consumer), WEFT_FIELD(3, bad_consumers));

WEFT_KEPT_MESSAGE(FileLineCol, WEFT_KEPT(1, file_index, std::int32_t), WEFT_KEPT(2, line, std::int32_t),
                  WEFT_KEPT(3, col, std::int32_t), WEFT_KEPT(4, func, std::string),
                  WEFT_KEPT(5, code, std::string));

WEFT_KEPT_MESSAGE(StackTrace, WEFT_KEPT(1, file_line_cols, std::vector<FileLineCol>),
                  WEFT_KEPT(2, frame_id, std::vector<Fixed64>));

WEFT_KEPT_MESSAGE(GraphDebugInfo, WEFT_KEPT(1, files, std::vector<std::string>),
                  WEFT_KEPT(2, traces, std::map<std::string, StackTrace>),
                  WEFT_KEPT(4, frames_by_id, std::map<Fixed64, FileLineCol>),
                  WEFT_KEPT(5, name_to_trace_id, std::map<std::string, Fixed64>),
                  WEFT_KEPT(6, traces_by_id, std::map<Fixed64, StackTrace>));

WEFT_MESSAGE(GraphDef, WEFT_FIELD(1, node), WEFT_FIELD(2, library), WEFT_KEPT(3, version, std::int32_t),
             WEFT_FIELD(4, versions), WEFT_KEPT(5, debug_info, GraphDebugInfo));

}  // namespace weft::detail::proto

#pragma GCC diagnostic pop
