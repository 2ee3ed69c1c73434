#pragma once

#include <cstddef>
#include <limits>

#include "../evals/kmeans.hpp"

namespace gradbench::kmeans {

template <class T>
T squared_distance(const double* point, const T* centroid, std::size_t d) {
  T total(0.0);
  for (std::size_t i = 0; i < d; ++i) {
    const T apart = centroid[i] - point[i];
    total += apart * apart;
  }
  return total;
}

/// The search runs on plain numbers, so that only each point's least distance is differentiated.
template <class T>
T objective(const Input& in, const T* centroids) {
  const std::size_t d = in.points.shape(1);
  T total(0.0);
  for (std::size_t i = 0; i < in.points.shape(0); ++i) {
    const double* point = in.points.data() + i * d;
    double least = std::numeric_limits<double>::infinity();
    std::size_t nearest = 0;
    for (std::size_t k = 0; k < in.centroids.shape(0); ++k) {
      const double distance = squared_distance(point, in.centroids.data() + k * d, d);
      if (distance < least) least = distance, nearest = k;
    }
    total += squared_distance(point, centroids + nearest * d, d);
  }
  return total;
}

}  // namespace gradbench::kmeans
