#include <tuple>

#include <weft/eval.hpp>

#include "evals/lstm.hpp"
#include "solutions.hpp"

namespace {

using namespace gradbench;
using weft::axis;

/// The gates that depend on the layer's input come ready, for the whole sequence.
constexpr auto through_time = [](auto state, auto gates, auto in_weight, auto in_bias, auto change_weight,
                                 auto change_bias) {
  const auto [hidden, cell] = state;
  const auto [forget, out] = gates;
  const auto change = weft::tanh(hidden * change_weight + change_bias);
  const auto next_cell = cell * forget + weft::sigmoid(hidden * in_weight + in_bias) * change;
  const auto next_hidden = out * weft::tanh(next_cell);
  return std::tuple{std::tuple{next_hidden, next_cell}, next_hidden};
};

/// An item is a layer's parameters and its first state.
constexpr auto through_layers = [](auto xs, auto item) {
  const auto [weights, biases] = weft::unstack<2>(std::get<0>(item), axis<0>);
  const auto [forget_weight, in_weight, out_weight, change_weight] = weft::unstack<4>(weights, axis<0>);
  const auto [forget_bias, in_bias, out_bias, change_bias] = weft::unstack<4>(biases, axis<0>);
  const std::tuple gates{weft::sigmoid(xs * forget_weight + forget_bias),
                         weft::sigmoid(xs * out_weight + out_bias)};
  const auto [last, hiddens] = weft::scan(through_time, weft::unstack<2>(std::get<1>(item), axis<0>), gates,
                                          in_weight, in_bias, change_weight, change_bias);
  return std::tuple{hiddens, std::tuple{}};
};

constexpr auto loss = weft::fuse([](auto layers, auto extra, auto states, auto sequence) {
  const auto [in_weight, out_weight, out_bias] = weft::unstack<3>(extra, axis<0>);
  const auto inputs = weft::slice(sequence, weft::range(0, -1)) * in_weight;
  const auto [tops, none] = weft::scan(through_layers, inputs, std::tuple{layers, states});
  const auto scores = tops * out_weight + out_bias;
  const auto normaliser = weft::log(weft::sum(weft::exp(scores), axis<1>, weft::keepdims) + 2);
  return -weft::mean(weft::slice(sequence, weft::range(1, {})) * (scores - normaliser));
});

auto objective(const lstm::Input& in) {
  const auto bits = static_cast<int>(in.sequence.shape(1));
  return loss(weft::reshape(weft::input<"main">(in.main_params), {-1, 2, 4, bits}),
              weft::input<"extra">(in.extra_params), weft::reshape(in.state, {-1, 2, bits}), in.sequence);
}

void value(const lstm::Input& in, double& out) { weft::assign(out, objective(in)); }

void gradient(const lstm::Input& in, lstm::Gradient& out) {
  weft::assign(std::tie(out.main_params, out.extra_params), weft::grad<"main", "extra">(objective(in)));
}

const Registration registrations[]{{"weft", "lstm", "objective", value},
                                   {"weft", "lstm", "jacobian", gradient}};

}  // namespace
