#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include <weft/core/limits.hpp>
#include <weft/core/tensor.hpp>
#include <weft/interchange/onnx/format/model.hpp>

namespace weft {

struct OnnxWriteOptions {
  bool external_data{};  ///< Puts the weights in `NAME.data`, beside the model, as is done anyway near 2 GiB.
};

/// weft's type with the same bits, if it has one.
WEFT_SHARED std::optional<DType> to_dtype(OnnxDataType type);
WEFT_SHARED OnnxDataType to_onnx_type(DType dtype);

/// Integers of 2 or 4 bits become int8 or uint8, and floats of 4 or 8 bits float32, exactly. Throws TypeError
/// for strings and complex numbers, and ValueError if the elements are missing or do not fill the shape.
WEFT_SHARED Tensor to_tensor(const OnnxTensor& tensor);
WEFT_SHARED Tensor to_tensor(const OnnxSparseTensor& tensor, const Limits& limits = {});
WEFT_SHARED OnnxTensor to_onnx_tensor(const Tensor& tensor, std::string name = {});

/// A model, with its external data read in.
WEFT_SHARED OnnxModel read_onnx(const std::filesystem::path& path, const Limits& limits = {});

/// A model from a file's bytes. Tensors with external data keep naming their files.
WEFT_SHARED OnnxModel parse_onnx(std::string_view bytes, const Limits& limits = {});

/// The binary encoding. Throws ValueError past protobuf's 2 GiB.
WEFT_SHARED std::string serialize(const OnnxModel& model);

/// Move the model in to save a copy of the weights.
WEFT_SHARED void write_onnx(const std::filesystem::path& path, OnnxModel model,
                            const OnnxWriteOptions& options = {});

namespace detail::onnx {

/// The two halves of `read_onnx`. The first is enough to describe or draw a model.
WEFT_SHARED OnnxModel read_without_external_data(const std::filesystem::path& path, const Limits& limits);
WEFT_SHARED void read_external_data(OnnxModel& model, const std::filesystem::path& path,
                                    const Limits& limits);

}  // namespace detail::onnx
}  // namespace weft

#ifndef WEFT_COMPILED
#include <weft/interchange/onnx/format/model_io_impl.hpp>
#endif
