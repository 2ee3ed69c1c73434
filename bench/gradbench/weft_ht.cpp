#include <algorithm>
#include <array>
#include <vector>

#include <weft/eval.hpp>

#include "evals/ht.hpp"
#include "solutions.hpp"
#include "weft_rotate.hpp"

namespace {

using namespace gradbench;
using weft::at, weft::axis, weft::dynamic, weft::static_range, weft::whole;

/// For each bone, the 4x4 matrix that turns about x and then about z.
constexpr auto joint_rotations = weft::fuse([](auto theta, auto joint_angles) {
  const auto angles = weft::gather(weft::pad(theta, {.before = {0}, .after = {1}}), joint_angles);
  const auto [sx, sz] = weft::unstack<2>(weft::sin(angles), axis<1>);
  const auto [cx, cz] = weft::unstack<2>(weft::cos(angles), axis<1>);
  const auto zero = weft::zeros_like(sx);
  const auto row = [](auto... elements) { return weft::stack(axis<1>, elements...); };
  return weft::stack(axis<1>, row(cz, -sz * cx, sz * sx, zero), row(sz, cz * cx, -cz * sx, zero),
                     row(zero, sx, cx, zero), row(zero, zero, zero, zero + 1));
});

/// Each step settles one more generation of bones.
constexpr auto chain_to_parents = [](auto absolutes, auto relatives, auto parents) {
  const auto is_root = weft::expand_dims(parents < 0, axis<1, 2>);
  return weft::where(is_root, relatives, weft::matmul(weft::take(absolutes, parents, axis<0>), relatives));
};

int generations_below_root(const std::vector<int>& parents) {
  std::vector<int> depths;
  for (const int parent : parents) depths.push_back(parent < 0 ? 0 : depths.at(parent) + 1);
  return depths.empty() ? 0 : std::ranges::max(depths);
}

/// A skinned place is linear in the bones' matrices. This is its factor for each column of each.
constexpr auto influences = weft::fuse([](auto weights, auto positions) {
  return weft::flatten(weft::expand_dims(positions, axis<2>) * weft::expand_dims(weights, axis<1>));
});

/// Those columns in the world, as (4 * bones, 3). Each vertex's weights add up to 1, so the global pose can
/// be a part of them.
constexpr auto posed_columns = weft::fuse([](auto theta, auto transforms, auto mirror) {
  const auto columns = weft::transpose(transforms, axis<2, 0, 1>);
  const auto turned = rotate(weft::slice(theta, static_range<0, 3>),
                             weft::slice(columns, whole, whole, static_range<0, 3>) * mirror);
  const auto moves =
      weft::slice(columns, whole, whole, static_range<3, 4>) * weft::slice(theta, static_range<3, 6>);
  return weft::reshape<dynamic, 3>(turned + moves);
});

auto bone_columns(const ht::Input& in) {
  const ht::Model& model = in.data.model;
  const auto theta = weft::input<"theta", ht::pose_size>(in.theta);
  const auto relatives = weft::matmul(model.base_relatives, joint_rotations(theta, ht::joint_angles));
  const auto absolutes = weft::iterate(chain_to_parents, generations_below_root(model.parents), relatives,
                                       relatives, model.parents);
  return posed_columns(theta, weft::matmul(absolutes, model.inverse_base_absolutes),
                       std::array{model.is_mirrored ? -1.0 : 1.0, 1.0, 1.0});
}

auto vertex_influences(const ht::Input& in) {
  return influences(weft::input<"weights">(in.data.model.weights),
                    weft::input<"positions">(in.data.model.base_positions));
}

auto vertex_errors(const ht::Input& in) {
  return in.data.points -
         weft::matmul(weft::gather(vertex_influences(in), in.data.correspondences), bone_columns(in));
}

constexpr auto triangle_error = weft::fuse([](auto u, auto corners, auto point) {
  const auto [a, b, c] = weft::unstack<3>(corners, axis<0>);
  return point - (c + weft::slice(u, at<0>) * (a - c) + weft::slice(u, at<1>) * (b - c));
});

auto for_each_point(auto function, const ht::Input& in) {
  const auto triangles = weft::input<"triangles", dynamic, 3>(in.data.model.triangles);
  const auto corners = weft::gather(weft::matmul(vertex_influences(in), bone_columns(in)),
                                    weft::gather(triangles, in.data.correspondences));
  return weft::vmap(function)(weft::input<"us", dynamic, 2>(in.us), corners,
                              weft::input<"points", dynamic, 3>(in.data.points));
}

void errors(const ht::Input& in, ht::Errors& out) {
  if (in.us.size() == 0) return weft::assign(out.of_points, vertex_errors(in));
  weft::assign(out.of_points, for_each_point(triangle_error, in));
}

void jacobian(const ht::Input& in, ht::Jacobian& out) {
  if (in.us.size() == 0) return weft::assign(out.of_points, weft::jacobian<"theta">(vertex_errors(in)));
  const auto by_us = for_each_point(weft::jacobian<0>(triangle_error), in);
  const auto by_pose = weft::jacobian<"theta">(for_each_point(triangle_error, in));
  weft::assign(out.of_points, weft::concat(axis<2>, by_us, by_pose));
}

const Registration registrations[]{{"weft", "ht", "objective", errors}, {"weft", "ht", "jacobian", jacobian}};

}  // namespace
