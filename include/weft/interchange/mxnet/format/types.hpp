#pragma once

#include <algorithm>

#include <weft/core/dtype.hpp>

namespace weft::detail {

/// In the order of MXNet's codes.
inline constexpr DType mxnet_types[] = {DType::float32, DType::float64, DType::float16, DType::uint8,
                                        DType::int32,   DType::int8,    DType::int64,   DType::boolean,
                                        DType::int16,   DType::uint16,  DType::uint32,  DType::uint64,
                                        DType::bfloat16};

constexpr int mxnet_type_code(DType dtype) {
  return static_cast<int>(std::ranges::find(mxnet_types, dtype) - mxnet_types);
}

}  // namespace weft::detail
