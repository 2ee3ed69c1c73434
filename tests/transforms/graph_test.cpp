#include <weft/session.hpp>

#include "support/sessions.hpp"

using namespace support;
using weft::DType;
using weft::Value;

namespace {

constexpr auto grow = [](auto x, auto rate) { return x * rate; };
constexpr auto accumulate = [](auto total, auto item) { return std::tuple{total + item, total * item}; };

}  // namespace

TEST_CASE("a Graph gives Jacobians, Hessians and their products") {
  weft::Graph graph;
  const Value x = graph.variable("x", DType::float64, {weft::dynamic});
  const Value f = sum(x * x * x) * sum(x);
  const Value v = graph.constant(weft::Tensor(Numbers{1, -1}));
  const auto results = make_session(graph).run(
      {{x, Numbers{1, 2}}},
      {weft::jacobian(graph, x * sum(x), x), weft::hessian(graph, f, x), weft::hvp(graph, f, x, v)});
  check_values(results[0], {2, 2}, {4, 1, 2, 5});
  check_values(results[1], {2, 2}, {24, 15, 15, 60});
  check_values(results[2], {2}, {9, -45});
}

TEST_CASE("a Graph refuses derivatives that make no sense") {
  weft::Graph graph;
  const Value x = graph.variable("x", DType::float64, {2});
  const Value n = graph.variable("n", DType::int32, {2});
  const Value narrow = graph.variable("narrow", DType::float32, {2});
  CHECK_THROWS_WITH(weft::jacobian(graph, x, n), ContainsSubstring("jacobian: node \"n\" is int32"));
  CHECK_THROWS_WITH(weft::jvp(graph, {x}, {x}, {}), ContainsSubstring("1 inputs but 0 tangents"));
  CHECK_THROWS_WITH(weft::jvp(graph, {x}, {x}, {narrow}), ContainsSubstring("tangent 0 is float32"));
  CHECK_THROWS_WITH(weft::iterate([](auto state) { return state > 0; }, 2, x),
                    ContainsSubstring("a step makes it bool"));
}

TEST_CASE("a loop is one node, and neither it nor its gradient grows with the steps") {
  const auto sizes = [](weft::Index steps) {
    weft::Graph graph;
    const Value x = graph.variable("x", DType::float32, {});
    const Value end = weft::iterate(grow, steps, x, x);
    CHECK(graph.node(end).op == "iterate");
    const int forward = graph.size();
    weft::gradients(graph, {end}, {x});
    return std::pair(forward, graph.size());
  };
  CHECK(sizes(2) == sizes(1'000'000'000));
}

TEST_CASE("a Graph's scan is as long as its feed, and allocates nothing after the first run") {
  weft::Graph graph;
  const Value items = graph.variable("items", DType::float64, {weft::dynamic});
  const auto [total, outputs] = weft::scan(accumulate, 1, items);
  const std::vector<weft::NodeRef> fetches{total, outputs, weft::gradients(graph, {outputs}, {items})[0]};
  weft::Session session = make_session(graph);
  check_values(session.run({{items, Numbers{}}}, fetches)[0], {}, {1});
  const Numbers three{1, 2, 3};
  session.run({{items, three}}, fetches);
  const std::size_t before = allocation_count();
  const auto& results = session.run({{items, three}}, fetches);
  CHECK(allocation_count() == before);
  check_values(results[0], {}, {7});
  check_values(results[1], {3}, {1, 4, 12});
  check_values(results[2], {3}, {6, 5, 4});
}

TEST_CASE("an expression with transforms reflects into a Graph that gives the same") {
  const Numbers rates{0.5, 2};
  constexpr auto power = [](auto rate) { return weft::iterate(grow, 3, 1, rate); };
  const weft::Graph graph = weft::reflect(weft::jacobian<"r">(weft::vmap(power)(weft::input<"r">(rates))));
  for (const weft::SessionOptions& options :
       {weft::SessionOptions{}, no_passes, {.check_nan = true}, {.profile = true}})
    check_values(make_session(graph, options).run({{graph["r"], rates}}, {graph.outputs()[0]})[0], {2, 2},
                 {0.75, 0, 0, 12});
}

TEST_CASE("a value from inside a Jacobian cannot be fetched") {
  weft::Graph graph;
  const Value x = graph.variable("x", DType::float64, {2});
  weft::jacobian(graph, sin(x), x);
  int item = 0;
  while (graph.node(item).op != "LoopItem") ++item;
  CHECK_THROWS_WITH(make_session(graph).run({{x, Numbers{1, 2}}}, {graph[graph.node(item).name]}),
                    ContainsSubstring("cannot be used outside"));
}
