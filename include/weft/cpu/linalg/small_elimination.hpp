#pragma once

#include <weft/cpu/linalg/lanes.hpp>
#include <weft/cpu/simd/sqrt.hpp>

// Gaussian elimination, substitution and Cholesky's factor, on groups of small matrices. With a constant size
// of up to 4, the loops unroll into straight-line code.
namespace weft::detail::inline WEFT_ISA::linalg {

/// Makes `a` upper triangular, with partial pivoting, and does the same to the rows of `x`. What it leaves
/// below the diagonal means nothing. Returns the sign of the permutation.
template <class T>
WEFT_INLINE Batch<T> eliminate(Group<T> a, Group<T> x, Index size, Index sides) {
  Batch<T> sign(T{1});
#pragma GCC unroll 4
  for (Index k = 0; k < size - 1; ++k) {
#pragma GCC unroll 4
    for (Index i = k + 1; i < size; ++i) {
      const auto is_better = simd::abs(a(i, k)) > simd::abs(a(k, k));
      sign = simd::select(is_better, simd::negate(sign), sign);
#pragma GCC unroll 4
      for (Index j = k; j < size; ++j) exchange_where<T>(is_better, a(k, j), a(i, j));
#pragma GCC unroll 4
      for (Index j = 0; j < sides; ++j) exchange_where<T>(is_better, x(k, j), x(i, j));
    }
    const Batch<T> pivot = simd::select(a(k, k) == Batch<T>(T{0}), Batch<T>(T{1}), a(k, k));
#pragma GCC unroll 4
    for (Index i = k + 1; i < size; ++i) {
      // A true quotient, so that equal rows cancel exactly.
      const Batch<T> factor = simd::divide(a(i, k), pivot);
#pragma GCC unroll 4
      for (Index j = k + 1; j < size; ++j) a(i, j) = simd::fnma(factor, a(k, j), a(i, j));
#pragma GCC unroll 4
      for (Index j = 0; j < sides; ++j) x(i, j) = simd::fnma(factor, x(k, j), x(i, j));
    }
  }
  return sign;
}

/// Replaces `x` with the solution for the lower triangle of `a`.
template <class T>
WEFT_INLINE void substitute(Group<T> a, Group<T> x, Index size, Index sides) {
#pragma GCC unroll 4
  for (Index i = 0; i < size; ++i) {
#pragma GCC unroll 4
    for (Index j = 0; j < sides; ++j) {
      Batch<T> rest = x(i, j);
#pragma GCC unroll 4
      for (Index k = 0; k < i; ++k) rest = simd::fnma(a(i, k), x(k, j), rest);
      x(i, j) = simd::divide(rest, a(i, i));
    }
  }
}

/// Replaces the square `x` with `sign * det(a) * inv(a) * x`, for the lower triangle of `a`, singular or not.
/// The determinant's factor 0 cancels the division by it: it clears the rows before, and the right-hand sides
/// after.
template <class T>
WEFT_INLINE void multiply_by_adjugate(Group<T> a, Group<T> x, Index size, Batch<T> sign) {
  const Batch<T> zero(T{0});
  ScaledProduct<T> pivots(sign);
  simd::Mask<T> is_past_zero(false);
#pragma GCC unroll 4
  for (Index i = 0; i < size; ++i) {
    const auto is_zero = a(i, i) == zero;
    const Batch<T> pivot = simd::select(is_zero, Batch<T>(T{1}), a(i, i));
#pragma GCC unroll 4
    for (Index j = 0; j < size; ++j) {
      Batch<T> rest = simd::select(is_past_zero, zero, x(i, j));
#pragma GCC unroll 4
      for (Index k = 0; k < i; ++k) {
        rest = simd::fnma(a(i, k), x(k, j), rest);
        x(k, j) = simd::select(is_zero, zero, x(k, j));
      }
      x(i, j) = simd::divide(rest, pivot);
    }
    is_past_zero = is_past_zero | is_zero;
    pivots.multiply(pivot);
  }
#pragma GCC unroll 4
  for (Index i = 0; i < size; ++i) {
#pragma GCC unroll 4
    for (Index j = 0; j < size; ++j) x(i, j) = pivots.times(x(i, j));
  }
}

/// The root of what is left on the diagonal, or NaN if the matrix is not positive definite.
template <class T>
WEFT_INLINE Batch<T> root_of_pivot(Batch<T> pivot) {
  return simd::select(pivot > Batch<T>(T{0}), simd::sqrt(pivot), simd::not_a_number<T>());
}

/// Reads the lower triangle of `a`, and writes all of `factor`.
template <class T>
WEFT_INLINE void find_cholesky_factor(Group<T> a, Group<T> factor, Index size) {
#pragma GCC unroll 4
  for (Index j = 0; j < size; ++j) {
    const auto rest_of = [&](Index i) WEFT_INLINE_LAMBDA {
      Batch<T> rest = a(i, j);
#pragma GCC unroll 4
      for (Index k = 0; k < j; ++k) rest = simd::fnma(factor(i, k), factor(j, k), rest);
      return rest;
    };
    factor(j, j) = root_of_pivot(rest_of(j));
    const Batch<T> reciprocal = simd::divide(Batch<T>(T{1}), factor(j, j));
#pragma GCC unroll 4
    for (Index i = j + 1; i < size; ++i) {
      factor(i, j) = simd::mul(rest_of(i), reciprocal);
      factor(j, i) = Batch<T>(T{0});
    }
  }
}

}  // namespace weft::detail::inline WEFT_ISA::linalg
