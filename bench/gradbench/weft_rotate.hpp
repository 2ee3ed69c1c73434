#pragma once

#include <weft/eval.hpp>

namespace gradbench {

/// Turns points, whose last axis has three elements, about a vector by its length: Rodrigues' formula.
inline constexpr auto rotate = weft::fuse([](auto rotation, auto points) {
  const auto squared_angle = weft::sum(rotation * rotation);
  const auto angle = weft::sqrt(squared_angle);
  const auto unit = rotation * (1 / angle);
  const auto along = unit * weft::sum(unit * points, weft::axis<-1>, weft::keepdims);
  const auto turned =
      along + (points - along) * weft::cos(angle) + weft::cross(unit, points) * weft::sin(angle);
  return weft::where(squared_angle > 0, turned, points + weft::cross(rotation, points));
});

}  // namespace gradbench
