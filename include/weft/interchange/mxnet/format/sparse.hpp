#pragma once

#include <cstddef>
#include <cstring>
#include <span>

#include <weft/core/tensor.hpp>

// Sparse arrays as MXNet stores them, written into a dense tensor of zeros that has the values' dtype.
namespace weft::detail {

inline std::span<const Index> indices_in(const Tensor& tensor) {
  return {tensor.data<Index>(), static_cast<std::size_t>(tensor.size())};
}

inline void check_sparse_index(Index index, Index extent) {
  if (index < 0 || index >= extent)
    fail<FileError>("the sparse index ", index, " is outside an axis of ", extent);
}

/// Copies the `from`th run of `count` elements to the `to`th.
inline void copy_run(const Tensor& values, Index from, Tensor& dense, Index to, Index count) {
  const Index size = count * static_cast<Index>(size_of(dense.dtype()));
  std::memcpy(dense.bytes().data() + to * size, values.bytes().data() + from * size,
              static_cast<std::size_t>(size));
}

inline void scatter_rows(const Tensor& values, const Tensor& rows, Tensor& dense) {
  if (rows.size() == 0 && values.size() == 0) return;
  Shape expected = dense.shape();
  expected[0] = rows.size();
  if (values.shape() != expected)
    fail<FileError>("the row-sparse values have the shape ", values.shape(), ", not ", expected);
  Index from = 0;
  for (const Index row : indices_in(rows)) {
    check_sparse_index(row, dense.shape()[0]);
    copy_run(values, from++, dense, row, values.size() / expected[0]);
  }
}

inline void scatter_compressed_rows(const Tensor& values, const Tensor& row_starts, const Tensor& columns,
                                    Tensor& dense) {
  const Shape& shape = dense.shape();
  if (columns.size() == 0 && values.size() == 0) return;
  if (shape.size() != 2 || row_starts.size() != shape[0] + 1 || columns.size() != values.size()) {
    fail<FileError>(row_starts.size(), " row starts, ", columns.size(), " columns and ", values.size(),
                    " values do not make a CSR matrix of shape ", shape);
  }
  const Index* starts = row_starts.data<Index>();
  const Index* column = columns.data<Index>();
  for (Index row = 0; row < shape[0]; ++row) {
    if (starts[row] < 0 || starts[row] > starts[row + 1] || starts[row + 1] > values.size())
      fail<FileError>("the CSR row ", row, " spans ", starts[row], " to ", starts[row + 1], " of ",
                      values.size(), " values");
    for (Index from = starts[row]; from < starts[row + 1]; ++from) {
      check_sparse_index(column[from], shape[1]);
      copy_run(values, from, dense, row * shape[1] + column[from], 1);
    }
  }
}

}  // namespace weft::detail
