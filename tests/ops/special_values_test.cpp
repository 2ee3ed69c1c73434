#include "support/arrays.hpp"

using namespace support;
using weft::input;
using Floats = std::vector<float>;

TEST_CASE("NaN passes through comparisons of size") {
  const auto a = input(Floats{not_a_number, 1, not_a_number});
  const auto b = input(Floats{1, not_a_number, not_a_number});
  check_values(maximum(a, b), {3}, {not_a_number, not_a_number, not_a_number});
  check_values(minimum(a, b), {3}, {not_a_number, not_a_number, not_a_number});
  check_values(relu(a), {3}, {not_a_number, 1, not_a_number});
  check_values(clip(a, 2, 3), {3}, {not_a_number, 2, not_a_number});
  check_values(isnan(a), {3}, {1, 0, 1});
  check_values(a != a, {3}, {1, 0, 1});
  check_values((a < b) || (a >= b) || (a == b), {3}, {0, 0, 0});
}

TEST_CASE("functions hold at the ends of their range") {
  CHECK(values(sigmoid(input(Floats{-100})))[0] < 1e-43);
  check_values(exp(input(Floats{88.5F, -inf, 89})), {3}, {std::exp(88.5), 0, inf}, 3e-7);
  check_values(weft::softmax(Floats{-2139, -2407, -2205}), {3}, {1, 0, 0}, 1e-7);
  check_values(weft::pow(Floats{0, 1, -2, -3}, Floats{0, not_a_number, 3, 2}), {4}, {1, 1, -8, 9});
  check_values(weft::pow(Floats{-inf, 1e20F, -1e-30F, not_a_number}, 3), {4}, {-inf, inf, 0, not_a_number});
  check_values(weft::atan2(Floats{0}, 0), {1}, {0});
  check_values(weft::round(Floats{0.5F, 1.5F, -2.5F}), {3}, {0, 2, -2});
  check_values(weft::div_no_nan(Floats{1, inf, not_a_number, 6}, Floats{0, 0, -0.0F, 3}), {4}, {0, 0, 0, 2});
  check_values(weft::binary_cross_entropy(Floats{0, 1, 0}, Floats{1, 1, 0}), {3}, {100, 0, 0});
}

TEST_CASE("a branch not taken gives no NaN") {
  const Floats xs{-1, -4};
  const auto x = input<"x">(xs);
  const auto guarded = where(x > 0, sqrt(x), x);
  check_values(weft::grad<"x">(sum(guarded)), {2}, {1, 1});
  check_values(weft::grad<"x">(weft::grad<"x">(guarded * x)), {2}, {2, 2});
  const auto root = sqrt(x);
  check_values(weft::grad<"x">(where(x > 0, root, 0) + where(x > 1, root * root, x)), {2}, {1, 1});
  check_values(weft::grad<"x">(where(sum(x) > 0, mean(transpose(root)), sum(x))), {2}, {1, 1});
}

TEST_CASE("gradients hold at the edges") {
  const auto zero = input<"x">(Floats{0});
  check_values(weft::grad<"x">(pow(zero, 2)), {1}, {0});
  check_values(weft::grad<"x">(weft::grad<"x">(pow(zero, 2))), {1}, {2});
  check_values(weft::grad<"x">(weft::grad<"x">(pow(zero, 1) + pow(zero, 0))), {1}, {0});
  check_values(weft::grad<"x">(sigmoid(input<"x">(Floats{-200, 200}))), {2}, {0, 0});
  check_values(weft::grad<"x">(maximum(zero, 0)), {1}, {0.5});
}

TEST_CASE("both gradients of div_no_nan are 0 where the divisor is, summed to each operand's shape") {
  const xt::xtensor<float, 2> as{{1}, {2}};
  const auto [da, db] =
      weft::eval(weft::grad<"a", "b">(div_no_nan(input<"a">(as), input<"b">(Floats{0, 2, 4}))));
  check_values(da, {2, 1}, {0.75, 0.75});
  check_values(db, {3}, {0, -0.75, -0.1875});
}

TEST_CASE("a remainder of zero has its sign, and the slope counts whole divisors") {
  const auto rests = weft::eval(weft::remainder(Floats{-4, 4}, Floats{2, -2}));
  CHECK((!std::signbit(rests(0)) && std::signbit(rests(1))));
  CHECK(std::signbit(weft::eval(weft::fmod(Floats{-0.0F}, 2))(0)));
  check_values(weft::grad<"b">(weft::remainder(1, input<"b">(Floats{0.1F}))), {1}, {-9});
}
