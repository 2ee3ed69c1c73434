#pragma once

#include <weft/ops/array_op.hpp>

namespace weft {

/// How many elements go before and after each axis. An empty list means none.
struct PadOptions {
  Dims before{};
  Dims after{};
  double value{};

  static constexpr void fields(auto& self, auto&& field) {
    field("before", self.before);
    field("after", self.after);
    field("value", self.value);
  }
};

namespace detail {

constexpr Shape padded_shape(const PadOptions& padding, const Shape& given, Index sign) {
  Shape shape = given;
  for (const Dims& side : {padding.before, padding.after}) {
    if (side.empty()) continue;
    if (side.size() != shape.size() || !is_known(side)) {
      fail<ShapeError>("Pad: ", side, " must give a number, not negative, for each axis of shape ", given);
    }
    for (int axis = 0; axis < shape.size(); ++axis)
      shape[axis] += shape[axis] == dynamic ? 0 : sign * side[axis];
  }
  return shape;
}

struct Unpad : ViewOp {
  static constexpr std::string_view name = "PadGradient";
  static constexpr std::string_view gradient_name = "PadSecondGradient";
  using Attributes = PadOptions;
  static constexpr Flow flow = Flow::drops;
  static constexpr Shape shape(const PadOptions& padding, Shapes in) {
    return padded_shape(padding, in[0], -1);
  }

  static constexpr AxisSet cut_axes(const PadOptions& padding, int /*rank*/) {
    AxisSet padded;
    for (const Dims& side : {padding.before, padding.after}) {
      for (int axis = 0; axis < side.size(); ++axis) {
        if (side[axis] != 0) padded.add(axis);
      }
    }
    return padded;
  }

  static constexpr Placement place(const PadOptions& padding, Shapes /*in*/, const Dims& strides,
                                   const Shape& /*result*/) {
    Placement placement{strides};
    for (int axis = 0; axis < padding.before.size(); ++axis)
      placement.offset += padding.before[axis] * strides[axis];
    return placement;
  }

  static constexpr auto gradient(Recorded<PadOptions> padding, auto g, auto /*y*/, auto x) {
    return apply_with<ViewGradient<Unpad>>(padding, g, x);
  }
};

struct Pad : ArrayOp {
  static constexpr std::string_view name = "Pad";
  using Attributes = PadOptions;
  static constexpr Flow flow = Flow::routes;
  static constexpr bool may_throw = true;
  static constexpr Shape shape(const PadOptions& padding, Shapes in) {
    return padded_shape(padding, in[0], 1);
  }

  static constexpr auto gradient(Recorded<PadOptions> padding, auto g, auto /*y*/, auto /*x*/) {
    return apply_with<Unpad>(padding, g);
  }
};

}  // namespace detail

/// Surrounds an array with a constant.
template <detail::ArrayOperand X>
WEFT_INLINE constexpr auto pad(X&& x, const PadOptions& options) {
  return detail::apply_with<detail::Pad>(detail::Given<PadOptions>{options}, std::forward<X>(x));
}

}  // namespace weft
