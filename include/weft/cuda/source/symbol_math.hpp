#pragma once

#include <weft/cuda/source/symbol.hpp>

// The functions of symbols: those of `Math<V>`, for weft's own ops, and those of xsimd, for users'.
namespace weft::detail {

#define WEFT_AS_CALL(Result, function) \
  static auto function(const auto&... operands) { return gpu::Symbol<Result>::call(#function, operands...); }

template <class T>
struct Math<gpu::Symbol<T>> {
  WEFT_AS_CALL(T, abs)
  WEFT_AS_CALL(T, acos)
  WEFT_AS_CALL(T, acosh)
  WEFT_AS_CALL(T, add)
  WEFT_AS_CALL(T, asin)
  WEFT_AS_CALL(T, asinh)
  WEFT_AS_CALL(T, atan)
  WEFT_AS_CALL(T, atan2)
  WEFT_AS_CALL(T, atanh)
  WEFT_AS_CALL(T, bits_below)
  WEFT_AS_CALL(T, cbrt)
  WEFT_AS_CALL(T, ceil)
  WEFT_AS_CALL(T, copysign)
  WEFT_AS_CALL(T, cos)
  WEFT_AS_CALL(T, cosh)
  WEFT_AS_CALL(T, digamma)
  WEFT_AS_CALL(T, divide)
  WEFT_AS_CALL(T, erf)
  WEFT_AS_CALL(T, erfc)
  WEFT_AS_CALL(T, erfinv)
  WEFT_AS_CALL(T, exp)
  WEFT_AS_CALL(T, exp2)
  WEFT_AS_CALL(T, expm1)
  WEFT_AS_CALL(T, floor)
  WEFT_AS_CALL(T, fma)
  WEFT_AS_CALL(T, fmod)
  WEFT_AS_CALL(T, fnma)
  WEFT_AS_CALL(T, gelu)
  WEFT_AS_CALL(T, hypot)
  WEFT_AS_CALL(T, left_shift)
  WEFT_AS_CALL(T, lgamma)
  WEFT_AS_CALL(T, log)
  WEFT_AS_CALL(T, log10)
  WEFT_AS_CALL(T, log1p)
  WEFT_AS_CALL(T, log2)
  WEFT_AS_CALL(T, log_ndtr)
  WEFT_AS_CALL(T, log_ndtr_slope)
  WEFT_AS_CALL(T, maximum)
  WEFT_AS_CALL(T, minimum)
  WEFT_AS_CALL(T, mul)
  WEFT_AS_CALL(T, ndtr)
  WEFT_AS_CALL(T, ndtri)
  WEFT_AS_CALL(T, negate)
  WEFT_AS_CALL(T, nextafter)
  WEFT_AS_CALL(T, positive_part)
  WEFT_AS_CALL(T, power)
  WEFT_AS_CALL(T, random_bits)
  WEFT_AS_CALL(T, right_shift)
  WEFT_AS_CALL(T, round)
  WEFT_AS_CALL(T, rsqrt)
  WEFT_AS_CALL(T, select)
  WEFT_AS_CALL(T, sigmoid)
  WEFT_AS_CALL(T, sign)
  WEFT_AS_CALL(T, silu)
  WEFT_AS_CALL(T, sin)
  WEFT_AS_CALL(T, sinh)
  WEFT_AS_CALL(T, softplus)
  WEFT_AS_CALL(T, sqrt)
  WEFT_AS_CALL(T, sub)
  WEFT_AS_CALL(T, tan)
  WEFT_AS_CALL(T, tanh)
  WEFT_AS_CALL(T, tanh_slope)
  WEFT_AS_CALL(T, tetragamma)
  WEFT_AS_CALL(T, trigamma)
  WEFT_AS_CALL(T, trunc)
  WEFT_AS_CALL(bool, has_sign_bit)
  WEFT_AS_CALL(bool, is_finite)
  WEFT_AS_CALL(bool, is_inf)
  WEFT_AS_CALL(bool, is_nan)

  template <class To>
  static auto convert(const gpu::Symbol<T>& x) {
    return giving<To>("convert", x);
  }

  template <class To>
  static auto bits_to_fraction(const gpu::Symbol<T>& x) {
    return giving<To>("bits_to_fraction", x);
  }

  template <class To>
  static auto bits_to_normal(const gpu::Symbol<T>& x) {
    return giving<To>("bits_to_normal", x);
  }

 private:
  template <class To>
  static auto giving(const char* function, const gpu::Symbol<T>& x) {
    return gpu::Symbol<To>::call(text(function, '<', gpu::type_name(dtype_of<To>), '>'), x);
  }
};

#undef WEFT_AS_CALL

}  // namespace weft::detail

// Each is also declared in xsimd's namespace, since an op may name that in its calls.
#define WEFT_LIKE_XSIMD(name)              \
  namespace xsimd {                        \
  using weft::detail::gpu::symbolic::name; \
  }
#define WEFT_RENAMED(Result, name, function)                           \
  namespace weft::detail::gpu::symbolic {                              \
  template <class T, class... Rest>                                    \
  Symbol<Result> name(const Symbol<T>& first, const Rest&... rest) {   \
    return Symbol<Result>::call(#function, first, Symbol<T>(rest)...); \
  }                                                                    \
  }                                                                    \
  WEFT_LIKE_XSIMD(name)
#define WEFT_SAME(name) WEFT_RENAMED(T, name, name)

WEFT_LIKE_XSIMD(select)
WEFT_LIKE_XSIMD(any)
WEFT_LIKE_XSIMD(all)
WEFT_LIKE_XSIMD(none)
WEFT_SAME(abs)
WEFT_SAME(acos)
WEFT_SAME(acosh)
WEFT_SAME(add)
WEFT_SAME(asin)
WEFT_SAME(asinh)
WEFT_SAME(atan)
WEFT_SAME(atan2)
WEFT_SAME(atanh)
WEFT_SAME(cbrt)
WEFT_SAME(ceil)
WEFT_SAME(clip)
WEFT_SAME(copysign)
WEFT_SAME(cos)
WEFT_SAME(cosh)
WEFT_SAME(erf)
WEFT_SAME(erfc)
WEFT_SAME(exp)
WEFT_SAME(exp2)
WEFT_SAME(expm1)
WEFT_SAME(floor)
WEFT_SAME(fma)
WEFT_SAME(fmod)
WEFT_SAME(fms)
WEFT_SAME(fnma)
WEFT_SAME(hypot)
WEFT_SAME(lgamma)
WEFT_SAME(log)
WEFT_SAME(log10)
WEFT_SAME(log1p)
WEFT_SAME(log2)
WEFT_SAME(mul)
WEFT_SAME(nextafter)
WEFT_SAME(reciprocal)
WEFT_SAME(rsqrt)
WEFT_SAME(sign)
WEFT_SAME(sin)
WEFT_SAME(sinh)
WEFT_SAME(sqrt)
WEFT_SAME(sub)
WEFT_SAME(tan)
WEFT_SAME(tanh)
WEFT_SAME(trunc)
WEFT_RENAMED(T, div, divide)
WEFT_RENAMED(T, fabs, abs)
WEFT_RENAMED(T, fmax, maximum)
WEFT_RENAMED(T, fmin, minimum)
WEFT_RENAMED(T, max, maximum)
WEFT_RENAMED(T, min, minimum)
WEFT_RENAMED(T, nearbyint, round)
WEFT_RENAMED(T, neg, negate)
WEFT_RENAMED(T, pow, power)
WEFT_RENAMED(T, rint, round)
WEFT_RENAMED(T, round, round_half_away)
WEFT_RENAMED(bool, isfinite, is_finite)
WEFT_RENAMED(bool, isinf, is_inf)
WEFT_RENAMED(bool, isnan, is_nan)

#undef WEFT_SAME
#undef WEFT_RENAMED
#undef WEFT_LIKE_XSIMD
