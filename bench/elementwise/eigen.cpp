#include <numbers>

#include <Eigen/Core>
#include <unsupported/Eigen/SpecialFunctions>

#include "kernels.hpp"

namespace bench {
namespace {

constexpr Real half = 0.5;
constexpr Real root_half = std::numbers::sqrt2_v<Real> / 2;

using Array = Eigen::Array<Real, Eigen::Dynamic, 1>;
using Operand = Eigen::Map<const Array, Eigen::Aligned64>;

template <class Formula>
void run(const Real* x, const Real* y, Real* out) {
  Eigen::Map<Array, Eigen::Aligned64>(out, length) = Formula{}(Operand(x, length), Operand(y, length));
}

}  // namespace

#define KERNEL(name, formula) \
  {#name, run<decltype([](const Operand& x, [[maybe_unused]] const Operand& y) { return formula; })>}

Kernels eigen_kernels() {
  return {
      KERNEL(tan, x.tan()),
      KERNEL(asin, x.asin()),
      KERNEL(acos, x.acos()),
      KERNEL(atan, x.atan()),
      KERNEL(sinh, x.sinh()),
      KERNEL(cosh, x.cosh()),
      KERNEL(tanh, x.tanh()),
      KERNEL(asinh, x.asinh()),
      KERNEL(acosh, x.acosh()),
      KERNEL(atanh, x.atanh()),
      KERNEL(exp2, x.exp2()),
      KERNEL(log2, x.log2()),
      KERNEL(log10, x.log10()),
      KERNEL(cbrt, x.cbrt()),
      KERNEL(erfc, x.erfc()),
      KERNEL(erfinv, (half * x + half).ndtri() * root_half),
      KERNEL(lgamma, x.lgamma()),
      KERNEL(digamma, x.digamma()),
      KERNEL(ndtr, half * (-root_half * x).erfc()),
      KERNEL(log_ndtr, (half * (-root_half * x).erfc()).log()),
      KERNEL(ndtri, x.ndtri()),
      KERNEL(logaddexp, x.max(y) + (-(x - y).abs()).exp().log1p()),
      KERNEL(xlogy, (x == 0).select(Real{0}, x * y.log())),
      KERNEL(trunc, x.trunc()),
      KERNEL(isinf, x.isInf().select(y, x)),
      KERNEL(isfinite, x.isFinite().select(x, y)),
      KERNEL(silu, x * x.logistic()),
      KERNEL(elu, (x > 0).select(x, x.expm1())),
      KERNEL(leaky_relu, (x > 0).select(x, Real(0.01) * x)),
  };
}

}  // namespace bench
