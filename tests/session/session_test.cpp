#include <thread>

#include "../../examples/softsign.hpp"
#include "support/sessions.hpp"

using namespace support;
using weft::DType;
using weft::dynamic;
using weft::Value;

TEST_CASE("a session takes feeds and fetches by name or by value, at any batch size") {
  weft::Graph graph;
  const Value x = graph.variable("x", DType::float64, {dynamic, 2});
  const Value scale = graph.variable("scale", DType::float64, {});
  const Value y = identity(x * scale + 1, "y");
  const Value total = sum(y, weft::axis<0>);
  auto session = make_session(graph);

  const xt::xtensor<double, 2> two{{1, 2}, {3, 4}};
  const auto& results = session.run({{"x", two}, {scale, 2}}, {"y", total});
  check_values(results[0], {2, 2}, {3, 5, 7, 9});
  check_values(results[1], {2}, {10, 14});
  check_values(session.run({{x, weft::view(two.data(), {1, 2}, {0, 2})}, {scale, 1}}, {y})[0], {1, 2},
               {2, 4});
  check_values(session.run({{x, weft::view(two.data(), {0, 2})}, {scale, 1}}, {total})[0], {2}, {0, 0});
  check_values(session.run({{y, two}}, {total})[0], {2}, {4, 6});
  check_values(session.run({{x, two}}, {x, x})[1], {2, 2}, {1, 2, 3, 4});
}

TEST_CASE("a result can be fed back, and a session outlives its graph") {
  auto session = make_session(reflect(identity(transpose(weft::variable<"x">({2, 2})) * 2, "y")));
  const weft::Tensor* state = &session.run({{"x", xt::xtensor<float, 2>{{1, 2}, {3, 4}}}}, {"y"})[0];
  state = &session.run({{"x", *state}}, {"y"})[0];
  check_values(*state, {2, 2}, {4, 8, 12, 16});
}

TEST_CASE("a session's errors name the node and what it takes") {
  weft::Graph graph;
  const Value x = graph.variable("x", DType::float32, {dynamic, 2});
  const Value free = graph.variable("free");
  const Value y = identity(x + free, "y");
  auto session = make_session(graph);
  const xt::xtensor<float, 2> good{{1, 2}};
  const std::vector<float> three(3);
  CHECK_THROWS_WITH(session.run({}, {y}), ContainsSubstring(R"("x" (float32 (-1, 2)), "free" (float32))"));
  CHECK_THROWS_WITH(session.run({{x, three}}, {x}),
                    ContainsSubstring(R"("x" is fed shape (3,), but takes (-1, 2))"));
  CHECK_THROWS_WITH(session.run({{free, std::vector<int>(3)}}, {free}),
                    ContainsSubstring("fed int32, but takes float32"));
  CHECK_THROWS_WITH(session.run({{x, good}, {free, three}}, {y}),
                    ContainsSubstring(R"(node "add0": Add: shapes (1, 2) and (3,))"));
  CHECK_THROWS_WITH(session.run({{x, good}, {"x", good}}, {x}), ContainsSubstring("fed twice"));
  CHECK_THROWS_WITH(session.run({}, {"z"}), ContainsSubstring(R"(no node named "z")"));
  CHECK_THROWS_WITH(session.run({{x, good}}, {}, {{x, x}}), ContainsSubstring("not a parameter"));
  CHECK_THROWS_WITH(session.run({}, {Value()}), ContainsSubstring("the value is empty"));
  CHECK_THROWS_WITH(relu(Value()), ContainsSubstring("the value is empty"));
  CHECK_THROWS_WITH(x + Value(), ContainsSubstring("the value is empty"));
  CHECK_THROWS_WITH(weft::Session(graph, {}, weft::Kernels::of<double>()).run({{x, good}, {free, 1}}, {y}),
                    ContainsSubstring("kernels lack Add from float32"));
}

TEST_CASE("updates read the old values of all parameters") {
  weft::Graph graph;
  const auto first = shared_tensor(std::vector<float>(100, 1));
  const auto second = shared_tensor(std::vector<float>(100, 2));
  const Value a = graph.parameter("a", first);
  const Value b = graph.parameter("b", second);
  const Value total = sum(a);
  const Value next = a * 3 + b;
  for (const auto& options : {weft::SessionOptions{}, no_passes}) {
    *first = weft::Tensor(std::vector<float>(100, 1));
    *second = weft::Tensor(std::vector<float>(100, 2));
    auto session = make_session(graph, options);
    check_values(session.run({}, {total}, {{a, b}, {b, a}})[0], {}, {100});
    check_values(session.run({}, {total}, {{b, next}, {a, b}})[0], {}, {200});
    check_values(*first, {100}, Numbers(100, 1));
    check_values(*second, {100}, Numbers(100, 7));
    *first = weft::Tensor(std::vector<float>(3));
    CHECK_THROWS_WITH(session.run({}, {total}, {{a, b}, {b, a}}),
                      ContainsSubstring(R"("a" is no longer float32 of shape (100,))"));
  }
}

TEST_CASE("a prepared run allocates nothing") {
  weft::Graph graph;
  const Value x = graph.variable("a name too long for a short string", DType::float32, {dynamic, 8});
  const Value w = graph.parameter("w", shared_tensor(random_array<float>({8, 5}, 1)));
  const Value loss = mean(log_softmax(relu(matmul(x, w))));
  const Value stepped = w - 0.1 * weft::gradients(graph, {loss}, {w})[0];
  auto session = make_session(graph);
  const auto large = random_array<float>({40, 8}, 2);
  const auto small = random_array<float>({3, 8}, 3);
  const auto both = [&] {
    for (const auto* batch : {&large, &small})
      session.run({{"a name too long for a short string", *batch}}, {loss}, {{w, stepped}});
  };
  both();
  const std::size_t before = allocation_count();
  both();
  CHECK(allocation_count() == before);
}

TEST_CASE("constants are folded and equal nodes merged, unless a feed replaces them") {
  weft::Graph graph;
  const Value table = graph.constant(weft::Tensor(std::vector<double>{1, 4}), "table");
  const Value x = graph.variable("x", DType::float64);
  const Value y = sqrt(table) * (exp(x) - exp(x) + 1);
  const auto nodes_run = [&](weft::SessionOptions options) {
    options.profile = true;
    auto session = make_session(graph, options);
    check_values(session.run({{x, 0.5}}, {y})[0], {2}, {1, 2});
    const std::size_t count = session.timings().size();
    check_values(session.run({{x, 0.5}, {table, std::vector<double>{9, 16}}}, {y})[0], {2}, {3, 4});
    return count;
  };
  CHECK(nodes_run({}) == 4);
  CHECK(nodes_run({.fold_constants = false}) == 5);
  CHECK(nodes_run(no_passes) == 6);
}

TEST_CASE("a placeholder passes its default on unless it is fed") {
  weft::Graph graph;
  const Value held =
      placeholder_with_default(graph.constant(weft::Tensor(std::vector<float>{1, 2})), {dynamic}, "held");
  const Value y = held * 2;
  auto session = make_session(graph);
  check_values(session.run({}, {y})[0], {2}, {2, 4});
  check_values(session.run({{"held", std::vector<float>{5, 6, 7}}}, {y})[0], {3}, {10, 12, 14});
}

TEST_CASE("a session names the first node that made a NaN") {
  weft::Graph graph;
  const Value x = graph.variable("x");
  const Value y = sum(exp(log(x - 2)) * x);
  auto session = make_session(graph, {.check_nan = true});
  check_values(session.run({{x, std::vector<float>{3}}}, {y})[0], {}, {3});
  CHECK_THROWS_WITH(session.run({{x, std::vector<float>{3, 1}}}, {y}),
                    ContainsSubstring(R"(node "log0" (Log) made a NaN)"));
  CHECK_THROWS_WITH(session.run({{x, not_a_number}}, {y}),
                    ContainsSubstring(R"(node "x" (Input) holds a NaN)"));
}

TEST_CASE("a user's op runs in a session, with its gradient") {
  weft::Graph graph;
  const Value x = graph.variable("x");
  const Value y = softsign(x);
  auto session = make_session(graph);
  const auto& results =
      session.run({{x, std::vector<float>{1, -3}}}, {y, weft::gradients(graph, {y}, {x})[0]});
  check_values(results[0], {2}, {0.5, -0.75});
  check_values(results[1], {2}, {0.25, 0.0625});
}

TEST_CASE("sessions on several threads share one graph's weights") {
  weft::Graph graph;
  const auto weights = random_array<float>({16, 16}, 1);
  const Value x = graph.variable("x");
  const Value y = tanh(matmul(x, graph.parameter("w", shared_tensor(weights))));
  std::array<weft::Tensor, 4> results;
  const auto batch = [](std::size_t thread) { return random_array<float>({thread + 1, 16}, thread); };
  std::vector<std::jthread> threads;
  for (std::size_t i = 0; i < results.size(); ++i) {
    threads.emplace_back([&, i] {
      auto session = make_session(graph);
      for (int turn = 0; turn < 20; ++turn) results[i] = session.run({{x, batch(i)}}, {y})[0];
    });
  }
  threads.clear();
  for (std::size_t i = 0; i < results.size(); ++i)
    CHECK(results[i] == computed(tanh(weft::matmul(batch(i), weights))));
}

TEST_CASE("a chain of 100,000 nodes runs") {
  weft::Graph graph;
  const Value x = graph.variable("x");
  Value y = x;
  for (int i = 0; i < 100'000; ++i) y = y + 1;
  check_values(make_session(graph).run({{x, std::vector<float>{0, 1}}}, {y})[0], {2}, {100'000, 100'001});
}

TEST_CASE("a thousand results that read one parameter see its old value, though it is updated too") {
  weft::Graph graph;
  const auto tensor = shared_tensor(std::vector<float>{1, 2});
  const Value w = graph.parameter("w", tensor);
  const Value next = w + 5;
  const Value computed = abs(w);  // results that share work must stay in one stage, and the others need not
  std::vector<weft::NodeRef> fetches;
  Numbers expected;
  for (int i = 0; i < 1000; ++i) {
    const Value one = exp(graph.constant(weft::Tensor(std::vector<float>{0, 0})));
    fetches.emplace_back((i < 500 ? w : computed) * i + one);
    expected.insert(expected.end(), {i + 1.0, 2 * i + 1.0});
  }
  weft::Session session = make_session(graph);
  Numbers actual;
  for (const weft::Tensor& result : session.run({}, fetches, {{w, next}}))
    std::ranges::copy(numbers(result), std::back_inserter(actual));
  check_close(actual, expected, 0);
  check_values(*tensor, {2}, {6, 7});
}
