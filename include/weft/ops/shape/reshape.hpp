#pragma once

#include <algorithm>
#include <limits>
#include <optional>

#include <weft/ops/axes.hpp>
#include <weft/ops/elementwise/cast.hpp>

// Views that keep every element: reshape, transpose, and adding or dropping axes of extent 1.
namespace weft {

/// In the shape that `reshape` is given: the extent that the operand has at the same axis.
inline constexpr Index same_extent = (std::numeric_limits<Index>::min)();

namespace detail {

struct ViewOp : OpBase {
  static constexpr Kind kind = Kind::view;
  static constexpr Types types = Types::all;
  static constexpr Flow flow = Flow::routes;
  static constexpr int cost = 0;
  static constexpr Role role(int operand) { return operand == 0 ? Role::data : Role::shape; }
};

/// Strides that walk the same elements in row-major order under a new shape, if there are any.
constexpr std::optional<Placement> restride(const Shape& from, const Dims& strides, const Shape& to) {
  Placement placement{row_major_strides(to)};
  if (element_count(to) == 0) return placement;
  int source = from.size();
  Index left = 1;  // of the run of evenly spaced elements that is being shared out
  Index stride = 1;
  for (int axis = to.size() - 1; axis >= 0; --axis) {
    while (left % to[axis] != 0) {
      if (from[--source] == 1) continue;
      if (left > 1 && strides[source] != stride * left) return std::nullopt;
      if (left == 1) stride = strides[source];
      left *= from[source];
    }
    placement.strides[axis] = stride;
    stride *= to[axis];
    left /= to[axis];
  }
  return placement;
}

struct ReshapeLike;

/// A view of the same elements in the same order. Any operands after the first give only shapes.
struct Reshaping : ViewOp {
  static constexpr std::optional<Placement> place(const auto& /*attributes*/, Shapes in, const Dims& strides,
                                                  const Shape& to) {
    return restride(in[0], strides, to);
  }
  // The return type is declared, since the rule calls an op that has this same rule.
  template <Handle H>
  static constexpr H gradient(H g, H /*y*/, H x, auto... /*like*/) {
    return weft::apply<ReshapeLike>(g, x);
  }
};

struct ReshapeLike : Reshaping {
  static constexpr std::string_view name = "ReshapeLike";
  static constexpr int arity = 2;
  static constexpr int shape_like = 1;

  static constexpr Shape shape(NoAttributes /*none*/, Shapes in) {
    if (!may_equal(element_count(in[0]), element_count(in[1])))
      fail<ShapeError>("Reshape: cannot give shape ", in[0], " the shape ", in[1]);
    return in[1];
  }
};

struct Reshape : Reshaping {
  static constexpr std::string_view name = "Reshape";

  struct Attributes {
    Dims shape{};
    bool counted = true;  // false in a stand-in of unknown rank

    static constexpr void fields(auto& self, auto&& field) {
      field("shape", self.shape);
      field("", self.counted);
    }
  };

  template <int Rank>
  struct OfRank {
    using Attributes = Reshape::Attributes;
    static constexpr Attributes value() { return {Dims::filled(Rank, 1), Rank != dynamic}; }
  };

  template <Index... Extent>
  struct To {
    using Attributes = Reshape::Attributes;
    static constexpr Attributes value() { return {Dims{Extent...}}; }
  };

  static std::string spelled(const Dims& shape) {
    std::string all = text(shape);
    const std::string same = text(same_extent);
    for (auto at = all.find(same); at != std::string::npos; at = all.find(same))
      all.replace(at, same.size(), "same_extent");
    return all;
  }

  static void describe(const Attributes& to, KnownShapes /*in*/, auto& attributes) {
    if (!to.shape.empty()) attributes["shape"] = spelled(to.shape);
  }

  static constexpr int rank(const Attributes& to, Ranks /*in*/) {
    return to.counted ? to.shape.size() : dynamic;
  }

  static constexpr Shape shape(const Attributes& to, Shapes in) {
    Shape result = to.shape;
    Shape from = in[0];
    // These count as 1 meanwhile, so that the others can be checked where they are dynamic or 0.
    AxisSet kept;
    for (int axis = 0; axis < lesser(result.size(), from.size()); ++axis) {
      if (result[axis] != same_extent) continue;
      kept.add(axis);
      result[axis] = from[axis] = 1;
    }
    Index* inferred = std::find(result.begin(), result.end(), -1);
    if (inferred != result.end()) *inferred = 1;
    const Index have = element_count(from);
    const Index given = element_count(result);
    const bool fits =
        inferred == result.end() ? may_equal(have, given) : given > 0 && (have < 0 || have % given == 0);
    if (given < 0 || !fits)
      fail<ShapeError>(name, ": cannot give shape ", in[0], " the shape ", spelled(to.shape));
    if (inferred != result.end()) *inferred = have == dynamic ? dynamic : have / given;
    for (int axis = 0; axis < result.size(); ++axis)
      result[axis] = kept.has(axis) ? in[0][axis] : result[axis];
    return result;
  }
};

struct Flatten : Reshaping {
  static constexpr std::string_view name = "Flatten";
  static constexpr int rank(NoAttributes /*none*/, Ranks /*in*/) { return 2; }

  static constexpr Shape shape(NoAttributes /*none*/, Shapes in) {
    if (in[0].empty()) fail<ShapeError>(name, ": a scalar has no batch axis");
    return {in[0][0], extent_product(in[0], 1, in[0].size())};
  }
};

struct Squeeze;

struct ExpandDims : Reshaping {
  static constexpr std::string_view name = "ExpandDims";
  using Attributes = Axes;
  static constexpr bool keeps_axes = true;
  static constexpr int rank(const Axes& axes, Ranks in) { return axes.rank_after(in[0], true, false); }

  static constexpr Shape shape(const Axes& axes, Shapes in) {
    const int rank = in[0].size() + axes.axis.size();
    const AxisSet added = axes.resolve(name, rank);
    Shape result = in[0];
    for (int axis = 0; axis < rank; ++axis) {
      if (added.has(axis)) result.insert(axis, 1);
    }
    return result;
  }

  static constexpr auto gradient(Recorded<Axes> axes, auto g, auto /*y*/, auto /*x*/) {
    return apply_with<Squeeze>(axes, g);
  }
};

struct Squeeze : Reshaping {
  static constexpr std::string_view name = "Squeeze";
  using Attributes = Axes;
  static constexpr int rank(const Axes& axes, Ranks in) { return axes.rank_after(in[0], false, true); }

  static constexpr Shape shape(const Axes& axes, Shapes in) {
    const AxisSet dropped = axes.resolve(name, in[0].size());
    Shape result;
    for (int axis = 0; axis < in[0].size(); ++axis) {
      if (!dropped.has(axis)) {
        result.push_back(in[0][axis]);
      } else if (!may_equal(in[0][axis], 1)) {
        fail<ShapeError>(name, ": axis ", axis, " of shape ", in[0], " does not have extent 1");
      }
    }
    return result;
  }
};

struct Permutation {
  Dims axes{};  // empty to reverse them

  static constexpr void fields(auto& self, auto&& field) { field("axes", self.axes); }
};

template <int... Axis>
struct StaticPermutation {
  using Attributes = Permutation;
  static constexpr Permutation value() { return {Dims{Axis...}}; }
};

template <bool Inverse>
struct Transpose : ViewOp {
  static constexpr std::string_view name = Inverse ? "TransposeGradient" : "Transpose";
  using Attributes = Permutation;

  static constexpr Dims permuted(const Permutation& order, const Dims& dims) {
    Dims result = dims;
    std::reverse(result.begin(), result.end());
    for (int axis = 0; axis < order.axes.size(); ++axis) {
      const int other = resolve_axis(name, order.axes[axis], dims.size());
      result[Inverse ? other : axis] = dims[Inverse ? axis : other];
    }
    return result;
  }

  static constexpr Shape shape(const Permutation& order, Shapes in) {
    if (!order.axes.empty() && order.axes.size() != in[0].size()) {
      fail<ShapeError>(name, ": axes ", order.axes, " are not a permutation for shape ", in[0]);
    }
    resolve_axes(name, order.axes, in[0].size());
    return permuted(order, in[0]);
  }

  static constexpr Placement place(const Permutation& order, Shapes /*in*/, const Dims& strides,
                                   const Shape& /*result*/) {
    return {permuted(order, strides)};
  }

  static constexpr auto gradient(Recorded<Permutation> order, auto g, auto /*y*/, auto /*x*/) {
    return apply_with<Transpose<!Inverse>>(order, g);
  }
};

/// The order of `rank` axes once the one at `from` has moved to `to`.
constexpr Dims order_moving(int rank, int from, int to) {
  Dims order;
  while (order.size() < rank) order.push_back(order.size());
  order.erase(from);
  order.insert(to, from);
  return order;
}

}  // namespace detail

/// The same elements, in row-major order, under another shape. One extent may be -1, and any may be
/// `same_extent`.
template <detail::ArrayOperand X, std::size_t N>
WEFT_INLINE constexpr auto reshape(X&& x, const detail::Integer (&shape)[N]) {
  using To = detail::Given<detail::Reshape::Attributes, detail::Reshape::OfRank<int{N}>>;
  return detail::apply_with<detail::Reshape>(To{{Shape(shape)}}, std::forward<X>(x));
}

template <detail::ArrayOperand X, std::convertible_to<Shape> Extents>
WEFT_INLINE constexpr auto reshape(X&& x, const Extents& shape) {
  using To =
      detail::Given<detail::Reshape::Attributes, detail::Reshape::OfRank<detail::rank_of_extents<Extents>>>;
  return detail::apply_with<detail::Reshape>(To{{shape}}, std::forward<X>(x));
}

/// The same with extents that are known at compile time: `reshape<dynamic, 3, 3>(x)`.
template <Index First, Index... Rest, detail::ArrayOperand X>
WEFT_INLINE constexpr auto reshape(X&& x) {
  return detail::apply_with<detail::Reshape>(detail::Reshape::To<First, Rest...>{}, std::forward<X>(x));
}

/// All elements as one vector.
template <detail::ArrayOperand X>
WEFT_INLINE constexpr auto ravel(X&& x) {
  return weft::reshape<dynamic>(std::forward<X>(x));
}

/// Keeps the first axis, and joins the rest into one.
WEFT_UNARY(flatten, Flatten)

/// Reverses the axes.
template <detail::ArrayOperand X>
WEFT_INLINE constexpr auto transpose(X&& x) {
  return weft::apply<detail::Transpose<false>>(std::forward<X>(x));
}

/// Axis `i` of the result is axis `order[i]` of `x`.
template <detail::ArrayOperand X>
WEFT_INLINE constexpr auto transpose(X&& x, const Dims& order) {
  return detail::apply_with<detail::Transpose<false>>(detail::Given<detail::Permutation>{{order}},
                                                      std::forward<X>(x));
}

/// The same with an order that is known at compile time: `transpose(x, axis<0, 2, 1>)`.
template <detail::ArrayOperand X, int... Axis>
WEFT_INLINE constexpr auto transpose(X&& x, detail::StaticAxes<Axis...> /*order*/) {
  return detail::apply_with<detail::Transpose<false>>(detail::StaticPermutation<Axis...>{},
                                                      std::forward<X>(x));
}

/// Adds axes of extent 1, at positions that count in the result.
template <detail::ArrayOperand X, detail::AxesArgument Axes>
WEFT_INLINE constexpr detail::AppliedWith<detail::ExpandDims, Axes, X> expand_dims(X&& x, const Axes& axes) {
  return detail::apply_with<detail::ExpandDims>(axes, std::forward<X>(x));
}

/// Drops axes of extent 1.
template <detail::ArrayOperand X, detail::AxesArgument Axes>
WEFT_INLINE constexpr detail::AppliedWith<detail::Squeeze, Axes, X> squeeze(X&& x, const Axes& axes) {
  return detail::apply_with<detail::Squeeze>(axes, std::forward<X>(x));
}

}  // namespace weft
