#pragma once

#include <array>
#include <cstddef>
#include <limits>

#include <weft/cpu/simd/basic.hpp>
#include <weft/cpu/simd/batch.hpp>

// Tools that the elementary functions share. Each of those *reduces* its argument to a short interval by an
// identity, evaluates a polynomial from coefficients.hpp there, and undoes the reduction.
namespace weft::detail::inline WEFT_ISA::simd {

template <class T>
WEFT_INLINE Batch<T> number(double value) {
  return Batch<T>(static_cast<T>(value));
}

template <class T>
WEFT_INLINE Batch<T> number(double for_float, double for_double) {
  return number<T>(sizeof(T) == 4 ? for_float : for_double);
}

/// Repeats a statement for `i` from 0 to `count`. A function `f_of_each` replaces a few batches with their
/// `f`, a few instructions of each in turn.
#define WEFT_FOR_EACH(i, count) _Pragma("GCC unroll 4") for (std::size_t i = 0; i < (count); ++i)

/// Has all of them computed here, where GCC would put each off until its use.
template <class T, std::size_t N>
WEFT_INLINE void keep_in_step([[maybe_unused]] Batch<T> (&batches)[N]) {
#ifdef WEFT_X86
  if constexpr (N > 1) {
    WEFT_FOR_EACH(i, N) asm volatile("" : "+x"(batches[i].data));
  }
#endif
}

// From bits, since -ffinite-math-only makes the constants themselves undefined.
template <class T>
WEFT_INLINE Batch<T> positive_infinity() {
  return reinterpret<T>(opaque(Batch<Bits<T>>(infinity_bits<T>)));
}

template <class T>
WEFT_INLINE Batch<T> not_a_number() {
  return reinterpret<T>(opaque(Batch<Bits<T>>(infinity_bits<T> | infinity_bits<T> >> 1)));
}

template <class T>
inline constexpr int exponent_bias = std::numeric_limits<T>::max_exponent - 1;

/// Adding this to a value of moderate size rounds it to an integer, since the sum has no bits left for a
/// fraction. The sum's low bits then hold that integer, and subtracting the shifter again gives it as a
/// float.
template <class T>
inline constexpr double integer_shifter = sizeof(T) == 4 ? 0x1.8p23 : 0x1.8p52;

/// 2^(e - exponent_bias), for the e that the low bits hold.
template <class T>
WEFT_INLINE Batch<T> from_exponent(Batch<Bits<T>> bits) {
  return reinterpret<T>(shift_left<mantissa_bits<T>>(bits));
}

/// A product that is only multiplied further, and so cannot be contracted. Unlike `mul`, it lets the compiler
/// see what two calls have in common, such as the sine and the cosine of one angle.
template <class T>
WEFT_INLINE Batch<T> factor(Batch<T> a, Batch<T> b) {
  return pin(pin(a) * pin(b));
}

/// Horner's rule, lowest power first. A long polynomial runs its high terms as two chains, to halve the
/// latency.
template <class T, std::size_t N>
WEFT_INLINE Batch<T> polynomial(Batch<T> x, const std::array<T, N>& terms) {
  constexpr std::size_t serial = N < 10 ? N - 1 : 2 + N % 2;
  Batch<T> sum(terms[N - 1]);
  if constexpr (N >= 10) {
    const Batch<T> square = mul(x, x);
    Batch<T> other(terms[N - 2]);
#pragma GCC unroll 16
    for (std::size_t i = N - 2; i > serial; i -= 2) {
      sum = fma(sum, square, Batch<T>(terms[i - 1]));
      other = fma(other, square, Batch<T>(terms[i - 2]));
    }
    sum = fma(sum, x, other);
  }
#pragma GCC unroll 16
  for (std::size_t i = serial; i > 0; --i) sum = fma(sum, x, Batch<T>(terms[i - 1]));
  return sum;
}

/// Estrin's scheme: the low half of the terms, plus the high half times a power of x. It has the least
/// latency, and rounds a little worse than `polynomial`.
template <std::size_t First = 0, std::size_t Span = 32, class T, std::size_t N>
WEFT_INLINE Batch<T> polynomial_by_halves(Batch<T> x, const std::array<T, N>& terms) {
  static_assert(N <= 32);
  if constexpr (Span == 1) {
    return Batch<T>(terms[First]);
  } else if constexpr (First + Span / 2 >= N) {
    return polynomial_by_halves<First, Span / 2>(x, terms);
  } else {
    Batch<T> power = x;
#pragma GCC unroll 4
    for (std::size_t reached = 1; reached < Span / 2; reached *= 2) power = factor(power, power);
    return fma(polynomial_by_halves<First + Span / 2, Span / 2>(x, terms), power,
               polynomial_by_halves<First, Span / 2>(x, terms));
  }
}

#ifdef __AVX2__
/// row[index % Length] for every lane, from an aligned row that fills one register, or two of AVX-512's.
template <std::size_t Length>
WEFT_INLINE Batch<float> look_up(const float (&row)[Length], Batch<Bits<float>> index) {
#if WEFT_AVX512
  if constexpr (Length == 32)
    return _mm512_permutex2var_ps(_mm512_load_ps(row), index, _mm512_load_ps(row + 16));
  else
    return _mm512_maskz_permutexvar_ps(0xffff, index, _mm512_load_ps(row));
#else
  return _mm256_permutevar8x32_ps(_mm256_load_ps(row), index);
#endif
}

/// Each lane's own polynomial, from column `index` of the table.
template <std::size_t N, std::size_t Length>
WEFT_INLINE Batch<float> piecewise_polynomial(Batch<float> x, const float (&table)[N][Length],
                                              Batch<Bits<float>> index) {
  Batch<float> sum = look_up(table[N - 1], index);
#pragma GCC unroll 8
  for (std::size_t i = N - 1; i > 0; --i) sum = fma(sum, x, look_up(table[i - 1], index));
  return sum;
}
#endif

/// The number `high + low`, kept in two parts for twice the precision.
template <class T>
struct Extended {
  Batch<T> high, low;
};

/// The rounded sum and its rounding error. Needs |a| >= |b|, or a = 0.
template <class T>
WEFT_INLINE Extended<T> exact_sum(Batch<T> a, Batch<T> b) {
  const Batch<T> high = add(a, b);
  return {high, add(sub(a, high), b)};
}

/// Two parts of half the digits each, whose products are exact.
template <class T>
WEFT_INLINE Extended<T> split_digits(Batch<T> x) {
  const Batch<T> scaled = mul(x, number<T>(0x1p12 + 1, 0x1p27 + 1));
  const Batch<T> high = sub(scaled, sub(scaled, x));
  return {high, sub(x, high)};
}

template <class T>
WEFT_INLINE Extended<T> exact_product(Batch<T> a, Batch<T> b) {
  const Batch<T> high = mul(a, b);
  if constexpr (has_fma) {
    return {high, fms(a, b, high)};
  } else {
    const Extended<T> x = split_digits(a), y = split_digits(b);
    return {high, fma(x.low, y.low, fma(x.low, y.high, fma(x.high, y.low, fms(x.high, y.high, high))))};
  }
}

}  // namespace weft::detail::inline WEFT_ISA::simd
