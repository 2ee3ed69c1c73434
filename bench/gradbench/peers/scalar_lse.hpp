#pragma once

#include "../evals/lse.hpp"
#include "scalar_problem.hpp"

namespace gradbench::lse {

struct Scalar {
  using Input = lse::Input;
  using Gradient = Vector;
  static auto variables(const Input& in) { return std::tie(in.x); }
  static auto parts(Gradient& out) { return std::tie(out); }

  template <class T>
  static T objective(const Input& /*in*/, std::span<const T> x) {
    return log_sum_exp(x);
  }
};

}  // namespace gradbench::lse
