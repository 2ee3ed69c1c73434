#pragma once

// lse: log(sum(exp(x))), and its gradient.

#include "arrays.hpp"

namespace gradbench::lse {

struct Input {
  Vector x;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Input, x)

}  // namespace gradbench::lse
