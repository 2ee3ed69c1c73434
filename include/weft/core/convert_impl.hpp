#pragma once

#include <weft/core/convert.hpp>
#include <weft/core/floats.hpp>
#include <weft/core/widen.hpp>

namespace weft::detail {

/// NumPy's `same_kind` rule: a type converts within its kind, or to a later one.
constexpr bool is_convertible(DType from, DType to) {
  const auto kind_of = [](DType dtype) {
    enum Kind : std::uint8_t { boolean, unsigned_integer, signed_integer, floating };
    if (is_any_float(dtype)) return floating;
    if (dtype == DType::boolean) return boolean;
    return dtype >= DType::uint8 ? unsigned_integer : signed_integer;
  };
  return kind_of(from) <= kind_of(to);
}

/// Rounding is allowed, but not wrapping, nor overflow to infinity.
template <class To, class From>
bool fits_in(From value) {
  if constexpr (std::is_same_v<From, double> && std::is_same_v<To, float>) {
    constexpr double least_overflow = 0x1.ffffffp127;
    return !is_finite(value) || std::abs(value) < least_overflow;
  } else if constexpr (is_integer(dtype_of<From>) && is_integer(dtype_of<To>)) {
    return std::in_range<To>(value);
  } else {
    return true;
  }
}

WEFT_SHARED Tensor converted(Tensor tensor, DType dtype, std::string_view what) {
  if (tensor.dtype() == dtype) return tensor;
  if (!is_convertible(tensor.dtype(), dtype))
    fail<TypeError>(what, " is ", tensor.dtype(), ", which does not convert to ", dtype);
  tensor = widened(std::move(tensor));
  Tensor result(dtype, tensor.shape());
  visit_dtype(tensor.dtype(), [&]<class From>(From) {
    visit_dtype(dtype, [&]<class To>(To) {
      if constexpr (is_convertible(dtype_of<From>, dtype_of<To>)) {
        const From* from = tensor.data<From>();
        To* to = result.data<To>();
        for (Index i = 0, count = tensor.size(); i < count; ++i) {
          if (!fits_in<To>(from[i]))
            fail<ValueError>("element ", i, " of ", what, " is ", +from[i], ", which does not fit ", dtype);
          to[i] = static_cast<To>(from[i]);
        }
      }
    });
  });
  return result;
}

}  // namespace weft::detail
