#include <functional>
#include <numeric>
#include <thread>

#include <catch2/generators/catch_generators.hpp>

#include "support/sessions.hpp"

using namespace support;
using weft::axis;
using weft::DType;
using weft::Index;
using weft::range;
using weft::Shape;
using weft::Value;

namespace {

/// The scratch memory that the gradient of `uses` by a value of this shape takes.
std::size_t backward_bytes(const Shape& shape, const std::function<Value(weft::Graph&, Value)>& uses) {
  weft::Graph graph;
  const Value x = graph.variable("x", DType::float32, Shape::filled(shape.size(), weft::dynamic));
  const Value slope = weft::gradients(graph, {uses(graph, x)}, {x})[0];
  std::size_t bytes = 0;
  std::thread([&] {
    make_session(graph).run({{x, weft::Tensor(DType::float32, shape)}}, {slope});
    bytes = weft::detail::thread_arena().capacity();
  }).join();
  return bytes;
}

/// One of the ways to use a 6x6 value, as a 6x6 result or a row of one.
Value random_use(weft::Random& random, weft::Graph& graph, Value x, Value other) {
  const auto below = [&](int bound) {
    return static_cast<int>(random() % static_cast<std::uint64_t>(bound));
  };
  const auto image = [](Value each) { return reshape(each, {1, 1, 6, 6}); };
  switch (below(10)) {
    case 0: return slice(x, below(6));
    case 1: return slice(transpose(x), below(6), range({}, {}, -1));
    case 2:
      return gather(x, graph.constant(weft::Tensor(std::vector{below(6), 1, 1, 5, below(6), 0})),
                    weft::axes(below(2)));
    case 3: return matmul(other, x, {.transpose_a = below(2) == 0, .transpose_b = below(2) == 0});
    case 4: return matmul(x, slice(other, 0));
    case 5: return fully_connected(other, x) + fully_connected(x, other);
    case 6: return reshape(matmul(reshape(other, {2, 3, 6}), x), {6, 6});
    case 7: return reshape(convolution(image(other), image(x), {.pad = {2, 2, 3, 3}}), {6, 6});
    case 8: return concat(axis<1>, std::get<1>(weft::split<2>(x, axis<1>)), slice(x, range(), range(1, 4)));
    default: return x * other;
  }
}

}  // namespace

TEST_CASE("gradients that add into one buffer agree with finite differences") {
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    CAPTURE(seed);
    weft::Random random(seed);
    weft::Graph graph;
    const Value x =
        graph.variable("x", DType::float64, seed % 2 == 0 ? Shape{6, 6} : Shape{weft::dynamic, 6});
    const Value used = seed % 3 == 0 ? x : sin(x);
    Value state = graph.constant(weft::Tensor(random_array({6, 6}, seed)));
    for (int step = 0; step < 12; ++step) state = tanh(0.3 * random_use(random, graph, used, state) + state);
    const Value loss = sum(state);
    const Value slope = weft::gradients(graph, {loss}, {x})[0];
    const xt::xarray<double> point = random_array({6, 6}, seed + 100, -1, 1);
    const xt::xarray<double> way = random_array({6, 6}, seed + 200, -1e-6, 1e-6);
    auto session = make_session(graph);
    const weft::Tensor found = session.run({{x, point}}, {slope})[0];
    check_values(make_session(graph, no_passes).run({{x, point}}, {slope})[0], {6, 6}, numbers(found), 1e-12);
    check_values(session.run({{x, point}}, {slope})[0], {6, 6}, numbers(found));
    const auto loss_at = [&](const xt::xarray<double>& at) {
      return numbers(session.run({{x, at}}, {loss})[0])[0];
    };
    const Numbers slopes = numbers(found);
    const double along = std::inner_product(slopes.begin(), slopes.end(), way.begin(), 0.0);
    check_close({(loss_at(point + way) - loss_at(point - way)) / 2e-6}, {along / 1e-6}, 1e-6);
  }
}

TEST_CASE("many uses of a value take little more memory than one") {
  constexpr Index steps = 64;
  constexpr std::size_t whole = steps * 1024 * sizeof(float);
  const auto recurrence = [](auto term) {
    return [term](weft::Graph& graph, Value x) {
      Value state = stop_gradient(slice(x, 0));
      for (Index step = 0; step < steps; ++step) state = tanh(term(graph, x, state, step));
      return state;
    };
  };
  using Term = Value (*)(weft::Graph&, Value, Value, Index);
  const auto terms = std::to_array<Term>({
      [](weft::Graph&, Value x, Value state, Index step) { return state + slice(x, step); },
      [](weft::Graph&, Value x, Value state, Index step) {
        return state + slice(transpose(x), range(), step);
      },
      [](weft::Graph& graph, Value x, Value state, Index step) {
        return state + gather(x, graph.constant(weft::Tensor(step)));
      },
      [](weft::Graph&, Value x, Value state, Index step) { return state + slice(x * 2, step); },
      [](weft::Graph&, Value x, Value state, Index step) {
        return state + mean(slice(x, range(0, step + 1)), axis<0>);
      },
      [](weft::Graph&, Value x, Value state, Index step) {
        return state + slice(slice(x, range(step, {})), 0);
      },
      [](weft::Graph&, Value x, Value state, Index) { return matmul(matmul(x, state), x); },
      [](weft::Graph&, Value x, Value state, Index) { return matmul(matmul(x * 2, state), x * 2); },
      [](weft::Graph&, Value x, Value state, Index) { return matmul(matmul(state, transpose(x)), x); },
  });
  for (const Term term : terms) {
    CAPTURE(std::ranges::find(terms, term) - terms.begin());
    CHECK(backward_bytes({steps, 1024}, recurrence(term)) < 12 * whole);
    const auto after_exp = [&](weft::Graph& graph, Value x) { return recurrence(term)(graph, exp(x)); };
    CHECK(backward_bytes({steps, 1024}, after_exp) < 16 * whole);
  }
}

TEST_CASE("the gradient of a join of many parts is linear in size, and gives each its share") {
  constexpr int count = 500;
  weft::Graph graph;
  const Value x = graph.variable("x", DType::float64, {weft::dynamic});
  std::vector<Value> parts;
  Numbers weights;
  Numbers expected(3);
  for (int part = 0; part < count; ++part) {
    parts.push_back(slice(x, range(0, 1 + part % 3)) * 2);
    for (int i = 0; i <= part % 3; ++i)
      expected[static_cast<std::size_t>(i)] += 2 * weights.emplace_back(part + i);
  }
  const Value slope =
      weft::gradients(graph, {concat(axis<0>, parts)}, {x}, {graph.constant(weft::Tensor(weights))})[0];
  std::size_t edges = 0;
  for (int node = 0; node < graph.size(); ++node) edges += graph.node(node).inputs.size();
  CHECK(edges < 40 * count);
  check_values(make_session(graph).run({{x, Numbers(3)}}, {slope})[0], {3}, expected);
}

TEST_CASE("a run that throws stores none of its updates") {
  const weft::SessionOptions options =
      GENERATE(weft::SessionOptions{}, no_passes, weft::SessionOptions{.check_nan = true});
  weft::Graph graph;
  const auto small = shared_tensor(Numbers{1, 2});
  const auto large = shared_tensor(Numbers(10'000, 1));
  const Value a = graph.parameter("a", small);
  const Value b = graph.parameter("b", large);
  const Value index = graph.variable("index", DType::int64, {});
  const Value picked =
      sqrt(gather(softmax(cumsum(b, axis<0>)) + 1, index) * (1 - 2 * weft::cast<double>(index)));
  auto session = make_session(graph, options);
  const auto run = [&](Index at) { session.run({{index, at}}, {picked}, {{a, a * 2}, {b, b + 1}}); };
  CHECK_THROWS_AS(run(-1), weft::ValueError);
  if (options.check_nan) CHECK_THROWS_WITH(run(1), ContainsSubstring("made a NaN"));
  check_values(*small, {2}, {1, 2});
  check_values(*large, {10'000}, Numbers(10'000, 1));
  run(0);
  check_values(*small, {2}, {2, 4});
  check_values(*large, {10'000}, Numbers(10'000, 2));
}

TEST_CASE("errors inside a composite name the function that was called") {
  using Catch::Matchers::StartsWith;
  weft::Graph graph;
  const Value logits = graph.variable("logits", DType::float32, {weft::dynamic, 3});
  const Value labels = graph.variable("labels", DType::int32, {weft::dynamic});
  const auto names_function = ContainsSubstring("sparse_softmax_cross_entropy");
  const auto names_op = ContainsSubstring("PickLabel");
  CHECK_THROWS_WITH(sparse_softmax_cross_entropy_with_logits(logits, logits), names_function && !names_op);
  CHECK_THROWS_AS(sparse_softmax_cross_entropy_with_logits(logits, logits), weft::TypeError);
  CHECK_THROWS_WITH(softmax(logits, axis<2>), StartsWith("softmax: "));
  const Value loss = sparse_softmax_cross_entropy_with_logits(logits, labels);
  const weft::Tensor two_rows(DType::float32, {2, 3});
  auto session = make_session(graph);
  CHECK_THROWS_WITH(session.run({{logits, two_rows}, {labels, std::vector{0}}}, {loss}),
                    names_function && !names_op);
  CHECK_THROWS_WITH(session.run({{logits, two_rows}, {labels, std::vector{0, 3}}}, {loss}),
                    names_function && !names_op);
}
