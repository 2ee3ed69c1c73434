#pragma once

#include <algorithm>

#include <weft/core/strided.hpp>
#include <weft/cpu/gemm/gemm.hpp>

// Products of batches of matrices, broadcast as in NumPy's matmul. Where the strides allow, batch axes are
// merged into one larger product: (8, 5, 3) times (3, 4) is one product of 40 rows. The other axes are looped
// over.
namespace weft::detail::inline WEFT_ISA {

/// An array seen as a batch of matrices, whose own axes come last. For a vector, the one it lacks has the
/// extent 1.
template <class T>
struct Matrices {
  const Strided* array;
  int batch_rank;
  Index rows = 1;
  Index columns = 1;
  Matrix<T> first;

  Matrices(const Strided& whole, bool has_rows, bool has_columns)
      : array(&whole), batch_rank(whole.shape.size()), first{whole.as<T>(), 1, 1} {
    if (has_columns) take_axis(columns, first.column_step);
    if (has_rows) take_axis(rows, first.row_step);
  }

  Matrices transposed() const {
    Matrices other = *this;
    std::swap(other.rows, other.columns);
    other.first = first.transposed();
    return other;
  }

  // Batch axes count from the innermost, as broadcasting lines them up.
  Index extent(int axis) const { return axis < batch_rank ? array->shape[batch_rank - 1 - axis] : 1; }
  Index step(int axis) const { return extent(axis) == 1 ? 0 : array->strides[batch_rank - 1 - axis]; }

 private:
  void take_axis(Index& count, Index& step) {
    count = array->shape[--batch_rank];
    if (count != 1) step = array->strides[batch_rank];
  }
};

/// Merges batch axes into `product`, from the innermost on, and returns how many. One that only A and C have
/// becomes more rows. One that only A and B have is summed over, and becomes more depth.
template <class T>
int merge_batch_axes(Product<T>& product, const Matrices<T>& c, const Matrices<T>& a, const Matrices<T>& b,
                     int rank) {
  for (int axis = 0; axis < rank; ++axis) {
    const Index count = a.extent(axis);
    if (b.extent(axis) == 1 && c.extent(axis) == count) {
      if (count == 1) continue;
      if (product.rows == 1) {
        product.a.row_step = a.step(axis);
        product.c.row_step = c.step(axis);
      }
      if (a.step(axis) != product.rows * product.a.row_step ||
          c.step(axis) != product.rows * product.c.row_step)
        return axis;
      product.rows *= count;
    } else if (c.extent(axis) == 1 && b.extent(axis) == count &&
               a.step(axis) == product.depth * product.a.column_step &&
               b.step(axis) == product.depth * product.b.row_step) {
      product.depth *= count;
    } else {
      return axis;
    }
  }
  return rank;
}

/// `c = a b`, or `c += a b` if it `adds`, for each matrix of a batch, summed over the batch axes that `c`
/// lacks. The array under `c` is row-major. `done` is for a product with no such sums and no transposed `c`.
template <class T>
void batched_gemm(const Matrices<T>& c, const Matrices<T>& a, const Matrices<T>& b, bool adds = false,
                  const Epilogue& done = {}) {
  if (c.first.column_step != 1) return batched_gemm(c.transposed(), b.transposed(), a.transposed(), adds);
  Product<T> product{c.rows, c.columns, a.columns, a.first, b.first, c.first};
  const int rank = std::max({c.batch_rank, a.batch_rank, b.batch_rank});
  const int merged = merge_batch_axes(product, c, a, b, rank);
  if (adds) product.addend = product.c;
  if (merged == rank) return gemm(product, done);

  const auto extent = [&](int axis) {
    return c.extent(axis) != 1 ? c.extent(axis) : a.extent(axis) != 1 ? a.extent(axis) : b.extent(axis);
  };
  Index results = 1;
  Index terms = 1;
  for (int axis = merged; axis < rank; ++axis) (c.extent(axis) == 1 ? terms : results) *= extent(axis);
  const Index size = product.rows * product.columns;
  if (terms == 0 && !adds) std::fill_n(c.first.data, results * size, T{0});

  const Index work = results * terms * size * product.depth / products_per_operation;
  parallel_ranges(outer_threads(work, results), results, [&](Index begin, Index end) {
    for (Index result = begin; result < end; ++result) {
      for (Index term = 0; term < terms; ++term) {
        Product<T> one = product;
        Index left[]{result, term};
        for (int axis = merged; axis < rank; ++axis) {
          Index& number = left[c.extent(axis) == 1 ? 1 : 0];
          const Index index = number % extent(axis);
          number /= extent(axis);
          one.a.data += index * a.step(axis);
          one.b.data += index * b.step(axis);
          one.c.data += index * c.step(axis);
        }
        if (term > 0 || adds) one.addend = one.c;
        gemm(one, done, result * size);
      }
    }
  });
}

}  // namespace weft::detail::inline WEFT_ISA
