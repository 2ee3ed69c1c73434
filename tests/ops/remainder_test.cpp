#include <bit>

#include <weft/session/session.hpp>

#include "support/arrays.hpp"

using namespace support;
using weft::input;

namespace {

/// Equal to the bit, but for the payload of a NaN.
bool is_same(double a, double b) {
  return std::isnan(a) ? std::isnan(b) : std::bit_cast<std::uint64_t>(a) == std::bit_cast<std::uint64_t>(b);
}

template <class T>
void check_remainders() {
  std::vector<T> a;
  std::vector<T> b;
  weft::Random random(1);
  // Runs of quotients of one size, so that whole batches take each path, at and next to a multiple.
  for (int exponent = -3; exponent < 70; ++exponent) {
    for (int i = 0; i < 96; ++i) {
      b.push_back(static_cast<T>(random.uniform(-3, 3)));
      const T multiple = b.back() * static_cast<T>(std::round(std::ldexp(random.uniform(-1, 1), exponent)));
      a.push_back(i % 3 == 0 ? multiple : std::nextafter(multiple, static_cast<T>(i % 3 == 1 ? inf : -inf)));
    }
  }
  using Limits = std::numeric_limits<T>;
  const std::vector<T> special{
      0, -T{0}, 1, -6, 3, inf, -inf, not_a_number, Limits::max(), Limits::denorm_min()};
  for (const T left : special) {
    for (const T right : special) {
      a.insert(a.end(), 32, left);
      b.insert(b.end(), 32, right);
    }
  }
  const Numbers truncated = values(weft::fmod(a, b));
  const Numbers floored = values(weft::remainder(a, b));
  int wrong = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const T rest = std::fmod(a[i], b[i]);
    wrong += !is_same(truncated[i], rest);
    wrong += !is_same(floored[i], rest == 0                  ? std::copysign(T{0}, b[i])
                                  : (rest < 0) != (b[i] < 0) ? rest + b[i]
                                                             : rest);
  }
  CHECK(wrong == 0);
}

}  // namespace

TEST_CASE("remainders of floats are exact") {
  check_remainders<float>();
  check_remainders<double>();
}

TEST_CASE("remainders of integers take the sign of the divisor, or of the dividend") {
  const std::vector a{7, -7, 7, -7, -6, 5, std::numeric_limits<int>::lowest()};
  const std::vector b{3, 3, -3, -3, 3, 0, -1};
  check_values(weft::remainder(a, b), {7}, {1, 2, -2, -1, 0, 5, 0});
  check_values(weft::fmod(a, b), {7}, {1, -1, 1, -1, 0, 5, 0});
  check_values(weft::remainder(std::vector<std::uint8_t>{255, 3}, 7), {2}, {3, 3});
}

TEST_CASE("floor_divide goes by the true quotient, not the rounded one") {
  const Numbers a{1, -1, 6, -0.0, 0, -1, 1e308, -1e-300, 1, 0, inf, 0x1p53 - 1};
  const Numbers b{0.1, 0.1, -3, 2, -2, inf, inf, 1e300, 0, 0, 2, 2};
  const Numbers expected{9, -10, -2, -0.0, -0.0, -1, 0, -1, inf, not_a_number, not_a_number, 0x1p52 - 1};
  CHECK(std::ranges::equal(values(weft::floor_divide(a, b)), expected, is_same));

  constexpr int lowest = std::numeric_limits<int>::lowest();
  check_values(weft::floor_divide(std::vector{7, -7, -6, -5, lowest}, std::vector{-2, 2, 3, 0, -1}), {5},
               {-4, -4, -2, 0, lowest});
}

TEST_CASE("isclose holds infinities and NaN apart unless told") {
  const Numbers a{1, 1, inf, inf, 1, not_a_number};
  const Numbers b{1 + 1e-6, 1.001, inf, -inf, inf, not_a_number};
  check_values(weft::isclose(a, b), {6}, {1, 0, 1, 0, 0, 0});
  check_values(weft::isclose(a, b, 0.01, 0, true), {6}, {1, 1, 1, 0, 0, 1});
}

TEST_CASE("a remainder's slope by the divisor is minus the whole quotient") {
  const auto a = input<"a">(std::vector{7.5, -7.5});
  const auto b = input<"b">(std::vector{2.0, 2.0});
  check_values(weft::grad<"a">(remainder(a, b) + fmod(a, b)), {2}, {2, 2});
  check_values(weft::grad<"b">(remainder(a, b)), {2}, {-3, 4});
  check_values(weft::grad<"b">(fmod(a, b)), {2}, {-3, 3});
}

TEST_CASE("tan agrees with the standard library, and so does its slope") {
  const std::vector angles{0.0, 1e-300, -0.5, 1.5707963, 3.0, 1e5, -1e22};
  const Numbers found = values(weft::tan(angles));
  const Numbers slopes = values(weft::grad<"x">(tan(input<"x">(angles))));
  for (std::size_t i = 0; i < angles.size(); ++i) {
    CHECK(std::abs(found[i] - std::tan(angles[i])) <= 1e-15 * std::abs(found[i]));
    CHECK(std::abs(slopes[i] * std::pow(std::cos(angles[i]), 2) - 1) < 3e-15);
  }
}

TEST_CASE("round_to keeps the digits and the range of a 16-bit type") {
  const std::vector x{1 + 0x1p-11F, 1 + 0x3p-11F, 70000.0F, 0x1p-26F};
  check_values(weft::round_to(x, weft::DType::float16), {4}, {1, 1 + 0x1p-9, inf, 0});
  check_values(weft::round_to(x, weft::DType::bfloat16), {4}, {1, 1, 70144, 0x1p-26});
  check_values(weft::grad<"x">(round_to(input<"x">(x), weft::DType::bfloat16)), {4}, {1, 1, 1, 1});
  CHECK_THROWS_WITH(weft::round_to(x, weft::DType::int8), ContainsSubstring("float16 or bfloat16"));
}

TEST_CASE("a Session runs tan, remainders and round_to") {
  weft::Graph graph;
  const weft::Value x = graph.constant(weft::Tensor(std::vector{-7.5, 4.0}));
  const weft::Value whole = weft::cast<std::int16_t>(x);
  weft::Session session(graph);
  const auto& results =
      session.run({}, {tan(x), remainder(x, 2), fmod(whole, 3), round_to(x + 1e-4, weft::DType::float16)});
  check_values(results[0], {2}, {std::tan(-7.5), std::tan(4.0)}, 1e-15);
  check_values(results[1], {2}, {0.5, 0});
  check_values(results[2], {2}, {-1, 1});
  check_values(results[3], {2}, {-7.5, 4});
}
