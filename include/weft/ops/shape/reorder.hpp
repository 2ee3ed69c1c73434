#pragma once

#include <weft/expr/fuse.hpp>
#include <weft/ops/array_op.hpp>

// Ops that put elements or axes in another order.
namespace weft {
namespace detail {

struct Flip : ViewOp {
  static constexpr std::string_view name = "Flip";
  using Attributes = Axes;
  static constexpr int shape_like = 0;
  static constexpr AxisSet cut_axes(const Axes& axes, int rank) { return axes.resolve(name, rank); }

  static constexpr Shape shape(const Axes& axes, Shapes in) {
    axes.resolve(name, in[0].size());
    return in[0];
  }

  static constexpr Placement place(const Axes& axes, Shapes in, const Dims& strides,
                                   const Shape& /*result*/) {
    const AxisSet flipped = axes.resolve(name, strides.size());
    Placement placement{strides};
    for (int axis = 0; axis < strides.size(); ++axis) {
      if (!flipped.has(axis) || in[0][axis] < 2) continue;
      placement.offset += (in[0][axis] - 1) * strides[axis];
      placement.strides[axis] = -strides[axis];
    }
    return placement;
  }

  template <Handle H>
  static constexpr H gradient(Recorded<Axes> axes, H g, H /*y*/, H /*x*/) {
    return apply_with<Flip>(axes, g);
  }
};

struct AxisMove {
  Dims source{};
  Dims destination{};

  static constexpr void fields(auto& self, auto&& field) {
    field("source", self.source);
    field("destination", self.destination);
  }

  /// As a transposition. The axes that are not named keep their order.
  constexpr Permutation order(int rank) const {
    if (source.size() != destination.size())
      fail<ShapeError>("MoveAxis: axes ", source, " and ", destination, " differ in number");
    const AxisSet moved = resolve_axes("MoveAxis", source, rank);
    const AxisSet taken = resolve_axes("MoveAxis", destination, rank);
    Dims axes = Dims::filled(rank, 0);
    for (int i = 0; i < source.size(); ++i)
      axes[resolve_axis("MoveAxis", destination[i], rank)] = resolve_axis("MoveAxis", source[i], rank);
    for (int from = 0, to = 0; from < rank; ++from) {
      if (moved.has(from)) continue;
      while (taken.has(to)) ++to;
      axes[to++] = from;
    }
    return {axes};
  }
};

template <class Source, class Destination>
struct StaticMove {
  using Attributes = AxisMove;
  static constexpr AxisMove value() { return {Source::value().axis, Destination::value().axis}; }
};

template <bool Back>
struct MoveAxis : ViewOp {
  static constexpr std::string_view name = Back ? "MoveAxisGradient" : "MoveAxis";
  using Attributes = AxisMove;

  static constexpr Shape shape(const AxisMove& move, Shapes in) {
    return Transpose<Back>::permuted(move.order(in[0].size()), in[0]);
  }

  static constexpr Placement place(const AxisMove& move, Shapes /*in*/, const Dims& strides,
                                   const Shape& /*result*/) {
    return {Transpose<Back>::permuted(move.order(strides.size()), strides)};
  }

  static constexpr auto gradient(Recorded<AxisMove> move, auto g, auto /*y*/, auto /*x*/) {
    return apply_with<MoveAxis<!Back>>(move, g);
  }
};

/// Its second operand is the shift.
struct Roll : ArrayOp {
  static constexpr std::string_view name = "Roll";
  using Attributes = Axes;
  static constexpr int arity = 2;
  static constexpr int shape_like = 0;
  static constexpr Flow flow = Flow::routes;
  static constexpr Role role(int operand) { return operand == 0 ? Role::data : Role::index; }

  static constexpr Shape shape(const Axes& axes, Shapes in) {
    if (!in[1].empty()) fail<ShapeError>(name, ": the shift must be one integer, not of shape ", in[1]);
    axes.resolve(name, in[0].size());
    return in[0];
  }

  template <Handle H>
  static constexpr H gradient(Recorded<Axes> axes, H g, H /*y*/, H /*x*/, auto shift) {
    return apply_with<Roll>(axes, g, -shift);
  }
};

struct RollFlat {
  constexpr auto operator()(auto x, auto shift) const {
    return weft::apply<ReshapeLike>(apply_with<Roll>(axis<0>, weft::ravel(x), shift), x);
  }
};

}  // namespace detail

/// A view that runs backwards along some axes, or along all.
template <detail::ArrayOperand X, detail::AxesArgument Axes = detail::AllAxes>
WEFT_INLINE constexpr auto flip(X&& x, const Axes& along = {}) {
  return detail::apply_with<detail::Flip>(along, std::forward<X>(x));
}

/// A view with some axes in new places: `moveaxis(x, axis<0>, axis<-1>)`.
template <detail::ArrayOperand X, detail::AxesArgument Source, detail::AxesArgument Destination>
WEFT_INLINE constexpr auto moveaxis(X&& x, [[maybe_unused]] const Source& source,
                                    [[maybe_unused]] const Destination& destination) {
  using Op = detail::MoveAxis<false>;
  if constexpr (std::is_empty_v<Source> && std::is_empty_v<Destination>) {
    return detail::apply_with<Op>(detail::StaticMove<Source, Destination>{}, std::forward<X>(x));
  } else {
    return detail::apply_with<Op>(
        detail::Given<detail::AxisMove>{{source.value().axis, destination.value().axis}}, std::forward<X>(x));
  }
}

/// Moves elements `shift` places on along each of some axes. Those that pass the end come in at the start.
template <detail::ArrayOperand X, detail::Operand Shift, detail::AxesArgument Axes>
WEFT_INLINE constexpr auto roll(X&& x, Shift&& shift, const Axes& along) {
  return detail::apply_with<detail::Roll>(along, std::forward<X>(x), std::forward<Shift>(shift));
}

/// The same in row-major order, across all axes.
template <detail::ArrayOperand X, detail::Operand Shift>
WEFT_INLINE constexpr auto roll(X&& x, Shift&& shift) {
  return detail::Composite<"roll", detail::RollFlat>{}(std::forward<X>(x),
                                                       detail::whole_number(std::forward<Shift>(shift)));
}

}  // namespace weft
