#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include <weft/cpu/simd/batch.hpp>
#include <weft/cpu/simd/pack.hpp>
#include <weft/cpu/simd/small_integers.hpp>

// Loads and stores of Packs. Only `stream` needs an aligned address. A bool is one byte, stored as 0 or 1.
namespace weft::detail::inline WEFT_ISA::simd {

WEFT_INLINE Pack<bool> to_mask(const Pack<std::uint8_t>& bytes) {
  return join_masks(bytes.part[0] > Batch<std::int32_t>(0));
}

WEFT_INLINE Pack<std::uint8_t> to_bytes(const Pack<bool>& mask) {
  return select(mask, splat<std::uint8_t>(1), splat<std::uint8_t>(0));
}

template <class T>
WEFT_INLINE Pack<T> load(const T* source) {
  if constexpr (std::is_same_v<T, bool>)
    return to_mask(load(reinterpret_cast<const std::uint8_t*>(source)));
  else if constexpr (sizeof(T) < 4)
    return {{load_small(source)}};
  else if constexpr (sizeof(T) == 4)
    return {{Batch<T>::load_unaligned(source)}};
  else
    return {{Batch<T>::load_unaligned(source), Batch<T>::load_unaligned(source + lanes / 2)}};
}

template <class T>
WEFT_INLINE void store(T* target, const Pack<T>& pack) {
  if constexpr (std::is_same_v<T, bool>) {
    store(reinterpret_cast<std::uint8_t*>(target), to_bytes(pack));
  } else if constexpr (sizeof(T) < 4) {
    store_small(target, pack.part[0]);
  } else {
    pack.part[0].store_unaligned(target);
    if constexpr (sizeof(T) == 8) pack.part[1].store_unaligned(target + lanes / 2);
  }
}

#ifdef __AVX__

inline constexpr bool has_masked_memory = true;

template <class T>
WEFT_INLINE Batch<T> load_masked(const T* source, Mask<T> mask) {
#if WEFT_AVX512
  if constexpr (sizeof(T) == 4)
    return reinterpret<T>(Batch<float>(_mm512_maskz_loadu_ps(mask.data, source)));
  else
    return reinterpret<T>(Batch<double>(_mm512_maskz_loadu_pd(mask.data, source)));
#else
  return reinterpret<T>(Batch<float>(
      _mm256_maskload_ps(reinterpret_cast<const float*>(source), __builtin_bit_cast(__m256i, mask.data))));
#endif
}

/// Stores the first `count` lanes, or all of them. AVX's own masked store takes 20 cycles on AMD's
/// processors.
template <class T>
WEFT_INLINE void store_lanes(T* target, Batch<T> x, int count) {
#if WEFT_AVX512
  const auto mask = static_cast<__mmask16>((1u << count) - 1);
  if constexpr (sizeof(T) == 4)
    _mm512_mask_storeu_ps(target, mask, reinterpret<float>(x));
  else
    _mm512_mask_storeu_pd(target, static_cast<__mmask8>(mask), reinterpret<double>(x));
#else
  const int words = count * int{sizeof(T) / 4};
  if (words >= 8) return x.store_unaligned(target);
  auto* at = reinterpret_cast<std::byte*>(target);
  const __m256 whole = reinterpret<float>(x);
  __m128 rest = _mm256_castps256_ps128(whole);
  if ((words & 4) != 0) {
    std::memcpy(std::exchange(at, at + 16), &rest, 16);
    rest = _mm256_extractf128_ps(whole, 1);
  }
  if ((words & 2) != 0) {
    _mm_storeu_si64(std::exchange(at, at + 8), _mm_castps_si128(rest));
    rest = _mm_movehl_ps(rest, rest);
  }
  if ((words & 1) != 0) _mm_storeu_si32(at, _mm_castps_si128(rest));
#endif
}
#else

inline constexpr bool has_masked_memory = false;

#endif

/// Copies `count` <= lanes elements in pieces of fixed size: a call to memcpy would spill every register.
template <class T, int Piece = lanes>
WEFT_INLINE void copy_first(T* target, const T* source, int count) {
  if (count >= Piece) {
    std::memcpy(target, source, Piece * sizeof(T));
    if constexpr (Piece > 1 && Piece < lanes)
      std::memcpy(target + count - Piece, source + count - Piece, Piece * sizeof(T));
  } else if constexpr (Piece > 1) {
    copy_first<T, Piece / 2>(target, source, count);
  }
}

/// Reads `count` elements, 1 <= count <= lanes, and no memory past them. The other lanes are zero.
template <class T>
WEFT_INLINE Pack<T> load_first(const T* source, int count) {
  if constexpr (std::is_same_v<T, bool>) {
    return to_mask(load_first(reinterpret_cast<const std::uint8_t*>(source), count));
  } else if constexpr (has_masked_memory && sizeof(T) >= 4) {
    const Pack<bool> mask = first_lanes(count);
    const Batch<T> low = load_masked(source, mask_part<T>(mask, 0));
    if constexpr (sizeof(T) == 4)
      return {{low}};
    else
      return {{low, load_masked(source + lanes / 2, mask_part<T>(mask, 1))}};
  } else {
#if WEFT_AVX512
    return {{load_small(source, first_lanes(count).narrow.data)}};
#else
    T buffer[lanes] = {};
    copy_first(buffer, source, count);
    return load(buffer);
#endif
  }
}

/// Writes `count` elements, 1 <= count <= lanes, and no memory past them.
template <class T>
WEFT_INLINE void store_first(T* target, const Pack<T>& pack, int count) {
  if constexpr (std::is_same_v<T, bool>) {
    store_first(reinterpret_cast<std::uint8_t*>(target), to_bytes(pack), count);
  } else if constexpr (has_masked_memory && sizeof(T) >= 4) {
    store_lanes(target, pack.part[0], count);
    if constexpr (sizeof(T) == 8) {
      if (count > lanes / 2) store_lanes(target + lanes / 2, pack.part[1], count - lanes / 2);
    }
  } else {
#if WEFT_AVX512
    store_small(target, pack.part[0], first_lanes(count).narrow.data);
#else
    T buffer[lanes];
    store(buffer, pack);
    copy_first(target, buffer, count);
#endif
  }
}

/// The alignment that `stream` needs. `malloc` gives as much.
inline constexpr int stream_alignment = 16;

/// Stores past the cache where the target can. `target` has `stream_alignment`; `stream_fence` must follow.
template <class T>
WEFT_INLINE void stream(T* target, const Pack<T>& pack) {
#ifdef WEFT_X86
  if constexpr (sizeof(T) >= 4) {
#ifdef __AVX__
    if (reinterpret_cast<std::uintptr_t>(target) % sizeof(Batch<T>) == 0) {
      for (int i = 0; i < Pack<T>::parts; ++i) {
        float* place = reinterpret_cast<float*>(target) + i * lanes;
#if WEFT_AVX512
        _mm512_stream_ps(place, reinterpret<float>(pack.part[i]));
#else
        _mm256_stream_ps(place, reinterpret<float>(pack.part[i]));
#endif
      }
      return;
    }
#endif
    constexpr std::size_t count = sizeof(Pack<T>) / stream_alignment;
    __m128 pieces[count];
    std::memcpy(&pieces, &pack, sizeof(pack));
#pragma GCC unroll 8
    for (std::size_t i = 0; i < count; ++i)
      _mm_stream_ps(reinterpret_cast<float*>(target) + 4 * i, pieces[i]);
    return;
  }
#endif
  store(target, pack);
}

/// Orders this thread's streamed stores before whatever it stores next.
WEFT_INLINE void stream_fence() {
#ifdef WEFT_X86
  _mm_sfence();
#endif
}

}  // namespace weft::detail::inline WEFT_ISA::simd
