// An element that no result uses adds nothing to a gradient, on either side of a loop or a vmap.

#include "support/arrays.hpp"

using namespace support;
using weft::input;

namespace {

constexpr auto root = [](auto x) { return sqrt(x); };
constexpr auto positive_part = [](auto x) { return where(x > 0, x, 0); };

}  // namespace

TEST_CASE("a mask on a result reaches into the body") {
  const auto x = input<"x">(Numbers{-1, 4});
  check_values(weft::grad<"x">(where(x > 0, weft::vmap(root)(x), x)), {2}, {1, 0.25});
  check_values(weft::grad<"x">(where(x > 0, weft::iterate(root, 2, x * x * x), x)), {2},
               {1, 0.75 / std::sqrt(2.0)}, 1e-12);
  constexpr auto rooted = [](auto total, auto item) { return std::tuple{total + item, sqrt(item)}; };
  const auto [total, roots] = weft::scan(rooted, 0, x);
  check_values(weft::grad<"x">(slice(roots, 1)), {2}, {0, 0.25});
}

TEST_CASE("a mask in the body reaches what it reads, and earlier turns") {
  const auto x = input<"x">(Numbers{-1, 16});
  check_values(weft::grad<"x">(weft::vmap(positive_part)(sqrt(x))), {2}, {0, 0.125});
  check_values(weft::grad<"x">(weft::iterate(positive_part, 2, sqrt(x))), {2}, {0, 0.125});
  constexpr auto add_positive = [](auto total, auto term) { return total + positive_part(term); };
  check_values(weft::grad<"x">(weft::iterate(add_positive, 2, 0, sqrt(x))), {2}, {0, 0.25});
  constexpr auto mended_root = [](auto y) { return sqrt(where(y == y, y, 1)); };
  check_values(weft::grad<"x">(weft::iterate(mended_root, 2, x)), {2}, {0, 1. / 32});
}

TEST_CASE("a last state that nothing reads adds nothing") {
  constexpr auto step = [](auto state) {
    const auto [a, b] = state;
    return std::tuple{a + b, sqrt(a - 1)};
  };
  const auto x = input<"x">(1.0);
  const auto [a, b] = weft::iterate(step, 1, std::tuple{x, x});
  check_values(weft::grad<"x">(a), {}, {2});
}

TEST_CASE("an infinite slope stays in its item's block of a Jacobian") {
  const auto x = input<"x">(xt::xtensor<double, 2>{{0, 1}, {4, 16}});
  const auto slopes = weft::jacobian<"x">(weft::vmap([](auto row) { return sum(sqrt(row)); })(x));
  check_values(slice(slopes, 1), {2, 2}, {0, 0, 0.25, 0.125});
}
