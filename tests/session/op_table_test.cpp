#include <set>

#include <weft/mxnet.hpp>
#include <weft/tensorflow.hpp>

#include "ops/op_table.hpp"
#include "support/sessions.hpp"

using namespace support;
using op_table::AsGraph;
using weft::DType;
using weft::Value;

namespace {

bool has_slope(const AsGraph::Built& built) {
  return built.result.dtype() == DType::float64 && (built.row.lacks & op_table::slope) == 0;
}

/// Holds the gradient of `loss` against central differences, and returns it.
Value checked_gradient(weft::Graph& graph, Value loss, Value by) {
  const Value gradient = weft::gradients(graph, {loss}, {by}, {loss * 0 + 1})[0];
  weft::Session session(graph);
  weft::Tensor x = session.run({}, {by})[0];
  Numbers differences;
  for (double& element : x.as<double>()) {
    const auto loss_at = [&, centre = element](double step) {
      element = centre + step;
      return *session.run({{by, x}}, {loss})[0].data<double>();
    };
    const double above = loss_at(1e-6);
    differences.push_back((above - loss_at(-1e-6)) / 2e-6);
    loss_at(0);
  }
  check_values(session.run({}, {gradient})[0], x.shape(), differences, 1e-5);
  return gradient;
}

template <class... Op>
std::set<std::string_view> names_of(weft::detail::OpSet<Op...> /*ops*/) {
  return {Op::name...};
}

/// Runs each row that a framework has, and again after `round_trip` has exported and imported it.
void check_round_trips(op_table::Lacks framework, auto round_trip) {
  const AsGraph table(DType::float32, op_table::all_rows);
  for (const auto& [row, result, operands] : table.rows) {
    CAPTURE(row.formula);
    if ((row.lacks & framework) != 0) {
      weft::Graph back;
      CHECK_THROWS_WITH(round_trip(table.graph, result, back), ContainsSubstring("no counterpart"));
    } else {
      weft::Graph back;
      const Value imported = round_trip(table.graph, result, back);
      check_close(numbers(weft::Session(back).run({}, {imported})[0]),
                  numbers(weft::Session(table.graph).run({}, {result})[0]), 1e-5);
    }
  }
}

}  // namespace

TEST_CASE("every op has first and second gradients in a Session, and every listed op is in the table") {
  AsGraph table(DType::float64, op_table::all_rows);
  for (const AsGraph::Built& built : table.rows) {
    CAPTURE(built.row.formula);
    for (const Value operand : has_slope(built) ? built.operands : std::vector<Value>{}) {
      const Value first = checked_gradient(table.graph, mean(sin(built.result)), operand);
      checked_gradient(table.graph, mean(sin(first)), operand);
    }
  }

  std::set<std::string_view> unseen = names_of(weft::detail::ListedOps{});
  unseen.erase("RefusedGradient");  // it throws as it is added
  for (const weft::detail::NodeRecord& node : builder_of(table.graph).nodes) {
    unseen.erase(node.op);
    for (int part = 0; node.parts && part < node.parts->size(); ++part) unseen.erase((*node.parts)[part].op);
  }
  CHECK(unseen == std::set<std::string_view>{});
}

TEST_CASE("every op goes to TensorFlow's format and comes back") {
  check_round_trips(op_table::tensorflow, [](const weft::Graph& graph, Value result, weft::Graph& back) {
    weft::import_graph_def(back, weft::export_graph_def(graph, {result}));
    return back[graph.node(result).name];
  });
}

TEST_CASE("every op goes to MXNet's format and comes back") {
  check_round_trips(op_table::mxnet, [](const weft::Graph& graph, Value result, weft::Graph& back) {
    const weft::ExportedSymbol exported = weft::export_symbol(graph, {result});
    return weft::import_symbol(back, exported.symbol, exported.params).outputs[0];
  });
}
