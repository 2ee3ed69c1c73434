#pragma once

#include <string_view>

#include <weft/core/tensor.hpp>

// Giving a tensor another element type without changing what its values mean.
namespace weft::detail {

/// Counts the storage types too.
constexpr bool is_any_float(DType dtype) {
  return is_floating(dtype) || dtype == DType::float16 || dtype == DType::bfloat16;
}

/// Throws TypeError unless `is_convertible`, and ValueError for an element that does not fit. `what` names
/// the tensor in those.
WEFT_SHARED Tensor converted(Tensor tensor, DType dtype, std::string_view what);

}  // namespace weft::detail

#ifndef WEFT_COMPILED
#include <weft/core/convert_impl.hpp>
#endif
