#pragma once

#include <weft/cpu/simd/approximation.hpp>

namespace weft::detail::inline WEFT_ISA::simd {

/// Correctly rounded, even under -ffast-math.
template <class T>
WEFT_INLINE Batch<T> sqrt(Batch<T> x) {
#if WEFT_FAST_MATH && defined(WEFT_X86)
  if constexpr (sizeof(T) == 4) {
    auto root = x.data;
#ifdef __AVX__
    asm("vsqrtps %0, %0" : "+v"(root));
#else
    asm("sqrtps %0, %0" : "+x"(root));
#endif
    return root;
  }
#endif
#if WEFT_AVX512
  if constexpr (sizeof(T) == 4)
    return _mm512_maskz_sqrt_ps(0xffff, x);
  else
    return pin(Batch<T>(_mm512_maskz_sqrt_pd(0xff, pin(x))));
#elif defined(WEFT_X86)
  return pin(xsimd::sqrt(pin(x)));
#else
  // xsimd's float root on NEON is an estimate.
  if constexpr (sizeof(T) == 4)
    return vsqrtq_f32(x);
  else
    return pin(Batch<T>(vsqrtq_f64(pin(x))));
#endif
}

template <class T>
WEFT_INLINE Batch<T> rsqrt(Batch<T> x) {
#if WEFT_AVX512
  // A 14-bit estimate, times the series of 1 / sqrt(1 - error). The estimate is exact for 0 and infinity.
  Batch<T> estimate, series = number<T>(0.5);
  if constexpr (sizeof(T) == 4)
    estimate = _mm512_maskz_rsqrt14_ps(0xffff, x);
  else
    estimate = _mm512_maskz_rsqrt14_pd(0xff, x);
  const Batch<T> error = fnma(mul(x, estimate), estimate, number<T>(1));
  if constexpr (sizeof(T) == 8) series = fma(fma(error, number<T>(0.3125), number<T>(0.375)), error, series);
  return select(is_nan(error), estimate, fma(mul(estimate, error), series, estimate));
#else
  return divide(number<T>(1), sqrt(x));
#endif
}

}  // namespace weft::detail::inline WEFT_ISA::simd
