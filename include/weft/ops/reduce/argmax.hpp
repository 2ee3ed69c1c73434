#pragma once

#include <weft/ops/reduce/reduction.hpp>

namespace weft {
namespace detail {

template <bool Greatest, Reduced Form>
struct ArgExtreme : AlongAxes<ArgExtreme<Greatest, Form>, Form, ArrayOp> {
  static constexpr std::string_view name = Greatest ? "ArgMax" : "ArgMin";
  static constexpr bool allows_empty = false;
  static constexpr bool widens = true;
  static constexpr DType operand_type(DType given) { return given == DType::boolean ? DType::uint8 : given; }
  static constexpr DType result_type(DType /*operand*/) { return DType::int64; }
};

template <Reduced Form>
using ArgMax = ArgExtreme<true, Form>;
template <Reduced Form>
using ArgMin = ArgExtreme<false, Form>;

}  // namespace detail

// The int64 position of the first greatest or least element, or of the first NaN. Over several axes, it
// counts through them in row-major order.
WEFT_REDUCTION(argmax, ArgMax)
WEFT_REDUCTION(argmin, ArgMin)

}  // namespace weft
