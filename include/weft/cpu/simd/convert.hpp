#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include <weft/cpu/simd/basic.hpp>
#include <weft/cpu/simd/batch.hpp>
#include <weft/cpu/simd/memory.hpp>
#include <weft/cpu/simd/pack.hpp>
#include <weft/cpu/simd/width.hpp>

// Conversions between packs of any two element types, with the same results on every target.
namespace weft::detail::inline WEFT_ISA::simd {

/// What NaN and values out of range become: the result of x86's instructions, on every target.
template <class To>
inline constexpr To out_of_range =
    std::is_signed_v<To> ? (std::numeric_limits<To>::min)() : (std::numeric_limits<To>::max)();

/// The first value above To's range.
template <class To, class From>
inline constexpr From range_end = static_cast<From>(sign_bit<To>) * (std::is_signed_v<To> ? 1 : 2);

/// For the pairs that the target has no instruction for.
template <class To, class From>
WEFT_INLINE Pack<To> convert_each_lane(const Pack<From>& pack) {
  From values[lanes];
  To results[lanes];
  store(values, pack);
  for (int i = 0; i < lanes; ++i) {
    if constexpr (std::is_integral_v<To>) {
      constexpr From end = range_end<To, From>, before = std::is_signed_v<To> ? -end : -1;
      results[i] = values[i] > before && values[i] < end ? static_cast<To>(values[i]) : out_of_range<To>;
    } else {
      results[i] = static_cast<To>(values[i]);
    }
  }
  return load(results);
}

/// To the floating type of the same width.
template <class To, class From>
WEFT_INLINE Batch<To> to_floating(Batch<From> x) {
  constexpr bool is_signed = std::is_signed_v<From>;
#if WEFT_AVX512
  if constexpr (sizeof(To) == 4)
    return is_signed ? _mm512_maskz_cvtepi32_ps(0xffff, x) : _mm512_maskz_cvtepu32_ps(0xffff, x);
  else
    return is_signed ? _mm512_cvtepi64_pd(x) : _mm512_cvtepu64_pd(x);
#elif defined(WEFT_X86)
  // Where there is no instruction, each half of the bits converts exactly and their sum rounds once.
  if constexpr (sizeof(To) == 4 && is_signed) {
    return WEFT_X86(cvtepi32_ps)(x);
  } else if constexpr (sizeof(To) == 4) {
    const Batch<To> high(WEFT_X86(cvtepi32_ps)(shift_right<16>(x))),
        low(WEFT_X86(cvtepi32_ps)(x & Batch<From>(0xffffu)));
    return fma(high, Batch<To>(0x1p16f), low);
  } else {
    using Words = Batch<std::uint64_t>;
    const Words high = shift_right<32>(to_bits(x)) ^ to_bits(Batch<To>(is_signed ? 0x1p84 + 0x1p63 : 0x1p84));
    const Words low = (to_bits(x) & Words(0xffffffffu)) | to_bits(Batch<To>(0x1p52));
    const Batch<To> offset(0x1p84 + 0x1p52 + (is_signed ? 0x1p63 : 0));
    return add(sub(reinterpret<To>(high), offset), reinterpret<To>(low));
  }
#else
  if constexpr (sizeof(To) == 4 && is_signed)
    return vcvtq_f32_s32(x);
  else if constexpr (sizeof(To) == 4)
    return vcvtq_f32_u32(x);
  else if constexpr (is_signed)
    return vcvtq_f64_s64(x);
  else
    return vcvtq_f64_u64(x);
#endif
}

#if defined(WEFT_X86) && !WEFT_AVX512
inline constexpr bool has_truncation_to_64_bits = false;
#else
inline constexpr bool has_truncation_to_64_bits = true;
#endif

/// To an integer type of the same width.
template <class To, class From>
WEFT_INLINE Batch<To> truncate(Batch<From> x) {
  constexpr bool is_signed = std::is_signed_v<To>;
  x = opaque(x);  // A constant that is out of range must not be folded.
#if WEFT_AVX512
  if constexpr (sizeof(To) == 4)
    return is_signed ? _mm512_maskz_cvttps_epi32(0xffff, x) : _mm512_maskz_cvttps_epu32(0xffff, x);
  else
    return is_signed ? _mm512_cvttpd_epi64(x) : _mm512_cvttpd_epu64(x);
#else
  Mask<From> in_range = x < Batch<From>(range_end<To, From>);
  if constexpr (!is_signed) in_range = in_range & (x > Batch<From>(From{-1}));
  Batch<To> result;
#ifdef WEFT_X86
  result = WEFT_X86(cvttps_epi32)(x);
  if constexpr (is_signed) return result;
  // From 2^31 on, the first conversion gives the top bit and the second the rest.
  const Batch<From> half(0x1p31f);
  result = result | Batch<To>(WEFT_X86(cvttps_epi32)(at_least(sub(x, half), Batch<From>(0.0f))));
#else
  if constexpr (sizeof(To) == 4 && is_signed)
    result = vcvtq_s32_f32(x);
  else if constexpr (sizeof(To) == 4)
    result = vcvtq_u32_f32(x);
  else if constexpr (is_signed)
    result = vcvtq_s64_f64(x);
  else
    result = vcvtq_u64_f64(x);
#endif
  return select(mask_cast<To>(in_range), result, Batch<To>(out_of_range<To>));
#endif
}

/// As `static_cast`. A floating value that does not fit a 32- or 64-bit integer gives `out_of_range`;
/// 8- and 16-bit results are the low bits of the int32 result.
template <class To, class From>
WEFT_INLINE Pack<To> convert(const Pack<From>& x) {
  constexpr bool to_float = std::is_floating_point_v<To>, from_float = std::is_floating_point_v<From>;
  if constexpr (std::is_same_v<To, From>) {
    return x;
  } else if constexpr (std::is_same_v<From, bool>) {
    return select(x, splat(To{1}), splat(To{0}));
  } else if constexpr (std::is_same_v<To, bool>) {
    const Batch<Lane<From>> zero(Lane<From>{0});
    if constexpr (sizeof(From) == 8)
      return join_masks(~(x.part[0] == zero), ~(x.part[1] == zero));
    else
      return join_masks(~(x.part[0] == zero));
  } else if constexpr (sizeof(From) < 4) {
    return convert<To>(Pack<std::int32_t>{{x.part[0]}});
  } else if constexpr (sizeof(To) < 4) {
    return {{wrap<To>(convert<std::int32_t>(x).part[0])}};
  } else if constexpr (!from_float && !to_float) {
    if constexpr (sizeof(From) == 4 && sizeof(To) == 4)
      return {{reinterpret<To>(x.part[0])}};
    else if constexpr (sizeof(From) == 4)
      return {{reinterpret<To>(widen<0>(x.part[0])), reinterpret<To>(widen<1>(x.part[0]))}};
    else if constexpr (sizeof(To) == 4)
      return {{low_words<To>(x.part[0], x.part[1])}};
    else
      return {{reinterpret<To>(x.part[0]), reinterpret<To>(x.part[1])}};
  } else if constexpr (from_float && to_float) {
    if constexpr (sizeof(To) == 8)
      return {{widen<0>(x.part[0]), widen<1>(x.part[0])}};
    else
      return {{round_to_float(x.part[0], x.part[1])}};
  } else if constexpr (from_float) {
    if constexpr (sizeof(From) == 4 && sizeof(To) == 4)
      return {{truncate<To>(x.part[0])}};
    else if constexpr (sizeof(To) == 4)
      return {{truncate_to_words<To>(x.part[0], x.part[1])}};
    else if constexpr (!has_truncation_to_64_bits)
      return convert_each_lane<To>(x);
    else if constexpr (sizeof(From) == 4)
      return convert<To>(convert<double>(x));
    else
      return {{truncate<To>(x.part[0]), truncate<To>(x.part[1])}};
  } else if constexpr (sizeof(From) == 4) {
    if constexpr (sizeof(To) == 4)
      return {{to_floating<To>(x.part[0])}};
    else
      return {{widen_to_double<0>(x.part[0]), widen_to_double<1>(x.part[0])}};
  } else if constexpr (sizeof(To) == 8) {
    return {{to_floating<To>(x.part[0]), to_floating<To>(x.part[1])}};
  } else {
    // 64-bit integers to float. Going through double would round twice.
#if WEFT_AVX512
    const auto half = [](Batch<From> part) WEFT_INLINE_LAMBDA {
      return std::is_signed_v<From> ? _mm512_cvtepi64_ps(part) : _mm512_cvtepu64_ps(part);
    };
    return {{_mm512_insertf32x8(_mm512_castps256_ps512(half(x.part[0])), half(x.part[1]), 1)}};
#else
    return convert_each_lane<To>(x);
#endif
  }
}

}  // namespace weft::detail::inline WEFT_ISA::simd
