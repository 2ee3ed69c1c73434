#include <tuple>

#include <weft/eval.hpp>

#include "evals/gmm.hpp"
#include "solutions.hpp"

namespace {

using namespace gradbench;
using weft::axis;

/// Where each element of Q is in the row {0, its diagonal, what lies below}.
Array<2, int> triangle_layout(int d) {
  Array<2, int> layout = xt::zeros<int>({d, d});
  int next = 1;
  for (int i = 0; i < d; ++i) layout(i, i) = next++;
  for (int column = 0; column < d; ++column) {
    for (int row = column + 1; row < d; ++row) layout(row, column) = next++;
  }
  return layout;
}

constexpr auto log_posterior =
    weft::fuse([](auto alpha, auto mu, auto q, auto l, auto x, auto layout, auto n, auto m, auto gamma) {
      const auto packed = weft::concat(axis<1>, weft::exp(q), l);
      const auto roots = weft::take(weft::pad(packed, {.before = {0, 1}, .after = {0, 0}}), layout, axis<1>);
      const auto centred = weft::transpose(x) - weft::expand_dims(mu, axis<2>);  // (k, d, n)
      const auto distances = weft::sum(weft::square(weft::matmul(roots, centred)), axis<1>);
      const auto beta = weft::expand_dims(alpha + weft::sum(q, axis<1>), axis<1>) - 0.5 * distances;
      const auto likelihood = weft::sum(weft::logsumexp(beta, axis<0>)) - n * weft::logsumexp(alpha);
      return likelihood + m * weft::sum(q) - 0.5 * gamma * gamma * weft::sum(weft::square(packed));
    });

auto objective(const gmm::Input& in) {
  return log_posterior(weft::input<"alpha">(in.alpha), weft::input<"mu">(in.mu), weft::input<"q">(in.q),
                       weft::input<"l">(in.l), in.x, triangle_layout(in.d), static_cast<double>(in.n),
                       static_cast<double>(in.m), in.gamma);
}

void value(const gmm::Input& in, double& out) { weft::assign(out, objective(in) + gmm::normalisation(in)); }

void gradient(const gmm::Input& in, gmm::Parameters& out) {
  weft::assign(std::tie(out.alpha, out.mu, out.q, out.l), weft::grad<"alpha", "mu", "q", "l">(objective(in)));
}

const Registration registrations[]{{"weft", "gmm", "objective", value},
                                   {"weft", "gmm", "jacobian", gradient}};

}  // namespace
