#include "support/tails.hpp"

// tests/session/tails_test.cpp covers more ops and ranges, since a Graph compiles faster.

using namespace support;
using weft::axis;
using weft::grad;
using weft::input;
using Floats = std::vector<float>;

TEST_CASE("an element that the result does not use adds nothing to a gradient") {
  const Floats ones{1, 1};
  const auto ratios = input<"x">(ones) / Floats{0, 2};
  check_values(grad<"x">(sum(slice(ratios, weft::range(1, {})))), {2}, {0, 0.5});
  check_values(grad<"x">(sum(gather(ratios, std::vector{1, 1})) + (weft::min)(ratios)), {2}, {0, 1.5});
}

TEST_CASE("an impossible state in log space adds nothing to a gradient") {
  const xt::xtensor<float, 2> logs{{-inf, -inf}, {0, 1}};
  check_values(grad<"w">(logsumexp(logsumexp(logs + input<"w">(0.5F), axis<1>))), {}, {1}, 1e-6);
}

TEST_CASE("a dominant term leaves the others their digits") {
  const Floats logits{0, -20};
  const long double rest = std::log1p(std::exp(-20.L));
  const auto [value, slopes] = eval(weft::value_and_grad<"x">(slice(log_softmax(input<"x">(logits)), 0)));
  check_digits(values(value), {-rest}, 1e-6);
  check_digits(values(slopes), {rest, -rest}, 1e-6);
}

TEST_CASE("a confident mistake keeps its loss and its gradient") {
  const Floats logits{-40, 20};
  const auto losses = binary_cross_entropy(reshape(sigmoid(input<"z">(logits)), {2}), Floats{1, 0});
  const auto [value, slopes] = eval(weft::value_and_grad<"z">(losses));
  check_values(value, {2}, {40, 20}, 1e-6);
  check_values(slopes, {2}, {-1, 1}, 1e-6);
}

TEST_CASE("a constant is normalised to 0") {
  check_values(weft::layer_norm(Floats(100, 54321.9F)), {100}, Numbers(100, 0));
}

TEST_CASE("a product overflows only if its result does") {
  Floats factors(1000, 2);
  for (std::size_t i = 1; i < factors.size(); i += 2) factors[i] = 0.5;
  check_values(weft::prod(factors), {}, {1});
  factors = {1e-30F, 1e-30F, 2};
  check_digits(values(grad<"x">(prod(input<"x">(factors)))), {2e-30L, 2e-30L, 0}, 1e-6);
}

TEST_CASE("labels may be a column of bools, and errors name the function that was called") {
  const xt::xtensor<float, 2> logits{{0, -20}, {0, 1}};
  const xt::xtensor<bool, 2> labels{{false}, {true}};
  check_digits(values(weft::sparse_softmax_cross_entropy_with_logits(logits, labels)),
               {std::log1p(std::exp(-20.L)), std::log1p(std::exp(-1.L))}, 1e-6);
  CHECK_THROWS_WITH(eval(weft::bias_add(logits, Floats(3))),
                    Catch::Matchers::StartsWith("bias_add: shape (3,)"));
}

TEST_CASE("an assignment that throws stores none of its results") {
  Floats doubled{1, 2};
  Floats picked{7};
  CHECK_THROWS_AS(weft::assign(std::tie(doubled, picked), input(doubled) * 2,
                               gather(input(doubled) / sum(input(doubled)), std::vector{2})),
                  weft::ValueError);
  CHECK(doubled == Floats{1, 2});
  CHECK(picked == Floats{7});
}
