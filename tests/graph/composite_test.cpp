#include <weft/draw/to_graph_def.hpp>

#include "support/graphs.hpp"
#include "support/sessions.hpp"

using namespace support;
using weft::axis;
using weft::DType;
using weft::dynamic;
using weft::Shape;
using weft::Value;

TEST_CASE("a composite is one node, and several results follow each other") {
  weft::Graph graph;
  const Value x = graph.variable("x", DType::float32, {2, 6});
  const auto [best, places] = top_k(softmax(x, axis<1>), 2);
  CHECK(names(graph) == Names{"x", "softmax0", "top_k0", "top_k0:1"});
  const weft::Node whole = graph.node(graph["softmax0"]);
  CHECK(whole.op == "softmax");
  CHECK(whole.inputs == std::vector{0});
  CHECK(whole.attributes.at("axis") == "(1,)");
  CHECK(whole.flops == 5 * 12);
  CHECK(best.shape() == Shape{2, 2});
  CHECK(places.dtype() == DType::int64);

  CHECK_THROWS_WITH(softmax(x, axis<2>), ContainsSubstring("softmax: axis 2"));
  CHECK(graph.size() == 4);
}

TEST_CASE("a picture shows a composite as a scope, or as one node") {
  weft::Graph graph;
  const Value x = graph.variable("x");
  const int before = graph.version();
  exp(softmax(x));
  const auto drawn = [&](const weft::GraphDefOptions& options) {
    Names found;
    for (const weft::NodeDef& node : weft::to_graph_def(graph, options).node) found.push_back(node.name);
    return found;
  };
  CHECK(drawn({.from_version = before}) ==
        Names{"softmax0/max0", "softmax0/sub0", "softmax0/exp0", "softmax0/sum0", "softmax0/div0", "exp0"});
  CHECK(drawn({.open_composites = false}) == Names{"x", "softmax0", "exp0"});
}

TEST_CASE("one result of a composite can be fed, or differentiated by, apart from the others") {
  weft::Graph graph;
  const Value x = graph.variable("x", DType::float64, {dynamic});
  const auto [left, right] = weft::split<2>(x);
  const Value loss = sum(left * right * right);
  const auto slopes = weft::gradients(graph, {loss}, {right, x});
  weft::Session session(graph);
  const Numbers xs{1, 2, 3, 4};
  check_values(session.run({{x, xs}, {left, Numbers{10, 0}}}, {loss})[0], {}, {90});
  const auto& found = session.run({{x, xs}}, {slopes[0], slopes[1]});
  check_values(found[0], {2}, {6, 16});
  check_values(found[1], {4}, {9, 16, 6, 16});
}

TEST_CASE("a loss finds its logits through a composite") {
  weft::Graph graph;
  const Value x = graph.variable("x", DType::float32, {2});
  const Value loss = sum(binary_cross_entropy(std::get<1>(weft::split<2>(sigmoid(x))), 0));
  const Value slope = weft::gradients(graph, {loss}, {x})[0];
  weft::Session session(graph);
  const auto& found = session.run({{x, std::vector<float>{0, 200}}}, {loss, slope});
  check_values(found[0], {}, {200});
  check_values(found[1], {2}, {0, 1});
}

TEST_CASE("a profile and a NaN name the composite") {
  weft::Graph graph;
  const Value x = graph.variable("x");
  const Value y = softmax(x);
  weft::Session timed(graph, {.profile = true});
  timed.run({{x, std::vector<float>{1, 2}}}, {y});
  REQUIRE(timed.timings().size() == 1);
  CHECK(timed.timings()[0].node.node() == y.node());
  CHECK_THROWS_WITH(weft::Session(graph, {.check_nan = true}).run({{x, std::vector{inf, 1.0F}}}, {y}),
                    ContainsSubstring("\"softmax0\""));
}

namespace {

template <int Factor>
struct Times : weft::ElementwiseOp {
  static constexpr std::string_view name = "Times";
  template <class V>
  static V compute(V x) {
    return x * V(Factor);
  }
};

}  // namespace

TEST_CASE("constants that two ops of one name compute are not confused") {
  weft::Graph graph;
  const Value x = graph.variable("x");
  const Value constant = graph.constant(weft::Tensor(std::vector<float>{1, 2}));
  const std::vector<float> zeros(2);
  weft::Session session(graph);
  check_values(session.run({{x, zeros}}, {bias_add(x, x) + weft::apply<Times<2>>(constant)})[0], {2}, {2, 4});
  check_values(session.run({{x, zeros}}, {bias_add(x, x) + weft::apply<Times<3>>(constant)})[0], {2}, {3, 6});
}
