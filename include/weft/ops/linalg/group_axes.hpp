#pragma once

#include <weft/expr/fuse.hpp>
#include <weft/ops/array_op.hpp>

// Transposes that need not know their operand's rank.
namespace weft {
namespace detail {

/// Or `dynamic`.
template <Handle H>
constexpr int known_rank(const H& x) {
  if constexpr (BuilderAmong<H>::typed) {
    return x.builder().nodes[x.node()].rank;
  } else {
    const auto shape = x.shape();
    return shape ? shape->size() : dynamic;
  }
}

enum class Moving : std::uint8_t {
  to_end,
  equals_to_end,  ///< The axes must have one extent.
  to_front,
  if_any_to_front,  ///< A vector stays as it is.
};

/// Brings axes to one end, in the order of their list. The others keep their order.
template <Moving How, bool Inverse = false>
struct GroupAxes : ViewOp {
  static constexpr std::string_view name = Inverse ? "GroupAxesGradient" : "GroupAxes";
  static constexpr int variant = static_cast<int>(How);
  using Attributes = Axes;
  static constexpr int rank(const Axes& /*axes*/, Ranks in) { return in[0]; }

  static constexpr Permutation order(const Axes& axes, int rank) {
    if (How == Moving::if_any_to_front && rank == 1) return {{0}};
    const AxisSet moved = axes.resolve(name, rank);
    Dims all;
    for (int axis = 0; axis < rank; ++axis) {
      if (!moved.has(axis)) all.push_back(axis);
    }
    for (int count = 0; const Index axis : axes.axis)
      all.insert(How < Moving::to_front ? all.size() : count++, resolve_axis(name, axis, rank));
    return {all};
  }

  static constexpr Shape shape(const Axes& axes, Shapes in) {
    const Shape result = Transpose<Inverse>::permuted(order(axes, in[0].size()), in[0]);
    if (How == Moving::equals_to_end && !Inverse && !may_equal(result[result.size() - 2], result.back()))
      fail<ShapeError>(name, ": axes ", axes.axis, " of shape ", in[0], " must have one extent");
    return result;
  }

  static constexpr Placement place(const Axes& axes, Shapes /*in*/, const Dims& strides,
                                   const Shape& /*result*/) {
    return {Transpose<Inverse>::permuted(order(axes, strides.size()), strides)};
  }

  template <class H>
  static constexpr H gradient(Recorded<Axes> axes, H g, H /*y*/, H /*x*/) {
    return apply_with<GroupAxes<How, !Inverse>>(axes, g);
  }
};

/// Where a Graph knows enough this is a plain transpose, which every framework has.
template <Moving How>
struct Moved {
  template <Handle H>
  constexpr H operator()(H x, auto axes) const {
    if constexpr (!BuilderAmong<H>::typed) {
      if (const auto shape = x.shape()) {
        const Axes listed = read_back(x.builder(), Recorded<Axes>{record(x.builder(), axes)});
        const Shape result = GroupAxes<How>::shape(listed, {&*shape, 1});
        if (How != Moving::equals_to_end || (result.back() >= 0 && result[result.size() - 2] >= 0))
          return transpose(x, GroupAxes<How>::order(listed, shape->size()).axes);
      }
    }
    return apply_with<GroupAxes<How>>(axes, x);
  }
};

template <Handle H>
constexpr H transposed(H matrices) {
  return Moved<Moving::to_end>{}(matrices, axis<-2>);
}

}  // namespace detail

/// Swaps the last two axes.
template <detail::ArrayOperand X>
WEFT_INLINE constexpr auto matrix_transpose(X&& x) {
  return detail::Composite<"matrix_transpose", detail::Moved<detail::Moving::to_end>>{}(std::forward<X>(x),
                                                                                        axis<-2>);
}

}  // namespace weft
