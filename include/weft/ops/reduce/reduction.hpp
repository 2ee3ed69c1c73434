#pragma once

#include <limits>
#include <type_traits>

#include <weft/ops/array_op.hpp>
#include <weft/ops/axes.hpp>
#include <weft/ops/elementwise/arithmetic.hpp>

// What all reductions share: their options, their shape rule, and the way back to the operand's axes.
namespace weft::detail {

/// What becomes of the reduced axes. It changes the rank, so it is part of an op's type.
enum class Reduced : std::uint8_t { all_dropped, dropped, kept };

/// A reduction's trailing arguments: axes, `keepdims`, both or neither.
template <class... Options>
struct ReductionOptions {
  static constexpr bool keeps = (std::is_same_v<Options, KeepDims> || ...);
  static constexpr bool has_axes = (AxesArgument<Options> || ...);
  static constexpr bool are_known = sizeof...(Options) == int{keeps} + int{has_axes};
  static_assert(report_reduction_options<are_known>());

  static constexpr Reduced form = keeps ? Reduced::kept : has_axes ? Reduced::dropped : Reduced::all_dropped;

  static constexpr AllAxes axes(const auto&... /*none*/)
    requires(!has_axes)
  {
    return {};
  }
  static constexpr auto axes(const AxesArgument auto& given, auto... /*rest*/)
    requires has_axes
  {
    return given;
  }
  static constexpr auto axes(KeepDims /*keep*/, const auto& given)
    requires has_axes
  {
    return given;
  }

  using AxesType = decltype(axes(std::declval<Options>()...));
};

template <template <Reduced> class Op, class X, class... Options>
using ReducedBy =
    AppliedWith<Op<ReductionOptions<Options...>::form>, typename ReductionOptions<Options...>::AxesType, X>;

template <template <Reduced> class Op, class X, class... Options>
WEFT_INLINE constexpr ReducedBy<Op, X, Options...> reduce(X&& x, const Options&... options) {
  using Parsed = ReductionOptions<Options...>;
  return apply_with<Op<Parsed::form>>(Parsed::axes(options...), std::forward<X>(x));
}

/// The rank and shape rules of `Op`, which says whether it has a result for no elements.
template <class Op, Reduced Form, class Base>
struct AlongAxes : Base {
  using Attributes = Axes;
  static constexpr bool keeps_axes = Form == Reduced::kept;
  static constexpr int variant = static_cast<int>(Form);
  static constexpr bool allows_empty = true;

  static constexpr int rank(const Axes& axes, Ranks in) { return axes.rank_after(in[0], false, !keeps_axes); }
  static constexpr AxisSet reduced_axes(const Axes& axes, Shapes in) {
    return axes.resolve(Op::name, in[0].size());
  }

  static Index flops(const Axes& /*axes*/, Shapes in, const Shape& /*result*/) {
    return element_count(in[0]);
  }

  static void describe(const Axes& /*axes*/, KnownShapes /*in*/, auto& spelled) {
    if (keeps_axes) spelled["keepdims"] = "True";
  }

  static constexpr Shape shape(const Axes& axes, Shapes in) {
    const AxisSet reduced = reduced_axes(axes, in);
    Shape result;
    for (int axis = 0; axis < in[0].size(); ++axis) {
      if (reduced.has(axis) && in[0][axis] == 0 && !Op::allows_empty) {
        fail<ShapeError>(Op::name, ": axis ", axis, " of shape ", in[0], " is empty");
      }
      if (!reduced.has(axis) || keeps_axes) result.push_back(reduced.has(axis) ? 1 : in[0][axis]);
    }
    return result;
  }

  /// A value of the result's shape, ready to broadcast against the operand.
  static constexpr auto unreduce(Recorded<Axes> axes, auto value) {
    if constexpr (Form == Reduced::dropped) {
      return expand_dims(value, axes);
    } else {
      return value;
    }
  }
};

struct ReductionOp : OpBase {
  static constexpr Kind kind = Kind::reduction;
  static constexpr Types types = Types::numbers;
};

/// Integers and bools add up in 64 bits, as in NumPy.
constexpr DType total_type(DType given) {
  if (is_floating(given)) return given;
  return given >= DType::uint8 && given <= DType::uint64 ? DType::uint64 : DType::int64;
}

/// Bools and integers in the type that `sum` gives them.
template <class Builder, class T>
constexpr auto as_summed(Traced<Builder, T> x) {
  if constexpr (Builder::typed) {
    return weft::cast<TypeOf<total_type(dtype_of<T>)>>(x);
  } else {
    return Traced<Builder, T>(x.builder(), x.builder().cast(x.node(), total_type(x.dtype())));
  }
}

struct Adding {
  static constexpr Meaning meaning = Meaning::sums;
  static constexpr bool averages = false;
  template <class T>
  static constexpr T identity() {
    return 0;
  }
  template <class V>
  WEFT_INLINE static V combine(V a, V b) {
    return Math<V>::add(a, b);
  }
};

struct Averaging : Adding {
  static constexpr Meaning meaning = Meaning::averages;
  static constexpr bool averages = true;
};

template <bool Greatest>
struct Selecting {
  static constexpr bool greatest = Greatest;
  static constexpr bool averages = false;
  template <class T>
  static constexpr T identity() {
    using Limits = std::numeric_limits<T>;
    // Under -ffinite-math-only, Clang replaces an infinite constant with anything.
    if constexpr (Limits::has_infinity && !__FINITE_MATH_ONLY__) {
      return Greatest ? -Limits::infinity() : Limits::infinity();
    } else {
      return Greatest ? Limits::lowest() : (Limits::max)();
    }
  }
  template <class V>
  WEFT_INLINE static V combine(V a, V b) {
    return Greatest ? Math<V>::maximum(a, b) : Math<V>::minimum(a, b);
  }
};

}  // namespace weft::detail

#define WEFT_REDUCTION(function, Op)                                                                       \
  template <detail::ArrayOperand X, class... Options>                                                      \
  WEFT_INLINE constexpr detail::ReducedBy<detail::Op, X, Options...> function(X&& x, Options... options) { \
    return detail::reduce<detail::Op>(std::forward<X>(x), options...);                                     \
  }                                                                                                        \
  detail::StandIn<> function(detail::Unsupported container, auto... options);
