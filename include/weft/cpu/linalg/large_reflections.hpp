#pragma once

#include <weft/cpu/linalg/reflection.hpp>
#include <weft/cpu/linalg/rows.hpp>

// Householder's reflections on one padded matrix: QR, and the reductions to three and to two diagonals. The
// vectors that they act on are rows, so callers pass the transpose.
namespace weft::detail::inline WEFT_ISA::linalg {

/// A sequence of reflections of rows of `length` elements. Number `k` leaves the first `k + shift` alone.
template <class T>
class Reflections {
 public:
  Reflections(const Scratch& scratch, Index count, Index length, Index shift)
      : vectors_(padded_zeros<T>(scratch, count, length)),
        weights_(take_elements<T>(scratch, count)),
        length_(length),
        shift_(shift) {}

  /// With zeros before its head.
  Matrix<T> vector(Index k) const { return vectors_.from(k, 0); }
  T weight(Index k) const { return weights_[k]; }

  /// Appends the reflection that clears the first row of `x` after the head, and returns the head's image.
  WEFT_NOINLINE T append(Matrix<T> x) {
    const Index head = count_ + shift_;
    const Index length = length_ - head;
    T* const v = &vectors_(count_, head);
    for (Index j = 0; j < length; ++j) v[j] = x(0, head + j);
    const Scale<T> scale{Batch<T>(largest_magnitude(v, length))};
    scale_row(v, length, scale.reciprocal);
    const Reflection<T> reflection(Batch<T>(*v), Batch<T>(product_of_rows(v + 1, v + 1, length - 1)));
    scale_row(v, length, reflection.tail_factor);
    *v = 1;
    weights_[count_++] = first_lane(reflection.weight);
    return first_lane(simd::mul(reflection.image, scale.unit));
  }

  /// Applies number `k` to the rows of a padded matrix.
  WEFT_NOINLINE void apply(Index k, Matrix<T> x, Index rows) const {
    Index i = 0;
    for (; i + 8 <= rows; i += 8) apply_to<8>(k, x.from(i, 0));
    for (; i + 4 <= rows; i += 4) apply_to<4>(k, x.from(i, 0));
    for (; i < rows; ++i) apply_to<1>(k, x.from(i, 0));
  }

  /// The first columns of the product of all, as the rows of a padded matrix.
  Matrix<T> basis(const Scratch& scratch, Index rows) const {
    const Matrix<T> q = padded_identity<T>(scratch, rows, length_);
    for (Index first = 0; first < rows; first += rows_in_cache) {
      const Index end = lesser(first + rows_in_cache, rows);
      for (Index k = lesser(count_, end - shift_) - 1; k >= 0; --k) apply(k, q.from(first, 0), end - first);
    }
    return q;
  }

  /// So many rows stay in the first cache while the reflections pass over them.
  static constexpr Index rows_in_cache = 8;

 private:
  template <int Rows>
  WEFT_INLINE void apply_to(Index k, Matrix<T> x) const {
    const T* const v = &vectors_(k, 0);
    const Index first = register_of<T>(k + shift_);
    const Index end = length_;
    Batch<T> along[std::size_t{Rows}];
#pragma GCC unroll 8
    for (int i = 0; i < Rows; ++i) along[i] = Batch<T>(T{0});
    for (Index j = first; j < end; j += width_of<T>) {
#pragma GCC unroll 8
      for (int i = 0; i < Rows; ++i)
        along[i] = simd::fma(load(v + j), load(x.data + i * x.row_step + j), along[i]);
    }
#pragma GCC unroll 8
    for (int i = 0; i < Rows; ++i) along[i] = Batch<T>(sum_of_lanes(along[i]) * weights_[k]);
    for (Index j = first; j < end; j += width_of<T>) {
      const Batch<T> part = load(v + j);
#pragma GCC unroll 8
      for (int i = 0; i < Rows; ++i) {
        T* const place = x.data + i * x.row_step + j;
        simd::fnma(along[i], part, load(place)).store_unaligned(place);
      }
    }
  }

  Matrix<T> vectors_;
  T* weights_;
  Index length_;
  Index shift_;
  Index count_ = 0;
};

/// Leaves the transpose of R in the lower triangle of `columns`, which holds the matrix's columns as rows.
/// Returns the columns of Q as rows.
template <class T>
Matrix<T> find_qr_rows(const Scratch& scratch, Matrix<T> columns, Sizes sizes) {
  constexpr Index together = Reflections<T>::rows_in_cache;
  Reflections<T> reflections(scratch, sizes.least(), sizes.rows, 0);
  for (Index first = 0; first < sizes.columns; first += together) {
    const Index end = lesser(first + together, sizes.columns);
    for (Index k = 0; k < lesser(end, sizes.least()); ++k) {
      if (k >= first) columns(k, k) = reflections.append(columns.from(k, 0));
      const Index next = greater(first, k + 1);
      reflections.apply(k, columns.from(next, 0), end - next);
    }
  }
  return reflections.basis(scratch, sizes.least());
}

/// A matrix of which only a diagonal and its neighbour matter. The iterations on it run in double, which
/// costs no more.
struct TwoDiagonals {
  double* main;
  double* next;
  Index size;

  TwoDiagonals(const Scratch& scratch, Index count)
      : main(take_elements<double>(scratch, count)),
        next(take_elements<double>(scratch, count)),
        size(count) {}
};

/// Reduces the symmetric `a`, of which it reads both triangles, to `Q T Q'` with a tridiagonal T.
template <class T>
Reflections<T> tridiagonalise(const Scratch& scratch, Matrix<T> a, const TwoDiagonals& band) {
  const Index size = band.size;
  Reflections<T> reflections(scratch, size, size, 1);
  const Matrix<T> pair = padded_zeros<T>(scratch, 2, size);
  T* const v = &pair(0, 0);
  T* const w = &pair(1, 0);
  for (Index k = 0; k + 1 < size; ++k) {
    band.main[k] = a(k, k);
    band.next[k] = reflections.append(a.from(k, 0));
    // Reflecting both sides subtracts `v w' + w v'`, where w is `weight * a v`, less half its part along v.
    const Index first = register_of<T>(k + 1);
    const Index rows = size - k - 1;
    const Matrix<T> rest = a.from(k + 1, first);
    std::memcpy(v, reflections.vector(k).data, static_cast<std::size_t>(pair.row_step) * sizeof(T));
    set_zero(w, pair.row_step);
    subtract_product(pair.from(1, first), pair.from(0, k + 1), rest, 1, size - first, rows);
    scale_row(w + first, size - first, Batch<T>(-reflections.weight(k)));
    T along = product_of_rows(v + first, w + first, size - first) * reflections.weight(k) / 2;
    subtract_product(pair.from(1, first), {&along}, pair.from(0, first), 1, size - first, 1);
    subtract_product(rest, upside_down(pair, 2).transposed().from(k + 1, 0), pair.from(0, first), rows,
                     size - first, 2);
  }
  band.main[size - 1] = a(size - 1, size - 1);
  return reflections;
}

/// Reduces a tall matrix, whose columns are the rows of `columns`, to `U B V'` with an upper bidiagonal B.
/// `left` gets the reflections of U, and `right` those of V.
template <class T>
void bidiagonalise(Matrix<T> columns, Index length, const TwoDiagonals& band, Reflections<T>& left,
                   Reflections<T>& right) {
  const Scratch scratch;
  const Matrix<T> sum = padded_zeros<T>(scratch, 1, length);
  for (Index k = 0; k < band.size; ++k) {
    const Index rows = band.size - k - 1;
    band.main[k] = left.append(columns.from(k, 0));
    if (rows == 0) break;
    left.apply(k, columns.from(k + 1, 0), rows);
    band.next[k] = right.append(columns.transposed().from(k, 0));
    const Index first = register_of<T>(k + 1);
    const Matrix<T> rest = columns.from(k + 1, first);
    const Matrix<T> v = right.vector(k).from(0, k + 1);
    set_zero(sum.data, sum.row_step);
    subtract_product(sum, v, rest, 1, length - first, rows);
    scale_row(sum.data, length - first, Batch<T>(-right.weight(k)));
    subtract_product(rest, v.transposed(), sum, rows, length - first, 1);
  }
}

}  // namespace weft::detail::inline WEFT_ISA::linalg
