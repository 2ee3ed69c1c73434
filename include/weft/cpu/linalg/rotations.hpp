#pragma once

#include <cmath>

#include <weft/cpu/linalg/rows.hpp>

namespace weft::detail::inline WEFT_ISA::linalg {

/// Givens' rotation that turns `(x, y)` into `(length, 0)`, for numbers whose squares do not overflow.
struct Rotation {
  double cosine = 1;
  double sine = 0;
  double length = 0;

  Rotation() = default;
  WEFT_INLINE Rotation(double x, double y) {
    const double squares = x * x + y * y;
    length = squares > 1e-290 ? std::sqrt(squares) : std::hypot(x, y);
    if (length == 0) return;
    cosine = x / length;
    sine = y / length;
  }

  WEFT_INLINE void turn(double& x, double& y) const {
    const double old = x;
    x = cosine * x + sine * y;
    y = cosine * y - sine * old;
  }
};

/// The padded rows that collect an iteration's rotations. With a length of 0 there are none.
template <class T>
struct RotatedRows {
  Matrix<T> rows;
  Index length = 0;

  /// Rotation `k` turns rows `k` and `k + 1`, for each `k` in [first, last).
  void turn_neighbours(const Rotation* rotations, Index first, Index last) const {
    turn(rows.from(first, 0), rotations + first, last - first);
  }

  void turn_pair(const Rotation& rotation, Index first, Index second) const {
    turn({rows.from(first, 0).data, (second - first) * rows.row_step}, &rotation, 1);
  }

 private:
  WEFT_NOINLINE void turn(Matrix<T> x, const Rotation* rotations, Index count) const {
    Index j = 0;
    for (; j + 3 * width_of<T> < length; j += 4 * width_of<T>)
      turn_strip<4>(x.data + j, x.row_step, rotations, count);
    for (; j < length; j += width_of<T>) turn_strip<1>(x.data + j, x.row_step, rotations, count);
  }

  /// The row that two rotations share stays in registers.
  template <int Registers>
  WEFT_INLINE static void turn_strip(T* row, Index step, const Rotation* rotations, Index count) {
    Batch<T> shared[std::size_t{Registers}];
#pragma GCC unroll 4
    for (int j = 0; j < Registers; ++j) shared[j] = load(row + j * width_of<T>);
    for (Index k = 0; k < count; ++k, row += step) {
      const Batch<T> cosine(static_cast<T>(rotations[k].cosine));
      const Batch<T> sine(static_cast<T>(rotations[k].sine));
#pragma GCC unroll 4
      for (int j = 0; j < Registers; ++j) {
        const Batch<T> next = load(row + step + j * width_of<T>);
        simd::fma(cosine, shared[j], simd::mul(sine, next)).store_unaligned(row + j * width_of<T>);
        shared[j] = simd::fnma(sine, shared[j], simd::mul(cosine, next));
      }
    }
#pragma GCC unroll 4
    for (int j = 0; j < Registers; ++j) shared[j].store_unaligned(row + j * width_of<T>);
  }
};

}  // namespace weft::detail::inline WEFT_ISA::linalg
