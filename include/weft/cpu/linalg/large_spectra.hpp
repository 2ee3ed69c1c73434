#pragma once

#include <cmath>
#include <limits>
#include <utility>

#include <weft/core/floats.hpp>
#include <weft/cpu/linalg/large_reflections.hpp>
#include <weft/cpu/linalg/rotations.hpp>

// Eigenvalues and singular values of one large matrix. It is scaled to about 1 and reduced to a band. Then
// implicitly shifted QR steps chase a *bulge* down the band, until all but its diagonal is negligible.
namespace weft::detail::inline WEFT_ISA::linalg {

inline constexpr Index most_steps_per_value = 30;

/// The eigenvalue of `{{first, off}, {off, last}}` that is nearer to `last`.
inline double wilkinson_shift(double first, double off, double last) {
  const double gap = (first - last) / 2;
  const double radius = std::sqrt(gap * gap + off * off);
  return radius == 0 ? last : last - off * off / (gap < 0 ? gap - radius : gap + radius);
}

/// Calls `step(first, last)` on the last part of the band that does not fall apart, until none is left.
/// Returns whether that happened in time.
template <class T>
WEFT_INLINE bool iterate_on_band(const TwoDiagonals& band, auto step) {
  constexpr double epsilon = std::numeric_limits<T>::epsilon();
  const auto parts_after = [&](Index k) {
    const double beside = std::abs(band.main[k]) + std::abs(band.main[k + 1]);
    if (std::abs(band.next[k]) > epsilon / 4 * (beside + epsilon)) return false;
    band.next[k] = 0;
    return true;
  };
  Index steps_left = most_steps_per_value * band.size;
  for (Index last = band.size - 1; last > 0;) {
    Index first = last;
    while (first > 0 && !parts_after(first - 1)) --first;
    if (first == last) {
      --last;
    } else if (steps_left-- > 0) {
      step(first, last);
    } else {
      return false;
    }
  }
  return true;
}

template <class T>
WEFT_NOINLINE bool diagonalise_tridiagonal(const TwoDiagonals& band, RotatedRows<T> vectors) {
  const Scratch scratch;
  auto* const rotations = take_elements<Rotation>(scratch, band.size);
  double* const main = band.main;
  double* const next = band.next;
  return iterate_on_band<T>(band, [&](Index first, Index last) {
    double x = main[first] - wilkinson_shift(main[last - 1], next[last - 1], main[last]);
    double bulge = next[first];
    for (Index k = first; k < last; ++k) {
      const auto [cosine, sine, length] = rotations[k] = Rotation(x, bulge);
      if (k > first) next[k - 1] = length;
      const double mixed = sine * (main[k + 1] - main[k]) + 2 * cosine * next[k];
      main[k] += sine * mixed;
      main[k + 1] -= sine * mixed;
      x = next[k] = cosine * mixed - next[k];
      if (k + 1 == last) break;
      bulge = sine * next[k + 1];
      next[k + 1] *= cosine;
    }
    vectors.turn_neighbours(rotations, first, last);
  });
}

/// A zero on the diagonal would stop the bulge, so this parts the band there. Returns whether there was one.
template <class T>
bool part_at_zero(const TwoDiagonals& band, Index first, Index last, RotatedRows<T> left,
                  RotatedRows<T> right) {
  constexpr double epsilon = std::numeric_limits<T>::epsilon();
  Index zero = last;
  while (zero >= first && std::abs(band.main[zero]) > epsilon * epsilon) --zero;
  if (zero < first) return false;
  band.main[zero] = 0;
  // Its neighbour is chased along its row, or else up the last column.
  const bool goes_up = zero == last;
  double bulge = std::exchange(band.next[goes_up ? last - 1 : zero], 0);
  for (Index k = goes_up ? last - 1 : zero + 1; k >= first && k <= last; k += goes_up ? -1 : 1) {
    const Rotation rotation(band.main[k], bulge);
    band.main[k] = rotation.length;
    (goes_up ? right : left).turn_pair(rotation, k, zero);
    bulge = 0;
    if (k != (goes_up ? first : last)) rotation.turn(band.next[goes_up ? k - 1 : k], bulge);
  }
  return true;
}

/// The values that it leaves may be negative.
template <class T>
WEFT_NOINLINE bool diagonalise_bidiagonal(const TwoDiagonals& band, RotatedRows<T> left,
                                          RotatedRows<T> right) {
  const Scratch scratch;
  auto* const of_rows = take_elements<Rotation>(scratch, band.size);
  auto* const of_columns = take_elements<Rotation>(scratch, band.size);
  double* const main = band.main;
  double* const next = band.next;
  return iterate_on_band<T>(band, [&](Index first, Index last) {
    if (part_at_zero(band, first, last, left, right)) return;
    const auto column_squares = [&](Index k) {
      return main[k] * main[k] + (k > first ? next[k - 1] * next[k - 1] : 0);
    };
    double x = column_squares(first) - wilkinson_shift(column_squares(last - 1),
                                                       main[last - 1] * next[last - 1], column_squares(last));
    double bulge = main[first] * next[first];
    for (Index k = first; k < last; ++k) {
      const Rotation columns = of_columns[k] = Rotation(x, bulge);
      if (k > first) next[k - 1] = columns.length;
      columns.turn(main[k], next[k]);
      const Rotation rows = of_rows[k] = Rotation(main[k], columns.sine * main[k + 1]);
      main[k] = rows.length;
      main[k + 1] *= columns.cosine;
      rows.turn(next[k], main[k + 1]);
      if (k + 1 == last) break;
      x = next[k];
      bulge = rows.sine * next[k + 1];
      next[k + 1] *= rows.cosine;
    }
    left.turn_neighbours(of_rows, first, last);
    right.turn_neighbours(of_columns, first, last);
  });
}

/// Scales a padded matrix to about 1. Returns the factor that undoes that, or 0 if the matrix is not finite.
template <class T>
T normalise_rows(Matrix<T> a, Index rows) {
  const T largest = largest_magnitude(a.data, rows * a.row_step);
  const Scale<T> scale{Batch<T>(largest)};
  scale_row(a.data, rows * a.row_step, scale.reciprocal);
  return is_finite(largest) ? first_lane(scale.unit) : 0;
}

/// Sorts the values with their vectors, gives the vectors of `second` a positive largest element, and writes
/// the result: the columns of `first` and of `second`, and then a row of the values.
template <class T>
WEFT_NOINLINE void write_spectrum(T* result, const TwoDiagonals& band, T unit, bool is_rising,
                                  RotatedRows<T> first, RotatedRows<T> second) {
  double* const values = band.main;
  for (Index k = 0; k < band.size; ++k) {
    Index best = k;
    for (Index other = k + 1; other < band.size; ++other) {
      if (is_rising ? values[other] < values[best] : values[other] > values[best]) best = other;
    }
    std::swap(values[k], values[best]);
    result[(first.length + second.length) * band.size + k] = static_cast<T>(values[k]) * unit;
    if (second.length == 0) continue;
    const Batch<T> sign(second.rows(best, position_of_largest(&second.rows(best, 0), second.length)) < 0 ? -1
                                                                                                         : 1);
    for (const RotatedRows<T>& vectors : {first, second}) {
      swap_rows(vectors.rows.from(k, 0).data, vectors.rows.from(best, 0).data, vectors.length);
      scale_row(vectors.rows.from(k, 0).data, vectors.length, sign);
    }
  }
  for (const RotatedRows<T>& vectors : {first, second}) {
    if (vectors.length > 0)
      copy<T>({result, band.size}, vectors.rows.transposed(), vectors.length, band.size);
    result += vectors.length * band.size;
  }
}

template <class T>
void set_not_a_number(T* elements, Index count) {
  std::memset(elements, 0xFF, static_cast<std::size_t>(count) * sizeof(T));
}

/// As `find_eigenvalues`, for one matrix of any strides.
template <class T>
void find_large_eigenvalues(Matrix<T> matrix, T* result, Index size, bool with_vectors) {
  const Scratch scratch;
  const Matrix<T> a = padded_copy(scratch, matrix.transposed(), size, size);
  for (Index i = 0; i < size; ++i) {
    for (Index j = 0; j < i; ++j) a(i, j) = matrix(i, j);
  }
  if (const T unit = normalise_rows(a, size); unit != 0) {
    const TwoDiagonals band(scratch, size);
    const Reflections<T> reflections = tridiagonalise(scratch, a, band);
    RotatedRows<T> vectors;
    if (with_vectors) vectors = {reflections.basis(scratch, size), size};
    if (diagonalise_tridiagonal(band, vectors)) return write_spectrum(result, band, unit, true, {}, vectors);
  }
  set_not_a_number(result, with_vectors ? (size + 1) * size : size);
}

/// As `find_singular_values`, for one matrix of any strides.
template <class T>
void find_large_singular_values(Matrix<T> matrix, T* result, Sizes sizes, bool with_vectors) {
  const Scratch scratch;
  const Index length = sizes.most();
  const Index count = sizes.least();
  const bool is_tall = sizes.rows >= sizes.columns;
  const Matrix<T> columns = padded_copy(scratch, is_tall ? matrix.transposed() : matrix, count, length);
  if (const T unit = normalise_rows(columns, count); unit != 0) {
    const TwoDiagonals band(scratch, count);
    Reflections<T> of_left(scratch, count, length, 0);
    Reflections<T> of_right(scratch, count, count, 1);
    bidiagonalise(columns, length, band, of_left, of_right);
    RotatedRows<T> left;
    RotatedRows<T> right;
    if (with_vectors) {
      left = {of_left.basis(scratch, count), length};
      right = {of_right.basis(scratch, count), count};
    }
    if (diagonalise_bidiagonal(band, left, right)) {
      for (Index k = 0; k < count; ++k) {
        if (band.main[k] < 0) scale_row(right.rows.from(k, 0).data, right.length, Batch<T>(T{-1}));
        band.main[k] = std::abs(band.main[k]);
      }
      return write_spectrum(result, band, unit, false, is_tall ? left : right, is_tall ? right : left);
    }
  }
  set_not_a_number(result, with_vectors ? (length + count + 1) * count : count);
}

}  // namespace weft::detail::inline WEFT_ISA::linalg
