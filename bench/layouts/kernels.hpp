#pragma once

#include <cstdint>

#include "../arrays.hpp"

namespace bench {

/// Row-major, unless a kernel says otherwise.
struct Operands {
  Index rows, columns;
  const Real *a, *b;
  const Real* column;  // rows x 1
  const Real* row;     // columns
  const std::uint8_t* pixels;
  Real* out;
};

using Kernel = void (*)(const Operands&);

struct Kernels {
  Kernel broadcast;     // relu(a * column + row)
  Kernel row_sum;       // of a
  Kernel column_sum;    // of a
  Kernel softmax;       // of each row of a
  Kernel flat;          // a * b + a, over one row
  Kernel dot;           // sum(a * b), over one row
  Kernel column_major;  // relu(a * column + row), with a and out column-major
  Kernel mixed_order;   // a + b, with a column-major
  Kernel block;         // a[:, 1 : columns + 1] * b, where a is twice as wide as b
  Kernel stepped;       // a[:, ::2] * b, likewise
  Kernel normalize;     // (pixels - pixel_mean) * pixel_scale
  Kernel distances;     // squared, from each of a's points in space to each of b's
};

extern const Kernels weft_kernels, eigen_kernels, loop_kernels;

inline constexpr Real pixel_mean = 127.5;
inline constexpr auto pixel_scale = static_cast<Real>(1 / 73.9);

}  // namespace bench
