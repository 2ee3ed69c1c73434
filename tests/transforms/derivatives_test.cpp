#include "support/arrays.hpp"

using namespace support;
using weft::axis;
using weft::input;

namespace {

/// A user's op, with only a gradient rule.
struct Cube : weft::ElementwiseOp {
  static constexpr std::string_view name = "Cube";
  static auto compute(auto x) { return x * x * x; }
  static constexpr auto gradient(auto g, auto /*y*/, auto x) { return g * 3 * x * x; }
};

constexpr auto polar = weft::fuse(
    [](auto radius, auto angle) { return weft::stack(axis<0>, radius * cos(angle), radius * sin(angle)); });

/// Whether a Jacobian's plan has the join that it needs only if the mode is left to run time.
template <class Node>
bool chooses_at_run_time(const weft::Expression<Node>& /*formula*/) {
  return std::ranges::any_of(weft::detail::plan_of<Node>.steps, [](const weft::detail::Step& step) {
    return step.kind == weft::detail::Kind::array && step.op->name == "Concat";
  });
}

}  // namespace

TEST_CASE("jvp is the derivative along the tangents, which broadcast") {
  const auto x = input<"x">(Numbers{1, 2, 3});
  const auto w = input<"w">(2.0);
  check_values(weft::jvp<"x">(x * sum(x), Numbers{1, 0, 0}), {3}, {7, 2, 3});
  const auto [value, slope] = weft::eval(weft::value_and_jvp<"x", "w">(weft::apply<Cube>(x) * w, 1, 10));
  check_values(value, {3}, {2, 16, 54});
  check_values(slope, {3}, {16, 104, 324});
  CHECK_THROWS_WITH(weft::eval(weft::jvp<"x">(x * x, Numbers{1, 2})),
                    ContainsSubstring("(2,) does not broadcast to (3,)"));
}

TEST_CASE("a Jacobian has the result's axes and then the input's, whichever mode its shapes pick") {
  const auto jacobian = [](const xt::xarray<double>& matrix, const xt::xarray<double>& vector) {
    return computed(weft::jacobian<"v">(matmul(input(matrix), square(input<"v">(vector)))));
  };
  check_values(jacobian({{1, 2}, {3, 4}, {5, 6}}, {1, 10}), {3, 2}, {2, 40, 6, 80, 10, 120});
  check_values(jacobian({{1, 2, 3}, {4, 5, 6}}, {1, 10, 100}), {2, 3}, {2, 40, 600, 8, 100, 1200});
  check_values(jacobian({1, 2}, {{1, 10}, {100, 1000}}), {2, 2, 2}, {2, 0, 400, 0, 0, 20, 0, 4000});
  check_values(jacobian(xt::zeros<double>({0, 2}), {1, 10}), {0, 2}, {});
}

TEST_CASE("static extents pick a Jacobian's mode at compile time") {
  const Numbers times{0, 1, 2};
  const auto fit = [&](auto p) { return slice(p, weft::at<0>) * exp(slice(p, weft::at<1>) * times); };
  const auto known = weft::jacobian<"p">(fit(input<"p">(std::array{2.0, 0.0})));
  const auto unknown = weft::jacobian<"p">(fit(input<"p">(Numbers{2, 0})));
  CHECK_FALSE(chooses_at_run_time(known));
  CHECK(chooses_at_run_time(unknown));
  check_values(known, {3, 2}, {1, 0, 1, 2, 1, 4});
  check_values(unknown, {3, 2}, {1, 0, 1, 2, 1, 4});
}

TEST_CASE("an infinite slope stays in its own element of a Jacobian") {
  const Numbers two{0, 4};
  check_values(weft::jacobian<"x">(sqrt(input<"x", 2>(two))), {2, 2}, {inf, 0, 0, 0.25});
  const Numbers three{0, 4, 1};
  check_values(weft::jacobian<"x">(slice(sqrt(input<"x", 3>(three)), weft::static_range<0, 2>)), {2, 3},
               {inf, 0, 0, 0, 0.25, 0});
}

TEST_CASE("a Hessian, and its product with a vector, match closed forms") {
  const auto x = input<"x">(Numbers{1, 2});
  const auto f = sum(weft::apply<Cube>(x)) * sum(x);
  const auto [value, gradient, hessian] = weft::eval(weft::value_grad_and_hessian<"x">(f));
  check_values(value, {}, {27});
  check_values(gradient, {2}, {18, 45});
  check_values(hessian, {2, 2}, {24, 15, 15, 60});
  check_values(weft::hvp<"x">(f, Numbers{1, -1}), {2}, {9, -45});
  CHECK(weft::check_gradient<"x">(weft::hessian<"x">(f)));
}

TEST_CASE("derivatives of a fused function go by position, and compose") {
  const auto [by_radius, by_angle] = weft::eval(weft::jacobian<0, 1>(polar)(2.0, 0.0));
  check_values(by_radius, {2}, {1, 0});
  check_values(by_angle, {2}, {0, 2});
  check_values(weft::jvp<1>(polar)(2.0, 0.0, 3.0), {2}, {0, 6});
  check_values(weft::jacobian<1>(weft::hessian<1>(polar))(2.0, 0.0), {2}, {0, -2});
  const auto [xx, xy, yx, yy] =
      weft::eval(weft::hessian<0, 1>([](auto x, auto y) { return x * x * y; })(3.0, 5.0));
  CHECK(Numbers{xx(), xy(), yx(), yy()} == Numbers{10, 6, 6, 0});
}

TEST_CASE("a derivative inside a fused function is by its own argument alone") {
  constexpr auto outer =
      weft::fuse([](auto x) { return x * weft::grad<0>([](auto a, auto b) { return a * b; })(x, x); });
  const auto [value, slope] = weft::eval(weft::value_and_grad<"x">(outer(input<"x">(3.0))));
  CHECK(value() == 9);
  CHECK(slope() == 6);
}

TEST_CASE("a Jacobian has its input's element type") {
  const auto x = input<"x">(std::array{1.0F, 2.0F});
  const auto jacobian = weft::jacobian<"x">(square(weft::cast<double>(x)));
  static_assert(std::is_same_v<decltype(jacobian)::value_type, float>);
  check_values(jacobian, {2, 2}, {2, 0, 0, 4});
}
