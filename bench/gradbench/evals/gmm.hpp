#pragma once

// gmm: the log posterior of a mixture of k Gaussians in d dimensions, and its gradient.
// A component's precision is Q'Q, with Q lower triangular, and has a Wishart prior.

#include <cmath>
#include <numbers>

#include "arrays.hpp"

namespace gradbench::gmm {

/// Also the form of the gradient.
struct Parameters {
  Vector alpha;  ///< (k): the weights' logits.
  Matrix mu;     ///< (k, d): the means.
  Matrix q;      ///< (k, d): the logarithm of Q's diagonal.
  Matrix l;      ///< (k, d (d - 1) / 2): what lies below it, a column at a time.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Parameters, alpha, mu, q, l)

struct Input : Parameters {
  int d{}, k{}, n{};
  Matrix x;        ///< (n, d): the points.
  int m{};         ///< The prior's degrees of freedom, beyond d + 1.
  double gamma{};  ///< The prior's scale matrix is I / gamma^2.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Input, alpha, mu, q, l, d, k, n, x, m, gamma)

/// The terms of the log posterior that no parameter enters.
inline double normalisation(const Input& in) {
  using std::numbers::pi;
  const double freedom = in.d + in.m + 1;
  double log_multigamma = 0.25 * in.d * (in.d - 1) * std::log(pi);
  for (int j = 0; j < in.d; ++j) log_multigamma += std::lgamma(0.5 * (freedom - j));
  const double per_component = freedom * in.d * std::log(in.gamma / std::numbers::sqrt2) - log_multigamma;
  return in.k * per_component - 0.5 * in.n * in.d * std::log(2 * pi);
}

}  // namespace gradbench::gmm
