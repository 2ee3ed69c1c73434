#pragma once

#include <weft/cpu/simd/simd.hpp>
#include <weft/expr/op.hpp>

// The functions that an elementwise op's `compute` finds through `Math<V>`, when `V` is a SIMD value.
namespace weft::detail {
inline namespace WEFT_ISA {

#define WEFT_FROM_SIMD(function) \
  WEFT_INLINE static auto function(auto... operands) { return simd::function(operands...); }

struct BatchMath {
  WEFT_FROM_SIMD(abs)
  WEFT_FROM_SIMD(acos)
  WEFT_FROM_SIMD(acosh)
  WEFT_FROM_SIMD(add)
  WEFT_FROM_SIMD(asin)
  WEFT_FROM_SIMD(asinh)
  WEFT_FROM_SIMD(atan)
  WEFT_FROM_SIMD(atan2)
  WEFT_FROM_SIMD(atanh)
  WEFT_FROM_SIMD(cbrt)
  WEFT_FROM_SIMD(ceil)
  WEFT_FROM_SIMD(copysign)
  WEFT_FROM_SIMD(cos)
  WEFT_FROM_SIMD(cosh)
  WEFT_FROM_SIMD(digamma)
  WEFT_FROM_SIMD(divide)
  WEFT_FROM_SIMD(erf)
  WEFT_FROM_SIMD(erfc)
  WEFT_FROM_SIMD(erfinv)
  WEFT_FROM_SIMD(exp)
  WEFT_FROM_SIMD(exp2)
  WEFT_FROM_SIMD(expm1)
  WEFT_FROM_SIMD(floor)
  WEFT_FROM_SIMD(fma)
  WEFT_FROM_SIMD(fmod)
  WEFT_FROM_SIMD(fnma)
  WEFT_FROM_SIMD(gelu)
  WEFT_FROM_SIMD(has_sign_bit)
  WEFT_FROM_SIMD(hypot)
  WEFT_FROM_SIMD(is_finite)
  WEFT_FROM_SIMD(is_inf)
  WEFT_FROM_SIMD(is_nan)
  WEFT_FROM_SIMD(left_shift)
  WEFT_FROM_SIMD(lgamma)
  WEFT_FROM_SIMD(log)
  WEFT_FROM_SIMD(log10)
  WEFT_FROM_SIMD(log1p)
  WEFT_FROM_SIMD(log2)
  WEFT_FROM_SIMD(log_ndtr)
  WEFT_FROM_SIMD(log_ndtr_slope)
  WEFT_FROM_SIMD(maximum)
  WEFT_FROM_SIMD(minimum)
  WEFT_FROM_SIMD(mul)
  WEFT_FROM_SIMD(ndtr)
  WEFT_FROM_SIMD(ndtri)
  WEFT_FROM_SIMD(negate)
  WEFT_FROM_SIMD(nextafter)
  WEFT_FROM_SIMD(positive_part)
  WEFT_FROM_SIMD(power)
  WEFT_FROM_SIMD(right_shift)
  WEFT_FROM_SIMD(round)
  WEFT_FROM_SIMD(rsqrt)
  WEFT_FROM_SIMD(select)
  WEFT_FROM_SIMD(sigmoid)
  WEFT_FROM_SIMD(sign)
  WEFT_FROM_SIMD(silu)
  WEFT_FROM_SIMD(sin)
  WEFT_FROM_SIMD(sinh)
  WEFT_FROM_SIMD(softplus)
  WEFT_FROM_SIMD(sqrt)
  WEFT_FROM_SIMD(sub)
  WEFT_FROM_SIMD(tan)
  WEFT_FROM_SIMD(tanh)
  WEFT_FROM_SIMD(tanh_slope)
  WEFT_FROM_SIMD(tetragamma)
  WEFT_FROM_SIMD(trigamma)
  WEFT_FROM_SIMD(trunc)
};

#undef WEFT_FROM_SIMD

}  // namespace WEFT_ISA

template <class T>
struct Math<simd::Batch<T>> : BatchMath {};

template <class T>
struct Math<simd::Pack<T>> {
  WEFT_INLINE static auto select(const simd::Pack<bool>& mask, const simd::Pack<T>& a,
                                 const simd::Pack<T>& b) {
    return simd::select(mask, a, b);
  }
  template <class To>
  WEFT_INLINE static auto convert(const simd::Pack<T>& x) {
    return simd::convert<To>(x);
  }

  WEFT_INLINE static auto random_bits(const auto&... operands) { return simd::random_bits(operands...); }
  WEFT_INLINE static auto bits_below(const auto&... operands) { return simd::bits_below(operands...); }
  template <class To>
  WEFT_INLINE static auto bits_to_fraction(const auto&... operands) {
    return simd::bits_to_fraction<To>(operands...);
  }
  template <class To>
  WEFT_INLINE static auto bits_to_normal(const auto&... operands) {
    return simd::bits_to_normal<To>(operands...);
  }
};

}  // namespace weft::detail
