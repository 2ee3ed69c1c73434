#pragma once

#include <weft/ops/reduce/reduction.hpp>

namespace weft {
namespace detail {

template <Reduced Form>
struct Sum : AlongAxes<Sum<Form>, Form, ReductionOp> {
  static constexpr std::string_view name = "Sum";
  static constexpr Types types = Types::all;
  static constexpr Flow flow = Flow::routes;
  using Rule = Adding;
  static constexpr DType operand_type(DType given) { return total_type(given); }
  static constexpr auto gradient(Recorded<Axes> axes, auto g, auto /*y*/, auto /*x*/) {
    return Sum::unreduce(axes, g);
  }
};

/// How many elements lie along some axes, in the operand's type.
struct Count : ArrayOp {
  static constexpr std::string_view name = "Count";
  using Attributes = Axes;
  static constexpr Role role(int /*operand*/) { return Role::shape; }
  static constexpr int rank(const Axes& /*axes*/, Ranks /*in*/) { return 0; }
  static constexpr Shape shape(const Axes& /*axes*/, Shapes /*in*/) { return {}; }

  static constexpr Index of(const Axes& axes, const Shape& shape) {
    const AxisSet counted = axes.resolve(name, shape.size());
    Index count = 1;
    for (int axis = 0; axis < shape.size(); ++axis) count *= counted.has(axis) ? shape[axis] : 1;
    return count;
  }
};

template <Reduced Form>
struct Mean : AlongAxes<Mean<Form>, Form, ReductionOp> {
  static constexpr std::string_view name = "Mean";
  static constexpr Types types = Types::all;
  static constexpr Flow flow = Flow::routes;
  using Rule = Averaging;
  static constexpr DType operand_type(DType given) { return is_floating(given) ? given : DType::float64; }
  static constexpr auto gradient(Recorded<Axes> axes, auto g, auto /*y*/, auto x) {
    return Mean::unreduce(axes, g) / apply_with<Count>(axes, x);
  }
};

template <bool Greatest, Reduced Form>
struct Extreme : AlongAxes<Extreme<Greatest, Form>, Form, ReductionOp> {
  static constexpr std::string_view name = Greatest ? "Max" : "Min";
  static constexpr bool allows_empty = false;
  static constexpr Flow flow = Flow::routes;
  static constexpr bool widens = true;
  using Rule = Selecting<Greatest>;

  /// Ties share the gradient evenly.
  static constexpr auto gradient(Recorded<Axes> axes, auto g, auto y, auto x) {
    const auto chosen = x == Extreme::unreduce(axes, y);
    return only_where(chosen, Extreme::unreduce(axes, g) / sum(typed_like(x, chosen), axes, keepdims));
  }
};

template <Reduced Form>
using Max = Extreme<true, Form>;
template <Reduced Form>
using Min = Extreme<false, Form>;

/// Works on bytes of 0 and 1, which is how bools are stored.
template <bool Every, Reduced Form>
struct Quantifier : AlongAxes<Quantifier<Every, Form>, Form, ReductionOp> {
  static constexpr std::string_view name = Every ? "All" : "Any";
  static constexpr Types types = Types::bools;
  static constexpr DType operand_type(DType /*given*/) { return DType::uint8; }
  static constexpr DType result_type(DType /*operand*/) { return DType::boolean; }

  struct Rule : Selecting<!Every> {
    template <class T>
    static constexpr T identity() {
      return Every ? 1 : 0;
    }
  };
};

template <Reduced Form>
using All = Quantifier<true, Form>;
template <Reduced Form>
using Any = Quantifier<false, Form>;

}  // namespace detail

// Each takes an operand, then `axis<...>` or `axes(...)` unless all axes are meant, then `keepdims` if
// wanted.

WEFT_REDUCTION(sum, Sum)
WEFT_REDUCTION(mean, Mean)
// In parentheses for the macros of windows.h.
WEFT_REDUCTION((max), Max)
WEFT_REDUCTION((min), Min)

template <detail::ArrayOperand X, class... Options>
WEFT_INLINE constexpr auto any(X&& x, Options... options) {
  return detail::reduce<detail::Any>(weft::cast<bool>(std::forward<X>(x)), options...);
}

template <detail::ArrayOperand X, class... Options>
WEFT_INLINE constexpr auto all(X&& x, Options... options) {
  return detail::reduce<detail::All>(weft::cast<bool>(std::forward<X>(x)), options...);
}

}  // namespace weft
