#pragma once

#include <limits>
#include <utility>

#include <weft/cpu/linalg/small_qr.hpp>

// Eigenvalues and singular values of groups of small matrices, by Jacobi's methods: each *sweep* rotates
// every pair of columns once. A lane that has converged rotates by an angle of 0 while it waits for the
// others, which changes at most the sign of a zero.
namespace weft::detail::inline WEFT_ISA::linalg {

inline constexpr int most_jacobi_sweeps = 40;

/// The rotation that makes the symmetric matrix `{{first, off}, {off, second}}` diagonal.
template <class T>
struct JacobiRotation {
  Batch<T> tangent;
  Batch<T> sine;
  Batch<T> half_tangent;  ///< Of half the angle.

  WEFT_INLINE static simd::Mask<T> is_needed(Batch<T> first, Batch<T> second, Batch<T> off, T tolerance) {
    const Batch<T> limit = simd::fma(simd::abs(simd::mul(first, second)), Batch<T>(tolerance * tolerance),
                                     Batch<T>((std::numeric_limits<T>::min)()));
    return simd::mul(off, off) > limit;
  }

  WEFT_INLINE JacobiRotation(Batch<T> first, Batch<T> second, Batch<T> off, simd::Mask<T> is_active) {
    const Batch<T> zero(T{0});
    const Batch<T> one(T{1});
    const Batch<T> gap = simd::mul(simd::sub(second, first), Batch<T>(0.5));
    const Batch<T> radius = simd::sqrt(simd::fma(gap, gap, simd::mul(off, off)));
    const Batch<T> run = simd::add(gap, simd::select(gap < zero, simd::negate(radius), radius));
    tangent = simd::select(is_active, simd::divide(off, run), zero);
    const Batch<T> secant = simd::sqrt(simd::fma(tangent, tangent, one));
    sine = simd::divide(tangent, secant);
    half_tangent = simd::divide(tangent, simd::add(secant, one));
  }

  /// As a correction, since a small angle's cosine rounds to 1, and would lengthen the vectors each time.
  WEFT_INLINE void turn(Batch<T>& x, Batch<T>& y) const {
    const Batch<T> old = x;
    x = simd::fnma(sine, simd::fma(half_tangent, old, y), old);
    y = simd::fma(sine, simd::fnma(half_tangent, y, old), y);
  }

  WEFT_INLINE void turn_columns(Group<T> x, Index rows, Index p, Index q) const {
    for (Index i = 0; i < rows; ++i) turn(x(i, p), x(i, q));
  }
};

/// Scales a group's matrices to about 1, and results back.
template <class T>
class Normalised {
 public:
  Normalised(Batch<T>* elements, Index count) {
    Batch<T> largest(T{0});
    for (Index i = 0; i < count; ++i) largest = simd::maximum(largest, simd::abs(elements[i]));
    const Scale<T> scale(largest);
    for (Index i = 0; i < count; ++i) elements[i] = simd::mul(elements[i], scale.reciprocal);
    unit_ = scale.unit;
    zero_or_nan_ = simd::mul(largest, simd::opaque(Batch<T>(T{0})));
  }

  /// The last `values` of the results scale with the matrix. Every zero becomes positive, and all the results
  /// of a matrix that is not finite become NaN.
  void finish(Batch<T>* results, Index count, Index values) const {
    for (Index i = 0; i < count; ++i)
      results[i] = simd::fma(results[i], i < count - values ? Batch<T>(T{1}) : unit_, zero_or_nan_);
  }

 private:
  Batch<T> unit_;
  Batch<T> zero_or_nan_;
};

/// Sorts the columns by the last row.
template <class T>
void sort_columns(Group<T> x, Index rows, Index columns, bool is_rising) {
  for (Index p = 0; p < columns; ++p) {
    for (Index q = p + 1; q < columns; ++q) {
      const auto is_wrong = is_rising ? x(rows - 1, q) < x(rows - 1, p) : x(rows - 1, q) > x(rows - 1, p);
      for (Index i = 0; i < rows; ++i) exchange_where<T>(is_wrong, x(i, p), x(i, q));
    }
  }
}

/// Negates each column whose largest element, from row `first` on, is negative.
template <class T>
void orient_columns(Group<T> x, Index first, Index rows, Index columns) {
  for (Index j = 0; j < columns; ++j) {
    Batch<T> largest = x(first, j);
    for (Index i = first + 1; i < rows; ++i)
      largest = simd::select(simd::abs(x(i, j)) > simd::abs(largest), x(i, j), largest);
    for (Index i = 0; i < rows; ++i) x(i, j) = simd::times_sign(x(i, j), largest);
  }
}

/// Reads the lower triangle of the row-major `elements`. The result's rows are those of the eigenvectors, if
/// they are wanted, and then the eigenvalues.
template <class T>
void find_eigenvalues(Batch<T>* elements, Batch<T>* result, Index size, bool with_vectors) {
  const Group<T> a{elements, size};
  const Group<T> vectors{result, size};
  const Index vector_rows = with_vectors ? size : 0;
  for (Index i = 0; i < size; ++i) {
    for (Index j = 0; j < i; ++j) a(j, i) = a(i, j);
  }
  const Normalised<T> normalised(elements, size * size);
  set_identity<T>(vectors, vector_rows, size);
  const auto lower = [&](Index i, Index j)
                         WEFT_INLINE_LAMBDA -> Batch<T>& { return a(greater(i, j), lesser(i, j)); };
  bool has_turned = true;
  for (int sweep = 0; sweep < most_jacobi_sweeps && std::exchange(has_turned, false); ++sweep) {
    for (Index p = 0; p < size; ++p) {
      for (Index q = p + 1; q < size; ++q) {
        const Batch<T> off = a(q, p);
        const auto is_active =
            JacobiRotation<T>::is_needed(a(p, p), a(q, q), off, std::numeric_limits<T>::epsilon() / 2);
        if (is_active.mask() == 0) continue;
        has_turned = true;
        const JacobiRotation<T> rotation(a(p, p), a(q, q), off, is_active);
        a(p, p) = simd::fnma(rotation.tangent, off, a(p, p));
        a(q, q) = simd::fma(rotation.tangent, off, a(q, q));
        a(q, p) = simd::select(is_active, Batch<T>(T{0}), off);
        for (Index i = 0; i < size; ++i) {
          if (i != p && i != q) rotation.turn(lower(i, p), lower(i, q));
        }
        rotation.turn_columns(vectors, vector_rows, p, q);
      }
    }
  }
  for (Index j = 0; j < size; ++j) vectors(vector_rows, j) = a(j, j);
  sort_columns<T>(vectors, vector_rows + 1, size, true);
  if (with_vectors) orient_columns<T>(vectors, 0, size, size);
  normalised.finish(result, (vector_rows + 1) * size, size);
}

template <class T>
WEFT_INLINE Batch<T> product_of_columns(Group<T> x, Index rows, Index p, Index q) {
  Batch<T> total(T{0});
  for (Index i = 0; i < rows; ++i) total = simd::fma(x(i, p), x(i, q), total);
  return total;
}

/// Rotates the columns of `x` until they are orthogonal, and those of `turns` with them.
template <class T>
void orthogonalise_columns(Group<T> x, Index rows, Index columns, Group<T> turns, Index turn_rows) {
  const T tolerance = std::numeric_limits<T>::epsilon() * (1 + static_cast<T>(rows) / 8);
  bool has_turned = true;
  for (int sweep = 0; sweep < most_jacobi_sweeps && std::exchange(has_turned, false); ++sweep) {
    for (Index p = 0; p < columns; ++p) {
      for (Index q = p + 1; q < columns; ++q) {
        const Batch<T> first = product_of_columns<T>(x, rows, p, p);
        const Batch<T> second = product_of_columns<T>(x, rows, q, q);
        const Batch<T> off = product_of_columns<T>(x, rows, p, q);
        const auto is_active = JacobiRotation<T>::is_needed(first, second, off, tolerance);
        if (is_active.mask() == 0) continue;
        has_turned = true;
        const JacobiRotation<T> rotation(first, second, off, is_active);
        rotation.turn_columns(x, rows, p, q);
        rotation.turn_columns(turns, turn_rows, p, q);
      }
    }
  }
}

/// The result's rows are those of U and of V, if they are wanted, and then the singular values. `spare` has
/// room for `sizes.least()` values.
template <class T>
void find_singular_values(Batch<T>* elements, Batch<T>* result, Batch<T>* spare, Sizes sizes,
                          bool with_vectors) {
  const Index length = sizes.most();
  const Index count = sizes.least();
  const bool is_tall = sizes.rows >= sizes.columns;
  const Index vector_rows = with_vectors ? length + count : 0;
  const Group<T> a = is_tall ? Group<T>{elements, sizes.columns} : Group<T>{elements, 1, sizes.columns};
  const Group<T> all{result, count};
  const Group<T> turns = all.from(is_tall && with_vectors ? length : 0, 0);
  const Normalised<T> normalised(elements, length * count);
  set_identity<T>(turns, with_vectors ? count : 0, count);
  orthogonalise_columns<T>(a, length, count, turns, with_vectors ? count : 0);
  for (Index j = 0; j < count; ++j) all(vector_rows, j) = simd::sqrt(product_of_columns<T>(a, length, j, j));
  if (with_vectors) {
    // QR gives the columns a length of 1, and finds a direction for those that have none, which come last.
    const Group<T> directions = all.from(is_tall ? 0 : count, 0);
    for (Index i = 0; i < length * count; ++i) directions.data[i] = a(i / count, i % count);
    sort_columns<T>(all, vector_rows + 1, count, false);
    for (Index i = 0; i < length * count; ++i) elements[i] = directions.data[i];
    const Group<T> triangle{elements, count};
    find_qr<T>(triangle, directions, spare, {length, count});
    for (Index j = 0; j < count; ++j) {
      const auto is_reversed = triangle(j, j) < Batch<T>(T{0});
      for (Index i = 0; i < count; ++i)
        turns(i, j) = simd::select(is_reversed, simd::negate(turns(i, j)), turns(i, j));
    }
    orient_columns<T>(all, sizes.rows, vector_rows, count);
  } else {
    sort_columns<T>(all, 1, count, false);
  }
  normalised.finish(result, (vector_rows + 1) * count, count);
}

}  // namespace weft::detail::inline WEFT_ISA::linalg
