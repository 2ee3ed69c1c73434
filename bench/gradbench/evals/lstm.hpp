#pragma once

// lstm: how badly layers of LSTM cells with diagonal weights predict each next row of bits, and the gradient.

#include <vector>

#include "arrays.hpp"

namespace gradbench::lstm {

struct Input {
  /// (2 layers, 4 bits): a layer's weights and then its biases, of the gates forget, in, out and change.
  Matrix main_params;
  Matrix extra_params;  ///< (3, bits): the input's weights, and the output's weights and biases.
  Matrix state;         ///< (2 layers, bits): a layer's hidden state and then its cell.
  Matrix sequence;      ///< (length, bits)
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Input, main_params, extra_params, state, sequence)

struct Gradient {
  Matrix main_params;
  Matrix extra_params;
};

inline void to_json(nlohmann::json& json, const Gradient& gradient) {
  std::vector<double> flat(gradient.main_params.begin(), gradient.main_params.end());
  flat.insert(flat.end(), gradient.extra_params.begin(), gradient.extra_params.end());
  json = flat;
}

}  // namespace gradbench::lstm
