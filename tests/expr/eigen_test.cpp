#if __has_include(<eigen3/Eigen/Core>)
#include <eigen3/Eigen/Core>

#include "support/arrays.hpp"
#include "support/extents.hpp"

using namespace support;
using weft::dynamic;
using weft::input;

namespace {

using RowMajor = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

struct Particle : Eigen::Vector3f {
  double mass = 0;
};

template <class Matrix>
Matrix counting(Eigen::Index rows, Eigen::Index columns) {
  return Matrix::NullaryExpr(rows, columns, [](Eigen::Index i, Eigen::Index j) { return float(10 * i + j); });
}

/// Compares weft's reading with Eigen's own.
template <class Dense>
void check_read(const Dense& dense) {
  const Eigen::MatrixXf copy = dense;  // NOLINT(performance-unnecessary-copy-initialization): of any type
  Numbers negated;
  for (Eigen::Index i = 0; i < copy.rows(); ++i) {
    for (Eigen::Index j = 0; j < copy.cols(); ++j) negated.push_back(-copy(i, j));
  }
  check_values(
      -input(dense),
      Dense::IsVectorAtCompileTime ? weft::Shape{copy.size()} : weft::Shape{copy.rows(), copy.cols()},
      negated);
}

template <class Matrix>
void check_views() {
  auto m = counting<Matrix>(4, 5);
  check_read(m);
  check_read(m.array());
  check_read(m.transpose());
  check_read(m.block(1, 2, 3, 2));
  check_read(m.template block<2, 3>(1, 2).transpose());
  check_read(m.row(2));
  check_read(m.col(3).tail(2));
  check_read(m.diagonal());
  check_read(std::as_const(m).diagonal(1));
  check_read(m.reshaped(2, 10));
  check_read(m(Eigen::seq(0, 3, 2), Eigen::seq(1, 4, 3)));
  check_read(m(2, Eigen::seq(0, 4, 2)));
  check_read(m(2, Eigen::seq(0, 4, 2)).transpose().array());
  check_read(m(Eigen::seq(0, 3, 2), 1));
  check_read(m(Eigen::seq(3, 0, -1), Eigen::seq(4, 0, -2)));
  check_read(Eigen::Ref<const Matrix>(m.topRows(2)));
  const Eigen::Map<const Matrix, 0, Eigen::Stride<Eigen::Dynamic, 2>> spaced(m.data(), 2, 3, {7, 2});
  check_read(spaced);
  check_read(spaced.diagonal());
  CHECK(weft::view(m.block(1, 2, 3, 2)).data == &m(1, 2));
}

}  // namespace

TEST_CASE("Eigen's types tell their extents and their order") {
  STATIC_CHECK(tells<Eigen::Matrix3f, 0, 3, 3>);
  STATIC_CHECK(tells<const Eigen::Matrix3Xd, 0, 3, dynamic>);
  STATIC_CHECK(tells<Eigen::Transpose<Eigen::Matrix3Xf>, 2, dynamic, 3>);
  STATIC_CHECK(tells<Eigen::Map<RowMajor>, 2, dynamic, dynamic>);
  STATIC_CHECK(tells<Eigen::RowVector4f, 1, 4>);
  STATIC_CHECK(tells<std::vector<Eigen::Vector3f>, 2, dynamic, 3>);
  STATIC_CHECK(tells<std::array<Eigen::Matrix2f, 5>, 1, 5, 2, 2>);
  STATIC_CHECK(!weft::detail::Array<std::vector<Eigen::VectorXf>>);
  STATIC_CHECK(!weft::detail::Array<std::vector<Eigen::Map<Eigen::Vector3f>>>);
  STATIC_CHECK(std::is_same_v<weft::detail::ViewOf<Eigen::Map<const RowMajor>>, weft::View<const float, 2>>);
}

TEST_CASE("Eigen's matrices and their views are operands, in either order") {
  check_views<Eigen::MatrixXf>();
  check_views<RowMajor>();
  check_read(counting<Eigen::Matrix<float, 2, 3>>(2, 3));
  check_read(Eigen::MatrixXf(0, 3));
}

TEST_CASE("an Eigen expression is evaluated once, and a named matrix is referred to") {
  auto m = counting<Eigen::MatrixXf>(2, 2);
  check_read(m * m);
  check_read(m.reverse());
  check_read(m.rowwise().sum());
  const auto of_sum = -input(m + m);
  const auto of_matrix = -input(m);
  m = counting<Eigen::MatrixXf>(1, 3);
  check_values(of_sum, {2, 2}, {0, -2, -20, -22});
  check_values(of_matrix, {1, 3}, {0, -1, -2});
}

TEST_CASE("a temporary Ref that holds a copy is owned, and Eigen's other views allocate nothing") {
  Eigen::Matrix2f m = counting<Eigen::Matrix2f>(2, 2);
  const auto of_copy = -input(Eigen::Ref<const Eigen::Matrix2f>(m + m));
  const std::size_t before = allocation_count();
  const auto of_views =
      input(m.transpose()) + m.col(1) + m.array() + Eigen::Map<const Eigen::Matrix2f>(m.data());
  CHECK(allocation_count() == before);
  check_values(of_copy, {2, 2}, {0, -2, -20, -22});
  check_values(of_views, {2, 2}, {1, 23, 22, 44});
}

TEST_CASE("an operator between Eigen's array and an expression is weft's") {
  auto m = counting<Eigen::MatrixXf>(2, 2);
  const Eigen::Array22f twos = Eigen::Array22f::Constant(2);
  const auto x = input(twos);
  check_values(m * x + x * m - (m + m) / x, {2, 2}, {0, 3, 30, 33});
  check_values(weft::where(twos == x && m.array() < x, twos * x, twos - x), {2, 2}, {4, 4, 0, 0});
  m += x;
  m.row(1) *= input(twos.col(0));
  m.array() -= x;
  check_values(m, {2, 2}, {0, 1, 22, 24});
}

TEST_CASE("a range of Eigen's fixed sizes is one array") {
  const auto first = counting<Eigen::Matrix2f>(2, 2);
  const std::vector<Eigen::Matrix2f> matrices{first, 2 * first};
  check_values(matrices, {2, 2, 2}, {0, 1, 10, 11, 0, 2, 20, 22});
  check_values(weft::accumulate_n(matrices), {2, 2}, {0, 3, 30, 33});

  std::vector<Particle> particles{{{1, 2, 3}, 7}, {{4, 5, 6}, 8}};
  std::vector<Eigen::Vector3f> points;
  weft::assign(points, -input(particles));
  CHECK(points == std::vector<Eigen::Vector3f>{{-1, -2, -3}, {-4, -5, -6}});
  weft::assign(particles, points);
  check_values(particles, {2, 3}, {-1, -2, -3, -4, -5, -6});
  CHECK((particles[0].mass == 7 && particles[1].mass == 8));
}

TEST_CASE("Eigen's matrices are resized as far as their types allow") {
  const auto wide = counting<Eigen::MatrixXf>(3, 5);
  const auto tall = counting<Eigen::MatrixXf>(5, 3);
  Eigen::MatrixXf any = wide;
  weft::assign(any, weft::transpose(any));
  CHECK(any == wide.transpose());

  Eigen::Matrix3Xf columns;
  weft::assign(columns, wide);
  CHECK_THROWS_AS(weft::assign(columns, tall), weft::ShapeError);
  CHECK(columns == wide);

  Eigen::Matrix<float, 1, Eigen::Dynamic, Eigen::RowMajor, 1, 4> bounded;
  weft::assign(bounded, tall.row(1));
  CHECK_THROWS_AS(weft::assign(bounded, tall.col(1)), weft::ShapeError);
  CHECK(bounded == tall.row(1));

  Eigen::Matrix3f fixed;
  weft::assign(fixed, tall.row(1));
  CHECK_THROWS_AS(weft::assign(fixed, tall), weft::ShapeError);
  CHECK(fixed == tall.row(1).replicate(3, 1));

  weft::assign(any.topRows(2), 1);
  CHECK(any.topRows(2).isOnes());
  CHECK(any.bottomRows(3) == wide.transpose().bottomRows(3));
}
#endif
