#pragma once

#include <cmath>
#include <limits>
#include <numbers>

// Functions in long double, to measure weft's against. Those that the C library lacks are built on ones it
// has.
namespace measure {

// Through a pointer, so that -ffast-math cannot put an x87 instruction in the library's place.
inline long double libm(long double (*function)(long double), long double x) {
  const volatile auto hidden = function;
  return hidden(x);
}
inline long double libm(long double (*function)(long double, long double), long double x, long double y) {
  const volatile auto hidden = function;
  return hidden(x, y);
}

namespace exact {

using Real = long double;

inline constexpr Real pi = std::numbers::pi_v<Real>;
inline constexpr Real sqrt2 = std::numbers::sqrt2_v<Real>;

inline Real unbounded() { return -libm(::logl, 0); }
inline Real not_a_number() { return libm(::sqrtl, -1); }

inline Real silu(Real x) { return x < -2000 ? libm(::copysignl, 0, x) : x / (1 + libm(::expl, -x)); }

/// The square is exact in two parts, for an x that has no more digits than a double.
inline Real normal_density(Real x) {
  if (std::abs(x) > 200) return 0;
  const volatile Real high = static_cast<float>(x), low = x - high;
  const volatile Real leading = libm(::expl, -high * high / 2);
  return leading * libm(::expl, -low * (x + high) / 2) / libm(::sqrtl, 2 * pi);
}

/// The density over ndtr(-s), by Laplace's continued fraction, for s >= 4.
inline Real hazard(Real s) {
  Real fraction = s;
  for (int k = 70; k > 0; --k) fraction = s + k / fraction;
  return fraction;
}

inline Real ndtr(Real x) { return x < -4 ? normal_density(x) / hazard(-x) : libm(::erfcl, -x / sqrt2) / 2; }

inline Real log_ndtr(Real x) {
  if (x < -4) return -x * x / 2 - libm(::logl, hazard(-x) * libm(::sqrtl, 2 * pi));
  return x > 0 ? libm(::log1pl, libm(::copysignl, ndtr(-x), -1)) : libm(::logl, ndtr(x));
}

inline Real log_ndtr_slope(Real x) { return x < -4 ? hazard(-x) : normal_density(x) / ndtr(x); }

/// The y with erf(y) = a and erfc(y) = c, by Newton's method on whichever of the two is smaller.
inline Real inverse_of_erf(Real a, Real c) {
  if (!(c > 0)) return c == 0 ? unbounded() : not_a_number();
  Real y = a < c ? a : libm(::sqrtl, -libm(::logl, c));
  for (int step = 0; step < 7; ++step) {
    const Real slope = 2 * std::numbers::inv_sqrtpi_v<Real> * libm(::expl, -y * y), tail = libm(::erfcl, y);
    y += (a < c ? a - libm(::erfl, y) : libm(::logl, tail / c) * tail) / slope;
  }
  return y;
}

inline Real erfinv(Real x) { return libm(::copysignl, inverse_of_erf(std::abs(x), 1 - std::abs(x)), x); }

inline Real ndtri(Real p) {
  return libm(::copysignl, sqrt2 * inverse_of_erf(std::abs(2 * p - 1), 2 * (p < 0.5 ? p : 1 - p)), p - 0.5);
}

/// digamma, or its first or second derivative.
inline Real polygamma(int order, Real x) {
  if (x < 0) {
    const volatile Real fraction = x - libm(::roundl, x);
    if (fraction == 0 && order == 0) return not_a_number();
    const Real cot = std::abs(fraction) == 0.5 ? 0 : pi / libm(::tanl, pi * fraction),
               pole = pi * pi + cot * cot;
    const Real mirrored = polygamma(order, 1 - x);
    return order == 0 ? mirrored - cot : order == 1 ? pole - mirrored : mirrored - 2 * cot * pole;
  }
  // Near its zero, digamma is the sum over k of 1 / (root + k) - 1 / (x + k), which has x - root as a factor.
  constexpr Real root = 0x1.762d86356be3fp+0L, root_low = 9.549995429965697715e-17L;
  constexpr Real bernoulli[]{1.0L / 6, -1.0L / 30, 1.0L / 42, -1.0L / 30, 5.0L / 66, -691.0L / 2730};
  constexpr int steps = 32;
  const Real y = x + steps;
  if (order == 0 && std::abs(x - root) < 1) {
    const volatile Real rough = x - root;
    const Real offset = rough - root_low, r = root + steps;
    Real sum = 1 / (2 * y * r), y_power = 1, divided = 0;
    for (int k = 0; k < steps; ++k) sum += 1 / ((x + k) * (root + k));
    for (int k = 1; k <= 12; ++k) {  // `divided` is (r^-k - y^-k) / (y - r)
      divided = divided / r + (y_power /= y) / r;
      if (k % 2 == 0) sum += bernoulli[k / 2 - 1] / k * divided;
    }
    return offset * sum + libm(::log1pl, offset / r);
  }
  const Real z = 1 / (y * y);
  Real series = 0, sum = 0;
  for (int k = 6; k > 0; --k)
    series = (series + bernoulli[k - 1] * (order == 0 ? 0.5L / k : order == 1 ? 1 : 2 * k + 1)) * z;
  for (int k = steps - 1; k >= 0; --k) {
    const Real base = k == 0 ? x : x + k;  // keeps -0
    sum += 1 / (order == 0 ? base : order == 1 ? base * base : base * base * base);
  }
  if (order == 0) return libm(::logl, y) - 0.5L / y - series - sum;
  return order == 1 ? sum + (1 + 0.5L / y + series) / y : -2 * sum - (1 + 1 / y + series) * z;
}

}  // namespace exact
}  // namespace measure
