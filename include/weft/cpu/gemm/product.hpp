#pragma once

#include <weft/cpu/gemm/matrix.hpp>

namespace weft::detail::inline WEFT_ISA {

/// `c = a b + addend`. The addend may be missing, `c` itself, or a bias: one row with a `row_step` of 0. The
/// rows of `c` and of the addend are contiguous.
template <class T>
struct Product {
  Index rows;
  Index columns;
  Index depth;
  Matrix<T> a;
  Matrix<T> b;
  Matrix<T> c;
  Matrix<T> addend{};
  /// If given, element (i, k) of A is `a.data[a_rows[i] + a_columns[k]]`.
  const Index* a_rows = nullptr;
  const Index* a_columns = nullptr;

  Product transposed() const {
    return {columns, rows, depth, b.transposed(), a.transposed(), c.transposed(), addend.transposed()};
  }

  Product column_range(Index begin, Index end) const {
    return {rows,   end - begin, depth, a, b.from(0, begin), c.from(0, begin), addend.from(0, begin),
            a_rows, a_columns};
  }
};

}  // namespace weft::detail::inline WEFT_ISA
