#pragma once

#include <algorithm>
#include <bit>
#include <limits>

#include <weft/core/arena.hpp>
#include <weft/cpu/loops/staging.hpp>
#include <weft/cpu/sort/network.hpp>

// Sorts one long line: it is parted around medians of samples until a network can sort each piece in cache.
namespace weft::detail::inline WEFT_ISA {

template <class Key, bool Indexed>
class Quicksort {
 public:
  using Keys = SortKeys<Key, Indexed>;

  static Keys take_keys(Arena& arena, Index count) {
    return {arena.take<Key>(count).data(), Indexed ? arena.take<Key>(count).data() : nullptr};
  }

  // If the pivots keep failing, the network sorts what is left, in n log^2 n steps.
  static void sort(Keys line, Index count, int splits_left = 48) {
    for (; count > longest_piece && splits_left > 0; --splits_left) {
      auto [key, index] = pivot_of(line, count);
      Index lower = partition(line, count, key, index);
      if (lower > 0) {
        sort(line, lower, splits_left - 1);
      } else {  // the pivot is the least key, so those that equal it are in place once they come first
        lower = key == greatest ? count : partition(line, count, key + 1, index);
      }
      line = line.after(lower);
      count -= lower;
    }
    if (count > 1) sort_by_network(line, count);
  }

 private:
  using Network = SortingNetwork<Key, Indexed>;

  static constexpr Key greatest = (std::numeric_limits<Key>::max)();
  static constexpr Index longest_piece = 256 * Network::width;

  static void sort_by_network(Keys line, Index count) {
    constexpr Index size = sizeof(Key), width = Network::width;
    const auto rows =
        static_cast<Index>(std::bit_ceil(static_cast<std::size_t>(greater(ceil_div(count, width), 2))));
    const Scratch scratch;
    const Keys table = take_keys(*scratch, rows * width);
    const auto pad = [&](Key* to, const Key* from) {
      std::fill(std::copy_n(from, count, to), to + rows * width, greatest);
    };
    pad(table.keys, line.keys);
    if constexpr (Indexed) pad(table.indices, line.indices);
    Network(table, rows).sort_all();
    Key* in_order = scratch->take<Key>(rows * width).data();
    const auto unload = [&](Key* to, Key* from) {
      copy_plane({reinterpret_cast<std::byte*>(in_order), rows * size, size},
                 {reinterpret_cast<std::byte*>(from), size, width * size}, width, rows, size);
      std::copy_n(in_order, count, to);
    };
    unload(line.keys, table.keys);
    if constexpr (Indexed) unload(line.indices, table.indices);
  }

  /// A key and its index.
  static std::pair<Key, Key> pivot_of(Keys line, Index count) {
    constexpr Index samples = 32;
    Key keys[samples], indices[samples]{};
    for (Index i = 0; i < samples; ++i) {
      const Index at =
          i * (count / samples) + i * i % (count / samples);  // uneven, as data may have a period
      keys[i] = line.keys[at];
      if constexpr (Indexed) indices[i] = line.indices[at];
    }
    sort_by_network({keys, indices}, samples);
    return {keys[samples / 2], indices[samples / 2]};
  }

  /// Moves what precedes the pivot to the front, with no branch to mispredict, and returns how much that is.
  static Index partition(Keys line, Index count, Key pivot, [[maybe_unused]] Key pivot_index) {
    Index lower = 0;
#pragma GCC unroll 4
    for (Index at = 0; at < count; ++at) {
      const Key key = line.keys[at];
      line.keys[at] = line.keys[lower];
      line.keys[lower] = key;
      if constexpr (Indexed) {
        const Key index = line.indices[at];
        line.indices[at] = line.indices[lower];
        line.indices[lower] = index;
        lower += Index{key < pivot} | (Index{key == pivot} & Index{index < pivot_index});
      } else {
        lower += Index{key < pivot};
      }
    }
    return lower;
  }
};

}  // namespace weft::detail::inline WEFT_ISA
