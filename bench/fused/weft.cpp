#include <tuple>

#include <weft/eval.hpp>

#include "kernels.hpp"

namespace bench {
namespace {

using weft::axis;
using weft::keepdims;

auto matrix(const Operands& o, auto* data) { return weft::view(data, {o.rows, o.columns}); }
auto vector(const Operands& o, auto* data) { return weft::view(data, {o.columns}); }

void multiply_add(const Operands& o) {
  const auto a = weft::input(matrix(o, o.a));
  const auto c = weft::input(matrix(o, o.c));
  weft::assign(matrix(o, o.out), a * matrix(o, o.b) + c * matrix(o, o.d));
}

void gelu(const Operands& o) {
  const auto x = weft::input<"x">(matrix(o, o.a));
  weft::assign(matrix(o, o.out), half * x * (one + weft::tanh(gelu_scale * (x + gelu_cubic * x * x * x))));
}

void broadcast(const Operands& o) {
  const auto a = weft::input(matrix(o, o.a));
  const auto column = weft::input<"column", weft::dynamic, 1>(weft::view(o.column, {o.rows, 1}));
  weft::assign(matrix(o, o.out), weft::relu(a * column + vector(o, o.row)));
}

void squared_distance(const Operands& o) {
  weft::assign(*o.out, weft::sum(weft::square(weft::input(matrix(o, o.a)) - matrix(o, o.b))));
}

void column_dot(const Operands& o) {
  weft::assign(vector(o, o.out), weft::sum(weft::input(matrix(o, o.a)) * matrix(o, o.b), axis<0>));
}

void softmax(const Operands& o) {
  const auto x = weft::input<"x">(matrix(o, o.a));
  const auto weights = weft::exp(x - weft::max(x, axis<-1>, keepdims));
  weft::assign(matrix(o, o.out), weights / weft::sum(weights, axis<-1>, keepdims));
}

void layer_norm(const Operands& o) {
  const auto x = weft::input<"x">(matrix(o, o.a));
  const auto centred = x - weft::mean(x, axis<-1>, keepdims);
  const auto deviation = weft::sqrt(weft::mean(centred * centred, axis<-1>, keepdims) + norm_epsilon);
  weft::assign(matrix(o, o.out), centred / deviation * vector(o, o.row) + vector(o, o.bias));
}

void adam(const Operands& o) {
  constexpr auto update = weft::fuse([](auto p, auto m, auto v, auto g) {
    m = adam_beta1 * m + (one - adam_beta1) * g;
    v = adam_beta2 * v + (one - adam_beta2) * g * g;
    return std::tuple(p - adam_rate * m / (weft::sqrt(v) + adam_epsilon), m, v);
  });
  auto p = matrix(o, o.out);
  auto m = matrix(o, o.momentum);
  auto v = matrix(o, o.velocity);
  weft::assign(std::tie(p, m, v), update(p, m, v, matrix(o, o.a)));
}

}  // namespace

const Kernels weft_kernels{multiply_add, gelu,    broadcast,  squared_distance,
                           column_dot,   softmax, layer_norm, adam};

}  // namespace bench
