#pragma once

#include <tuple>
#include <utility>

/// One Runge-Kutta step of 0.01 for the Lotka-Volterra equations, on any kind of number.
template <class Number>
constexpr std::tuple<Number, Number> predator_prey_step(const std::tuple<Number, Number>& state,
                                                        const Number& births, const Number& predation,
                                                        const Number& deaths, const Number& growth) {
  constexpr double h = 0.01;
  const auto slopes = [&](const Number& prey, const Number& predators) {
    return std::pair<Number, Number>{births * prey - predation * prey * predators,
                                     growth * prey * predators - deaths * predators};
  };
  const auto& [x, y] = state;
  const auto [x1, y1] = slopes(x, y);
  const auto [x2, y2] = slopes(x + h / 2 * x1, y + h / 2 * y1);
  const auto [x3, y3] = slopes(x + h / 2 * x2, y + h / 2 * y2);
  const auto [x4, y4] = slopes(x + h * x3, y + h * y3);
  return {x + h / 6 * (x1 + 2 * x2 + 2 * x3 + x4), y + h / 6 * (y1 + 2 * y2 + 2 * y3 + y4)};
}
