#include <algorithm>
#include <numbers>

#ifdef _OPENMP
#include <omp.h>
#endif

#include "support/sessions.hpp"

using namespace support;
using weft::Index;

namespace {

constexpr Index draws = 1 << 20;

/// Pearson's statistic for equally likely bins, in standard deviations from its mean.
double unevenness(const Numbers& fractions, std::size_t bins) {
  Numbers counts(bins);
  for (const double fraction : fractions)
    ++counts.at(static_cast<std::size_t>(fraction * static_cast<double>(bins)));
  const double expected = static_cast<double>(fractions.size()) / static_cast<double>(bins);
  double statistic = 0;
  for (const double count : counts) statistic += (count - expected) * (count - expected) / expected;
  return std::abs(statistic - static_cast<double>(bins - 1)) / std::sqrt(2.0 * static_cast<double>(bins - 1));
}

/// Each two fractions as the cell of a 32x32 grid that they name.
Numbers cells(const Numbers& a, const Numbers& b, std::size_t lag) {
  Numbers joined;
  for (std::size_t i = 0; i + lag < a.size(); i += lag + 1)
    joined.push_back((std::floor(a[i] * 32) + b[i + lag]) / 32);
  return joined;
}

/// `draw(key)` gives fractions, which must be even, and independent of their neighbours and of the next
/// key's.
void check_independent_and_even(auto draw) {
  const Numbers first = draw(0);
  CHECK(unevenness(first, 1024) < 4);
  for (const std::size_t lag : {1U, 16U}) CHECK(unevenness(cells(first, first, lag), 1024) < 4);
  CHECK(unevenness(cells(first, draw(1), 0), 1024) < 4);
}

template <class T>
void check_distributions() {
  check_independent_and_even([](int key) { return values(weft::random_uniform<T>(key, draws)); });
  check_independent_and_even([](int key) {
    Numbers fractions = values(weft::random_normal<T>(key, draws));
    for (double& each : fractions) each = std::erfc(-each / std::numbers::sqrt2) / 2;
    return fractions;
  });
  // Beyond 4 lie 6.334e-5 of all: 1063 of these, give or take 33.
  const auto far = weft::eval(sum(abs(weft::random_normal<T>(2, 16 * draws)) > 4))();
  CHECK(std::abs(far - 1063) < 130);
}

}  // namespace

TEST_CASE("random bits are Threefry's, and uniform numbers are JAX's") {
  const auto hashed = [](std::uint64_t key, std::uint64_t counter) {
    return static_cast<std::uint64_t>(weft::eval(weft::fold_in(key, counter))());
  };
  // The known answers that the generator's authors publish.
  CHECK(hashed(0, 0) == 0x6B20015999BA4EFEU);
  CHECK(hashed(~std::uint64_t{0}, ~std::uint64_t{0}) == 0x1CB996FCBB002BE7U);
  CHECK(hashed(0x13198A2E03707344U, 0x243F6A8885A308D3U) == 0xC4923A9C483DF7A0U);
  // From jax.random.uniform, of jax.random.key(42) and of jax.random.fold_in on that.
  check_values(weft::random_uniform(42, 3), {3}, {0x1.f47048p-2, 0x1.5c0e6p-1, 0x1.3b87fp-1});
  check_values(weft::random_uniform<double>(weft::fold_in(42, 7), 3), {3},
               {0x1.eb07fae5039f8p-3, 0x1.d28a67992c822p-1, 0x1.4225c90d3e61p-3});
}

TEST_CASE("random arrays have their distributions") {
  check_distributions<float>();
  check_distributions<double>();
  check_independent_and_even([](int key) {
    Numbers fractions = values(weft::random_integers(key, draws, -1000, 2072));
    for (double& each : fractions) each = (each + 1000.5) / 3072;
    return fractions;
  });
  const auto wide =
      weft::eval(weft::random_integers(3, draws, std::numeric_limits<Index>::min(), Index{1} << 62));
  CHECK(std::abs(weft::eval(mean(weft::input(wide) < 0))() - 2.0 / 3) < 0.002);
  const auto words = weft::random_integers<std::uint64_t>(3, draws, 0, ~std::uint64_t{0});
  CHECK(std::abs(weft::eval(mean(words))() / 0x1p63 - 1) < 0.003);
  const auto rates =
      weft::eval(mean(weft::random_bernoulli(4, {draws, 4}, Numbers{0, 0.001, 0.5, 1}), weft::axis<0>));
  CHECK((rates(0) == 0 && std::abs(rates(1) - 0.001) < 1.3e-4 && std::abs(rates(2) - 0.5) < 0.002 &&
         rates(3) == 1));

  CHECK_THROWS_WITH(weft::random_integers(1, 4, 3, 3), ContainsSubstring("[3, 3) is empty"));
  CHECK_THROWS_WITH(weft::random_integers<std::uint8_t>(1, 4, 0, 257), ContainsSubstring("does not fit"));
  CHECK_THROWS_WITH(weft::random_bernoulli(1, 4, 1.5), ContainsSubstring("not in [0, 1]"));
}

TEST_CASE("a random array has the same bits for any count of threads, any shape, and in a Session") {
  constexpr Index count = 300'007;
  const Numbers expected = values(weft::random_normal(9, count));
  CHECK(values(weft::random_normal(9, {5, 7})) == Numbers(expected.begin(), expected.begin() + 35));
  weft::Graph graph;
  const weft::Value key = graph.variable("key", weft::DType::int64, {});
  const weft::Value drawn = weft::random_normal(key, count);
  CHECK(numbers(weft::Session(graph).run({{key, 9}}, {drawn})[0]) == expected);
#ifdef _OPENMP
  const int usual = omp_get_max_threads();
  for (const int threads : {1, 2, 7}) {
    omp_set_num_threads(threads);
    CHECK(values(weft::random_normal(9, count)) == expected);
  }
  omp_set_num_threads(usual);
#endif
}

TEST_CASE("a Monte Carlo price and its delta agree with Black and Scholes") {
  const auto end = weft::input<"spot">(100.0) * exp(-0.02 + 0.2 * weft::random_normal<double>(5, draws));
  const auto [price, delta] = weft::eval(weft::value_and_grad<"spot">(mean(maximum(end - 100, 0))));
  const double in_the_money = std::erfc(-0.1 / std::numbers::sqrt2) / 2;
  CHECK(std::abs(price() - 100 * (2 * in_the_money - 1)) < 0.05);
  CHECK(std::abs(delta() - in_the_money) < 0.0025);
}
