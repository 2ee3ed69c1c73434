#pragma once

#include <cstdint>

#include <weft/core/dims.hpp>
#include <weft/cpu/simd/target.hpp>

namespace weft::detail::inline WEFT_ISA {

inline constexpr Index cache_line = 64;

/// As `__builtin_prefetch` numbers them.
enum class Cache : int { first = 3, second = 2 };

/// The element need not exist.
template <Cache Level = Cache::first, class T>
WEFT_INLINE void prefetch(const T* base, Index offset) {
  const std::intptr_t address = reinterpret_cast<std::intptr_t>(base) + offset * Index{sizeof(T)};
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, static_cast<int>(Level));
}

}  // namespace weft::detail::inline WEFT_ISA
