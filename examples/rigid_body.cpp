// Finds the pose of a rigid body from a scan of its points. All the arrays are Eigen's, and weft reads and
// writes them where they are. Their types say that a point has three coordinates, so each step is one pass
// that keeps a point in registers, for the loss and both gradients.

#include <iostream>
#include <vector>

#include <Eigen/Geometry>

#include <weft/eval.hpp>

namespace {

using weft::axis;

/// Turns points by a unit quaternion (x, y, z, w), and then moves them.
constexpr auto posed = weft::fuse([](auto points, auto rotation, auto shift) {
  const auto u = weft::slice(rotation, weft::static_range<0, 3>);
  const auto t = 2 * cross(u, points);
  return points + weft::slice(rotation, weft::at<3>) * t + cross(u, t) + shift;
});

}  // namespace

int main() {
  const Eigen::Quaternionf true_rotation(Eigen::AngleAxisf(0.8F, Eigen::Vector3f(1, 2, -1).normalized()));
  const Eigen::Vector3f true_shift(0.5F, -1, 2);
  weft::Random random(1);
  const auto draw = [&](double size) {
    return Eigen::Vector3f::NullaryExpr([&] { return static_cast<float>(size * random.normal()); }).eval();
  };
  std::vector<Eigen::Vector3f> model;
  std::vector<Eigen::Vector3f> scan;
  for (int i = 0; i < 10'000; ++i) {
    model.push_back(draw(1));
    scan.emplace_back(true_rotation * model.back() + true_shift + draw(0.01));
  }

  Eigen::Quaternionf rotation = Eigen::Quaternionf::Identity();
  Eigen::Vector3f shift = Eigen::Vector3f::Zero();
  const auto moved = posed(model, weft::input<"rotation">(rotation.coeffs()), weft::input<"shift">(shift));
  const auto misfit = weft::mean(weft::sum(weft::square(moved - scan), axis<1>));

  float loss = 0;
  Eigen::Vector4f by_rotation;
  Eigen::Vector3f by_shift;
  for (int step = 0; step < 200; ++step) {
    weft::assign(std::tie(loss, by_rotation, by_shift), weft::value_and_grad<"rotation", "shift">(misfit));
    rotation.coeffs() -= 0.05F * by_rotation;
    rotation.normalize();
    shift -= 0.2F * by_shift;
  }

  Eigen::Matrix3Xf aligned;  // resized to fit
  weft::assign(aligned, weft::transpose(moved));
  const float angle = rotation.angularDistance(true_rotation);
  std::cout << "mean squared distance " << loss << ", rotation off by " << angle << " rad, shift off by "
            << (shift - true_shift).norm() << '\n';
  const bool agrees = aligned.col(7).isApprox(rotation * model[7] + shift, 1e-4F);
  return agrees && angle < 1e-3F && shift.isApprox(true_shift, 1e-3F) ? 0 : 1;
}
