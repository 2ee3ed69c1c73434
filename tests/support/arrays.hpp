#pragma once

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <vector>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <weft/core/random.hpp>
#include <weft/eval.hpp>

namespace support {

using Catch::Matchers::ContainsSubstring;
using Numbers = std::vector<double>;

inline constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();
inline constexpr float inf = std::numeric_limits<float>::infinity();

/// Seeded, uniform in [low, high).
template <class T = double>
xt::xarray<T> random_array(const weft::Shape& shape, std::uint64_t seed, double low = -2, double high = 2) {
  auto array = xt::xarray<T>::from_shape(std::vector<std::size_t>(shape.begin(), shape.end()));
  weft::Random random(seed);
  for (T& element : array.storage()) element = static_cast<T>(random.uniform(low, high));
  return array;
}

/// A tensor's elements in row-major order.
Numbers numbers(const weft::Tensor& tensor);

/// The elements of an array, or of an expression's result.
template <class Source>
weft::Tensor computed(const Source& source) {
  if constexpr (weft::detail::AnyExpression<Source>) {
    weft::Tensor result;
    weft::assign(result, source);
    return result;
  } else {
    return weft::Tensor(source);
  }
}

template <class Source>
Numbers values(const Source& source) {
  return numbers(computed(source));
}

/// Checks each element within `tolerance`, relative to the larger of 1 and the expected value. NaN matches
/// NaN.
void check_close(const Numbers& actual, const Numbers& expected, double tolerance);

template <class Source>
void check_values(const Source& source, const weft::Shape& shape, const Numbers& expected,
                  double tolerance = 0) {
  const weft::Tensor result = computed(source);
  CHECK(result.shape() == shape);
  check_close(numbers(result), expected, tolerance);
}

/// How many times this process has called `operator new`.
std::size_t allocation_count();

/// And for how many bytes in all.
std::size_t allocated_bytes();

}  // namespace support
