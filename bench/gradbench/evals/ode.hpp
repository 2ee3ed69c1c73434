#pragma once

// ode: y[0]' = x[0] and y[i]' = x[i] y[i - 1], from y = 0, by the classical Runge-Kutta method.
// The gradient is that of the last element at the end.

#include "arrays.hpp"

namespace gradbench::ode {

inline constexpr double end_time = 2;

struct Input {
  Vector x;
  int s{};  ///< How many steps.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Input, x, s)

}  // namespace gradbench::ode
