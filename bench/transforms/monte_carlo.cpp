// A call under Heston's model, by 100 Euler steps. weft also gives the sensitivities to all eight parameters,
// and the plain loop only the price. Each draws its own normal numbers, so they agree only as estimates.

#include <weft/eval.hpp>

#include "topics.hpp"

namespace bench {
namespace {

constexpr int paths = 20'000;
constexpr int steps = 100;
constexpr double dt = 1.0 / steps;

struct Market {
  double spot = 100;
  double strike = 100;
  double rate = 0.03;
  double variance = 0.04;
  double reversion = 1.5;
  double level = 0.05;
  double volatility = 0.3;
  double correlation = -0.6;
};

constexpr auto step = [](auto state, auto noise, auto rate, auto reversion, auto level, auto volatility,
                         auto correlation) {
  const auto [log_spot, variance] = state;
  const auto [first, second] = weft::unstack<2>(noise, weft::axis<0>);
  const auto floored = relu(variance);
  const auto spread = sqrt(floored * dt);
  const auto mixed = correlation * first + sqrt(1 - correlation * correlation) * second;
  return std::tuple{std::tuple{log_spot + (rate - floored / 2) * dt + spread * first,
                               variance + reversion * (level - floored) * dt + volatility * spread * mixed},
                    std::tuple{}};
};

constexpr auto price = weft::fuse([](auto spot, auto strike, auto rate, auto variance, auto... dynamics) {
  const auto start = std::tuple{weft::full({paths}, log(spot)), weft::full({paths}, variance)};
  const auto [end, none] =
      weft::scan(step, start, weft::random_normal<double>(1, {steps, 2, paths}), rate, dynamics...);
  return exp(-rate) * mean(relu(exp(std::get<0>(end)) - strike));
});

double price_by_loop(const Market& market) {
  std::mt19937_64 random(1);
  std::normal_distribution<double> normal;
  const double unrelated = std::sqrt(1 - market.correlation * market.correlation);
  double total = 0;
  for (int path = 0; path < paths; ++path) {
    double log_spot = std::log(market.spot);
    double variance = market.variance;
    for (int turn = 0; turn < steps; ++turn) {
      const double first = normal(random);
      const double mixed = market.correlation * first + unrelated * normal(random);
      const double floored = std::max(variance, 0.0);
      const double spread = std::sqrt(floored * dt);
      log_spot += (market.rate - floored / 2) * dt + spread * first;
      variance += market.reversion * (market.level - floored) * dt + market.volatility * spread * mixed;
    }
    total += std::max(std::exp(log_spot) - market.strike, 0.0);
  }
  return std::exp(-market.rate) * total / paths;
}

}  // namespace

void monte_carlo() {
  const Market m;
  std::array<Real, 1> result{};
  const auto with_weft = [&] {
    const auto all = weft::eval(weft::value_and_grad<0, 1, 2, 3, 4, 5, 6, 7>(price)(
        m.spot, m.strike, m.rate, m.variance, m.reversion, m.level, m.volatility, m.correlation));
    result[0] = static_cast<Real>(std::get<0>(all)());
  };
  compare({"transforms", "heston 20000x100", {result}, 0.05},
          {{"weft", with_weft}, {"loop", [&] { result[0] = static_cast<Real>(price_by_loop(m)); }}});
}

}  // namespace bench
