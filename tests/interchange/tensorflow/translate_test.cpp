#include <set>
#include <string>
#include <vector>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <weft/mxnet.hpp>
#include <weft/tensorflow.hpp>

using namespace weft;
using Catch::Matchers::ContainsSubstring;
using Floats = xt::xarray<float>;

namespace {

/// softmax(x * transpose(w * w)), for any x.
Graph imported_classifier() {
  const Symbol symbol{
      .nodes = {{"null", "x"},
                {"null", "w"},
                {"square", "squared", {}, {{1}}},
                {"FullyConnected", "fc", {{"num_hidden", "2"}, {"no_bias", "True"}}, {{0}, {2}}},
                {"softmax", "y", {}, {{3}}}},
      .heads = {{4}}};
  Graph graph;
  import_symbol(graph, symbol, {{"arg:w", Tensor(Floats{{1, 2}, {2, 0}})}});
  return graph;
}

std::string ops_of(const Graph& graph) {
  std::string ops;
  for (int node = 0; node < graph.size(); ++node) ops += std::string(graph.node(node).op) + ' ';
  return ops;
}

std::string ops_of(const GraphDef& graph) {
  std::string ops;
  for (const NodeDef& node : graph.node) ops += node.op + ' ';
  return ops;
}

Floats run(const Graph& graph, const Floats& x) {
  return Session(graph).run({{"x", x}}, {"y"})[0].as<float>();
}

}  // namespace

TEST_CASE("a translation has weft's own ops, the same names and the same results") {
  const Graph graph = imported_classifier();
  const Graph own = translate(graph, {.shapes = {{"x", {1, 2}}}});
  CHECK(own.node(own["y"]).shape == Shape{1, 2});
  CHECK(run(own, {{1, 2}}) == run(graph, {{1, 2}}));
  CHECK_THAT(ops_of(own), ContainsSubstring("FullyConnected softmax") && !ContainsSubstring("Square"));
  CHECK_THAT(ops_of(export_graph_def(own)), ContainsSubstring("MatMul Softmax"));
  CHECK_THAT(ops_of(translate(graph, {.shapes = {{"x", {1, 2}}}, .fold_constants = false})),
             ContainsSubstring("Square"));
}

TEST_CASE("a translation may start and end at any node") {
  const Graph graph = imported_classifier();
  CHECK_THAT(ops_of(translate(graph, {.shapes = {{"fc", {3, 2}}}})), !ContainsSubstring("FullyConnected"));
  CHECK_THAT(ops_of(translate(graph, {.shapes = {{"x", {3, 2}}}, .outputs = {graph["fc"]}})),
             !ContainsSubstring("softmax"));
}

TEST_CASE("a softmax of constants is folded") {
  Graph graph;
  identity(graph.variable("x", DType::float32, {2}) + softmax(graph.constant(Tensor(Floats{3, 3}))), "y");
  const Graph own = translate(graph);
  CHECK_THAT(ops_of(own), !ContainsSubstring("softmax"));
  CHECK(run(own, {1, 2}) == Floats{1.5, 2.5});
}

TEST_CASE("a translation needs shapes, and no input's values") {
  const Graph graph = imported_classifier();
  CHECK_THROWS_WITH(translate(graph), ContainsSubstring("\"x\" needs a shape"));
  CHECK_THROWS_AS(translate(graph, {.shapes = {{"x", {dynamic, 2}}}}), ShapeError);
  CHECK_THROWS_AS(translate(graph, {.shapes = {{"x", {1, 3}}}}), ShapeError);

  Graph reshaping;
  import_graph_def(reshaping, parse_graph_def(R"(
    node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_INT32 } } }
    node { name: "y" op: "Reshape" input: ["x", "x"] })"));
  CHECK_THROWS_WITH(translate(reshaping, {.shapes = {{"x", {1}}}}), ContainsSubstring("the value of \"x\""));
}

TEST_CASE("a composite is exported whole where the framework's op fits, and else in parts") {
  Graph graph;
  const Value x = graph.variable("x", DType::float32, {1, 1, 2, 2});
  const auto vector = [&] { return graph.constant(Tensor(Floats{1, 2})); };
  const Value normal = identity(batch_norm(x, vector(), vector(), vector(), vector(), axis<3>), "y");
  const GraphDef fused = export_graph_def(graph, {normal});
  CHECK_THAT(ops_of(fused), ContainsSubstring("FusedBatchNormV3"));
  Graph again;
  import_graph_def(again, fused);
  const Floats data{{{{1, 2}, {3, 4}}}};
  CHECK(xt::allclose(run(again, data), run(graph, data)));

  CHECK_THAT(ops_of(export_graph_def(graph, {softmax(x, axis<3>)})), ContainsSubstring("Softmax"));
  CHECK_THAT(ops_of(export_graph_def(graph, {softmax(x, axis<2>)})), !ContainsSubstring("Softmax"));
  CHECK(export_symbol(graph, {softmax(x, axis<2>)}).symbol.nodes.back().op == "softmax");
  CHECK(export_symbol(graph, {softmax(x, axes(2, 3))}).symbol.nodes.back().op == "broadcast_div");
  const Value shared = vector();
  CHECK(
      export_symbol(graph, {batch_norm(x, shared, shared, shared, shared, axis<3>)}).symbol.nodes.back().op ==
      "broadcast_add");
}

TEST_CASE("a translation stands by itself, and is described as any graph is") {
  Graph graph;
  const auto weights = std::make_shared<Tensor>(xt::xtensor<float, 3>{{{1, 2}, {3, 4}}});
  const Value x = graph.variable("x", DType::float32, {dynamic, 2, 2});
  const Value product = einsum<"bij,cjk->bik">(softmax(x), graph.parameter("w", weights));
  identity(max_pool(product, {.kernel = {2}}), "y");
  const Graph own = translate(graph, {.shapes = {{"x", {1, 2, 2}}}});
  weights->data<float>()[3] = 100;

  Session session(own, {.profile = true});
  CHECK(*session.run({{"x", Tensor(DType::float32, {1, 2, 2})}}, {"y"})[0].data<float>() == 3);
  for (const Timing& timing : session.timings()) CHECK(timing.node.node() < own.size());
  Node pooling = own.node(own["y"]);
  while (pooling.op == "Identity") pooling = own.node(pooling.inputs[0]);
  CHECK(pooling.attributes.at("kernel") == "(2,)");
  CHECK(pooling.flops == 4);
  CHECK(export_graph_def(own).node.back().name == "y");
}

TEST_CASE("an export gives each node a name of its own, and a composite's result keeps its name") {
  Graph graph;
  const Value x = graph.variable("x", DType::float32, {2, 2});
  const Value peak = [&] {
    const Graph::Scope scope(graph, "softmax0");
    return max(x);
  }();
  accumulate_n(softmax(x + peak, axis<0>));
  std::set<std::string> names;
  for (const NodeDef& node : export_graph_def(graph).node) CHECK(names.insert(node.name).second);
  CHECK(names.contains("accumulate_n0"));
}
