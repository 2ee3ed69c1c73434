// Ceres' Jets: forward mode, with all directions in one number. They suit the evals with few variables.

#include <algorithm>
#include <array>
#include <cstddef>
#include <vector>

#if __has_include(<ceres/jet.h>)
#include <ceres/jet.h>

#include "../evals/ba_sparse.hpp"
#include "../solutions.hpp"
#include "scalar_ba.hpp"
#include "scalar_ht.hpp"

namespace gradbench::with_ceres {

using ceres::Jet;

/// Whole registers of directions. With GCC 12, ba takes ten times as long with 15 as with 16.
template <int directions>
using PaddedJet = Jet<double, (directions + 3) / 4 * 4>;

[[gnu::flatten]] void ba_blocks(const ba::Input& in, ba::Blocks& out) {
  using Number = PaddedJet<ba::block_columns>;
  out.reprojection.resize({in.weights.size(), 2, ba::block_columns});
  out.weight.resize(in.weights.shape());
  std::array<Number, ba::block_columns> x;
  for (int j = 0; j < ba::block_columns; ++j) x[j] = Number(0, j);
  for (std::size_t i = 0; i < in.weights.size(); ++i) {
    for (int j = 0; j < ba::camera_size; ++j) x[j].a = in.cameras(in.camera_of[i], j);
    for (int j = 0; j < 3; ++j) x[ba::camera_size + j].a = in.points(in.point_of[i], j);
    x.back().a = in.weights(i);
    const auto error = ba::reprojection_error(x.data(), &x[ba::camera_size], x.back(), &in.features(i, 0));
    for (int row = 0; row < 2; ++row)
      std::copy_n(error[row].v.data(), ba::block_columns, &out.reprojection(i, row, 0));
    out.weight(i) = ba::weight_error(Jet<double, 1>(in.weights(i), 0)).v[0];
  }
}

void ba_jacobian(const ba::Input& in, ba::SparseJacobian& out) {
  ba_blocks(in, out.values);
  ba::index_blocks(in, out);
}

[[gnu::flatten]] void ht_jacobian(const ht::Input& in, ht::Jacobian& out) {
  using Number = PaddedJet<ht::pose_size>;
  std::array<Number, ht::pose_size> theta;
  for (int j = 0; j < ht::pose_size; ++j) theta[j] = Number(in.theta(j), j);
  static std::vector<Vector3<Number>> vertices;
  ht::skin(in.data.model, theta.data(), vertices);

  const std::size_t u_columns = in.us.shape(1);
  out.of_points.resize({in.data.correspondences.size(), 3, u_columns + ht::pose_size});
  for (std::size_t i = 0; i < in.data.correspondences.size(); ++i) {
    const int match = in.data.correspondences[i];
    for (int axis = 0; axis < 3; ++axis) {
      double* row = &out.of_points(i, axis, 0);
      auto by_pose = Eigen::Vector<double, ht::pose_size>::Map(row + u_columns);
      if (u_columns == 0) {
        by_pose = -vertices[match][axis].v.head<ht::pose_size>();
        continue;
      }
      const int* corners = &in.data.model.triangles(match, 0);
      const Number &a = vertices[corners[0]][axis], &b = vertices[corners[1]][axis],
                   &c = vertices[corners[2]][axis];
      by_pose = -ht::on_triangle(in.us(i, 0), in.us(i, 1), a, b, c).v.head<ht::pose_size>();
      const Jet<double, 2> u(in.us(i, 0), 0), v(in.us(i, 1), 1);
      Eigen::Vector2d::Map(row) = -ht::on_triangle(u, v, a.a, b.a, c.a).v;
    }
  }
}

const Registration registrations[]{{"ceres", "ba", "blocks", ba_blocks},
                                   {"ceres", "ba", "jacobian", ba_jacobian},
                                   {"ceres", "ht", "jacobian", ht_jacobian}};

}  // namespace gradbench::with_ceres
#endif
