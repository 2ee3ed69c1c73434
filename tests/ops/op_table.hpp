#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <weft/core/random.hpp>
#include <weft/graph/graph.hpp>

// One row for each op. The rows drive the tests of values, gradients, Sessions and exports, and the
// elementwise ones make the reference in docs/ops.md. A test fails if a listed op is in no row.
namespace op_table {

/// What a row cannot do.
enum Lacks : unsigned { nothing = 0, slope = 1, tensorflow = 2, mxnet = 4, exports = tensorflow | mxnet };

struct Row {
  std::string_view formula;
  std::string_view meaning;  ///< The scalar reference, as C++.
  double low;                ///< The operands are drawn from [low, high).
  double high;
  unsigned lacks = nothing;
};

#define UNARY(formula, meaning, ...)                                        \
  visit.unary(                                                              \
      Row{#formula, #meaning, __VA_ARGS__}, [](auto x) { return formula; }, \
      [](double x) -> double { return meaning; })
#define BINARY(formula, meaning, ...)                                               \
  visit.binary(                                                                     \
      Row{#formula, #meaning, __VA_ARGS__}, [](auto a, auto b) { return formula; }, \
      [](double a, double b) -> double { return meaning; })

/// Gives `visit` each row, its formula for any kind of operand, and its reference.
void elementwise_rows(auto& visit) {
  using namespace std;  // for the references
  // clang-format off
  UNARY(-x,               -x,                                 -3, 3);
  UNARY(abs(x),           fabs(x),                            -3, 3);
  UNARY(sign(x),          (x > 0) - (x < 0),                  -3, 3);
  UNARY(floor(x),         floor(x),                           -3, 3);
  UNARY(ceil(x),          ceil(x),                            -3, 3);
  UNARY(round(x),         nearbyint(x),                       -3, 3);
  UNARY(square(x),        x * x,                              -3, 3);
  UNARY(sqrt(x),          sqrt(x),                            0.1, 9);
  UNARY(rsqrt(x),         1 / sqrt(x),                        0.1, 9);
  UNARY(exp(x),           exp(x),                             -3, 3);
  UNARY(expm1(x),         expm1(x),                           -3, 3);
  UNARY(log(x),           log(x),                             0.1, 9);
  UNARY(log1p(x),         log1p(x),                           -0.9, 9);
  UNARY(sin(x),           sin(x),                             -9, 9);
  UNARY(cos(x),           cos(x),                             -9, 9);
  UNARY(tan(x),           tan(x),                             -1.4, 1.4);
  UNARY(tanh(x),          tanh(x),                            -3, 3);
  UNARY(erf(x),           erf(x),                             -3, 3);
  UNARY(erfc(x),          erfc(x),                            -3, 3);
  UNARY(relu(x),          fmax(x, 0),                         -3, 3);
  UNARY(sigmoid(x),       1 / (1 + exp(-x)),                  -9, 9);
  UNARY(softplus(x),      log1p(exp(x)),                      -9, 9);
  UNARY(gelu(x),          x / 2 * erfc(-x / sqrt(2)),         -3, 3);
  UNARY(isnan(sqrt(x)),   x < 0,                              -3, 3);
  UNARY(weft::identity(x),     x,                                  -3, 3);
  UNARY(stop_gradient(x), x,                                  -3, 3, slope);
  UNARY(weft::cast<int>(x), trunc(x),                         -9, 9);
  BINARY(a + b,           a + b,                              -3, 3);
  BINARY(a - b,           a - b,                              -3, 3);
  BINARY(a * b,           a * b,                              -3, 3);
  BINARY(a / b,           a / b,                              0.5, 3);
  BINARY(div_no_nan(a, b), b == 0 ? 0 : a / b,                0.5, 3);
  BINARY(pow(a, b),       pow(a, b),                          0.5, 3);
  BINARY(atan2(a, b),     atan2(a, b),                        -3, 3);
  BINARY(remainder(a, b), a - floor(a / b) * b,               -3, 3);
  BINARY(fmod(a, b),      fmod(a, b),                         -3, 3);
  BINARY(minimum(a, b),   min(a, b),                          -3, 3);
  BINARY(maximum(a, b),   max(a, b),                          -3, 3);
  BINARY(clip(a, b, 1 - b), min(max(a, b), 1 - b),            -3, 3);
  BINARY(where(a < b, a * a, b), a < b ? a * a : b,           -3, 3);
  BINARY(a <= b,          a <= b,                             -3, 3);
  BINARY(a >= b,          a >= b,                             -3, 3);
  BINARY(floor(a) == floor(b), floor(a) == floor(b),          -1, 1);
  BINARY(floor(a) != floor(b), floor(a) != floor(b),          -1, 1);
  BINARY(a > 0 && !(b > 0), a > 0 && b <= 0,                  -3, 3);
  BINARY(a > 0 || b > 0,  a > 0 || b > 0,                     -3, 3);
  BINARY((a > 0) ^ (b > 0), (a > 0) != (b > 0),               -3, 3);
  BINARY(binary_cross_entropy(a, b), -b * log(a) - (1 - b) * log(1 - a), 0.1, 0.9);
  BINARY(binary_cross_entropy_with_logits(a, b), log1p(exp(a)) - a * b, 0.1, 0.9);
  // clang-format on
}

#undef UNARY
#undef BINARY

/// How many times a row is differentiated as an expression. As a Graph, every row is differentiated twice.
template <int Order>
using AsExpression = std::integral_constant<int, Order>;

/// One of several results, of an expression or of a Graph.
template <std::size_t I>
auto part(const auto& results) {
  using std::get;
  return get<I>(results);
}

#define ARRAY(order, formula, ...)                                           \
  visit.array(Row{#formula, "", 0.5, 2, __VA_ARGS__}, AsExpression<order>{}, \
              [](auto x, [[maybe_unused]] auto labels) { return formula; })

/// `x` has the shape (2, 3, 4), and `labels` are (2, 3) integers below 4. Other tests hold these ops' values
/// against closed forms and PyTorch.
void array_rows(auto& visit) {
  using namespace weft;
  // clang-format off
  ARRAY(2, sum(x, axis<0, 2>) * mean(x));
  ARRAY(1, mean(x, axes(1), keepdims) * weft::min(x, axis<0>));
  ARRAY(0, weft::max(x, axis<1>));
  ARRAY(1, prod(x, axis<-1>) + variance(x, axis<2>) + logsumexp(x, axis<2>));
  ARRAY(0, argmax(x, axis<1>) + argmin(x, axis<1>));
  ARRAY(0, any(x > 1.5, axis<1>) ^ all(x > 0.7, axis<1>));
  ARRAY(1, softmax(x, axis<1>) + log_softmax(x) + layer_norm(x));
  ARRAY(2, reshape(transpose(slice(x, range(), range({}, {}, -2)), {1, 2, 0}), {4, -1}));
  ARRAY(0, flatten(expand_dims(x, axis<1>)));
  ARRAY(2, weft::concat(axis<1>, x, part<1>(weft::split(x, {1, 2}, axis<1>))));
  ARRAY(2, cumsum(pad(tile(x, {2, 1, 1, 2}), {.before = {0, 1, 0, 2}}), axis<2>, {.exclusive = true}));
  ARRAY(2, part<0>(top_k(gather(x, labels, axis<2>) * slice(x, 0, 0, range(1)), 2, axis<1>)));
  ARRAY(1, squeeze(weft::stack(axis<0>, bias_add(x, slice(x, 0, range(), 0), axis<1>)), axis<0>));
  ARRAY(0, x * detail::typed_like(x, one_hot(labels, {.depth = 4})));
  ARRAY(1, placeholder_with_default(x, {dynamic, 3, 4}));
  ARRAY(0, prevent_gradient(x, "on purpose"), slope);
  ARRAY(0, fake_quantize(x, -2, 2, {.num_bits = 4}), slope | mxnet);
  ARRAY(0, dropout(x, 0.5, 7), exports);
  ARRAY(0, part<0>(batch_norm_training(x, slice(x, 0, range(), 0), slice(x, 1, range(), 1))));
  ARRAY(2, sparse_softmax_cross_entropy_with_logits(x, labels));
  ARRAY(1, softmax_cross_entropy_with_logits(x, x / 4));
  ARRAY(0, matmul(x, x, {.transpose_b = true}));
  ARRAY(0, matmul(labels, cast<int>(x * 4)));
  ARRAY(0, einsum<"aij,bkj->aibk">(placeholder_with_default(x, {dynamic, 3, 4}), x));
  ARRAY(1, einsum<"aij,bij->ba">(x, x * x));
  ARRAY(0, round_to(x, DType::float16), slope);
  ARRAY(0, gru_cell(flatten(x), slice(x, range(), 0), tile(slice(x, 0), {4, 1}), reshape(slice(x, 1), {12})));
  ARRAY(0, fully_connected(x, flatten(x), slice(x, range(), 0, 0)));
  ARRAY(0, convolution(x, slice(x, range(), range(), range(0, 2)), slice(x, range(), 0, 0)));
  ARRAY(0, deconvolution(x, transpose(x, {1, 0, 2})));
  ARRAY(0, max_pool(x, {.kernel = {2}}) * average_pool(x, {.kernel = {2}}));
  // clang-format on
}

#undef ARRAY

/// Every row as nodes of one Graph, each on parameters of its own.
struct AsGraph {
  struct Built {
    Row row;
    weft::Value result;
    std::vector<weft::Value> operands;
  };

  weft::Graph graph;
  std::vector<Built> rows;

  explicit AsGraph(weft::DType dtype) : dtype_(dtype) {
    elementwise_rows(*this);
    array_rows(*this);
  }

  /// Of the rows that a framework has.
  std::vector<weft::Value> results_for(Lacks framework) const {
    std::vector<weft::Value> results;
    for (const Built& built : rows) {
      if ((built.row.lacks & framework) == 0) results.push_back(built.result);
    }
    return results;
  }

  /// Seeded, so that an expression can have the same operands.
  static weft::Tensor drawn(const Row& row, const weft::Shape& shape,
                            weft::DType dtype = weft::DType::float64) {
    weft::Tensor tensor(dtype, shape);
    weft::Random random(static_cast<std::uint64_t>(tensor.size()));
    for (weft::Index i = 0; i < tensor.size(); ++i) {
      const double number = random.uniform(row.low, row.high);
      dtype == weft::DType::float64 ? tensor.data<double>()[i] = number
                                    : tensor.data<float>()[i] = static_cast<float>(number);
    }
    return tensor;
  }
  static xt::xtensor<int, 2> labels() { return {{0, 3, 1}, {2, 2, 0}}; }

  void unary(const Row& row, auto formula, auto /*reference*/) {
    const weft::Value x = operand(row, {37});
    rows.push_back({row, formula(x), {x}});
  }
  void binary(const Row& row, auto formula, auto /*reference*/) {
    const weft::Value a = operand(row, {3, 1});
    const weft::Value b = operand(row, {5});
    rows.push_back({row, formula(a, b), {a, b}});
  }
  void array(const Row& row, auto /*order*/, auto formula) {
    const weft::Value x = operand(row, {2, 3, 4});
    rows.push_back({row, formula(x, graph.constant(weft::Tensor(labels()))), {x}});
  }

 private:
  weft::Value operand(const Row& row, const weft::Shape& shape) {
    return graph.parameter("operand" + std::to_string(graph.size()),
                           std::make_shared<weft::Tensor>(drawn(row, shape, dtype_)));
  }

  weft::DType dtype_;
};

}  // namespace op_table
