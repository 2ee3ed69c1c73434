#pragma once

#include <utility>

#include <weft/core/dims.hpp>
#include <weft/cpu/simd/simd.hpp>

// Bitonic sorting networks on a table with a register for each row. Two sorted runs are merged by comparing
// each element with its mirror image, and then with those a half, a quarter and so on of a run away. Runs lie
// down the columns, so most comparisons are between whole registers.
namespace weft::detail::inline WEFT_ISA {

/// Signed integer keys, side by side. If they are `Indexed`, each has an index, which breaks ties.
template <class Key, bool Indexed>
struct SortKeys {
  Key* keys;
  Key* indices;

  SortKeys after(Index count) const { return {keys + count, Indexed ? indices + count : nullptr}; }
};

template <class Key, bool Indexed>
class SortingNetwork {
 public:
  using Batch = simd::Batch<Key>;
  static constexpr int width = Batch::size;

  SortingNetwork(SortKeys<Key, Indexed> table, Index rows) : table_(table), rows_(rows) {}

  /// Sorts each column by itself.
  WEFT_NOINLINE void sort_columns() const {
    for (Index run = 1; run < rows_; run *= 2) {
      for (Index middle = run; middle < rows_; middle += 2 * run) {
        for (Index i = lesser(run, rows_ - middle); i > 0; --i) order_rows(middle - i, middle + i - 1);
      }
      finish_columns(run / 2);
    }
  }

  /// Sorts all, column after column. The rows number a power of two, and at least two.
  void sort_all() const {
    sort_columns();
    merge_columns<1>();
  }

 private:
  struct Row {
    Batch keys;
    Batch indices;
  };

  WEFT_INLINE Row load(Index row) const {
    const Batch keys = Batch::load_unaligned(table_.keys + row * width);
    return {keys, Indexed ? Batch::load_unaligned(table_.indices + row * width) : keys};
  }

  WEFT_INLINE void store(Index row, const Row& values) const {
    values.keys.store_unaligned(table_.keys + row * width);
    if constexpr (Indexed) values.indices.store_unaligned(table_.indices + row * width);
  }

  /// Leaves the lesser of each lane in `a`.
  WEFT_INLINE static void order(Row& a, Row& b) {
    const Row first = a;
    if constexpr (Indexed) {
      const auto swaps = (b.keys < a.keys) | ((b.keys == a.keys) & (b.indices < a.indices));
      a = {simd::select(swaps, b.keys, a.keys), simd::select(swaps, b.indices, a.indices)};
      b = {simd::select(swaps, first.keys, b.keys), simd::select(swaps, first.indices, b.indices)};
    } else {
      a.keys = simd::minimum(a.keys, b.keys);
      b.keys = simd::maximum(first.keys, b.keys);
    }
  }

  /// Each lane takes the one whose number differs from its own by the bits of `Flip`: from `high` if its own
  /// number has the bit `High`, and else from `low`.
  template <int Flip, int High>
  WEFT_INLINE static Row shuffled(const Row& low, const Row& high) {
    const auto shuffle = []<int... I>(Batch a, Batch b, std::integer_sequence<int, I...>) WEFT_INLINE_LAMBDA {
      return simd::from_vector<Key>(__builtin_shufflevector(simd::as_vector<Key>(a), simd::as_vector<Key>(b),
                                                            ((I ^ Flip) + ((I & High) != 0 ? width : 0))...));
    };
    constexpr auto lanes = std::make_integer_sequence<int, width>{};
    return {shuffle(low.keys, high.keys, lanes), shuffle(low.indices, high.indices, lanes)};
  }

  WEFT_INLINE void order_rows(Index upper, Index lower) const {
    Row a = load(upper), b = load(lower);
    order(a, b);
    store(upper, a);
    store(lower, b);
  }

  /// Compares rows that are `distance` apart, then half that, and so on: two such steps in one pass.
  WEFT_NOINLINE void finish_columns(Index distance) const {
    const SortingNetwork self = *this;  // which no store can change
    for (; distance > 1; distance /= 4) {
      const Index half = distance / 2;
      for (Index first = 0; first + half < self.rows_; first += 2 * distance) {
        for (Index row = first; row < first + half; ++row) self.order_four(row, half);
      }
    }
    for (Index row = 0; distance == 1 && row + 1 < self.rows_; row += 2) self.order_rows(row, row + 1);
  }

  // A row past the end counts as greater than all, so comparing with it changes nothing.
  WEFT_INLINE void order_four(Index row, Index step) const {
    if (row + 3 * step >= rows_) [[unlikely]] {
      if (row + 2 * step < rows_) order_rows(row, row + 2 * step);
      if (row + step < rows_) order_rows(row, row + step);
      return;
    }
    Row a = load(row), b = load(row + step), c = load(row + 2 * step), d = load(row + 3 * step);
    order(a, c);
    order(b, d);
    order(a, b);
    order(c, d);
    store(row, a);
    store(row + step, b);
    store(row + 2 * step, c);
    store(row + 3 * step, d);
  }

  template <int Distance>
  WEFT_INLINE static Row finish_lanes(Row row) {
    if constexpr (Distance == 0) {
      return row;
    } else {
      Row other = shuffled<Distance, 0>(row, row);
      order(row, other);
      return finish_lanes<Distance / 2>(shuffled<0, Distance>(row, other));
    }
  }

  /// Merges the runs of `Columns` columns in pairs, and so on until there is one.
  template <int Columns>
  void merge_columns() const {
    constexpr int mirror = 2 * Columns - 1;
    const SortingNetwork self = *this;
    for (Index upper = 0, lower = self.rows_ - 1; upper < lower; ++upper, --lower) {
      Row low = self.load(upper), high = self.load(lower);
      high = shuffled<mirror, 0>(high, high);
      order(low, high);
      self.store(upper, finish_lanes<Columns / 2>(shuffled<0, Columns>(low, high)));
      self.store(lower, finish_lanes<Columns / 2>(shuffled<mirror, Columns>(low, high)));
    }
    finish_columns(rows_ / 2);
    if constexpr (2 * Columns < width) merge_columns<2 * Columns>();
  }

  SortKeys<Key, Indexed> table_;
  Index rows_;
};

}  // namespace weft::detail::inline WEFT_ISA
