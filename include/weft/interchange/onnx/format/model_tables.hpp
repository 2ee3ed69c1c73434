#pragma once

#include <weft/interchange/onnx/format/model.hpp>
#include <weft/io/protobuf/schema.hpp>

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Winvalid-offsetof"

// The fields of an ONNX model and of the messages in it, as onnx.proto numbers them.
namespace weft::detail::proto {

WEFT_MESSAGE(OnnxEntry, WEFT_FIELD(1, key), WEFT_FIELD(2, value));

WEFT_MESSAGE(OnnxTensor, WEFT_FIELD(1, dims), WEFT_FIELD(2, data_type), WEFT_FIELD(4, float_data),
             WEFT_FIELD(5, int32_data), WEFT_FIELD(6, string_data), WEFT_FIELD(7, int64_data),
             WEFT_FIELD(8, name), WEFT_FIELD(9, raw_data), WEFT_FIELD(10, double_data),
             WEFT_FIELD(11, uint64_data), WEFT_FIELD(13, external_data), WEFT_FIELD(14, data_location));

WEFT_MESSAGE(OnnxSparseTensor, WEFT_FIELD(1, values), WEFT_FIELD(2, indices), WEFT_FIELD(3, dims));

WEFT_MESSAGE(OnnxShape::Dim, one_of(WEFT_FIELD(1, dim_value)), one_of(WEFT_FIELD(2, dim_param)));

WEFT_MESSAGE(OnnxShape, WEFT_FIELD(1, dim));

WEFT_MESSAGE(OnnxType::OfTensor, WEFT_FIELD(1, elem_type), WEFT_FIELD(2, shape));

WEFT_MESSAGE(OnnxType::Holding, WEFT_FIELD(1, elem_type));

WEFT_MESSAGE(OnnxType, one_of(WEFT_FIELD(1, tensor_type)), one_of(WEFT_FIELD(4, sequence_type)),
             one_of(WEFT_FIELD(9, optional_type)));

WEFT_MESSAGE(OnnxValueInfo, WEFT_FIELD(1, name), WEFT_FIELD(2, type));

WEFT_MESSAGE(OnnxAttribute, WEFT_FIELD(1, name), WEFT_FIELD(2, f), WEFT_FIELD(3, i), WEFT_FIELD(4, s),
             WEFT_FIELD(5, t), WEFT_FIELD(6, g), WEFT_FIELD(7, floats), WEFT_FIELD(8, ints),
             WEFT_FIELD(9, strings), WEFT_FIELD(10, tensors), WEFT_FIELD(11, graphs), WEFT_FIELD(14, tp),
             WEFT_FIELD(20, type), WEFT_FIELD(21, ref_attr_name), WEFT_FIELD(22, sparse_tensor));

WEFT_MESSAGE(OnnxNode, WEFT_FIELD(1, input), WEFT_FIELD(2, output), WEFT_FIELD(3, name),
             WEFT_FIELD(4, op_type), WEFT_FIELD(5, attribute), WEFT_FIELD(7, domain),
             WEFT_FIELD(8, overload));

WEFT_MESSAGE(OnnxGraph, WEFT_FIELD(1, node), WEFT_FIELD(2, name), WEFT_FIELD(5, initializer),
             WEFT_FIELD(11, input), WEFT_FIELD(12, output), WEFT_FIELD(13, value_info),
             WEFT_FIELD(15, sparse_initializer));

WEFT_MESSAGE(OnnxOpset, WEFT_FIELD(1, domain), WEFT_FIELD(2, version));

WEFT_MESSAGE(OnnxFunction, WEFT_FIELD(1, name), WEFT_FIELD(4, input), WEFT_FIELD(5, output),
             WEFT_FIELD(6, attribute), WEFT_FIELD(7, node), WEFT_FIELD(9, opset_import),
             WEFT_FIELD(10, domain), WEFT_FIELD(11, attribute_proto), WEFT_FIELD(13, overload));

WEFT_MESSAGE(OnnxModel, WEFT_FIELD(1, ir_version), WEFT_FIELD(2, producer_name),
             WEFT_FIELD(3, producer_version), WEFT_FIELD(7, graph), WEFT_FIELD(8, opset_import),
             WEFT_FIELD(14, metadata_props), WEFT_FIELD(25, functions));

}  // namespace weft::detail::proto

#pragma GCC diagnostic pop
