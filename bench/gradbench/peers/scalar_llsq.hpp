#pragma once

#include "../evals/llsq.hpp"
#include "scalar_problem.hpp"

namespace gradbench::llsq {

struct Scalar {
  using Input = llsq::Input;
  using Gradient = Vector;
  static auto variables(const Input& in) { return std::tie(in.x); }
  static auto parts(Gradient& out) { return std::tie(out); }

  template <class T>
  static T objective(const Input& in, std::span<const T> x) {
    T total = 0.0;
    for (int i = 0; i < in.n; ++i) {
      const double t = 2.0 * i / (in.n - 1) - 1;
      T error = static_cast<double>((t < 0) - (t > 0));
      double power = 1;
      for (const T& coefficient : x) {
        error += coefficient * power;
        power *= t;
      }
      total += error * error;
    }
    return 0.5 * total;
  }
};

}  // namespace gradbench::llsq
