#pragma once

// ht: how far measured points lie from a skinned model of a hand, and the Jacobian by its pose.
// A point is matched to a vertex or, if there are `us`, to the place on a triangle that they give.

#include <array>
#include <cstddef>
#include <vector>

#include "arrays.hpp"

namespace gradbench::ht {

/// A rotation vector, a translation, and four angles for each of five fingers.
inline constexpr int pose_size = 26;
inline constexpr int bone_count = 22;

/// For each bone, which element of the pose turns it about x, and which then turns it about z. `fixed` is
/// none. The wrist comes first, then four bones for each finger, then the forearm.
inline constexpr int fixed = pose_size;
inline constexpr auto joint_angles = [] {
  std::array<std::array<int, 2>, bone_count> angles{};
  angles.fill({fixed, fixed});
  for (int finger = 0; finger < 5; ++finger) {
    const int bone = 2 + 4 * finger, angle = 6 + 4 * finger;
    angles[bone] = {angle, angle + 1};
    angles[bone + 1][0] = angle + 2;
    angles[bone + 2][0] = angle + 3;
  }
  return angles;
}();

struct Model {
  std::vector<int> parents;         ///< Each before its children. The root's is -1.
  Array<3> base_relatives;          ///< (bones, 4, 4): from a bone's frame to its parent's, at rest.
  Array<3> inverse_base_absolutes;  ///< (bones, 4, 4): from the model's frame to a bone's, at rest.
  Matrix base_positions;            ///< (vertices, 4), homogeneous.
  Matrix weights;                   ///< (vertices, bones)
  Array<2, int> triangles;          ///< (triangles, 3)
  bool is_mirrored{};               ///< In x.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Model, parents, base_relatives, inverse_base_absolutes, base_positions,
                                   weights, triangles, is_mirrored)

struct Data {
  Model model;
  std::vector<int> correspondences;  ///< Each point's vertex or triangle.
  Matrix points;                     ///< (points, 3)
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Data, model, correspondences, points)

struct Input {
  Vector theta;  ///< The pose.
  Data data;
  Matrix us;  ///< (points, 2): the weights of a triangle's first two corners. It may be empty.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Input, theta, data, us)

struct Errors {
  Matrix of_points;  ///< (points, 3)
};

inline void to_json(nlohmann::json& json, const Errors& errors) { json = errors.of_points.storage(); }

struct Jacobian {
  Array<3> of_points;  ///< (points, 3, columns): by the point's own `us`, if any, and then by the pose.
};

inline void to_json(nlohmann::json& json, const Jacobian& jacobian) {
  const Array<3>& all = jacobian.of_points;
  json = nlohmann::json::array();
  for (std::size_t start = 0; start < all.size(); start += all.shape(2)) {
    json.push_back(std::vector(all.data() + start, all.data() + start + all.shape(2)));
  }
}

}  // namespace gradbench::ht
