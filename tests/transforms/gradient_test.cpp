#include "support/arrays.hpp"

using namespace support;
using weft::axis;
using weft::grad;
using weft::input;

namespace {

template <class Node>
int step_count(const weft::Expression<Node>& /*formula*/) {
  return weft::detail::plan_of<Node>.steps.size();
}

struct WrongSlope : weft::ElementwiseOp {
  static constexpr std::string_view name = "WrongSlope";
  static auto compute(auto x) { return x + x; }
  static constexpr auto gradient(auto g, auto /*y*/, auto /*x*/) { return g * 3; }
};

}  // namespace

TEST_CASE("cotangents are reduced before they are added") {
  const auto x = input<"x">(Numbers{1, 2, 3});
  const auto w = input<"w">(0.5);
  const auto [loss, dx, dw] = weft::eval(weft::value_and_grad<"x", "w">(sum(x * w) + sum(w * w)));
  CHECK(loss() == 3.25);
  CHECK(dw() == 7);
  check_values(dx, {3}, {0.5, 0.5, 0.5});
}

TEST_CASE("the seed is ones unless the caller gives one") {
  const auto x = input<"x">(Numbers{1, 2});
  check_values(grad<"x">(x * x), {2}, {2, 4});
  check_values(grad<"x">(x * x, 10), {2}, {20, 40});
  check_values(grad<"x">(x * x, Numbers{1, -1}), {2}, {2, -4});
  CHECK_THROWS_WITH(weft::eval(grad<"x">(sum(x), Numbers{1, -1})),
                    "Seed: shape (2,) does not fit the result's, ()");
}

TEST_CASE("an elementwise formula and its gradients are one pass with no temporary") {
  const std::vector<float> as(1 << 21, 1);
  const std::vector<float> bs(1 << 21, 2);
  const auto formula = weft::value_and_grad<"a", "b">(tanh(input<"a">(as)) * input<"b">(bs));
  CHECK(step_count(formula) == 1);
  const std::size_t before = weft::detail::thread_arena().capacity();
  const auto [value, da, db] = weft::eval(formula);
  CHECK(weft::detail::thread_arena().capacity() <= before + (1 << 19));
  CHECK(value(5) == 2 * db(5));
}

TEST_CASE("a regression's gradient needs no memory that grows with the points") {
  const xt::xtensor<float, 2> points = xt::ones<float>({1 << 20, 8});
  const std::vector<float> labels(1 << 20, 1);
  const auto score = sum(points * input<"w">(std::vector<float>(8, 0)), axis<-1>) + input<"b">(0.0F);
  const auto loss = mean(softplus(score) - labels * score) + 0.1F * square(input<"b">(0.0F));
  const std::size_t before = weft::detail::thread_arena().capacity();
  const auto [value, db] = weft::eval(weft::value_and_grad<"b">(loss));
  const auto w = input<"w">(std::vector<float>(8, 0));
  const auto margin = sum(points * w, axis<-1>);
  const auto dw = weft::eval(grad<"w">(mean(softplus(margin) - labels * margin) + sum(w * w)));
  CHECK(weft::detail::thread_arena().capacity() <= before + (1 << 19));
  check_values(db, {}, {-0.5}, 1e-6);
  check_values(dw, {8}, Numbers(8, -0.5), 1e-6);
}

TEST_CASE("max and min share the gradient among ties, and prod copes with zeros") {
  const xt::xtensor<double, 2> xs{{3, 1, 3}, {0, 2, 0}, {4, 0, 5}};
  const auto x = input<"x">(xs);
  check_values(grad<"x">(weft::max(x, axis<1>)), {3, 3}, {0.5, 0, 0.5, 0, 1, 0, 0, 0, 1});
  check_values(grad<"x">(weft::min(x) * 3), {3, 3}, {0, 0, 0, 1, 0, 1, 0, 1, 0});
  check_values(grad<"x">(prod(x, axis<1>)), {3, 3}, {3, 9, 3, 0, 0, 0, 0, 20, 0});
  CHECK(weft::check_gradient<"x">(grad<"x">(prod(x, axis<1>))));
}

TEST_CASE("gradients stop, are refused, and cross types") {
  const auto x = input<"x">(Numbers{1, 2});
  check_values(grad<"x">(stop_gradient(x) * x), {2}, {1, 2});
  check_values(grad<"x">(weft::cast<double>(x > 1)), {2}, {0, 0});
  check_values(grad<"x">(square(weft::cast<float>(x))), {2}, {2, 4});
  const auto guarded = prevent_gradient(x, "labels are not learned");
  check_values(guarded, {2}, {1, 2});
  check_values(grad<"w">(guarded * input<"w">(3.0)), {}, {3});
  CHECK_THROWS_WITH(weft::eval(grad<"x">(guarded)), "PreventGradient: labels are not learned");
}

TEST_CASE("check_gradient finds a wrong rule") {
  const auto check = weft::check_gradient<"x">(weft::apply<WrongSlope>(input<"x">(Numbers{1, 2})));
  CHECK_FALSE(check);
  CHECK(check.input == "x");
  CHECK(std::abs(check.analytic / check.numeric - 1.5) < 1e-6);
}
