#pragma once

#include <weft/ops/elementwise/piecewise.hpp>
#include <weft/ops/reduce/reduce.hpp>
#include <weft/ops/sources/filled.hpp>
#include <weft/ops/sources/positions.hpp>

// Evenly spaced numbers. Fractions are worked out in double, and rounded to their type once.
namespace weft {
namespace detail {

/// How many elements a handle has along some axes, as a `T`.
template <class T>
constexpr auto count_along(auto like, auto axes) {
  return apply_with<Count>(axes, weft::cast<T>(like));
}

template <class T>
using RangeArithmetic = std::conditional_t<std::is_floating_point_v<T>, double, Index>;

/// `start + count * step`, with the product rounded as NumPy rounds it: the middle of `linspace(-1, 1, 11)`
/// is then 0. The negation keeps a plan from making it one multiply-add.
constexpr auto spaced(auto start, auto count, auto step) { return start - -(count * step); }

template <class T>
struct Counted {
  constexpr auto operator()(auto like) const {
    return weft::cast<T>(weft::cast<RangeArithmetic<T>>(positions(like)));
  }
};

template <class T>
struct Arange {
  constexpr auto operator()(auto like, auto start, auto step) const {
    return weft::cast<T>(spaced(start, typed_like(step, positions(like)), step));
  }
};

/// `numpy.arange`'s length.
template <class Number>
constexpr Index range_length(Number start, Number stop, Number step) {
  if (step == 0) fail<ValueError>("arange: the step is 0");
  if constexpr (std::is_integral_v<Number>) {
    if (step > 0 ? stop <= start : stop >= start) return 0;
    const auto span =
        static_cast<std::uint64_t>(greater(start, stop)) - static_cast<std::uint64_t>(lesser(start, stop));
    const std::uint64_t steps =
        (span - 1) / (step > 0 ? static_cast<std::uint64_t>(step) : -static_cast<std::uint64_t>(step));
    if (steps < std::uint64_t{1} << 59) return static_cast<Index>(steps) + 1;
  } else {
    const double steps = (stop - start) / step;
    if (steps <= 0) return 0;
    if (steps < 0x1p59)
      return static_cast<Index>(steps) + (static_cast<double>(static_cast<Index>(steps)) < steps ? 1 : 0);
  }
  fail<ValueError>("arange: there are too many steps of ", step, " from ", start, " to ", stop);
}

/// The type of a range, unless the caller names one: int64 from integers, and else the widest of the floats.
template <class T, class... Numbers>
using RangeType = Canonical<std::conditional_t<
    !std::is_void_v<T>, T,
    std::conditional_t<(std::integral<Numbers> && ...), Index, std::common_type_t<Numbers...>>>>;

/// With a void `T`, the result has the floating type of the end that is a formula.
template <class T, bool HasEndpoint, bool FirstIsFormula>
struct Linspace {
  constexpr auto operator()(auto like, auto first, auto last) const {
    const auto count = count_along<double>(like, AllAxes{});
    const auto start = weft::apply<BroadcastTo>(weft::cast<double>(first), count);  // which refuses an array
    const auto stop = weft::apply<BroadcastTo>(weft::cast<double>(last), count);
    const auto position = weft::cast<double>(positions(like));
    const auto steps = maximum(count - (HasEndpoint ? 1 : 0), 1);
    const auto numbers = spaced(start, position, (stop - start) / steps);
    const auto exact = HasEndpoint ? where(position == steps, stop, numbers) : numbers;
    if constexpr (std::is_void_v<T>) {
      return typed_like(as_floating(std::get<FirstIsFormula ? 0 : 1>(std::tuple(first, last))), exact);
    } else {
      return weft::cast<T>(std::is_integral_v<T> ? floor(exact) : exact);
    }
  }
};

/// The floating type of an end of a range, or float if it has none.
template <class A>
using EndType = std::conditional_t<std::is_floating_point_v<ElementOf<A>>, ElementOf<A>, float>;

struct NoEndpoint {};

}  // namespace detail

/// From `start` up to, and not including, `stop`.
template <class T = void, Element Start, Element Stop, Element Step = int>
constexpr auto arange(Start start, Stop stop, Step step = 1) {
  using Number = detail::RangeArithmetic<std::common_type_t<Start, Stop, Step>>;
  const auto first = static_cast<Number>(start);
  const auto stride = static_cast<Number>(step);
  using Result = detail::RangeType<T, Start, Stop, Step>;
  using Spacing = detail::RangeArithmetic<std::common_type_t<Result, Number>>;
  return detail::Composite<"arange", detail::Arange<Result>>{}(
      detail::outline(detail::range_length(first, static_cast<Number>(stop), stride)),
      detail::scalar_as<Spacing>(first), detail::scalar_as<Spacing>(stride));
}

/// From 0, in steps of 1. `stop` is a number, or comes from `extent_of`.
template <class T = void, class Stop>
  requires Element<Stop> || detail::FollowedExtent<Stop>
constexpr auto arange(const Stop& stop) {
  using Number = std::conditional_t<Element<Stop>, Stop, Index>;
  constexpr detail::Composite<"arange", detail::Counted<detail::RangeType<T, Number>>> composite;
  if constexpr (Element<Stop>) {
    using Wide = detail::RangeArithmetic<Stop>;
    return composite(detail::outline(detail::range_length<Wide>(0, static_cast<Wide>(stop), 1)));
  } else {
    return composite(detail::outline(stop));
  }
}

/// Leaves `stop` out of a `linspace`.
inline constexpr detail::NoEndpoint no_endpoint;

/// `count` numbers from `start` to `stop`, which may be formulas of rank 0. Unless `T` is given, they
/// have the type of such a formula, or else are doubles if either end is one, and otherwise floats.
template <class T = void, detail::Operand Start, detail::Operand Stop, detail::ExtentArgument Count,
          std::same_as<detail::NoEndpoint>... Options>
constexpr auto linspace(Start&& start, Stop&& stop, const Count& count, Options... /*options*/) {
  using Result = std::conditional_t<detail::Scalar<Start> && detail::Scalar<Stop>,
                                    detail::RangeType<T, detail::EndType<Start>, detail::EndType<Stop>>, T>;
  return detail::Composite<"linspace",
                           detail::Linspace<Result, sizeof...(Options) == 0, !detail::Scalar<Start>>>{}(
      detail::outline(count), detail::scalar_as<double>(std::forward<Start>(start)),
      detail::scalar_as<double>(std::forward<Stop>(stop)));
}

}  // namespace weft
