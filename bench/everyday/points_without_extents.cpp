#include "point_cases.hpp"
#include "topics.hpp"

namespace bench::everyday {
namespace {

using weft::range;

struct WithoutExtents {
  template <weft::detail::Name Label, int K>
  static auto points(Real* data, Index count) {
    return weft::input<Label>(weft::view(data, {count, K}));
  }

  template <weft::detail::Name Label>
  static auto matrix(Real* data) {
    return points<Label, 3>(data, 3);
  }

  static auto rotate(auto q, auto p) {
    const auto u = weft::slice(q, range(), range(0, 3));
    const auto w = weft::slice(q, range(), range(3, 4));
    const auto t = 2 * cross(u, p);
    return p + w * t + cross(u, t);
  }
};

}  // namespace

void points_without_extents() { point_cases<WithoutExtents>("points, no extents stated"); }

}  // namespace bench::everyday
