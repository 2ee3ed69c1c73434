#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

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

/// Gives `visit` each row, its formula for any kind of operand, and its reference.
inline constexpr auto elementwise_rows = [](auto& visit) {
  using namespace std;  // for the references
  // clang-format off
  UNARY(-x, -x, "-x", -3, 3);
  UNARY(abs(x), fabs(x), "np.abs(x)", -3, 3);
  UNARY(sign(x), (x > 0) - (x < 0), "np.sign(x)", -3, 3);
  UNARY(floor(x), floor(x), "np.floor(x)", -3, 3);
  UNARY(ceil(x), ceil(x), "np.ceil(x)", -3, 3);
  UNARY(round(x), nearbyint(x), "np.round(x)", -3, 3);
  UNARY(square(x), x * x, "np.square(x)", -3, 3);
  UNARY(sqrt(x), sqrt(x), "np.sqrt(x)", 0.1, 9);
  UNARY(rsqrt(x), 1 / sqrt(x), "1 / np.sqrt(x)", 0.1, 9);
  UNARY(exp(x), exp(x), "np.exp(x)", -3, 3);
  UNARY(expm1(x), expm1(x), "np.expm1(x)", -3, 3);
  UNARY(log(x), log(x), "np.log(x)", 0.1, 9);
  UNARY(log1p(x), log1p(x), "np.log1p(x)", -0.9, 9);
  UNARY(sin(x), sin(x), "np.sin(x)", -9, 9);
  UNARY(cos(x), cos(x), "np.cos(x)", -9, 9);
  UNARY(tan(x), tan(x), "np.tan(x)", -1.4, 1.4);
  UNARY(tanh(x), tanh(x), "np.tanh(x)", -3, 3);
  UNARY(erf(x), erf(x), "special.erf(x)", -3, 3);
  UNARY(erfc(x), erfc(x), "special.erfc(x)", -3, 3);
  UNARY(relu(x), fmax(x, 0), "np.maximum(x, 0)", -3, 3);
  UNARY(sigmoid(x), 1 / (1 + exp(-x)), "special.expit(x)", -9, 9);
  UNARY(softplus(x), log1p(exp(x)), "np.logaddexp(x, 0)", -9, 9);
  UNARY(gelu(x), x / 2 * erfc(-x / sqrt(2)), "", -3, 3);
  UNARY(isnan(sqrt(x)), x < 0, "np.isnan(np.sqrt(x))", -3, 3);
  UNARY(weft::identity(x), x, "x", -3, 3);
  UNARY(stop_gradient(x), x, "x", -3, 3, slope);
  UNARY(weft::cast<int>(x), trunc(x), "", -9, 9);
  BINARY(a + b, a + b, "a + b", -3, 3);
  BINARY(a - b, a - b, "a - b", -3, 3);
  BINARY(a * b, a * b, "a * b", -3, 3);
  BINARY(a / b, a / b, "a / b", 0.5, 3);
  BINARY(div_no_nan(a, b), b == 0 ? 0 : a / b, "np.where(b == 0, 0, a / b)", 0.5, 3);
  BINARY(pow(a, b), pow(a, b), "np.pow(a, b)", 0.5, 3);
  BINARY(atan2(a, b), atan2(a, b), "np.atan2(a, b)", -3, 3);
  BINARY(remainder(a, b), a - floor(a / b) * b, "np.remainder(a, b)", -3, 3);
  BINARY(fmod(a, b), fmod(a, b), "np.fmod(a, b)", -3, 3);
  BINARY(minimum(a, b), min(a, b), "np.minimum(a, b)", -3, 3);
  BINARY(maximum(a, b), max(a, b), "np.maximum(a, b)", -3, 3);
  BINARY(clip(a, b, 1 - b), min(max(a, b), 1 - b), "np.clip(a, b, 1 - b)", -3, 3);
  BINARY(where(a < b, a * a, b), a < b ? a * a : b, "np.where(a < b, a * a, b)", -3, 3);
  BINARY(a <= b, a <= b, "a <= b", -3, 3);
  BINARY(a >= b, a >= b, "a >= b", -3, 3);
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

}  // namespace op_table
