#pragma once

#include "../evals/ode.hpp"
#include "scalar_problem.hpp"

namespace gradbench::ode {

struct Scalar {
  using Input = ode::Input;
  using Gradient = Vector;
  static auto variables(const Input& in) { return std::tie(in.x); }
  static auto parts(Gradient& out) { return std::tie(out); }

  template <class T>
  static T objective(const Input& in, std::span<const T> x) {
    const double h = end_time / in.s;
    std::vector<T> y(x.size(), T(0.0)), k1(x.size()), k2(x.size()), k3(x.size()), k4(x.size());
    k1[0] = k2[0] = k3[0] = k4[0] = x[0];
    for (int step = 0; step < in.s; ++step) {
      for (std::size_t i = 1; i < x.size(); ++i) {
        k1[i] = x[i] * y[i - 1];
        k2[i] = x[i] * (y[i - 1] + h / 2 * k1[i - 1]);
        k3[i] = x[i] * (y[i - 1] + h / 2 * k2[i - 1]);
        k4[i] = x[i] * (y[i - 1] + h * k3[i - 1]);
      }
      for (std::size_t i = 0; i < x.size(); ++i) y[i] += h / 6 * (k1[i] + 2.0 * (k2[i] + k3[i]) + k4[i]);
    }
    return y.back();
  }
};

}  // namespace gradbench::ode
