#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include <weft/core/floats.hpp>
#include <weft/core/tensor.hpp>
#include <weft/core/widen.hpp>
#include <weft/io/strings.hpp>

// The checks that all summaries make of their input. `what` names it in errors.
namespace weft::detail {

/// The elements of a tensor of any type. There must be some, and all finite.
WEFT_SHARED inline std::vector<double> finite_values(const Tensor& tensor, std::string_view what) {
  if (!tensor.defined()) fail<ValueError>("the tensor of ", what, " is undefined");
  if (tensor.size() == 0) fail<ShapeError>("the shape of ", what, " is ", tensor.shape(), ", which is empty");
  if (tensor.dtype() == DType::float16 || tensor.dtype() == DType::bfloat16)
    return finite_values(widened(tensor), what);
  std::vector<double> values(static_cast<std::size_t>(tensor.size()));
  visit_dtype(tensor.dtype(), [&]<class T>(T) {
    const T* elements = tensor.data<T>();
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(elements[i]);
  });
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!is_finite(values[i])) fail<ValueError>("element ", i, " of ", what, " is ", values[i]);
  }
  return values;
}

WEFT_SHARED inline void expect_within(const std::vector<double>& values, double low, double high,
                                      std::string_view what) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i] < low || values[i] > high)
      fail<ValueError>("element ", i, " of ", what, " is ", values[i], ", outside [", low, ", ", high, ']');
  }
}

/// TensorBoard cannot parse a message in which a string is not UTF-8.
inline void expect_utf8(std::string_view string, std::string_view what) {
  for (std::string_view rest = string; !rest.empty();) {
    const std::size_t size = first_code_point(rest).size;
    if (size == 0) fail<ValueError>(what, ' ', excerpt(string), " is not UTF-8");
    rest.remove_prefix(size);
  }
}

}  // namespace weft::detail
