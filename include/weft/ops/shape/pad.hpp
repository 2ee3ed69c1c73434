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

/// How an array goes on past its ends, shown for `a b c`.
enum class PadMode : std::uint8_t {
  reflect,    ///< c b | a b c | b a
  symmetric,  ///< b a | a b c | c b
  wrap,       ///< b c | a b c | a b
  edge,       ///< a a | a b c | c c
};

constexpr std::string_view name_of(PadMode mode) {
  return std::array{"reflect", "symmetric", "wrap", "edge"}[static_cast<std::size_t>(mode)];
}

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

struct Extension {
  Dims before{};
  Dims after{};
  PadMode mode{};

  static constexpr void fields(auto& self, auto&& field) {
    field("before", self.before);
    field("after", self.after);
    field("mode", self.mode);
  }

  /// Calls `visit(axis, before, after)` for each axis that grows.
  void for_each_padded_axis(auto visit) const {
    for (int axis = 0; axis < greater(before.size(), after.size()); ++axis) {
      const Index first = before.empty() ? 0 : before[axis], last = after.empty() ? 0 : after[axis];
      if (first + last > 0) visit(axis, first, last);
    }
  }

  /// Where the result starts along each axis of the operand.
  constexpr Dims starts(int rank) const {
    Dims positions = Dims::filled(rank, 0);
    for (int axis = 0; axis < before.size(); ++axis) positions[axis] = -before[axis];
    return positions;
  }
};

struct Extend;

struct ExtendGradient : ArrayOp {
  static constexpr std::string_view name = "ExtendGradient";
  using Attributes = Extension;
  static constexpr int arity = 2;
  static constexpr Types types = Types::floats;
  static constexpr int shape_like = 1;
  static constexpr Flow flow = Flow::routes;
  static constexpr Role role(int operand) { return operand == 0 ? Role::data : Role::shape; }

  static constexpr auto gradient(Recorded<Extension> by, auto g, auto /*y*/, auto /*x*/, auto /*like*/) {
    return apply_with<Extend>(by, g);
  }
};

/// Pads an array with its own elements.
struct Extend : ArrayOp {
  static constexpr std::string_view name = "Extend";
  using Attributes = Extension;
  static constexpr Flow flow = Flow::routes;

  static constexpr Shape shape(const Extension& by, Shapes in) {
    const Shape result = padded_shape({by.before, by.after}, in[0], 1);
    for (int axis = 0; axis < result.size(); ++axis) {
      if (in[0][axis] == 0 && result[axis] > 0)
        fail<ShapeError>("Pad: axis ", axis, " of shape ", in[0], " has no elements to pad with");
    }
    return result;
  }

  static constexpr auto gradient(Recorded<Extension> by, auto g, auto /*y*/, auto x) {
    return apply_with<ExtendGradient>(by, g, x);
  }
};

}  // namespace detail

/// Surrounds an array with a constant.
template <detail::ArrayOperand X>
WEFT_INLINE constexpr auto pad(X&& x, const PadOptions& options) {
  return detail::apply_with<detail::Pad>(detail::Given<PadOptions>{options}, std::forward<X>(x));
}

/// Surrounds an array with its own elements. `value` is not used.
template <detail::ArrayOperand X>
WEFT_INLINE constexpr auto pad(X&& x, const PadOptions& options, PadMode mode) {
  return detail::apply_with<detail::Extend>(
      detail::Given<detail::Extension>{{options.before, options.after, mode}}, std::forward<X>(x));
}

}  // namespace weft
