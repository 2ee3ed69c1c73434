#pragma once

#include <cctype>
#include <optional>
#include <string>
#include <vector>

#include <weft/interchange/import/loops.hpp>
#include <weft/interchange/onnx/import/math_ops.hpp>
#include <weft/interchange/onnx/import/quantized_ops.hpp>

namespace weft::detail::inline WEFT_ISA::from_onnx {

struct Activation {
  std::string name;  // in lower case
  double alpha = 0;
  double beta = 0;

  template <class V>
  V operator()(V x) const {
    if (name == "sigmoid") return sigmoid(x);
    if (name == "tanh") return tanh(x);
    if (name == "relu") return relu(x);
    if (name == "affine") return alpha * x + beta;
    if (name == "leakyrelu") return leaky_relu(x, alpha);
    if (name == "thresholdedrelu") return where(x > alpha, x, 0);
    if (name == "scaledtanh") return alpha * tanh(beta * x);
    if (name == "hardsigmoid") return hard_sigmoid(x, alpha, beta);
    if (name == "elu") return elu(x, alpha);
    if (name == "softsign") return x / (abs(x) + 1);
    if (name == "softplus") return softplus(x);
    fail<ValueError>("there is no activation ", excerpt(name));
  }
};

/// Those of each direction in turn. Only the functions that have an alpha or a beta take one from the lists.
WEFT_SHARED inline std::vector<Activation> activations_of(const NodeUse& op,
                                                          const std::vector<std::string>& usual,
                                                          Index directions) {
  const OnnxAttribute* given = op.attribute("activations", OnnxAttributeType::strings, "a list of strings");
  std::vector<std::string> names = given != nullptr ? given->strings : std::vector<std::string>{};
  for (Index direction = names.empty() ? 0 : directions; direction < directions; ++direction)
    names.insert(names.end(), usual.begin(), usual.end());
  op.expect(std::ssize(names) >= directions * std::ssize(usual), "it needs ", usual.size(),
            " activations for each direction");
  const auto taker = [&](const char* key) {
    return [numbers = op.reals(key), next = std::size_t{0}](double otherwise) mutable {
      return next < numbers.size() ? numbers[next++] : otherwise;
    };
  };
  auto next_alpha = taker("activation_alpha");
  auto next_beta = taker("activation_beta");
  std::vector<Activation> activations;
  for (std::string& name : names) {
    for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    Activation& made = activations.emplace_back(Activation{name});
    if (is_one_of(name, "affine leakyrelu thresholdedrelu scaledtanh hardsigmoid elu"))
      made.alpha = next_alpha(name == "leakyrelu" ? 0.01 : name == "hardsigmoid" ? 0.2 : 1);
    if (is_one_of(name, "affine scaledtanh hardsigmoid"))
      made.beta = next_beta(name == "hardsigmoid" ? 0.5 : name == "affine" ? 0 : 1);
  }
  return activations;
}

/// RNN, GRU or LSTM, as a loop for each direction. The inputs' share of the gates is one product, before it.
/// Quantized weights are transposed, and their scales and zero points follow the usual inputs.
template <class V, bool Quantized = false>
class Recurrence {
 public:
  explicit Recurrence(const NodeUse& op) : op_(op) {
    op.expect(op.integer("hidden_size", size_) == size_, "hidden_size is not that of R, ", size_);
    const Shape rows{directions_, gates_ * size_};
    for (const auto& [weight, inputs] : {std::pair(1, op.extent(0, 2)), std::pair(2, size_)})
      expect_shape(weight, Quantized ? Shape{directions_, inputs, rows[1]} : joined(rows, {inputs}));
    expect_shape(3, {directions_, 2 * rows[1]});
    expect_shape(4, {batch_});
    for (const int state : {5, 6})
      expect_shape(state,
                   is_batch_first_ ? Shape{batch_, directions_, size_} : Shape{directions_, batch_, size_});
    expect_shape(7, {directions_, 3 * size_});
  }

  Values run() {
    std::vector<std::vector<V>> results(is_lstm() ? 3 : 2);
    for (direction_ = 0; direction_ < directions_; ++direction_) {
      const Stepped whole = scan();
      results[0].push_back(op_.wants(0) ? whole.outputs[0] : Value());
      for (std::size_t state = 1; state < results.size(); ++state)
        results[state].push_back(whole.states[state - 1]);
    }
    const auto together = [](const std::vector<V>& each, int axis) {
      return each.size() == 1 ? expand_dims(each[0], axes(Dims{axis})) : stack(axes(axis), each);
    };
    Values given{op_.wants(0) ? together(results[0], 1) : V()};
    if (op_.wants(0) && is_batch_first_) given[0] = transpose(V(given[0]), Dims{2, 0, 1, 3});
    for (std::size_t state = 1; state < results.size(); ++state)
      given.push_back(together(results[state], is_batch_first_ ? 1 : 0));
    return given;
  }

 private:
  bool is_lstm() const { return gates_ == 4; }

  void expect_shape(int input, const Shape& wanted) const {
    if (op_.has(input) && op_.shape(input) != wanted)
      fail<ShapeError>("input ", input, " has shape ", op_.shape(input), ", not ", wanted);
  }

  /// This direction's part of an input.
  V own(int input) const { return sliced_along(V(op_[input]), 0, direction_); }

  /// Some gates' part of an axis.
  V part(V all, int axis, Index first, Index count = 1) const {
    return sliced_along(all, axis, range(first * size_, (first + count) * size_));
  }

  V activated(std::size_t which, V x) const {
    return activations_[static_cast<std::size_t>(direction_) * usual_.size() + which](x);
  }

  V gate(std::size_t which, V x) const { return activated(which, bound_ ? clip(x, -*bound_, *bound_) : x); }

  static V product(V x, V weight) { return matmul(x, weight, {.transpose_b = true}); }

  /// By the weight of the inputs, or of the state.
  V weighted(V x, int weight) const {
    if constexpr (Quantized) {
      const V centred = V(as_type(own(weight), DType::int32)) - as_type(own(7 + 2 * weight), DType::int32);
      return product_in_bytes(op_, x, centred, own(6 + 2 * weight));
    } else {
      return product(x, own(weight));
    }
  }

  V initial(int input) const {
    if (!op_.has(input)) return op_.filled(op_[0].dtype(), {batch_, size_}, 0);
    return sliced_along(V(op_[input]), is_batch_first_ ? 1 : 0, direction_);
  }

  /// All the biases, but for one that a GRU's reset gate scales.
  V with_biases(V from_inputs) const {
    if (!op_.has(3)) return from_inputs;
    const V of_state =
        resets_last_ ? pad(part(own(3), 0, 3, 2), {{0}, {size_}}) : part(own(3), 0, gates_, gates_);
    return from_inputs + (part(own(3), 0, 0, gates_) + of_state);
  }

  Stepped scan() const {
    const V x = is_batch_first_ ? transpose(V(op_[0]), Dims{1, 0, 2}) : V(op_[0]);
    Values sequences{with_biases(weighted(x, 1))};
    if (op_.has(4)) {
      const V steps = op_.counting({op_.shape_of(x)[0], 1, 1});
      sequences.push_back(steps < along_axis(as_type(V(op_[4]), DType::int64), 0, 2));
    }
    Values starts{initial(5)};
    if (is_lstm()) starts.push_back(initial(6));
    const bool is_reversed = direction_ == 1 || order_ == "reverse";
    return scanned(op_, starts, sequences, is_reversed, [&](const Values& states, const Values& items) {
      Values nexts = is_lstm()     ? lstm_step(items[0], states[0], states[1])
                     : gates_ == 3 ? Values{gru_step(items[0], states[0])}
                                   : Values{gate(0, V(items[0]) + product(states[0], own(2)))};
      const V output = op_.has(4) ? where(V(items[1]), nexts[0], 0) : nexts[0];
      for (std::size_t i = 0; op_.has(4) && i < nexts.size(); ++i)
        nexts[i] = where(V(items[1]), nexts[i], states[i]);
      return Stepped{nexts, op_.wants(0) ? Values{output} : Values{}};
    });
  }

  /// The gates are input, output, forget and candidate. All but the last may peep at the memory.
  Values lstm_step(V from_input, V state, V memory) const {
    const V from_state = weighted(state, 2);
    const auto total = [&](Index which) { return part(from_input, 1, which) + part(from_state, 1, which); };
    const auto peeping = [&](Index which, V at) {
      return gate(0, op_.has(7) ? total(which) + part(own(7), 0, which) * at : total(which));
    };
    const V added = peeping(0, memory);
    const V next = (couples_gates_ ? 1 - added : peeping(2, memory)) * memory + added * gate(1, total(3));
    return {peeping(1, next) * activated(2, next), next};
  }

  /// The gates are update, reset and candidate.
  V gru_step(V from_input, V state) const {
    const V from_state = product(state, resets_last_ ? own(2) : part(own(2), 0, 0, 2));
    const V update = gate(0, part(from_input, 1, 0) + part(from_state, 1, 0));
    const V reset = gate(0, part(from_input, 1, 1) + part(from_state, 1, 1));
    const V recalled = !resets_last_ ? product(reset * state, part(own(2), 0, 2))
                       : op_.has(3)  ? reset * (part(from_state, 1, 2) + part(own(3), 0, 5))
                                     : reset * part(from_state, 1, 2);
    const V candidate = gate(1, part(from_input, 1, 2) + recalled);
    return candidate + update * (state - candidate);
  }

  const NodeUse& op_;
  Index gates_ = op_.node.op.ends_with("LSTM") ? 4 : op_.node.op == "GRU" ? 3 : 1;
  std::string_view order_ = op_.choice("direction", "forward reverse bidirectional");
  Index directions_ = order_ == "bidirectional" ? 2 : 1;
  bool is_batch_first_ = op_.flag("layout");
  Index size_ = op_.shape_of(op_.of_rank(2, 3))[Quantized ? 1 : 2];
  Index batch_ = op_.shape_of(op_.of_rank(0, 3))[is_batch_first_ ? 0 : 1];
  bool resets_last_ = gates_ == 3 && op_.flag("linear_before_reset");
  bool couples_gates_ = is_lstm() && op_.flag("input_forget");
  std::optional<double> bound_ = op_.has("clip") ? std::optional(op_.real("clip", 0)) : std::nullopt;
  std::vector<std::string> usual_ = is_lstm()     ? std::vector<std::string>{"Sigmoid", "Tanh", "Tanh"}
                                    : gates_ == 3 ? std::vector<std::string>{std::string("Sigmoid"), "Tanh"}
                                                  : std::vector<std::string>{"Tanh"};
  std::vector<Activation> activations_ = activations_of(op_, usual_, directions_);
  Index direction_ = 0;
};

WEFT_SHARED inline void add_recurrent_ops(Converters& table) {
  add<"RNN GRU LSTM">(table, [](auto& op) { return Recurrence<decltype(op[0])>(op).run(); });
  add<"com.microsoft.DynamicQuantizeLSTM">(
      table, [](auto& op) { return Recurrence<decltype(op[0]), true>(op).run(); });
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
