#include "support/arrays.hpp"

using namespace support;
using weft::input;
using weft::detail::is_worth_guessing;
using weft::detail::Shared;
using weft::detail::Sharing;

namespace {

/// A step of Runge and Kutta's, on numbers or on expressions.
constexpr auto step(auto slope, auto x, auto y) {
  const double h = 0.1;
  const auto [x1, y1] = slope(x, y);
  const auto [x2, y2] = slope(x + h / 2 * x1, y + h / 2 * y1);
  const auto [x3, y3] = slope(x + h / 2 * x2, y + h / 2 * y2);
  const auto [x4, y4] = slope(x + h * x3, y + h * y3);
  return x + h / 6 * (x1 + 2 * x2 + 2 * x3 + x4) + y4;
}

const xt::xtensor<double, 1> xs = random_array({100}, 1);
const xt::xtensor<double, 1> ys = random_array({100}, 2);

Numbers one_by_one(auto formula) {
  Numbers results;
  for (std::size_t i = 0; i < xs.size(); ++i) results.push_back(formula(xs(i), ys(i)));
  return results;
}

template <Sharing Guess, class Node>
bool is_right(const weft::Expression<Node>& formula) {
  return Shared<Node, Guess>{formula.node}.is_right();
}

}  // namespace

TEST_CASE("an integrator written with plain auto is as small as its fused form") {
  constexpr auto formula = [](auto x, auto y) {
    return step([](auto u, auto v) { return std::pair{1.1 * u - 0.4 * u * v, 0.1 * u * v - 0.3 * v}; }, x, y);
  };
  const auto plain = formula(input<"x">(xs), input<"y">(ys));
  using Node = std::remove_const_t<decltype(plain.node)>;
  STATIC_CHECK(is_worth_guessing<Node, Sharing::sums>());
  CHECK(is_right<Sharing::sums>(plain));
  const auto fused = weft::fuse(formula)(xs, ys);
  CHECK(weft::detail::plan_of<Shared<Node, Sharing::sums>>.instructions.size() <
        2 * weft::detail::plan_of<decltype(fused.node)>.instructions.size());
  check_close(values(plain), one_by_one(formula), 1e-13);
}

TEST_CASE("parts of one type that hold different numbers stay apart, also when the numbers change") {
  for (const double coupling : {0.5, -2.0, 0.5}) {
    const auto formula = [&](auto x, auto y) {
      return step([&](auto u, auto v) { return std::pair{0.3 * u + 0.5 * v, 0.3 * u + coupling * v}; }, x, y);
    };
    const auto plain = formula(input<"x">(xs), input<"y">(ys));
    CHECK(is_right<Sharing::sums>(plain) == (coupling == 0.5));
    check_close(values(plain), one_by_one(formula), 1e-13);
  }
}

TEST_CASE("a reused part is merged under a gradient, and among several results") {
  const auto x = input<"x">(xs);
  const auto bump = exp(-0.5 * x * x);
  const auto slope = weft::grad<"x">(bump * bump + bump * ys + bump);
  STATIC_CHECK(is_worth_guessing<std::remove_const_t<decltype(slope.node)>, Sharing::any_part>());
  check_close(values(slope), one_by_one([](double u, double v) {
                return -u * std::exp(-u * u / 2) * (2 * std::exp(-u * u / 2) + v + 1);
              }),
              1e-13);

  const auto waves = [](auto u, auto v) { return sin(1.0 * u) + sin(2.0 * u) + sin(3.0 * u) + v; };
  check_close(values(waves(x, input(ys))), one_by_one(waves), 1e-13);

  const auto [c, s, t] =
      weft::fuse([](auto u, auto k) { return std::tuple{cos(k * u), sin(k * u), tanh(k * u)}; })(x, 2);
  CHECK(is_right<Sharing::sums>(c * s + t));
  check_close(values(c * s + t), one_by_one([](double u, double) {
                return std::cos(2 * u) * std::sin(2 * u) + std::tanh(2 * u);
              }),
              1e-13);
}

TEST_CASE("a guess never takes two arrays for one") {
  const auto part = [](auto a) { return exp(a * a + a); };
  const auto formula = [&](auto a, auto b) { return part(a) * part(b) * part(a) * part(b); };
  const auto unnamed = formula(input(xs), input(ys));
  CHECK_FALSE(is_right<Sharing::sums>(unnamed));
  check_close(values(unnamed),
              one_by_one([](double a, double b) { return std::exp(2 * (a * a + a + b * b + b)); }), 1e-12);
}
