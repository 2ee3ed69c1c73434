#pragma once

#include <weft/cpu/linalg/matrix_batch.hpp>
#include <weft/cpu/linalg/scaling.hpp>
#include <weft/cpu/simd/interleave.hpp>

// Small matrices across the lanes. A *group* is as many matrices as a register has lanes, held as one matrix
// of registers: register (i, j) has element (i, j) of each. An algorithm on it reads as it would on numbers,
// but selects where it would branch, so no lane's result depends on another's.
namespace weft::detail::inline WEFT_ISA::linalg {

template <class T>
using Group = Matrix<Batch<T>>;

template <class T>
WEFT_INLINE void exchange_where(simd::Mask<T> mask, Batch<T>& a, Batch<T>& b) {
  const Batch<T> old = a;
  a = simd::select(mask, b, a);
  b = simd::select(mask, old, b);
}

template <class T>
WEFT_INLINE void set_identity(Group<T> group, Index rows, Index columns) {
#pragma GCC unroll 4
  for (Index i = 0; i < rows; ++i) {
#pragma GCC unroll 4
    for (Index j = 0; j < columns; ++j) group(i, j) = Batch<T>(i == j ? T{1} : T{0});
  }
}

/// Reads `length` consecutive elements, at least a quad of them, of matrices that lie `step` apart.
template <class T>
WEFT_INLINE void load_run(Batch<T>* to, Index to_step, const T* from, Index length, Index step) {
  for (Index next = 0; next < length; next += simd::quad<T>) {
    const Index at = lesser(next, length - simd::quad<T>);
    Batch<T> quad[simd::quad<T>];
    simd::load_columns(quad, from + at, step);
#pragma GCC unroll 4
    for (Index i = 0; i < simd::quad<T>; ++i) to[(at + i) * to_step] = quad[i];
  }
}

/// Reads `count` matrices from number `first` on, in any layout, as a row-major group. Spare lanes repeat the
/// last.
template <class T>
WEFT_NOINLINE void load_group(Batch<T>* group, const MatrixBatch<T>& batch, Index first, Index count) {
  const Index rows = batch.rows;
  const Index columns = batch.columns;
  const Matrix<T> matrix = batch[first];
  const bool is_whole = count == width_of<T> && batch.is_even;
  const auto fill = [&](auto read) WEFT_INLINE_LAMBDA {
    for (Index i = 0; i < rows; ++i) {
#pragma GCC unroll 1
      for (Index j = 0; j < columns; ++j) group[i * columns + j] = read(&matrix(i, j));
    }
  };
  if (count == 1 || (batch.is_even && batch.step == 0)) {
    fill([](const T* element) { return Batch<T>(*element); });
  } else if (is_whole && batch.step == 1) {
    fill([](const T* element) { return Batch<T>::load_unaligned(element); });
  } else if (is_whole && batch.is_row_major() && rows * columns >= simd::quad<T>) {
    load_run(group, 1, matrix.data, rows * columns, batch.step);
  } else if (is_whole && matrix.row_step == 1 && rows >= simd::quad<T>) {
    for (Index j = 0; j < columns; ++j) load_run(group + j, columns, &matrix(0, j), rows, batch.step);
  } else {
    Index offsets[width_of<T>];
#pragma GCC unroll 1
    for (Index lane = 0; lane < width_of<T>; ++lane)
      offsets[lane] = batch[first + lesser(lane, count - 1)].data - matrix.data;
    fill([&](const T* element) {
      T lanes[width_of<T>];
      for (Index lane = 0; lane < width_of<T>; ++lane) lanes[lane] = element[offsets[lane]];
      return Batch<T>::load_unaligned(lanes);
    });
  }
}

/// Writes `count` results of `length` elements each, one after another.
template <class T>
WEFT_NOINLINE void store_group(T* results, const Batch<T>* group, Index length, Index count) {
  if (count == width_of<T> && length >= simd::quad<T>) {
    for (Index next = 0; next < length; next += simd::quad<T>) {
      const Index at = lesser(next, length - simd::quad<T>);
      Batch<T> quad[simd::quad<T>];
#pragma GCC unroll 4
      for (Index i = 0; i < simd::quad<T>; ++i) quad[i] = group[at + i];
      simd::store_columns(results + at, length, quad);
    }
    return;
  }
  for (Index at = 0; at < length; ++at) {
    T lanes[width_of<T>];
    group[at].store_unaligned(lanes);
#pragma GCC unroll 1
    for (Index lane = 0; lane < count; ++lane) results[lane * length + at] = lanes[lane];
  }
}

}  // namespace weft::detail::inline WEFT_ISA::linalg
