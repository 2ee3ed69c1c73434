#pragma once

// ba's Jacobian in compressed rows: all the reprojection errors and then the weights' errors, by all the
// cameras, then the points, then the weights.

#include <algorithm>
#include <numeric>
#include <vector>

#include "ba.hpp"

namespace gradbench::ba {

struct SparseJacobian {
  Blocks values;
  std::vector<int> row_starts;
  std::vector<int> columns;
};

/// Fills in all but the values.
inline void index_blocks(const Input& in, SparseJacobian& jacobian) {
  const auto p = static_cast<int>(in.weights.size());
  const auto first_point = static_cast<int>(in.cameras.size());
  const auto first_weight = first_point + static_cast<int>(in.points.size());
  jacobian.row_starts.resize(3 * in.weights.size() + 1);
  jacobian.columns.resize((2 * block_columns + 1) * in.weights.size());
  int* row_start = jacobian.row_starts.data();
  int* column = jacobian.columns.data();
  for (int row = 0; row < 2 * p; ++row, column += block_columns) {
    const int i = row / 2;
    *row_start++ = row * block_columns;
    std::iota(column, column + camera_size, camera_size * in.camera_of[i]);
    std::iota(column + camera_size, column + camera_size + 3, first_point + 3 * in.point_of[i]);
    column[block_columns - 1] = first_weight + i;
  }
  std::iota(row_start, row_start + p + 1, 2 * p * block_columns);
  std::iota(column, column + p, first_weight);
}

/// Each list is cut to its first 30 elements and its last.
inline void to_json(nlohmann::json& json, const SparseJacobian& jacobian) {
  const auto cut = [](const auto& list, auto last) {
    std::vector kept(list.data(), list.data() + std::min<std::size_t>(list.size(), 2 * block_columns));
    kept.push_back(last);
    return kept;
  };
  json["rows"] = cut(jacobian.row_starts, jacobian.row_starts.back());
  json["cols"] = cut(jacobian.columns, jacobian.columns.back());
  json["vals"] = cut(jacobian.values.reprojection, jacobian.values.weight.back());
}

}  // namespace gradbench::ba
