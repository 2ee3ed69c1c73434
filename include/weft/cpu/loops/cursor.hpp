#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include <weft/cpu/loops/nest.hpp>
#include <weft/cpu/prefetch.hpp>

// How a fused kernel reads and writes along a row.
namespace weft::detail::inline WEFT_ISA {

/// Computes one pack from others. Called through a constant pointer, it is inlined and the `void*`s vanish.
using PackFunction = void (*)(void* result, const void*, const void*, const void*, const void*);

/// Passed in place of a count of elements, it says at compile time that the pack is full.
struct Full {};

template <class T>
WEFT_INLINE simd::Pack<T> load_pack(const std::byte* from, Full /*count*/) {
  return simd::load(reinterpret_cast<const T*>(from));
}
template <class T>
WEFT_INLINE simd::Pack<T> load_pack(const std::byte* from, int count) {
  return simd::load_first(reinterpret_cast<const T*>(from), count);
}
template <class T>
WEFT_INLINE void store_pack(std::byte* to, const simd::Pack<T>& pack, Full /*count*/) {
  simd::store(reinterpret_cast<T*>(to), pack);
}
template <class T>
WEFT_INLINE void store_pack(std::byte* to, const simd::Pack<T>& pack, int count) {
  simd::store_first(reinterpret_cast<T*>(to), pack, count);
}

template <class T, std::size_t Packs>
WEFT_INLINE void splat_into(simd::Pack<T> (&packs)[Packs], T scalar) {
#pragma GCC unroll 4
  for (std::size_t pack = 0; pack < Packs; ++pack) packs[pack] = simd::splat(scalar);
}

/// Keeps unrolled accesses in ascending order, without which the processor's prefetcher loses track.
WEFT_INLINE void keep_order() { asm volatile("" ::: "memory"); }

/// A row goes in turns of several packs, then a whole pack at a time, then in single packs with a count.
struct RowPieces {
  Index packs;
  Index turns;
  Index wholes;
  Index singles;
  int first_count;
  int last_count;
};

template <int Unroll, bool HasWholes>
WEFT_INLINE RowPieces cut_row(Index columns, int width) {
  if (HasWholes && width == simd::lanes) return {columns, 0, columns, 0, width, width};
  if (width > 0) return {columns, 0, 0, columns, width, width};
  const auto length = static_cast<std::size_t>(columns);
  const auto turns = static_cast<Index>(Unroll > 1 ? length / (Unroll * simd::lanes) : 0);
  const Index packs = static_cast<Index>(length / simd::lanes) - turns * Unroll;
  const auto rest = static_cast<int>(length % simd::lanes);
  return {ceil_div(columns, simd::lanes),
          turns,
          HasWholes ? packs : 0,
          (HasWholes ? 0 : packs) + (rest > 0 ? 1 : 0),
          simd::lanes,
          rest > 0 ? rest : simd::lanes};
}

/// What a copy of a kernel's loops is compiled for.
enum class Suited : std::uint8_t {
  any,
  rows,    ///< Every port walks as expected, over consecutive packs.
  strips,  ///< Every port walks as expected, but a turn goes to the next row of the arrays.
};

/// Where a kernel is in one operand's row.
template <class T>
struct Cursor {
  static constexpr Index pack_bytes = simd::lanes * Index{sizeof(T)};

  std::byte* at;
  Index step;  // per pack

  WEFT_INLINE void start(const Port& port) {
    at = port.data;
    step = port.pack_step;
  }

  template <Suited For, int Packs>
  WEFT_INLINE void skip() {
    Index bytes = For == Suited::rows ? pack_bytes : step;
    if constexpr (For == Suited::any && Packs > 1)
      asm volatile("" : "+r"(bytes));  // or GCC spends a register on the multiple
    at += Packs * bytes;
    asm("" : "+r"(at));  // or it works out anew where each loop ends, once per row
  }
};

/// Loads one operand. One that `Stays`, such as a row's maximum, is expected to be the same all along a row,
/// and any other to be consecutive elements.
template <class T, bool Stays, bool Fetches>
struct Intake : Cursor<T> {
  using Cursor<T>::at;
  using Cursor<T>::pack_bytes;

  Index fetch_distance;
  Index fetch_drift;

  template <Suited For>
  WEFT_INLINE static bool expects(const Port& port) {
    return port.walk == (Stays ? Walk::stay : Walk::along) &&
           (For == Suited::strips || port.pack_step == (Stays ? 0 : pack_bytes));
  }

  WEFT_INLINE void start(const Port& port) {
    Cursor<T>::start(port);
    if constexpr (Fetches) {
      fetch_distance = port.fetch_lines * cache_line;
      fetch_drift = port.fetch_drift;
    }
  }

  /// A branch lets one loop serve operands that move and operands that stay. It is always predicted, and
  /// costs less than loading copies of the element would.
  template <Suited For, int Packs>
  WEFT_INLINE void load(simd::Pack<T>* packs, auto count, [[maybe_unused]] auto& staying,
                        [[maybe_unused]] int operand) {
    if constexpr (Fetches && Packs > 1) fetch_ahead<Packs>();
    if constexpr (For == Suited::any) {
      __builtin_expect(staying.has(operand), Stays) ? repeat<Packs>(packs) : read<Packs>(packs, count);
    } else if constexpr (Stays) {
      repeat<Packs>(packs);
    } else {
      read<Packs>(packs, count);
    }
  }

  /// Apart from `load`, so that a load can become an operand of the instruction that uses it.
  template <Suited For, int Packs>
  WEFT_INLINE void move_on() {
    if constexpr (For != Suited::rows || !Stays) this->template skip<For, Packs>();
  }

 private:
  template <int Packs>
  WEFT_INLINE void fetch_ahead() {
#pragma GCC unroll 4
    for (Index line = 0; line < Packs * pack_bytes; line += cache_line)
      prefetch<Cache::second>(at, line + fetch_distance);
    fetch_distance += Packs * fetch_drift;
  }

  template <int Packs>
  WEFT_INLINE void repeat(simd::Pack<T>* packs) const {
    const simd::Pack<T> repeated = simd::splat(*reinterpret_cast<const T*>(at));
#pragma GCC unroll 4
    for (int pack = 0; pack < Packs; ++pack) packs[pack] = repeated;
  }

  template <int Packs>
  WEFT_INLINE void read(simd::Pack<T>* packs, auto count) const {
#pragma GCC unroll 4
    for (int pack = 0; pack < Packs; ++pack) packs[pack] = load_pack<T>(at + pack * pack_bytes, count);
  }
};

/// Which of a kernel's operands stay, a bit each, so that they share a register.
template <int Count>
struct Staying {
  std::uint64_t words[std::size_t{Count / 64 + 1}]{};

  WEFT_INLINE void note(int operand, const Port& port) {
    words[operand / 64] |= std::uint64_t{port.walk == Walk::stay} << operand % 64;
  }

  WEFT_INLINE bool has(int operand) {
    std::uint64_t& word = words[operand / 64];
    asm volatile("" : "+r"(word));  // or the optimiser keeps each bit apart, or copies the loop for each
    return (word >> operand % 64 & 1) != 0;
  }
};

/// Stores or reduces one result. One that `Reduces` is expected to keep its totals in registers, and any
/// other to store consecutive elements, past the cache only if it `Streams`.
template <class T, int Unroll, bool Streams, bool Reduces, PackFunction Combine, T Identity>
struct Drain : Cursor<T> {
  using Pack = simd::Pack<T>;
  using Cursor<T>::at;
  using Cursor<T>::pack_bytes;

  Walk walk;
  Pack totals[Unroll];

  template <Suited For>
  WEFT_INLINE static bool expects(const Port& port) {
    if constexpr (Reduces)
      return port.walk == Walk::fold || (For == Suited::strips && port.walk == Walk::down);
    return (port.walk == Walk::along || (Streams && port.walk == Walk::stream)) &&
           (For == Suited::strips || port.pack_step == pack_bytes);
  }

  WEFT_INLINE void start(const Port& port) {
    Cursor<T>::start(port);
    walk = port.walk;
  }

  WEFT_INLINE void start_row() {
    if constexpr (Reduces) splat_into(totals, Identity);
  }

  template <Suited For, class Count, int... U>
  WEFT_INLINE void drain(const Pack* results, Count count, std::integer_sequence<int, U...> /*packs*/) {
    Pack pending[]{results[U]...};
    if constexpr (Reduces) {
      if (For != Suited::any || walk >= Walk::fold) [[likely]] {
        ((totals[U] = combine(totals[U], padded(pending[U], count))), ...);
        return;
      }
      if (walk == Walk::accumulate)
        ((pending[U] = combine(load_pack<T>(at + U * pack_bytes, count), pending[U])), ...);
    }
    if (!Reduces && (Streams || For == Suited::any) && std::is_same_v<Count, Full> && walk == Walk::stream)
        [[unlikely]] {
      ((simd::stream(reinterpret_cast<T*>(at + U * pack_bytes), pending[U]), keep_order()), ...);
    } else {
      (store_pack(at + U * pack_bytes, pending[U], count), ...);
    }
    this->template skip<For, sizeof...(U)>();
  }

  template <Suited For>
  WEFT_INLINE void finish_row() {
    if constexpr (Reduces) {
      if (For == Suited::rows || walk == Walk::fold) {
        if constexpr (Unroll == 4) totals[1] = combine(totals[1], combine(totals[2], totals[3]));
        if constexpr (Unroll > 1) totals[0] = combine(totals[0], totals[1]);
        store_pack(at, totals[0], Full{});
      } else if (walk == Walk::down) {
#pragma GCC unroll 4
        for (int pack = 0; pack < Unroll; ++pack) {
          std::byte* place = at + pack * pack_bytes;
          store_pack(place, combine(load_pack<T>(place, Full{}), totals[pack]), Full{});
        }
      }
    }
  }

 private:
  WEFT_INLINE static Pack combine(const Pack& a, const Pack& b) {
    Pack result;
    Combine(&result, &a, &b, nullptr, nullptr);
    return result;
  }

  WEFT_INLINE static Pack padded(const Pack& pack, Full /*count*/) { return pack; }
  WEFT_INLINE static Pack padded(const Pack& pack, int count) {
    return simd::select(simd::first_lanes(count), pack, simd::splat(Identity));
  }
};

}  // namespace weft::detail::inline WEFT_ISA
