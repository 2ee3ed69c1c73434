#pragma once

#include <cmath>

#include <weft/cpu/gemm/product.hpp>
#include <weft/cpu/simd/basic.hpp>

// Products too small or too thin for register patches. They read both operands in place.
namespace weft::detail::inline WEFT_ISA {

/// Up to this many multiply-adds, setting up patches costs more than it saves.
inline constexpr Index tiny_product = 512;

template <class T>
void multiply_tiny(const Product<T>& product) {
  const Index rows = product.rows, columns = product.columns, depth = product.depth;
  const Matrix<T> a = product.a, c = product.c, addend = product.addend;
  Matrix<T> b = product.b;
  if (columns <= 2) {
    for (Index j = 0; j < columns; ++j) {
      for (Index i = 0; i < rows; ++i) {
        T sum = addend.data == nullptr ? 0 : addend(i, j);
        for (Index k = 0; k < depth; ++k)
          sum = simd::has_fma ? std::fma(a(i, k), b(k, j), sum) : a(i, k) * b(k, j) + sum;
        c(i, j) = sum;
      }
    }
    return;
  }
  T copy[tiny_product];
  if (b.column_step != 1) {
    copy_matrix({copy, columns}, b, depth, columns);
    b = {copy, columns};
  }
  for_each_register<T>(0, columns, [&](Index j, auto lanes) WEFT_INLINE_LAMBDA {
    for (Index i = 0; i < rows; ++i) {
      auto sum = addend.data == nullptr ? simd::Batch<T>(T{0}) : lanes.load(&addend(i, j));
      for (Index k = 0; k < depth; ++k) sum = simd::fma(simd::Batch<T>(a(i, k)), lanes.load(&b(k, j)), sum);
      lanes.store(&c(i, j), sum);
    }
  });
}

/// `Columns` neighbouring elements of one row of the result, each as a dot product along the depth.
template <int Columns, class T>
void dot_columns(const Product<T>& product, Index row, Index column) {
  using Batch = simd::Batch<T>;
  const T* a = &product.a(row, 0);
  const T* b = &product.b(0, column);
  const Index step = product.b.column_step;
  Batch even[Columns], odd[Columns];
#pragma GCC unroll 8
  for (int j = 0; j < Columns; ++j) even[j] = odd[j] = Batch(T{0});
  const auto add_to = [&](Batch* sums, Index k, auto lanes) WEFT_INLINE_LAMBDA {
    const Batch factor = lanes.load(a + k);
#pragma GCC unroll 8
    for (int j = 0; j < Columns; ++j) sums[j] = simd::fma(factor, lanes.load(b + j * step + k), sums[j]);
  };
  Index k = 0;
  for (; k + 2 * width_of<T> <= product.depth; k += 2 * width_of<T>) {
    add_to(even, k, AllLanes<T>{});
    add_to(odd, k + width_of<T>, AllLanes<T>{});
  }
  for_each_register<T>(k, product.depth,
                       [&](Index at, auto lanes) WEFT_INLINE_LAMBDA { add_to(even, at, lanes); });
#pragma GCC unroll 8
  for (int j = 0; j < Columns; ++j) {
    const T sum = simd::fold(simd::add(even[j], odd[j]), [](Batch x, Batch y) { return simd::add(x, y); });
    product.c(row, column + j) = product.addend.data == nullptr ? sum : sum + product.addend(row, column + j);
  }
}

/// For a few contiguous rows of A and contiguous columns of B. The result may have any steps.
template <class T>
void multiply_by_dots(const Product<T>& product) {
  constexpr int together = 4;
  Index column = 0;
  for (; column + together <= product.columns; column += together) {
    for (Index row = 0; row < product.rows; ++row) dot_columns<together>(product, row, column);
  }
  for (; column < product.columns; ++column) {
    for (Index row = 0; row < product.rows; ++row) dot_columns<1>(product, row, column);
  }
}

/// Adds `Depth` rows of B, from row `k` on, to one row of the result, each times its element of A.
template <int Depth, class T>
void add_scaled_rows(const Product<T>& product, Index row, Index k) {
  using Batch = simd::Batch<T>;
  const T* b = &product.b(k, 0);
  const Index step = product.b.row_step;
  T* c = &product.c(row, 0);
  const T* addend = k > 0 ? c : product.addend.from(row, 0).data;
  Batch factors[Depth];
#pragma GCC unroll 8
  for (int i = 0; i < Depth; ++i) factors[i] = Batch(product.a(row, k + i));
  for_each_register<T>(0, product.columns, [&](Index at, auto lanes) WEFT_INLINE_LAMBDA {
    Batch sum = simd::mul(factors[0], lanes.load(b + at));
#pragma GCC unroll 8
    for (int i = 1; i < Depth; ++i) sum = simd::fma(factors[i], lanes.load(b + i * step + at), sum);
    lanes.store(c + at, addend == nullptr ? sum : simd::add(sum, lanes.load(addend + at)));
  });
}

/// For a few rows of A and contiguous rows of B, which it reads once and in order. The depth is not 0.
template <class T>
void multiply_by_rows(const Product<T>& product) {
  constexpr int together = 8;
  Index k = 0;
  for (; k + together <= product.depth; k += together) {
    for (Index row = 0; row < product.rows; ++row) add_scaled_rows<together>(product, row, k);
  }
  for (; k < product.depth; ++k) {
    for (Index row = 0; row < product.rows; ++row) add_scaled_rows<1>(product, row, k);
  }
}

}  // namespace weft::detail::inline WEFT_ISA
