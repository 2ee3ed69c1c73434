// Small networks that take one sample a call, as in an audio plug-in, beside Eigen's fixed sizes.

#include <Eigen/Core>

#include <weft/eval.hpp>

#include "../harness.hpp"
#include "topics.hpp"

namespace bench::everyday {
namespace {

constexpr Index samples = 256;

template <int Rows, int Columns = 1>
using Fixed = Eigen::Matrix<Real, Rows, Columns>;

/// The same numbers in an ordinary xtensor, and as Eigen likes them best.
template <int Rows, int Columns = 1>
struct Weights {
  xt::xtensor<Real, Columns == 1 ? 1 : 2> ours;
  Fixed<Rows, Columns> theirs;

  explicit Weights(unsigned seed) {
    const Buffer<> drawn(Rows * Columns, seed, -0.3, 0.3);
    theirs = Eigen::Map<Fixed<Rows, Columns>>(drawn.data());
    weft::assign(ours, weft::input(theirs));
  }
};

template <int N>
void perceptron() {
  const Buffer<> in(samples, 1);
  const Buffer<> out(samples, 2);
  const Weights<N> w0(3), b0(4), b1(5), w2(6);
  const Weights<N, N> w1(7);
  const auto with_weft = [&] {
    using weft::input;
    for (Index i = 0; i < samples; ++i) {
      const auto a = weft::tanh(input<"w0", N>(w0.ours) * in.data()[i] + input<"b0", N>(b0.ours));
      const auto b = weft::tanh(weft::matmul(input<"w1", N, N>(w1.ours), a) + input<"b1", N>(b1.ours));
      weft::assign(out.data()[i], weft::sum(b * input<"w2", N>(w2.ours)));
    }
  };
  const auto with_eigen = [&] {
    for (Index i = 0; i < samples; ++i) {
      const Fixed<N> a = (w0.theirs * in.data()[i] + b0.theirs).array().tanh();
      const Fixed<N> b = (w1.theirs * a + b1.theirs).array().tanh();
      out.data()[i] = b.dot(w2.theirs);
    }
  };
  compare({"single samples", "MLP of " + std::to_string(N) + ", 256 calls", {out.span()}},
          {{"weft", with_weft}, {"eigen", with_eigen}});
}

template <int N>
void gated_recurrent_unit() {
  const Buffer<> in(samples, 1);
  const Buffer<> out(samples, 2);
  const Weights<3 * N> wi(3), bi(4), bh(5);
  const Weights<3 * N, N> u(6);
  const Weights<N> w2(7);
  xt::xtensor<Real, 1> state = xt::zeros<Real>({N});
  const auto with_weft = [&] {
    using weft::input;
    state.fill(0);
    for (Index i = 0; i < samples; ++i) {
      const auto h = input<"h", N>(state);
      const auto [xr, xz, xn] =
          weft::split<3>(input<"wi", 3 * N>(wi.ours) * in.data()[i] + input<"bi", 3 * N>(bi.ours));
      const auto [hr, hz, hn] =
          weft::split<3>(weft::matmul(input<"u", 3 * N, N>(u.ours), h) + input<"bh", 3 * N>(bh.ours));
      const auto z = weft::sigmoid(xz + hz);
      weft::assign(state, (1 - z) * weft::tanh(xn + weft::sigmoid(xr + hr) * hn) + z * h);
      weft::assign(out.data()[i], weft::sum(h * input<"w2", N>(w2.ours)));
    }
  };
  const auto with_eigen = [&] {
    Fixed<N> h = Fixed<N>::Zero();
    for (Index i = 0; i < samples; ++i) {
      const Fixed<3 * N> a = wi.theirs * in.data()[i] + bi.theirs;
      const Fixed<3 * N> b = u.theirs * h + bh.theirs;
      const Fixed<N> r = (a.template head<N>() + b.template head<N>()).array().logistic();
      const Fixed<N> z = (a.template segment<N>(N) + b.template segment<N>(N)).array().logistic();
      h = (1 - z.array()) * (a.template tail<N>().array() + r.array() * b.template tail<N>().array()).tanh() +
          z.array() * h.array();
      out.data()[i] = h.dot(w2.theirs);
    }
  };
  compare({"single samples", "GRU of " + std::to_string(N) + ", 256 calls", {out.span()}},
          {{"weft", with_weft}, {"eigen", with_eigen}});
}

}  // namespace

void single_samples() {
  perceptron<8>();
  perceptron<16>();
  perceptron<32>();
  gated_recurrent_unit<8>();
  gated_recurrent_unit<16>();
  gated_recurrent_unit<32>();
}

}  // namespace bench::everyday
