#pragma once

#include <array>
#include <vector>

#include <weft/eval/inspect.hpp>
#include <weft/ops/index/scatter.hpp>
#include <weft/ops/reduce/statistics.hpp>
#include <weft/ops/shape/repeat.hpp>
#include <weft/ops/shape/stretch.hpp>

// Functions whose result's size depends on the elements of an operand. That operand is evaluated at once.
// Those that go on to pick from `x` give an expression, which can be differentiated.
namespace weft {
namespace detail::inline WEFT_ISA {

/// A vector of indices. It depends on a type so that only a program that calls these functions compiles it.
template <class Dependent>
using IndexVector = xt::xtensor<std::conditional_t<true, Index, Dependent>, 1>;

/// An operand whose elements are needed now, as an expression.
template <class X>
auto needed_now(X&& x) {
  static_assert(
      !Handle<X>,
      "weft: a size that depends on the data cannot be in a Graph or a fused function; keep the shape "
      "and use weft::where, or give the length");
  if constexpr (Handle<X>) {
    return StandIn<>{};
  } else if constexpr (decltype(to_expression(std::forward<X>(x)).node)::facts.reads_device) {
    report_host_only<!Handle<X>>();
    return StandIn<>{};
  } else {
    return to_expression(std::forward<X>(x));
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// The row-major positions of the elements that are not 0.
template <detail::ArrayOperand X>
detail::IndexVector<X> flatnonzero(X&& x) {
  const auto mask = weft::eval(weft::cast<bool>(detail::needed_now(std::forward<X>(x))));
  auto found = detail::IndexVector<X>::from_shape({static_cast<std::size_t>(weft::eval(weft::sum(mask))())});
  const bool* is_set = mask.data();
  // Each position is written, and kept if it counts, since a branch would be mispredicted.
  for (Index *next = found.data(), *end = next + found.size(), at = 0; next != end; next += is_set[at++])
    *next = at;
  return found;
}

/// For each axis, the indices of the elements that are not 0: a `std::array` of vectors, or a `std::vector`
/// of them if the rank is dynamic.
template <detail::ArrayOperand X>
auto nonzero(X&& x) {
  const auto formula = detail::needed_now(std::forward<X>(x));
  const Shape extents = weft::shape(formula);
  constexpr int rank = detail::rank_of_node<decltype(formula.node)>();
  using Indices = detail::IndexVector<X>;
  std::conditional_t<rank == dynamic, std::vector<Indices>,
                     std::array<Indices, std::size_t{detail::greater(rank, 0)}>>
      by_axis;
  if constexpr (rank == dynamic) by_axis.resize(static_cast<std::size_t>(extents.size()));
  if (extents.empty()) detail::fail<ShapeError>("nonzero: a scalar has no axes");
  by_axis[0] = weft::flatnonzero(formula);
  for (std::size_t axis = by_axis.size() - 1; axis > 0; --axis) {
    const Index extent = extents[static_cast<int>(axis)];
    by_axis[axis] = by_axis[0];
    for (Index& index : by_axis[axis]) index %= extent;
    for (Index& rest : by_axis[0]) rest /= extent;
  }
  return by_axis;
}

/// The slices along an axis for which a vector is true: NumPy's `x[mask]`.
template <detail::ArrayOperand Mask, detail::ArrayOperand X,
          detail::AxesArgument Axes = detail::StaticAxes<0>>
auto compress(Mask&& mask, X&& x, const Axes& along = {}) {
  const auto chosen = detail::needed_now(std::forward<Mask>(mask));
  const auto whole = detail::needed_now(std::forward<X>(x));
  const Shape have = weft::shape(chosen), extents = weft::shape(whole);
  const int axis = along.value().only("compress", extents.size());
  if (have != Shape{extents[axis]})
    detail::fail<ShapeError>("compress: a mask of shape ", have, " does not fit axis ", axis, " of shape ",
                             extents);
  return weft::gather(whole, weft::flatnonzero(chosen), along);
}

/// The elements for which a mask of the same shape is true, as one vector.
template <detail::ArrayOperand Mask, detail::ArrayOperand X>
auto extract(Mask&& mask, X&& x) {
  const auto chosen = detail::needed_now(std::forward<Mask>(mask));
  const auto whole = detail::needed_now(std::forward<X>(x));
  if (const Shape have = weft::shape(chosen), wanted = weft::shape(whole); have != wanted)
    detail::fail<ShapeError>("extract: a mask of shape ", have, " does not fit shape ", wanted);
  return weft::gather(weft::ravel(whole), weft::flatnonzero(chosen));
}

/// Each slice along an axis, as many times in a row as a vector says.
template <detail::ArrayOperand X, detail::ArrayOperand Counts, detail::AxesArgument Axes>
auto repeat(X&& x, Counts&& counts, const Axes& along) {
  detail::report<detail::is_integer(dtype_of<detail::ElementOf<Counts>>)
                     ? detail::Mistake::none
                     : detail::Mistake::index_not_integer>();
  const auto whole = detail::needed_now(std::forward<X>(x));
  const Shape extents = weft::shape(whole);
  const Index length = extents[along.value().only("repeat", extents.size())];
  const auto each = weft::eval(
      weft::broadcast_to(weft::cast<Index>(detail::needed_now(std::forward<Counts>(counts))), {length}));
  std::vector<Index> indices;
  for (Index index = 0; const Index count : each) {
    if (count < 0) detail::fail<ValueError>("repeat: the count ", count, " is negative");
    indices.insert(indices.end(), static_cast<std::size_t>(count), index++);
  }
  return weft::gather(whole, std::move(indices), along);
}

template <detail::ArrayOperand X, detail::ArrayOperand Counts>
auto repeat(X&& x, Counts&& counts) {
  return weft::repeat(weft::ravel(std::forward<X>(x)), std::forward<Counts>(counts), axis<0>);
}

/// Up to the greatest label.
template <detail::ArrayOperand Labels, detail::ArrayOperand... Weights>
  requires(sizeof...(Weights) <= 1)
auto bincount(Labels&& labels, Weights&&... weights) {
  auto given = weft::eval(detail::needed_now(std::forward<Labels>(labels)));
  const Index greatest = given.size() == 0 ? -1 : static_cast<Index>(weft::eval((weft::max)(given))());
  const Index length = given.size() == 0 ? 0 : std::clamp<Index>(greatest, 0, Index{1} << 62) + 1;
  return weft::bincount(std::move(given), length, std::forward<Weights>(weights)...);
}

}  // namespace WEFT_ISA
}  // namespace weft
