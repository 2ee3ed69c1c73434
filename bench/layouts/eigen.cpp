#include <cstdint>

#include <Eigen/Core>

#include "kernels.hpp"

namespace bench {
namespace {

using Matrix = Eigen::Array<Real, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using ColumnMajor = Eigen::Array<Real, Eigen::Dynamic, Eigen::Dynamic>;
using Row = Eigen::Array<Real, 1, Eigen::Dynamic>;
using Column = Eigen::Array<Real, Eigen::Dynamic, 1>;

bool has_long_rows(const Operands& o) { return o.columns >= 16; }

auto matrix(const Operands& o, auto* data) { return Matrix::MapAligned(data, o.rows, o.columns); }
auto by_columns(const Operands& o, auto* data) { return ColumnMajor::MapAligned(data, o.rows, o.columns); }
auto row(const Operands& o, auto* data) { return Row::MapAligned(data, o.columns); }
auto column(const Operands& o, auto* data) { return Column::MapAligned(data, o.rows); }

void broadcast(const Operands& o) {
  const auto a = matrix(o, o.a);
  auto out = matrix(o, o.out);
  if (has_long_rows(o)) {
    for (Index i = 0; i < o.rows; ++i) out.row(i) = (a.row(i) * o.column[i] + row(o, o.row)).max(Real{0});
  } else {
    out = ((a.colwise() * column(o, o.column)).rowwise() + row(o, o.row)).max(Real{0});
  }
}

void row_sum(const Operands& o) { column(o, o.out) = matrix(o, o.a).rowwise().sum(); }

void column_sum(const Operands& o) { row(o, o.out) = matrix(o, o.a).colwise().sum(); }

void softmax(const Operands& o) {
  const auto x = matrix(o, o.a);
  auto out = matrix(o, o.out);
  for (Index i = 0; i < o.rows; ++i) out.row(i) = x.row(i) - x.row(i).maxCoeff();
  out = out.exp();  // In one sweep, which has a single tail.
  for (Index i = 0; i < o.rows; ++i) out.row(i) *= 1 / out.row(i).sum();
}

void flat(const Operands& o) { row(o, o.out) = row(o, o.a) * row(o, o.b) + row(o, o.a); }

void dot(const Operands& o) { *o.out = (row(o, o.a) * row(o, o.b)).sum(); }

void column_major(const Operands& o) {
  const auto a = by_columns(o, o.a);
  auto out = by_columns(o, o.out);
  for (Index j = 0; j < o.columns; ++j) out.col(j) = (a.col(j) * column(o, o.column) + o.row[j]).max(Real{0});
}

void mixed_order(const Operands& o) { matrix(o, o.out) = by_columns(o, o.a) + matrix(o, o.b); }

void block(const Operands& o) {
  matrix(o, o.out) = Matrix::MapAligned(o.a, o.rows, 2 * o.columns).middleCols(1, o.columns) * matrix(o, o.b);
}

void stepped(const Operands& o) {
  const Eigen::Stride<Eigen::Dynamic, 2> steps(2 * o.columns, 2);
  matrix(o, o.out) = Matrix::MapAligned(o.a, o.rows, o.columns, steps) * matrix(o, o.b);
}

void normalize(const Operands& o) {
  using Pixels = Eigen::Array<std::uint8_t, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  matrix(o, o.out) =
      (Pixels::MapAligned(o.pixels, o.rows, o.columns).cast<Real>() - pixel_mean) * pixel_scale;
}

void distances(const Operands& o) {
  using Points = Eigen::Matrix<Real, Eigen::Dynamic, 3, Eigen::RowMajor>;
  const auto points = Points::MapAligned(o.a, o.rows, 3);
  const auto centres = Points::MapAligned(o.b, o.columns, 3);
  for (Index j = 0; j < o.columns; ++j)
    matrix(o, o.out).col(j) = (points.rowwise() - centres.row(j)).rowwise().squaredNorm();
}

}  // namespace

const Kernels eigen_kernels{broadcast,    row_sum,     column_sum, softmax, flat,      dot,
                            column_major, mixed_order, block,      stepped, normalize, distances};

}  // namespace bench
