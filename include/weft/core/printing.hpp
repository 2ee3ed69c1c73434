#pragma once

#include <algorithm>
#include <concepts>
#include <ostream>

#include <weft/core/tensor.hpp>
#include <weft/core/widen.hpp>

#if __has_include(<xtensor/io/xio.hpp>)
#include <xtensor/io/xio.hpp>
#else
#include <xtensor/xio.hpp>
#endif

namespace weft {

/// As xtensor prints arrays. A template, so that only a program that prints compiles it.
template <std::same_as<Tensor> Printed>
std::ostream& operator<<(std::ostream& stream, const Printed& tensor) {
  if (!tensor.defined()) return stream << "undefined";
  if (tensor.dtype() > DType::boolean) {
    Printed wide(DType::float32, tensor.shape());
    detail::widen(tensor.dtype(), tensor.bytes().data(), tensor.size(), wide.template data<float>());
    return stream << wide;
  }
  return detail::visit_dtype(tensor.dtype(), [&]<class T>(T) -> std::ostream& {
    // Few types, since each is slow to compile.
    using Shown = std::conditional_t<std::is_floating_point_v<T>, double,
                                     std::conditional_t<std::is_same_v<T, bool> || sizeof(T) == 8, T, Index>>;
    auto shown = xt::xarray<Shown>::from_shape(tensor.shape());
    std::copy_n(tensor.template data<T>(), tensor.size(), shown.data());
    return stream << shown;
  });
}

}  // namespace weft
