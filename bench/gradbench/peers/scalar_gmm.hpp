#pragma once

#include "../evals/gmm.hpp"
#include "scalar_problem.hpp"

namespace gradbench::gmm {

struct Scalar {
  using Input = gmm::Input;
  using Gradient = Parameters;
  static auto variables(const Input& in) { return std::tie(in.alpha, in.mu, in.q, in.l); }
  static auto parts(Gradient& out) { return std::tie(out.alpha, out.mu, out.q, out.l); }

  template <class T>
  static T objective(const Input& in, std::span<const T> x) {
    const std::size_t d = in.d, components = in.k;
    const auto alpha = x.first(components);
    const T* mu = x.data() + components;
    const T* q = mu + components * d;
    const auto l = x.last(in.l.size());

    std::vector<T> diagonals(components * d), offsets(alpha.begin(), alpha.end());
    T total = normalisation(in) - static_cast<double>(in.n) * log_sum_exp(alpha);
    const double decay = 0.5 * in.gamma * in.gamma;
    for (std::size_t i = 0; i < diagonals.size(); ++i) {
      diagonals[i] = exp(q[i]);
      offsets[i / d] += q[i];
      total += static_cast<double>(in.m) * q[i] - decay * diagonals[i] * diagonals[i];
    }
    for (const T& element : l) total -= decay * element * element;

    std::vector<T> beta(components), centred(d), whitened(d);
    for (int point = 0; point < in.n; ++point) {
      const T* below = l.data();
      for (std::size_t k = 0; k < components; ++k) {
        for (std::size_t i = 0; i < d; ++i) {
          centred[i] = in.x(point, i) - mu[k * d + i];
          whitened[i] = diagonals[k * d + i] * centred[i];
        }
        T distance = 0.0;
        for (std::size_t column = 0; column < d; ++column) {
          for (std::size_t row = column + 1; row < d; ++row) whitened[row] += *below++ * centred[column];
          distance += whitened[column] * whitened[column];
        }
        beta[k] = offsets[k] - 0.5 * distance;
      }
      total += log_sum_exp<T>(beta);
    }
    return total;
  }
};

}  // namespace gradbench::gmm
