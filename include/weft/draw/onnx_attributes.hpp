#pragma once

#include <cstdint>
#include <vector>

#include <weft/interchange/onnx/format/elements.hpp>
#include <weft/interchange/onnx/format/model_io.hpp>
#include <weft/interchange/tensorflow/format/tensor_proto.hpp>

// ONNX's types, tensors and attributes as a NodeDef holds them, for viewers.
namespace weft::detail::onnx {

inline TensorShapeProto pictured_shape(const std::vector<std::int64_t>& dims) {
  TensorShapeProto shape;
  for (const std::int64_t extent : dims) shape.dim.push_back({extent});
  return shape;
}

inline DataType pictured_type(OnnxDataType type) {
  if (const auto dtype = to_dtype(type)) return to_data_type(*dtype);
  return type == OnnxDataType::string ? DataType::DT_STRING : DataType::DT_INVALID;
}

/// With its elements only if they are few.
WEFT_SHARED inline AttrValue pictured_tensor(const OnnxTensor& tensor) {
  constexpr std::uint64_t most_bytes = 128;
  try {
    if (declared_bytes(tensor).value_or(most_bytes + 1) <= most_bytes)
      return {.tensor = to_tensor_proto(to_tensor(tensor))};
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a broken tensor is drawn by its shape
  }
  return {.tensor = TensorProto{pictured_type(tensor.data_type), pictured_shape(tensor.dims)}};
}

WEFT_SHARED inline AttrValue pictured_attribute(const OnnxAttribute& attribute) {
  if (!attribute.ref_attr_name.empty()) return {.s = '@' + attribute.ref_attr_name};
  if (attribute.s) return {.s = attribute.s};
  if (attribute.f) return {.f = attribute.f};
  if (attribute.i) return {.i = attribute.i};
  if (attribute.t) return pictured_tensor(*attribute.t);
  return {.list = ListValue{.s = attribute.strings, .i = attribute.ints, .f = attribute.floats}};
}

}  // namespace weft::detail::onnx
