#pragma once

// ba: bundle adjustment's errors and their sparse Jacobian.
// A camera is a rotation vector (3), a centre (3), a focal length, a principal point (2) and radial
// distortion (2). An observation's errors are w (projection - feature) and 1 - w^2.

#include <cstddef>
#include <vector>

#include "arrays.hpp"

namespace gradbench::ba {

inline constexpr int camera_size = 11;
inline constexpr int block_columns = camera_size + 3 + 1;  // the camera, the point and the weight

struct Input {
  Matrix cameras;  ///< (n, 11)
  Matrix points;   ///< (m, 3)
  // For each of p observations:
  Vector weights;
  Matrix features;  ///< (p, 2)
  std::vector<int> camera_of;
  std::vector<int> point_of;
};

/// Fills each array by repeating the message's numbers. GradBench sends one row's worth, and we send more.
inline void from_json(const nlohmann::json& json, Input& in) {
  const auto fill = [&](auto& array, const char* field) {
    const nlohmann::json& given = json.at(field);
    const auto numbers =
        given.is_array() ? given.get<std::vector<double>>() : std::vector{given.get<double>()};
    require(!numbers.empty(), "a list of numbers is empty");
    for (std::size_t i = 0; i < array.size(); ++i) array.flat(i) = numbers[i % numbers.size()];
  };
  const auto count = [&](const char* field) {
    require(json.at(field).get<int>() > 0, "n, m and p must be positive");
    return json.at(field).get<std::size_t>();
  };
  const std::size_t n = count("n"), m = count("m"), p = count("p");
  fill(in.cameras = Matrix::from_shape({n, camera_size}), "cam");
  fill(in.points = Matrix::from_shape({m, 3}), "x");
  fill(in.weights = Vector::from_shape({p}), "w");
  fill(in.features = Matrix::from_shape({p, 2}), "feat");
  for (std::size_t i = 0; i < p; ++i) {
    in.camera_of.push_back(static_cast<int>(i % n));
    in.point_of.push_back(static_cast<int>(i % m));
  }
}

struct Errors {
  Matrix reprojection;  ///< (p, 2)
  Vector weight;
};

/// The first observation stands for all.
inline void to_json(nlohmann::json& json, const Errors& errors) {
  const std::size_t p = errors.weight.size();
  json["reproj_error"] = {{"elements", {errors.reprojection(0, 0), errors.reprojection(0, 1)}},
                          {"repeated", p}};
  json["w_err"] = {{"element", errors.weight(0)}, {"repeated", p}};
}

/// The Jacobian's nonzero elements: the result of "blocks", a function that we add to time them alone.
struct Blocks {
  Array<3> reprojection;  ///< (p, 2, block_columns)
  Vector weight;
};

/// Those of every 101st observation, a row for each.
inline void to_json(nlohmann::json& json, const Blocks& blocks) {
  for (std::size_t i = 0; i < blocks.weight.size(); i += 101) {
    const double* block = &blocks.reprojection(i, 0, 0);
    json.push_back(std::vector(block, block + 2 * block_columns));
    json.back().push_back(blocks.weight(i));
  }
}

}  // namespace gradbench::ba
