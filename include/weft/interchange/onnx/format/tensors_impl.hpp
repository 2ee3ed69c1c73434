#pragma once

#include <cstring>
#include <utility>

#include <weft/interchange/onnx/format/elements.hpp>
#include <weft/interchange/onnx/format/model_io.hpp>
#include <weft/io/tensor_bytes.hpp>

// Between ONNX's tensors and weft's.
namespace weft {
namespace detail::onnx {

/// In DType's order.
inline constexpr OnnxDataType data_types[] = {
    OnnxDataType::float32, OnnxDataType::float64, OnnxDataType::int8,    OnnxDataType::int16,
    OnnxDataType::int32,   OnnxDataType::int64,   OnnxDataType::uint8,   OnnxDataType::uint16,
    OnnxDataType::uint32,  OnnxDataType::uint64,  OnnxDataType::boolean, OnnxDataType::float16,
    OnnxDataType::bfloat16};

inline Shape checked_shape(const std::vector<std::int64_t>& dims, const OnnxTensor& tensor) {
  if (dims.size() > std::size_t{max_rank})
    fail<ShapeError>(mention(tensor), " has ", dims.size(), " axes, and weft handles at most ", max_rank);
  const Shape shape(dims);
  if (!is_known(shape)) fail<ValueError>(mention(tensor), " has a negative extent: ", shape);
  return shape;
}

/// The row-major position of a sparse tensor's value, from its index or its coordinates.
inline Index sparse_position(const std::int64_t* index, const Shape& extents, const OnnxTensor& values) {
  Index position = 0;
  for (const Index extent : extents) {
    if (*index < 0 || *index >= extent)
      fail<ValueError>(mention(values), " has the index ", *index, " on an axis of ", extent);
    position = position * extent + *index++;
  }
  return position;
}

}  // namespace detail::onnx

WEFT_SHARED std::optional<DType> to_dtype(OnnxDataType type) {
  for (std::size_t i = 0; i < std::size(detail::onnx::data_types); ++i) {
    if (detail::onnx::data_types[i] == type) return static_cast<DType>(i);
  }
  return std::nullopt;
}

WEFT_SHARED OnnxDataType to_onnx_type(DType dtype) {
  return detail::onnx::data_types[static_cast<std::size_t>(dtype)];
}

WEFT_SHARED Tensor to_tensor(const OnnxTensor& tensor) {
  namespace onnx = detail::onnx;
  const OnnxDataType type = tensor.data_type;
  const std::optional<DType> dtype = to_dtype(type);
  const std::uint64_t bits = onnx::bits_per_element(type);
  if (!dtype && (bits == 0 || bits > 8))
    detail::fail<TypeError>(onnx::mention(tensor), " holds ", onnx::type_name(type),
                            ", which a Tensor cannot");
  if (onnx::is_external(tensor))
    detail::fail<ValueError>(onnx::mention(tensor), " is in another file, which read_onnx would have read");
  const Shape shape = onnx::checked_shape(tensor.dims, tensor);
  const std::string listed = tensor.raw_data.empty() ? onnx::listed_bytes(tensor) : std::string();
  const std::string_view bytes = tensor.raw_data.empty() ? listed : tensor.raw_data;
  if (onnx::declared_bytes(tensor) != bytes.size()) {
    detail::fail<ValueError>(onnx::mention(tensor), " has ", bytes.size(), " bytes, which do not make ",
                             onnx::type_name(type), " of shape ", shape);
  }
  if (!dtype) return onnx::unpacked(type, shape, bytes);
  Tensor result(*dtype, shape);
  std::memcpy(result.bytes().data(), bytes.data(), bytes.size());
  detail::normalize_booleans(result);
  return result;
}

WEFT_SHARED Tensor to_tensor(const OnnxSparseTensor& tensor, const Limits& limits) {
  namespace onnx = detail::onnx;
  const Shape shape = onnx::checked_shape(tensor.dims, tensor.values);
  const Tensor values = to_tensor(tensor.values);
  detail::check_declared_size(detail::byte_count(values.dtype(), shape), onnx::mention(tensor.values),
                              limits);
  Tensor dense(values.dtype(), shape);
  if (values.size() == 0) return dense;
  const Tensor indices = to_tensor(tensor.indices);
  const bool is_flat = indices.shape() == Shape{values.size()};
  if (!is_flat && indices.shape() != Shape{values.size(), shape.size()}) {
    detail::fail<ValueError>(onnx::mention(tensor.values), " has ", values.size(),
                             " values, but indices of shape ", indices.shape());
  }
  const Shape extents = is_flat ? Shape{dense.size()} : shape;
  const auto width = static_cast<Index>(size_of(values.dtype()));
  for (Index i = 0; i < values.size(); ++i) {
    const Index position =
        onnx::sparse_position(indices.data<std::int64_t>() + i * extents.size(), extents, tensor.values);
    std::memcpy(first_byte(dense) + position * width, first_byte(values) + i * width,
                size_of(values.dtype()));
  }
  return dense;
}

WEFT_SHARED OnnxTensor to_onnx_tensor(const Tensor& tensor, std::string name) {
  if (!tensor.defined()) detail::fail<ValueError>("to_onnx_tensor: the tensor is undefined");
  return {.dims = {tensor.shape().begin(), tensor.shape().end()},
          .data_type = to_onnx_type(tensor.dtype()),
          .name = std::move(name),
          .raw_data = std::string(detail::bytes_of(tensor))};
}

}  // namespace weft
