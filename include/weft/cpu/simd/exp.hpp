#pragma once

#include <cstddef>
#include <numbers>

#include <weft/cpu/simd/approximation.hpp>
#include <weft/cpu/simd/coefficients.hpp>

// The exponential, and the functions that share its reduction: x = n ln(2) + r for an integer n and |r| <=
// ln(2) / 2, so that exp(x) = 2^n exp(r). A polynomial gives exp(r), and 2^n is made from exponent bits.
namespace weft::detail::inline WEFT_ISA::simd {

/// The integer n of a reduction, and with it the power 2^n. Unless it is `Biased`, the low bits of
/// `shifted` hold n itself, and there is no `half_power`.
template <class T, bool Biased = true>
struct Exponent {
  static constexpr double shifter = integer_shifter<T> + (Biased ? exponent_bias<T> - 1 : 0);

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

template <class T, std::size_t N>
WEFT_INLINE void exp_of_each(Batch<T> (&x)[N]) {
#if !WEFT_AVX512
  // Where every result is a normal number, scaling is one addition to the exponent's bits.
  Mask<T> is_moderate = abs(x[0]) < number<T>(86, 707);
  WEFT_FOR_EACH(i, N - 1) is_moderate = is_moderate & (abs(x[i + 1]) < number<T>(86, 707));
  if (all(is_moderate)) [[likely]] {
    Batch<Bits<T>> power[N];
    WEFT_FOR_EACH(i, N) {
      const Exponent<T, false> exponent(x[i], std::numbers::log2e);
      power[i] = shift_left<mantissa_bits<T>>(to_bits(exponent.shifted));
      x[i] = exponent.remainder(x[i]);
    }
    WEFT_FOR_EACH(i, N) x[i] = fma(polynomial(x[i], Coefficients<T>::exp), x[i], number<T>(1));
    WEFT_FOR_EACH(i, N) x[i] = reinterpret<T>(to_bits(x[i]) + power[i]);
    return;
  }
#endif
  WEFT_FOR_EACH(i, N) x[i] = exp_of_bounded<Range::full>(at_most(x[i], number<T>(exp_highest<T>)));
}

template <class T>
WEFT_INLINE Batch<T> exp(Batch<T> x) {
  Batch<T> one[]{x};
  exp_of_each(one);
  return one[0];
}

/// expm1(r) for |r| <= ln(2) / 2.
template <class T>
WEFT_INLINE Batch<T> expm1_reduced(Batch<T> r) {
  return fma(polynomial(r, Coefficients<T>::expm1), mul(r, r), r);
}

/// Exact for a whole x.
template <class T>
WEFT_INLINE Batch<T> exp2(Batch<T> x) {
  x = at_most(x, number<T>(129, 1025));
  const Exponent<T> exponent(x, 1);
  const Batch<T> ln2 = number<T>(std::numbers::ln2), r = mul(sub(x, exponent.n), ln2);
  return scale(fma(polynomial(r, Coefficients<T>::exp), r, number<T>(1)), exponent, mul(x, ln2));
}

/// exp(high + low) in two parts, to be finished by `scale`. For functions that need the argument's extra
/// digits; high + low must not exceed exp_highest by much.
template <class T>
struct ExtendedExp {
  Batch<T> argument;
  Exponent<T> exponent;
  Batch<T> mantissa_less_1, mantissa;

  WEFT_INLINE ExtendedExp(Batch<T> high, Batch<T> low)
      : argument(add(high, low)), exponent(argument, std::numbers::log2e) {
    const auto& ln2 = Coefficients<T>::ln2;
    const Batch<T> r = add(fnma(exponent.n, Batch<T>(ln2[0]), high), fnma(exponent.n, Batch<T>(ln2[1]), low));
    mantissa_less_1 = expm1_reduced(r);
    mantissa = add(mantissa_less_1, number<T>(1));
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
template <class T, std::size_t N>
WEFT_INLINE void tanh_of_each(Batch<T> (&x)[N]) {
  Batch<T> r[N], n[N], weight[N], z[N], c[N];
  WEFT_FOR_EACH(i, N) r[i] = at_most(abs(x[i]), number<T>(10, 20));
  keep_in_step(r);
  WEFT_FOR_EACH(i, N) {
    const Exponent<T> exponent(r[i], 2 * std::numbers::log2e);
    n[i] = exponent.n;
    weight[i] = sub(exponent.half_power(), number<T>(0.5));
  }
  keep_in_step(n);
  // One part of ln(2) is enough: tanh never magnifies a relative error in its argument.
  WEFT_FOR_EACH(i, N) r[i] = fnma(n[i], number<T>(std::numbers::ln2 / 2), r[i]);
  keep_in_step(r);
  WEFT_FOR_EACH(i, N) z[i] = mul(r[i], r[i]);
  keep_in_step(z);
  WEFT_FOR_EACH(i, N) c[i] = fma(polynomial(z[i], Coefficients<T>::coth), z[i], number<T>(1));
  keep_in_step(c);
  WEFT_FOR_EACH(i, N) {
    const Batch<T> sum = add(c[i], r[i]);
    r[i] = divide(fma(weight[i], sum, r[i]), fma(weight[i], sum, c[i]));
  }
  keep_in_step(r);
  WEFT_FOR_EACH(i, N) x[i] = times_sign(r[i], x[i]);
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
  Batch<T> one[]{x};
  tanh_of_each(one);
  return one[0];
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

/// x sigmoid(x). The power of two comes last, since the sigmoid is subnormal before the product is.
template <class T>
WEFT_INLINE Batch<T> silu(Batch<T> x) {
  const Batch<T> bounded = at_most(x, number<T>(20, 40));
  const Exponent<T> exponent(bounded, std::numbers::log2e);
  const Batch<T> r = exponent.remainder(bounded), z = mul(r, r);
  const Batch<T> c = fma(polynomial(z, Coefficients<T>::half_coth), z, number<T>(2)), top = add(c, r),
                 bottom = sub(c, r);
  if (all(abs(x) < number<T>(80, 700))) [[likely]] {
    const Batch<T> power = from_exponent<T>(to_bits(exponent.shifted) + Batch<Bits<T>>(Bits<T>{1}));
    return mul(divide(top, fma(top, power, bottom)), mul(x, power));
  }
  constexpr double further = 7;  // exceeds the logarithm of any |x| at which exp underflows
  const Batch<T> share = divide(top, add(scale<Range::moderate>(top, exponent, bounded), bottom));
  return times_sign(scale(mul(share, abs(x)), exponent, add(bounded, number<T>(further))), x);
}

/// The derivative of tanh: 4 e / (1 + e)^2, where e = exp(-2 |x|).
template <class T>
WEFT_INLINE Batch<T> tanh_slope(Batch<T> x) {
  const ExpQuotient<T> power(mul(abs(x), number<T>(-2)));
  const Batch<T> mean = mul(add(power.top, power.bottom), number<T>(0.5));
  return divide(mul(power.top, power.bottom), mul(mean, mean));
}

}  // namespace weft::detail::inline WEFT_ISA::simd
