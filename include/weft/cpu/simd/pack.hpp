#pragma once

#include <cstdint>
#include <type_traits>

#include <weft/cpu/simd/basic.hpp>
#include <weft/cpu/simd/batch.hpp>
#include <weft/cpu/simd/width.hpp>

// A *pack* holds the same number of elements for every type: as many as a register has floats. On AVX2 that
// is 8, so a pack of doubles takes two registers. A kernel can thus mix types and still move through all its
// arrays in step.
namespace weft::detail::inline WEFT_ISA::simd {

/// Elements in a Pack of any type.
inline constexpr int lanes = Batch<float>::size;

/// 8- and 16-bit integers live widened in registers.
template <class T>
using Lane = std::conditional_t<(sizeof(T) < 4), std::int32_t, T>;

/// Bools are stored as bytes.
template <class T>
using StoredAs = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;

/// `lanes` elements, in one register or two.
template <class T>
struct Pack {
  static constexpr int parts = sizeof(Lane<T>) / 4;
  Batch<Lane<T>> part[parts];
};

/// Holds the mask twice, for 4-byte and for 8-byte lanes. The optimiser drops the one that is not used.
template <>
struct Pack<bool> {
  Mask<float> narrow;
  Mask<double> wide[2];
};

WEFT_INLINE Pack<bool> operator&(const Pack<bool>& a, const Pack<bool>& b) {
  return {a.narrow & b.narrow, {a.wide[0] & b.wide[0], a.wide[1] & b.wide[1]}};
}

WEFT_INLINE Pack<bool> operator|(const Pack<bool>& a, const Pack<bool>& b) {
  return {a.narrow | b.narrow, {a.wide[0] | b.wide[0], a.wide[1] | b.wide[1]}};
}

// xsimd 13.2 computes `|` for `^` on AVX-512 masks; its `!=` is right.
WEFT_INLINE Pack<bool> operator^(const Pack<bool>& a, const Pack<bool>& b) {
  return {a.narrow != b.narrow, {a.wide[0] != b.wide[0], a.wide[1] != b.wide[1]}};
}

WEFT_INLINE Pack<bool> operator~(const Pack<bool>& a) { return {~a.narrow, {~a.wide[0], ~a.wide[1]}}; }

/// A pack of bools from the mask of a comparison, or from the two masks of one of 8-byte lanes.
template <class X>
  requires(sizeof(X) == 4)
WEFT_INLINE Pack<bool> join_masks(Mask<X> mask) {
  const Mask<float> narrow = mask_cast<float>(mask);
  return {narrow, {widen_mask<0>(narrow), widen_mask<1>(narrow)}};
}

template <class X>
  requires(sizeof(X) == 8)
WEFT_INLINE Pack<bool> join_masks(Mask<X> low, Mask<X> high) {
  return {narrow_masks(mask_cast<double>(low), mask_cast<double>(high)),
          {mask_cast<double>(low), mask_cast<double>(high)}};
}

/// The mask for one register of a Pack<T>.
template <class T>
WEFT_INLINE Mask<Lane<T>> mask_part(const Pack<bool>& mask, [[maybe_unused]] int part) {
  if constexpr (sizeof(T) == 8)
    return mask_cast<T>(part == 0 ? mask.wide[0] : mask.wide[1]);
  else
    return mask_cast<Lane<T>>(mask.narrow);
}

WEFT_INLINE bool any(const Pack<bool>& mask) { return xsimd::any(mask.narrow); }
WEFT_INLINE bool all(const Pack<bool>& mask) { return xsimd::all(mask.narrow); }

/// True in the first `count` lanes, for 0 <= count <= lanes.
WEFT_INLINE Pack<bool> first_lanes(int count) {
#if WEFT_AVX512
  return join_masks(Mask<float>(static_cast<__mmask16>((1u << count) - 1)));
#else
  static constexpr std::int32_t index[] = {0, 1, 2, 3, 4, 5, 6, 7};
  return join_masks(Batch<std::int32_t>(count) > Batch<std::int32_t>::load_unaligned(index));
#endif
}

/// A pack of one register's worth. Work on its second register, if it has one, is dropped or merged.
template <class T>
WEFT_INLINE Pack<T> repeated(Batch<Lane<T>> batch) {
  if constexpr (sizeof(T) == 8)
    return {{batch, batch}};
  else
    return {{batch}};
}

template <class T>
WEFT_INLINE Pack<T> splat(T value) {
  if constexpr (std::is_same_v<T, bool>) {
    return first_lanes(value ? lanes : 0);
  } else {
    return repeated<T>(Batch<Lane<T>>(static_cast<Lane<T>>(value)));
  }
}

template <class T>
WEFT_INLINE Pack<T> select(const Pack<bool>& mask, const Pack<T>& if_true, const Pack<T>& if_false) {
  if constexpr (std::is_same_v<T, bool>) {
    return (mask & if_true) | (~mask & if_false);
  } else {
    const auto low = select(mask_part<T>(mask, 0), if_true.part[0], if_false.part[0]);
    if constexpr (sizeof(T) == 8)
      return {{low, select(mask_part<T>(mask, 1), if_true.part[1], if_false.part[1])}};
    else
      return {{low}};
  }
}

/// Brings a widened lane back into T's range, modulo 2^bits.
template <class T>
WEFT_INLINE Batch<Lane<T>> wrap(Batch<Lane<T>> x) {
  if constexpr (sizeof(T) >= 4) {
    return x;
  } else if constexpr (std::is_signed_v<T>) {
    constexpr int spare_bits = 32 - 8 * sizeof(T);
    return shift_right<spare_bits>(shift_left<spare_bits>(x));
  } else {
    return x & Batch<std::int32_t>((1 << 8 * sizeof(T)) - 1);
  }
}

}  // namespace weft::detail::inline WEFT_ISA::simd
