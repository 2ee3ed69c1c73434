#include <weft/graph/reflect.hpp>

#include "support/arrays.hpp"
#include "support/graphs.hpp"

using namespace support;
using weft::DType;
using weft::dynamic;
using weft::Shape;

TEST_CASE("reflect gives names, scopes, types and shapes") {
  const xt::xtensor<std::uint8_t, 2> pixels = xt::zeros<std::uint8_t>({2, 3});
  const auto x = weft::cast<float>(weft::input<"pixels">(pixels)) * std::vector<float>(3);
  const weft::Graph graph = weft::reflect(sum(softmax(x) + softmax(x), weft::axis<0>), x > 2);
  CHECK(names(graph) ==
        Names{"pixels", "cast0", "array0", "mul0", "softmax0", "add0", "sum0", "const0", "greater0"});
  const weft::Node total = graph.node(graph["sum0"]);
  CHECK(total.op == "Sum");
  CHECK(total.shape == Shape{3});
  CHECK(total.flops == 6);
  CHECK(total.attributes == std::map<std::string, std::string>{{"axis", "(0,)"}});
  const weft::Graph scoped =
      weft::reflect(weft::fuse<"unit">([](auto v) { return sum(v, weft::axis<-1>, weft::keepdims); })(x));
  const weft::Node kept = scoped.node(scoped["unit0/sum0"]);
  CHECK(kept.scope() == "unit0");
  CHECK(kept.shape == Shape{2, 1});
  CHECK(kept.attributes == std::map<std::string, std::string>{{"axis", "(-1,)"}, {"keepdims", "True"}});
  CHECK(graph.node(0).dtype == DType::uint8);
  REQUIRE(graph.outputs().size() == 2);
  CHECK(graph.outputs()[1].dtype() == DType::boolean);
}

TEST_CASE("what is unknown about a shape stays unknown") {
  const auto shape_of = [](const auto& formula) {
    const weft::Graph graph = weft::reflect(formula);
    return graph.node(graph.outputs()[0]).shape;
  };
  const auto batch = weft::variable<"batch">({dynamic, 1, 4});
  CHECK(shape_of(batch + weft::variable<"w">({3, dynamic})) == Shape{dynamic, 3, 4});
  CHECK(shape_of(reshape(batch, {-1, 2})) == Shape{dynamic, 2});
  CHECK(shape_of(exp(weft::variable<"any">())) == std::nullopt);
  CHECK(shape_of(sum(weft::variable<"any">())) == Shape{});
  CHECK(shape_of(placeholder_with_default(weft::variable<"one">({1, 4}), {dynamic, 4})) == Shape{dynamic, 4});
  CHECK(shape_of(convolution(weft::variable<"image">({dynamic, 3, 9, 9}),
                             {.kernel = {3, 3}, .stride = {2, 1}, .pad = {1, 0}, .num_filter = 8})) ==
        Shape{dynamic, 8, 5, 7});
  CHECK_THROWS_WITH(shape_of(batch + weft::variable<"w">({5})),
                    "Add: shapes (-1, 1, 4) and (5,) do not broadcast");
  CHECK_THROWS_WITH(shape_of(batch + weft::variable<"batch">({4})),
                    ContainsSubstring("two different arrays"));
}

TEST_CASE("copies of an op share its weights, and equal ops do not") {
  const auto data = weft::variable<"data">();
  const auto make = [&] { return convolution(data, {.kernel = {1, 1}, .num_filter = 2, .no_bias = true}); };
  const auto first = make();
  CHECK(names(weft::reflect(first + first + make())) == Names{"data", "convolution0_weight", "convolution0",
                                                              "add0", "convolution1_weight", "convolution1",
                                                              "add1"});
}

TEST_CASE("ops on values build a graph at run time") {
  weft::Graph graph;
  const weft::Value x = graph.variable("x", DType::float64, {dynamic, 2});
  weft::Value y = x;
  {
    const weft::Graph::Scope scope(graph, "block");
    for (int i = 0; i < 2; ++i) y = tanh(y);
  }
  identity(weft::accumulate_n(std::vector{x, y}), "out");
  CHECK(names(graph) == Names{"x", "block/tanh0", "block/tanh1", "accumulate_n0/add0", "out"});
  CHECK(graph.outputs().size() == 1);

  const weft::Value count = graph.variable("count", DType::int32);
  CHECK(sum(count).dtype() == DType::int64);
  CHECK_THROWS_WITH(
      x + count,
      "Add: the operands have different element types, but they are float64, int32; convert with weft::cast");
  CHECK_THROWS_AS(count * 0.5, weft::TypeError);
  CHECK_THROWS_WITH(graph.variable("x"), "the graph already has a node named \"x\"");
  CHECK_THROWS_WITH(x + weft::Graph().variable("x", DType::float64), ContainsSubstring("different graphs"));
}

TEST_CASE("a plain number takes the type of a Graph's value, which it must fit") {
  weft::Graph graph;
  const auto spelled = [&](weft::DType dtype, auto number) {
    const weft::Value x = graph.variable(std::to_string(graph.size()), dtype);
    return graph.node(graph.node(x + number).inputs[1]).attributes.at("value");
  };
  CHECK(spelled(weft::DType::float64, 0.1F) == "0.10000000149011612");
  CHECK(spelled(weft::DType::float32, -3) == "-3.0");
  CHECK(spelled(weft::DType::uint64, ~0ULL) == "18446744073709551615");
  CHECK(spelled(weft::DType::int8, true) == "1");
  CHECK_THROWS_WITH(spelled(weft::DType::uint8, -1), "the scalar -1 does not fit the array's type, uint8");
  CHECK_THROWS_AS(spelled(weft::DType::int64, ~0ULL), weft::ValueError);
}
