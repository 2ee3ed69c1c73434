#include <weft/session/session.hpp>

#include "support/arrays.hpp"

using namespace support;
using weft::input;

namespace {

/// Operands for a batch of 2 and a state of 3.
struct Cell {
  int gates;
  xt::xarray<double> from_input = random_array({2, gates * 3}, 1);
  xt::xarray<double> state = random_array({2, 3}, 2);
  xt::xarray<double> memory = random_array({2, 3}, 3);
  xt::xarray<double> weight = random_array({gates * 3, 3}, 4);
  xt::xarray<double> bias = random_array({gates * 3}, 5);

  /// `formula` gets one unit's gates from the input and from the state, and then its state and its memory.
  Numbers each_unit(auto formula) const {
    Numbers results;
    for (int at = 0; at < 6; ++at) {
      Numbers x;
      Numbers h;
      for (int row = at % 3; row < gates * 3; row += 3) {
        x.push_back(from_input(at / 3, row));
        h.push_back(bias(row));
        for (int unit = 0; unit < 3; ++unit) h.back() += weight(row, unit) * state(at / 3, unit);
      }
      results.push_back(formula(x, h, state.flat(at), memory.flat(at)));
    }
    return results;
  }
};

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

double next_memory(const Numbers& x, const Numbers& h, double /*state*/, double memory) {
  return logistic(x[1] + h[1]) * memory + logistic(x[0] + h[0]) * std::tanh(x[2] + h[2]);
}

}  // namespace

TEST_CASE("a plain recurrent cell activates the sum of its two shares") {
  const Cell c{1};
  const Numbers smooth = c.each_unit([](auto x, auto h, auto...) { return std::tanh(x[0] + h[0]); });
  const Numbers kinked = c.each_unit([](auto x, auto h, auto...) { return std::max(x[0] + h[0], 0.0); });
  check_values(weft::rnn_tanh_cell(c.from_input, c.state, c.weight, c.bias), {2, 3}, smooth, 1e-14);
  check_values(weft::rnn_relu_cell(c.from_input, c.state, c.weight, c.bias), {2, 3}, kinked, 1e-14);
}

TEST_CASE("a GRU resets the state's share of the candidate") {
  const Cell c{3};
  const Numbers expected = c.each_unit([](auto x, auto h, double state, double /*memory*/) {
    const double update = logistic(x[1] + h[1]);
    return update * state + (1 - update) * std::tanh(x[2] + logistic(x[0] + h[0]) * h[2]);
  });
  const auto next = gru_cell(c.from_input, input<"state">(c.state), input<"weight">(c.weight), c.bias);
  check_values(next, {2, 3}, expected, 1e-14);
  CHECK(weft::check_gradient<"state", "weight">(next));
}

TEST_CASE("an LSTM gives its state and its memory, as an expression and on a Graph") {
  const Cell c{4};
  const Numbers states = c.each_unit([](auto x, auto h, double state, double memory) {
    return logistic(x[3] + h[3]) * std::tanh(next_memory(x, h, state, memory));
  });
  const auto [state, memory] = lstm_cell(c.from_input, input<"state">(c.state), c.memory, c.weight, c.bias);
  check_values(state, {2, 3}, states, 1e-14);
  CHECK(weft::check_gradient<"state">(state));

  weft::Graph graph;
  const auto held = [&](const auto& array) { return graph.constant(weft::Tensor(array)); };
  const auto [h, m] =
      lstm_cell(held(c.from_input), held(c.state), held(c.memory), held(c.weight), held(c.bias));
  weft::Session session(graph);
  const auto& results = session.run({}, {h, m});
  check_values(results[0], {2, 3}, states, 1e-14);
  check_values(results[1], {2, 3}, c.each_unit(next_memory), 1e-14);
}
