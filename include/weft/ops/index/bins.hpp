#pragma once

#include <weft/core/floats.hpp>
#include <weft/ops/elementwise/floating_point.hpp>
#include <weft/ops/index/scatter.hpp>
#include <weft/ops/index/sort.hpp>
#include <weft/ops/shape/diff.hpp>

// Functions of the interval that each element falls into.
namespace weft {
namespace detail {

/// The counts of the labels from 1 on. Label 0 stands for "in no bin".
constexpr auto count_bins(auto labels, auto edges) {
  return apply_with<Trim<true>>(axis<0>, Bincount{}(labels, edges, typed_like(weft::cast<Index>(labels), 1)));
}

struct HistogramByEdges {
  constexpr auto operator()(auto x, auto given) const {
    const auto values = weft::cast<double>(x);
    const auto edges = weft::cast<double>(given);
    const auto last = count_along<Index>(edges, AllAxes{}) - 1;
    const auto bin = minimum(place_among<Side::right>(edges, values), last);
    return count_bins(where(values <= apply_with<Gather>(axis<0>, edges, last), bin, 0), edges);
  }
};

/// The bin that a division gives may be off by one, so it is held against the edges that `linspace` gives.
struct EvenHistogram {
  constexpr auto operator()(auto given, auto like_edges, auto first, auto last) const {
    const auto x = as_floating(given);
    const auto margin = weft::cast<double>(weft::cast<double>(first) == weft::cast<double>(last)) * 0.5;
    const auto low = weft::cast<double>(first) - margin;
    const auto high = weft::cast<double>(last) + margin;
    const auto bins = count_along<double>(like_edges, AllAxes{}) - 1;
    const auto edge = [&](auto number) { return typed_like(x, spaced(low, number, (high - low) / bins)); };
    const auto guess = clip(floor((weft::cast<double>(x) - low) * (bins / (high - low))), 0, bins - 1);
    const auto bin =
        where(x < edge(guess), guess, where(x < edge(guess + 1), guess + 1, minimum(guess + 2, bins)));
    const auto is_inside = x >= typed_like(x, low) && x <= typed_like(x, high);
    return count_bins(weft::cast<std::int32_t>(where(is_inside, bin, 0)), like_edges);
  }
};

struct HistogramOfAll {
  constexpr auto operator()(auto x, auto like_edges) const {
    const auto is_finite = isfinite(as_floating(x));
    const auto low = (weft::min)(where(is_finite, as_floating(x), infinity));
    return EvenHistogram{}(x, like_edges, low, (weft::max)(where(is_finite, as_floating(x), -infinity)));
  }
};

constexpr auto outline_of_edges(std::integral auto bins) {
  if (bins < 1 || bins >= Index{1} << 30) fail<ValueError>("histogram: cannot have ", bins, " bins");
  return outline(bins + 1);
}

struct Interp {
  constexpr auto operator()(auto given_x, auto given_knots, auto given_values) const {
    const auto x = as_floating(given_x);
    const auto knots = as_floating(given_knots);
    const auto values = weft::apply<BroadcastTo>(as_floating(given_values), knots);
    const auto after = place_among<Side::right>(knots, x);
    const auto left = maximum(after - 1, 0);
    const auto right = minimum(after, count_along<Index>(knots, AllAxes{}) - 1);
    const auto start = gather(knots, left);
    const auto base = gather(values, left);
    const auto top = gather(values, right);
    const auto line = (top - base) / (gather(knots, right) - start) * (x - start) + base;
    // Beside an infinite value the line is NaN, where the sum of the two values is what it tends to.
    const auto between = where(isnan(line), where(x == start, base, base + top), line);
    return where(left == right, where(isnan(x), x, base), between);
  }
};

}  // namespace detail

// A histogram gives int64 counts of all the elements of `x`. A bin holds its lower edge, and the last one its
// upper edge too. NaN and elements in no bin are left out.

/// Between the elements of a vector that rises.
template <detail::ArrayOperand X, detail::ArrayOperand Edges>
constexpr auto histogram(X&& x, Edges&& edges) {
  return detail::Composite<"histogram", detail::HistogramByEdges>{}(std::forward<X>(x),
                                                                    std::forward<Edges>(edges));
}

/// Between the elements of `linspace(low, high, bins + 1)`.
template <detail::ArrayOperand X, detail::Operand Low, detail::Operand High>
constexpr auto histogram(X&& x, detail::Integer bins, Low&& low, High&& high) {
  if constexpr (Element<std::remove_cvref_t<Low>> && Element<std::remove_cvref_t<High>>) {
    const double width = static_cast<double>(high) - static_cast<double>(low);
    if (!(width >= 0 && width <= (std::numeric_limits<double>::max)()))
      detail::fail<ValueError>("histogram: ", +low, " to ", +high, " is not a finite range that rises");
  }
  return detail::Composite<"histogram", detail::EvenHistogram>{}(
      std::forward<X>(x), detail::outline_of_edges(bins.value),
      detail::scalar_as<double>(std::forward<Low>(low)), detail::scalar_as<double>(std::forward<High>(high)));
}

/// The same from the least finite element to the greatest.
template <detail::ArrayOperand X>
constexpr auto histogram(X&& x, detail::Integer bins) {
  return detail::Composite<"histogram", detail::HistogramOfAll>{}(std::forward<X>(x),
                                                                  detail::outline_of_edges(bins.value));
}

/// The function that joins the points (`knots`, `values`) by straight lines, and is level beyond them.
/// `knots` is a vector that rises. At a knot, the slope is that to its right.
template <detail::Operand X, detail::ArrayOperand Knots, detail::ArrayOperand Values>
constexpr auto interp(X&& x, Knots&& knots, Values&& values) {
  return detail::Composite<"interp", detail::Interp>{}(std::forward<X>(x), std::forward<Knots>(knots),
                                                       std::forward<Values>(values));
}

}  // namespace weft
