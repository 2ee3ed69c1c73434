#pragma once

#include <weft/cpu/linalg/lanes.hpp>
#include <weft/cpu/linalg/reflection.hpp>

// QR by Householder's reflections, on groups of small matrices.
namespace weft::detail::inline WEFT_ISA::linalg {

/// Reflects the columns of `x`. The tail of the reflection's vector is in the first column of `v`.
template <class T>
WEFT_INLINE void reflect_columns(Group<T> x, Group<T> v, Batch<T> weight, Index rows, Index columns) {
  for (Index j = 0; j < columns; ++j) {
    Batch<T> along = x(0, j);
    for (Index i = 1; i < rows; ++i) along = simd::fma(v(i, 0), x(i, j), along);
    along = simd::mul(along, weight);
    x(0, j) = simd::sub(x(0, j), along);
    for (Index i = 1; i < rows; ++i) x(i, j) = simd::fnma(along, v(i, 0), x(i, j));
  }
}

/// Leaves R in the upper triangle of `a`, and writes `q`. `weights` has room for a value for each column of
/// `q`.
template <class T>
void find_qr(Group<T> a, Group<T> q, Batch<T>* weights, Sizes sizes) {
  const Index rows = sizes.rows;
  for (Index k = 0; k < sizes.least(); ++k) {
    Batch<T> largest(T{0});
    for (Index i = k; i < rows; ++i) largest = simd::at_least(simd::abs(a(i, k)), largest);
    const Scale<T> scale(largest);
    Batch<T> squares(T{0});
    for (Index i = k + 1; i < rows; ++i) {
      a(i, k) = simd::mul(a(i, k), scale.reciprocal);
      squares = simd::fma(a(i, k), a(i, k), squares);
    }
    const Reflection<T> reflection(simd::mul(a(k, k), scale.reciprocal), squares);
    a(k, k) = simd::mul(reflection.image, scale.unit);
    for (Index i = k + 1; i < rows; ++i) a(i, k) = simd::mul(a(i, k), reflection.tail_factor);
    weights[k] = reflection.weight;
    reflect_columns<T>(a.from(k, k + 1), a.from(k, k), weights[k], rows - k, sizes.columns - k - 1);
  }
  set_identity<T>(q, rows, sizes.least());
  for (Index k = sizes.least() - 1; k >= 0; --k)
    reflect_columns<T>(q.from(k, k), a.from(k, k), weights[k], rows - k, sizes.least() - k);
}

}  // namespace weft::detail::inline WEFT_ISA::linalg
