// What an import adds to a Graph, what it refuses, and gradients through it. Each op's results are checked in
// tests/interop.

#include <cmath>
#include <random>

#include "support/onnx_nodes.hpp"
#include "support/sessions.hpp"

using namespace onnx_models;
using Catch::Matchers::ContainsSubstring;
using support::check_close;
using support::Numbers;
using support::numbers;

namespace {

Numbers run(OnnxModel model, const Tensor& x, const Limits& limits = {}) {
  Graph graph;
  import_onnx(graph, std::move(model), {.limits = limits});
  return numbers(Session(graph).run({{"x", x}}, {"y"})[0]);
}

Tensor vector_of(std::vector<float> elements) { return Tensor(elements); }

Tensor doubles(const Shape& shape, unsigned seed) {
  Tensor tensor(DType::float64, shape);
  std::mt19937 random(seed);
  for (Index at = 0; at < tensor.size(); ++at)
    tensor.data<double>()[at] = std::uniform_real_distribution(-1.0, 1.0)(random);
  return tensor;
}

/// The gradients of the sum of the squares of `y`, by `x` and by each weight, against central differences.
void check_gradients(OnnxModel model, const Shape& shape) {
  model.graph.input[0].type.tensor_type = {OnnxDataType::float64};
  Graph graph;
  const ImportedOnnx imported = import_onnx(graph, std::move(model), {.trainable = true});
  const auto x = std::make_shared<Tensor>(doubles(shape, 0));
  auto tensors = imported.variables;
  tensors["x"] = x;
  const Value loss = sum(square(imported.outputs[0]));
  Session session(graph);
  const auto value_of = [&](Value fetch) { return numbers(session.run({{"x", *x}}, {fetch})[0]); };
  for (const auto& [name, tensor] : tensors) {
    CAPTURE(name);
    Numbers differences;
    for (double& element : std::span(tensor->data<double>(), static_cast<std::size_t>(tensor->size()))) {
      constexpr double step = 1e-6;
      const double middle = element;
      element = middle + step;
      const double above = value_of(loss)[0];
      element = middle - step;
      differences.push_back((above - value_of(loss)[0]) / (2 * step));
      element = middle;
    }
    check_close(value_of(gradients(graph, {loss}, {graph[name]})[0]), differences, 1e-6);
  }
}

OnnxTensor weight(const std::string& name, const Shape& shape) {
  return to_onnx_tensor(doubles(shape, static_cast<unsigned char>(name[0])), name);
}

}  // namespace

TEST_CASE("an import names its values, and knows their shapes") {
  Graph graph;
  const ImportedOnnx imported = import_onnx(graph, dense(), {.scope = "net"});
  REQUIRE((imported.inputs.size() == 1 && imported.outputs.size() == 1 && imported.variables.empty()));
  CHECK(graph.node(imported.inputs[0]).name == "net/x");
  CHECK(graph.node(graph["net/product"]).op == "MatMul");
  CHECK(imported.outputs[0].shape() == Shape{dynamic, 3});
  const float x[1][2]{{1, -0.25}};
  CHECK(numbers(Session(graph).run({{"net/x", x}}, {"net/y"})[0]) == Numbers{0, 0, 0.75});
}

TEST_CASE("input_map joins a model to a graph") {
  Graph graph;
  const Value own = graph.variable("own", DType::float32, {1, 2});
  const ImportedOnnx imported = import_onnx(graph, dense(), {.input_map = {{"x", own * 2}}});
  CHECK(imported.inputs.empty());
  const float x[1][2]{{1, 1}};
  CHECK(numbers(Session(graph).run({{own, x}}, {imported.outputs[0]})[0]) == Numbers{6, 10, 14});
  CHECK_THROWS_WITH(import_onnx(graph, dense(), {.scope = "a", .input_map = {{"z", own}}}),
                    ContainsSubstring("not in the model"));
  CHECK_THROWS_AS(import_onnx(graph, dense(), {.scope = "a", .input_map = {{"x", own > 0}}}), TypeError);
}

TEST_CASE("an input that is also an initializer has a default") {
  OnnxModel model = model_of({node("Mul", {"x", "gain"}, {"y"})}, {to_onnx_tensor(Tensor(2.0F), "gain")});
  model.graph.input.push_back(value("gain", {}));
  Graph graph;
  CHECK(import_onnx(graph, model).inputs.size() == 1);
  Session session(graph);
  CHECK(numbers(session.run({{"x", 3.0F}}, {"y"})[0]) == Numbers{6});
  CHECK(numbers(session.run({{"x", 3.0F}, {"gain", 5.0F}}, {"y"})[0]) == Numbers{15});
}

TEST_CASE("nodes may come in any order") {
  CHECK(run(model_of({node("Neg", {"a"}, {"y"}), node("Abs", {"x"}, {"a"})}), vector_of({-2})) ==
        Numbers{-2});
}

TEST_CASE("a faulty model is refused, and leaves the graph as it was") {
  Graph graph;
  graph.variable("taken");
  const auto check = [&](OnnxModel model, const std::string& cause) {
    CHECK_THROWS_WITH(import_onnx(graph, std::move(model)), ContainsSubstring(cause));
    CHECK(graph.size() == 1);
  };
  check(model_of({node("Neg", {"z"}, {"y"})}), "reads 'z', which nothing gives");
  check(model_of({node("Neg", {"y"}, {"a"}), node("Neg", {"a"}, {"y"})}), "which nothing gives");
  check(model_of({node("Neg", {"x"}, {"y"}), node("Abs", {"x"}, {"y"})}), "'y' is defined twice");
  check(model_of({node("Neg", {"x"}, {"y"}), node("Abs", {"x"}, {"taken"})}), "import under another scope");

  OnnxModel recursive = model_of({node("Again", {"x"}, {"y"})});
  recursive.functions = {
      {.name = "Again", .input = {"a"}, .output = {"b"}, .node = {node("Again", {"a"}, {"b"})}}};
  check(recursive, "Limits::max_nesting");
}

TEST_CASE("what weft lacks is named when a run needs it") {
  Graph graph;
  import_onnx(graph, model_of({node("Neg", {"x"}, {"a"}), node("Mystery", {"a"}, {"y"})}));
  Session session(graph);
  CHECK(numbers(session.run({{"x", 1.0F}}, {"a"})[0]) == Numbers{-1});
  CHECK_THROWS_WITH(session.run({{"x", 1.0F}}, {"y"}), ContainsSubstring("does not support: Mystery"));

  const auto check = [](OnnxNode only, const std::string& cause) {
    CHECK_THROWS_WITH(run(model_of({std::move(only)}), vector_of({1})), ContainsSubstring(cause));
  };
  check(node("Add", {"x", "x"}, {"y"}, {integer("broadcast", 1)}),
        "(Add): weft does not support the attribute 'broadcast'");
  check(node("Cast", {"x"}, {"y"}, {integer("to", 8)}), "Cast on string");
  check(node("Cast", {"x"}, {"y"}, {integer("to", 17)}), "does not make float8e4m3fn");
  check(node("Add", {"x"}, {"y"}), "lacks input 1");
}

TEST_CASE("an index that is out of range on one axis is an error") {
  const Index tuple[1][2]{{0, 2}};
  const OnnxModel model =
      model_of({constant_node("at", Tensor(tuple)), node("GatherND", {"x", "at"}, {"y"})});
  CHECK_THROWS_AS(run(model, Tensor(DType::float32, {2, 2})), ValueError);
}

TEST_CASE("random ops draw anew in each run and each turn") {
  const OnnxGraph turn = body({"i", "go"}, {node("RandomUniformLike", {"x"}, {"drawn"})}, {"go", "drawn"});
  Graph graph;
  import_onnx(graph, model_of({constant_node("n", Tensor(Index{2})),
                               node("Loop", {"n", ""}, {"y"}, {subgraph("body", turn)})}));
  Session session(graph);
  const Tensor x(DType::float32, {5000});
  const Numbers first = numbers(session.run({{"x", x}}, {"y"})[0]);
  CHECK(std::abs(std::accumulate(first.begin(), first.end(), 0.0) / 10000 - 0.5) < 0.02);
  CHECK_FALSE(std::equal(first.begin(), first.begin() + 5000, first.begin() + 5000));
  CHECK(numbers(session.run({{"x", x}}, {"y"})[0]) != first);
}

TEST_CASE("a loop stays within its limit") {
  const auto looping = [](Index turns, OnnxNode step) {
    const OnnxGraph turn = body({"i", "go", "v"}, {std::move(step)}, {"go", "w"});
    return model_of(
        {constant_node("n", Tensor(turns)), node("Loop", {"n", "", "x"}, {"y"}, {subgraph("body", turn)})});
  };
  const OnnxNode adds = node("Add", {"v", "x"}, {"w"});
  CHECK(run(looping(100, adds), vector_of({1}), {.max_iterations = 100}) == Numbers{101});
  CHECK_THROWS_WITH(run(looping(101, adds), vector_of({1}), {.max_iterations = 100}),
                    ContainsSubstring("max_iterations"));
  CHECK_THROWS_WITH(run(looping(Index{1} << 60, adds), vector_of({1})), ContainsSubstring("max_iterations"));

  const OnnxGraph inner = body({"j", "more", "a"}, {node("Add", {"a", "x"}, {"b"})}, {"more", "b"});
  const OnnxModel nested = looping(10, node("Loop", {"n", "", "v"}, {"w"}, {subgraph("body", inner)}));
  CHECK(run(nested, vector_of({1}), {.max_iterations = 110}) == Numbers{101});
  CHECK_THROWS_WITH(run(nested, vector_of({1}), {.max_iterations = 109}),
                    ContainsSubstring("max_iterations"));
}

TEST_CASE("a long recurrence takes no more nodes than a short one") {
  const float input_weight[1][1][1]{{{1}}};
  const float state_weight[1][1][1]{{{0.5}}};
  const OnnxModel model =
      model_of({node("RNN", {"x", "W", "R"}, {"", "y"})},
               {to_onnx_tensor(Tensor(input_weight), "W"), to_onnx_tensor(Tensor(state_weight), "R")});
  Tensor x(DType::float32, {100'000, 1, 1});
  std::fill_n(x.data<float>(), x.size(), 0.25F);
  double state = 0;
  for (int step = 0; step < 100; ++step) state = std::tanh(0.25 + 0.5 * state);
  check_close(run(model, x, {.max_nodes = 100}), {state}, 1e-6);
}

TEST_CASE("gradients pass through an imported model, by its inputs and its weights") {
  SECTION("a convolutional network") {
    const OnnxAttribute kernel{.name = "kernel_shape", .ints = {2, 2}, .type = OnnxAttributeType::ints};
    check_gradients(
        model_of({node("Conv", {"x", "filters", "bias"}, {"a"}), node("Tanh", {"a"}, {"b"}),
                  node("MaxPool", {"b"}, {"c"}, {kernel}), node("Flatten", {"c"}, {"d"}),
                  node("LayerNormalization", {"d", "scale"}, {"e"}),
                  node("Gemm", {"e", "w"}, {"f"}, {integer("transB", 1)}), node("Softmax", {"f"}, {"y"})},
                 {weight("filters", {2, 1, 2, 2}), weight("bias", {2}), weight("scale", {8}),
                  weight("w", {3, 8})}),
        {2, 1, 4, 4});
  }
  for (const auto& [op, gates] : {std::pair("LSTM", 4), {"GRU", 3}}) {
    DYNAMIC_SECTION(op) {
      const OnnxAttribute both_ways{.name = "direction", .s = "bidirectional", .type = OnnxAttributeType::s};
      check_gradients(model_of({node(op, {"x", "W", "R", "B"}, {"y"}, {both_ways})},
                               {weight("W", {2, 2 * gates, 3}), weight("R", {2, 2 * gates, 2}),
                                weight("B", {2, 4 * gates})}),
                      {4, 2, 3});
    }
  }
  SECTION("attention") {
    check_gradients(model_of({node("Attention", {"x", "keys", "x"}, {"y"}, {integer("is_causal", 1)})},
                             {weight("keys", {1, 2, 3, 2})}),
                    {1, 2, 3, 2});
  }
  SECTION("a loop that ends by its data, and reads a weight from outside") {
    const OnnxGraph turn = body(
        {"i", "go", "v"},
        {node("Exp", {"gain"}, {"step"}), node("Abs", {"v"}, {"size"}), node("Add", {"size", "step"}, {"w"}),
         node("ReduceSum", {"w"}, {"total"}), node("Less", {"total", "most"}, {"more"})},
        {"more", "w", "size"});
    check_gradients(model_of({constant_node("most", Tensor(20.0)),
                              node("Loop", {"", "", "x"}, {"last", "y"}, {subgraph("body", turn)})},
                             {weight("gain", {3})}),
                    {3});
  }
}
