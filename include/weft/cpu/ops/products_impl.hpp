#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <type_traits>

#include <weft/cpu/conv/convolution.hpp>
#include <weft/cpu/gemm/batched.hpp>
#include <weft/cpu/ops/products.hpp>

// Lays an op's arrays out as the matrices or images that cpu/gemm and cpu/conv multiply.
namespace weft::detail::inline WEFT_ISA {

/// The result and the two operands of a MatMul.
template <class T>
std::array<Matrices<T>, 3> matrices_of(const MatmulOptions& options, Factors<Strided> arrays) {
  const bool has_rows = arrays.x.shape.size() > 1;
  const bool has_columns = arrays.w.shape.size() > 1;
  const Matrices<T> a(arrays.x, has_rows, true);
  const Matrices<T> b(arrays.w, true, has_columns);
  return {Matrices<T>(arrays.y, has_rows, has_columns), options.transpose_a && has_rows ? a.transposed() : a,
          options.transpose_b && has_columns ? b.transposed() : b};
}

template <class T>
void multiply_integers(const MatmulOptions& options, Factors<Strided> arrays) {
  using Wide = std::common_type_t<T, unsigned>;
  const auto [y, a, b] = matrices_of<T>(options, arrays);
  const Index count = element_count(arrays.y.shape);
  std::fill_n(y.first.data, count, T{0});
  for (Index row = 0; row * y.columns < count; ++row) {
    Matrix<T> left = a.first.from(row % y.rows, 0);
    Matrix<T> right = b.first;
    Index batch = row / y.rows;
    for (int axis = 0; axis < y.batch_rank; batch /= y.extent(axis++)) {
      left.data += batch % y.extent(axis) * a.step(axis);
      right.data += batch % y.extent(axis) * b.step(axis);
    }
    const std::span sums(y.first.data + row * y.columns, static_cast<std::size_t>(y.columns));
    for (Index inner = 0; inner < a.columns; ++inner) {
      const Wide factor = left(0, inner);
      for (Index column = 0; T & sum : sums) sum = static_cast<T>(sum + factor * right(inner, column++));
    }
  }
}

template <class T, Factor Wanted>
void Products<T, Wanted>::compute(const MatmulOptions& options, Factors<Strided> arrays, bool adds,
                                  const Epilogue& done) {
  const auto [y, a, b] = matrices_of<T>(options, arrays);
  if constexpr (Wanted == Factor::y) batched_gemm(y, a, b, adds, done);
  if constexpr (Wanted == Factor::x) batched_gemm(a, y, b.transposed(), adds);
  if constexpr (Wanted == Factor::w) batched_gemm(b, a.transposed(), y, adds);
}

template <class T>
Matrix<T> as_matrix(const Strided& array, Index rows, Index columns, const Scratch& scratch) {
  if (array.shape.size() == 2 && array.shape[0] == rows)
    return {array.as<T>(), array.strides[0], array.strides[1]};
  return {contiguous(array, *scratch).as<T>(), columns};
}

template <class T, Factor Wanted>
void Products<T, Wanted>::compute(const FullyConnectedOptions& /*options*/, Factors<Strided> arrays,
                                  bool adds, T* bias, const Epilogue& done) {
  const Scratch scratch;
  const Index hidden = arrays.w.shape[0];
  const Index inputs = arrays.w.shape[1];
  Index samples = 1;
  for (int axis = 0; axis + 1 < arrays.y.shape.size(); ++axis) samples *= arrays.y.shape[axis];
  const Matrix<T> y = as_matrix<T>(arrays.y, samples, hidden, scratch);
  const Matrix<T> x = as_matrix<T>(arrays.x, samples, inputs, scratch);
  const Matrix<T> w = as_matrix<T>(arrays.w, hidden, inputs, scratch);
  Product<T> product = Wanted == Factor::y ? Product<T>{samples, hidden, inputs, x, w.transposed(), y, {bias}}
                       : Wanted == Factor::x ? Product<T>{samples, inputs, hidden, y, w, x}
                                             : Product<T>{hidden, inputs, samples, y.transposed(), x, w};
  if (adds) product.addend = product.c;
  gemm(product, done);
}

template <class T>
Correlation<T> correlation_of(const ConvolutionOptions& options, Factors<Strided> arrays) {
  const ImageAxes axes("Convolution", arrays.x.shape, options.layout);
  const Images<T> w = images_of<T>(axes, arrays.w);
  const Index count = w.count / options.num_group;
  return {images_of<T>(axes, arrays.y),
          images_of<T>(axes, arrays.x),
          {w.data, options.num_group, count, w.channels, w.height, w.width, count * w.image_step,
           w.image_step, w.channel_step, w.row_step, w.column_step},
          axes.window([&](int axis) {
            return ConvolvingOp::sliding(options, axes, axis, arrays.w.shape,
                                         arrays.x.shape[axes.first_spatial + axis]);
          })};
}

template <class T, Factor Wanted>
void Products<T, Wanted>::convolve(const ConvolutionOptions& options, Factors<Strided> arrays, T* bias,
                                   const Epilogue& done) {
  const Correlation<T> task = correlation_of<T>(options, arrays);
  if constexpr (Wanted == Factor::y) correlate(task, bias, done);
  if constexpr (Wanted == Factor::x) correlate_transposed(task, bias);
  if constexpr (Wanted == Factor::w) find_filters(task);
}

}  // namespace weft::detail::inline WEFT_ISA
