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

/// Stands for a condition that a loop is compiled for, in place of testing it.
struct Expected {};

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

  template <int Packs>
  WEFT_INLINE void skip() {
    Index bytes = step;
    if constexpr (Packs > 1) asm volatile("" : "+r"(bytes));  // or GCC spends a register on the multiple
    at += Packs * bytes;
    asm("" : "+r"(at));  // or it works out anew where each loop ends, once per row
  }

  template <int Packs>
  WEFT_INLINE void skip_along() {
    at += Packs * pack_bytes;
    asm("" : "+r"(at));
  }
};

/// Loads one operand. A `Narrow` one, such as a row's maximum, is expected to be the same all along a row,
/// and any other to be consecutive elements.
template <class T, bool Narrow>
struct Intake : Cursor<T> {
  using Cursor<T>::at;
  using Cursor<T>::pack_bytes;

  WEFT_INLINE static bool expects(const Port& port) {
    return port.walk == (Narrow ? Walk::stay : Walk::along) && port.pack_step == (Narrow ? 0 : pack_bytes);
  }

  /// A branch lets one loop serve operands that move and operands that stay. It is always predicted, and
  /// costs less than loading copies of the element would.
  template <int Packs>
  WEFT_INLINE void load(simd::Pack<T>* packs, auto count, bool stays) {
    __builtin_expect(stays, Narrow) ? repeat<Packs>(packs) : read<Packs>(packs, count);
    this->template skip<Packs>();
  }

  template <int Packs>
  WEFT_INLINE void load(simd::Pack<T>* packs, auto count, Expected /*walk*/) {
    if constexpr (Narrow) {
      repeat<Packs>(packs);
    } else {
      read<Packs>(packs, count);
      this->template skip_along<Packs>();
    }
  }

  /// Asks for packs that lie about one block of a sweep ahead.
  template <int Packs>
  WEFT_INLINE void fetch_ahead() const {
#pragma GCC unroll 4
    for (Index line = 0; !Narrow && line < Packs * pack_bytes; line += cache_line)
      prefetch<Cache::second>(at, line + 4096 * Index{sizeof(T)});
  }

 private:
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
    std::uint64_t word = words[operand / 64];
    asm volatile("" : "+r"(word));  // or the optimiser keeps each bit apart, or copies the loop for each
    return (word >> operand % 64 & 1) != 0;
  }
};

/// The same for a loop that runs only when every operand and sink walks as expected.
struct AllExpected {
  WEFT_INLINE static void note(int /*operand*/, const Port& /*port*/) {}
  WEFT_INLINE static Expected has(int /*operand*/) { return {}; }
};

/// Stores or reduces one result. One that `Reduces` is expected to add up each row, and any other to store
/// consecutive elements.
template <class T, int Unroll, bool Reduces, PackFunction Combine, T Identity>
struct Drain : Cursor<T> {
  using Pack = simd::Pack<T>;
  using Cursor<T>::at;
  using Cursor<T>::pack_bytes;

  Walk walk;
  Pack totals[Unroll];

  WEFT_INLINE static bool expects(const Port& port) {
    return Reduces ? port.walk == Walk::fold : port.walk == Walk::along && port.pack_step == pack_bytes;
  }

  WEFT_INLINE void start(const Port& port) {
    Cursor<T>::start(port);
    walk = port.walk;
  }

  WEFT_INLINE void start_row() {
    if constexpr (Reduces) splat_into(totals, Identity);
  }

  template <bool AsExpected, class Count, int... U>
  WEFT_INLINE void drain(const Pack* results, Count count, std::integer_sequence<int, U...> /*packs*/) {
    Pack pending[]{results[U]...};
    if constexpr (Reduces) {
      if (AsExpected || walk >= Walk::fold) [[likely]] {
        ((totals[U] = combine(totals[U], padded(pending[U], count))), ...);
        return;
      }
      if (walk == Walk::accumulate)
        ((pending[U] = combine(load_pack<T>(at + U * pack_bytes, count), pending[U])), ...);
    }
    if (!Reduces && !AsExpected && std::is_same_v<Count, Full> && walk == Walk::stream) [[unlikely]] {
      ((simd::stream(reinterpret_cast<T*>(at + U * pack_bytes), pending[U]), keep_order()), ...);
    } else {
      (store_pack(at + U * pack_bytes, pending[U], count), ...);
    }
    AsExpected ? this->template skip_along<sizeof...(U)>() : this->template skip<sizeof...(U)>();
  }

  template <bool AsExpected>
  WEFT_INLINE void finish_row() {
    if constexpr (Reduces) {
      if (AsExpected || walk == Walk::fold) [[likely]] {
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
