#pragma once

// llsq: half the squared error of a polynomial against sign(t), at even steps over [-1, 1], and its gradient.

#include "arrays.hpp"

namespace gradbench::llsq {

struct Input {
  Vector x;  ///< The coefficients, the constant one first.
  int n{};   ///< How many samples.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Input, x, n)

}  // namespace gradbench::llsq
