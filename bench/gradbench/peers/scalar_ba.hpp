#pragma once

#include <array>

#include "../evals/ba.hpp"
#include "scalar_rotation.hpp"

namespace gradbench::ba {

template <class T>
std::array<T, 2> reprojection_error(const T* camera, const T* point, const T& weight, const double* feature) {
  const Vector3<T> seen = rotated(
      Vector3<T>(camera), Vector3<T>(point[0] - camera[3], point[1] - camera[4], point[2] - camera[5]));
  const T nearness = 1.0 / seen.z();
  const T x = seen.x() * nearness, y = seen.y() * nearness;
  const T r2 = x * x + y * y;
  const T scale = camera[6] * (1.0 + r2 * (camera[9] + r2 * camera[10]));
  return {weight * (x * scale + camera[7] - feature[0]), weight * (y * scale + camera[8] - feature[1])};
}

template <class T>
T weight_error(const T& weight) {
  return 1.0 - weight * weight;
}

}  // namespace gradbench::ba
