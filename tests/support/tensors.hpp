#pragma once

#include <cstddef>
#include <map>
#include <string>

#include <weft/core/tensor.hpp>

/// Each dtype as a scalar, an empty array and a full one, with bytes that differ.
inline std::map<std::string, weft::Tensor> tensors_of_every_dtype() {
  using namespace weft;
  std::map<std::string, Tensor> tensors;
  unsigned next = 0;
  for (int code = 0; code <= static_cast<int>(DType::bfloat16); ++code) {
    const auto dtype = static_cast<DType>(code);
    for (const Shape& shape : {Shape{}, Shape{2, 0}, Shape{3, 1, 3}}) {
      Tensor& tensor = tensors[detail::text(dtype, '_', shape.size())] = Tensor(dtype, shape);
      for (std::byte& byte : tensor.bytes())
        byte = static_cast<std::byte>(++next % (dtype == DType::boolean ? 2 : 251));
    }
  }
  return tensors;
}

/// The little-endian bytes of each number.
template <class... Numbers>
std::string packed(Numbers... numbers) {
  return (std::string(reinterpret_cast<const char*>(&numbers), sizeof numbers) + ...);
}
