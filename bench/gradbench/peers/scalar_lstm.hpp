#pragma once

#include "../evals/lstm.hpp"
#include "scalar_problem.hpp"

namespace gradbench::lstm {

struct Scalar {
  using Input = lstm::Input;
  using Gradient = lstm::Gradient;
  static auto variables(const Input& in) { return std::tie(in.main_params, in.extra_params); }
  static auto parts(Gradient& out) { return std::tie(out.main_params, out.extra_params); }

  template <class T>
  static T objective(const Input& in, std::span<const T> x) {
    const std::size_t steps = in.sequence.shape(0) - 1, bits = in.sequence.shape(1);
    const T* extra = x.data() + in.main_params.size();
    std::vector<T> state(in.state.begin(), in.state.end());
    T total = 0.0;
    for (std::size_t step = 0; step < steps; ++step) {
      T normaliser = 2.0;
      double set_bits = 0;
      for (std::size_t bit = 0; bit < bits; ++bit) {
        const T input = in.sequence(step, bit) * extra[bit];
        const T* below = &input;
        for (std::size_t first = 0; first < state.size(); first += 2 * bits) {
          T& hidden = state[first + bit];
          advance(&x[4 * first + bit], bits, *below, hidden, state[first + bits + bit]);
          below = &hidden;
        }
        const T score = *below * extra[bits + bit] + extra[2 * bits + bit];
        normaliser += exp(score);
        total += in.sequence(step + 1, bit) * score;
        set_bits += in.sequence(step + 1, bit);
      }
      total -= set_bits * log(normaliser);
    }
    return -total / static_cast<double>(steps * bits);
  }

  /// One cell, whose four weights and four biases are `stride` apart.
  template <class T>
  static void advance(const T* parameters, std::size_t stride, const T& input, T& hidden, T& cell) {
    const auto at = [&](std::size_t i) -> const T& { return parameters[i * stride]; };
    const auto gate = [&](std::size_t i, const T& from) -> T {
      return 1.0 / (1.0 + exp(-(from * at(i) + at(i + 4))));
    };
    cell = cell * gate(0, input) + gate(1, hidden) * tanh(hidden * at(3) + at(7));
    hidden = gate(2, input) * tanh(cell);
  }
};

}  // namespace gradbench::lstm
