#pragma once

#include <bit>
#include <cstring>
#include <type_traits>

#include <weft/cpu/linalg/matrix_batch.hpp>
#include <weft/cpu/linalg/scaling.hpp>

// Large matrices are worked on one at a time, with the lanes along their rows. They are copied into *padded*
// matrices, whose rows end in at least a register of zeros. So every loop takes whole registers, and a range
// of columns may be rounded up.
namespace weft::detail::inline WEFT_ISA::linalg {

template <class T>
WEFT_INLINE Batch<T> load(const T* source) {
  return Batch<T>::load_unaligned(source);
}

/// The start of the register that holds a column.
template <class T>
constexpr Index register_of(Index column) {
  return column / width_of<T> * width_of<T>;
}

template <class T>
void set_zero(T* elements, Index count) {
  std::memset(elements, 0, static_cast<std::size_t>(count) * sizeof(T));
}

template <class T>
Matrix<T> padded_zeros(const Scratch& scratch, Index rows, Index columns) {
  const Index step = round_up(columns, width_of<T>) + width_of<T>;
  const Matrix<T> matrix{take_elements<T>(scratch, rows * step), step};
  set_zero(matrix.data, rows * step);
  return matrix;
}

template <class T>
Matrix<T> padded_identity(const Scratch& scratch, Index rows, Index columns) {
  const Matrix<T> matrix = padded_zeros<T>(scratch, rows, columns);
  for (Index i = 0; i < rows; ++i) matrix(i, i) = 1;
  return matrix;
}

/// One copy of the code for all callers.
template <class T>
WEFT_NOINLINE void copy(Matrix<T> to, Matrix<T> from, Index rows, Index columns) {
  copy_matrix(to, from, rows, columns);
}

template <class T>
Matrix<T> padded_copy(const Scratch& scratch, Matrix<T> from, Index rows, Index columns) {
  const Matrix<T> matrix = padded_zeros<T>(scratch, rows, columns);
  copy(matrix, from, rows, columns);
  return matrix;
}

template <class T>
WEFT_INLINE void transform_row(T* row, Index length, auto function) {
  for (Index j = 0; j < length; j += width_of<T>) function(load(row + j)).store_unaligned(row + j);
}

template <class T>
WEFT_INLINE void scale_row(T* row, Index length, Batch<T> factor) {
  transform_row(row, length, [&](Batch<T> x) WEFT_INLINE_LAMBDA { return simd::mul(x, factor); });
}

template <class T>
WEFT_INLINE void divide_row(T* row, Index length, T divisor) {
  transform_row(row, length,
                [&](Batch<T> x) WEFT_INLINE_LAMBDA { return simd::divide(x, Batch<T>(divisor)); });
}

template <class T>
WEFT_INLINE void swap_rows(T* a, T* b, Index length) {
  for (Index j = 0; j < length; j += width_of<T>) {
    const Batch<T> old = load(a + j);
    load(b + j).store_unaligned(a + j);
    old.store_unaligned(b + j);
  }
}

template <class T>
WEFT_INLINE T sum_of_lanes(Batch<T> x) {
  return simd::fold(x, [](Batch<T> a, Batch<T> b) WEFT_INLINE_LAMBDA { return simd::add(a, b); });
}

template <class T>
WEFT_INLINE T product_of_rows(const T* a, const T* b, Index length) {
  Batch<T> total(T{0});
  for (Index j = 0; j < length; j += width_of<T>) total = simd::fma(load(a + j), load(b + j), total);
  return sum_of_lanes(total);
}

/// NaN if any element is, since magnitudes are compared as integers.
template <class T>
WEFT_INLINE T largest_magnitude(const T* row, Index length) {
  const auto larger = [](Batch<T> a, Batch<T> b) WEFT_INLINE_LAMBDA {
    using Signed = std::make_signed_t<simd::Bits<T>>;
    return simd::reinterpret<T>(simd::maximum(simd::reinterpret<Signed>(a), simd::reinterpret<Signed>(b)));
  };
  Batch<T> largest(T{0});
  for (Index j = 0; j < length; j += width_of<T>) largest = larger(largest, simd::abs(load(row + j)));
  return simd::fold(largest, larger);
}

/// Of the first element of the largest magnitude, or 0 if there is a NaN.
template <class T>
Index position_of_largest(const T* row, Index length) {
  const Batch<T> largest(largest_magnitude(row, length));
  for (Index j = 0; j < length; j += width_of<T>) {
    const auto found = (simd::abs(load(row + j)) == largest).mask();
    if (found != 0) return lesser(j + std::countr_zero(found), length - 1);
  }
  return 0;
}

template <int Rows, int Registers, class T>
WEFT_INLINE void subtract_patch(Matrix<T> c, Matrix<T> a, Matrix<T> b, Index depth) {
  Batch<T> rest[std::size_t{Rows * Registers}];
  const auto place = [&](int at) WEFT_INLINE_LAMBDA {
    return c.data + at / Registers * c.row_step + at % Registers * width_of<T>;
  };
#pragma GCC unroll 16
  for (int at = 0; at < Rows * Registers; ++at) rest[at] = load(place(at));
#pragma GCC unroll 1
  for (; depth > 0; --depth, a.data += a.column_step, b.data += b.row_step) {
    Batch<T> row[std::size_t{Registers}];
#pragma GCC unroll 4
    for (int j = 0; j < Registers; ++j) row[j] = simd::opaque(load(b.data + j * width_of<T>));
#pragma GCC unroll 4
    for (int i = 0; i < Rows; ++i) {
      const Batch<T> factor(a.data[i * a.row_step]);
#pragma GCC unroll 4
      for (int j = 0; j < Registers; ++j)
        rest[i * Registers + j] = simd::fnma(factor, row[j], rest[i * Registers + j]);
    }
  }
#pragma GCC unroll 16
  for (int at = 0; at < Rows * Registers; ++at) rest[at].store_unaligned(place(at));
}

/// `subtract_product` for a fixed number of rows.
template <int Rows, class T>
WEFT_NOINLINE void subtract_strip(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b, Index columns,
                                  Index depth) {
  constexpr int registers = WEFT_AVX512 || Rows == 1 ? 4 : 3;
  const auto from = [](Matrix<T> matrix, Index j) { return Matrix<T>{matrix.data + j, matrix.row_step}; };
  Index j = 0;
  for (; j + (registers - 1) * width_of<T> < columns; j += registers * width_of<T>)
    subtract_patch<Rows, registers>(from(c, j), a, from(b, j), depth);
  for (; j + width_of<T> < columns; j += 2 * width_of<T>)
    subtract_patch<Rows, 2>(from(c, j), a, from(b, j), depth);
  if (j < columns) subtract_patch<Rows, 1>(from(c, j), a, from(b, j), depth);
}

/// `c -= a b`, where `c` and `b` are padded, and `a` has any strides. Unlike `gemm` it neither packs nor
/// plans, which suits the shallow products of a factorisation, and it is much less to compile.
template <class T>
WEFT_INLINE void subtract_product(Matrix<T> c, Matrix<T> a, Matrix<T> b, Index rows, Index columns,
                                  Index depth) {
  if (depth == 0) return;
  Index i = 0;
  for (; i + 4 <= rows; i += 4) subtract_strip<4>(c.from(i, 0), a.from(i, 0), b, columns, depth);
  for (; i < rows; ++i) subtract_strip<1>(c.from(i, 0), a.from(i, 0), b, columns, depth);
}

}  // namespace weft::detail::inline WEFT_ISA::linalg
