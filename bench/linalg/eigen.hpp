#pragma once

// What Eigen does for each case. All matrices are row-major and square.

#include <Eigen/Core>

#include "../arrays.hpp"

namespace bench::eigen {

/// Loops over matrices of a fixed size.
template <int Size>
struct Batches {
  static void solve(const Real* a, const Real* b, Real* x, Index count);
  /// Up to size 4 Eigen inverts by cofactors, which is quicker than its LU but does not pivot.
  static void solve_by_inverse(const Real* a, const Real* b, Real* x, Index count);
  static void cholesky(const Real* a, Real* factor, Index count);
};

/// Of points, with no guard against overflow.
inline void norms(const Real* points, Real* lengths, Index count) {
  Eigen::RowVectorX<Real>::Map(lengths, count) =
      Eigen::Matrix3X<Real>::Map(points, 3, count).colwise().norm();
}

void eigh_3x3(const Real* a, Real* values, Real* vectors, Index count);

// Each keeps its decomposition between calls, so that none allocates.
void solve(const Real* a, const Real* b, Real* x, Index size);
void cholesky(const Real* a, Real* factor, Index size);
void inverse(const Real* a, Real* inverse, Index size);
void qr(const Real* a, Real* q, Real* r, Index size);
void eigh(const Real* a, Real* values, Index size);
void svd(const Real* a, Real* values, Index size);

}  // namespace bench::eigen
