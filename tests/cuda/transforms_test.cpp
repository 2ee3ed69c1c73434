#include "cuda/support.hpp"

namespace {

using namespace support;
using weft::axis;
using weft::input;
using weft::Value;

constexpr auto layer = [](auto x, auto weight, auto index) {
  const auto joined = weft::concat(axis<0>, tanh(matmul(weight, x)), cumsum(x, axis<0>));
  return softmax(joined) * gather(x, index);
};
constexpr auto recur = [](auto state, auto item, auto weight) {
  const auto next = tanh(matmul(weight, state) + item);
  return std::tuple{next, sum(next)};
};
constexpr auto is_rough = [](auto x, auto a) { return abs(x * x - a) > 1e-12; };
constexpr auto heron = [](auto x, auto a) { return (x + a / x) / 2; };

}  // namespace

TEST_CASE("a vmap of a derivative is one kernel on the device") {
  const xt::xtensor<double, 1> xs = random_array({100}, 1);
  const auto slopes = [](const auto& x) {
    return weft::vmap(weft::grad([](auto v) { return sin(v) * v; }))(x);
  };
  check_formula(1e-13, slopes, xs);
  CHECK(cuda::kernels_of(slopes(cuda::Array(xs))).launches == 1);
}

TEST_CASE("an expression's loop and its gradient run on the device") {
  const xt::xtensor<double, 2> items = random_array({7, 3}, 1);
  const xt::xtensor<double, 2> weight = random_array({3, 3}, 2);
  check_formula(
      1e-12,
      [](const auto& sequence, const auto& w) {
        return weft::grad<"w">(
            weft::get<1>(weft::scan(recur, weft::zeros<double>({3}), sequence, input<"w">(w))));
      },
      items, weight);
}

TEST_CASE("a Session on the device agrees with the CPU on maps, Jacobians and loops") {
  weft::Graph graph;
  Fetches fetches;
  const Value rows = random_parameter(graph, {5, 3});
  const Value weight = random_parameter(graph, {3, 3});
  const Value squares = random_parameter(graph, {4}, 1, 50);
  const Value indices = graph.constant(weft::Tensor(std::vector{2, 0, 1, 1, 2}));
  fetches.add_with_gradients(graph, weft::vmap<weft::shared<1>>(layer)(rows, weight, indices), {rows, weight},
                             "vmap");
  const auto [last, sums] = weft::scan<weft::Tape::square_root>(recur, slice(rows, 0), rows, weight);
  fetches.add_with_gradients(graph, sums, {rows, weight}, "scan");
  fetches.add(weft::jacobian(graph, last, weight), "a Jacobian");
  fetches.add_with_gradients(graph, weft::while_loop(is_rough, heron, 30, 1, squares), {squares},
                             "while_loop");
  fetches.check(graph, 1e-10);
}

TEST_CASE("an index out of range in a loop on the device stores nothing") {
  constexpr auto walk = [](auto total, auto index, auto table) {
    return std::tuple{total, gather(table, index)};
  };
  const xt::xtensor<double, 1> table{5, 6};
  cuda::Array<double, 1> out(table);
  const cuda::Array<int, 1> indices(xt::xtensor<int, 1>{1, 2});
  CHECK_THROWS_WITH(weft::assign(out, weft::get<1>(weft::scan(walk, 0, indices, cuda::Array(table)))),
                    ContainsSubstring("out of range"));
  CHECK(out.to_host() == table);
}
