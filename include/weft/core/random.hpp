#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

#include <weft/core/standard.hpp>

namespace weft {

/// A SplitMix64 generator. Its whole state is one number, and its results do not depend on the standard
/// library.
class Random {
 public:
  using result_type = std::uint64_t;

  explicit constexpr Random(std::uint64_t state = 0) : state_(state) {}

  /// `Random(state())` goes on exactly where this one is.
  constexpr std::uint64_t state() const { return state_; }

  static constexpr result_type(min)() { return 0; }
  static constexpr result_type(max)() { return ~result_type{0}; }

  constexpr result_type operator()() {
    std::uint64_t bits = state_ += 0x9E3779B97F4A7C15U;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBU;
    return bits ^ (bits >> 31);
  }

  /// In [low, high).
  constexpr double uniform(double low = 0, double high = 1) {
    return low + (high - low) * (static_cast<double>((*this)() >> 11) * 0x1p-53);
  }

  /// In [0, bound).
  constexpr std::int64_t below(std::int64_t bound) {
    return static_cast<std::int64_t>((*this)() % static_cast<std::uint64_t>(bound));
  }

  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

 private:
  std::uint64_t state_;
};

}  // namespace weft
