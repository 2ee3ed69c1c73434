#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels.hpp"

namespace bench {
namespace {

constexpr Real half = 0.5;
constexpr Real root_half = std::numbers::sqrt2_v<Real> / 2;

Real floored_remainder(Real x, Real y) {
  const Real rest = std::fmod(x, y);
  return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

template <class Formula>
void run(const Real* x, const Real* y, Real* out) {
  for (Index i = 0; i < length; ++i) out[i] = Formula{}(x[i], y[i]);
}

}  // namespace

#define KERNEL(name, formula) {#name, run<decltype([](Real x, [[maybe_unused]] Real y) { return formula; })>}

Kernels libm_kernels() {
  return {
      KERNEL(tan, std::tan(x)),
      KERNEL(asin, std::asin(x)),
      KERNEL(acos, std::acos(x)),
      KERNEL(atan, std::atan(x)),
      KERNEL(sinh, std::sinh(x)),
      KERNEL(cosh, std::cosh(x)),
      KERNEL(tanh, std::tanh(x)),
      KERNEL(asinh, std::asinh(x)),
      KERNEL(acosh, std::acosh(x)),
      KERNEL(atanh, std::atanh(x)),
      KERNEL(exp2, std::exp2(x)),
      KERNEL(log2, std::log2(x)),
      KERNEL(log10, std::log10(x)),
      KERNEL(cbrt, std::cbrt(x)),
      KERNEL(erfc, std::erfc(x)),
      KERNEL(lgamma, std::lgamma(x)),
      KERNEL(ndtr, half * std::erfc(-root_half * x)),
      KERNEL(log_ndtr, std::log(half * std::erfc(-root_half * x))),
      KERNEL(hypot, std::hypot(x, y)),
      KERNEL(logaddexp, std::max(x, y) + std::log1p(std::exp(-std::abs(x - y)))),
      KERNEL(xlogy, x == 0 ? 0 : x * std::log(y)),
      KERNEL(fmod, std::fmod(x, y)),
      KERNEL(remainder, floored_remainder(x, y)),
      KERNEL(floor_divide, std::round((x - floored_remainder(x, y)) / y)),
      KERNEL(trunc, std::trunc(x)),
      KERNEL(copysign, std::copysign(x, y)),
      KERNEL(nextafter, std::nextafter(x, y)),
      KERNEL(signbit, std::signbit(x) ? y : x),
      KERNEL(isinf, std::isinf(x) ? y : x),
      KERNEL(isfinite, std::isfinite(x) ? x : y),
      KERNEL(isclose, x == y || (std::abs(x - y) <= Real(1e-8) + Real(1e-5) * std::abs(y) && std::isfinite(y))
                          ? y
                          : x),
      KERNEL(bitwise_and, static_cast<Real>(static_cast<int>(x) & static_cast<int>(y))),
      KERNEL(left_shift, static_cast<Real>(static_cast<int>(x) << static_cast<int>(y))),
      KERNEL(integer_remainder, static_cast<Real>(static_cast<int>(x * 100) % static_cast<int>(y))),
      KERNEL(silu, x / (1 + std::exp(-x))),
      KERNEL(elu, x > 0 ? x : std::expm1(x)),
      KERNEL(leaky_relu, x > 0 ? x : Real(0.01) * x),
  };
}

}  // namespace bench
