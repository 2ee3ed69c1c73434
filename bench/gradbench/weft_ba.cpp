#include <weft/eval.hpp>

#include "evals/ba_sparse.hpp"
#include "solutions.hpp"
#include "weft_rotate.hpp"

namespace {

using namespace gradbench;
using weft::at, weft::axis, weft::dynamic, weft::static_range;

constexpr auto reprojection_error = weft::fuse([](auto camera, auto point, auto weight, auto feature) {
  const auto centre = weft::slice(camera, static_range<3, 6>);
  const auto seen = rotate(weft::slice(camera, static_range<0, 3>), point - centre);
  const auto flat = weft::slice(seen, static_range<0, 2>) / weft::slice(seen, at<2>);
  const auto r2 = weft::sum(flat * flat);
  const auto distortion = 1 + r2 * (weft::slice(camera, at<9>) + r2 * weft::slice(camera, at<10>));
  const auto pixel = flat * distortion * weft::slice(camera, at<6>) + weft::slice(camera, static_range<7, 9>);
  return weight * (pixel - feature);
});

constexpr auto weight_error = weft::fuse([](auto weight) { return 1 - weight * weight; });

constexpr auto reprojection_block = weft::fuse([](auto camera, auto point, auto weight, auto feature) {
  const auto [by_camera, by_point, by_weight] =
      weft::jacobian<0, 1, 2>(reprojection_error)(camera, point, weight, feature);
  return weft::concat(axis<1>, by_camera, by_point, weft::expand_dims(by_weight, axis<1>));
});

auto for_each_observation(auto function, const ba::Input& in) {
  return weft::vmap(function)(weft::gather(weft::input<"cameras", dynamic, 11>(in.cameras), in.camera_of),
                              weft::gather(weft::input<"points", dynamic, 3>(in.points), in.point_of),
                              in.weights, weft::input<"features", dynamic, 2>(in.features));
}

void errors(const ba::Input& in, ba::Errors& out) {
  weft::assign(out.reprojection, for_each_observation(reprojection_error, in));
  weft::assign(out.weight, weight_error(in.weights));
}

void blocks(const ba::Input& in, ba::Blocks& out) {
  weft::assign(out.reprojection, for_each_observation(reprojection_block, in));
  weft::assign(out.weight, weft::grad<"w">(weight_error(weft::input<"w">(in.weights))));
}

void sparse_jacobian(const ba::Input& in, ba::SparseJacobian& out) {
  blocks(in, out.values);
  ba::index_blocks(in, out);
}

const Registration registrations[]{{"weft", "ba", "objective", errors},
                                   {"weft", "ba", "blocks", blocks},
                                   {"weft", "ba", "jacobian", sparse_jacobian}};

}  // namespace
