#pragma once

#include <weft/ops/index/take.hpp>

// Picking in reverse: each update goes to the place that its index would pick from.
namespace weft {
namespace detail {

/// A gather's gradient, for any numbers.
struct ScatterAdd : AddBack<Gather> {
  static constexpr std::string_view name = "ScatterAdd";
  static constexpr Types types = Types::numbers;
  static constexpr bool widens = true;
};

/// Its operands are the updates, their indices, and the array that they are written over.
template <class Op>
struct Overwrite : IndexingOp {
  static constexpr std::string_view name = std::is_same_v<Op, Gather> ? "Scatter" : "PutAlong";
  using Attributes = Axes;
  static constexpr int arity = 3;
  static constexpr int shape_like = 2;
  static constexpr Flow flow = Flow::drops;
  static constexpr Meaning meaning = Meaning::overwrites;
  static constexpr Role role(int operand) { return operand == 1 ? Role::index : Role::data; }

  static constexpr Shape shape(const Axes& along, Shapes in) {
    const Shape picked_from[]{in[2], in[1]};
    Op::shape(along, picked_from);
    return in[2];
  }

  // Of the updates to one place, only the last counts. Writing their positions shows which that is.
  template <Handle H>
  static constexpr std::tuple<Contribution, NoGradient, H> gradient(Recorded<Axes> along, H g, H /*y*/,
                                                                    H updates, auto indices, H /*x*/) {
    const auto own = positions(updates);
    const auto winners =
        apply_with<Overwrite>(along, own, indices, weft::apply<BroadcastLike>(typed_like(own, 0), g));
    const auto counts = apply_with<Op>(along, winners, indices) == own;
    const H zeros = weft::apply<BroadcastTo>(typed_like(g, 0), updates);
    return {only_where(counts, apply_with<Op>(along, g, indices)), no_gradient,
            apply_with<Overwrite>(along, zeros, indices, g)};
  }
};

/// Updates at the shape that picking from `x` would give.
template <class Op>
constexpr auto as_picked(auto updates, auto x, auto indices, auto along) {
  return weft::apply<BroadcastTo>(updates, apply_with<Op>(along, x, indices));
}

struct Scatter {
  constexpr auto operator()(auto x, auto indices, auto updates, auto along) const {
    return apply_with<Overwrite<Gather>>(along, as_picked<Gather>(updates, x, indices, along), indices, x);
  }
};

struct PutAlongAxis {
  constexpr auto operator()(auto x, auto given, auto updates, auto along) const {
    const auto indices = apply_with<BroadcastAcross>(along, from_start(given, x, along), x);
    return apply_with<Overwrite<TakeAlong>>(along, as_picked<TakeAlong>(updates, x, indices, along), indices,
                                            x);
  }
};

/// The sums of the updates to each place of an array shaped as `like`.
constexpr auto sums_by_index(auto updates, auto indices, auto like, auto along) {
  return apply_with<ScatterAdd>(along, as_picked<Gather>(updates, like, indices, along), indices, like);
}

struct AddAtIndices {
  constexpr auto operator()(auto x, auto indices, auto updates, auto along) const {
    return x + sums_by_index(updates, indices, x, along);
  }
};

/// The shape of the second operand, with the one axis of the fourth in place of those that the third, the
/// segments, has too.
struct SegmentsOutline : OutliningOp {
  static constexpr std::string_view name = "SegmentsOutline";
  using Attributes = Axes;
  static constexpr int arity = 4;

  static constexpr int rank(const Attributes& /*along*/, Ranks in) {
    return in[1] == dynamic || in[2] == dynamic || in[2] > in[1] ? dynamic : in[1] - in[2] + 1;
  }

  static constexpr Shape shape(const Attributes& along, Shapes in) {
    Shape result = in[1];
    const int axis = along.only(name, result.size());
    for (const Index extent : in[2]) {
      if (axis == result.size() || !may_equal(extent, result[axis]))
        fail<ShapeError>(name, ": segments of shape ", in[2], " do not fit shape ", in[1], " at axis ", axis);
      result.erase(axis);
    }
    if (along.axis[0] < 0 && in[2].size() != 1)
      fail<ShapeError>(name, ": a negative axis needs a vector of segments");
    result.insert(axis, in[3][0]);
    return result;
  }
};

struct SegmentSum {
  constexpr auto operator()(auto values, auto segments, auto count, auto along) const {
    const auto like = apply_with<SegmentsOutline>(along, constant<false>, values, segments, count);
    return sums_by_index(as_summed(values), segments, like, along);
  }
};

struct Bincount {
  constexpr auto operator()(auto labels, auto like, auto weights) const {
    return sums_by_index(as_summed(weights), labels, like, axis<0>);
  }
};

}  // namespace detail

// An index must lie in [0, extent). `updates` broadcast to the shape of `gather(x, indices, along)`.

/// `x` with the updates in place of what the indices pick. Of several for one place, the last counts.
template <detail::ArrayOperand X, detail::Operand Indices, detail::Operand Updates,
          detail::AxesArgument Axes = detail::StaticAxes<0>>
WEFT_INLINE constexpr auto scatter(X&& x, Indices&& indices, Updates&& updates, const Axes& along = {}) {
  return detail::Composite<"scatter", detail::Scatter>{}(std::forward<X>(x),
                                                         detail::whole_number(std::forward<Indices>(indices)),
                                                         std::forward<Updates>(updates), along);
}

/// `x` with every update added to what its index picks, as by `numpy.add.at`.
template <detail::ArrayOperand X, detail::Operand Indices, detail::Operand Updates,
          detail::AxesArgument Axes = detail::StaticAxes<0>>
WEFT_INLINE constexpr auto scatter_add(X&& x, Indices&& indices, Updates&& updates, const Axes& along = {}) {
  return detail::Composite<"scatter_add", detail::AddAtIndices>{}(
      std::forward<X>(x), detail::whole_number(std::forward<Indices>(indices)),
      std::forward<Updates>(updates), along);
}

/// `x` with the updates in place of what `take_along_axis` would pick.
template <detail::ArrayOperand X, detail::ArrayOperand Indices, detail::Operand Updates,
          detail::AxesArgument Axes = detail::StaticAxes<-1>>
WEFT_INLINE constexpr auto put_along_axis(X&& x, Indices&& indices, Updates&& updates,
                                          const Axes& along = {}) {
  return detail::Composite<"put_along_axis", detail::PutAlongAxis>{}(
      std::forward<X>(x), std::forward<Indices>(indices), std::forward<Updates>(updates), along);
}

/// The sum of each of `count` segments. `segments` names one for each slice of `values`, in any order, and
/// has the extents that `values` has from the axis on.
template <detail::ArrayOperand Values, detail::ArrayOperand Segments, detail::ExtentArgument Count,
          detail::AxesArgument Axes = detail::StaticAxes<0>>
WEFT_INLINE constexpr auto segment_sum(Values&& values, Segments&& segments, const Count& count,
                                       const Axes& along = {}) {
  return detail::Composite<"segment_sum", detail::SegmentSum>{}(
      std::forward<Values>(values), std::forward<Segments>(segments), detail::outline(count), along);
}

/// How often each label in [0, length) occurs, as int64, or else the sum of its weights. Any other label is
/// an error.
template <detail::ArrayOperand Labels, detail::ExtentArgument Length,
          detail::Operand Weights = Constant<Index{1}>>
constexpr auto bincount(Labels&& labels, const Length& length, Weights&& weights = {}) {
  return detail::Composite<"bincount", detail::Bincount>{}(
      std::forward<Labels>(labels), detail::outline(length),
      detail::scalar_as<detail::ElementOf<std::conditional_t<detail::Scalar<Weights>, Weights, Index>>>(
          std::forward<Weights>(weights)));
}

}  // namespace weft
