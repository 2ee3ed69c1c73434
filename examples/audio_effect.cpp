// A recurrent audio effect: a GRU of eight units that takes one sample a call. Every array has a fixed size,
// so `process` is straight-line code that allocates nothing and keeps no state on its thread, as a plug-in
// needs.

#include <array>
#include <chrono>
#include <cmath>
#include <iostream>
#include <numbers>
#include <numeric>
#include <vector>

#include <weft/eval.hpp>

namespace {

constexpr int units = 8;

/// The gates are reset, update and candidate, in PyTorch's order.
struct Weights {
  float input[3 * units];
  float input_bias[3 * units];
  float state[3 * units][units];
  float state_bias[3 * units];
  float output[units];
};

class Effect {
 public:
  explicit Effect(const Weights& weights) : weights_(weights) {}

  float process(float sample) {
    constexpr auto cell = weft::fuse([](auto from_input, auto from_state, auto state, auto output) {
      const auto [reset_x, update_x, candidate_x] = weft::split<3>(from_input);
      const auto [reset_h, update_h, candidate_h] = weft::split<3>(from_state);
      const auto candidate = tanh(candidate_x + sigmoid(reset_x + reset_h) * candidate_h);
      const auto next = candidate + sigmoid(update_x + update_h) * (state - candidate);
      return std::tuple{next, sum(next * output)};
    });
    const auto h = weft::input<"h">(state_);
    float wet = 0;
    weft::assign(std::tie(state_, wet),
                 cell(weft::input(weights_.input) * sample + weights_.input_bias,
                      weft::matmul(weights_.state, h) + weights_.state_bias, h, weights_.output));
    return sample + wet;
  }

 private:
  Weights weights_;
  std::array<float, units> state_{};
};

/// The same in plain loops and doubles.
double reference(const Weights& w, std::array<double, units>& state, double sample) {
  const std::array before = state;
  const auto from_input = [&](int row) { return w.input[row] * sample + w.input_bias[row]; };
  const auto from_state = [&](int row) {
    return std::inner_product(before.begin(), before.end(), w.state[row], double{w.state_bias[row]});
  };
  const auto gate = [&](int row) { return 1 / (1 + std::exp(-from_input(row) - from_state(row))); };
  double result = sample;
  for (int unit = 0; double& kept : state) {
    const double candidate =
        std::tanh(from_input(2 * units + unit) + gate(unit) * from_state(2 * units + unit));
    kept = candidate + gate(units + unit) * (kept - candidate);
    result += kept * w.output[unit++];
  }
  return result;
}

}  // namespace

int main() {
  // Random weights stand in for trained ones.
  Weights weights{};
  weft::Random random(1);
  const auto fill = [&](auto& numbers) {
    for (float& number : numbers) number = static_cast<float>(random.uniform(-0.6, 0.6));
  };
  for (auto* numbers : {&weights.input, &weights.input_bias, &weights.state_bias}) fill(*numbers);
  for (auto& row : weights.state) fill(row);
  fill(weights.output);

  constexpr double rate = 48'000;
  std::vector<float> dry(48'000);
  for (double time = 0; float& sample : dry)
    sample = static_cast<float>(std::sin(2 * std::numbers::pi * 220 * time++ / rate));

  Effect effect(weights);
  std::vector<float> wet = dry;
  const auto start = std::chrono::steady_clock::now();
  for (float& sample : wet) sample = effect.process(sample);
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;

  double worst = 0;
  std::array<double, units> state{};
  for (std::size_t i = 0; i < dry.size(); ++i)
    worst = std::max(worst, std::abs(wet[i] - reference(weights, state, dry[i])));
  std::cout << "a second of audio took " << 1e3 * taken.count() << " ms, and differs from plain loops by "
            << worst << '\n';
  return worst < 1e-5 ? 0 : 1;
}
