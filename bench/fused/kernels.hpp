#pragma once

#include "../arrays.hpp"

namespace bench {

/// Row-major and 64-byte-aligned. Both extents are multiples of 64.
struct Operands {
  Index rows, columns;
  const Real *a, *b, *c, *d;
  const Real* column;      // rows x 1
  const Real *row, *bias;  // columns
  Real* out;
  Real *momentum, *velocity;
};

using Kernel = void (*)(const Operands&);

struct Kernels {
  Kernel multiply_add;      // a * b + c * d
  Kernel gelu;              // of a, in the tanh form
  Kernel broadcast;         // relu(a * column + row)
  Kernel squared_distance;  // sum((a - b)^2)
  Kernel column_dot;        // sum(a * b, axis 0)
  Kernel softmax;           // of each row of a
  Kernel layer_norm;        // of each row of a, times row, plus bias
  Kernel adam;              // updates out, momentum and velocity by the gradient a
};

extern const Kernels weft_kernels, xtensor_kernels, eigen_kernels, eigen_row_kernels, xsimd_kernels;

inline constexpr Real half = 0.5;
inline constexpr Real one = 1;
inline constexpr auto gelu_scale = static_cast<Real>(0.7978845608028654);
inline constexpr auto gelu_cubic = static_cast<Real>(0.044715);
inline constexpr auto norm_epsilon = static_cast<Real>(1e-5);
inline constexpr auto adam_rate = static_cast<Real>(1e-2);
inline constexpr auto adam_beta1 = static_cast<Real>(0.9);
inline constexpr auto adam_beta2 = static_cast<Real>(0.999);
inline constexpr auto adam_epsilon = static_cast<Real>(1e-8);

/// Reads the first 1, 2 or 4 of the matrices, and perhaps writes `out`, with next to no arithmetic.
void move_bytes(const Operands& operands, int reads, bool writes);

}  // namespace bench
