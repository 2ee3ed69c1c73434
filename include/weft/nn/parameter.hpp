#pragma once

#include <cmath>
#include <functional>
#include <memory>
#include <string>

#include <weft/core/random.hpp>
#include <weft/core/tensor.hpp>

// A model's parameters, and the ways to draw their first values.
namespace weft {

/// A tensor that a model learns, or a statistic that it keeps.
struct Parameter {
  std::string name{};
  std::shared_ptr<Tensor> value = std::make_shared<Tensor>();
  /// Undefined until a training step, and always for a statistic.
  std::shared_ptr<Tensor> gradient = std::make_shared<Tensor>();
  Device device{};  ///< Where an optimizer moves it.
};

/// How many inputs and outputs one weight lies among.
struct Fans {
  double in = 1;
  double out = 1;
};

/// Draws a parameter's first values, one element at a time.
struct Initializer {
  std::function<double(Random&, Fans)> draw{};
  std::string name{};  ///< Shown in pictures, unless empty.
};

namespace init {

WEFT_SHARED inline Initializer zeros() {
  return {[](Random&, Fans) { return 0.0; }, "zeros"};
}

WEFT_SHARED inline Initializer ones() {
  return {[](Random&, Fans) { return 1.0; }, "ones"};
}

WEFT_SHARED inline Initializer uniform(double low, double high) {
  return {[=](Random& random, Fans) { return random.uniform(low, high); }};
}

WEFT_SHARED inline Initializer normal(double deviation) {
  return {[=](Random& random, Fans) { return deviation * random.normal(); }};
}

/// Glorot and Bengio's: keeps the variance level, forwards and backwards, through layers that are nearly
/// linear.
WEFT_SHARED inline Initializer xavier_uniform() {
  return {
      [](Random& random, Fans fans) { return random.uniform(-1, 1) * std::sqrt(6 / (fans.in + fans.out)); }};
}

/// He's: keeps the variance level through relu.
WEFT_SHARED inline Initializer he_normal() {
  return {[](Random& random, Fans fans) { return random.normal() * std::sqrt(2 / fans.in); }};
}

}  // namespace init
}  // namespace weft
