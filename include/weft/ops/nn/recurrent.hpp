#pragma once

#include <tuple>
#include <utility>

#include <weft/ops/elementwise/activations.hpp>
#include <weft/ops/nn/fully_connected.hpp>
#include <weft/ops/shape/split.hpp>

// One time step of a recurrent network, with the gates in the order of MXNet, PyTorch and cuDNN.
//
// `state` is (batch, size), `weight` is (gates * size, size) and `bias` is (gates * size). `from_input`, of
// (batch, gates * size), is the input's share of the gates: a `fully_connected` that the caller can take for
// a whole sequence in one product.
namespace weft {
namespace detail {

template <class Activation>
struct RnnCell {
  constexpr auto operator()(auto from_input, auto state, auto weight, auto bias) const {
    return weft::apply<Activation>(from_input + fully_connected(state, weight, bias));
  }
};

struct LstmCell {
  static constexpr int results = 2;
  constexpr auto operator()(auto from_input, auto state, auto memory, auto weight, auto bias) const {
    const auto [input_x, forget_x, candidate_x, output_x] = split<4>(from_input, axis<1>);
    const auto [input_h, forget_h, candidate_h, output_h] =
        split<4>(fully_connected(state, weight, bias), axis<1>);
    const auto kept = sigmoid(forget_x + forget_h);
    const auto added = sigmoid(input_x + input_h);
    const auto next = kept * memory + added * tanh(candidate_x + candidate_h);
    return std::tuple{sigmoid(output_x + output_h) * tanh(next), next};
  }
};

struct GruCell {
  constexpr auto operator()(auto from_input, auto state, auto weight, auto bias) const {
    const auto [reset_x, update_x, candidate_x] = split<3>(from_input, axis<1>);
    const auto [reset_h, update_h, candidate_h] = split<3>(fully_connected(state, weight, bias), axis<1>);
    const auto candidate = tanh(candidate_x + sigmoid(reset_x + reset_h) * candidate_h);
    return candidate + sigmoid(update_x + update_h) * (state - candidate);
  }
};

}  // namespace detail

/// `(from_input, state, weight, bias)` gives the next state. There is one gate.
template <detail::ArrayOperand... X>
  requires(sizeof...(X) == 4)
WEFT_INLINE constexpr auto rnn_tanh_cell(X&&... operands) {
  return detail::Composite<"rnn_tanh_cell", detail::RnnCell<detail::Tanh>>{}(std::forward<X>(operands)...);
}

/// The same with `relu` for `tanh`.
template <detail::ArrayOperand... X>
  requires(sizeof...(X) == 4)
WEFT_INLINE constexpr auto rnn_relu_cell(X&&... operands) {
  return detail::Composite<"rnn_relu_cell", detail::RnnCell<detail::Relu>>{}(std::forward<X>(operands)...);
}

/// `(from_input, state, memory, weight, bias)` gives the next state and the next memory. The gates are input,
/// forget, candidate and output.
template <detail::ArrayOperand... X>
  requires(sizeof...(X) == 5)
WEFT_INLINE constexpr auto lstm_cell(X&&... operands) {
  return detail::Composite<"lstm_cell", detail::LstmCell>{}(std::forward<X>(operands)...);
}

/// `(from_input, state, weight, bias)` gives the next state. The gates are reset, update and candidate, and
/// the reset applies after the state's product.
template <detail::ArrayOperand... X>
  requires(sizeof...(X) == 4)
WEFT_INLINE constexpr auto gru_cell(X&&... operands) {
  return detail::Composite<"gru_cell", detail::GruCell>{}(std::forward<X>(operands)...);
}

}  // namespace weft
