#pragma once

#include <cstdint>

#include <weft/cpu/simd/small_integers.hpp>

// Exact sums of products of unsigned and signed bytes, in lanes of int32. Each step adds `per_step` products
// to a lane. Its unsigned factors come side by side in one word, each as a `Factor`, and its signed ones as
// neighbouring bytes. x86's own instruction for pairs of bytes is not used, since it saturates.
namespace weft::detail::inline WEFT_ISA::simd {

struct BytePairs {
  using Sum = std::int32_t;
  using Weight = std::int8_t;
  using Factor = std::uint16_t;
  static constexpr int per_step = 2;

#if WEFT_AVX512 || defined(__AVX2__) || (defined(__SSE2__) && !defined(__AVX__))
  WEFT_INLINE static Batch<Sum> load(const Weight* weights) {
#if WEFT_AVX512
    return _mm512_cvtepi8_epi16(_mm256_loadu_si256(reinterpret_cast<const __m256i_u*>(weights)));
#elif defined(__AVX2__)
    return _mm256_cvtepi8_epi16(_mm_loadu_si128(reinterpret_cast<const __m128i_u*>(weights)));
#else
    const __m128i bytes = _mm_loadl_epi64(reinterpret_cast<const __m128i_u*>(weights));
    return _mm_srai_epi16(_mm_unpacklo_epi8(bytes, bytes), 8);
#endif
  }

  // Opaque, or GCC regroups the sums of an unrolled loop, and runs out of registers.
  WEFT_INLINE static Batch<Sum> add(Batch<Sum> sums, Batch<Sum> left, Batch<Sum> right) {
    return opaque(sums + Batch<Sum>(WEFT_X86(madd_epi16)(left, right)));
  }
#else
  WEFT_INLINE static Batch<Sum> load(const Weight* weights) {
    return load_small(reinterpret_cast<const std::int16_t*>(weights));
  }

  WEFT_INLINE static Batch<Sum> add(Batch<Sum> sums, Batch<Sum> left, Batch<Sum> right) {
    return sums + mul(left & Batch<Sum>(0xffff), wrap<Weight>(right)) +
           mul(shift_right<16>(left), shift_right<8>(right));
  }
#endif
};

#if WEFT_AVX512 ? defined(__AVX512VNNI__) : defined(__AVXVNNI__)
struct ByteQuads {
  using Sum = std::int32_t;
  using Weight = std::int8_t;
  using Factor = std::uint8_t;
  static constexpr int per_step = 4;

  WEFT_INLINE static Batch<Sum> load(const Weight* weights) {
    return reinterpret<Sum>(Batch<Weight>::load_unaligned(weights));
  }

  WEFT_INLINE static Batch<Sum> add(Batch<Sum> sums, Batch<Sum> left, Batch<Sum> right) {
#if WEFT_AVX512
    return opaque(Batch<Sum>(_mm512_dpbusd_epi32(sums, left, right)));
#else
    return opaque(Batch<Sum>(_mm256_dpbusd_avx_epi32(sums, left, right)));
#endif
  }
};

using ByteTerms = ByteQuads;
#else
using ByteTerms = BytePairs;
#endif

}  // namespace weft::detail::inline WEFT_ISA::simd
