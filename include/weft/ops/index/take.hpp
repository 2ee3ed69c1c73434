#pragma once

#include <weft/expr/fuse.hpp>
#include <weft/ops/index/gather.hpp>
#include <weft/ops/sources/ranges.hpp>

// Picking with NumPy's indices, which may count back from the end.
namespace weft {
namespace detail {

/// Picks with indices whose shape is the operand's, but for one axis.
struct TakeAlong : Picking<TakeAlong, Axes> {
  static constexpr std::string_view name = "TakeAlong";
  static constexpr std::string_view gradient_name = "TakeAlongGradient";
  static constexpr int shape_like = 1;

  static constexpr Shape shape(const Axes& along, Shapes in) {
    Shape wanted = in[0];
    wanted[along.only(name, wanted.size())] = dynamic;
    if (!may_equal(wanted, in[1]))
      fail<ShapeError>(name, ": indices of shape ", in[1], " do not fit shape ", in[0], " outside axis ",
                       along.axis[0]);
    return in[1];
  }
};

/// A view of the first operand, broadcast with the second along every axis but one.
struct BroadcastAcross : ViewOp {
  static constexpr std::string_view name = "BroadcastAcross";
  using Attributes = Axes;
  static constexpr int arity = 2;
  static constexpr int rank(const Axes& along, Ranks in) { return along.rank_after(in[0], false, false); }

  static constexpr Shape shape(const Axes& along, Shapes in) {
    if (in[0].size() != in[1].size())
      fail<ShapeError>(name, ": shapes ", in[0], " and ", in[1], " differ in rank");
    const int axis = along.only(name, in[0].size());
    Shape other = in[1];
    other[axis] = 1;
    return broadcast_shapes(name, in[0], other);
  }

  static constexpr Placement place(const Axes& /*along*/, Shapes in, const Dims& strides,
                                   const Shape& result) {
    return {broadcast_strides(in[0], strides, result.size())};
  }
  static constexpr auto gradient(auto g, auto /*y*/, auto x, auto /*other*/) {
    return weft::apply<SumLike>(g, x);
  }
};

/// As int64. Anything but integers is a mistake.
template <class Builder, class T>
constexpr auto as_indices(Traced<Builder, T> indices) {
  if constexpr (Builder::typed) {
    report<is_integer(dtype_of<T>) ? Mistake::none : Mistake::index_not_integer>();
  } else if (!is_integer(indices.dtype())) {
    fail<TypeError>(sentence_for(Mistake::index_not_integer), ", not ", indices.dtype());
  }
  return weft::cast<Index>(indices);
}

/// Indices into an axis of `x`, all counted from its start. One that is out of range stays as it is.
constexpr auto from_start(auto indices, auto x, auto along) {
  const auto given = as_indices(indices);
  const auto wrapped = given + count_along<Index>(x, along);
  return where(given < 0 && wrapped >= 0, wrapped, given);
}

struct Take {
  constexpr auto operator()(auto x, auto indices, auto along) const {
    return apply_with<Gather>(along, x, from_start(indices, x, along));
  }
};

struct TakeAlongAxis {
  constexpr auto operator()(auto x, auto indices, auto along) const {
    const auto whole = apply_with<BroadcastAcross>(along, x, indices);
    return apply_with<TakeAlong>(along, whole,
                                 apply_with<BroadcastAcross>(along, from_start(indices, x, along), x));
  }
};

}  // namespace detail

/// As `gather`, but an index may be negative.
template <detail::ArrayOperand X, detail::Operand Indices, detail::AxesArgument Axes>
WEFT_INLINE constexpr auto take(X&& x, Indices&& indices, const Axes& along) {
  return detail::Composite<"take", detail::Take>{}(
      std::forward<X>(x), detail::whole_number(std::forward<Indices>(indices)), along);
}

/// The same among all elements, in row-major order.
template <detail::ArrayOperand X, detail::Operand Indices>
WEFT_INLINE constexpr auto take(X&& x, Indices&& indices) {
  return weft::take(weft::ravel(std::forward<X>(x)), std::forward<Indices>(indices), axis<0>);
}

/// Picks from each line along an axis with indices of its own, such as `argsort` gives. They have the rank of
/// `x`, and the other axes broadcast.
template <detail::ArrayOperand X, detail::ArrayOperand Indices,
          detail::AxesArgument Axes = detail::StaticAxes<-1>>
WEFT_INLINE constexpr auto take_along_axis(X&& x, Indices&& indices, const Axes& along = {}) {
  return detail::Composite<"take_along_axis", detail::TakeAlongAxis>{}(std::forward<X>(x),
                                                                       std::forward<Indices>(indices), along);
}

}  // namespace weft
