#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <type_traits>

#include "cpu/simd/references.hpp"
#include "ops/table/row.hpp"

namespace op_table {

#define UNARY(formula, meaning, ...)                                        \
  visit.unary(                                                              \
      Row{#formula, #meaning, __VA_ARGS__}, [](auto x) { return formula; }, \
      [](double x) -> double { return meaning; })
#define BINARY(formula, meaning, ...)                                               \
  visit.binary(                                                                     \
      Row{#formula, #meaning, __VA_ARGS__}, [](auto a, auto b) { return formula; }, \
      [](double a, double b) -> double { return meaning; })
// A row for integers only. The checks that have only floats to offer give it their whole parts.
#define INTEGERS(formula, meaning, numpy, low, high, lacks)                                                \
  visit.binary(                                                                                            \
      Row{#formula, #meaning, numpy, low, high, lacks, integers},                                          \
      [](auto x, auto y) { return [](auto a, auto b) { return formula; }(whole_part(x), whole_part(y)); }, \
      [](double x, double y) -> double {                                                                   \
        return [](int a, int b) { return meaning; }(static_cast<int>(x), static_cast<int>(y));             \
      })

template <class X>
auto whole_part(const X& x) {
  if constexpr (std::is_same_v<X, weft::Value>) {
    if (weft::detail::is_integer(x.dtype())) return x;
  }
  return weft::cast<int>(x);
}

/// Gives `visit` each row, its formula for any kind of operand, and its reference.
inline constexpr auto elementwise_rows = [](auto& visit) {
  using namespace std;             // for the references
  using namespace measure::exact;  // for those that <cmath> lacks
  // clang-format off
  UNARY(-x, -x, "-x", -3, 3, nothing, numbers);
  UNARY(+x, x, "+x", -3, 3, nothing, numbers);
  UNARY(reciprocal(x), 1 / x, "np.reciprocal(x)", 0.5, 3);
  UNARY(abs(x), fabs(x), "np.abs(x)", -3, 3, nothing, numbers);
  UNARY(sign(x), (x > 0) - (x < 0), "np.sign(x)", -3, 3, nothing, numbers);
  UNARY(floor(x), floor(x), "np.floor(x)", -3, 3, nothing, numbers);
  UNARY(ceil(x), ceil(x), "np.ceil(x)", -3, 3, nothing, numbers);
  UNARY(round(x), nearbyint(x), "np.round(x)", -3, 3, nothing, numbers);
  UNARY(trunc(x), trunc(x), "np.trunc(x)", -3, 3, nothing, numbers);
  UNARY(square(x), x * x, "np.square(x)", -3, 3, nothing, numbers);
  UNARY(sqrt(x), sqrt(x), "np.sqrt(x)", 0.1, 9);
  UNARY(rsqrt(x), 1 / sqrt(x), "1 / np.sqrt(x)", 0.1, 9);
  UNARY(cbrt(x), cbrt(x), "np.cbrt(x)", -9, 9);
  UNARY(exp(x), exp(x), "np.exp(x)", -3, 3);
  UNARY(exp2(x), exp2(x), "np.exp2(x)", -3, 3);
  UNARY(expm1(x), expm1(x), "np.expm1(x)", -3, 3);
  UNARY(log(x), log(x), "np.log(x)", 0.1, 9);
  UNARY(log2(x), log2(x), "np.log2(x)", 0.1, 9);
  UNARY(log10(x), log10(x), "np.log10(x)", 0.1, 9);
  UNARY(log1p(x), log1p(x), "np.log1p(x)", -0.9, 9);
  UNARY(sin(x), sin(x), "np.sin(x)", -9, 9);
  UNARY(cos(x), cos(x), "np.cos(x)", -9, 9);
  UNARY(tan(x), tan(x), "np.tan(x)", -1.4, 1.4);
  UNARY(asin(x), asin(x), "np.asin(x)", -0.95, 0.95);
  UNARY(acos(x), acos(x), "np.acos(x)", -0.95, 0.95);
  UNARY(atan(x), atan(x), "np.atan(x)", -3, 3);
  UNARY(sinh(x), sinh(x), "np.sinh(x)", -3, 3);
  UNARY(cosh(x), cosh(x), "np.cosh(x)", -3, 3);
  UNARY(tanh(x), tanh(x), "np.tanh(x)", -3, 3);
  UNARY(asinh(x), asinh(x), "np.asinh(x)", -3, 3);
  UNARY(acosh(x), acosh(x), "np.acosh(x)", 1.1, 9);
  UNARY(atanh(x), atanh(x), "np.atanh(x)", -0.95, 0.95);
  UNARY(erf(x), erf(x), "special.erf(x)", -3, 3);
  UNARY(erfc(x), erfc(x), "special.erfc(x)", -3, 3);
  UNARY(erfinv(x), erfinv(x), "special.erfinv(x)", -0.95, 0.95);
  UNARY(ndtr(x), erfc(-x / sqrt(2)) / 2, "special.ndtr(x)", -3, 3);
  UNARY(log_ndtr(x), log(erfc(-x / sqrt(2)) / 2), "special.log_ndtr(x)", -9, 3, mxnet);
  UNARY(ndtri(x), sqrt(2) * erfinv(2 * x - 1), "special.ndtri(x)", 0.02, 0.98);
  UNARY(lgamma(x), lgamma(x), "np.where(np.isinf(x), np.inf, special.gammaln(x))", 2.5, 12);  // SciPy loses digits at 1 and 2
  UNARY(digamma(x), polygamma(0, x), "special.digamma(x)", 0.1, 12, mxnet);
  UNARY(relu(x), fmax(x, 0), "np.maximum(x, 0)", -3, 3, nothing, numbers);
  UNARY(sigmoid(x), 1 / (1 + exp(-x)), "special.expit(x)", -9, 9);
  UNARY(softplus(x), log1p(exp(x)), "np.logaddexp(x, 0)", -9, 9);
  UNARY(gelu(x), x / 2 * erfc(-x / sqrt(2)), "", -3, 3);
  UNARY(silu(x), x / (1 + exp(-x)), "np.maximum(x, -1e9) * special.expit(x)", -9, 9);
  UNARY(elu(x), x > 0 ? x : expm1(x), "np.where(x > 0, x, np.expm1(x))", -3, 3);
  UNARY(leaky_relu(x), x > 0 ? x : 0.01 * x, "np.where(x > 0, x, 0.01 * x)", -3, 3);
  UNARY(isnan(sqrt(x)), x < 0, "np.isnan(np.sqrt(x))", -3, 3);
  UNARY(isinf(1 / floor(x)), isinf(1 / floor(x)), "np.isinf(1 / np.floor(x))", -3, 3);
  UNARY(isfinite(log(x)), x > 0, "np.isfinite(np.log(x))", -3, 3);
  UNARY(signbit(x), signbit(x), "np.signbit(x)", -3, 3, nothing, numbers);
  UNARY(weft::identity(x), x, "x", -3, 3);
  UNARY(stop_gradient(x), x, "x", -3, 3, slope);
  UNARY(weft::cast<int>(x), trunc(x), "", -9, 9);
  BINARY(a + b, a + b, "a + b", -3, 3, nothing, numbers);
  BINARY(a - b, a - b, "a - b", -3, 3, nothing, numbers);
  BINARY(a * b, a * b, "a * b", -3, 3, nothing, numbers);
  BINARY(a / b, a / b, "a / b", 0.5, 3);
  BINARY(div_no_nan(a, b), b == 0 ? 0 : a / b, "np.where(b == 0, 0, a / b)", 0.5, 3);
  BINARY(pow(a, b), pow(a, b), "np.pow(a, b)", 0.5, 3);
  BINARY(atan2(a, b), atan2(a, b), "np.atan2(a, b)", -3, 3);
  BINARY(hypot(a, b), hypot(a, b), "np.hypot(a, b)", -3, 3);
  BINARY(logaddexp(a, b), log(exp(a) + exp(b)), "np.logaddexp(a, b)", 0, 9);
  BINARY(xlogy(a, b), a == 0 ? 0 : a * log(b), "special.xlogy(a, b)", 0.1, 3);
  BINARY(elu(a, b), a > 0 ? a : b * expm1(a), "np.where(a > 0, a, b * np.expm1(a))", -3, 3);
  BINARY(copysign(a, b), copysign(a, b), "np.copysign(a, b)", -3, 3);
  BINARY(nextafter(a, b), nextafter(a, b), "np.nextafter(a, b)", -3, 3, mxnet | special_values);
  BINARY(nextafter(a, b) > a, b > a, "np.nextafter(a, b) > a", -3, 3, mxnet);
  BINARY(isclose(a, b, 0.37, 0.21), fabs(a - b) <= 0.21 + 0.37 * fabs(b), "np.isclose(a, b, 0.37, 0.21)", -3, 3, nothing, numbers);
  BINARY(remainder(a, b), a - floor(a / b) * b, "np.remainder(a, b)", -3, 3);
  BINARY(fmod(a, b), fmod(a, b), "np.fmod(a, b)", -3, 3);
  BINARY(floor_divide(a, b), floor(a / b), "np.floor_divide(a, b)", -3, 3, nothing, numbers);
  INTEGERS(a % b, b == 0 ? a : a % b, "np.where(b == 0, a, np.fmod(a, b))", 1, 30, nothing);
  INTEGERS(a & ~b, a & ~b, "a & ~b", -40, 40, mxnet);
  INTEGERS(a | b, a | b, "a | b", -40, 40, mxnet);
  INTEGERS(a ^ b, a ^ b, "a ^ b", -40, 40, mxnet);
  INTEGERS(a << b, b < 0 ? 0 : a << b, "a << b", -9, 22, mxnet);
  INTEGERS(a >> b, a >> (b < 0 ? 31 : b), "a >> b", -9, 22, mxnet);
  BINARY(minimum(a, b), min(a, b), "np.minimum(a, b)", -3, 3, nothing, numbers);
  BINARY(maximum(a, b), max(a, b), "np.maximum(a, b)", -3, 3, nothing, numbers);
  BINARY(clip(a, b, 1 - b), min(max(a, b), 1 - b), "np.clip(a, b, 1 - b)", -3, 3);
  BINARY(where(a < b, a * a, b), a < b ? a * a : b, "np.where(a < b, a * a, b)", -3, 3);
  BINARY(a <= b, a <= b, "a <= b", -3, 3, nothing, numbers);
  BINARY(a >= b, a >= b, "a >= b", -3, 3, nothing, numbers);
  BINARY(floor(a) == floor(b), floor(a) == floor(b), "np.floor(a) == np.floor(b)", -1, 1);
  BINARY(floor(a) != floor(b), floor(a) != floor(b), "np.floor(a) != np.floor(b)", -1, 1);
  BINARY(a > 0 && !(b > 0), a > 0 && b <= 0, "(a > 0) & ~(b > 0)", -3, 3);
  BINARY(a > 0 || b > 0, a > 0 || b > 0, "(a > 0) | (b > 0)", -3, 3);
  BINARY((a > 0) ^ (b > 0), (a > 0) != (b > 0), "(a > 0) ^ (b > 0)", -3, 3);
  BINARY(binary_cross_entropy(a, b), -b * log(a) - (1 - b) * log(1 - a), "", 0.1, 0.9);
  BINARY(binary_cross_entropy_with_logits(a, b), log1p(exp(a)) - a * b, "", 0.1, 0.9);
  // clang-format on
};

#undef UNARY
#undef BINARY
#undef INTEGERS

}  // namespace op_table
