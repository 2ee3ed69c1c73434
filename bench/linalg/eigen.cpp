#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <Eigen/LU>
#include <Eigen/QR>
#include <Eigen/SVD>

#include "eigen.hpp"

namespace bench::eigen {
namespace {

template <int Size = Eigen::Dynamic>
using Rows = Eigen::Matrix<Real, Size, Size, Eigen::RowMajor>;
template <int Size = Eigen::Dynamic>
using Vector = Eigen::Matrix<Real, Size, 1>;
using Matrix = Eigen::MatrixX<Real>;

auto matrix(const Real* data, Index size) { return Rows<>::Map(data, size, size); }
auto matrix(Real* data, Index size) { return Rows<>::Map(data, size, size); }

}  // namespace

template <int Size>
void Batches<Size>::solve(const Real* a, const Real* b, Real* x, Index count) {
  for (; count > 0; --count, a += Size * Size, b += Size, x += Size)
    Vector<Size>::Map(x) = Rows<Size>::Map(a).partialPivLu().solve(Vector<Size>::Map(b));
}

template <int Size>
void Batches<Size>::solve_by_inverse(const Real* a, const Real* b, Real* x, Index count) {
  for (; count > 0; --count, a += Size * Size, b += Size, x += Size)
    Vector<Size>::Map(x).noalias() = Rows<Size>::Map(a).inverse() * Vector<Size>::Map(b);
}

template <int Size>
void Batches<Size>::cholesky(const Real* a, Real* factor, Index count) {
  for (; count > 0; --count, a += Size * Size, factor += Size * Size)
    Rows<Size>::Map(factor) = Rows<Size>::Map(a).llt().matrixL();
}

template struct Batches<3>;
template struct Batches<6>;

void eigh_3x3(const Real* a, Real* values, Real* vectors, Index count) {
  Eigen::SelfAdjointEigenSolver<Eigen::Matrix3<Real>> solver;
  for (; count > 0; --count, a += 9, values += 3, vectors += 9) {
    solver.computeDirect(Eigen::Matrix3<Real>::Map(a));
    Vector<3>::Map(values) = solver.eigenvalues();
    Rows<3>::Map(vectors) = solver.eigenvectors();
  }
}

void solve(const Real* a, const Real* b, Real* x, Index size) {
  static Eigen::PartialPivLU<Matrix> lu;
  Vector<>::Map(x, size) = lu.compute(matrix(a, size)).solve(Vector<>::Map(b, size));
}

void cholesky(const Real* a, Real* factor, Index size) {
  static Eigen::LLT<Matrix> llt;
  matrix(factor, size) = llt.compute(Matrix::Map(a, size, size)).matrixL();
}

void inverse(const Real* a, Real* inverse, Index size) {
  static Eigen::PartialPivLU<Matrix> lu;
  Matrix::Map(inverse, size, size) = lu.compute(Matrix::Map(a, size, size)).inverse();
}

void qr(const Real* a, Real* q, Real* r, Index size) {
  static Eigen::HouseholderQR<Matrix> factors;
  static Matrix columns;
  columns = factors.compute(matrix(a, size)).householderQ();
  matrix(q, size) = columns;
  matrix(r, size) = factors.matrixQR().triangularView<Eigen::Upper>();
}

void eigh(const Real* a, Real* values, Index size) {
  static Eigen::SelfAdjointEigenSolver<Matrix> solver;
  Vector<>::Map(values, size) = solver.compute(Matrix::Map(a, size, size)).eigenvalues();
}

void svd(const Real* a, Real* values, Index size) {
  static Eigen::BDCSVD<Matrix> solver(size, size, Eigen::ComputeThinU | Eigen::ComputeThinV);
  Vector<>::Map(values, size) = solver.compute(Matrix::Map(a, size, size)).singularValues();
}

}  // namespace bench::eigen
