// while_loop, and functions with a derivative of their own.

#include "support/arrays.hpp"

using namespace support;
using weft::input;

namespace {

constexpr auto is_rough = [](auto x, auto a) { return abs(x * x - a) > 1e-13; };
constexpr auto heron = [](auto x, auto a) { return (x + a / x) / 2; };
constexpr auto root = weft::fuse([](auto a) { return weft::while_loop(is_rough, heron, 100, 1.0, a); });

constexpr auto opaque_root = [](auto a) {
  return prevent_gradient(root(a), "the solver is not differentiated");
};
constexpr auto implicit_root =
    weft::with_gradient(opaque_root, [](auto g, auto y, auto /*a*/) { return g / (2 * y); });

}  // namespace

TEST_CASE("while_loop stops when its condition fails, or at its bound") {
  constexpr auto is_small = [](auto x) { return x < 100; };
  constexpr auto twice = [](auto x) { return x * 2; };
  const auto doubled = [&](weft::Index bound, double start) {
    return values(weft::while_loop(is_small, twice, bound, start));
  };
  CHECK(doubled(weft::Index{1} << 50, 3) == Numbers{192});
  CHECK(doubled(2, 3) == Numbers{12});
  CHECK(doubled(2, 500) == Numbers{500});
}

TEST_CASE("while_loop takes no step once its condition has failed") {
  constexpr auto is_inside = [](auto at, auto /*links*/) { return at < 3; };
  constexpr auto follow = [](auto at, auto links) { return gather(links, at); };
  check_values(weft::while_loop(is_inside, follow, 10, 0, std::vector{2, 7, 1}), {}, {7});
}

TEST_CASE("each element, and each item of a vmap, stops by itself") {
  const auto a = input<"a">(Numbers{4, 0.25, 100});
  check_values(root(a), {3}, {2, 0.5, 10}, 1e-12);
  check_values(weft::vmap(weft::grad(root))(a), {3}, {0.25, 1, 0.05}, 1e-10);
  CHECK(weft::check_gradient<"a">(weft::jvp<"a">(root(a), 1)));
}

TEST_CASE("a condition with fewer axes than the state stops whole rows") {
  constexpr auto is_light = [](auto x) { return sum(x, weft::axis<1>) < 20; };
  constexpr auto twice = [](auto x) { return x * 2; };
  const xt::xtensor<double, 2> rows{{1, 1}, {100, 100}};
  check_values(weft::while_loop(is_light, twice, 10, rows), {2, 2}, {16, 16, 100, 100});
  const auto x = input<"x">(xt::xarray<double>{{1, 1, 1}, {4, 4, 4}});
  check_values(weft::grad<"x">(weft::while_loop(is_light, twice, 10, x)), {2, 3}, {8, 8, 8, 2, 2, 2});
}

TEST_CASE("a given gradient serves every mode and order") {
  const auto a = input<"a">(Numbers{4, 16});
  check_values(weft::grad<"a">(implicit_root(a)), {2}, {0.25, 0.125}, 1e-12);
  check_values(weft::hessian<"a">(sum(weft::vmap(implicit_root)(a))), {2, 2}, {-1. / 32, 0, 0, -1. / 256},
               1e-12);
  CHECK(weft::check_gradient<"a">(weft::jvp<"a">(implicit_root(a), 1)));
}

TEST_CASE("a given gradient may be of several results and arguments, and check_gradient finds a wrong one") {
  constexpr auto both = [](auto a, auto b, auto /*unused*/) { return std::tuple{a * b, a + b}; };
  constexpr auto right = weft::with_gradient(both, [](auto g, auto /*y*/, auto a, auto b, auto /*unused*/) {
    const auto [of_product, of_sum] = g;
    return std::tuple{of_product * b + of_sum, of_product * a + of_sum, weft::no_gradient};
  });
  const auto a = input<"a">(Numbers{1, 2});
  const auto [product, total] = right(a, input<"b">(3.0), 0);
  CHECK(weft::check_gradient<"a", "b">(product * total));
  constexpr auto wrong =
      weft::with_gradient([](auto x) { return x * x; }, [](auto g, auto /*y*/, auto x) { return g * x; });
  CHECK_FALSE(weft::check_gradient<"a">(wrong(a)));
}
