// Runs whose branches and shapes depend on data: they are right, and are prepared once for each answer.

#include <cmath>

#include "support/onnx_nodes.hpp"
#include "support/sessions.hpp"

using namespace onnx_models;
using support::allocation_count;
using support::Numbers;
using support::numbers;

namespace {

using Four = std::array<float, 4>;

/// Runs on each input, and then on others with the same answers, which must allocate nothing.
void check_runs(const OnnxModel& model, const std::vector<Four>& inputs, const auto& expected,
                const SessionOptions& options = {}) {
  Graph graph;
  import_onnx(graph, model);
  Session session(graph, options);
  for (int round = 0; round < 4; ++round) {
    for (Four x : inputs) {
      for (float& element : x) element *= 1 + static_cast<float>(round) / 64;
      const std::size_t before = allocation_count();
      const Tensor& y = session.run({{"x", x}}, {"y"})[0];
      const std::size_t allocated = allocation_count() - before;
      CAPTURE(round, x);
      CHECK(numbers(y) == expected(x));
      if (round > 1 && !options.profile) CHECK(allocated == 0);
    }
  }
}

OnnxNode branch(const std::string& condition, const std::string& result, std::vector<OnnxNode> taken,
                std::vector<OnnxNode> other) {
  const Names taken_result = taken.back().output;
  const Names other_result = other.back().output;
  return node("If", {condition}, {result},
              {subgraph("then_branch", body({}, std::move(taken), taken_result)),
               subgraph("else_branch", body({}, std::move(other), other_result))});
}

}  // namespace

TEST_CASE("branches on data") {
  const OnnxModel model = model_of(
      {constant_node("zero", Tensor(0.0F)), node("Add", {"x", "x"}, {"twice"}),
       node("ReduceMax", {"twice"}, {"most"}), node("ReduceMin", {"twice"}, {"least"}),
       node("Greater", {"most", "zero"}, {"any"}), node("Greater", {"least", "zero"}, {"all"}),
       branch("any", "y",
              {branch("all", "inner", {node("Neg", {"twice"}, {"a"})}, {node("Relu", {"twice"}, {"b"})})},
              {node("Abs", {"x"}, {"c"})})});
  const auto expected = [](const Four& x) {
    const auto positive = std::ranges::count_if(x, [](float each) { return each > 0; });
    Numbers y;
    for (const float each : x)
      y.push_back(positive == 4 ? -2 * each : positive > 0 ? std::fmax(2 * each, 0) : -each);
    return y;
  };
  const std::vector<Four> inputs{{1, 2, 3, 4}, {-1, -2, -3, -4}, {1, -2, 3, -4}, {5, 6, 7, 8}, {-1, 2, 3, 4}};
  check_runs(model, inputs, expected);
  check_runs(model, inputs, expected, {.profile = true});
}

TEST_CASE("a result as long as the data makes it") {
  const OnnxModel model =
      model_of({constant_node("zero", Tensor(0.0F)), node("Add", {"x", "x"}, {"twice"}),
                node("Greater", {"twice", "zero"}, {"mask"}), node("Compress", {"twice", "mask"}, {"y"})});
  check_runs(model, {{1, -2, 3, -4}, {-1, 2, -3, 4}, {-1, -2, -3, -4}, {1, 2, 3, -4}}, [](const Four& x) {
    Numbers y;
    for (const float each : x) {
      if (each > 0) y.push_back(2 * each);
    }
    return y;
  });
}

TEST_CASE("a loop that ends by its data") {
  const OnnxGraph turn = body({"i", "go", "v"},
                              {node("Add", {"v", "v"}, {"w"}), node("ReduceMax", {"w"}, {"most"}),
                               node("Less", {"most", "bound"}, {"more"})},
                              {"more", "w"});
  const OnnxModel model = model_of(
      {constant_node("bound", Tensor(100.0F)), node("Loop", {"", "", "x"}, {"y"}, {subgraph("body", turn)})});
  check_runs(model, {{1, 2, 3, 4}, {4, 1, 1, 1}, {1, 30, 1, 1}, {90, 0, 0, 0}}, [](const Four& x) {
    Numbers y(x.begin(), x.end());
    do {
      for (double& each : y) each *= 2;
    } while (std::ranges::max(y) < 100);
    return y;
  });
}

TEST_CASE("a branch that is not taken may hold what the data would fail") {
  Graph graph;
  const float table[]{1, -1};
  import_onnx(graph, model_of({constant_node("table", Tensor(table)), constant_node("zero", Tensor(0.0F)),
                               constant_node("two", Tensor(2.0F)), node("Less", {"x", "two"}, {"fits"}),
                               branch("fits", "y",
                                      {node("Cast", {"x"}, {"at"}, {integer("to", 7)}),
                                       node("Gather", {"table", "at"}, {"entry"}),
                                       node("Less", {"entry", "zero"}, {"is_low"}),
                                       branch("is_low", "inner", {node("Neg", {"two"}, {"a"})},
                                              {node("Identity", {"entry"}, {"b"})})},
                                      {node("Neg", {"x"}, {"c"})})}));
  Session session(graph);
  for (const auto& [x, y] : {std::pair(0.0F, 1), {7.0F, -7}, {1.0F, -2}, {9.0F, -9}, {0.5F, 1}})
    CHECK(numbers(session.run({{"x", x}}, {"y"})[0]) == Numbers{static_cast<double>(y)});
  CHECK_THROWS_AS(session.run({{"x", -5.0F}}, {"y"}), ValueError);
}

TEST_CASE("an answer that rounding could turn either way") {
  // The scale is folded into the weight after the preparation has asked, and that moves the last bits.
  const auto random = [](const Shape& shape, unsigned seed) {
    return Tensor(support::random_array<float>(shape, seed));
  };
  Graph graph;
  import_onnx(
      graph,
      model_of({node("MatMul", {"x", "w"}, {"product"}), node("Mul", {"product", "scale"}, {"scaled"}),
                node("ReduceMax", {"scaled"}, {"most"}), node("Greater", {"most", "bound"}, {"is_over"}),
                branch("is_over", "y", {node("Abs", {"scaled"}, {"a"})}, {node("Abs", {"scaled"}, {"b"})})},
               {to_onnx_tensor(random({64, 64}, 1), "w"), to_onnx_tensor(random({64}, 2), "scale"),
                to_onnx_tensor(Tensor(0.0F), "bound")}));
  const Value plain = abs(graph["scaled"]);
  for (unsigned seed = 3; seed < 20; ++seed) {
    const Tensor x = random({1, 64}, seed);
    Session unfolded(graph, {.fold_constants = false});
    const std::vector<Tensor> expected = unfolded.run({{"x", x}}, {plain, "most"});
    const float most = *expected[1].data<float>();
    for (const float bound : {most, std::nextafter(most, 0.0F)})
      support::check_close(numbers(Session(graph).run({{"x", x}, {"bound", bound}}, {"y"})[0]),
                           numbers(expected[0]), 1e-4);
  }
}
