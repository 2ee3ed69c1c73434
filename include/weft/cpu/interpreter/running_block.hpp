#pragma once

#include <type_traits>

#include <weft/cpu/interpreter/tile_function.hpp>

namespace weft::detail::inline WEFT_ISA {

/// A mask as a register of `T`, in a form that only `as_mask` need understand.
template <class T>
WEFT_INLINE simd::Batch<T> as_lanes(simd::Mask<T> mask) {
  if constexpr (sizeof(mask) == sizeof(simd::Batch<T>)) {
    return simd::from_vector<T>(mask.data);
  } else {
    return simd::select(mask, simd::Batch<T>(T{1}), simd::Batch<T>(T{0}));
  }
}

template <class T>
WEFT_INLINE simd::Mask<T> as_mask(simd::Batch<T> lanes) {
  if constexpr (sizeof(simd::Mask<T>) == sizeof(lanes)) {
    return simd::Mask<T>(__builtin_bit_cast(typename simd::Mask<T>::register_type, lanes.data));
  } else {
    return lanes > simd::Batch<T>(T{0});
  }
}

/// Turns a pack of `T` into the pack that it holds, which is itself or a mask.
template <class Held, class T>
WEFT_INLINE simd::Pack<Held> held_in(const simd::Pack<T>& pack) {
  if constexpr (std::is_same_v<Held, T>) {
    return pack;
  } else if constexpr (sizeof(T) == 4) {
    return simd::join_masks(as_mask(pack.part[0]));
  } else {
    return simd::join_masks(as_mask(pack.part[0]), as_mask(pack.part[1]));
  }
}

/// As many registers as x86-64 and AArch64 pass to a function: two groups of floats, or one of doubles.
struct RunningBlock {
  using Part = simd::Batch<float>::register_type;  // GCC would copy a struct through the stack
  static constexpr int parts = 8;
  static constexpr Index bytes = parts * sizeof(Part);

  template <class T>
  static constexpr int packs = parts / simd::Pack<T>::parts;
  template <class T>
  using Packs = std::make_integer_sequence<int, packs<T>>;

  Part part[parts];

  template <class T>
  WEFT_INLINE simd::Pack<T> get(int pack) const {
    if constexpr (sizeof(T) == 4) {
      return {{simd::from_vector<T>(part[pack])}};
    } else {
      return {{simd::from_vector<T>(part[2 * pack]), simd::from_vector<T>(part[2 * pack + 1])}};
    }
  }

  template <class T, class Held>
  WEFT_INLINE void set(int pack, const simd::Pack<Held>& value) {
    if constexpr (std::is_same_v<Held, bool>) {
      simd::Pack<T> lanes;
      lanes.part[0] = as_lanes(simd::mask_part<T>(value, 0));
      if constexpr (sizeof(T) == 8) lanes.part[1] = as_lanes(simd::mask_part<T>(value, 1));
      set<T>(pack, lanes);
    } else if constexpr (sizeof(T) == 4) {
      part[pack] = value.part[0].data;
    } else {
      part[2 * pack] = simd::reinterpret<float>(value.part[0]).data;
      part[2 * pack + 1] = simd::reinterpret<float>(value.part[1]).data;
    }
  }
};

/// Where the packs of one block of `T` lie, given the elements at which its two groups start.
template <class T>
struct BlockAddress {
  static constexpr int group_packs = tile_group / simd::lanes;

  std::byte* first_group;
  std::byte* second_group;

  WEFT_INLINE static BlockAddress in(const TileOperand& operand, Index first, Index second) {
    return {operand.data + (first & operand.mask) * Index{sizeof(T)},
            operand.data + (second & operand.mask) * Index{sizeof(T)}};
  }

  WEFT_INLINE std::byte* operator[](int pack) const {
    return (pack < group_packs ? first_group : second_group) +
           pack % group_packs * Index{simd::lanes} * Index{sizeof(T)};
  }
};

template <class T, int... Pack>
WEFT_INLINE void load_block(RunningBlock& block, BlockAddress<T> from, std::integer_sequence<int, Pack...>) {
  ((block.set<T>(Pack, load_pack<T>(from[Pack], Full{})), keep_order()), ...);
}

template <class T, class Held, int... Pack>
WEFT_INLINE void store_block(const RunningBlock& block, BlockAddress<Held> to,
                             std::integer_sequence<int, Pack...>) {
  ((store_pack(to[Pack], held_in<Held>(block.get<T>(Pack)), Full{}), keep_order()), ...);
}

template <class T, int... Pack>
WEFT_INLINE void stream_block(const RunningBlock& block, BlockAddress<T> to,
                              std::integer_sequence<int, Pack...>) {
  ((simd::stream(reinterpret_cast<T*>(to[Pack]), block.get<T>(Pack)), keep_order()), ...);
}

}  // namespace weft::detail::inline WEFT_ISA
