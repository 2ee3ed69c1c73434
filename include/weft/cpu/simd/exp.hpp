#pragma once

#include <numbers>

#include <weft/cpu/simd/approximation.hpp>
#include <weft/cpu/simd/coefficients.hpp>

// The exponential, and the functions that share its reduction: x = n ln(2) + r for an integer n and |r| <=
// ln(2) / 2, so that exp(x) = 2^n exp(r). A polynomial gives exp(r), and 2^n is made from exponent bits.
namespace weft::detail::inline WEFT_ISA::simd {

/// The integer n of a reduction, and with it the power 2^n.
template <class T>
struct Exponent {
  static constexpr double shifter = integer_shifter<T> + exponent_bias<T> - 1;

  Batch<T> shifted, n;

  /// The integer nearest to x * factor.
  WEFT_INLINE Exponent(Batch<T> x, double factor)
      : shifted(fma(x, number<T>(factor), number<T>(shifter))), n(sub(shifted, number<T>(shifter))) {}

  /// 2^(n - 1), which must be a normal number.
  WEFT_INLINE Batch<T> half_power() const { return from_exponent<T>(to_bits(shifted)); }

  /// x - n ln(2)
  WEFT_INLINE Batch<T> remainder(Batch<T> x) const {
    return fnma(n, Batch<T>(Coefficients<T>::ln2[1]), fnma(n, Batch<T>(Coefficients<T>::ln2[0]), x));
  }
};

/// exp is zero below the first and infinite above the second.
template <class T>
inline constexpr double exp_lowest = sizeof(T) == 4 ? -104 : -745.25;
template <class T>
inline constexpr double exp_highest = sizeof(T) == 4 ? 89 : 710;

/// A moderate argument lies between exp_lowest - 15 and 40, which makes `scale` cheaper.
enum class Range { full, moderate };

/// value * 2^n, rounded once, where n comes from an `x` <= exp_highest. Lanes with x below exp_lowest are set
/// to zero directly, since a product that underflows is very slow on x86.
template <Range Reach = Range::full, class T>
WEFT_INLINE Batch<T> scale(Batch<T> value, const Exponent<T>& exponent, Batch<T> x) {
  const Batch<T> lowest = number<T>(exp_lowest<T>);
#if WEFT_AVX512
  if constexpr (sizeof(T) == 4)
    return _mm512_maskz_scalef_ps(_mm512_cmp_ps_mask(x, lowest, _CMP_NLT_UQ), value, exponent.n);
  else
    return _mm512_maskz_scalef_pd(_mm512_cmp_pd_mask(x, lowest, _CMP_NLT_UQ), value, exponent.n);
#else
  // Two factors, each a normal number.
  using Words = Batch<Bits<T>>;
  const Batch<T> vanishes(__builtin_bit_cast(typename Batch<T>::register_type, (x < lowest).data));
  Batch<T> first, second;
  if constexpr (Reach == Range::moderate) {
    first = from_exponent<T>(to_bits(exponent.shifted) + Words(Bits<T>{61}));
    second = number<T>(0x1p-60);
  } else {
    const Words both = to_bits(exponent.shifted) + Words(Bits<T>{exponent_bias<T> + 1}),
                half = shift_right<1>(both);
    first = from_exponent<T>(half);
    second = from_exponent<T>(both - half);
  }
  const Batch<T> product = mul(mul(value, xsimd::bitwise_andnot(first, vanishes)), second);
  return Reach == Range::moderate ? product : xsimd::bitwise_andnot(product, vanishes);
#endif
}

template <Range Reach, class T>
WEFT_INLINE Batch<T> exp_of_bounded(Batch<T> x) {
  const Exponent<T> exponent(x, std::numbers::log2e);
  const Batch<T> r = exponent.remainder(x);
  return scale<Reach>(fma(polynomial(r, Coefficients<T>::exp), r, number<T>(1)), exponent, x);
}

template <class T>
WEFT_INLINE Batch<T> exp(Batch<T> x) {
#if !WEFT_AVX512
  // Where every result is a normal number, scaling is one addition to the exponent's bits.
  if (all(abs(x) < number<T>(86, 707))) [[likely]] {
    const Exponent<T> exponent(x, std::numbers::log2e);
    const Batch<T> r = exponent.remainder(x),
                   mantissa = fma(polynomial(r, Coefficients<T>::exp), r, number<T>(1));
    const auto power = shift_left<mantissa_bits<T>>(to_bits(exponent.shifted) -
                                                    Batch<Bits<T>>(Bits<T>{exponent_bias<T> - 1}));
    return reinterpret<T>(to_bits(mantissa) + power);
  }
#endif
  return exp_of_bounded<Range::full>(at_most(x, number<T>(exp_highest<T>)));
}

/// expm1(r) for |r| <= ln(2) / 2.
template <class T>
WEFT_INLINE Batch<T> expm1_reduced(Batch<T> r) {
  return fma(polynomial(r, Coefficients<T>::expm1), mul(r, r), r);
}

/// exp(high + low) in two parts, to be finished by `scale`. For functions that need the argument's extra
/// digits; high + low must not exceed exp_highest by much.
template <class T>
struct ExtendedExp {
  Batch<T> argument;
  Exponent<T> exponent;
  Batch<T> mantissa;

  WEFT_INLINE ExtendedExp(Batch<T> high, Batch<T> low)
      : argument(add(high, low)), exponent(argument, std::numbers::log2e) {
    const auto& ln2 = Coefficients<T>::ln2;
    const Batch<T> r = add(fnma(exponent.n, Batch<T>(ln2[0]), high), fnma(exponent.n, Batch<T>(ln2[1]), low));
    mantissa = add(expm1_reduced(r), number<T>(1));
  }
};

template <class T>
WEFT_INLINE Batch<T> expm1(Batch<T> x) {
  const Batch<T> bounded = at_least(at_most(x, number<T>(exp_highest<T>)), number<T>(-40));
  const Exponent<T> exponent(bounded, std::numbers::log2e);
  // Half the result first, since 2^n itself can overflow when the result does not.
  const Batch<T> power = exponent.half_power();
  const Batch<T> half = fma(power, expm1_reduced(exponent.remainder(bounded)), sub(power, number<T>(0.5)));
  return select(abs(x) < number<T>(0x1p-60), x, add(half, half));
}

/// With size = n ln(2) / 2 + r and c = r coth(r), exp(2 r) is (c + r) / (c - r). So one division finishes
/// both the exponential and tanh, and the series for c is very short.
template <class T>
WEFT_INLINE Batch<T> tanh_from_exp(Batch<T> size) {
  size = at_most(size, number<T>(10, 20));
  const Exponent<T> exponent(size, 2 * std::numbers::log2e);
  // One part of ln(2) is enough: tanh never magnifies a relative error in its argument.
  const Batch<T> r = fnma(exponent.n, number<T>(std::numbers::ln2 / 2), size), z = mul(r, r);
  const Batch<T> c = fma(polynomial(z, Coefficients<T>::coth), z, number<T>(1));
  const Batch<T> weight = sub(exponent.half_power(), number<T>(0.5)), sum = add(c, r);
  return divide(fma(weight, sum, r), fma(weight, sum, c));
}

template <class T>
WEFT_INLINE Batch<T> tanh(Batch<T> x) {
#if WEFT_AVX512
  if constexpr (sizeof(T) == 4) {
    const Batch<T> size = at_most(abs(x), number<T>(9));
    const auto index = shift_right<21>(to_bits(fma(size, number<T>(0.75), number<T>(0.5))));
    return times_sign(piecewise_polynomial(sub(size, look_up(tanh_centres, index)), tanh_table, index), x);
  }
#endif
  return times_sign(tanh_from_exp(abs(x)), x);
}

/// exp(x) as `top / bottom`, for an x of at most 40, with exp(r) as a quotient as in tanh.
template <class T>
struct ExpQuotient {
  Batch<T> top, bottom;

  WEFT_INLINE explicit ExpQuotient(Batch<T> x) {
    x = at_least(x, number<T>(exp_lowest<T> - 1));
    const Exponent<T> exponent(x, std::numbers::log2e);
    const Batch<T> r = exponent.remainder(x), z = mul(r, r);
    const Batch<T> c = fma(polynomial(z, Coefficients<T>::half_coth), z, number<T>(2));
    top = scale<Range::moderate>(add(c, r), exponent, x);
    bottom = sub(c, r);
  }
};

template <class T>
WEFT_INLINE Batch<T> sigmoid(Batch<T> x) {
  const ExpQuotient<T> power(at_most(x, number<T>(20, 40)));
  return divide(power.top, add(power.top, power.bottom));
}

/// The derivative of tanh: 4 e / (1 + e)^2, where e = exp(-2 |x|).
template <class T>
WEFT_INLINE Batch<T> tanh_slope(Batch<T> x) {
  const ExpQuotient<T> power(mul(abs(x), number<T>(-2)));
  const Batch<T> mean = mul(add(power.top, power.bottom), number<T>(0.5));
  return divide(mul(power.top, power.bottom), mul(mean, mean));
}

}  // namespace weft::detail::inline WEFT_ISA::simd
