#pragma once

#include <cstddef>
#include <vector>

#include "../evals/ht.hpp"
#include "scalar_rotation.hpp"

namespace gradbench::ht {

template <class T>
using Affine = Eigen::Matrix<T, 3, 4>;

/// The top three rows of a bone's matrix.
inline Affine<double> affine_of(const Array<3>& matrices, int bone) {
  return Eigen::Matrix<double, 4, 4, Eigen::RowMajor>::Map(&matrices(bone, 0, 0)).topRows<3>();
}

template <class T, class A, class B>
Affine<T> composed(const Affine<A>& outer, const Affine<B>& inner) {
  Affine<T> result = outer.template leftCols<3>().lazyProduct(inner);
  result.col(3) += outer.col(3);
  return result;
}

/// From the model at rest to the world, for each bone.
template <class T>
std::vector<Affine<T>> bone_transforms(const Model& model, const T* theta) {
  const T zero(0.0);
  Affine<T> global;
  for (int i = 0; i < 3; ++i) global.col(i) = rotated<T>(Vector3<T>(theta), Vector3<T>::Unit(i));
  if (model.is_mirrored) global.col(0) = -global.col(0);
  global.col(3) = Vector3<T>(theta + 3);

  std::vector<Affine<T>> absolutes, transforms;
  for (int bone = 0; bone < bone_count; ++bone) {
    const auto [about_x, about_z] = joint_angles[bone];
    const T x = about_x == fixed ? zero : theta[about_x], z = about_z == fixed ? zero : theta[about_z];
    const T sx = sin(x), cx = cos(x), sz = sin(z), cz = cos(z);
    const Affine<T> joint{{cz, -sz * cx, sz * sx, zero}, {sz, cz * cx, -cz * sx, zero}, {zero, sx, cx, zero}};
    const int parent = model.parents.at(bone);
    absolutes.push_back(composed<T>(parent < 0 ? global : absolutes.at(parent),
                                    composed<T>(affine_of(model.base_relatives, bone), joint)));
    transforms.push_back(composed<T>(absolutes.back(), affine_of(model.inverse_base_absolutes, bone)));
  }
  return transforms;
}

/// Each vertex's weights add up to 1, so the global pose can be part of each bone's transform.
template <class T>
void skin(const Model& model, const T* theta, std::vector<Vector3<T>>& vertices) {
  const auto transforms = bone_transforms(model, theta);
  vertices.resize(model.weights.shape(0));
  for (std::size_t i = 0; i < vertices.size(); ++i) {
    const Eigen::Vector4d position(&model.base_positions(i, 0));
    vertices[i].setZero();
    for (int bone = 0; bone < bone_count; ++bone) {
      const double weight = model.weights(i, bone);
      if (weight != 0) vertices[i] += transforms[bone].lazyProduct(Eigen::Vector4d(position * weight));
    }
  }
}

/// One coordinate of a place on a triangle. Either the weights or the corners may be plain numbers.
template <class U, class T>
auto on_triangle(const U& u, const U& v, const T& a, const T& b, const T& c) {
  return u * a + v * b + (1.0 - u - v) * c;
}

}  // namespace gradbench::ht
