#include <bit>

#include "support/arrays.hpp"

// Built with optimisation, where a compiler would contract products on its own.

using namespace support;
using weft::axis;
using weft::input;
using weft::keepdims;

TEST_CASE("an element's bits do not depend on its position") {
  const std::vector<float> xs(37, 0.7310586F);
  const auto x = input<"x">(xs);
  const auto result = weft::eval(tanh(x * x + x) * 1.7F - exp(x) / 3.0F);
  CHECK(std::ranges::count(result, result(0)) == 37);
}

TEST_CASE("an element's bits do not depend on rare arguments in the same turn") {
  auto xs = random_array<float>({999}, 4, -20, 20);
  const std::array rare{-0.0F, 1e-42F, -95.0F, 88.5F, 3e5F, -1e30F, inf, -inf, std::nanf("")};
  for (std::size_t i = 0; i < xs.size(); i += 43) xs(i) = rare[i % rare.size()];
  const auto check = [&](auto function) {
    const auto together = weft::eval(function(input(xs)));
    for (std::size_t i = 0; i < xs.size(); ++i) {
      const std::vector<float> one{xs(i)};
      const float alone = weft::eval(function(input(one)))(0);
      CAPTURE(xs(i), alone, together(i));
      REQUIRE((std::isnan(alone) ? std::isnan(together(i))
                                 : std::bit_cast<int>(alone) == std::bit_cast<int>(together(i))));
    }
  };
  check([](auto x) { return exp(x); });
  check([](auto x) { return tanh(x); });
  check([](auto x) { return sin(x); });
  check([](auto x) { return cos(x); });
}

TEST_CASE("rows that are normalised beyond the cache equal those that are normalised alone") {
  constexpr weft::Index rows = 1600, columns = 4100;
  const auto xs = random_array<float>({rows, columns}, 5);
  const auto centred = [](const auto& array) {
    const auto x = input<"x">(array);
    return weft::eval(x - weft::mean(x, axis<-1>, keepdims));
  };
  const auto all = centred(weft::view(xs.data(), {rows, columns}));
  for (const weft::Index row : {0, 1, 801, 1599}) {
    const auto alone = centred(weft::view(xs.data() + row * columns, {1, columns}));
    double mean = 0;
    for (weft::Index column = 0; column < columns; ++column) mean += double{xs(row, column)} / columns;
    CHECK(std::abs(alone(0, 7) - (xs(row, 7) - mean)) < 1e-6);
    CHECK(std::ranges::equal(alone, std::span(all.data() + row * columns, columns)));
  }
}

TEST_CASE("a value that two passes compute has the same bits in both") {
  const auto xs = random_array<float>({5, 37}, 1, 0.9e10, 1.1e10);
  const auto scaled = input<"x">(xs) * 0.3F;
  const auto weights = exp(scaled - weft::max(scaled, axis<-1>, keepdims));
  check_values(sum(weights / sum(weights, axis<-1>, keepdims), axis<-1>), {5}, Numbers(5, 1), 1e-6);
  check_values(scaled - scaled, {5, 37}, Numbers(185, 0));
}

TEST_CASE("dividing by a scalar gives the bits of division") {
  auto xs = random_array<float>({4000}, 2, -1000, 1000);
  std::ranges::copy(std::array{0.0F, -0.0F, inf, -inf, 3e38F, 255.0F}, xs.begin());
  for (const float divisor : {255.0F, 3.0F, 0.1F, -7.0F, 0.0F, inf, 1e-40F, 2e38F, 1.9999999F}) {
    const auto quotients = weft::eval(input(xs) / divisor);
    const auto same_bits = [&](float quotient, float x) {
      return std::isnan(x / divisor) ? std::isnan(quotient)
                                     : std::bit_cast<int>(quotient) == std::bit_cast<int>(x / divisor);
    };
    CHECK(std::ranges::equal(quotients, xs, same_bits));
  }
}

TEST_CASE("long float sums lose nothing to rounding") {
  constexpr weft::Index count = 1 << 25;
  const std::vector<float> ones(2 * count, 1);
  const auto along = [&](const weft::Shape& shape, int reduced) {
    return sum(input(weft::view(ones.data(), shape)), weft::axes(reduced));
  };
  check_values(along({count}, 0), {}, {count});
  check_values(along({count, 2}, 0), {2}, {count, count});
  check_values(along({2, count}, 1), {2}, {count, count});
  check_values(sum(input(weft::view(ones.data(), weft::Shape{2, count, 2}, {1, 0, 1})), weft::axes(1)),
               {2, 2}, Numbers(4, count));
  check_values(weft::mean(weft::view(ones.data(), {count, 2}), axis<0>), {2}, {1, 1});
  const std::vector<float> tenths(count, 0.1F);
  check_values(along({0}, 0), {}, {0});
  check_values(weft::sum(tenths), {}, {count * double{0.1F}}, 4e-6);
}

#ifdef _OPENMP
TEST_CASE("any number of threads gives the same bits") {
  const int usual = omp_get_max_threads();
  for (const weft::Shape& shape :
       {weft::Shape{1, 3000, 700}, weft::Shape{2, 3, 400000}, weft::Shape{300000, 2, 3}}) {
    const auto xs = random_array<float>(shape, 3);
    for (const weft::Dims& reduced :
         {weft::Dims{0}, weft::Dims{1}, weft::Dims{2}, weft::Dims{0, 2}, weft::Dims{0, 1, 2}}) {
      const auto formula = sum(weft::softmax(xs) * xs, weft::axes(reduced));
      omp_set_num_threads(1);
      const weft::Tensor alone = computed(formula);
      for (const int threads : {2, 7}) {
        omp_set_num_threads(threads);
        CHECK(computed(formula) == alone);
      }
    }
  }
  omp_set_num_threads(usual);
}

TEST_CASE("sums over points and over pairs of them have the same bits on any number of threads") {
  const int usual = omp_get_max_threads();
  const xt::xtensor<float, 2> points = random_array<float>({1500, 3}, 1);
  const auto p = weft::input<"p", weft::dynamic, 3>(points);
  const auto apart = expand_dims(p, weft::axis<0>) - expand_dims(p, weft::axis<1>);
  const auto slope = weft::grad<"p">(sum(rsqrt(sum(apart * apart, weft::axis<2>) + 1)));
  omp_set_num_threads(1);
  const weft::Tensor alone = computed(slope);
  for (const int threads : {2, 7}) {
    omp_set_num_threads(threads);
    CHECK(computed(slope) == alone);
  }
  omp_set_num_threads(usual);
}
#endif
