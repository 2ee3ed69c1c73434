#pragma once

#include <cstdint>
#include <type_traits>

#include <weft/cpu/simd/target.hpp>

// WEFT_X86(add_ps) names the intrinsic for the target's full register width.
#if defined(__AVX512F__) && defined(__AVX512BW__) && defined(__AVX512DQ__) && defined(__AVX512VL__)
#define WEFT_AVX512 1
#define WEFT_X86(name) _mm512_##name
#else
#define WEFT_AVX512 0
#if defined(__AVX__)
#define WEFT_X86(name) _mm256_##name
#elif defined(__SSE2__)
#define WEFT_X86(name) _mm_##name
#endif
#endif

#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) || \
    __FINITE_MATH_ONLY__
#define WEFT_FAST_MATH 1
#else
#define WEFT_FAST_MATH 0
#endif

// A *batch* is one SIMD register, a *lane* one of its elements, and a *mask* a truth value for each lane.
// This file has the arithmetic that the rest of the folder is built from.
//
// Every function in this folder gives the same bits for one input whatever the other lanes hold and wherever
// it is inlined. So a floating product is always `mul` or `fma`, never a bare `*`, which a compiler may fuse.
namespace weft::detail::inline WEFT_ISA::simd {

#if defined(__AVX512F__) && !WEFT_AVX512
// Part of AVX-512 is not enough: such a build runs the AVX2 kernels, as WEFT_ISA says.
using Arch = std::conditional_t<XSIMD_WITH_FMA3_AVX2, xsimd::fma3<xsimd::avx2>, xsimd::avx2>;
#else
using Arch = xsimd::default_arch;
#endif

template <class T>
using Batch = xsimd::batch<T, Arch>;

template <class T>
using Mask = xsimd::batch_bool<T, Arch>;

#if WEFT_AVX512 || defined(__FMA__) || defined(__aarch64__)
inline constexpr bool has_fma = true;
#else
inline constexpr bool has_fma = false;
#endif

/// The unsigned integer as wide as T.
template <class T>
using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

/// The same register, seen as other lanes.
template <class To, class From>
WEFT_INLINE Batch<To> reinterpret(Batch<From> x) {
  return Batch<To>(__builtin_bit_cast(typename Batch<To>::register_type, x.data));
}

template <class T>
WEFT_INLINE Batch<Bits<T>> to_bits(Batch<T> x) {
  return reinterpret<Bits<T>>(x);
}

/// The register as the compiler's own vector of `Element`.
template <class Element, class T>
WEFT_INLINE auto as_vector(Batch<T> x) {
  using Vector [[gnu::vector_size(sizeof(x.data))]] = Element;
  return __builtin_bit_cast(Vector, x.data);
}

template <class T, class Vector>
WEFT_INLINE Batch<T> from_vector(Vector x) {
  return Batch<T>(__builtin_bit_cast(typename Batch<T>::register_type, x));
}

// xsimd's shifts make GCC 12 warn on AVX-512.
template <int Count, class T>
WEFT_INLINE Batch<T> shift_left(Batch<T> x) {
  return from_vector<T>(as_vector<Bits<T>>(x) << Count);
}

template <int Count, class T>
WEFT_INLINE Batch<T> shift_right(Batch<T> x) {
  return from_vector<T>(as_vector<T>(x) >> Count);
}

/// The same mask, for another type of the same width.
template <class To, class From>
WEFT_INLINE Mask<To> mask_cast(Mask<From> mask) {
  static_assert(sizeof(To) == sizeof(From));
  return Mask<To>(__builtin_bit_cast(typename Mask<To>::register_type, mask.data));
}

/// Hides a value's origin from the optimiser, at the cost of no instruction.
template <class T>
WEFT_INLINE Batch<T> opaque(Batch<T> x) {
  auto bits = x.data;
#if WEFT_AVX512
  asm("" : "+v"(bits));
#elif defined(WEFT_X86)
  asm("" : "+x"(bits));
#else
  asm("" : "+w"(bits));
#endif
  return Batch<T>(bits);
}

/// `opaque` where the compiler is allowed to rearrange arithmetic, and nothing elsewhere.
template <class T>
WEFT_INLINE Batch<T> pin(Batch<T> x) {
  if constexpr (WEFT_FAST_MATH && std::is_floating_point_v<T>)
    return opaque(x);
  else
    return x;
}

/// A sum that -ffast-math cannot reassociate.
template <class T>
WEFT_INLINE Batch<T> add(Batch<T> a, Batch<T> b) {
  return pin(pin(a) + pin(b));
}

template <class T>
WEFT_INLINE Batch<T> sub(Batch<T> a, Batch<T> b) {
  return pin(pin(a) - pin(b));
}

/// A product that is never contracted into an FMA. Integers wrap.
template <class T>
WEFT_INLINE Batch<T> mul(Batch<T> a, Batch<T> b) {
  if constexpr (std::is_floating_point_v<T>) {
    return opaque(pin(a) * pin(b));
  } else {
    // xsimd falls back on a signed scalar loop, whose overflow is undefined.
    return from_vector<T>(as_vector<Bits<T>>(a) * as_vector<Bits<T>>(b));
  }
}

/// a * b + c, rounded once when `has_fma`.
template <class T>
WEFT_INLINE Batch<T> fma(Batch<T> a, Batch<T> b, Batch<T> c) {
  if constexpr (has_fma && std::is_floating_point_v<T>)
    return pin(xsimd::fma(pin(a), pin(b), pin(c)));
  else
    return add(mul(a, b), c);
}

/// a * b - c
template <class T>
WEFT_INLINE Batch<T> fms(Batch<T> a, Batch<T> b, Batch<T> c) {
  if constexpr (has_fma && std::is_floating_point_v<T>)
    return pin(xsimd::fms(pin(a), pin(b), pin(c)));
  else
    return sub(mul(a, b), c);
}

/// c - a * b
template <class T>
WEFT_INLINE Batch<T> fnma(Batch<T> a, Batch<T> b, Batch<T> c) {
  // Not xsimd's, which is unfused on some targets that have the instruction.
  if constexpr (!has_fma || std::is_integral_v<T>) return sub(c, mul(a, b));
#ifdef WEFT_X86
  else if constexpr (sizeof(T) == 4)
    return pin(Batch<T>(WEFT_X86(fnmadd_ps)(pin(a), pin(b), pin(c))));
  else
    return pin(Batch<T>(WEFT_X86(fnmadd_pd)(pin(a), pin(b), pin(c))));
#else
  else
    return fma(-a, b, c);
#endif
}

template <class T>
WEFT_INLINE Batch<T> select(Mask<T> mask, Batch<T> if_true, Batch<T> if_false) {
  return xsimd::select(mask, if_true, if_false);
}

}  // namespace weft::detail::inline WEFT_ISA::simd
