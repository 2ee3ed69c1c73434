#pragma once

#include <weft/cpu/linalg/batched.hpp>
#include <weft/cpu/linalg/large_elimination.hpp>
#include <weft/cpu/linalg/large_spectra.hpp>
#include <weft/cpu/linalg/small_spectra.hpp>
#include <weft/cpu/ops/array_kernel.hpp>
#include <weft/ops/linalg/determinant.hpp>
#include <weft/ops/linalg/pseudo_inverse.hpp>
#include <weft/ops/linalg/qr.hpp>

// The kernels of linear algebra. Each is a method, as batched.hpp describes them.
namespace weft::detail::inline WEFT_ISA {
namespace linalg {

template <class Op, class T>
void run_on_matrices(Operands in, const Strided& result) {
  const bool has_vectors = Op::arity == 2 && are_vectors(in[0].shape.size(), in[1].shape.size());
  const int batch_rank = result.shape.size() - (has_vectors ? 1 : Op::result_axes);
  Problems<T> problems{{in[0], false, result.shape, batch_rank}, {}, result.as<T>(), 1};
  if constexpr (Op::arity == 2) problems.b = {in[1], has_vectors, result.shape, batch_rank};
  for (int axis = 0; axis < batch_rank; ++axis) problems.count *= result.shape[axis];
  run_batch<ArrayKernel<Op>>(problems);
}

template <class Op, int MostInLanes, int MostUnrolled = 0>
struct MatrixKernel {
  static constexpr Index most_in_lanes = MostInLanes;
  static constexpr int most_unrolled = MostUnrolled;
  static constexpr bool takes_sides = Op::arity == 2;

  template <class T>
  static void run(NoAttributes /*none*/, Operands in, const Strided& result) {
    run_on_matrices<Op, T>(in, result);
  }
};

template <class T>
WEFT_INLINE void copy_registers(Batch<T>* to, const Batch<T>* from, Index count) {
#pragma GCC unroll 4
  for (Index i = 0; i < count; ++i) to[i] = from[i];
}

/// Replaces `x` with the solution.
template <class T>
WEFT_INLINE void solve_group(Batch<T>* a, Batch<T>* x, Index size, Index sides) {
  eliminate<T>({a, size}, {x, sides}, size, sides);
  substitute<T>(half_turned(Group<T>{a, size}, size), upside_down(Group<T>{x, sides}, size), size, sides);
}

/// Overwrites the padded `x`.
template <class T>
void solve_one(T* result, Matrix<T> matrix, Matrix<T> x, Index size, Index sides) {
  const Scratch scratch;
  const Matrix<T> a = padded_copy(scratch, matrix, size, size);
  eliminate_rows(a, x, size, sides);
  substitute_rows(half_turned(a, size), upside_down(x, size), size, sides, false);
  copy<T>({result, sides}, x, size, sides);
}

}  // namespace linalg

template <>
struct ArrayKernel<Solve> : linalg::MatrixKernel<Solve, 16, 4> {
  static constexpr Index result_size(linalg::Sizes sizes) { return sizes.rows * sizes.sides; }

  template <class V>
  WEFT_INLINE static void on_group(V* result, V* a, V* b, V* /*spare*/, linalg::Sizes sizes) {
    linalg::copy_registers(result, b, result_size(sizes));
    linalg::solve_group(a, result, sizes.rows, sizes.sides);
  }

  template <class T>
  static void on_one(T* result, Matrix<T> a, Matrix<T> b, linalg::Sizes sizes) {
    const Scratch scratch;
    linalg::solve_one(result, a, linalg::padded_copy(scratch, b, sizes.rows, sizes.sides), sizes.rows,
                      sizes.sides);
  }
};

template <>
struct ArrayKernel<Inverse> : linalg::MatrixKernel<Inverse, 16, 4> {
  static constexpr Index result_size(linalg::Sizes sizes) { return sizes.rows * sizes.rows; }

  template <class V>
  WEFT_INLINE static void on_group(V* result, V* a, V* /*b*/, V* /*spare*/, linalg::Sizes sizes) {
    linalg::set_identity(Matrix<V>{result, sizes.rows}, sizes.rows, sizes.rows);
    linalg::solve_group(a, result, sizes.rows, sizes.rows);
  }

  template <class T>
  static void on_one(T* result, Matrix<T> a, Matrix<T> /*b*/, linalg::Sizes sizes) {
    const Scratch scratch;
    const Index size = sizes.rows;
    linalg::solve_one(result, a, linalg::padded_identity<T>(scratch, size, size), size, size);
  }
};

template <bool Lower>
struct ArrayKernel<SolveTriangular<Lower>> : linalg::MatrixKernel<SolveTriangular<Lower>, 16, 3> {
  static constexpr Index result_size(linalg::Sizes sizes) { return sizes.rows * sizes.sides; }

  template <class V>
  WEFT_INLINE static void on_group(V* result, V* a, V* b, V* /*spare*/, linalg::Sizes sizes) {
    linalg::copy_registers(result, b, result_size(sizes));
    const Index size = sizes.rows;
    const Matrix<V> triangle{a, size};
    const Matrix<V> x{result, sizes.sides};
    linalg::substitute(Lower ? triangle : linalg::half_turned(triangle, size),
                       Lower ? x : linalg::upside_down(x, size), size, sizes.sides);
  }

  template <class T>
  static void on_one(T* result, Matrix<T> a, Matrix<T> b, linalg::Sizes sizes) {
    const Scratch scratch;
    const Index size = sizes.rows;
    const Matrix<T> x = linalg::padded_copy(scratch, b, size, sizes.sides);
    linalg::substitute_rows(Lower ? a : linalg::half_turned(a, size),
                            Lower ? x : linalg::upside_down(x, size), size, sizes.sides, false);
    linalg::copy<T>({result, sizes.sides}, x, size, sizes.sides);
  }
};

template <>
struct ArrayKernel<Cholesky> : linalg::MatrixKernel<Cholesky, 16, 4> {
  static constexpr Index result_size(linalg::Sizes sizes) { return sizes.rows * sizes.rows; }

  template <class V>
  WEFT_INLINE static void on_group(V* result, V* a, V* /*b*/, V* /*spare*/, linalg::Sizes sizes) {
    linalg::find_cholesky_factor(Matrix<V>{a, sizes.rows}, Matrix<V>{result, sizes.rows}, sizes.rows);
  }

  template <class T>
  static void on_one(T* result, Matrix<T> a, Matrix<T> /*b*/, linalg::Sizes sizes) {
    const Scratch scratch;
    const Index size = sizes.rows;
    const Matrix<T> upper = linalg::padded_copy(scratch, a.transposed(), size, size);
    linalg::find_cholesky_rows(upper, size);
    linalg::copy<T>({result, size}, upper.transposed(), size, size);
    for (Index i = 0; i < size; ++i) linalg::set_zero(result + i * size + i + 1, size - i - 1);
  }
};

template <bool AsLogarithm>
struct ArrayKernel<Determinant<AsLogarithm>> : linalg::MatrixKernel<Determinant<AsLogarithm>, 16, 3> {
  static constexpr Index result_size(linalg::Sizes /*sizes*/) { return AsLogarithm ? 2 : 1; }

  template <class V>
  WEFT_INLINE static void on_group(V* result, V* a, V* /*b*/, V* /*spare*/, linalg::Sizes sizes) {
    const Matrix<V> triangle{a, sizes.rows};
    from_pivots(result, linalg::eliminate(triangle, {}, sizes.rows, 0), triangle, sizes.rows);
  }

  template <class T>
  static void on_one(T* result, Matrix<T> a, Matrix<T> /*b*/, linalg::Sizes sizes) {
    const Scratch scratch;
    const Matrix<T> triangle = linalg::padded_copy(scratch, a, sizes.rows, sizes.rows);
    simd::Batch<T> found[2];
    from_pivots(found, simd::Batch<T>(linalg::eliminate_rows(triangle, {}, sizes.rows, 0)), triangle,
                sizes.rows);
    for (Index i = 0; i < result_size(sizes); ++i) result[i] = linalg::first_lane(found[i]);
  }

 private:
  template <class T>
  WEFT_INLINE static void from_pivots(simd::Batch<T>* result, simd::Batch<T> sign, auto triangle,
                                      Index size) {
    linalg::ScaledProduct<T> product(sign);
#pragma GCC unroll 4
    for (Index i = 0; i < size; ++i) product.multiply(simd::Batch<T>(triangle(i, i)));
    if constexpr (AsLogarithm) {
      result[0] = product.sign();
      result[1] = product.log_of_magnitude();
    } else {
      result[0] = product.times(simd::Batch<T>(T{1}));
    }
  }
};

template <>
struct ArrayKernel<Adjugate> : linalg::MatrixKernel<Adjugate, 16> {
  static constexpr Index result_size(linalg::Sizes sizes) { return sizes.rows * sizes.rows; }

  template <class V>
  static void on_group(V* result, V* a, V* /*b*/, V* /*spare*/, linalg::Sizes sizes) {
    const Index size = sizes.rows;
    const Matrix<V> triangle{a, size};
    const Matrix<V> x{result, size};
    linalg::set_identity(x, size, size);
    const V sign = linalg::eliminate(triangle, x, size, size);
    linalg::multiply_by_adjugate(linalg::half_turned(triangle, size), linalg::upside_down(x, size), size,
                                 sign);
  }

  template <class T>
  static void on_one(T* result, Matrix<T> a, Matrix<T> /*b*/, linalg::Sizes sizes) {
    const Scratch scratch;
    const Index size = sizes.rows;
    const Matrix<T> triangle = linalg::padded_copy(scratch, a, size, size);
    const Matrix<T> x = linalg::padded_identity<T>(scratch, size, size);
    const T sign = linalg::eliminate_rows(triangle, x, size, size);
    linalg::multiply_rows_by_adjugate(linalg::half_turned(triangle, size), linalg::upside_down(x, size), size,
                                      sign);
    linalg::copy<T>({result, size}, x, size, size);
  }
};

template <>
struct ArrayKernel<Qr> : linalg::MatrixKernel<Qr, 12> {
  static constexpr Index result_size(linalg::Sizes sizes) {
    return (sizes.rows + sizes.columns) * sizes.least();
  }

  template <class V>
  static void on_group(V* result, V* a, V* /*b*/, V* spare, linalg::Sizes sizes) {
    const Matrix<V> triangle{a, sizes.columns};
    linalg::find_qr(triangle, {result, sizes.least()}, spare, sizes);
    write_triangle(result, triangle.transposed(), sizes);
  }

  template <class T>
  static void on_one(T* result, Matrix<T> a, Matrix<T> /*b*/, linalg::Sizes sizes) {
    const Scratch scratch;
    const Matrix<T> columns = linalg::padded_copy(scratch, a.transposed(), sizes.columns, sizes.rows);
    const Matrix<T> q = linalg::find_qr_rows(scratch, columns, sizes);
    linalg::copy<T>({result, sizes.least()}, q.transposed(), sizes.rows, sizes.least());
    write_triangle(result, columns, sizes);
  }

 private:
  template <class V>
  static void write_triangle(V* result, Matrix<V> lower, linalg::Sizes sizes) {
    result += sizes.rows * sizes.least();
    for (Index i = 0; i < sizes.columns; ++i) {
      for (Index j = 0; j < sizes.least(); ++j) *result++ = j <= i ? lower(i, j) : V(0.0F);
    }
  }
};

template <bool WithVectors>
struct ArrayKernel<Eigh<WithVectors>> : linalg::MatrixKernel<Eigh<WithVectors>, 8> {
  static constexpr Index result_size(linalg::Sizes sizes) {
    return (WithVectors ? sizes.rows + 1 : 1) * sizes.rows;
  }

  template <class V>
  static void on_group(V* result, V* a, V* /*b*/, V* /*spare*/, linalg::Sizes sizes) {
    linalg::find_eigenvalues(a, result, sizes.rows, WithVectors);
  }

  template <class T>
  static void on_one(T* result, Matrix<T> a, Matrix<T> /*b*/, linalg::Sizes sizes) {
    linalg::find_large_eigenvalues(a, result, sizes.rows, WithVectors);
  }
};

template <bool WithVectors>
struct ArrayKernel<Svd<WithVectors>> : linalg::MatrixKernel<Svd<WithVectors>, 8> {
  static constexpr Index result_size(linalg::Sizes sizes) {
    return (WithVectors ? sizes.rows + sizes.columns + 1 : 1) * sizes.least();
  }

  template <class V>
  static void on_group(V* result, V* a, V* /*b*/, V* spare, linalg::Sizes sizes) {
    linalg::find_singular_values(a, result, spare, sizes, WithVectors);
  }

  template <class T>
  static void on_one(T* result, Matrix<T> a, Matrix<T> /*b*/, linalg::Sizes sizes) {
    linalg::find_large_singular_values(a, result, sizes, WithVectors);
  }
};

template <>
struct ArrayKernel<AsPseudoInverse> {
  template <class T>
  static void run(NoAttributes /*none*/, Operands in, const Strided& result) {
    copy_array(result, in[0]);
  }
};

/// Declares, or with an empty `prefix` builds, the kernels that weft::compiled holds.
#define WEFT_COMPILED_LINALG(prefix, T)                                                              \
  prefix template void linalg::run_on_matrices<Solve, T>(Operands, const Strided&);                  \
  prefix template void linalg::run_on_matrices<SolveTriangular<true>, T>(Operands, const Strided&);  \
  prefix template void linalg::run_on_matrices<SolveTriangular<false>, T>(Operands, const Strided&); \
  prefix template void linalg::run_on_matrices<Inverse, T>(Operands, const Strided&);                \
  prefix template void linalg::run_on_matrices<Cholesky, T>(Operands, const Strided&);               \
  prefix template void linalg::run_on_matrices<Determinant<true>, T>(Operands, const Strided&);      \
  prefix template void linalg::run_on_matrices<Determinant<false>, T>(Operands, const Strided&);     \
  prefix template void linalg::run_on_matrices<Adjugate, T>(Operands, const Strided&);               \
  prefix template void linalg::run_on_matrices<Qr, T>(Operands, const Strided&);                     \
  prefix template void linalg::run_on_matrices<Eigh<true>, T>(Operands, const Strided&);             \
  prefix template void linalg::run_on_matrices<Eigh<false>, T>(Operands, const Strided&);            \
  prefix template void linalg::run_on_matrices<Svd<true>, T>(Operands, const Strided&);              \
  prefix template void linalg::run_on_matrices<Svd<false>, T>(Operands, const Strided&)

#ifdef WEFT_COMPILED
WEFT_COMPILED_LINALG(extern, float);
WEFT_COMPILED_LINALG(extern, double);
#endif

}  // namespace weft::detail::inline WEFT_ISA
