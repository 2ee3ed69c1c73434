#pragma once

#include <array>
#include <cstring>

#include <weft/cpu/simd/simd.hpp>

// Loads and stores of a register whose lanes lie at offsets that are known at compile time. Each half of the
// register is moved whole if it can be, and otherwise in its own halves, down to single elements. No memory
// is touched beyond the lanes', so a compiler can forward a store to the loads that follow it.
namespace weft::detail::inline WEFT_ISA {

template <class T>
using BatchOf = simd::Batch<simd::Lane<simd::StoredAs<T>>>;

/// The first `count` lanes are in use.
struct LaneOffsets {
  int count = 0;
  int of[simd::lanes]{};

  constexpr bool is_spaced(int first, int length, int step) const {
    for (int lane = first + 1; lane < first + length; ++lane) {
      if (lane >= count || of[lane] != of[lane - 1] + step) return false;
    }
    return true;
  }
};

/// The caller's array may be of `long long` where `T` is `long`, or the like.
template <class T>
WEFT_INLINE T load_element(const T* source) {
  T element;
  std::memcpy(&element, source, sizeof(T));
  return element;
}

template <LaneOffsets Offsets, int First, int Length, class T>
WEFT_INLINE auto load_lanes(const T* source) {
  using Lane = simd::Lane<simd::StoredAs<T>>;
  using Vector [[gnu::vector_size(Length * sizeof(Lane))]] = Lane;
  if constexpr (First >= Offsets.count) {
    return Vector{};
  } else if constexpr (sizeof(T) >= 4 && Offsets.is_spaced(First, Length, 1)) {
    Vector values;
    std::memcpy(&values, source + Offsets.of[First], sizeof(values));
    return values;
  } else if constexpr (Length > simd::quad<Lane>) {
    return simd::join_vectors(load_lanes<Offsets, First, Length / 2>(source),
                              load_lanes<Offsets, First + Length / 2, Length / 2>(source),
                              std::make_index_sequence<std::size_t{Length}>{});
  } else {
    return [&]<int... I>(std::integer_sequence<int, I...>) WEFT_INLINE_LAMBDA {
      return Vector{(First + I < Offsets.count
                         ? static_cast<Lane>(load_element(source + Offsets.of[First + I]))
                         : Lane{})...};
    }(std::make_integer_sequence<int, Length>{});
  }
}

/// Lanes that are not in use hold 0, or with `Spreads` perhaps the one element that all the others hold.
template <LaneOffsets Offsets, bool Spreads, class T>
WEFT_INLINE BatchOf<T> load_batch(const T* source) {
  using Lane = typename BatchOf<T>::value_type;
  constexpr int size = BatchOf<T>::size;
  if constexpr (Offsets.is_spaced(0, Spreads ? Offsets.count : size, 0)) {
    return BatchOf<T>(static_cast<Lane>(load_element(source + Offsets.of[0])));
  } else if constexpr (sizeof(T) < 4 && Offsets.is_spaced(0, size, 1)) {
    return simd::load(reinterpret_cast<const simd::StoredAs<T>*>(source) + Offsets.of[0]).part[0];
  } else {
    return simd::from_vector<Lane>(load_lanes<Offsets, 0, size>(source));
  }
}

template <LaneOffsets Offsets, int First, int Length, class T, class Vector>
WEFT_INLINE void store_lanes(T* target, Vector all) {
  if constexpr (First >= Offsets.count) {
    return;
  } else if constexpr (Length == 1) {
    const auto element = static_cast<T>(all[First]);
    std::memcpy(target + Offsets.of[First], &element, sizeof(T));
  } else if constexpr (sizeof(T) >= 4 && Length * sizeof(T) >= 16 && Offsets.is_spaced(First, Length, 1)) {
    [&]<int... I>(std::integer_sequence<int, I...>) WEFT_INLINE_LAMBDA {
      const auto values = __builtin_shufflevector(all, all, (First + I)...);
      std::memcpy(target + Offsets.of[First], &values, sizeof(values));
    }(std::make_integer_sequence<int, Length>{});
  } else {
    store_lanes<Offsets, First, Length / 2>(target, all);
    store_lanes<Offsets, First + Length / 2, Length / 2>(target, all);
  }
}

template <LaneOffsets Offsets, class T>
WEFT_INLINE void store_batch(T* target, BatchOf<T> batch) {
  constexpr int size = BatchOf<T>::size;
  if constexpr (sizeof(T) < 4 && Offsets.is_spaced(0, size, 1)) {
    simd::store(reinterpret_cast<simd::StoredAs<T>*>(target) + Offsets.of[0],
                simd::Pack<simd::StoredAs<T>>{{batch}});
  } else {
    store_lanes<Offsets, 0, size>(target, simd::as_vector<typename BatchOf<T>::value_type>(batch));
  }
}

}  // namespace weft::detail::inline WEFT_ISA
