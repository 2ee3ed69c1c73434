#pragma once

#include <limits>
#include <numbers>

#include <weft/cpu/simd/basic.hpp>
#include <weft/cpu/simd/log.hpp>

// Scaling by powers of two, which is exact, and keeps squares and long products within range.
namespace weft::detail::inline WEFT_ISA::linalg {

using simd::Batch;

template <class T>
WEFT_INLINE T first_lane(Batch<T> x) {
  return simd::as_vector<T>(x)[0];
}

/// The power of two just below a number's magnitude, as far as it and its reciprocal are normal numbers.
template <class T>
struct Scale {
  Batch<T> unit;
  Batch<T> reciprocal;

  WEFT_INLINE explicit Scale(Batch<T> x) {
    using Bits = Batch<simd::Bits<T>>;
    constexpr T least = (std::numeric_limits<T>::min)();
    unit = simd::reinterpret<T>(simd::to_bits(x) & Bits(simd::infinity_bits<T>));
    unit = simd::at_most(simd::at_least(unit, Batch<T>(least)), Batch<T>(1 / least));
    const Bits one = simd::to_bits(Batch<T>(1));
    reciprocal = simd::reinterpret<T>(one + one - simd::to_bits(unit));
  }
};

/// A product that neither overflows nor underflows on the way: a fraction times a power of two.
template <class T>
class ScaledProduct {
 public:
  WEFT_INLINE explicit ScaledProduct(Batch<T> sign) : fraction_(sign) {}

  WEFT_INLINE void multiply(Batch<T> factor) {
    fraction_ = take_exponent(simd::mul(fraction_, take_exponent(factor)));
  }

  WEFT_INLINE Batch<T> times(Batch<T> x) const {
    const Batch<T> limit(2 * (bias - 1));
    const Batch<T> exponent = simd::at_most(simd::at_least(exponent_, simd::negate(limit)), limit);
    const Batch<T> half = simd::floor(simd::mul(exponent, Batch<T>(0.5)));
    return simd::mul(simd::mul(simd::mul(x, power_of_two(half)), fraction_),
                     power_of_two(simd::sub(exponent, half)));
  }

  WEFT_INLINE Batch<T> sign() const { return simd::sign(fraction_); }

  WEFT_INLINE Batch<T> log_of_magnitude() const {
    return simd::fma(exponent_, Batch<T>(std::numbers::ln2_v<T>), simd::log(simd::abs(fraction_)));
  }

 private:
  static constexpr int shift = simd::mantissa_bits<T>;
  static constexpr T bias = simd::exponent_bias<T>;
  /// A small whole number that is added to this one shows in the lowest bits.
  static constexpr T shifter = static_cast<T>(simd::Bits<T>{1} << shift);

  WEFT_INLINE static Batch<T> power_of_two(Batch<T> exponent) {
    return simd::from_exponent<T>(simd::to_bits(simd::add(exponent, Batch<T>(shifter + bias))));
  }

  WEFT_INLINE Batch<T> take_exponent(Batch<T> x) {
    const Scale<T> scale(x);
    const auto bits = simd::shift_right<shift>(simd::to_bits(scale.unit)) | simd::to_bits(Batch<T>(shifter));
    exponent_ = simd::add(exponent_, simd::sub(simd::reinterpret<T>(bits), Batch<T>(shifter + bias)));
    return simd::mul(x, scale.reciprocal);
  }

  Batch<T> fraction_;
  Batch<T> exponent_ = Batch<T>(T{0});
};

}  // namespace weft::detail::inline WEFT_ISA::linalg
