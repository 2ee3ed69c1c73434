// Derivatives of two log-likelihoods, beside formulas that were derived by hand and written in Eigen.

#include <Eigen/Core>

#include <weft/eval.hpp>

#include "topics.hpp"

namespace bench {
namespace {

using weft::axis;
using weft::input;

/// Of a negative binomial regression, by its eight coefficients.
void hessian() {
  constexpr Index count = 50'000;
  using Vector = Eigen::Matrix<double, 8, 1>;
  const Buffer<double> features(count * 8, 1), coefficients(8, 2, -0.3, 0.3), counts(count, 3, 0, 9);
  for (double& each : counts.span()) each = std::floor(each);
  const double r = 2.5;
  Reported result(64);
  xt::xtensor<double, 2> ours;
  const auto with_weft = [&] {
    const auto y = input<"y">(counts.span());
    const auto eta = weft::matmul(weft::view(features.data(), {count, 8}), input<"b">(coefficients.span()));
    const auto terms =
        lgamma(y + r) - std::lgamma(r) + r * std::log(r) + y * eta - (y + r) * log(r + exp(eta));
    weft::assign(ours, weft::hessian<"b">(sum(terms)));
    result.take(ours);
  };
  const auto by_hand = [&] {
    Eigen::Matrix<double, 8, 8> total = Eigen::Matrix<double, 8, 8>::Zero();
    for (Index i = 0; i < count; ++i) {
      const Eigen::Map<const Vector> x(features.data() + 8 * i);
      const double mean = std::exp(x.dot(Eigen::Map<const Vector>(coefficients.data())));
      total.noalias() -=
          ((counts.data()[i] + r) * r * mean / ((r + mean) * (r + mean)) * x).lazyProduct(x.transpose());
    }
    result.take(total);
  };
  compare({"transforms", "hessian 50000x8", {result.numbers}, 1e-6},
          {{"weft", with_weft}, {"eigen", by_hand}});
}

/// Five Gaussians in `D` dimensions. Each has the inverse factor `diag(exp(q)) + tril(l, -1)`.
template <int D>
struct Mixture {
  static constexpr Index points = 10'000;
  static constexpr Index parts = 5;
  using Matrix = Eigen::Matrix<double, D, D, Eigen::RowMajor>;
  using Vector = Eigen::Matrix<double, D, 1>;

  Buffer<double> x{points * D, 1}, alpha{parts, 2}, mu{parts * D, 3}, q{parts * D, 4, -0.3, 0.3},
      l{parts * D * D, 5, -0.3, 0.3};
  double value = 0;
  xt::xtensor<double, 1> by_alpha = xt::zeros<double>({parts});
  xt::xtensor<double, 2> by_mu = xt::zeros<double>({parts, Index{D}}), by_q = by_mu;
  xt::xtensor<double, 3> by_l = xt::zeros<double>({parts, Index{D}, Index{D}});
  Reported results{1 + parts * (1 + D * (2 + D))};

  void report() {
    results.numbers[0] = static_cast<Real>(value);
    results.take(by_alpha, 1);
    results.take(by_mu, 1 + parts);
    results.take(by_q, 1 + parts * (1 + D));
    results.take(by_l, 1 + parts * (1 + 2 * D));
  }

  void with_weft() {
    const auto weights = input<"alpha">(alpha.span());
    const auto logs = input<"q">(weft::view(q.data(), {parts, D}));
    const auto factors = weft::tril(input<"l">(weft::view(l.data(), {parts, D, D})), -1) +
                         expand_dims(exp(logs), axis<2>) * weft::eye<double>(D);
    const auto centred = weft::transpose(weft::view(x.data(), {points, D})) -
                         expand_dims(input<"mu">(weft::view(mu.data(), {parts, D})), axis<2>);
    const auto terms = expand_dims(weights + sum(logs, axis<1>), axis<1>) -
                       0.5 * sum(square(matmul(factors, centred)), axis<1>);
    weft::assign(std::tie(value, by_alpha, by_mu, by_q, by_l),
                 weft::value_and_grad<"alpha", "mu", "q", "l">(sum(logsumexp(terms, axis<0>)) -
                                                               points * logsumexp(weights)));
    report();
  }

  void by_hand() {
    std::array<Matrix, parts> factors, by_factor;
    std::array<Vector, parts> weighted;
    std::array<double, parts> offsets{}, shares{};
    for (Index k = 0; k < parts; ++k) {
      const Eigen::Map<const Vector> logs(q.data() + k * D);
      factors[k] =
          Eigen::Map<const Matrix>(l.data() + k * D * D).template triangularView<Eigen::StrictlyLower>();
      factors[k].diagonal() = logs.array().exp();
      offsets[k] = alpha.data()[k] + logs.sum();
      by_factor[k].setZero();
      weighted[k].setZero();
    }
    value = 0;
    for (Index point = 0; point < points; ++point) {
      std::array<Vector, parts> centred, z;
      std::array<double, parts> terms{};
      for (Index k = 0; k < parts; ++k) {
        centred[k] =
            Eigen::Map<const Vector>(x.data() + point * D) - Eigen::Map<const Vector>(mu.data() + k * D);
        z[k] = factors[k].lazyProduct(centred[k]);
        terms[k] = offsets[k] - 0.5 * z[k].squaredNorm();
      }
      const double peak = std::ranges::max(terms);
      double total = 0;
      for (double& term : terms) total += term = std::exp(term - peak);
      value += peak + std::log(total);
      for (Index k = 0; k < parts; ++k) {
        const double share = terms[k] / total;
        shares[k] += share;
        weighted[k] += share * z[k];
        by_factor[k].noalias() -= (share * z[k]).lazyProduct(centred[k].transpose());
      }
    }
    const Eigen::Array<double, parts, 1> priors =
        Eigen::Map<const Eigen::Array<double, parts, 1>>(alpha.data()).exp();
    value -= points * std::log(priors.sum());
    for (Index k = 0; k < parts; ++k) {
      by_alpha(k) = shares[k] - points * priors[k] / priors.sum();
      Eigen::Map<Vector>(&by_mu(k, 0)) = factors[k].transpose() * weighted[k];
      Eigen::Map<Vector>(&by_q(k, 0)) =
          shares[k] + by_factor[k].diagonal().array() * factors[k].diagonal().array();
      Eigen::Map<Matrix>(&by_l(k, 0, 0)) = by_factor[k].template triangularView<Eigen::StrictlyLower>();
    }
    report();
  }

  void run() {
    compare({"transforms", "gmm gradient 10000x" + std::to_string(D), {results.numbers}, 1e-6},
            {{"weft", [&] { with_weft(); }}, {"eigen", [&] { by_hand(); }}});
  }
};

}  // namespace

void likelihoods() {
  hessian();
  Mixture<2>().run();
  Mixture<10>().run();
}

}  // namespace bench
