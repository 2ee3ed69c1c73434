#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include <weft/cpu/simd/batch.hpp>

// Moves between one batch of 4-byte lanes and two batches of 8-byte lanes.
// AVX-512 intrinsics take a full mask here and elsewhere: GCC 12 warns of an uninitialised value in the plain
// ones.
namespace weft::detail::inline WEFT_ISA::simd {

/// The low (0) or high (1) half of `x` in lanes twice as wide: float to double, int32 to int64, uint32 to
/// uint64.
template <int Half, class T>
WEFT_INLINE auto widen(Batch<T> x) {
  if constexpr (std::is_same_v<T, float>) {
#if WEFT_AVX512
    return Batch<double>(_mm512_maskz_cvtps_pd(0xff, _mm512_extractf32x8_ps(x, Half)));
#elif defined(__AVX__)
    return Batch<double>(_mm256_cvtps_pd(_mm256_extractf128_ps(x, Half)));
#elif defined(__SSE2__)
    return Batch<double>(_mm_cvtps_pd(Half ? _mm_movehl_ps(x, x) : x.data));
#else
    return Batch<double>(Half ? vcvt_high_f64_f32(x) : vcvt_f64_f32(vget_low_f32(x)));
#endif
  } else {
    constexpr bool is_signed = std::is_signed_v<T>;
    using Wide = Batch<std::conditional_t<is_signed, std::int64_t, std::uint64_t>>;
#if WEFT_AVX512
    const __m256i half = _mm512_extracti32x8_epi32(x, Half);
    return Wide(is_signed ? _mm512_maskz_cvtepi32_epi64(0xff, half)
                          : _mm512_maskz_cvtepu32_epi64(0xff, half));
#elif defined(__AVX2__)
    const __m128i half = _mm256_extracti128_si256(x, Half);
    return Wide(is_signed ? _mm256_cvtepi32_epi64(half) : _mm256_cvtepu32_epi64(half));
#elif defined(__AVX__)
    const __m128i half = _mm256_extractf128_si256(x, Half);
    const __m128i top = is_signed ? _mm_srai_epi32(half, 31) : _mm_setzero_si128();
    return Wide(_mm256_set_m128i(_mm_unpackhi_epi32(half, top), _mm_unpacklo_epi32(half, top)));
#elif defined(__SSE2__)
    const __m128i top = is_signed ? _mm_srai_epi32(x, 31) : _mm_setzero_si128();
    return Wide(Half ? _mm_unpackhi_epi32(x, top) : _mm_unpacklo_epi32(x, top));
#else
    if constexpr (is_signed)
      return Wide(Half ? vmovl_high_s32(x) : vmovl_s32(vget_low_s32(x)));
    else
      return Wide(Half ? vmovl_high_u32(x) : vmovl_u32(vget_low_u32(x)));
#endif
  }
}

template <std::size_t... I>
WEFT_INLINE Batch<float> even_lanes(Batch<float> low, Batch<float> high, std::index_sequence<I...>) {
  return Batch<float>(__builtin_shufflevector(low.data, high.data, (2 * I)...));
}

/// The low 32 bits of every 8-byte lane.
template <class To, class From>
WEFT_INLINE Batch<To> low_words(Batch<From> low, Batch<From> high) {
  return reinterpret<To>(even_lanes(reinterpret<float>(low), reinterpret<float>(high),
                                    std::make_index_sequence<Batch<float>::size>{}));
}

WEFT_INLINE Batch<float> round_to_float(Batch<double> low, Batch<double> high) {
#if WEFT_AVX512
  return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_maskz_cvtpd_ps(0xff, low)),
                            _mm512_maskz_cvtpd_ps(0xff, high), 1);
#elif defined(__AVX__)
  return _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low));
#elif defined(__SSE2__)
  return _mm_movelh_ps(_mm_cvtpd_ps(low), _mm_cvtpd_ps(high));
#else
  return vcvt_high_f32_f64(vcvt_f32_f64(low), high);
#endif
}

template <int Half>
WEFT_INLINE Batch<double> widen_to_double(Batch<std::int32_t> x) {
#if WEFT_AVX512
  return _mm512_maskz_cvtepi32_pd(0xff, _mm512_extracti32x8_epi32(x, Half));
#elif defined(__AVX__)
  return _mm256_cvtepi32_pd(_mm256_extractf128_si256(x, Half));
#elif defined(__SSE2__)
  return _mm_cvtepi32_pd(Half ? _mm_unpackhi_epi64(x, x) : x.data);
#else
  return vcvtq_f64_s64(widen<Half>(x));
#endif
}

template <int Half>
WEFT_INLINE Batch<double> widen_to_double(Batch<std::uint32_t> x) {
#if WEFT_AVX512
  return _mm512_maskz_cvtepu32_pd(0xff, _mm512_extracti32x8_epi32(x, Half));
#else
  const Batch<double> shifter(0x1p52);
  return sub(reinterpret<double>(widen<Half>(x) | to_bits(shifter)), shifter);
#endif
}

/// Truncates. NaN and values out of range give the lowest int32 or the highest uint32.
template <class To>
WEFT_INLINE Batch<To> truncate_to_words(Batch<double> low, Batch<double> high) {
  // The compiler would fold a constant that is out of range to some other value than the instruction gives.
  low = opaque(low);
  high = opaque(high);
  if constexpr (std::is_signed_v<To>) {
#if WEFT_AVX512
    return _mm512_inserti32x8(_mm512_castsi256_si512(_mm512_maskz_cvttpd_epi32(0xff, low)),
                              _mm512_maskz_cvttpd_epi32(0xff, high), 1);
#elif defined(__AVX__)
    return _mm256_set_m128i(_mm256_cvttpd_epi32(high), _mm256_cvttpd_epi32(low));
#elif defined(__SSE2__)
    return _mm_unpacklo_epi64(_mm_cvttpd_epi32(low), _mm_cvttpd_epi32(high));
#else
    const auto truncate = [](Batch<double> x) WEFT_INLINE_LAMBDA {
      return vqmovn_s64(vcvtq_s64_f64(select(x < Batch<double>(0x1p31), x, Batch<double>(-0x1p31))));
    };
    return vcombine_s32(truncate(low), truncate(high));
#endif
  } else {
#if WEFT_AVX512
    return _mm512_inserti32x8(_mm512_castsi256_si512(_mm512_maskz_cvttpd_epu32(0xff, low)),
                              _mm512_maskz_cvttpd_epu32(0xff, high), 1);
#else
    const auto truncate = [](Batch<double> x) WEFT_INLINE_LAMBDA {
      using B = Batch<double>;
      x = select((x > B(-1.0)) & (x < B(0x1p32)), xsimd::abs(x), B(0x1p32 - 1));
      const B shifted = add(x, B(0x1p52));
      return select(sub(shifted, B(0x1p52)) > x, sub(shifted, B(1.0)), shifted);
    };
    return low_words<To>(truncate(low), truncate(high));
#endif
  }
}

template <int Half>
WEFT_INLINE Mask<double> widen_mask(Mask<float> mask) {
#if WEFT_AVX512
  return Mask<double>(static_cast<__mmask8>(Half ? _kshiftri_mask16(mask.data, 8) : mask.data));
#else
  const Batch<std::int32_t> bits(__builtin_bit_cast(Batch<std::int32_t>::register_type, mask.data));
  return Mask<double>(__builtin_bit_cast(Mask<double>::register_type, widen<Half>(bits).data));
#endif
}

WEFT_INLINE Mask<float> narrow_masks(Mask<double> low, Mask<double> high) {
#if WEFT_AVX512
  return Mask<float>(_mm512_kunpackb(high.data, low.data));
#else
  using Wide = Batch<std::uint64_t>;
  const auto bits = low_words<std::uint32_t>(Wide(mask_cast<std::uint64_t>(low).data),
                                             Wide(mask_cast<std::uint64_t>(high).data));
  return mask_cast<float>(Mask<std::uint32_t>(bits.data));
#endif
}

}  // namespace weft::detail::inline WEFT_ISA::simd
