#pragma once

#include <array>
#include <cstddef>
#include <limits>
#include <numbers>

#include <weft/cpu/simd/approximation.hpp>
#include <weft/cpu/simd/coefficients.hpp>
#include <weft/cpu/simd/exp.hpp>

// Logarithms. With x = mantissa * 2^exponent, log(x) = exponent ln(2) + log(mantissa).
namespace weft::detail::inline WEFT_ISA::simd {

/// x = mantissa * 2^exponent, with the mantissa in [0.75, 1.5).
template <class T>
struct Decomposed {
  Batch<T> mantissa, exponent;
};

/// For a positive normal number.
template <class T>
WEFT_INLINE Decomposed<T> decompose_normal(Batch<T> x) {
  using Words = Batch<Bits<T>>;
  constexpr Bits<T> unit = Bits<T>{1} << mantissa_bits<T>;
  const Words bits = to_bits(x) + Words(unit / 2);
  const Batch<T> shifted =
      reinterpret<T>(shift_right<mantissa_bits<T>>(bits) | to_bits(number<T>(integer_shifter<T>)));
  return {reinterpret<T>((bits & Words(unit - 1)) + to_bits(number<T>(0.75))),
          sub(shifted, number<T>(integer_shifter<T> + exponent_bias<T>))};
}

/// The exponent is -infinity for zero and infinity for infinity. One part is NaN for NaN and negative
/// numbers.
template <class T>
WEFT_INLINE Decomposed<T> decompose(Batch<T> x) {
#if WEFT_AVX512
  if constexpr (sizeof(T) == 4) {
    const Batch<T> mantissa = _mm512_maskz_getmant_ps(0xffff, x, _MM_MANT_NORM_p75_1p5, _MM_MANT_SIGN_nan);
    return {mantissa, sub<T>(_mm512_maskz_getexp_ps(0xffff, x), _mm512_maskz_getexp_ps(0xffff, mantissa))};
  } else {
    const Batch<T> mantissa = _mm512_maskz_getmant_pd(0xff, x, _MM_MANT_NORM_p75_1p5, _MM_MANT_SIGN_nan);
    return {mantissa, sub<T>(_mm512_maskz_getexp_pd(0xff, x), _mm512_maskz_getexp_pd(0xff, mantissa))};
  }
#else
  const Batch<T> smallest((std::numeric_limits<T>::min)()), largest((std::numeric_limits<T>::max)());
  if (xsimd::all((x >= smallest) & (x <= largest))) [[likely]]
    return decompose_normal(x);
  const Batch<T> zero = number<T>(0);
  const Mask<T> tiny = x < smallest;
  Decomposed<T> parts = decompose_normal(select(tiny, mul(x, number<T>(0x1p60)), x));
  parts.exponent = sub(parts.exponent, select(tiny, number<T>(60), zero));
  parts.exponent = select(x <= largest, parts.exponent, x);
  parts.exponent =
      select(x > zero, parts.exponent, select(x == zero, negate(positive_infinity<T>()), not_a_number<T>()));
  return parts;
#endif
}

/// log(1 + f), over the range that `terms` was fitted for. Double goes through 2 atanh(f / (2 + f)).
template <class T, std::size_t N>
WEFT_INLINE Batch<T> log1p_reduced(Batch<T> f, const std::array<T, N>& terms) {
  if constexpr (sizeof(T) == 4) {
    return fma(mul(polynomial(f, terms), f), f, f);
  } else {
    const Batch<T> s = divide(f, add(f, number<T>(2))), z = mul(s, s);
    return fnma(s, fnma(z, polynomial(z, terms), f), f);
  }
}

template <class T>
WEFT_INLINE Batch<T> log(Batch<T> x) {
  const Decomposed<T> parts = decompose(x);
  return fma(parts.exponent, number<T>(std::numbers::ln2),
             log1p_reduced(sub(parts.mantissa, number<T>(1)), Coefficients<T>::log));
}

/// Exact for a power of two.
template <class T>
WEFT_INLINE Batch<T> log2(Batch<T> x) {
  const Decomposed<T> parts = decompose(x);
  return fma(log1p_reduced(sub(parts.mantissa, number<T>(1)), Coefficients<T>::log),
             number<T>(std::numbers::log2e), parts.exponent);
}

/// Whole for a power of ten, since the leading part of exponent log10(2) is exact and is added last.
template <class T>
WEFT_INLINE Batch<T> log10(Batch<T> x) {
  constexpr double high = 0x1.344p-2, low = 4.605038981195214e-6;
  const Decomposed<T> parts = decompose(x);
  const Batch<T> fraction = log1p_reduced(sub(parts.mantissa, number<T>(1)), Coefficients<T>::log);
  return fma(parts.exponent, number<T>(high),
             fma(fraction, number<T>(std::numbers::log10e), mul(parts.exponent, number<T>(low))));
}

template <class T>
WEFT_INLINE Batch<T> log1p(Batch<T> x) {
  const Batch<T> one = number<T>(1);
  const Decomposed<T> parts = decompose(add(x, one));
  // What 1 + x rounded away goes back into the mantissa. The bounds keep it finite, and change no result.
  const Batch<T> bounded = at_most(x, number<T>(0x1p60)), lost = sub(bounded, sub(add(bounded, one), one));
  const Batch<T> exponent = at_least(at_most(parts.exponent, number<T>(60)), number<T>(-60));
  const Batch<T> inverse_power =
      from_exponent<T>(to_bits(sub(number<T>(integer_shifter<T> + exponent_bias<T>), exponent)));
  const Batch<T> f = fma(lost, inverse_power, sub(parts.mantissa, one));
  const Batch<T> result =
      fma(parts.exponent, number<T>(std::numbers::ln2), log1p_reduced(f, Coefficients<T>::log));
  return reinterpret<T>(to_bits(result) | sign_of(x));
}

/// log(1 + exp(x)), as max(x, 0) + log1p(exp(-|x|)).
template <class T>
WEFT_INLINE Batch<T> softplus(Batch<T> x) {
  // Beyond x = 40 the second term is lost in the sum, so it is kept from underflowing.
  const Batch<T> argument = at_most(x, at_least(negate(x), number<T>(-40)));
  const Batch<T> t = exp_of_bounded<Range::moderate>(
      WEFT_AVX512 ? argument : at_least(argument, number<T>(exp_lowest<T> - 1)));
  return add(at_least(x, number<T>(0)), log1p_reduced(t, Coefficients<T>::softplus));
}

}  // namespace weft::detail::inline WEFT_ISA::simd
