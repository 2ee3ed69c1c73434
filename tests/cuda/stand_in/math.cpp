// The functions of CUDA's that libm lacks or defines less tightly, computed in long double.

#include <cmath>
#include <limits>
#include <numbers>

namespace stand_in::math {
namespace {

using Real = long double;

constexpr Real pi = std::numbers::pi_v<Real>;
constexpr Real sqrt2 = std::numbers::sqrt2_v<Real>;
constexpr Real inv_sqrtpi = std::numbers::inv_sqrtpi_v<Real>;
constexpr Real infinity = std::numeric_limits<Real>::infinity();
constexpr Real not_a_number = std::numeric_limits<Real>::quiet_NaN();

Real rsqrt(Real x) { return 1 / std::sqrt(x); }

Real erfcx(Real x) {
  if (x < -30) return infinity;
  const Real square = x * x;
  if (x < 30) return std::exp(square) * (1 + std::fma(x, x, -square)) * std::erfc(x);
  Real series = 1;
  for (int odd = 21; odd > 0; odd -= 2) series = 1 - series * odd / (2 * square);
  return series * inv_sqrtpi / x;
}

/// Newton's method, where `step(x)` is the function over its slope.
template <class Step>
Real solve(Real x, Step step) {
  for (int round = 0; round < 50; ++round) {
    const Real change = step(x);
    x -= change;
    if (std::fabs(change) <= 1e-12L * std::fabs(x)) break;
  }
  return x;
}

/// The inverse of erfc, for `tail` up to a half.
Real erfcinv(Real tail) {
  if (!(tail > 0)) return tail == 0 ? infinity : not_a_number;
  return solve(std::sqrt(-std::log(tail)), [&](Real x) {
    const Real value = std::erfc(x);
    return std::log(tail / value) * value * std::exp(x * x) / (2 * inv_sqrtpi);
  });
}

Real erfinv(Real y) {
  if (y == 0) return y;
  if (!(std::fabs(y) <= 0.5L)) return std::copysign(erfcinv(1 - std::fabs(y)), y);
  return solve(y, [&](Real x) { return (std::erf(x) - y) * std::exp(x * x) / (2 * inv_sqrtpi); });
}

Real normcdf(Real x) { return std::erfc(-x / sqrt2) / 2; }

Real normcdfinv(Real p) { return sqrt2 * (p < 0.25L ? -erfcinv(2 * p) : erfinv(2 * p - 1)); }

Real sinpi(Real x) {
  Real turn = std::remainder(x, Real{2});
  if (std::fabs(turn) > 0.5L) turn = std::copysign(Real{1}, turn) - turn;
  return turn == 0 ? std::copysign(Real{0}, x) : std::sin(pi * turn);
}

Real cospi(Real x) { return std::sin(pi * (0.5L - std::fabs(std::remainder(x, Real{2})))); }

// A GPU orders -0 before +0.
template <class T>
T larger(T a, T b) {
  return std::isnan(a) || a < b || (a == b && std::signbit(a)) ? b : a;
}

template <class T>
T smaller(T a, T b) {
  return std::isnan(a) || b < a || (a == b && std::signbit(b)) ? b : a;
}

}  // namespace

#define STAND_IN_EXPORT(name)                                               \
  double stand_in_##name(double x) { return static_cast<double>(name(x)); } \
  float stand_in_##name##f(float x) { return static_cast<float>(name(x)); }

extern "C" {
STAND_IN_EXPORT(rsqrt)
STAND_IN_EXPORT(erfcx)
STAND_IN_EXPORT(erfinv)
STAND_IN_EXPORT(normcdf)
STAND_IN_EXPORT(normcdfinv)
STAND_IN_EXPORT(sinpi)
STAND_IN_EXPORT(cospi)

double stand_in_fmax(double a, double b) { return larger(a, b); }
float stand_in_fmaxf(float a, float b) { return larger(a, b); }
double stand_in_fmin(double a, double b) { return smaller(a, b); }
float stand_in_fminf(float a, float b) { return smaller(a, b); }
}

}  // namespace stand_in::math
