#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <random>
#include <type_traits>

#include <weft/cpu/simd/simd.hpp>

namespace simd = weft::detail::simd;

inline constexpr std::size_t sample_count = 512;

/// The edges of every type's range as T sees them, then seeded values of every magnitude.
template <class T>
std::array<T, sample_count> samples() {
  using Limits = std::numeric_limits<T>;
  std::array<T, sample_count> values{
      T{0}, T{1}, Limits::lowest(), (Limits::max)(), (Limits::min)(), static_cast<T>(-1)};
  std::size_t count = 6;
  std::mt19937_64 random(1);
  if constexpr (std::is_floating_point_v<T>) {
    for (const T value : {Limits::quiet_NaN(), Limits::infinity(), Limits::denorm_min(), T{0}}) {
      values[count++] = value;
      values[count++] = -value;
    }
    for (const int power : {-1, 0, 1, 7, 8, 15, 16, 22, 23, 24, 31, 32, 51, 52, 53, 63, 64}) {
      const T edge = std::ldexp(T{1}, power);
      for (const T value :
           {edge, std::nextafter(edge, T{0}), std::nextafter(edge, 2 * edge), edge + T{0.5}, edge - T{0.5}}) {
        values[count++] = value;
        values[count++] = -value;
      }
    }
    while (count < sample_count) {
      const T value = static_cast<T>(static_cast<std::int64_t>(random()));
      values[count++] = std::ldexp(value, 2 - static_cast<int>(random() % 68));
    }
  } else if constexpr (std::is_same_v<T, bool>) {
    while (count < sample_count) values[count++] = random() % 2 != 0;
  } else {
    values[count++] = static_cast<T>(0x4000004000000001);  // Rounds wrongly to float by way of double.
    for (const int power : {7, 8, 15, 16, 24, 31, 32, 53, 63}) {
      for (const std::uint64_t step : {0u, 1u, 2u})
        values[count++] = static_cast<T>((std::uint64_t{1} << power) - 1 + step);
    }
    while (count < sample_count) {
      const auto value = static_cast<std::int64_t>(random());
      values[count++] = static_cast<T>(value >> random() % 64);
    }
  }
  return values;
}

/// Equal, with zeros told apart and all NaNs alike.
template <class T>
bool same(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<simd::Bits<T>>(a) == std::bit_cast<simd::Bits<T>>(b) ||
           (std::isnan(a) && std::isnan(b));
  } else {
    return a == b;
  }
}

template <class... T>
struct Types {};
