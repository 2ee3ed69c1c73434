#include "support/random_formula.hpp"
#include "support/sessions.hpp"

using namespace support;
using weft::axis;
using weft::DType;
using weft::keepdims;
using weft::Value;

namespace {

/// Runs a function of graph values with the passes on and off, which must agree.
template <class Function, class... Arrays>
weft::Tensor run_both_ways(double tolerance, Function function, const Arrays&... arrays) {
  weft::Graph graph;
  std::vector<weft::Feed> feeds;
  const auto fed = [&]<class A>(const A& array) {
    const Value value =
        graph.variable("x" + std::to_string(feeds.size()), weft::dtype_of<typename A::value_type>);
    feeds.emplace_back(value, array);
    return value;
  };
  const Value y = std::apply(function, std::tuple{fed(arrays)...});
  weft::Tensor plain = make_session(graph, no_passes).run(feeds, {y})[0];
  check_values(make_session(graph).run(feeds, {y})[0], plain.shape(), numbers(plain), tolerance);
  return plain;
}

/// The same, beside the expression.
template <class Function, class... Arrays>
void check_like_expression(Function function, const Arrays&... arrays) {
  const weft::Tensor expected = computed(function(weft::input(arrays)...));
  check_values(run_both_ways(1e-5, function, arrays...), expected.shape(), numbers(expected), 1e-5);
}

}  // namespace

TEST_CASE("seeded graphs and their gradients agree with a scalar reference") {
  for (std::uint64_t seed = 0; seed < 120; ++seed) {
    CAPTURE(seed);
    weft::Graph graph;
    const Value a = graph.variable("a", DType::float64);
    const Value b = graph.variable("b", DType::float64);
    const Value c = graph.variable("c", DType::float64);
    const Value y = random_formula(seed, a, b, c);
    const auto slopes = weft::gradients(graph, {y}, {a, b, c});
    const RandomInputs inputs(seed);
    auto session = make_session(graph, seed % 3 == 0 ? no_passes : weft::SessionOptions{});
    const auto& results = session.run({{a, inputs.arrays[0]}, {b, inputs.arrays[1]}, {c, inputs.arrays[2]}},
                                      {y, slopes[0], slopes[1], slopes[2]});
    inputs.check(seed, {results[0], results[1], results[2], results[3]});
  }
}

TEST_CASE("a graph's gradients match the fused ones") {
  const auto x = random_array({37, 6}, 1);
  const auto w = random_array({5, 6}, 2);
  const std::vector<int> labels(37, 2);
  const auto loss = [](auto data, auto weight, auto wanted) {
    const auto [left, right] = weft::split<2>(layer_norm(data), axis<1>);
    return mean(sparse_softmax_cross_entropy_with_logits(
        fully_connected(gelu(concat(axis<1>, right, cumsum(left, axis<0>))), weight), wanted));
  };
  weft::Graph graph;
  const Value data = graph.variable("x", DType::float64);
  const Value weight = graph.variable("w", DType::float64);
  const auto slopes =
      weft::gradients(graph, {loss(data, weight, graph.constant(weft::Tensor(labels)))}, {data, weight});
  const auto [by_x, by_w] =
      weft::eval(weft::grad<"x", "w">(loss(weft::input<"x">(x), weft::input<"w">(w), weft::input(labels))));
  auto session = make_session(graph);
  const auto& results = session.run({{data, x}, {weight, w}}, {slopes[0], slopes[1]});
  check_values(results[0], {37, 6}, values(by_x), 1e-12);
  check_values(results[1], {5, 6}, values(by_w), 1e-12);
}

TEST_CASE("work after a heavy op runs on each part of its result") {
  const auto layer = [](auto x, auto w, auto bias) {
    const auto hidden = relu(matmul(x, w) + bias);
    return softmax(matmul(hidden * 0.01F, transpose(w)) + x);
  };
  for (const weft::Index rows : {1, 7, 301}) {
    check_like_expression(layer, random_array<float>({rows, 45}, 1), random_array<float>({45, 130}, 2),
                          random_array<float>({130}, 3));
  }
}

TEST_CASE("a session keeps to the numerics of expressions") {
  const auto total = [](Value x) { return sum(x); };
  check_values(run_both_ways(0, total, std::vector<std::uint8_t>(1000, 1)), {}, {1000});
  check_values(run_both_ways(0, total, std::vector<int>(3, 2147483647)), {}, {6442450941});
  check_values(run_both_ways(0, total, std::vector<float>(1 << 25, 1)), {}, {1 << 25});
  check_values(run_both_ways(
                   0, [](Value x) { return variance(x); }, std::vector<float>{1e4, 10001, 10002}),
               {}, {2.0 / 3}, 1e-6);
  check_values(run_both_ways(
                   0, [](Value x) { return max(relu(x)); }, std::vector<float>{1, not_a_number, 2}),
               {}, {not_a_number});
  check_values(run_both_ways(
                   0, [](Value a, Value b) { return a / b; }, std::vector{-7, 1}, std::vector{2, 0}),
               {2}, {-3, 0});
  check_values(run_both_ways(
                   1e-6, [](Value x) { return sum(softmax(x * 0.3), axis<-1>); },
                   random_array<float>({2, 50}, 1, 1e10, 1.1e10)),
               {2}, {1, 1}, 1e-6);
  check_like_expression(
      [](auto pixels) { return any(weft::cast<float>(pixels) / 255 > 0.99, axis<1>, keepdims); },
      random_array<std::uint8_t>({9, 70}, 1, 0, 256));
}

TEST_CASE("narrow integers wrap in a session as they do in expressions") {
  const auto wrapping = [](auto x) {
    return weft::cast<std::uint16_t>(max((x * x + 100) / 3, axis<0>)) + weft::cast<std::uint16_t>(argmin(x));
  };
  check_like_expression(wrapping, random_array<std::int8_t>({3, 50}, 1, -128, 127));
  check_like_expression(wrapping, random_array<std::uint32_t>({3, 50}, 1, 0, 4e9));
}
