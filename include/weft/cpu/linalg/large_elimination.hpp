#pragma once

#include <utility>

#include <weft/cpu/linalg/rows.hpp>
#include <weft/cpu/linalg/small_elimination.hpp>

// Gaussian elimination, substitution and Cholesky's factor, on one padded matrix. Each goes through it a
// *block* of rows or columns at a time, so that most of the work is products of matrices.
namespace weft::detail::inline WEFT_ISA::linalg {

inline constexpr Index block_size = 16;  // a whole number of registers on every target

/// Finishes the rows of `x` in order. From each it takes those before, times that row of `factors`, and then
/// calls `finish(row)`. With `is_upper`, the columns before a block's diagonal are left alone.
template <class T>
WEFT_INLINE void sweep_rows(Matrix<T> factors, Matrix<T> x, Index size, Index columns, bool is_upper,
                            auto finish) {
  for (Index block = 0; block < size; block += block_size) {
    const Index end = lesser(block + block_size, size);
    const Index first = is_upper ? block : 0;
    const auto subtract = [&](Index row, Index rows, Index from) {
      subtract_product(x.from(row, first), factors.from(row, from), x.from(from, first), rows,
                       columns - first, row - from);
    };
    subtract(block, end - block, 0);
    for (Index i = block; i < end; ++i) {
      if (i % 4 == 0) subtract(i, lesser(4, end - i), block);
      subtract(i, 1, i - i % 4);
      finish(i);
    }
  }
}

/// Replaces the padded `x` with the solution for the lower triangle of `a`, which has any strides.
template <class T>
WEFT_NOINLINE void substitute_rows(Matrix<T> a, Matrix<T> x, Index size, Index sides,
                                   bool has_unit_diagonal) {
  sweep_rows(a, x, size, sides, false, [&](Index i) {
    if (!has_unit_diagonal) divide_row(&x(i, 0), sides, a(i, i));
  });
}

/// Factors a block of columns, which `panel` holds as rows, and notes each pivot's position. `factors` is a
/// padded row to work in.
template <class T>
void factor_panel(Matrix<T> panel, Index count, Index length, Matrix<T> factors, Index* pivots) {
  T numbers[block_size];
  for (Index j = 0; j < block_size; ++j) numbers[j] = static_cast<T>(j);
  for (Index k = 0; k < count; ++k) {
    T* const column = &panel(k, 0);
    pivots[k] = k + position_of_largest(column + k, length - k);
    for (Index j = 0; j < count; ++j) std::swap(panel(j, k), panel(j, pivots[k]));
    const Batch<T> pivot(column[k] == 0 ? 1 : column[k]);
    for (Index i = 0; i < length; i += width_of<T>) {
      const auto is_below = i < block_size ? load(numbers + i) > Batch<T>(numbers[k]) : simd::Mask<T>(true);
      const Batch<T> factor = simd::divide(load(column + i), pivot);
      simd::select(is_below, factor, Batch<T>(T{0})).store_unaligned(factors.data + i);
      simd::select(is_below, factor, load(column + i)).store_unaligned(column + i);
    }
    subtract_product(panel.from(k + 1, 0), panel.from(k + 1, k), factors, count - k - 1, length, 1);
  }
}

/// As `eliminate`, for one padded matrix and its right-hand sides.
template <class T>
WEFT_NOINLINE T eliminate_rows(Matrix<T> a, Matrix<T> x, Index size, Index sides) {
  const Scratch scratch;
  const Matrix<T> panel = padded_zeros<T>(scratch, block_size + 1, size);
  T sign = 1;
  for (Index block = 0; block < size; block += block_size) {
    const Index length = size - block;
    const Index count = lesser(block_size, length);
    const Matrix<T> corner = a.from(block, block);
    for (Index j = 0; j < count; ++j) Batch<T>(T{0}).store_unaligned(&panel(j, length));
    copy(panel, corner.transposed(), count, length);
    Index pivots[block_size];
    factor_panel(panel, count, length, panel.from(block_size, 0), pivots);
    for (Index k = 0; k < count; ++k) {
      if (pivots[k] == k) continue;
      sign = -sign;
      swap_rows(&corner(k, 0), &corner(pivots[k], 0), length);
      if (sides > 0) swap_rows(&x(block + k, 0), &x(block + pivots[k], 0), sides);
    }
    const Matrix<T> lower = panel.transposed();
    copy(corner, lower, count, count);
    const auto update = [&](Matrix<T> rest, Index columns) {
      if (columns == 0) return;
      substitute_rows(lower, rest, count, columns, true);
      subtract_product(rest.from(count, 0), lower.from(count, 0), rest, length - count, columns, count);
    };
    update(corner.from(0, count), length - count);
    update(x.from(block, 0), sides);
  }
  return sign;
}

/// As `multiply_by_adjugate`, for a padded `x`.
template <class T>
void multiply_rows_by_adjugate(Matrix<T> a, Matrix<T> x, Index size, T sign) {
  ScaledProduct<T> pivots{Batch<T>(sign)};
  Index first = 0;  // of the rows that no zero has cleared
  for (Index i = 0, zeros = 0; i < size; ++i) {
    if (zeros > 0) set_zero(&x(i, 0), size);
    subtract_product(x.from(i, 0), a.from(i, first), x.from(first, 0), 1, size, i - first);
    if (a(i, i) == 0) {
      for (++zeros; first < i; ++first) set_zero(&x(first, 0), size);
    } else {
      divide_row(&x(i, 0), size, a(i, i));
      pivots.multiply(Batch<T>(a(i, i)));
    }
  }
  for (Index i = 0; i < size; ++i)
    transform_row(&x(i, 0), size, [&](Batch<T> each) WEFT_INLINE_LAMBDA { return pivots.times(each); });
}

/// Replaces the upper triangle of the padded `a` with the transpose of Cholesky's factor.
template <class T>
WEFT_NOINLINE void find_cholesky_rows(Matrix<T> a, Index size) {
  sweep_rows(a.transposed(), a, size, size, true, [&](Index i) {
    const Batch<T> root = root_of_pivot(Batch<T>(a(i, i)));
    const Index first = register_of<T>(i);
    scale_row(&a(i, first), size - first, simd::divide(Batch<T>(T{1}), root));
    a(i, i) = first_lane(root);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::linalg
