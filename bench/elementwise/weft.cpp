#include <span>

#include <weft/eval.hpp>

#include "kernels.hpp"

namespace bench {
namespace {

template <class Formula>
void run(const Real* x, const Real* y, Real* out) {
  std::span results(out, length);
  weft::assign(results,
               Formula{}(weft::input<"x">(std::span(x, length)), weft::input<"y">(std::span(y, length))));
}

}  // namespace

#define KERNEL(name, formula) {#name, run<decltype([](auto x, [[maybe_unused]] auto y) { return formula; })>}

Kernels weft_kernels() {
  return {
      KERNEL(tan, tan(x)),
      KERNEL(asin, asin(x)),
      KERNEL(acos, acos(x)),
      KERNEL(atan, atan(x)),
      KERNEL(sinh, sinh(x)),
      KERNEL(cosh, cosh(x)),
      KERNEL(tanh, tanh(x)),
      KERNEL(asinh, asinh(x)),
      KERNEL(acosh, acosh(x)),
      KERNEL(atanh, atanh(x)),
      KERNEL(exp2, exp2(x)),
      KERNEL(log2, log2(x)),
      KERNEL(log10, log10(x)),
      KERNEL(cbrt, cbrt(x)),
      KERNEL(erfc, erfc(x)),
      KERNEL(erfinv, erfinv(x)),
      KERNEL(lgamma, lgamma(x)),
      KERNEL(digamma, digamma(x)),
      KERNEL(ndtr, ndtr(x)),
      KERNEL(log_ndtr, log_ndtr(x)),
      KERNEL(ndtri, ndtri(x)),
      KERNEL(hypot, hypot(x, y)),
      KERNEL(logaddexp, logaddexp(x, y)),
      KERNEL(xlogy, xlogy(x, y)),
      KERNEL(fmod, fmod(x, y)),
      KERNEL(remainder, remainder(x, y)),
      KERNEL(floor_divide, floor_divide(x, y)),
      KERNEL(trunc, trunc(x)),
      KERNEL(copysign, copysign(x, y)),
      KERNEL(nextafter, nextafter(x, y)),
      KERNEL(signbit, where(signbit(x), y, x)),
      KERNEL(isinf, where(isinf(x), y, x)),
      KERNEL(isfinite, where(isfinite(x), x, y)),
      KERNEL(isclose, where(isclose(x, y), y, x)),
      KERNEL(bitwise_and, weft::cast<Real>(weft::cast<int>(x) & weft::cast<int>(y))),
      KERNEL(left_shift, weft::cast<Real>(weft::cast<int>(x) << weft::cast<int>(y))),
      KERNEL(integer_remainder, weft::cast<Real>(weft::cast<int>(x * 100) % weft::cast<int>(y))),
      KERNEL(silu, silu(x)),
      KERNEL(elu, elu(x)),
      KERNEL(leaky_relu, leaky_relu(x)),
  };
}

}  // namespace bench
