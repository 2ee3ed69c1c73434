#pragma once

#include <weft/interchange/import/loops.hpp>
#include <weft/interchange/mxnet/import/slicing_ops.hpp>

namespace weft::detail::inline WEFT_ISA::from_mxnet {

/// MXNet's fused RNN, as a loop for each layer and direction. Its one vector of parameters holds the weights
/// of each layer and direction, for the input and then for the state, and after all those the biases in the
/// same order.
template <class V>
class Recurrence {
 public:
  explicit Recurrence(const SymbolOpUse& op) : op_(op) {
    for (const char* key : {"projection_size", "lstm_state_clip_min", "lstm_state_clip_max"}) {
      if (op.has(key)) op.refuse(key, "None in weft");
    }
    op.attributes.pass_over("p lstm_state_clip_nan");  // inference drops nothing, and there is no clipping
    if (op.flag("use_sequence_length")) op.refuse("use_sequence_length", "False in weft");
    const Index inputs = op.shape_of(op.data(3, 3))[2];
    next_bias_ = element_count({directions_, rows_, inputs + size_}) +
                 element_count({cells_ - directions_, rows_, (directions_ + 1) * size_});
    const Shape wanted{next_bias_ + 2 * cells_ * rows_};
    op.expect(op.shape(1) == wanted, "the parameters have shape ", op.shape(1), ", not ", wanted);
  }

  Values run() {
    V x = op_[0];
    for (Index cell = 0; cell < cells_; cell += directions_) {
      std::vector<V> sequences;
      for (Index direction = 0; direction < directions_; ++direction)
        sequences.push_back(scan(x, cell + direction, direction == 1));
      x = concat(axes(2), sequences);
    }
    if (!op_.flag("state_outputs")) return {x};
    Values results{x, stack(axes(0), states_)};
    if (mode_ == "lstm") results.push_back(stack(axes(0), memories_));
    return results;
  }

 private:
  V take(Index& next, const Shape& shape) const {
    const Index first = std::exchange(next, next + element_count(shape));
    return reshape(sliced_along(V(op_[1]), 0, range(first, next)), shape);
  }

  V initial(int input, Index cell) const {
    const Shape wanted{cells_, op_.extent(0, 1), size_};
    if (input < op_.size() && !op_.is_given(input)) return op_.filled(op_[0].dtype(), {wanted[1], size_}, 0);
    op_.expect(op_.shape(input) == wanted, "the state has shape ", op_.shape(input), ", not ", wanted);
    return slice(V(op_[input]), cell);
  }

  V scan(V x, Index cell, bool backward) {
    const Shape shape = op_.shape_of(x);
    const V input_weight = take(next_weight_, {rows_, shape[2]});
    const V state_weight = take(next_weight_, {rows_, size_});
    const V from_inputs = fully_connected(x, input_weight, take(next_bias_, {rows_}), {.flatten = false});
    const V state_bias = take(next_bias_, {rows_});
    const auto step = [&](V from_input, const std::vector<V>& states) -> Values {
      if (mode_ == "gru") return {gru_cell(from_input, states[0], state_weight, state_bias)};
      if (mode_ == "rnn_tanh") return {rnn_tanh_cell(from_input, states[0], state_weight, state_bias)};
      if (mode_ == "rnn_relu") return {rnn_relu_cell(from_input, states[0], state_weight, state_bias)};
      const auto [state, memory] = lstm_cell(from_input, states[0], states[1], state_weight, state_bias);
      return {state, memory};
    };
    Values starts{initial(2, cell)};
    if (mode_ == "lstm") starts.push_back(initial(3, cell));
    const Stepped whole =
        scanned(op_, starts, {from_inputs}, backward, [&](const Values& states, const Values& items) {
          const Values nexts = step(items[0], states);
          return Stepped{nexts, {nexts[0]}};
        });
    states_.push_back(whole.states[0]);
    memories_.push_back(whole.states.back());
    return whole.outputs[0];
  }

  const SymbolOpUse& op_;
  std::string_view mode_ = op_.choice("mode", "rnn_relu rnn_tanh lstm gru");
  Index size_ = op_.positive("state_size");
  Index rows_ = size_ * (mode_ == "lstm" ? 4 : mode_ == "gru" ? 3 : 1);  // of a weight: size_ for each gate
  Index directions_ = op_.flag("bidirectional") ? 2 : 1;
  Index cells_ = op_.positive("num_layers") * directions_;  // one for each layer and direction
  Index next_weight_ = 0;
  Index next_bias_ = 0;
  std::vector<V> states_;  // each cell's last
  std::vector<V> memories_;
};

WEFT_SHARED inline void add_recurrent_ops(Converters& table) {
  add<"RNN">(table, [](auto& op) { return Recurrence<decltype(op[0])>(op).run(); });
}

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
