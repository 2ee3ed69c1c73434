#pragma once

#include <concepts>
#include <cstring>
#include <limits>
#include <numeric>
#include <type_traits>

#include <weft/core/floats.hpp>
#include <weft/cpu/ops/lines.hpp>
#include <weft/cpu/sort/quicksort.hpp>
#include <weft/ops/index/sort.hpp>

// Every type is sorted as signed integers of its width, its *keys*, which have the same order.
namespace weft::detail::inline WEFT_ISA {

/// Sorts the rows of a dense matrix, or gives the positions that would.
template <class T, bool Indexed>
class RowSorter {
 public:
  using Result = std::conditional_t<Indexed, Index, T>;

  RowSorter(Index length, bool descending) : length_(length), inversion_(descending ? Key{-1} : Key{0}) {}

  void sort(Result* to, const T* from, Index rows) const {
    const Index group = length_ <= longest_in_lanes ? width : 1;
    parallel_for(ceil_div(rows, group), 32 * group * length_, [&](Index first, Index last) {
      const Scratch scratch;
      const auto table = Sorter::take_keys(*scratch, round_up(group * length_, width));
      for (Index row = first * group, end = lesser(last * group, rows); row < end;) {
        const Index count = group > 1 && 4 * (end - row) > width ? lesser(width, end - row) : 1;
        count > 1 ? sort_in_lanes(to + row * length_, from + row * length_, count, table)
                  : sort_one(to + row * length_, from + row * length_, table);
        row += count;
      }
    });
  }

 private:
  using Key = std::make_signed_t<simd::Bits<T>>;
  using Batch = simd::Batch<Key>;
  using Sorter = Quicksort<Key, Indexed>;
  using Keys = typename Sorter::Keys;

  static constexpr Index width = Batch::size;
  static constexpr Index size = sizeof(T);
  static constexpr Index longest_in_lanes = 256;
  static constexpr Key sign = (std::numeric_limits<Key>::min)();

  /// Between a number's bits and its key, either way.
  WEFT_INLINE static Batch recoded(Batch bits) {
    if constexpr (std::is_floating_point_v<T>)
      return simd::select(bits < Batch(0), bits ^ Batch(~sign), bits);
    return std::is_signed_v<T> ? bits : bits ^ Batch(sign);
  }

  // A NaN loses its sign, and so comes last. Where ties matter, all NaNs are equal, and so are both zeros.
  void make_keys(Key* keys, Index count) const {
    for (Index at = 0; at < count; at += width) {
      Batch bits = Batch::load_unaligned(keys + at);
      if constexpr (std::is_floating_point_v<T>) {
        constexpr Key infinite = simd::infinity_bits<T>;
        const Batch magnitude = bits & Batch(~sign);
        bits = simd::select(magnitude > Batch(infinite), Indexed ? Batch(~sign) : magnitude, bits);
        if constexpr (Indexed) bits = simd::select(magnitude == Batch(0), magnitude, bits);
      }
      (recoded(bits) ^ Batch(inversion_)).store_unaligned(keys + at);
    }
  }

  void make_numbers(Key* keys, Index count) const {
    for (Index at = 0; at < count; at += width)
      recoded(Batch::load_unaligned(keys + at) ^ Batch(inversion_)).store_unaligned(keys + at);
  }

  void sort_one(Result* to, const T* from, Keys line) const {
    const auto bytes = static_cast<std::size_t>(length_ * size);
    std::memcpy(line.keys, from, bytes);
    make_keys(line.keys, length_);
    if constexpr (Indexed) std::iota(line.indices, line.indices + length_, 0);
    Sorter::sort(line, length_);
    if constexpr (Indexed) {
      std::copy_n(line.indices, length_, to);
    } else {
      make_numbers(line.keys, length_);
      std::memcpy(to, line.keys, bytes);
    }
  }

  /// Gives each of up to a register's count of rows a lane.
  void sort_in_lanes(Result* to, const T* from, Index rows, Keys table) const {
    const Plane columns{reinterpret_cast<std::byte*>(table.keys), size, width * size};
    const auto as_rows = [&](const T* first) {
      return Plane{reinterpret_cast<std::byte*>(const_cast<T*>(first)), length_ * size, size};
    };
    copy_plane(columns, as_rows(from), rows, length_, size);
    make_keys(table.keys, length_ * width);
    for (Index i = 0; Indexed && i < length_; ++i)
      Batch(static_cast<Key>(i)).store_unaligned(table.indices + i * width);
    SortingNetwork<Key, Indexed>(table, length_).sort_columns();
    if constexpr (Indexed) {
      for (Index row = 0; row < rows; ++row) {
        for (Index i = 0, length = length_; i < length; ++i) *to++ = table.indices[i * width + row];
      }
    } else {
      make_numbers(table.keys, length_ * width);
      copy_plane(as_rows(to), columns, rows, length_, size);
    }
  }

  Index length_;
  Key inversion_;
};

template <class Op>
  requires std::derived_from<Op, SortingOp<Op>>
struct ArrayKernel<Op> {
  template <class T>
  static void run(const Ordering& order, Operands in, const Strided& result) {
    using Sorter = RowSorter<T, std::is_same_v<Op, ArgSort>>;
    const int axis = order.only(Op::name, result.shape.size());
    const int last = result.shape.size() - 1;
    const Contiguous rows(with_axis_at(in[0], axis, last));
    const DenseResult sorted(with_axis_at(result, axis, last));
    Sorter(result.shape[axis], order.descending)
        .sort(sorted.as<typename Sorter::Result>(), rows.as<T>(),
              element_count(result.shape) / result.shape[axis]);
    sorted.finish();
  }
};

/// Halves the range with no branch, for several values at once, so that their loads overlap.
template <std::same_as<SearchSorted> Op>
struct ArrayKernel<Op> {
  template <class T>
  static void run(const SearchSorted::Attributes& options, Operands in, const Strided& result) {
    if (in[0].shape[0] == 0) return clear_array(result);
    const Contiguous values(in[1]);
    const auto search_all = options.side == Side::left ? search<Side::left, T> : search<Side::right, T>;
    parallel_for(element_count(result.shape), 32, [&](Index begin, Index end) {
      search_all(result.as<Index>() + begin, values.as<T>() + begin, end - begin, in[0]);
    });
  }

 private:
  template <Side Which, std::size_t Count, class T>
  WEFT_INLINE static void search_together(Index* found, const T* values, const Strided& sorted) {
    const T* const first = sorted.as<T>();
    const Index stride = sorted.strides[0];
    const auto precedes = [&](Index at, T value) WEFT_INLINE_LAMBDA {
      return Index{Which == Side::left ? first[at * stride] < value : first[at * stride] <= value};
    };
    Index low[Count]{};
    for (Index left = sorted.shape[0]; left > 1; left -= left / 2) {
#pragma GCC unroll 8
      for (std::size_t i = 0; i < Count; ++i)
        low[i] += left / 2 & -precedes(low[i] + left / 2 - 1, values[i]);
    }
#pragma GCC unroll 8
    for (std::size_t i = 0; i < Count; ++i) found[i] = low[i] + precedes(low[i], values[i]);
  }

  template <Side Which, class T>
  static void search(Index* found, const T* values, Index count, const Strided& sorted) {
    constexpr Index together = 8;
    Index at = 0;
    for (; at + together <= count; at += together)
      search_together<Which, together>(found + at, values + at, sorted);
    for (; at < count; ++at) search_together<Which, 1>(found + at, values + at, sorted);
    if constexpr (std::is_floating_point_v<T>) {
      Index place_of_nan = sorted.shape[0];
      const T top = static_cast<T>(infinity);
      if (Which == Side::left) search_together<Side::right, 1>(&place_of_nan, &top, sorted);
      for (at = 0; at < count; ++at) {
        if (values[at] != values[at]) found[at] = place_of_nan;  // NOLINT(misc-redundant-expression)
      }
    }
  }
};

}  // namespace weft::detail::inline WEFT_ISA
