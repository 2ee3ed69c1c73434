#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

#include <weft/core/standard.hpp>

// In terms of bits, since under -ffast-math compilers warn of the standard ones, or assume their answer.
namespace weft::detail {

inline constexpr float infinity = std::bit_cast<float>(0x7F800000U);

inline bool is_finite(const double& value) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  return (~bits >> 52 & 0x7FF) != 0;
}

}  // namespace weft::detail
