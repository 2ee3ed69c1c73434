#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <vector>

#include <weft/core/limits.hpp>
#include <weft/core/tensor.hpp>
#include <weft/interchange/tensorflow/format/graph_def.hpp>
#include <weft/io/tensor_bytes.hpp>

namespace weft {
namespace detail {

/// In DType's order.
inline constexpr DataType data_types[] = {
    DataType::DT_FLOAT, DataType::DT_DOUBLE, DataType::DT_INT8,    DataType::DT_INT16,  DataType::DT_INT32,
    DataType::DT_INT64, DataType::DT_UINT8,  DataType::DT_UINT16,  DataType::DT_UINT32, DataType::DT_UINT64,
    DataType::DT_BOOL,  DataType::DT_HALF,   DataType::DT_BFLOAT16};

constexpr DataType to_data_type(DType dtype) { return data_types[static_cast<std::size_t>(dtype)]; }

/// Reference types give what they refer to, and quantized types the integers that store them.
constexpr std::optional<DType> to_dtype(DataType type) {
  if (static_cast<int>(type) > 100) type = static_cast<DataType>(static_cast<int>(type) - 100);
  switch (type) {
    case DataType::DT_QINT8: return DType::int8;
    case DataType::DT_QUINT8: return DType::uint8;
    case DataType::DT_QINT16: return DType::int16;
    case DataType::DT_QUINT16: return DType::uint16;
    case DataType::DT_QINT32: return DType::int32;
    default: break;
  }
  for (std::size_t i = 0; i < std::size(data_types); ++i) {
    if (data_types[i] == type) return static_cast<DType>(i);
  }
  return std::nullopt;
}

WEFT_SHARED inline TensorShapeProto to_shape_proto(const Shape& shape) {
  TensorShapeProto proto;
  for (const Index extent : shape) proto.dim.push_back({.size = extent});
  return proto;
}

/// Nothing if the rank is unknown or above `max_rank`. An unknown extent is `dynamic`.
inline std::optional<Shape> to_shape(const TensorShapeProto& proto) {
  if (proto.unknown_rank || proto.dim.size() > std::size_t{max_rank}) return std::nullopt;
  Shape shape;
  for (const auto& dim : proto.dim) shape.push_back(dim.size < 0 ? Index{dynamic} : dim.size);
  return shape;
}

/// Stores the low bytes of each value. The last value repeats to the end, and surplus ones are dropped.
template <class T>
void fill_from_list(Tensor& tensor, const std::vector<T>& values) {
  if (values.empty()) return;
  const std::size_t width = size_of(tensor.dtype());
  const auto count = static_cast<std::size_t>(tensor.size());
  std::byte* elements = tensor.bytes().data();
  for (std::size_t i = 0; i < count; ++i) {
    std::memcpy(elements + i * width, &values[(std::min)(i, values.size() - 1)], width);
  }
}

WEFT_SHARED inline void fill_from_lists(Tensor& tensor, const TensorProto& proto) {
  switch (tensor.dtype()) {
    case DType::float32: return fill_from_list(tensor, proto.float_val);
    case DType::float64: return fill_from_list(tensor, proto.double_val);
    case DType::int64: return fill_from_list(tensor, proto.int64_val);
    case DType::uint32: return fill_from_list(tensor, proto.uint32_val);
    case DType::uint64: return fill_from_list(tensor, proto.uint64_val);
    case DType::boolean: return fill_from_list(tensor, proto.bool_val);
    case DType::float16:
    case DType::bfloat16: return fill_from_list(tensor, proto.half_val);
    default: return fill_from_list(tensor, proto.int_val);
  }
}

}  // namespace detail

/// The elements of a numeric or boolean TensorProto. Quantized types give their stored integers.
WEFT_SHARED inline Tensor to_tensor(const TensorProto& proto, const Limits& limits = {}) {
  const auto dtype = detail::to_dtype(proto.dtype);
  if (!dtype)
    detail::fail<TypeError>("to_tensor: a Tensor cannot hold ", detail::data_type_name(proto.dtype));
  const auto shape = detail::to_shape(proto.tensor_shape);
  if (!shape || !detail::is_known(*shape)) {
    detail::fail<ShapeError>("to_tensor: the shape must be fully known, with at most ", max_rank, " axes");
  }
  const std::uint64_t size = detail::byte_count(*dtype, *shape);
  const std::string& content = proto.tensor_content;
  if (content.empty() && size > limits.max_tensor_bytes) {
    detail::fail<FileError>("to_tensor: ", *dtype, " of shape ", *shape, " takes ", size,
                            " bytes, more than the ", limits.max_tensor_bytes,
                            " allowed (Limits::max_tensor_bytes)");
  }
  if (!content.empty() && content.size() != size) {
    detail::fail<FileError>("to_tensor: ", *dtype, " of shape ", *shape, " takes ", size,
                            " bytes, but tensor_content has ", content.size());
  }
  Tensor tensor(*dtype, *shape);
  if (content.empty()) {
    detail::fill_from_lists(tensor, proto);
  } else {
    std::memcpy(tensor.bytes().data(), content.data(), content.size());
  }
  detail::normalize_booleans(tensor);
  return tensor;
}

WEFT_SHARED inline TensorProto to_tensor_proto(const Tensor& tensor) {
  if (!tensor.defined()) detail::fail<ValueError>("to_tensor_proto: the tensor is undefined");
  TensorProto proto{.dtype = detail::to_data_type(tensor.dtype()),
                    .tensor_shape = detail::to_shape_proto(tensor.shape()),
                    .tensor_content = std::string(detail::bytes_of(tensor))};
  proto.tensor_shape.unknown_fields.message_was_read = true;  // TensorFlow spells out a scalar's shape
  return proto;
}

}  // namespace weft
