#include <weft/eval.hpp>

#include "kernels.hpp"

namespace bench {
namespace {

using weft::axis;
using weft::keepdims;

auto strided(const Operands& o, auto* data, Index row_step, Index column_step) {
  return weft::view(data, {o.rows, o.columns}, {row_step, column_step});
}

auto matrix(const Operands& o, auto* data) { return weft::view(data, {o.rows, o.columns}); }
auto by_columns(const Operands& o, auto* data) { return strided(o, data, 1, o.rows); }
auto row(const Operands& o, auto* data) { return weft::view(data, {o.columns}); }
auto column(const Operands& o) { return weft::view(o.column, {o.rows, 1}); }

void broadcast(const Operands& o) {
  weft::assign(matrix(o, o.out), weft::relu(weft::input(matrix(o, o.a)) * column(o) + row(o, o.row)));
}

void row_sum(const Operands& o) {
  weft::assign(weft::view(o.out, {o.rows}), weft::sum(matrix(o, o.a), axis<1>));
}

void column_sum(const Operands& o) { weft::assign(row(o, o.out), weft::sum(matrix(o, o.a), axis<0>)); }

void softmax(const Operands& o) {
  const auto x = weft::input<"x">(matrix(o, o.a));
  const auto weights = weft::exp(x - weft::max(x, axis<-1>, keepdims));
  weft::assign(matrix(o, o.out), weights / weft::sum(weights, axis<-1>, keepdims));
}

void flat(const Operands& o) {
  const auto a = weft::input<"a">(row(o, o.a));
  weft::assign(row(o, o.out), a * row(o, o.b) + a);
}

void dot(const Operands& o) { *o.out = weft::eval(weft::sum(weft::input(row(o, o.a)) * row(o, o.b)))(); }

void column_major(const Operands& o) {
  weft::assign(by_columns(o, o.out), weft::relu(weft::input(by_columns(o, o.a)) * column(o) + row(o, o.row)));
}

void mixed_order(const Operands& o) {
  weft::assign(matrix(o, o.out), weft::input(by_columns(o, o.a)) + matrix(o, o.b));
}

void block(const Operands& o) {
  weft::assign(matrix(o, o.out), weft::input(strided(o, o.a + 1, 2 * o.columns, 1)) * matrix(o, o.b));
}

void stepped(const Operands& o) {
  weft::assign(matrix(o, o.out), weft::input(strided(o, o.a, 2 * o.columns, 2)) * matrix(o, o.b));
}

void normalize(const Operands& o) {
  weft::assign(matrix(o, o.out), (weft::cast<Real>(matrix(o, o.pixels)) - pixel_mean) * pixel_scale);
}

void distances(const Operands& o) {
  const auto points = weft::input(weft::view(o.a, {o.rows, 1, 3}));
  weft::assign(matrix(o, o.out), weft::sum(weft::square(points - weft::view(o.b, {o.columns, 3})), axis<-1>));
}

}  // namespace

const Kernels weft_kernels{broadcast,    row_sum,     column_sum, softmax, flat,      dot,
                           column_major, mixed_order, block,      stepped, normalize, distances};

}  // namespace bench
