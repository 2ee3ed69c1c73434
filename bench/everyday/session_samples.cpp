// Small networks that a Session runs a sample at a time, against hand-written SIMD that knows the sizes at
// compile time and has the weights in column-major order.

#include <memory>
#include <string>

#include <Eigen/Core>

#include <weft/session/session.hpp>

#include "../harness.hpp"
#include "topics.hpp"

namespace bench::everyday {
namespace {

constexpr Index samples = 256;

// Eigen's packets, of the widest kind that divides the units.
namespace packets = Eigen::internal;

template <int Units>
struct ByHand {
  using Register = typename packets::find_best_packet<Real, Units>::type;
  static constexpr int lanes = packets::unpacket_traits<Register>::size;
  static constexpr int registers = Units / lanes;

  EIGEN_ALWAYS_INLINE static Register load(const Real* first, int index) {
    return packets::pload<Register>(first + index * lanes);
  }

  /// `slope * x + offset`, for one register.
  EIGEN_ALWAYS_INLINE static Register line(const Real* slope, Real x, const Real* offset, int index) {
    return packets::pmadd(load(slope, index), packets::pset1<Register>(x), load(offset, index));
  }

  /// `sums = matrix * vector + bias`, up to twelve registers at a time.
  template <int Count>
  EIGEN_ALWAYS_INLINE static void affine(Register (&sums)[Count], const Real* matrix, const Real* vector,
                                         const Real* bias) {
    constexpr int together = Count <= 12 ? Count : Count % 12 == 0 ? 12 : 8;
#pragma GCC unroll 8
    for (int first = 0; first < Count; first += together) {
#pragma GCC unroll 12
      for (int r = first; r < first + together; ++r) sums[r] = load(bias, r);
#pragma GCC unroll 2
      for (int k = 0; k < Units; ++k) {
        const Register factor = packets::pset1<Register>(vector[k]);
#pragma GCC unroll 12
        for (int r = first; r < first + together; ++r)
          sums[r] = packets::pmadd(load(matrix, k * Count + r), factor, sums[r]);
      }
    }
  }

  EIGEN_ALWAYS_INLINE static Register sigmoid(Register x) {
    const Register half = packets::pset1<Register>(Real(0.5));
    return packets::pmadd(packets::ptanh(packets::pmul(x, half)), half, half);
  }
};

/// A network of one input, one output, and one matrix of `Gates` squares.
template <int Units, int Gates>
struct Network {
  static constexpr Index rows = Gates * Units;

  Buffer<> in{samples, 1}, out{samples, 2};
  Buffer<> input_weight{rows, 3, -0.4, 0.4}, input_bias{rows, 4, -0.4, 0.4}, bias{rows, 5, -0.4, 0.4};
  Buffer<> matrix{rows * Units, 6, -0.3, 0.3}, columns{rows * Units, 0}, output_weight{Units, 7, -0.4, 0.4};
  weft::Graph graph;

  Network() {
    for (Index i = 0; i < rows * Units; ++i) columns.data()[i % Units * rows + i / Units] = matrix.data()[i];
  }

  weft::Value parameter(const char* name, const Buffer<>& values, const weft::Shape& shape) {
    return graph.parameter(name, std::make_shared<weft::Tensor>(weft::view(values.data(), shape)));
  }

  static auto zeros(const weft::Shape& shape) {
    return std::make_shared<weft::Tensor>(weft::dtype_of<Real>, shape);
  }

  static void clear(weft::Tensor& state) { std::fill_n(state.data<Real>(), Units, Real{0}); }

  void compare_with(const std::string& name, auto by_hand, auto in_session) {
    compare({"single samples in a Session", name + ", " + std::to_string(Units) + " units", {out.span()}},
            {{"weft", in_session}, {"hand-written SIMD", by_hand}});
  }
};

template <int Units>
void gru_by_hand(const Network<Units, 3>& net) {
  using Hand = ByHand<Units>;
  using Register = typename Hand::Register;
  constexpr int count = Hand::registers;
  alignas(64) Real state[Units]{};
  for (Index i = 0; i < samples; ++i) {
    Register sums[3 * count];
    Hand::affine(sums, net.columns.data(), state, net.bias.data());
    const auto from_input = [&](int r) {
      return Hand::line(net.input_weight.data(), net.in.data()[i], net.input_bias.data(), r);
    };
    Register total = packets::pset1<Register>(0);
#pragma GCC unroll 8
    for (int r = 0; r < count; ++r) {
      const Register reset = Hand::sigmoid(packets::padd(from_input(r), sums[r]));
      const Register update = Hand::sigmoid(packets::padd(from_input(count + r), sums[count + r]));
      const Register candidate =
          packets::ptanh(packets::pmadd(reset, sums[2 * count + r], from_input(2 * count + r)));
      const Register next = packets::pmadd(update, packets::psub(Hand::load(state, r), candidate), candidate);
      packets::pstore(state + r * Hand::lanes, next);
      total = packets::pmadd(next, Hand::load(net.output_weight.data(), r), total);
    }
    net.out.data()[i] = packets::predux(total);
  }
}

/// With `matmul` and `split`. The state is a parameter that each run updates, or else is fed and fetched.
template <int Units>
void gru(bool feeds_state) {
  Network<Units, 3> net;
  const auto state = net.zeros({Units});
  const weft::Value x = net.graph.variable("x", weft::dtype_of<Real>, {});
  const weft::Value h =
      feeds_state ? net.graph.variable("h", weft::dtype_of<Real>, {Units}) : net.graph.parameter("h", state);
  const auto [xr, xz, xn] = weft::split<3>(
      net.parameter("wi", net.input_weight, {net.rows}) * x + net.parameter("bi", net.input_bias, {net.rows}),
      weft::axis<0>);
  const auto [hr, hz, hn] = weft::split<3>(matmul(net.parameter("U", net.matrix, {net.rows, Units}), h) +
                                               net.parameter("bh", net.bias, {net.rows}),
                                           weft::axis<0>);
  const weft::Value z = sigmoid(xz + hz);
  const weft::Value next = (1 - z) * tanh(xn + sigmoid(xr + hr) * hn) + z * h;
  const weft::Value y = sum(next * net.parameter("w", net.output_weight, {Units}));
  weft::Session session(net.graph, {}, weft::Kernels::of<Real>());
  const auto updating = [&] {
    net.clear(*state);
    for (Index i = 0; i < samples; ++i)
      net.out.data()[i] = *session.run({{x, net.in.data()[i]}}, {y}, {{h, next}})[0].template data<Real>();
  };
  const auto feeding = [&] {
    const weft::Tensor* last = state.get();
    for (Index i = 0; i < samples; ++i) {
      const std::vector<weft::Tensor>& results =
          session.run({{"x", net.in.data()[i]}, {"h", *last}}, {y, next});
      net.out.data()[i] = *results[0].data<Real>();
      last = &results[1];
    }
  };
  const auto by_hand = [&] { gru_by_hand(net); };
  feeds_state ? net.compare_with("GRU, state fed by name", by_hand, feeding)
              : net.compare_with("GRU", by_hand, updating);
}

template <int Units>
void gru_of_layers() {
  Network<Units, 3> net;
  const auto state = net.zeros({1, Units});
  const weft::Value x = net.graph.variable("x", weft::dtype_of<Real>, {1, 1});
  const weft::Value h = net.graph.parameter("h", state);
  const weft::Value next = gru_cell(fully_connected(x, net.parameter("wi", net.input_weight, {net.rows, 1}),
                                                    net.parameter("bi", net.input_bias, {net.rows})),
                                    h, net.parameter("U", net.matrix, {net.rows, Units}),
                                    net.parameter("bh", net.bias, {net.rows}));
  const weft::Value y = fully_connected(next, net.parameter("w", net.output_weight, {1, Units}));
  weft::Session session(net.graph, {}, weft::Kernels::of<Real>());
  net.compare_with(
      "gru_cell", [&] { gru_by_hand(net); },
      [&] {
        net.clear(*state);
        for (Index i = 0; i < samples; ++i) {
          const auto& results = session.run({{x, weft::view(net.in.data() + i, {1, 1})}}, {y}, {{h, next}});
          net.out.data()[i] = *results[0].template data<Real>();
        }
      });
}

template <int Units>
void lstm_by_hand(const Network<Units, 4>& net) {
  using Hand = ByHand<Units>;
  using Register = typename Hand::Register;
  constexpr int count = Hand::registers;
  alignas(64) Real state[Units]{}, memory[Units]{};
  for (Index i = 0; i < samples; ++i) {
    Register sums[4 * count];
    Hand::affine(sums, net.columns.data(), state, net.bias.data());
    const auto gate = [&](int r) {
      return packets::padd(Hand::line(net.input_weight.data(), net.in.data()[i], net.input_bias.data(), r),
                           sums[r]);
    };
    Register total = packets::pset1<Register>(0);
#pragma GCC unroll 8
    for (int r = 0; r < count; ++r) {
      const Register added = packets::pmul(Hand::sigmoid(gate(r)), packets::ptanh(gate(2 * count + r)));
      const Register kept = packets::pmadd(Hand::sigmoid(gate(count + r)), Hand::load(memory, r), added);
      const Register next = packets::pmul(Hand::sigmoid(gate(3 * count + r)), packets::ptanh(kept));
      packets::pstore(memory + r * Hand::lanes, kept);
      packets::pstore(state + r * Hand::lanes, next);
      total = packets::pmadd(next, Hand::load(net.output_weight.data(), r), total);
    }
    net.out.data()[i] = packets::predux(total);
  }
}

template <int Units>
void lstm() {
  Network<Units, 4> net;
  const auto state = net.zeros({1, Units}), memory = net.zeros({1, Units});
  const weft::Value x = net.graph.variable("x", weft::dtype_of<Real>, {1, 1});
  const weft::Value h = net.graph.parameter("h", state), c = net.graph.parameter("c", memory);
  const auto results = lstm_cell(fully_connected(x, net.parameter("wi", net.input_weight, {net.rows, 1}),
                                                 net.parameter("bi", net.input_bias, {net.rows})),
                                 h, c, net.parameter("U", net.matrix, {net.rows, Units}),
                                 net.parameter("bh", net.bias, {net.rows}));
  const weft::Value next = std::get<0>(results), kept = std::get<1>(results);
  const weft::Value y = fully_connected(next, net.parameter("w", net.output_weight, {1, Units}));
  weft::Session session(net.graph, {}, weft::Kernels::of<Real>());
  net.compare_with(
      "lstm_cell", [&] { lstm_by_hand(net); },
      [&] {
        net.clear(*state);
        net.clear(*memory);
        for (Index i = 0; i < samples; ++i) {
          const auto& fetched =
              session.run({{x, weft::view(net.in.data() + i, {1, 1})}}, {y}, {{h, next}, {c, kept}});
          net.out.data()[i] = *fetched[0].template data<Real>();
        }
      });
}

template <int Units>
void mlp_by_hand(const Network<Units, 1>& net) {
  using Hand = ByHand<Units>;
  using Register = typename Hand::Register;
  for (Index i = 0; i < samples; ++i) {
    alignas(64) Real hidden[Units];
    for (int r = 0; r < Hand::registers; ++r) {
      const Register sum = Hand::line(net.input_weight.data(), net.in.data()[i], net.input_bias.data(), r);
      packets::pstore(hidden + r * Hand::lanes, packets::ptanh(sum));
    }
    Register sums[Hand::registers];
    Hand::affine(sums, net.columns.data(), hidden, net.bias.data());
    Register total = packets::pset1<Register>(0);
    for (int r = 0; r < Hand::registers; ++r)
      total = packets::pmadd(packets::ptanh(sums[r]), Hand::load(net.output_weight.data(), r), total);
    net.out.data()[i] = packets::predux(total);
  }
}

template <int Units>
void mlp() {
  Network<Units, 1> net;
  const weft::Value x = net.graph.variable("x", weft::dtype_of<Real>, {});
  const weft::Value first =
      tanh(net.parameter("w0", net.input_weight, {Units}) * x + net.parameter("b0", net.input_bias, {Units}));
  const weft::Value second = tanh(matmul(net.parameter("W", net.matrix, {Units, Units}), first) +
                                  net.parameter("b1", net.bias, {Units}));
  const weft::Value y = sum(second * net.parameter("w2", net.output_weight, {Units}));
  weft::Session session(net.graph, {}, weft::Kernels::of<Real>());
  net.compare_with(
      "MLP", [&] { mlp_by_hand(net); },
      [&] {
        for (Index i = 0; i < samples; ++i)
          net.out.data()[i] = *session.run({{x, net.in.data()[i]}}, {y})[0].template data<Real>();
      });
}

template <int Units>
void networks() {
  gru<Units>(false);
  gru<Units>(true);
  gru_of_layers<Units>();
  lstm<Units>();
  mlp<Units>();
}

}  // namespace

void session_samples() {
  networks<8>();
  networks<16>();
  networks<32>();
}

}  // namespace bench::everyday
