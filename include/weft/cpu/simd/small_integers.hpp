#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include <weft/cpu/simd/batch.hpp>
#include <weft/cpu/simd/pack.hpp>

// 8- and 16-bit integers between memory and 32-bit lanes.
namespace weft::detail::inline WEFT_ISA::simd {

#if WEFT_AVX512

/// Reads the elements that `mask` names; the other lanes are zero.
template <class T>
WEFT_INLINE Batch<std::int32_t> load_small(const T* source, __mmask16 mask) {
  if constexpr (sizeof(T) == 1) {
    const __m128i x = _mm_maskz_loadu_epi8(mask, source);
    return std::is_signed_v<T> ? _mm512_maskz_cvtepi8_epi32(0xffff, x)
                               : _mm512_maskz_cvtepu8_epi32(0xffff, x);
  } else {
    const __m256i x = _mm256_maskz_loadu_epi16(mask, source);
    return std::is_signed_v<T> ? _mm512_maskz_cvtepi16_epi32(0xffff, x)
                               : _mm512_maskz_cvtepu16_epi32(0xffff, x);
  }
}

template <class T>
WEFT_INLINE void store_small(T* target, Batch<std::int32_t> x, __mmask16 mask) {
  if constexpr (sizeof(T) == 1)
    _mm512_mask_cvtepi32_storeu_epi8(target, mask, x);
  else
    _mm512_mask_cvtepi32_storeu_epi16(target, mask, x);
}

template <class T>
WEFT_INLINE Batch<std::int32_t> load_small(const T* source) {
  return load_small(source, 0xffff);
}

template <class T>
WEFT_INLINE void store_small(T* target, Batch<std::int32_t> x) {
  store_small(target, x, 0xffff);
}

#elif defined(WEFT_X86)

template <class T>
WEFT_INLINE __m128i load_four_small(const T* source) {
  constexpr bool is_signed = std::is_signed_v<T>;
  std::conditional_t<sizeof(T) == 1, std::int32_t, std::int64_t> bytes;
  std::memcpy(&bytes, source, sizeof bytes);
  if constexpr (sizeof(T) == 1) {
    const __m128i x = _mm_cvtsi32_si128(bytes);
#ifdef __SSE4_1__
    return is_signed ? _mm_cvtepi8_epi32(x) : _mm_cvtepu8_epi32(x);
#else
    const __m128i pairs = _mm_unpacklo_epi8(x, x), quads = _mm_unpacklo_epi16(pairs, pairs);
    return is_signed ? _mm_srai_epi32(quads, 24) : _mm_srli_epi32(quads, 24);
#endif
  } else {
    const __m128i x = _mm_cvtsi64_si128(bytes);
    return is_signed ? _mm_srai_epi32(_mm_unpacklo_epi16(x, x), 16)
                     : _mm_unpacklo_epi16(x, _mm_setzero_si128());
  }
}

template <class T>
WEFT_INLINE Batch<std::int32_t> load_small(const T* source) {
#if defined(__AVX2__)
  const auto* address = reinterpret_cast<const __m128i_u*>(source);
  if constexpr (sizeof(T) == 1) {
    const __m128i x = _mm_loadl_epi64(address);
    return std::is_signed_v<T> ? _mm256_cvtepi8_epi32(x) : _mm256_cvtepu8_epi32(x);
  } else {
    const __m128i x = _mm_loadu_si128(address);
    return std::is_signed_v<T> ? _mm256_cvtepi16_epi32(x) : _mm256_cvtepu16_epi32(x);
  }
#elif defined(__AVX__)
  return _mm256_set_m128i(load_four_small(source + 4), load_four_small(source));
#else
  return load_four_small(source);
#endif
}

template <class T>
WEFT_INLINE void store_small(T* target, Batch<std::int32_t> x) {
  // The packing instructions saturate, so the values are first put in a range that they leave alone.
  x = wrap<std::conditional_t<sizeof(T) == 1, std::uint8_t, std::int16_t> >(x);
#ifdef __AVX__
  __m128i packed = _mm_packs_epi32(_mm256_castsi256_si128(x), _mm256_extractf128_si256(x, 1));
#else
  __m128i packed = _mm_packs_epi32(x, x);
#endif
  if constexpr (sizeof(T) == 1) packed = _mm_packus_epi16(packed, packed);
  std::memcpy(target, &packed, lanes * sizeof(T));
}

#else

template <class T>
WEFT_INLINE Batch<std::int32_t> load_small(const T* source) {
  std::uint64_t bytes = 0;
  std::memcpy(&bytes, source, lanes * sizeof(T));
  if constexpr (std::is_signed_v<T>) {
    return vmovl_s16(sizeof(T) == 1 ? vget_low_s16(vmovl_s8(vcreate_s8(bytes))) : vcreate_s16(bytes));
  } else {
    return vreinterpretq_s32_u32(
        vmovl_u16(sizeof(T) == 1 ? vget_low_u16(vmovl_u8(vcreate_u8(bytes))) : vcreate_u16(bytes)));
  }
}

template <class T>
WEFT_INLINE void store_small(T* target, Batch<std::int32_t> x) {
  int16x4_t packed = vmovn_s32(x);
  if constexpr (sizeof(T) == 1) packed = vreinterpret_s16_s8(vmovn_s16(vcombine_s16(packed, packed)));
  std::memcpy(target, &packed, lanes * sizeof(T));
}

#endif

}  // namespace weft::detail::inline WEFT_ISA::simd
