#include <tuple>

#include <weft/eval.hpp>

#include "evals/lstm.hpp"
#include "solutions.hpp"

namespace {

using namespace gradbench;
using weft::axis;

/// Gives the layer's output, and its next state. An item is the layer's parameters and its state.
constexpr auto through_layer = [](auto x, auto item) {
  const auto [weight, bias] = weft::unstack<2>(std::get<0>(item), axis<0>);
  const auto [hidden, cell] = weft::unstack<2>(std::get<1>(item), axis<0>);
  const auto [forget, in, out, change] =
      weft::unstack<4>(weft::stack(axis<0>, x, hidden, x, hidden) * weight + bias, axis<0>);
  const auto next_cell = cell * weft::sigmoid(forget) + weft::sigmoid(in) * weft::tanh(change);
  const auto next_hidden = weft::sigmoid(out) * weft::tanh(next_cell);
  return std::tuple{next_hidden, weft::stack(axis<0>, next_hidden, next_cell)};
};

constexpr auto through_time = [](auto states, auto x, auto layers) {
  const auto [top, next_states] = weft::scan(through_layer, x, std::tuple{layers, states});
  return std::tuple{next_states, top};
};

constexpr auto loss = weft::fuse([](auto layers, auto extra, auto states, auto sequence) {
  const auto [in_weight, out_weight, out_bias] = weft::unstack<3>(extra, axis<0>);
  const auto inputs = weft::slice(sequence, weft::range(0, -1)) * in_weight;
  const auto [last, tops] = weft::scan(through_time, states, inputs, layers);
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
