#pragma once

#include <algorithm>

#include <weft/core/dims.hpp>
#include <weft/cpu/math.hpp>
#include <weft/cpu/parallel.hpp>

// A kernel only combines packs. Here is the rest of a reduction: starting its totals, *folding* the lanes of
// a pack into one number, joining partial results, and dividing for a mean.
namespace weft::detail::inline WEFT_ISA {

/// What loop nests need of a reduction at one element type, outside the fused kernel. Counts are in elements.
struct Reducer {
  void (*fill_identity)(void* into, Index count);
  void (*combine)(void* into, const void* from, Index count);
  /// Combines each row of a dense matrix into `into[row * step]`, where `step` is 1 or 0.
  void (*fold_rows)(void* into, Index step, const void* matrix, Index rows, Index columns);
  /// Turns totals over `terms` elements each into results.
  void (*finish)(void* totals, Index count, Index terms);
  /// Combines consecutive elements into one pack.
  void (*gather_into_pack)(void* pack, const void* from, Index count);
  /// All of the above for one result, from the pack that a kernel folded its `terms` elements into.
  void (*fold_pack)(void* result, const void* pack, Index terms);
};

/// `Rule` has `identity<T>()`, `combine(batch, batch)` and `averages`.
template <class Rule, class T>
struct ReducerOf {
  using Pack = simd::Pack<T>;
  using Batch = simd::Batch<simd::Lane<T>>;
  static constexpr int lanes = simd::lanes;

  WEFT_INLINE static Pack combine_packs(Pack a, const Pack& b) {
    for (int i = 0; i < Pack::parts; ++i) a.part[i] = Rule::combine(a.part[i], b.part[i]);
    return a;
  }

  static void fill_identity(void* into, Index count) {
    std::fill_n(static_cast<T*>(into), count, Rule::template identity<T>());
  }

  static void combine(void* into, const void* from, Index count) {
    T* a = static_cast<T*>(into);
    const T* b = static_cast<const T*>(from);
    for (; count >= lanes; count -= lanes, a += lanes, b += lanes) {
      simd::store(a, combine_packs(simd::load(a), simd::load(b)));
    }
    if (const int left = static_cast<int>(count); left > 0) {
      simd::store_first(a, combine_packs(simd::load_first(a, left), simd::load_first(b, left)), left);
    }
  }

  static void fold_rows(void* into, Index step, const void* matrix, Index rows, Index columns) {
    T* target = static_cast<T*>(into);
    const T* first = static_cast<const T*>(matrix);
    if (step == 0 || (rows == 1 && columns == lanes)) {
      Pack total = simd::splat(Rule::template identity<T>());
      total = lane_total(gather(total, first, rows * columns));
      return simd::store_first(target, combine_packs(simd::splat(*target), total), 1);
    }
    for (; rows > 0; rows -= lanes, target += lanes, first += lanes * columns) {
      const int count = static_cast<int>(lesser(lanes, rows));
      simd::Lane<T> staged[lanes * Batch::size];
      const bool is_staged = count < lanes || columns != Index{Batch::size} || sizeof(T) < 4;
      if (is_staged) stage_rows(staged, first, count, columns);
      const auto* batches = is_staged ? staged : reinterpret_cast<const simd::Lane<T>*>(first);
      Pack totals;
      for (Batch& part : totals.part) {
        part = transposed_total<1>(batches);
        batches += Batch::size * Batch::size;
      }
      if (count == lanes) {
        simd::store(target, combine_packs(simd::load(target), totals));
      } else {
        simd::store_first(target, combine_packs(simd::load_first(target, count), totals), count);
      }
    }
  }

  static void finish([[maybe_unused]] void* totals, [[maybe_unused]] Index count,
                     [[maybe_unused]] Index terms) {
    if constexpr (Rule::averages) {
      T* total = static_cast<T*>(totals);
      for (; count > 0; count -= lanes, total += lanes) {
        const int left = static_cast<int>(lesser(lanes, count));
        // A lone total has just been stored, and a masked load would wait until it is in the cache.
        Pack means = left == 1 ? simd::splat(*total) : simd::load_first(total, left);
        for (Batch& part : means.part) part = simd::divide(part, Batch(static_cast<T>(terms)));
        simd::store_first(total, means, left);
      }
    }
  }

  static void gather_into_pack(void* pack, const void* from, Index count) {
    T* totals = static_cast<T*>(pack);
    simd::store(totals, gather(simd::load(totals), static_cast<const T*>(from), count));
  }

  static void fold_pack(void* result, const void* pack, Index terms) {
    simd::store_first(static_cast<T*>(result), lane_total(simd::load(static_cast<const T*>(pack))), 1);
    finish(result, 1, terms);
  }

  static constexpr Reducer table{fill_identity, combine, fold_rows, finish, gather_into_pack, fold_pack};

 private:
  static Pack gather(Pack total, const T* next, Index count) {
    if (count >= 4 * lanes) {
      Pack totals[4]{total, simd::splat(Rule::template identity<T>())};
      totals[2] = totals[3] = totals[1];
      for (; count >= 4 * lanes; count -= 4 * lanes) {
#pragma GCC unroll 4
        for (Pack& each : totals) each = combine_packs(each, simd::load(std::exchange(next, next + lanes)));
      }
      total = combine_packs(combine_packs(totals[0], totals[1]), combine_packs(totals[2], totals[3]));
    }
    for (; count >= lanes; count -= lanes, next += lanes) total = combine_packs(total, simd::load(next));
    return count > 0 ? combine_packs(total, padded(next, static_cast<int>(count))) : total;
  }

  /// Brings each of a pack's worth of rows down to one batch.
  WEFT_INLINE static void stage_rows(simd::Lane<T>* batches, const T* first, int rows, Index columns) {
    const Index whole = (columns - 1) / lanes * lanes;
    const int rest = static_cast<int>(columns - whole);
    const auto stage = [&](auto row_total) WEFT_INLINE_LAMBDA {
      for (int i = 0; i < rows; ++i)
        merge_parts(row_total(first + i * columns)).store_unaligned(batches + i * Batch::size);
    };
    if (whole == 0) {
      stage([&](const T* row) WEFT_INLINE_LAMBDA { return padded(row, rest); });
    } else {
      stage([&](const T* row) WEFT_INLINE_LAMBDA {
        Pack total = padded(row + whole, rest);
        for (Index at = 0; at < whole; at += lanes) total = combine_packs(total, simd::load(row + at));
        return total;
      });
    }
    for (int i = rows; i < lanes; ++i)
      Batch(Rule::template identity<T>()).store_unaligned(batches + i * Batch::size);
  }

  /// The first lane combines all lanes, in the order that `transposed_total` has.
  WEFT_INLINE static Pack lane_total(Pack pack) {
    pack.part[0] = halved<1>(merge_parts(pack));
    return pack;
  }

  template <int Distance>
  WEFT_INLINE static Batch halved(Batch batch) {
    if constexpr (Distance < int{Batch::size}) {
      batch = halved<2 * Distance>(batch);
      batch = fold_pair<Distance>(batch, batch);
    }
    return batch;
  }

  WEFT_INLINE static Pack padded(const T* first, int count) {
    return simd::select(simd::first_lanes(count), simd::load_first(first, count),
                        simd::splat(Rule::template identity<T>()));
  }

  WEFT_INLINE static Batch merge_parts(const Pack& pack) {
    if constexpr (Pack::parts == 2) return Rule::combine(pack.part[0], pack.part[1]);
    return pack.part[0];
  }

  /// Combines lanes that are `Distance` apart, in both batches at once: two shuffles serve the two.
  template <int Distance>
  WEFT_INLINE static Batch fold_pair(Batch a, Batch b) {
    return Rule::combine(simd::alternate_runs<Distance, 0>(a, b), simd::alternate_runs<Distance, 1>(a, b));
  }

  /// Totals of every `Spacing`th batch, `Spacing` lanes for each. So with 1, each lane holds one batch's
  /// total.
  template <int Spacing>
  WEFT_INLINE static Batch transposed_total(const simd::Lane<T>* batches) {
    if constexpr (Spacing == int{Batch::size}) {
      return Batch::load_unaligned(batches);
    } else {
      return fold_pair<Spacing>(transposed_total<2 * Spacing>(batches),
                                transposed_total<2 * Spacing>(batches + Spacing * Batch::size));
    }
  }
};

}  // namespace weft::detail::inline WEFT_ISA
