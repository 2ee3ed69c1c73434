#pragma once

#include <algorithm>
#include <concepts>
#include <cstring>
#include <type_traits>

#include <weft/cpu/ops/indices.hpp>
#include <weft/ops/index/gather.hpp>

// Adds each row of updates to the row of a table that its index names.
namespace weft::detail::inline WEFT_ISA {

/// `T` is unsigned for integers, which wrap.
template <class T, class I>
class RowSums {
 public:
  /// The updates of one table. `step` is the width of a row, or 0 if one number stands for all.
  struct Updates {
    const T* rows;
    Index step;
    const I* indices;
    Index count;
  };

  RowSums(const IndexBound& bound, Index width) : bound_(bound), width_(width), size_(bound.extent * width) {}

  /// A bad index leaves the table as it was. If the table `is_new`, what it holds does not count.
  void add(T* table, const Updates& updates, bool is_new) const {
    const Index ways = width_ == 1 && size_ <= most_in_four_ways ? 4 : 1;
    const Index block = greater(shortest_block, 16 * ways * bound_.extent);
    if (updates.count > block) return add_by_blocks(table, updates, is_new, ways, block);
    bound_.check(updates.indices, updates.count);
    if (is_new) std::fill_n(table, size_, T{});
    width_ == 1 ? add_elements(table, 0, updates, [](Index index) { return index; })
                : add_rows(table, 0, updates);
  }

 private:
  static constexpr Index shortest_block = 4096;
  static constexpr Index most_in_four_ways = 512;

  // A float stops growing after 2^24 ones, so each block is summed by itself. An addition waits for the last
  // one to its place, so neighbouring updates go to different copies of a small table.
  void add_by_blocks(T* table, const Updates& updates, bool is_new, Index ways, Index block) const {
    const Scratch scratch;
    T* sums = scratch->take<T>((ways + 1) * size_).data();
    T* parts = sums + size_;
    std::fill_n(sums, (ways + 1) * size_, T{});
    for (Index done = 0; done < updates.count; done += block) {
      const Updates next{updates.rows + done * updates.step, updates.step, updates.indices + done,
                         lesser(block, updates.count - done)};
      add_rows(parts, ways > 1 ? size_ : 0, next);
      if (std::is_integral_v<T> && done + block < updates.count) continue;
      for (Index way = 0; way < ways; ++way) add_row(sums, parts + way * size_, size_);
      std::fill_n(parts, ways * size_, T{});
    }
    is_new ? void(std::copy_n(sums, size_, table)) : add_row(table, sums, size_);
  }

  /// Adds as many pieces of `Width` elements as fit, and then the rest in smaller ones.
  template <Index Width = Index{simd::Batch<T>::size}>
  WEFT_INLINE static void add_row(T* to, const T* from, Index count) {
    constexpr bool is_widest = Width == Index{simd::Batch<T>::size};
    for (; count >= Width; count -= Width, to += Width, from += Width) {
      using Piece [[gnu::vector_size(std::size_t{Width} * sizeof(T))]] = T;
      Piece sum, term;
      std::memcpy(&sum, to, sizeof(Piece));
      std::memcpy(&term, from, sizeof(Piece));
      sum += term;
      std::memcpy(to, &sum, sizeof(Piece));
      if (!is_widest) return add_rest<Width>(to + Width, from + Width, count - Width);
    }
    if (!is_widest || count > 0) add_rest<Width>(to, from, count);
  }

  template <Index Width>
  WEFT_INLINE static void add_rest(T* to, const T* from, Index count) {
    if constexpr (Width > 2) {
      add_row<Width / 2>(to, from, count);
    } else if (count > 0) {
      *to += *from;
    }
  }

  WEFT_INLINE static void add_elements(T* table, Index copies_apart, Updates updates, auto place) {
    T* const tables[]{table, table + copies_apart, table + 2 * copies_apart, table + 3 * copies_apart};
    const auto add_all = [&](auto update) WEFT_INLINE_LAMBDA {
      Index at = 0;
      for (; at + 4 <= updates.count; at += 4) {
#pragma GCC unroll 4
        for (int way = 0; way < 4; ++way) tables[way][place(updates.indices[at + way])] += update(at + way);
      }
      for (; at < updates.count; ++at) table[place(updates.indices[at])] += update(at);
    };
    if (updates.step != 0) return add_all([&](Index at) { return updates.rows[at]; });
    if (updates.count > 0) add_all([each = updates.rows[0]](Index /*at*/) { return each; });
  }

  /// Checks each index as it goes.
  WEFT_NOINLINE void add_rows(T* table, Index copies_apart, Updates updates) const {
    const IndexBound bound = bound_;  // which no store can change
    const auto add_each = [&](auto width) WEFT_INLINE_LAMBDA {
      for (const I* end = updates.indices + updates.count; updates.indices != end; updates.rows += width)
        add_row(table + bound.checked(*updates.indices++) * width, updates.rows, width);
    };
    if (width_ == 1)
      return add_elements(table, copies_apart, updates, [&](Index index) { return bound.checked(index); });
    if (width_ == 2) return add_each(std::integral_constant<Index, 2>{});
    if (width_ == 3) return add_each(std::integral_constant<Index, 3>{});
    if (width_ == 4) return add_each(std::integral_constant<Index, 4>{});
    add_each(width_);
  }

  IndexBound bound_;
  Index width_;
  Index size_;
};

template <std::derived_from<AddBack<Gather>> Op>
struct ArrayKernel<Op> {
  template <class T>
  static void run(const Axes& along, Operands in, const Strided& result) {
    add<T>(along, in, result, true);
  }

  template <class T>
  static void add_to(const Axes& along, Operands in, const Strided& total) {
    add<T>(along, in, total, false);
  }

 private:
  template <class Element>
  static void add(const Axes& along, Operands in, const Strided& total, bool is_new) {
    using T = typename std::conditional_t<std::is_integral_v<Element>, std::make_unsigned<Element>,
                                          std::type_identity<Element>>::type;
    const AroundAxis size(total.shape, along.only(Op::name, total.shape.size()));
    const Index count = element_count(in[1].shape);
    const bool is_one_number = size.inner == 1 && in[0].strides == Dims::filled(in[0].shape.size(), 0);
    const Contiguous updates(is_one_number ? row_major(in[0].data, in[0].dtype, {}) : in[0]);
    const Index step = is_one_number ? 0 : size.inner;
    visit_indices(in[1], [&]<class I>(const I* indices) {
      const RowSums<T, I> sums({Op::name, "index", size.length}, size.inner);
      for (Index outer = 0; outer < size.outer; ++outer) {
        sums.add(total.as<T>() + outer * size.length * size.inner,
                 {updates.as<T>() + outer * count * step, step, indices, count}, is_new);
      }
    });
  }
};

}  // namespace weft::detail::inline WEFT_ISA
