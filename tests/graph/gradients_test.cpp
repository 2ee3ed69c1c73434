#include <weft/graph/gradients.hpp>
#include <weft/graph/reflect.hpp>

#include "support/arrays.hpp"
#include "support/graphs.hpp"

using namespace support;
using weft::DType;
using weft::Shape;

namespace {

struct Opaque : weft::ElementwiseOp {
  static constexpr std::string_view name = "Opaque";
  static auto compute(auto x) { return x; }
};

}  // namespace

TEST_CASE("each backward node lies under its forward node") {
  weft::Graph graph;
  const auto x = graph.variable("x", DType::float32, {weft::dynamic, 3});
  const auto w = graph.variable("w", DType::float32, {3});
  const auto unused = graph.variable("unused", DType::float64, {2});
  const auto loss = sum(exp(x * w));
  const int forward = graph.size();
  const auto found = weft::gradients(graph, {loss}, {w, unused});
  CHECK(names(graph, forward) == Names{"gradients/sum0/const0", "gradients/exp0/mul0", "gradients/mul0/mul1",
                                       "gradients/w/sumlike0", "gradients/unused/const0",
                                       "gradients/unused/broadcastlike0"});
  CHECK(graph.node(found[0]).shape == Shape{3});
  CHECK(graph.node(found[1]).shape == Shape{2});
  CHECK(graph.node(graph["gradients/unused/const0"]).attributes.at("value") == "0.0");
}

TEST_CASE("a gradient expression can be drawn") {
  const weft::Graph graph = weft::reflect(weft::grad<"x">(softmax(weft::variable<"x">())));
  CHECK(graph.contains("gradients/softmax0/div0"));
}

TEST_CASE("an op without a rule is named, and the graph is left as it was") {
  weft::Graph graph;
  const auto x = graph.variable("x");
  const auto y = exp(weft::apply<Opaque>(x));
  const auto guarded = prevent_gradient(x, "frozen here");
  const int before = graph.size();
  CHECK_THROWS_WITH(weft::gradients(graph, {y}, {x}),
                    "the op Opaque of node \"opaque0\" has no gradient rule");
  CHECK_THROWS_WITH(weft::gradients(graph, {guarded}, {x}), "PreventGradient: frozen here");
  CHECK(graph.size() == before);
  CHECK(weft::gradients(graph, {y}, {graph["opaque0"]}).size() == 1);
  CHECK_THROWS_AS(weft::gradients(graph, {x > 0}, {x}), weft::TypeError);
}

TEST_CASE("a deep graph is differentiated without recursion") {
  weft::Graph graph;
  const auto x = graph.variable("x");
  auto y = x;
  for (int i = 0; i < 20000; ++i) y = -y;
  weft::gradients(graph, {y}, {x});
  CHECK(graph.size() == 1 + 20000 + 1 + 20000 + 1);
}
