#pragma once

#include <cmath>

#include <Eigen/Core>
#include <Eigen/Geometry>

namespace gradbench {

template <class T>
using Vector3 = Eigen::Matrix<T, 3, 1>;

/// Turns a point about a vector by its length: Rodrigues' formula.
template <class T>
Vector3<T> rotated(const Vector3<T>& rotation, const Vector3<T>& point) {
  const T squared_angle = rotation.squaredNorm();
  if (squared_angle == 0.0) return point + rotation.cross(point);
  const T angle = sqrt(squared_angle);
  const T cosine = cos(angle);
  const Vector3<T> unit = rotation * (1.0 / angle);
  return point * cosine + unit.cross(point) * sin(angle) + unit * (unit.dot(point) * (1.0 - cosine));
}

}  // namespace gradbench
