// Every row of the table of ops, in forward mode, in a Jacobian and under vmap.

#include <functional>

#include <weft/session.hpp>

#include "ops/table/arrays.hpp"
#include "ops/table/elementwise.hpp"
#include "ops/table/linalg.hpp"
#include "support/sessions.hpp"

using namespace support;
using op_table::AsGraph;
using op_table::Row;
using weft::Value;

namespace {

// One function stands for every row, so that the transforms are compiled once.
std::function<Value(Value, Value)> current_row;
constexpr auto row_function = [](Value a, Value b) { return current_row(a, b); };

class TransformChecks {
 public:
  explicit TransformChecks(auto family) { family(*this); }

  void unary(const Row& row, auto formula, auto /*reference*/) {
    current_row = [=](Value x, Value /*unused*/) { return formula(x); };
    check(row, AsGraph::drawn(row, {5}), AsGraph::drawn(row, {1}));
  }
  void binary(const Row& row, auto formula, auto /*reference*/) {
    current_row = formula;
    check(row, AsGraph::drawn(row, {3, 1}), AsGraph::drawn(row, {5}));
  }
  void array(const Row& row, auto /*order*/, auto formula) {
    current_row = formula;
    check(row, AsGraph::drawn(row, {2, 3, 4}), weft::Tensor(AsGraph::labels()));
  }
  void matrices(const Row& row, op_table::Matrices kind, auto /*order*/, auto formula) {
    current_row = formula;
    check(row, AsGraph::drawn(row, kind), AsGraph::drawn(row, AsGraph::sides_of(kind)));
  }

 private:
  static void check(const Row& row, const weft::Tensor& first, const weft::Tensor& second) {
    CAPTURE(row.formula);
    weft::Graph graph;
    const Value a = graph.parameter("a", shared_tensor(first));
    const Value b = graph.parameter("b", shared_tensor(second));
    check_vmap(graph, a, b);
    const Value y = current_row(a, b);
    if ((row.lacks & op_table::slope) != 0 || y.dtype() != weft::DType::float64) return;
    check_modes(graph, y, a);
    if (b.dtype() == weft::DType::float64) check_modes(graph, y, b);
  }

  static void check_same(weft::Graph& graph, Value actual, Value expected) {
    const auto results = make_session(graph).run({}, {actual, expected});
    check_values(results[0], results[1].shape(), numbers(results[1]), 1e-9);
  }

  static void check_vmap(weft::Graph& graph, Value a, Value b) {
    const Value other_a = a * 1.01;
    const Value other_b = weft::flip(b, weft::axis<0>);
    const auto both = [](Value x, Value y) { return weft::stack(weft::axis<0>, x, y); };
    check_same(graph, weft::vmap(row_function)(both(a, other_a), both(b, other_b)),
               both(current_row(a, b), current_row(other_a, other_b)));
    check_same(graph, weft::vmap<weft::shared<1>>(row_function)(both(a, other_a), b),
               both(current_row(a, b), current_row(other_a, b)));
    check_same(graph, weft::vmap<weft::shared<0>>(row_function)(a, both(b, other_b)),
               both(current_row(a, b), current_row(a, other_b)));
  }

  // The gradient rules have been held against finite differences, so `u J v` by a gradient is the reference.
  static void check_modes(weft::Graph& graph, Value y, Value x) {
    const Value u = weft::random_uniform<double>(1, weft::shape_from(y));
    const Value v = weft::random_uniform<double>(2, weft::shape_from(x));
    const Value expected = sum(weft::gradients(graph, {y}, {x}, {u})[0] * v);
    check_same(graph, sum(weft::jvp(graph, {y}, {x}, {v})[0] * u), expected);
    for (const auto mode : {weft::detail::JacobianMode::forward, weft::detail::JacobianMode::reverse}) {
      const std::array by{x.node()};
      const Value jacobian(y.builder(),
                           weft::detail::Jacobians(y.builder(), y.node(), std::span(by)).in(mode)[0]);
      const Value matrix = reshape(jacobian, shape_from(outer(ravel(u), ravel(v))));
      check_same(graph, matmul(ravel(u), matmul(matrix, ravel(v))), expected);
    }
  }
};

}  // namespace

TEST_CASE("the array rows go through the transforms") { const TransformChecks checks(op_table::array_rows); }
TEST_CASE("the source rows go through the transforms") {
  const TransformChecks checks(op_table::source_rows);
}
TEST_CASE("the rearranging rows go through the transforms") {
  const TransformChecks checks(op_table::rearranging_rows);
}
TEST_CASE("the indexing rows go through the transforms") {
  const TransformChecks checks(op_table::indexing_rows);
}
TEST_CASE("the elementwise rows go through the transforms") {
  const TransformChecks checks(op_table::elementwise_rows);
}
TEST_CASE("the linalg rows go through the transforms") {
  const TransformChecks checks(op_table::linalg_rows);
}
