// Finds the four rates of a predator-prey model from noisy counts, by Gauss-Newton steps through the
// integrator.

#include <array>
#include <cmath>
#include <cstdio>

#include <weft/eval.hpp>

#include "predator_prey.hpp"

constexpr auto step = [](auto state, auto... rates) { return predator_prey_step(state, rates...); };

/// Integrates up to the next count, and compares.
constexpr auto to_next_count = [](auto state, auto counted, auto... rates) {
  const auto [prey, predators] = weft::iterate(step, 50, state, rates...);
  return std::tuple{std::tuple{prey, predators}, weft::stack(weft::axis<0>, prey, predators) - counted};
};

constexpr auto residuals = weft::fuse([](auto rates, auto counts) {
  const auto [births, predation, deaths, growth] = weft::unstack<4>(rates, weft::axis<0>);
  const auto [end, errors] =
      weft::scan(to_next_count, std::tuple{10, 5}, counts, births, predation, deaths, growth);
  return ravel(errors);
});

int main() {
  constexpr std::array<double, 4> truth{1.1, 0.4, 0.4, 0.1};
  xt::xtensor<double, 2> counts = xt::zeros<double>({30, 2});
  const auto noise = 0.02 * weft::random_normal<double>(1, {60});
  counts = weft::eval(weft::reshape(residuals(truth, counts) + noise, {30, 2}));

  std::array<double, 4> rates{1, 0.35, 0.45, 0.12};
  for (int round = 0; round < 10; ++round) {
    const auto [errors, slopes] = weft::eval(weft::value_and_jacobian<0>(residuals)(rates, counts));
    std::printf("round %d  error %.4f  rates %.4f %.4f %.4f %.4f\n", round, weft::eval(weft::norm(errors))(),
                rates[0], rates[1], rates[2], rates[3]);
    rates -= weft::lstsq(slopes, errors);
  }
  return weft::eval(weft::all(weft::abs(weft::subtract(rates, truth)) < 0.005))() ? 0 : 1;
}
