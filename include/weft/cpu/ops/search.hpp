#pragma once

#include <algorithm>
#include <cstdint>

#include <weft/cpu/loops/reducer.hpp>
#include <weft/cpu/loops/staging.hpp>
#include <weft/cpu/ops/array_kernel.hpp>
#include <weft/ops/reduce/argmax.hpp>

// Where the greatest or least element lies. The first one wins a tie, and a NaN beats every number.
namespace weft::detail::inline WEFT_ISA {

template <class T>
WEFT_INLINE simd::Pack<bool> same_or_both_nan(const simd::Pack<T>& a, const simd::Pack<T>& b) {
  const auto test = [&](int i) WEFT_INLINE_LAMBDA {
    return (a.part[i] == b.part[i]) | (simd::is_nan(a.part[i]) & simd::is_nan(b.part[i]));
  };
  if constexpr (simd::Pack<T>::parts == 2) {
    return simd::join_masks(test(0), test(1));
  } else {
    return simd::join_masks(test(0));
  }
}

template <class Rule, class T>
Index search_row(const T* row, Index length) {
  using Reduce = ReducerOf<Rule, T>;
  Index at = 0;
  T best = row[0];
  if (length >= simd::lanes) {
    auto running = simd::load(row + length - simd::lanes);
    for (; at + simd::lanes < length; at += simd::lanes)
      running = Reduce::combine_packs(running, simd::load(row + at));
    const auto combine = [](auto a, auto b) { return Rule::combine(a, b); };
    best =
        static_cast<T>(simd::fold(combine(running.part[0], running.part[simd::Pack<T>::parts - 1]), combine));
    const auto wanted = simd::splat(best);
    for (at = 0; at + simd::lanes < length && !simd::any(same_or_both_nan(simd::load(row + at), wanted));) {
      at += simd::lanes;
    }
  }
  Index found = at;
  for (const Index end = lesser(at + simd::lanes, length); ++at < end && row[found] == row[found];) {
    const bool beats = Rule::greatest ? !(row[at] <= row[found]) : !(row[at] >= row[found]);
    if (beats) found = at;
  }
  return found;
}

/// Searches down each of `columns` neighbouring columns of a matrix, at most a pack of them.
template <class Rule, class T>
void search_columns(const T* matrix, Index rows, Index row_step, int columns, std::int64_t* found) {
  auto best = simd::load_first(matrix, columns);
  auto positions = simd::splat(std::int64_t{0});
  for (Index row = 1; row < rows; ++row) {
    const auto next =
        ReducerOf<Rule, T>::combine_packs(best, simd::load_first(matrix + row * row_step, columns));
    positions = simd::select(same_or_both_nan(best, next), positions, simd::splat(row));
    best = next;
  }
  simd::store_first(found, positions, columns);
}

/// Searches each row of a dense matrix. Short rows are turned into columns, a pack of them at a time.
template <class Rule, class T>
void search_rows(const T* matrix, Index rows, Index length, std::int64_t* found) {
  constexpr Index longest_turned = 96, size = sizeof(T);
  if (length > longest_turned || rows < simd::lanes / 2) {
    for (Index row = 0; row < rows; ++row) found[row] = search_row<Rule>(matrix + row * length, length);
    return;
  }
  T turned[longest_turned * simd::lanes];
  for (Index row = 0; row < rows; row += simd::lanes) {
    const Index count = lesser(simd::lanes, rows - row);
    auto* first = reinterpret_cast<std::byte*>(const_cast<T*>(matrix + row * length));
    copy_plane({reinterpret_cast<std::byte*>(turned), simd::lanes * size, size}, {first, size, length * size},
               length, count, size);
    search_columns<Rule>(turned, length, simd::lanes, static_cast<int>(count), found + row);
  }
}

template <bool Greatest, class T>
WEFT_NOINLINE void search_axes(AxisSet searched, Strided x, const Strided& result) {
  // The searched axes are brought together where the first of them is.
  int first = 0;
  while (first < x.shape.size() && !searched.has(first)) ++first;
  int last = first;
  for (int axis = first; axis < x.shape.size(); ++axis) {
    if (!searched.has(axis)) continue;
    for (Dims* dims : {&x.shape, &x.strides})
      std::rotate(dims->begin() + last, &(*dims)[axis], &(*dims)[axis] + 1);
    ++last;
  }
  const Contiguous dense(x);
  const T* data = dense.as<T>();
  const AroundAxis size(x.shape, first, last);
  Index* found = result.as<Index>();
  if (size.inner == 1) {
    return parallel_for(size.outer, size.length, [&](Index begin, Index end) {
      search_rows<Selecting<Greatest>>(data + begin * size.length, end - begin, size.length, found + begin);
    });
  }
  const Index packs = ceil_div(size.inner, simd::lanes);
  parallel_for(
      size.outer * packs, size.length * lesser(size.inner, simd::lanes), [&](Index begin, Index end) {
        for (Index task = begin; task < end; ++task) {
          const Index outer = task / packs;
          const Index column = task % packs * simd::lanes;
          search_columns<Selecting<Greatest>>(data + outer * size.length * size.inner + column, size.length,
                                              size.inner,
                                              static_cast<int>(lesser(simd::lanes, size.inner - column)),
                                              found + outer * size.inner + column);
        }
      });
}

template <bool Greatest, Reduced Form>
struct ArrayKernel<ArgExtreme<Greatest, Form>> {
  template <class T>
  static void run(const Axes& axes, Operands in, const Strided& result) {
    search_axes<Greatest, T>(axes.resolve(ArgExtreme<Greatest, Form>::name, in[0].shape.size()), in[0],
                             result);
  }
};

}  // namespace weft::detail::inline WEFT_ISA
