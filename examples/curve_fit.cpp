// Levenberg-Marquardt on Rat42, one of the harder problems among NIST's Statistical Reference Datasets for
// nonlinear regression. The data are pasture yields from Ratkowsky, Nonlinear Regression Modeling (1983).

#include <array>
#include <cmath>
#include <cstdio>
#include <vector>

#include <weft/eval.hpp>

using weft::at;

constexpr auto residuals = weft::fuse([](auto b, auto days, auto yields) {
  return slice(b, at<0>) / (1 + exp(slice(b, at<1>) - slice(b, at<2>) * days)) - yields;
});

/// The parameters after one damped Gauss-Newton step.
constexpr auto stepped = weft::fuse([](auto b, auto damping, auto days, auto yields) {
  const auto [errors, slopes] = weft::value_and_jacobian<0>(residuals)(b, days, yields);
  const auto curvature = matmul(transpose(slopes), slopes);
  return b - solve(curvature + damping * diag(diagonal(curvature)), matmul(errors, slopes));
});

int main() {
  const std::vector<double> days{9, 14, 21, 28, 42, 57, 63, 70, 79};
  const std::vector<double> yields{8.93, 10.8, 18.59, 22.33, 39.35, 56.11, 61.73, 64.62, 67.08};
  const auto cost = [&](const std::array<double, 3>& b) {
    return weft::eval(sum(square(residuals(b, days, yields))))();
  };

  std::array<double, 3> b{100, 1, 0.1};  // the further of NIST's two starts
  double damping = 1e-3;
  for (int attempt = 0; attempt < 60; ++attempt) {
    std::array<double, 3> tried{};
    weft::assign(tried, stepped(b, damping, days, yields));
    const bool is_no_worse = cost(tried) <= cost(b) * (1 + 1e-14);
    if (is_no_worse) b = tried;
    damping *= is_no_worse ? 0.1 : 10;
  }

  constexpr std::array certified{7.2462237576e1, 2.6180768402, 6.7359200066e-2};
  bool agrees = std::abs(cost(b) / 8.0565229338 - 1) < 1e-10;
  for (std::size_t i = 0; i < b.size(); ++i) {
    std::printf("b%zu  %.10e  certified %.10e\n", i + 1, b[i], certified[i]);
    agrees = agrees && std::abs(b[i] / certified[i] - 1) < 1e-10;
  }
  return agrees ? 0 : 1;
}
