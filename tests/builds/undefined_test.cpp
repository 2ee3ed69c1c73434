// GCC's -fsanitize=undefined narrows what a constant expression may do with pointers. Each formula here takes
// another way through the planning that is done at compile time.

#include <array>
#include <cmath>
#include <vector>

#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>

#include <weft/eval.hpp>

using Catch::Approx;
using weft::axis;

TEST_CASE("elementary functions and reused parts compile under the sanitizer") {
  const std::vector<float> xs(40, 0.5F);
  const auto once = tanh(weft::input<"x">(xs) * 2);
  const auto twice = once * once + once;
  const float t = std::tanh(1.0F);
  CHECK(weft::eval(twice * twice + twice)(39) == Approx((t * t + t) * (t * t + t + 1)));
}

TEST_CASE("short axes compile under the sanitizer") {
  const std::vector<std::array<float, 2>> points(9, {3, 4});
  const auto p = weft::input<"p">(points);
  CHECK(weft::eval(p / sum(p * p, axis<1>, weft::keepdims))(8, 1) == Approx(0.16));
  CHECK(weft::eval(weft::einsum<"ni,ni->n">(p, p))(8) == 25);
  CHECK(weft::eval(sum(sin(p) + cos(p), axis<1>))(8) ==
        Approx(std::sin(3) + std::cos(3) + std::sin(4) + std::cos(4)));
}

TEST_CASE("a small static formula compiles under the sanitizer") {
  const float m[2][2]{{1, 2}, {3, 4}};
  const std::array<float, 2> v{1, 1};
  CHECK(weft::eval(weft::grad<"v">(sum(matmul(m, weft::input<"v">(v)))))(1) == 6);
}
