#pragma once

// Work on (N, 2), (N, 3) and (N, 4) points, beside a loop over Eigen's fixed-size vectors. `Spelling` has weft's
// `points<"name", K>(data, count)`, `matrix<"name">(data)`, `cross(a, b)` and `rotate(q, p)`.

#include <Eigen/Geometry>

#include <weft/eval.hpp>

#include "../harness.hpp"

namespace bench::everyday {

template <int K>
using Point = Eigen::Map<Eigen::Matrix<Real, K, 1>>;

template <class Spelling>
class PointCases {
 public:
  PointCases(std::string group, Index count) : group_(std::move(group)), n_(count) {}

  void run() {
    cross_products();
    rotations();
    one_matrix();
    distances<2>();
    distances<3>();
    distances<4>();
    springs<2>();
    springs<3>();
    springs<4>();
  }

  void gravity() {
    using weft::axis;
    const auto p = Spelling::template points<"p", 3>(a_.data(), n_);
    const auto apart = weft::expand_dims(p, axis<0>) - weft::expand_dims(p, axis<1>);
    const auto squared = weft::sum(apart * apart, axis<2>, weft::keepdims) + weft::constant<0.01>;
    const auto pull = weft::sum(apart / (squared * weft::sqrt(squared)), axis<1>);
    race("forces between all pairs", 3, 3, pull, [&](Index i, Real* a, Real* /*b*/, Real* out) {
      Eigen::Matrix<Real, 3, 1> total = Eigen::Matrix<Real, 3, 1>::Zero();
      for (Index j = 0; j < n_; ++j) {
        const Eigen::Matrix<Real, 3, 1> d = Point<3>(a + 3 * j) - Point<3>(a + 3 * i);
        const Real r2 = d.squaredNorm() + Real(0.01);
        total += d * (1 / (r2 * std::sqrt(r2)));
      }
      Point<3>(out + 3 * i) = total;
    });
  }

 private:
  void race(const std::string& name, Index in, Index out, const auto& formula, auto one_point) {
    const auto run_weft = [&] {
      if constexpr (decltype(weft::eval(formula))::rank == 1) {
        weft::assign(out_.first(n_), formula);
      } else {
        weft::assign(weft::view(out_.data(), {n_, out}), formula);
      }
    };
    const auto run_eigen = [&] {
      Real* __restrict a = a_.data();
      Real* __restrict b = b_.data();
      Real* __restrict result = out_.data();
      for (Index i = 0, n = n_; i < n; ++i) one_point(i, a, b, result);
    };
    compare({group_, name + ' ' + shape_name(n_, in), {out_.first(n_ * out)}}, {{"weft", run_weft}, {"eigen", run_eigen}});
  }

  void cross_products() {
    race("cross", 3, 3, Spelling::cross(points<"p", 3>(a_), points<"q", 3>(b_)), [](Index i, Real* a, Real* b, Real* out) {
      Point<3>(out + 3 * i) = Point<3>(a + 3 * i).cross(Point<3>(b + 3 * i));
    });
  }

  void rotations() {
    race("quaternion rotation", 3, 3, Spelling::rotate(points<"q", 4>(a_), points<"p", 3>(b_)), [](Index i, Real* a, Real* b, Real* out) {
      Point<3>(out + 3 * i) = Eigen::Map<Eigen::Quaternion<Real>>(a + 4 * i) * Point<3>(b + 3 * i);
    });
  }

  void one_matrix() {
    const Eigen::Matrix<Real, 3, 3> m = Eigen::Map<Eigen::Matrix<Real, 3, 3>>(b_.data());
    race("by one 3x3", 3, 3, weft::matmul(points<"p", 3>(a_), Spelling::template matrix<"m">(b_.data())),
         [m](Index i, Real* a, Real* /*b*/, Real* out) { Point<3>(out + 3 * i).noalias() = m * Point<3>(a + 3 * i); });
  }

  template <int K>
  void distances() {
    const auto lengths = weft::sqrt(weft::sum(weft::square(points<"p", K>(a_) - points<"q", K>(b_)), weft::axis<1>));
    race("distances", K, 1, lengths, [](Index i, Real* a, Real* b, Real* out) { out[i] = (Point<K>(a + K * i) - Point<K>(b + K * i)).norm(); });
  }

  template <int K>
  void springs() {
    const auto d = points<"p", K>(a_) - points<"q", K>(b_);
    const auto force = 40 * (0.5 / weft::sqrt(weft::sum(d * d, weft::axis<1>, weft::keepdims)) - 1) * d;
    race("spring forces", K, K, force, [](Index i, Real* a, Real* b, Real* out) {
      const Eigen::Matrix<Real, K, 1> apart = Point<K>(a + K * i) - Point<K>(b + K * i);
      Point<K>(out + K * i) = 40 * (Real(0.5) / apart.norm() - 1) * apart;
    });
  }

  template <weft::detail::Name Label, int K>
  auto points(const Buffer<>& buffer) const {
    return Spelling::template points<Label, K>(buffer.data(), n_);
  }

  std::string group_;
  Index n_;
  Buffer<> a_{4 * n_, 1};
  Buffer<> b_{4 * n_, 2};
  Buffer<> out_{4 * n_, 3};
};

template <class Spelling>
void point_cases(const std::string& group) {
  PointCases<Spelling>(group, 2'000).run();
  PointCases<Spelling>(group, 100'000).run();
  PointCases<Spelling>(group, 1'000).gravity();
}

}  // namespace bench::everyday
