#pragma once

#include <algorithm>

#include <weft/cpu/conv/image.hpp>
#include <weft/cpu/simd/basic.hpp>

// Pooling and its gradients, with a channel in each lane. The *fine* images are those that are pooled, and
// the *coarse* ones have a pixel for each window over them. No window lies wholly in the padding. For max
// pooling's gradients, the *guide* is the original input, whose maxima say which element of each window
// counts.
namespace weft::detail::inline WEFT_ISA {

/// How many elements ahead a fine image is prefetched. The processor cannot predict the order of windows.
inline constexpr Index pooling_lookahead = 2048;

/// The part of one window that lies inside the image.
struct Patch {
  Index top, left, height, width;

  /// Calls `visit(offset)` for its pixels in `images`, in row-major order.
  template <class T, class Visit>
  WEFT_INLINE void for_each_pixel(const Images<T>& images, const Visit& visit) const {
    Index start = top * images.row_step + left * images.column_step;
    for (Index row = 0; row < height; ++row, start += images.row_step) {
      for (Index column = 0; column < width; ++column) visit(start + column * images.column_step);
    }
  }
};

/// Calls `visit(patch, row, column)` for each window.
template <class T, class Visit>
WEFT_INLINE void for_each_patch(const Window window, const Images<T> fine, const Images<T> coarse,
                                const Visit& visit) {
  for (Index row = 0; row < coarse.height; ++row) {
    const Index top = greater(window.rows.start(row), 0);
    const Index height = lesser(window.rows.start(row) + window.rows.size, fine.height) - top;
    for (Index column = 0; column < coarse.width; ++column) {
      const Index left = greater(window.columns.start(column), 0);
      const Index width = lesser(window.columns.start(column) + window.columns.size, fine.width) - left;
      visit(Patch{top, left, height, width}, row, column);
    }
  }
}

/// Calls `pool(fine, coarse, guide)` on each image, with its channels last. The fine image is zeroed first if
/// it is the one to be written. A guide has the size of the fine images.
template <class T, class Pool>
void pool_images(const Images<T>& fine, const Images<T>& coarse, const Images<T>* guide, bool writes_fine,
                 const Pool& pool) {
  parallel_for(fine.count, 2 * fine.image_size(), [&](Index begin, Index end) {
    const Scratch scratch;
    const StagedImages<T> sources(scratch, writes_fine ? coarse : fine, 1);
    const StagedImages<T> targets(scratch, writes_fine ? fine : coarse, 1);
    const StagedImages<T> guides(scratch, guide == nullptr ? fine : *guide, guide == nullptr ? 0 : 1);
    for (Index image = begin; image < end; ++image) {
      const Images<T> source = sources.read(image);
      const Images<T> target = targets.target(image);
      if (writes_fine) std::fill_n(target.data, target.image_size(), T{0});
      pool(writes_fine ? target : source, writes_fine ? source : target,
           guide == nullptr ? source : guides.read(image));
      targets.commit(image);
    }
  });
}

template <class T>
void pool_maxima(const Window& window, const Images<T>& x, const Images<T>& y) {
  pool_images<T>(
      x, y, nullptr, false, [&](const Images<T> fine, const Images<T> coarse, const Images<T>& /*guide*/) {
        for_each_patch(window, fine, coarse, [&](Patch patch, Index row, Index column) WEFT_INLINE_LAMBDA {
          for_each_register<T>(0, fine.channels, [&](Index at, auto lanes) WEFT_INLINE_LAMBDA {
            auto best = lanes.load(fine.at(0, patch.top, patch.left) + at);
            patch.for_each_pixel(fine, [&](Index offset) WEFT_INLINE_LAMBDA {
              prefetch<Cache::second>(fine.data, offset + at + pooling_lookahead);
              best = simd::maximum(best, lanes.load(fine.data + offset + at));
            });
            lanes.store(coarse.at(0, row, column) + at, best);
          });
        });
      });
}

/// Finds where each window of `x` has its first maximum, or its last NaN. `ToFine` adds the coarse pixel to
/// that place of the fine image; otherwise that place is copied to the coarse pixel.
template <bool ToFine, class T>
void route_by_maxima(const Window& window, const Images<T>& x, const Images<T>& all_fine,
                     const Images<T>& all_coarse) {
  using Batch = simd::Batch<T>;
  using Place = simd::Batch<simd::Bits<T>>;
  pool_images(
      all_fine, all_coarse, &x, ToFine,
      [&](const Images<T> fine, const Images<T> coarse, const Images<T> guide) {
        for_each_patch(window, fine, coarse, [&](Patch patch, Index row, Index column) WEFT_INLINE_LAMBDA {
          for_each_register<T>(0, fine.channels, [&](Index at, auto lanes) WEFT_INLINE_LAMBDA {
            const Place zero(simd::Bits<T>{0}), one(simd::Bits<T>{1});
            Batch best = lanes.load(guide.at(0, patch.top, patch.left) + at);
            Batch chosen = simd::reinterpret<T>(zero);
            Place place = zero;
            patch.for_each_pixel(guide, [&](Index offset) WEFT_INLINE_LAMBDA {
              prefetch<Cache::second>(guide.data, offset + at + pooling_lookahead);
              const Batch value = lanes.load(guide.data + offset + at);
              chosen =
                  simd::select((value > best) | simd::is_nan(value), simd::reinterpret<T>(place), chosen);
              best = simd::maximum(best, value);
              place += one;
            });

            T* pooled = coarse.at(0, row, column) + at;
            Batch routed = ToFine ? lanes.load(pooled) : Batch(T{0});
            place = zero;
            patch.for_each_pixel(fine, [&](Index offset) WEFT_INLINE_LAMBDA {
              T* element = fine.data + offset + at;
              const auto here = simd::mask_cast<T>(place == simd::to_bits(chosen));
              if constexpr (ToFine) {
                lanes.store(element, simd::add(lanes.load(element), simd::select(here, routed, Batch(T{0}))));
              } else {
                routed = simd::select(here, lanes.load(element), routed);
              }
              place += one;
            });
            if constexpr (!ToFine) lanes.store(pooled, routed);
          });
        });
      });
}

/// Averages each window of the fine images, or shares each coarse pixel out over its window.
template <bool ToFine, class T>
void pool_averages(const Window& window, bool counts_padding, const Images<T>& all_fine,
                   const Images<T>& all_coarse) {
  using Batch = simd::Batch<T>;
  const auto padded_size = [](const Sliding& axis, Index place, Index extent) {
    return lesser(axis.size, extent + axis.pad_after - axis.start(place));
  };
  pool_images<T>(
      all_fine, all_coarse, nullptr, ToFine,
      [&](const Images<T> fine, const Images<T> coarse, const Images<T>& /*guide*/) {
        for_each_patch(window, fine, coarse, [&](Patch patch, Index row, Index column) WEFT_INLINE_LAMBDA {
          const Batch count(static_cast<T>(counts_padding
                                               ? padded_size(window.rows, row, fine.height) *
                                                     padded_size(window.columns, column, fine.width)
                                               : patch.height * patch.width));
          for_each_register<T>(0, fine.channels, [&](Index at, auto lanes) WEFT_INLINE_LAMBDA {
            T* pooled = coarse.at(0, row, column) + at;
            if constexpr (ToFine) {
              const Batch share = simd::divide(lanes.load(pooled), count);
              patch.for_each_pixel(fine, [&](Index offset) WEFT_INLINE_LAMBDA {
                lanes.store(fine.data + offset + at, simd::add(lanes.load(fine.data + offset + at), share));
              });
            } else {
              // In parts: one running total over a large window would round its later terms away.
              constexpr int terms_per_part = 1024;
              Batch total(T{0}), part(T{0});
              int terms = 0;
              patch.for_each_pixel(fine, [&](Index offset) WEFT_INLINE_LAMBDA {
                part = simd::add(part, lanes.load(fine.data + offset + at));
                if (++terms < terms_per_part) return;
                total = simd::add(total, part);
                part = Batch(T{0});
                terms = 0;
              });
              lanes.store(pooled, simd::divide(simd::add(total, part), count));
            }
          });
        });
      });
}

}  // namespace weft::detail::inline WEFT_ISA
