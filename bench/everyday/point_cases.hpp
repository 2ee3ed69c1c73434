#pragma once

// Work on (N, 2), (N, 3) and (N, 4) points, beside loops over Eigen's fixed-size vectors and over plain
// numbers, which the compiler may vectorise. `Spelling` has weft's `points<"name", K>(data, count)`,
// `matrix<"name">(data)` and `rotate(q, p)`.

#include <Eigen/Geometry>

#include <weft/eval.hpp>

#include "../harness.hpp"

namespace bench::everyday {

template <int K>
using Point = Eigen::Map<Eigen::Matrix<Real, K, 1>>;

inline void cross_of(const Real* a, const Real* b, Real* out) {
  out[0] = a[1] * b[2] - a[2] * b[1];
  out[1] = a[2] * b[0] - a[0] * b[2];
  out[2] = a[0] * b[1] - a[1] * b[0];
}

template <int K>
Real squared_distance(const Real* a, const Real* b) {
  Real total = 0;
  for (int k = 0; k < K; ++k) total += (a[k] - b[k]) * (a[k] - b[k]);
  return total;
}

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
    race(
        "forces between all pairs", 3, 3, pull,
        [n = n_](Index i, Real* a, Real* /*b*/, Real* out) {
          Eigen::Matrix<Real, 3, 1> total = Eigen::Matrix<Real, 3, 1>::Zero();
          for (Index j = 0; j < n; ++j) {
            const Eigen::Matrix<Real, 3, 1> d = Point<3>(a + 3 * j) - Point<3>(a + 3 * i);
            const Real r2 = d.squaredNorm() + Real(0.01);
            total += d * (1 / (r2 * std::sqrt(r2)));
          }
          Point<3>(out + 3 * i) = total;
        },
        [n = n_](Index i, Real* a, Real* /*b*/, Real* out) {
          Real total[3]{};
          for (Index j = 0; j < n; ++j) {
            const Real r2 = squared_distance<3>(a + 3 * j, a + 3 * i) + Real(0.01);
            const Real weight = 1 / (r2 * std::sqrt(r2));
            for (int k = 0; k < 3; ++k) total[k] += weight * (a[3 * j + k] - a[3 * i + k]);
          }
          std::copy_n(total, 3, out + 3 * i);
        });
  }

 private:
  /// `with_eigen` and `with_scalars` each compute one point.
  void race(const std::string& name, Index in, Index out, const auto& formula, auto with_eigen,
            auto with_scalars) {
    const auto run_weft = [&] {
      if constexpr (decltype(weft::eval(formula))::rank == 1) {
        weft::assign(out_.first(n_), formula);
      } else {
        weft::assign(weft::view(out_.data(), {n_, out}), formula);
      }
    };
    const auto loop = [&](auto one_point) {
      return [this, one_point] { for_each_point(one_point, n_, a_.data(), b_.data(), out_.data()); };
    };
    compare({group_, name + ' ' + shape_name(n_, in), {out_.first(n_ * out)}},
            {{"weft", run_weft}, {"eigen", loop(with_eigen)}, {"loop", loop(with_scalars)}});
  }

  [[gnu::noinline, gnu::flatten]] static void for_each_point(auto one_point, Index count, Real* __restrict a,
                                                             Real* __restrict b, Real* __restrict out) {
    for (Index i = 0; i < count; ++i) one_point(i, a, b, out);
  }

  void cross_products() {
    race(
        "cross", 3, 3, weft::cross(points<"p", 3>(a_), points<"q", 3>(b_)),
        [](Index i, Real* a, Real* b, Real* out) {
          Point<3>(out + 3 * i) = Point<3>(a + 3 * i).cross(Point<3>(b + 3 * i));
        },
        [](Index i, Real* a, Real* b, Real* out) { cross_of(a + 3 * i, b + 3 * i, out + 3 * i); });
  }

  void rotations() {
    race(
        "quaternion rotation", 3, 3, Spelling::rotate(points<"q", 4>(a_), points<"p", 3>(b_)),
        [](Index i, Real* a, Real* b, Real* out) {
          Point<3>(out + 3 * i) = Eigen::Map<Eigen::Quaternion<Real>>(a + 4 * i) * Point<3>(b + 3 * i);
        },
        [](Index i, Real* a, Real* b, Real* out) {
          Real t[3];
          Real twice_turned[3];
          cross_of(a + 4 * i, b + 3 * i, t);
          for (Real& each : t) each *= 2;
          cross_of(a + 4 * i, t, twice_turned);
          for (int k = 0; k < 3; ++k) out[3 * i + k] = b[3 * i + k] + a[4 * i + 3] * t[k] + twice_turned[k];
        });
  }

  void one_matrix() {
    const Eigen::Matrix<Real, 3, 3> m = Eigen::Map<Eigen::Matrix<Real, 3, 3>>(b_.data());
    race(
        "by one 3x3", 3, 3, weft::matmul(points<"p", 3>(a_), Spelling::template matrix<"m">(b_.data())),
        [m](Index i, Real* a, Real* /*b*/, Real* out) {
          Point<3>(out + 3 * i).noalias() = m * Point<3>(a + 3 * i);
        },
        [](Index i, Real* a, Real* b, Real* out) {
          for (int k = 0; k < 3; ++k)
            out[3 * i + k] = a[3 * i] * b[k] + a[3 * i + 1] * b[3 + k] + a[3 * i + 2] * b[6 + k];
        });
  }

  template <int K>
  void distances() {
    const auto lengths =
        weft::sqrt(weft::sum(weft::square(points<"p", K>(a_) - points<"q", K>(b_)), weft::axis<1>));
    race(
        "distances", K, 1, lengths,
        [](Index i, Real* a, Real* b, Real* out) {
          out[i] = (Point<K>(a + K * i) - Point<K>(b + K * i)).norm();
        },
        [](Index i, Real* a, Real* b, Real* out) {
          out[i] = std::sqrt(squared_distance<K>(a + K * i, b + K * i));
        });
  }

  template <int K>
  void springs() {
    const auto d = points<"p", K>(a_) - points<"q", K>(b_);
    const auto force = 40 * (0.5 / weft::sqrt(weft::sum(d * d, weft::axis<1>, weft::keepdims)) - 1) * d;
    race(
        "spring forces", K, K, force,
        [](Index i, Real* a, Real* b, Real* out) {
          const Eigen::Matrix<Real, K, 1> apart = Point<K>(a + K * i) - Point<K>(b + K * i);
          Point<K>(out + K * i) = 40 * (Real(0.5) / apart.norm() - 1) * apart;
        },
        [](Index i, Real* a, Real* b, Real* out) {
          const Real pull = 40 * (Real(0.5) / std::sqrt(squared_distance<K>(a + K * i, b + K * i)) - 1);
          for (int k = 0; k < K; ++k) out[K * i + k] = pull * (a[K * i + k] - b[K * i + k]);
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
