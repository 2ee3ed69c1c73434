#pragma once

#include <numbers>

#include <weft/interchange/onnx/export/functions.hpp>

// The normal distribution and the gamma function, from series and continued fractions.
namespace weft::detail::onnx_export {

inline constexpr double log_root_two_pi = 0.9189385332046728;

inline Term log_density(const Term& x) { return x * x * -0.5 - log_root_two_pi; }

/// Beyond this distance from 0, `far_slope` has all its digits.
inline double tail_start(const Term& x) { return is_single(x) ? 2 : 3; }

/// The density over the tail's weight, at a distance from 0, by Laplace's continued fraction.
WEFT_SHARED inline Term far_slope(const Term& distance) {
  const Index levels = is_single(distance) ? 20 : 56;
  return repeat(size_like(distance, levels), {distance}, [&](const Term& done, const Terms& fraction) {
    return Turn{{distance + cast(levels - done, distance.dtype) / fraction[0]}};
  })[0];
}

/// `ndtr(x) - 1/2`, short of the tails. For doubles, the density times x + x^3 / 3 + x^5 / (3 * 5) + ...
WEFT_SHARED inline Term central_weight(const Term& x) {
  if (is_single(x)) return 0.5 * elementwise("Erf", {x * (std::numbers::sqrt2 / 2)});
  constexpr Index terms = 36;
  const Term series = repeat(size_like(x, terms), {x}, [&](const Term& done, const Terms& rest) {
    return Turn{{x + x * x * rest[0] / cast(2 * (terms - done) + 1, x.dtype)}};
  })[0];
  return exp(log_density(x)) * series;
}

/// `ndtr(-abs(x))`
WEFT_SHARED inline Term tail_weight(const Term& x) {
  const Term distance = abs(x);
  return where(distance > tail_start(x), exp(log_density(x)) / far_slope(distance),
               0.5 - central_weight(distance));
}

inline Term ndtr(const Term& x) {
  const Term tail = tail_weight(x);
  return where(x < 0, tail, 1 - tail);
}

WEFT_SHARED inline Term erf(const Term& x) {
  const Term z = x * std::numbers::sqrt2;
  return where(abs(z) > tail_start(x), sign(x) * (1 - 2 * tail_weight(z)), 2 * central_weight(z));
}

inline Term gelu(const Term& x) { return maximum(x, -40) * ndtr(x); }

WEFT_SHARED inline Term log_ndtr(const Term& x) {
  const Term tail = tail_weight(x);
  return where(x < -tail_start(x), log_density(x) - log(far_slope(abs(x))),
               where(x < 0, log(tail), log1p(-tail)));
}

WEFT_SHARED inline Term log_ndtr_slope(const Term& x) {
  return where(x < -tail_start(x), far_slope(abs(x)), exp(log_density(x)) / ndtr(x));
}

/// The distance from 0 that has the weight `tail` beyond it and `central` within it, by Newton's method on
/// `log_ndtr`. Near 0 only `central` has the digits, so it takes the last step there.
WEFT_SHARED inline Term quantile_distance(const Term& tail, const Term& central) {
  const Term start = -sqrt(-2 * log(2 * tail));
  const Term found = -repeat(size_like(tail, 7), {start}, [&](const Term& /*done*/, const Terms& z) {
    return Turn{{z[0] - (log_ndtr(z[0]) - log(tail)) / log_ndtr_slope(z[0])}};
  })[0];
  const Term guess = where(central < 1e-4, central * std::exp(log_root_two_pi), found);
  const Term refined = guess - (central_weight(guess) - central) / exp(log_density(guess));
  return where(central < 0.25, refined, where(equal(tail, 0), -start, found));
}

/// The derivative of `lgamma` of an order from 0 to 3, for x >= 0: Stirling's series at `x + 10`, less what
/// the ten steps there add.
WEFT_SHARED inline Term positive_lgamma(int order, const Term& x) {
  constexpr int steps = 10;
  constexpr double bernoulli[]{1.0 / 6, -1.0 / 30, 1.0 / 42, -1.0 / 30, 5.0 / 66, -691.0 / 2730, 7.0 / 6};
  const Term r = 1 / (x + steps);
  Term series = number_like(x, 0);
  for (int k = 7; k > 0; --k) {
    const double factors[]{1.0 / (2 * k * (2 * k - 1)), -1.0 / (2 * k), 1, -(2.0 * k + 1)};
    series = series * (r * r) + bernoulli[k - 1] * factors[order];
  }
  const Term passed = unsqueeze(x, {-1}) + cast(count_to(size_like(x, steps)), x.dtype);
  const auto total = [](const Term& terms) { return reduce("ReduceSum", terms, {-1}, false); };
  switch (order) {
    case 0:
      return (x + (steps - 0.5)) * (-log(r) - 1) + (log_root_two_pi - 0.5) + series * r - total(log(passed));
    case 1: return (series * r - 0.5) * r - log(r) - total(1 / passed);
    case 2: return ((series * r + 0.5) * r + 1) * r + total(1 / (passed * passed));
    default: return ((series * r - 1) * r - 1) * r * r - total(2 / (passed * passed * passed));
  }
}

/// In doubles, and below 0 by reflection.
template <int Order>
Term write_lgamma(const Writer& w) {
  using std::numbers::pi;
  const Term x = cast(w.in[0], DType::float64);
  const Term direct = positive_lgamma(Order, where(x < 0, 1 - x, x));
  const Term angle = pi * (x - elementwise("Round", {x}));
  const Term pole = pi / sin(angle);
  const Term reflected = Order == 0   ? log(abs(pole)) - direct
                         : Order == 1 ? direct - pole * cos(angle)
                         : Order == 2 ? pole * pole - direct
                                      : direct - 2 * pole * pole * pole * cos(angle);
  const Term result = where(x < 0, reflected, direct);
  return cast(Order == 0 ? where(is_inf(x), abs(x), result) : result, w.node.dtype);
}

WEFT_SHARED inline void add_special_function_exporters(Exporters& table) {
  using std::numbers::sqrt2;
  table.add("Erf", write_by_precision<erf>);
  table.add("Gelu", write_by_precision<gelu>);
  table.add("Erfc", [](const Writer& w) { return 2 * ndtr(w.in[0] * -sqrt2); });
  table.add("Ndtr", [](const Writer& w) { return ndtr(w.in[0]); });
  table.add("LogNdtr", [](const Writer& w) { return log_ndtr(w.in[0]); });
  table.add("LogNdtrSlope", [](const Writer& w) { return log_ndtr_slope(w.in[0]); });
  table.add("Ndtri", [](const Writer& w) {
    const Term& p = w.in[0];
    return negated_where(p < 0.5, quantile_distance(minimum(p, 1 - p), abs(p - 0.5)));
  });
  table.add("Erfinv", [](const Writer& w) {
    const Term size = abs(w.in[0]);
    return sign(w.in[0]) * quantile_distance((1 - size) / 2, size / 2) / sqrt2;
  });
  table.add("Lgamma", write_lgamma<0>);
  table.add("Digamma", write_lgamma<1>);
  table.add("Trigamma", write_lgamma<2>);
  table.add("Tetragamma", write_lgamma<3>);
}

}  // namespace weft::detail::onnx_export
