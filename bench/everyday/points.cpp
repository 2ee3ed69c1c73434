#include "point_cases.hpp"
#include "topics.hpp"

namespace bench::everyday {
namespace {

using weft::axis;

struct WithExtents {
  template <weft::detail::Name Label, int K>
  static auto points(Real* data, Index count) {
    return weft::input<Label, weft::dynamic, K>(weft::view(data, {count, K}));
  }

  template <weft::detail::Name Label>
  static auto matrix(Real* data) {
    return weft::input<Label, 3, 3>(weft::view(data, {3, 3}));
  }

  static auto rotate(auto q, auto p) {
    const auto u = weft::slice(q, weft::whole, weft::static_range<0, 3>);
    const auto w = weft::slice(q, weft::whole, weft::static_range<3, 4>);
    const auto t = 2 * cross(u, p);
    return p + w * t + cross(u, t);
  }
};

}  // namespace

void points() { point_cases<WithExtents>("points"); }

}  // namespace bench::everyday
