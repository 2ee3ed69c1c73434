#pragma once

#include <concepts>
#include <tuple>

#include <weft/ops/reduce/broadcast.hpp>

// A source takes its shape from an *outline*: an operand that has the shape, and is never computed. So the
// extents of a source may be numbers, or follow those of other values.
namespace weft {
namespace detail {

/// The base of an op that is there only for its shape.
struct OutliningOp : ViewOp {
  static constexpr Placement place(const auto& /*attributes*/, Shapes /*in*/, const Dims& /*strides*/,
                                   const Shape& result) {
    return {Dims::filled(result.size(), 0)};
  }
};

/// Its first operand is a scalar. Each of the others gives one extent.
struct Outline : OutliningOp {
  static constexpr std::string_view name = "Outline";
  static constexpr int arity = variadic;

  struct Attributes {
    Dims shape{};         // `dynamic` where an operand gives the extent
    Dims axes{};          // of those operands
    bool counted = true;  // false in a stand-in of unknown rank

    static constexpr void fields(auto& self, auto&& field) {
      field("shape", self.shape);
      field("axes", self.axes);
      field("", self.counted);
    }
  };

  template <int Rank>
  struct OfRank {
    using Attributes = Outline::Attributes;
    static constexpr Attributes value() { return {Dims::filled(Rank, 1), {}, Rank != dynamic}; }
  };

  template <Index... Extent>
  struct Static {
    using Attributes = Outline::Attributes;
    static constexpr Attributes value() { return {Dims{Extent...}}; }
  };

  static constexpr int rank(const Attributes& wanted, Ranks /*in*/) {
    return wanted.counted ? wanted.shape.size() : dynamic;
  }

  static constexpr Shape shape(const Attributes& wanted, Shapes in) {
    Shape result = wanted.shape;
    for (int next = 0; Index & extent : result) {
      if (extent >= 0) continue;
      if (extent != dynamic || next == wanted.axes.size())
        fail<ShapeError>(name, ": shape ", wanted.shape, " has a negative extent");
      const Shape& followed = in[static_cast<std::size_t>(next) + 1];
      extent = followed[resolve_axis(name, wanted.axes[next++], followed.size())];
    }
    element_count(result);  // which refuses too many
    return result;
  }
};

/// The shape of its second operand, once the first is checked to broadcast to it. A plan would skip the check
/// of a `BroadcastTo` that is never computed, since that has no shape of its own to work out.
struct Holding : OutliningOp {
  static constexpr std::string_view name = "Holding";
  static constexpr int arity = 2;
  static constexpr int rank(NoAttributes /*none*/, Ranks in) { return in[1]; }
  static constexpr Shape shape(NoAttributes none, Shapes in) { return BroadcastTo::shape(none, in); }
};

constexpr auto holding(auto like, auto operand) { return weft::apply<Holding>(operand, like); }

/// An expression or a handle, held for one of its extents.
template <class Operand>
struct ExtentOf {
  Operand operand;
  Index axis;
};

/// An expression or a handle, held for its shape.
template <class Operand>
struct ShapeOf {
  Operand operand;
};

template <class T>
concept FollowedExtent = requires(const T& part) { ExtentOf{part.operand, part.axis}; };

template <class T>
concept ExtentArgument = std::integral<T> || FollowedExtent<T>;

template <class T>
inline constexpr bool is_followed_shape = false;
template <class Operand>
inline constexpr bool is_followed_shape<ShapeOf<Operand>> = true;

template <class T>
concept ShapeArgument = ExtentArgument<T> || is_followed_shape<T> || std::convertible_to<T, Shape>;

template <class X>
WEFT_INLINE constexpr auto handle_or_expression(X&& x) {
  if constexpr (Handle<X>) {
    return x;
  } else {
    return to_expression(std::forward<X>(x));
  }
}

template <ExtentArgument... Parts>
constexpr auto outline_of_parts(const Parts&... parts) {
  Given<Outline::Attributes, Outline::OfRank<int{sizeof...(Parts)}>> wanted;
  [[maybe_unused]] const auto add = [&]<class Part>(const Part& part) {
    if constexpr (FollowedExtent<Part>) {
      wanted.given.shape.push_back(dynamic);
      wanted.given.axes.push_back(part.axis);
      return std::tuple(part.operand);
    } else {
      if (std::cmp_less(part, 0)) fail<ShapeError>("the extent ", part, " is negative");
      wanted.given.shape.push_back(static_cast<Index>(part));
      return std::tuple();
    }
  };
  const auto followed = std::apply([](const auto&... each) { return std::tuple_cat(each...); },
                                   std::tuple<decltype(add(parts))...>{add(parts)...});
  return std::apply(
      [&](const auto&... each) { return apply_with<Outline>(wanted, constant<false>, each...); }, followed);
}

template <int Rank>
constexpr auto outline_of_rank(const Shape& shape) {
  return apply_with<Outline>(Given<Outline::Attributes, Outline::OfRank<Rank>>{{shape}}, constant<false>);
}

/// The outline for whatever stands for a shape.
template <ShapeArgument S>
constexpr auto outline(const S& shape) {
  if constexpr (is_followed_shape<S>) {
    return shape.operand;
  } else if constexpr (ExtentArgument<S>) {
    return outline_of_parts(shape);
  } else {
    return outline_of_rank<rank_of_extents<S>>(shape);
  }
}

template <std::size_t N>
constexpr auto braced(const Integer (&shape)[N]) {
  return ShapeOf{outline_of_rank<int{N}>(Shape(shape))};
}

}  // namespace detail

/// One extent of an operand, which may be known only when the formula runs. It stands for a count, as in
/// `arange(extent_of(x, axis<0>))`.
template <detail::ArrayOperand X, detail::AxesArgument Axes>
constexpr auto extent_of(X&& x, const Axes& along) {
  const Dims axis = along.value().axis;
  if (axis.size() != 1) detail::fail<ShapeError>("extent_of: takes one axis, not ", axis);
  return detail::ExtentOf{detail::handle_or_expression(std::forward<X>(x)), axis[0]};
}

/// A shape whose extents are integers or come from `extent_of`.
template <detail::ExtentArgument... Parts>
constexpr auto shape_from(const Parts&... parts) {
  return detail::ShapeOf{detail::outline_of_parts(parts...)};
}

/// The shape that an operand has when the formula runs.
template <detail::ArrayOperand X>
constexpr auto shape_from(X&& x) {
  return detail::ShapeOf{detail::handle_or_expression(std::forward<X>(x))};
}

}  // namespace weft
