#pragma once

#include <array>

#include <weft/cpu/simd/interleave_registers.hpp>

// Between items that lie side by side in memory, as the points of an (N, 3) array do, and a register for each
// of their components. A quad's worth of items fills as many quads as an item has components: a *block*. Each
// quad of a register is loaded from a block of its own, so every shuffle stays within quads.
// AVX-512 shuffles whole registers instead.
namespace weft::detail::inline WEFT_ISA::simd {

/// For each lane of a quad: its place in the same quad of `a`, or from `quad<T>` on, of `b`.
using QuadPicks = std::array<int, 4>;

template <QuadPicks Picks, class T>
WEFT_INLINE Batch<T> shuffle_quads(Batch<T> a, Batch<T> b) {
  return [&]<int... I>(std::integer_sequence<int, I...>) WEFT_INLINE_LAMBDA {
    constexpr int size = quad<T>;
    return from_vector<T>(__builtin_shufflevector(
        as_vector<T>(a), as_vector<T>(b),
        (I / size * size + Picks[I % size] % size + Picks[I % size] / size * int{sizeof...(I)})...));
  }(std::make_integer_sequence<int, int{Batch<T>::size}>{});
}

/// Lane `i` of each quad comes from that lane of `registers[From[i]]`.
template <QuadPicks From, int Lane = 1, class T>
WEFT_INLINE Batch<T> blend_quads(Batch<T> so_far, const Batch<T>* registers) {
  if constexpr (Lane == 4) {
    return so_far;
  } else if constexpr (From[Lane] == From[0] || From[Lane] == From[Lane - 1]) {
    return blend_quads<From, Lane + 1>(so_far, registers);
  } else {
    constexpr auto pick = [](std::size_t lane) {
      return static_cast<int>(lane) + (From[lane] == From[Lane] ? 4 : 0);
    };
    return blend_quads<From, Lane + 1>(
        shuffle_quads<QuadPicks{pick(0), pick(1), pick(2), pick(3)}>(so_far, registers[From[Lane]]),
        registers);
  }
}

/// With an odd count, a component's four elements lie in four different lanes, so blends can collect them.
/// With an even one, neighbouring components share a first step.
template <int Count, int C, class T>
WEFT_INLINE Batch<T> component_of(const Batch<T>* block) {
  if constexpr (quad<T> == 2) {
    return shuffle_quads<QuadPicks{C % 2, 2 + (Count + C) % 2}>(block[C / 2], block[(Count + C) / 2]);
  } else if constexpr (Count == 3) {  // five shuffles for all, against nine steps
    const Batch<T> xy = shuffle_quads<QuadPicks{2, 3, 5, 6}>(block[1], block[2]);
    const Batch<T> yz = shuffle_quads<QuadPicks{1, 2, 4, 5}>(block[0], block[1]);
    return C == 0   ? shuffle_quads<QuadPicks{0, 3, 4, 6}>(block[0], xy)
           : C == 1 ? shuffle_quads<QuadPicks{0, 2, 5, 7}>(yz, xy)
                    : shuffle_quads<QuadPicks{1, 3, 4, 7}>(yz, block[2]);
  } else if constexpr (Count % 2 == 1) {
    constexpr QuadPicks lanes_of_items{C % 4, (Count + C) % 4, (2 * Count + C) % 4, (3 * Count + C) % 4};
    constexpr QuadPicks from = [&] {
      QuadPicks registers{};
      for (int item = 0; item < 4; ++item) registers.begin()[(item * Count + C) % 4] = (item * Count + C) / 4;
      return registers;
    }();
    const Batch<T> collected = blend_quads<from>(block[from[0]], block);
    return shuffle_quads<lanes_of_items>(collected, collected);
  } else {
    constexpr int a = C / 2 * 2;
    constexpr int b = Count + a;
    constexpr QuadPicks pairs{a % 4, a % 4 + 1, 4 + b % 4, 5 + b % 4};
    return shuffle_quads<QuadPicks{C % 2, 2 + C % 2, 4 + C % 2, 6 + C % 2}>(
        shuffle_quads<pairs>(block[a / 4], block[b / 4]),
        shuffle_quads<pairs>(block[a / 4 + Count / 2], block[b / 4 + Count / 2]));
  }
}

/// The same quad of each block. On AVX, where there are few loads, a blend of two is cheaper than inserting
/// one.
template <int Count, class T>
WEFT_INLINE Batch<T> load_across_blocks(const T* first) {
  if constexpr (Batch<T>::size == 2 * quad<T> && Count <= 3) {
    return [&]<int... I>(std::integer_sequence<int, I...>) WEFT_INLINE_LAMBDA {
      return from_vector<T>(
          __builtin_shufflevector(as_vector<T>(Batch<T>::load_unaligned(first)),
                                  as_vector<T>(Batch<T>::load_unaligned(first + (Count - 1) * quad<T>)),
                                  (I < quad<T> ? I : I + 2 * quad<T>)...));
    }(std::make_integer_sequence<int, 2 * quad<T>>{});
  } else {
    return from_vector<T>(load_quads<Batch<T>::size / quad<T>>(first, Count * quad<T>));
  }
}

/// Reads `Batch<T>::size` items of `Count` components each.
template <int Count, class T>
WEFT_INLINE void load_items(Batch<T>* components, const T* source) {
  [&]<int... C>(std::integer_sequence<int, C...>) WEFT_INLINE_LAMBDA {
    if constexpr (WEFT_AVX512) {
      const Batch<T> items[]{Batch<T>::load_unaligned(source + C * Batch<T>::size)...};
      RegisterTransposition<T, Count>::to_components(components, items);
    } else {
      const Batch<T> block[]{load_across_blocks<Count>(source + C * quad<T>)...};
      ((components[C] = component_of<Count, C>(block)), ...);
    }
  }(std::make_integer_sequence<int, Count>{});
}

/// Puts each item in the lane that it has in memory, for an odd count.
template <int Count, int C, class T>
WEFT_INLINE Batch<T> in_lanes_of_memory(Batch<T> component) {
  if constexpr (quad<T> == 2 || Count % 2 == 0 || Count == 3) {
    return component;
  } else {
    constexpr auto item = [](int lane) { return (lane + 4 - C % 4) * Count % 4; };  // Count * Count % 4 is 1
    return shuffle_quads<QuadPicks{item(0), item(1), item(2), item(3)}>(component, component);
  }
}

template <int Count, int Quad, class T>
WEFT_INLINE Batch<T> quad_of(const Batch<T>* components) {
  constexpr int e = Quad * quad<T>;  // its first element
  if constexpr (quad<T> == 2) {
    return shuffle_quads<QuadPicks{e / Count, 2 + (e + 1) / Count}>(components[e % Count],
                                                                    components[(e + 1) % Count]);
  } else if constexpr (Count == 3) {
    constexpr QuadPicks evens{0, 2, 4, 6};
    constexpr QuadPicks odds{1, 3, 5, 7};
    constexpr QuadPicks mixed{0, 2, 5, 7};
    const Batch<T> xy = shuffle_quads<evens>(components[0], components[1]);
    const Batch<T> yz = shuffle_quads<odds>(components[1], components[2]);
    const Batch<T> zx = shuffle_quads<mixed>(components[2], components[0]);
    return Quad == 0   ? shuffle_quads<evens>(xy, zx)
           : Quad == 1 ? shuffle_quads<mixed>(yz, xy)
                       : shuffle_quads<odds>(zx, yz);
  } else if constexpr (Count % 2 == 1) {
    constexpr QuadPicks from{e % Count, (e + 1) % Count, (e + 2) % Count, (e + 3) % Count};
    return blend_quads<from>(components[from[0]], components);
  } else {
    constexpr int first = e / Count;
    constexpr int second = (e + 2) / Count;
    constexpr auto zipped = [](int item) { return item < 2 ? QuadPicks{0, 4, 1, 5} : QuadPicks{2, 6, 3, 7}; };
    return shuffle_quads<QuadPicks{first % 2 * 2, first % 2 * 2 + 1, 4 + second % 2 * 2, 5 + second % 2 * 2}>(
        shuffle_quads<zipped(first)>(components[e % Count], components[e % Count + 1]),
        shuffle_quads<zipped(second)>(components[(e + 2) % Count], components[(e + 2) % Count + 1]));
  }
}

/// Quads `First` and `First + 1` of two blocks that follow each other, on AVX.
template <int Count, int First, class T, int... I>
WEFT_INLINE Batch<T> neighbouring_quads(const Batch<T>* blocks, std::integer_sequence<int, I...> /*lanes*/) {
  constexpr int size = quad<T>;
  return from_vector<T>(
      __builtin_shufflevector(as_vector<T>(blocks[First % Count]), as_vector<T>(blocks[(First + 1) % Count]),
                              (I % size + (First + I / size) / Count * size + I / size * 2 * size)...));
}

/// The reverse of `load_items`.
template <int Count, class T>
WEFT_INLINE void store_items(T* target, const Batch<T>* components) {
  [&]<int... C>(std::integer_sequence<int, C...>) WEFT_INLINE_LAMBDA {
    if constexpr (WEFT_AVX512) {
      Batch<T> items[sizeof...(C)];
      RegisterTransposition<T, Count>::to_items(items, components);
      (items[C].store_unaligned(target + C * Batch<T>::size), ...);
    } else {
      const Batch<T> placed[]{in_lanes_of_memory<Count, C>(components[C])...};
      const Batch<T> blocks[]{quad_of<Count, C>(placed)...};
      if constexpr (Batch<T>::size == 2 * quad<T> && Count <= 3) {
        constexpr auto all = std::make_integer_sequence<int, 2 * quad<T>>{};
        (neighbouring_quads<Count, 2 * C>(blocks, all).store_unaligned(target + 2 * C * quad<T>), ...);
      } else {
        (store_quads(target + C * quad<T>, Count * quad<T>, blocks[C]), ...);
      }
    }
  }(std::make_integer_sequence<int, Count>{});
}

}  // namespace weft::detail::inline WEFT_ISA::simd
