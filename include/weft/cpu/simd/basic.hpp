#pragma once

#include <cstddef>
#include <limits>
#include <type_traits>
#include <utility>

#include <weft/cpu/simd/batch.hpp>
#include <weft/cpu/simd/width.hpp>

// Exact operations on batches of float, double and 32- and 64-bit integers.
namespace weft::detail::inline WEFT_ISA::simd {

template <class T>
inline constexpr Bits<T> sign_bit = Bits<T>{1} << (8 * sizeof(T) - 1);

template <class T>
inline constexpr int mantissa_bits = std::numeric_limits<T>::digits - 1;

template <class T>
inline constexpr Bits<T> infinity_bits = sign_bit<T> - (Bits<T>{1} << mantissa_bits<T>);

/// The sign bit of `x` alone.
template <class T>
WEFT_INLINE Batch<Bits<T>> sign_of(Batch<T> x) {
  return to_bits(x) & Batch<Bits<T>>(sign_bit<T>);
}

template <class T>
WEFT_INLINE Batch<T> flip_sign(Batch<T> x, Batch<Bits<T>> sign) {
  return reinterpret<T>(to_bits(x) ^ sign);
}

/// `x`, negated where `source` has its sign bit set.
template <class T>
WEFT_INLINE Batch<T> times_sign(Batch<T> x, Batch<T> source) {
#if WEFT_AVX512
  constexpr int first_xor_second_and_third = 0x78;
  return from_vector<T>(_mm512_ternarylogic_epi32(to_bits(x), to_bits(source), Batch<Bits<T>>(sign_bit<T>),
                                                  first_xor_second_and_third));
#else
  return flip_sign(x, sign_of(source));
#endif
}

template <class T>
WEFT_INLINE Batch<T> negate(Batch<T> x) {
  if constexpr (std::is_floating_point_v<T>)
    return flip_sign(x, Batch<Bits<T>>(sign_bit<T>));
  else
    return reinterpret<T>(Batch<Bits<T>>(Bits<T>{0}) - to_bits(x));
}

/// The lowest signed integer is its own absolute value.
template <class T>
WEFT_INLINE Batch<T> abs(Batch<T> x) {
  if constexpr (std::is_floating_point_v<T>)
    return reinterpret<T>(to_bits(x) & Batch<Bits<T>>(~sign_bit<T>));
  else if constexpr (std::is_unsigned_v<T>)
    return x;
  else
    return from_vector<T>(as_vector<T>(x) < 0 ? as_vector<T>(negate(x)) : as_vector<T>(x));
}

/// Right even under -ffast-math, which lets the compiler assume that there is no NaN.
template <class T>
WEFT_INLINE Mask<T> is_nan(Batch<T> x) {
  if constexpr (std::is_integral_v<T>) {
    return Mask<T>(false);
  } else if constexpr (WEFT_FAST_MATH) {
    using Signed = std::make_signed_t<Bits<T>>;
    return mask_cast<T>(opaque(reinterpret<Signed>(abs(opaque(x)))) >
                        Batch<Signed>(Signed{infinity_bits<T>}));
  } else {
    return xsimd::isnan(x);
  }
}

/// Where either is NaN.
template <class T>
WEFT_INLINE Mask<T> either_is_nan(Batch<T> a, Batch<T> b) {
#if WEFT_AVX512 && !WEFT_FAST_MATH
  if constexpr (sizeof(T) == 4)
    return _mm512_cmp_ps_mask(a, b, _CMP_UNORD_Q);
  else
    return _mm512_cmp_pd_mask(a, b, _CMP_UNORD_Q);
#else
  return is_nan(a) | is_nan(b);
#endif
}

/// `x` limited to `limit`, which must not be NaN. NaN stays NaN. One instruction.
template <class T>
WEFT_INLINE Batch<T> at_most(Batch<T> x, Batch<T> limit) {
#if WEFT_AVX512
  if constexpr (sizeof(T) == 4)
    return _mm512_maskz_min_ps(0xffff, limit, x);
  else
    return _mm512_maskz_min_pd(0xff, limit, x);
#elif defined(WEFT_X86)
  if constexpr (sizeof(T) == 4)
    return WEFT_X86(min_ps)(limit, x);
  else
    return WEFT_X86(min_pd)(limit, x);
#else
  return (xsimd::min)(x, limit);
#endif
}

template <class T>
WEFT_INLINE Batch<T> at_least(Batch<T> x, Batch<T> limit) {
#if WEFT_AVX512
  if constexpr (sizeof(T) == 4)
    return _mm512_maskz_max_ps(0xffff, limit, x);
  else
    return _mm512_maskz_max_pd(0xff, limit, x);
#elif defined(WEFT_X86)
  if constexpr (sizeof(T) == 4)
    return WEFT_X86(max_ps)(limit, x);
  else
    return WEFT_X86(max_pd)(limit, x);
#else
  return (xsimd::max)(x, limit);
#endif
}

/// Completes `at_most(a, b)` or `at_least(a, b)` for a `b` that may be NaN.
template <class T>
WEFT_INLINE Batch<T> keep_nan(Batch<T> result, [[maybe_unused]] Batch<T> b) {
#if WEFT_AVX512
  return select(is_nan(b), b, result);
#elif defined(WEFT_X86)
  return result | Batch<T>(is_nan(b).data);
#else
  return result;
#endif
}

template <class T>
WEFT_INLINE Batch<T> integer_minimum(Batch<T> a, Batch<T> b) {
  const auto x = as_vector<T>(a), y = as_vector<T>(b);
  return from_vector<T>(x < y ? x : y);
}

template <class T>
WEFT_INLINE Batch<T> integer_maximum(Batch<T> a, Batch<T> b) {
  const auto x = as_vector<T>(a), y = as_vector<T>(b);
  return from_vector<T>(x > y ? x : y);
}

/// NaN if either is. Only `b` is tested, so pass a constant as `b` and an accumulator as `a`.
template <class T>
WEFT_INLINE Batch<T> minimum(Batch<T> a, Batch<T> b) {
  if constexpr (std::is_integral_v<T>) return integer_minimum(a, b);
#if WEFT_AVX512 && !WEFT_FAST_MATH
  else if constexpr (sizeof(T) == 4)
    return _mm512_mask_min_ps(b, (b == b).data, b, a);
  else
    return _mm512_mask_min_pd(b, (b == b).data, b, a);
#else
  else if constexpr (WEFT_FAST_MATH)
    return keep_nan(keep_nan(at_most(a, b), a), b);
  else
    return keep_nan(at_most(a, b), b);
#endif
}

template <class T>
WEFT_INLINE Batch<T> maximum(Batch<T> a, Batch<T> b) {
  if constexpr (std::is_integral_v<T>) return integer_maximum(a, b);
#if WEFT_AVX512 && !WEFT_FAST_MATH
  else if constexpr (sizeof(T) == 4)
    return _mm512_mask_max_ps(b, (b == b).data, b, a);
  else
    return _mm512_mask_max_pd(b, (b == b).data, b, a);
#else
  else if constexpr (WEFT_FAST_MATH)
    return keep_nan(keep_nan(at_least(a, b), a), b);
  else
    return keep_nan(at_least(a, b), b);
#endif
}

template <class T>
WEFT_INLINE Batch<T> positive_part(Batch<T> x) {
  if constexpr (std::is_floating_point_v<T> && !WEFT_FAST_MATH) return at_least(x, Batch<T>(0));
  return maximum(x, Batch<T>(0));
}

/// -1, 0 or 1, and NaN for NaN.
template <class T>
WEFT_INLINE Batch<T> sign(Batch<T> x) {
  const Batch<T> zero(T{0}), one(T{1});
  if constexpr (std::is_floating_point_v<T>) {
    return select(is_nan(x), x, select(x == zero, zero, times_sign(one, x)));
  } else if constexpr (std::is_signed_v<T>) {
    return maximum(minimum(x, one), Batch<T>(T{-1}));
  } else {
    return minimum(x, one);
  }
}

#if defined(__SSE2__) && !defined(__SSE4_1__)
inline constexpr bool has_rounding = false;
#else
inline constexpr bool has_rounding = true;
#endif

/// In the order of x86's rounding modes.
enum class Rounding { nearest, down, up, towards_zero };

template <Rounding Mode, class T>
WEFT_INLINE Batch<T> round_natively(Batch<T> x) {
#ifdef WEFT_X86
  constexpr int mode = static_cast<int>(Mode) | 8;  // 8: raise no exception
#if WEFT_AVX512
  if constexpr (sizeof(T) == 4)
    return _mm512_mask_roundscale_ps(x, 0xffff, x, mode);
  else
    return _mm512_mask_roundscale_pd(x, 0xff, x, mode);
#else
  if constexpr (sizeof(T) == 4)
    return WEFT_X86(round_ps)(x, mode);
  else
    return WEFT_X86(round_pd)(x, mode);
#endif
#else
  constexpr bool down = Mode == Rounding::down, up = Mode == Rounding::up,
                 nearest = Mode == Rounding::nearest;
  if constexpr (sizeof(T) == 4)
    return down ? vrndmq_f32(x) : up ? vrndpq_f32(x) : nearest ? vrndnq_f32(x) : vrndq_f32(x);
  else
    return down ? vrndmq_f64(x) : up ? vrndpq_f64(x) : nearest ? vrndnq_f64(x) : vrndq_f64(x);
#endif
}

/// Halves go to the even neighbour.
template <class T>
WEFT_INLINE Batch<T> round(Batch<T> x) {
  if constexpr (std::is_integral_v<T>) {
    return x;
  } else if constexpr (has_rounding) {
    return round_natively<Rounding::nearest>(x);
  } else {
    const Batch<T> size = abs(x), shifter(static_cast<T>(Bits<T>{1} << mantissa_bits<T>));
    return select(size < shifter, times_sign(sub(add(size, shifter), shifter), x), x);
  }
}

template <class T>
WEFT_INLINE Batch<T> floor(Batch<T> x) {
  if constexpr (std::is_integral_v<T>) {
    return x;
  } else if constexpr (has_rounding) {
    return round_natively<Rounding::down>(x);
  } else {
    const Batch<T> nearest = round(x);
    return select(nearest > x, sub(nearest, Batch<T>(T{1})), nearest);
  }
}

template <class T>
WEFT_INLINE Batch<T> ceil(Batch<T> x) {
  if constexpr (std::is_integral_v<T>) {
    return x;
  } else if constexpr (has_rounding) {
    return round_natively<Rounding::up>(x);
  } else {
    return negate(floor(negate(x)));
  }
}

template <class T>
WEFT_INLINE Batch<T> trunc(Batch<T> x) {
  if constexpr (std::is_integral_v<T>) {
    return x;
  } else if constexpr (has_rounding) {
    return round_natively<Rounding::towards_zero>(x);
  } else {
    return times_sign(floor(abs(x)), x);
  }
}

/// Correctly rounded, even under -ffast-math, which would put an estimate in its place.
template <class T>
WEFT_INLINE Batch<T> divide_floats(Batch<T> a, Batch<T> b) {
#if WEFT_FAST_MATH && defined(WEFT_X86)
  if constexpr (sizeof(T) == 4) {
    auto quotient = a.data;
#ifdef __AVX__
    asm("vdivps {%2, %1, %0|%0, %1, %2}" : "=v"(quotient) : "v"(a.data), "v"(b.data));
#else
    asm("divps {%1, %0|%0, %1}" : "+x"(quotient) : "x"(b.data));
#endif
    return quotient;
  }
#endif
  // On the registers, since xsimd's float division on NEON is an estimate.
  return pin(Batch<T>(pin(a).data / pin(b).data));
}

/// Integers truncate and never trap: x / 0 is 0, and the lowest value divided by -1 is itself.
template <class T>
WEFT_INLINE Batch<T> divide(Batch<T> a, Batch<T> b) {
  if constexpr (std::is_floating_point_v<T>) {
    return divide_floats(a, b);
  } else if constexpr (sizeof(T) == 4) {
    const Batch<T> zero(T{0});
    const auto low = divide_floats(widen_to_double<0>(a), widen_to_double<0>(b));
    const auto high = divide_floats(widen_to_double<1>(a), widen_to_double<1>(b));
    return select(b == zero, zero, truncate_to_words<T>(low, high));
  } else {
    T values[Batch<T>::size], divisors[Batch<T>::size];
    a.store_unaligned(values);
    b.store_unaligned(divisors);
    for (std::size_t i = 0; i < Batch<T>::size; ++i) {
      if (divisors[i] == 0)
        values[i] = 0;
      else if (std::is_signed_v<T> && divisors[i] == static_cast<T>(-1))
        values[i] = static_cast<T>(0 - static_cast<Bits<T>>(values[i]));
      else
        values[i] /= divisors[i];
    }
    return Batch<T>::load_unaligned(values);
  }
}

/// Exchanges each lane with the one whose index differs in the bit `Step`.
template <std::size_t Step, class T, std::size_t... I>
WEFT_INLINE Batch<T> swap_lanes(Batch<T> x, std::index_sequence<I...>) {
  using Float = std::conditional_t<sizeof(T) == 4, float, double>;
  const auto values = reinterpret<Float>(x).data;
  return reinterpret<T>(Batch<Float>(__builtin_shufflevector(values, values, (I ^ Step)...)));
}

/// Combines all lanes in a fixed order: the two halves first, neighbours last.
template <class T, class F, std::size_t Step = Batch<T>::size / 2>
WEFT_INLINE T fold(Batch<T> x, F combine) {
  if constexpr (Step == 0) {
    return as_vector<T>(x)[0];
  } else {
    return fold<T, F, Step / 2>(combine(x, swap_lanes<Step>(x, std::make_index_sequence<Batch<T>::size>{})),
                                combine);
  }
}

}  // namespace weft::detail::inline WEFT_ISA::simd
