#pragma once

#include <algorithm>
#include <vector>

#include "../harness.hpp"

// These cases compute in double, whatever `Real` is.
namespace bench {

void integrators();
void likelihoods();
void monte_carlo();

/// Where contenders leave their doubles, for the harness to compare.
struct Reported {
  std::vector<Real> numbers;

  explicit Reported(Index count) : numbers(static_cast<std::size_t>(count)) {}
  void take(const auto& doubles, Index first = 0) {
    std::copy_n(doubles.data(), doubles.size(), numbers.begin() + first);
  }
};

}  // namespace bench
