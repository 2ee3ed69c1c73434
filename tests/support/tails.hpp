#pragma once

#include <cmath>
#include <vector>

#include "support/arrays.hpp"

namespace support {

using Exact = std::vector<long double>;

/// Checks each element within `tolerance` of its own size, however small that is. Zeros and infinities must
/// be met.
inline void check_digits(const Numbers& actual, const Exact& expected, double tolerance) {
  REQUIRE(actual.size() == expected.size());
  for (std::size_t i = 0; i < actual.size(); ++i) {
    CAPTURE(i, actual[i], expected[i], actual[i] - expected[i]);
    REQUIRE(
        (actual[i] == expected[i] || (std::isfinite(expected[i]) && std::abs(actual[i] - expected[i]) <=
                                                                        tolerance * std::abs(expected[i]))));
  }
}

}  // namespace support
