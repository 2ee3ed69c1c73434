#include "support/arrays.hpp"

using namespace support;
using weft::axis;
using weft::input;

namespace {

constexpr auto grow = [](auto x, auto rate) { return x * rate; };
constexpr auto rotate = weft::fuse([](auto state, auto angle) {
  const auto [x, y] = state;
  return std::tuple{x * cos(angle) - y * sin(angle), x * sin(angle) + y * cos(angle)};
});
constexpr auto filter = [](auto level, auto sample, auto decay) {
  const auto next = level * decay + sample;
  return std::tuple{next, next * next};
};

template <class Node>
int loop_count(const weft::Expression<Node>& /*formula*/) {
  return static_cast<int>(std::ranges::count_if(
      weft::detail::plan_of<weft::detail::Shared<Node, weft::detail::Sharing::calls>>.steps,
      [](const auto& step) { return step.kind == weft::detail::Kind::array && step.op->name == "RunLoop"; }));
}

}  // namespace

TEST_CASE("iterate takes any number of steps, and so do its derivatives") {
  for (const int steps : {0, 1, 5}) {
    const auto end = weft::iterate(grow, steps, input<"x">(Numbers{1, 3}), input<"r">(2.0));
    const double power = std::pow(2, steps);
    check_values(end, {2}, {power, 3 * power});
    const auto [by_x, by_rate] = weft::eval(weft::grad<"x", "r">(end));
    check_values(by_x, {2}, {power, power});
    check_values(by_rate, {}, {4 * steps * power / 2});
    check_values(weft::hessian<"r">(sum(end)), {}, {4 * steps * (steps - 1) * power / 4});
  }
  CHECK_THROWS_WITH(weft::iterate(grow, -1, 1.0, 2.0), ContainsSubstring("-1, is negative"));
}

TEST_CASE("a state may be a tuple, whose parts share one run of the loop") {
  const auto [x, y] = weft::iterate(rotate, 100, std::tuple{1.0, 0.0}, input<"a">(0.01));
  const auto both = weft::value_and_grad<"a">(x * x - y * y);
  const auto [value, slope] = weft::eval(both);
  check_close({value(), slope()}, {std::cos(2), -200 * std::sin(2)}, 1e-12);
  CHECK(loop_count(both) == 2);
}

TEST_CASE("forward mode runs a loop once, for its value and all directions") {
  constexpr auto power = [](auto rates) { return sum(weft::iterate(grow, 3, 1, rates)); };
  const auto both = weft::value_and_jacobian(power)(std::array{2.0, 3.0});
  const auto [value, slopes] = weft::eval(both);
  check_values(value, {}, {35});
  check_values(slopes, {2}, {12, 27});
  CHECK(loop_count(both) == 1);
}

TEST_CASE("a state takes the axes that a step gives it, but keeps its extents") {
  const Numbers rates{2, 3};
  check_values(weft::iterate(grow, 2, 1, rates), {2}, {4, 9});
  check_values(weft::iterate(grow, 0, 1, rates), {2}, {1, 1});
  CHECK_THROWS_WITH(weft::eval(weft::iterate(grow, 2, Numbers{1}, rates)),
                    ContainsSubstring("a state starts with shape (1,), but a step gives it shape (2,)"));
}

TEST_CASE("scan gives the last state and every output") {
  const auto samples = input<"s">(Numbers{1, 2, 3});
  const auto [last, outputs] = weft::scan(filter, input<"l">(0.0), samples, input<"d">(0.5));
  check_values(last, {}, {4.25});
  check_values(outputs, {3}, {1, 6.25, 18.0625});
  CHECK(weft::check_gradient<"l", "s", "d">(outputs));
}

TEST_CASE("a scan's state, sequence and output may each be a tuple, of any types") {
  constexpr auto step = [](auto state, auto item) {
    const auto [total, count] = state;
    const auto [value, wanted] = item;
    return std::tuple{std::tuple{total + value, count + weft::cast<int>(wanted)}, std::tuple{total, count}};
  };
  const xt::xtensor<bool, 1> wanted{true, false, true};
  const auto [state, outputs] =
      weft::scan(step, std::tuple{0.0, input(0)}, std::tuple{Numbers{1, 2, 3}, wanted});
  const auto [total, count, totals, counts] = weft::eval(state, outputs);
  CHECK(total() == 6);
  CHECK(count() == 2);
  check_values(totals, {3}, {0, 1, 3});
  check_values(counts, {3}, {0, 1, 1});
}

TEST_CASE("the square-root tape gives the same gradient in far less memory") {
  constexpr auto settle = [](auto x, auto a) { return x + (sin(x) * a - x) * 1e-3; };
  const Numbers start(1000, 0.5);
  const auto a = input<"a">(1.5);
  weft::release_scratch();
  const Numbers thrifty =
      values(weft::grad<"a">(weft::iterate<weft::Tape::square_root>(settle, 2001, start, a)));
  CHECK(weft::detail::thread_arena().capacity() < 2001 * 1000 * sizeof(double) / 8);
  check_close(thrifty, values(weft::grad<"a">(weft::iterate(settle, 2001, start, a))), 1e-12);
}

TEST_CASE("a loop and its gradient allocate nothing after the first call") {
  const Numbers samples(50, 1);
  const Numbers levels(40, 0);
  Numbers slopes(50);
  const auto run = [&] {
    weft::assign(slopes, weft::grad<"s">(weft::get<1>(weft::scan(filter, levels, input<"s">(samples), 0.5))));
  };
  run();
  const std::size_t before = allocation_count();
  run();
  CHECK(allocation_count() == before);
}

TEST_CASE("a loop that throws leaves its destination as it was") {
  constexpr auto walk = [](auto total, auto index, auto table) {
    return std::tuple{total, gather(table, index)};
  };
  Numbers out{0, 0};
  CHECK_THROWS_AS(weft::assign(out, weft::get<1>(weft::scan(walk, 0, std::vector{1, 2}, Numbers{5, 6}))),
                  weft::Error);
  CHECK(out == Numbers{0, 0});
}

TEST_CASE("a scan may write over its own sequence") {
  Numbers samples{1, 2, 3};
  weft::assign(samples, weft::get<1>(weft::scan(filter, 0, weft::flip(samples), 1)));
  CHECK(samples == Numbers{9, 25, 36});
}
