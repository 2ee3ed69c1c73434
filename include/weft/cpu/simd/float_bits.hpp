#pragma once

#include <type_traits>

#include <weft/cpu/simd/basic.hpp>
#include <weft/cpu/simd/batch.hpp>

// Functions that read or change the bits of floats. The tests are right even under -ffast-math.
namespace weft::detail::inline WEFT_ISA::simd {

/// The bits of |x|, which are ordered as the sizes are, with NaN above infinity.
template <class T>
WEFT_INLINE auto size_bits(Batch<T> x) {
  const auto bits = reinterpret<std::make_signed_t<Bits<T>>>(abs(pin(x)));
  return WEFT_FAST_MATH ? opaque(bits) : bits;
}

template <class T>
WEFT_INLINE Mask<T> is_inf(Batch<T> x) {
  if constexpr (std::is_integral_v<T>) {
    return Mask<T>(false);
  } else {
    using Signed = std::make_signed_t<Bits<T>>;
    return mask_cast<T>(size_bits(x) == Batch<Signed>(Signed{infinity_bits<T>}));
  }
}

template <class T>
WEFT_INLINE Mask<T> is_finite(Batch<T> x) {
  if constexpr (std::is_integral_v<T>) {
    return Mask<T>(true);
  } else {
    using Signed = std::make_signed_t<Bits<T>>;
    return mask_cast<T>(size_bits(x) < Batch<Signed>(Signed{infinity_bits<T>}));
  }
}

template <class T>
WEFT_INLINE Mask<T> has_sign_bit(Batch<T> x) {
  if constexpr (std::is_unsigned_v<T>) {
    return Mask<T>(false);
  } else {
    using Signed = std::make_signed_t<Bits<T>>;
    return mask_cast<T>(reinterpret<Signed>(x) < Batch<Signed>(Signed{0}));
  }
}

template <class T>
WEFT_INLINE Batch<T> copysign(Batch<T> size, Batch<T> sign) {
  return times_sign(abs(size), sign);
}

template <class T>
WEFT_INLINE Batch<T> nextafter(Batch<T> from, Batch<T> to) {
  const Batch<T> zero(T{0});
  const Batch<Bits<T>> one(Bits<T>{1});
  const Mask<T> moves_out = (from < to) != (from < zero);
  const Batch<T> next =
      select(moves_out, reinterpret<T>(to_bits(from) + one), reinterpret<T>(to_bits(from) - one));
  const Batch<T> moved = select(from == zero, reinterpret<T>(sign_of(to) | one), next);
  return select(either_is_nan(from, to), add(from, to), select(from == to, to, moved));
}

}  // namespace weft::detail::inline WEFT_ISA::simd
