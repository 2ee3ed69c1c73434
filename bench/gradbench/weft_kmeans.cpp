#include <weft/eval.hpp>

#include "evals/kmeans.hpp"
#include "solutions.hpp"

namespace {

using namespace gradbench;
using weft::axis;

/// |p - c|^2 is |p|^2 - 2 p.c + |c|^2, which makes the search a matrix product.
constexpr auto total_distance = weft::fuse([](auto points, auto centroids) {
  const auto products = weft::matmul(points, weft::transpose(centroids));
  const auto scores = weft::sum(weft::square(centroids), axis<1>) - 2 * products;
  return weft::sum(weft::square(points - weft::gather(centroids, weft::argmin(scores, axis<1>))));
});

auto objective(const kmeans::Input& in) {
  return total_distance(weft::input<"p">(in.points), weft::input<"c">(in.centroids));
}

void cost(const kmeans::Input& in, double& out) { weft::assign(out, objective(in)); }

void newton_step(const kmeans::Input& in, Matrix& out) {
  const auto slope = weft::grad<"c">(objective(in));
  weft::assign(out, slope / weft::grad<"c">(slope));
}

const Registration registrations[]{{"weft", "kmeans", "cost", cost}, {"weft", "kmeans", "dir", newton_step}};

}  // namespace
