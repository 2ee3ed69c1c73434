#pragma once

#include <weft/cpu/simd/approximation.hpp>
#include <weft/cpu/simd/coefficients.hpp>
#include <weft/cpu/simd/exp.hpp>
#include <weft/cpu/simd/log.hpp>

// Powers, as exp(y log(x)). The exponential magnifies any error in its argument, so the logarithm and the
// product are carried as Extended numbers.
namespace weft::detail::inline WEFT_ISA::simd {

/// The logarithm with a dozen extra bits, as exponent ln(2) + 2 atanh(s),
/// where s = (mantissa - 1) / (mantissa + 1).
template <class T>
WEFT_INLINE Extended<T> extended_log(const Decomposed<T>& x) {
  using C = Coefficients<T>;
  const Batch<T> one = number<T>(1), top = sub(x.mantissa, one);
  const Extended<T> bottom = exact_sum(number<T>(2), top);
  const Batch<T> inverse = divide(one, bottom.high), s = mul(top, inverse);
  const Extended<T> back = exact_product(s, bottom.high);
  const Batch<T> s_low = mul(fnma(s, bottom.low, sub(sub(top, back.high), back.low)), inverse);

  const Extended<T> square = exact_product(s, s), cube = exact_product(square.high, s);
  const Batch<T> z = square.high;
  const Extended<T> series =
      exact_sum(Batch<T>(C::two_thirds[0]), fma(polynomial(z, C::pow), z, Batch<T>(C::two_thirds[1])));
  const Extended<T> tail = exact_product(cube.high, series.high);
  Batch<T> low = fma(fma(square.low, s, cube.low), series.high, fma(cube.high, series.low, tail.low));
  low = fma(add(s_low, s_low), add(fma(z, z, z), one), low);

  const Extended<T> fraction = exact_sum(add(s, s), tail.high);
  const Extended<T> total = exact_sum(mul(x.exponent, Batch<T>(C::ln2[0])), fraction.high);
  return {total.high, fma(x.exponent, Batch<T>(C::ln2[1]), add(add(low, fraction.low), total.low))};
}

/// With the special values of C99.
template <class T>
WEFT_INLINE Batch<T> pow(Batch<T> x, Batch<T> y) {
  const Batch<T> zero = number<T>(0), one = number<T>(1), huge = number<T>(0x1p70);
  y = at_least(at_most(y, huge), negate(huge));  // As good as infinite, and even.
  const Decomposed<T> parts = decompose(abs(x));
  const Extended<T> logarithm = extended_log(parts), product = exact_product(y, logarithm.high);

  const Mask<T> ordinary = abs(parts.exponent) < huge;
  const Batch<T> high = select(ordinary, product.high, mul(y, parts.exponent));
  const Batch<T> bounded = at_least(at_most(high, number<T>(exp_highest<T>)), number<T>(exp_lowest<T> - 1));
  const ExtendedExp<T> power(bounded, select(bounded == high, fma(y, logarithm.low, product.low), zero));
  Batch<T> result = scale(power.mantissa, power.exponent, power.argument);

  const Batch<T> half = mul(y, number<T>(0.5));
  const Mask<T> whole = round(y) == y, odd = whole & ~(round(half) == half);
  result = select(odd, times_sign(result, x), result);
  result = select((x < zero) & ordinary & ~whole, not_a_number<T>(), result);
  return select((y == zero) | (x == one), one, result);
}

/// `pow`, with squares and cubes as products, and for integers too.
template <class T>
WEFT_INLINE Batch<T> power(Batch<T> base, Batch<T> exponent) {
  using V = Batch<T>;
  if constexpr (std::is_floating_point_v<T>) {
    const auto squares = exponent == V(2);
    const auto is_product = squares | (exponent == V(3));
    const V squared = simd::mul(base, base);
    const V product = simd::select(squares, squared, simd::mul(squared, base));
    return xsimd::all(is_product) ? product : simd::select(is_product, product, simd::pow(base, exponent));
  } else {
    const auto negative = exponent < V(0);
    V power = simd::select(negative & ~(simd::abs(base) == V(1)), V(0), V(1));
    for (V bits = simd::select(negative, exponent & V(1), exponent); !xsimd::all(bits == V(0));
         bits = bits >> 1) {
      power = simd::select((bits & V(1)) == V(1), simd::mul(power, base), power);
      base = simd::mul(base, base);
    }
    return power;
  }
}

}  // namespace weft::detail::inline WEFT_ISA::simd
