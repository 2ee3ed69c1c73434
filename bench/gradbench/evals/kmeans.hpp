#pragma once

// kmeans: the sum of each point's squared distance to its nearest centroid, and Newton's step for the
// centroids. The Hessian is diagonal, so its product with ones is all of it.

#include "arrays.hpp"

namespace gradbench::kmeans {

struct Input {
  Matrix points;     ///< (n, d)
  Matrix centroids;  ///< (k, d)
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Input, points, centroids)

}  // namespace gradbench::kmeans
