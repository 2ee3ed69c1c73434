// Plain loops, left to the compiler's vectoriser.

#include <algorithm>
#include <cmath>

#include "kernels.hpp"

namespace bench {
namespace {

/// Sets each element of a row-major result to `formula(i, j)`.
void fill(Real* __restrict out, Index rows, Index columns, auto formula) {
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < columns; ++j) out[i * columns + j] = formula(i, j);
  }
}

Real relu(Real x) { return x > 0 ? x : 0; }

void broadcast(const Operands& o) {
  fill(o.out, o.rows, o.columns,
       [o](Index i, Index j) { return relu(o.a[i * o.columns + j] * o.column[i] + o.row[j]); });
}

void row_sum(const Operands& o) {
  for (Index i = 0; i < o.rows; ++i) {
    Real total = 0;
    for (Index j = 0; j < o.columns; ++j) total += o.a[i * o.columns + j];
    o.out[i] = total;
  }
}

void column_sum(const Operands& o) {
  std::fill_n(o.out, o.columns, Real{0});
  for (Index i = 0; i < o.rows; ++i) {
    for (Index j = 0; j < o.columns; ++j) o.out[j] += o.a[i * o.columns + j];
  }
}

void softmax(const Operands& o) {
  for (Index i = 0; i < o.rows; ++i) {
    const Real* x = o.a + i * o.columns;
    Real* out = o.out + i * o.columns;
    const Real top = *std::max_element(x, x + o.columns);
    Real total = 0;
    for (Index j = 0; j < o.columns; ++j) {
      out[j] = std::exp(x[j] - top);
      total += out[j];
    }
    const Real scale = 1 / total;
    for (Index j = 0; j < o.columns; ++j) out[j] *= scale;
  }
}

void flat(const Operands& o) {
  for (Index j = 0; j < o.columns; ++j) o.out[j] = o.a[j] * o.b[j] + o.a[j];
}

void dot(const Operands& o) {
  Real total = 0;
  for (Index j = 0; j < o.columns; ++j) total += o.a[j] * o.b[j];
  *o.out = total;
}

void column_major(const Operands& o) {
  fill(o.out, o.columns, o.rows,
       [o](Index j, Index i) { return relu(o.a[j * o.rows + i] * o.column[i] + o.row[j]); });
}

void mixed_order(const Operands& o) {
  fill(o.out, o.rows, o.columns,
       [o](Index i, Index j) { return o.a[j * o.rows + i] + o.b[i * o.columns + j]; });
}

void block(const Operands& o) {
  fill(o.out, o.rows, o.columns,
       [o](Index i, Index j) { return o.a[2 * i * o.columns + j + 1] * o.b[i * o.columns + j]; });
}

void stepped(const Operands& o) {
  fill(o.out, o.rows, o.columns,
       [o](Index i, Index j) { return o.a[2 * (i * o.columns + j)] * o.b[i * o.columns + j]; });
}

void normalize(const Operands& o) {
  fill(o.out, 1, o.rows * o.columns,
       [o](Index /*i*/, Index j) { return (static_cast<Real>(o.pixels[j]) - pixel_mean) * pixel_scale; });
}

void distances(const Operands& o) {
  fill(o.out, o.rows, o.columns, [o](Index i, Index j) {
    Real total = 0;
    for (Index k = 0; k < 3; ++k)
      total += (o.a[3 * i + k] - o.b[3 * j + k]) * (o.a[3 * i + k] - o.b[3 * j + k]);
    return total;
  });
}

}  // namespace

const Kernels loop_kernels{broadcast,    row_sum,     column_sum, softmax, flat,      dot,
                           column_major, mixed_order, block,      stepped, normalize, distances};

}  // namespace bench
