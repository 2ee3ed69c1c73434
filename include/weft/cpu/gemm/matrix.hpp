#pragma once

#include <weft/core/arena.hpp>
#include <weft/cpu/parallel.hpp>
#include <weft/cpu/prefetch.hpp>
#include <weft/cpu/simd/memory.hpp>
#include <weft/cpu/simd/shuffle.hpp>

// Matrices of float or double at any strides, and the copies that change their layout.
namespace weft::detail::inline WEFT_ISA {

/// Elements in a register.
template <class T>
inline constexpr Index width_of = simd::Batch<T>::size;

/// Loads and stores a whole register.
template <class T>
struct AllLanes {
  WEFT_INLINE simd::Batch<T> load(const T* source) const { return simd::Batch<T>::load_unaligned(source); }
  WEFT_INLINE void store(T* target, simd::Batch<T> values) const { values.store_unaligned(target); }
};

/// Loads and stores the start of a register. The other lanes load as zero.
template <class T>
struct FirstLanes {
  int count;

  WEFT_INLINE simd::Batch<T> load(const T* source) const { return simd::load_first(source, count).part[0]; }
  WEFT_INLINE void store(T* target, simd::Batch<T> values) const {
    simd::Pack<T> pack;
    for (auto& part : pack.part) part = values;
    simd::store_first(target, pack, count);
  }
};

/// Calls `visit(position, lanes)` for each register's worth of [begin, end).
template <class T, class Visit>
WEFT_INLINE void for_each_register(Index begin, Index end, const Visit& visit) {
  for (; begin + width_of<T> <= end; begin += width_of<T>) visit(begin, AllLanes<T>{});
  if (begin < end) visit(begin, FirstLanes<T>{static_cast<int>(end - begin)});
}

/// Steps are in elements.
template <class T>
struct Matrix {
  T* data = nullptr;
  Index row_step = 0;
  Index column_step = 1;

  T& operator()(Index row, Index column) const { return data[row * row_step + column * column_step]; }
  Matrix from(Index row, Index column) const {
    return {data == nullptr ? nullptr : data + row * row_step + column * column_step, row_step, column_step};
  }
  Matrix transposed() const { return {data, column_step, row_step}; }
};

/// Uninitialised elements that last as long as `scratch`.
template <class T>
T* take_elements(const Scratch& scratch, Index count) {
  return scratch->take<T>(count).data();
}

// The next two need at least a register's width of columns: they end a row with a whole register, which
// overlaps the one before it.

template <class T>
void copy_rows(Matrix<T> to, Matrix<T> from, Index rows, Index columns) {
  constexpr AllLanes<T> lanes;
  const Index last = columns - width_of<T>;
  for (; rows > 0; --rows, to.data += to.row_step, from.data += from.row_step) {
    for (Index at = 0; at < last; at += width_of<T>)
      lanes.store(to.data + at, simd::opaque(lanes.load(from.data + at)));
    lanes.store(to.data + last, lanes.load(from.data + last));
  }
}

template <class T>
void copy_columns_to_rows(Matrix<T> to, Matrix<T> from, Index rows, Index columns) {
  constexpr Index band = 32;
  constexpr Index size = sizeof(T);
  constexpr Index block = simd::quad<T> * width_of<T>;
  // One of the two matrices is walked along many long rows at once, too many for the processor to prefetch.
  // If that one is dense, the next image or panel most likely lies right behind it, so that is prefetched
  // here.
  const bool dense = rows > columns ? from.column_step == rows : to.row_step == columns;
  const bool fetches = dense && rows * columns * size <= Index{128} << 10;
  const T* planes = rows > columns ? from.data : to.data;
  Index ahead = rows * columns;
  for (Index first = 0; first < rows; first += band) {
    const Index end = lesser(first + band, rows);
    for (Index next_column = 0; next_column < columns; next_column += width_of<T>) {
      const Index column = lesser(next_column, columns - width_of<T>);
      for (Index next_row = first; next_row < end; next_row += simd::quad<T>) {
        const Index row = lesser(next_row, rows - simd::quad<T>);
        simd::transpose_block(to.data + row * to.row_step + column, to.row_step,
                              from.data + column * from.column_step + row, from.column_step);
        if (!fetches) continue;
#pragma GCC unroll 4
        for (Index at = 0; at < block; at += cache_line / size) prefetch<Cache::second>(planes, ahead + at);
        ahead += block;
      }
    }
  }
}

template <class T>
void copy_matrix(Matrix<T> to, Matrix<T> from, Index rows, Index columns) {
  const auto flip = [&] {
    to = to.transposed();
    from = from.transposed();
    std::swap(rows, columns);
  };
  if (columns == 1 || (to.column_step != 1 && rows > 1)) flip();
  if (to.column_step == 1 && columns >= width_of<T>) {
    if (from.column_step == 1) return copy_rows(to, from, rows, columns);
    if (from.row_step == 1 && rows >= simd::quad<T>) return copy_columns_to_rows(to, from, rows, columns);
  }
  if (columns < rows) flip();
  for (Index row = 0; row < rows; ++row) {
    for (Index column = 0; column < columns; ++column) to(row, column) = from(row, column);
  }
}

}  // namespace weft::detail::inline WEFT_ISA
