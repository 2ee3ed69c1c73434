#pragma once

#include <algorithm>
#include <numeric>

#include <weft/cpu/conv/as_gemm.hpp>
#include <weft/cpu/conv/by_rows.hpp>
#include <weft/cpu/conv/depthwise.hpp>
#include <weft/cpu/conv/winograd.hpp>

// Convolution and its two gradients. All three are a Correlation, in which `y` is `x` correlated with the
// filters `w`, solved for one array from the other two. That one must not be empty, and `x` or `w` must then
// be dense. This file picks the method: by_rows.hpp, winograd.hpp, depthwise.hpp, or as_gemm.hpp for the
// rest.
namespace weft::detail::inline WEFT_ISA {

/// Whether the groups have too few filters for a matrix product, so that depthwise.hpp is faster.
template <class T>
bool suits_lanes(const Filters<T>& w) {
  return w.groups > 1 && (w.count <= 2 || (w.channels == 1 && w.count < width_of<T>));
}

/// The most filters in a group that leave a matrix product's registers half empty.
template <class T>
inline constexpr Index few_filters = greater(width_of<T> / 2, 3);

/// Whether by_rows.hpp is faster than the other methods. The limits were measured on AVX2.
template <class T>
bool suits_rows(const Correlation<T>& task) {
  const auto& [y, x, w, window] = task;
  const Index stride = window.columns.stride;
  // Rows must about fill the blocks, though the other methods do worse still for a single filter.
  const Index block_width = (y.height < block_lines ? block_lines : 1) * line_width<T>;
  if (suits_interleaved_rows(task)) return y.width * y.channels >= block_width;
  const Index least_for_one_filter = greater(block_width / 2 - 1, y.height < block_lines ? 24 : 4);
  if (y.width < (y.channels == 1 ? least_for_one_filter : block_width * 3 / 4)) return false;
  // With a stride, the input is copied, which pays only if it is read often enough.
  const Index longest_stride = w.count == 1 && w.width >= 4 ? lesser(w.width / 2, 16) : lesser(w.width, 2);
  if (stride > longest_stride || window.rows.stride > w.height) return false;
  const bool reads_often = w.height * w.width >= 4 * stride;
  const bool has_few_filters = w.count * stride <= few_filters<T> || w.count == 1;
  if (x.column_step != 1) {
    if (w.groups > 1) return x.channels * stride <= 4 && w.count <= 2;
    return has_few_filters && w.channels <= (reads_often ? 16 : 4);
  }
  if (w.groups >= width_of<T> && suits_lanes(w)) {
    return y.column_step == 1 && y.width >= greater(3 * width_of<T>, 24) * stride * stride &&
           y.pixels() >= 32 * stride * width_of<T>;
  }
  if (y.column_step != 1) return has_few_filters && y.channels <= 4 && w.channels <= 16;
  if (has_few_filters) return w.channels <= (reads_often ? 64 : 16);
  if (w.count <= few_filters<T>) return w.channels <= 4;
  // A matrix product would have to transpose its result, which takes longer than a few channels' sums.
  return w.channels <= 4 && w.count <= (stride == 1 ? 16 : width_of<T>) && w.channels * w.count <= 48 &&
         y.width >= 3 * width_of<T> && y.pixels() >= 16 * width_of<T>;
}

/// The same for the filters' gradient, whose products share fewer loads.
template <class T>
bool filters_suit_rows(const Correlation<T>& task) {
  const auto& [y, x, w, window] = task;
  if (w.count > few_filters<T> || !suits_rows(task)) return false;
  if (!simd::has_masked_memory && y.width % width_of<T> != 0 && y.width < 128) return false;  // slow row ends
  if (y.column_step == 1) return x.channels * y.channels == 1 || y.width >= line_width<T>;
  return y.channels <= 4 && y.width >= 24 && w.depth() >= 4;
}

/// Sets each channel to its bias, or to zero.
template <class T>
void fill_images(const Images<T>& images, T* bias) {
  T zero = 0;
  copy_images(images, {bias == nullptr ? &zero : bias, images.count, images.height, images.width,
                       images.channels, 0, 0, 0, bias == nullptr ? 0 : 1});
}

/// Computes `y`. `done` is called on whole images, or on whole pixels if the channels come last.
template <class T>
void correlate(const Correlation<T>& task, T* bias = nullptr, const Epilogue& done = {}) {
  if (task.x.image_size() == 0 || task.w.depth() == 0) {
    fill_images(task.y, bias);
    return done(0, task.y.count * task.y.image_size());
  }
  if (suits_rows(task)) return correlate_by_rows(task, bias, done);
  if (suits_winograd(task)) return correlate_by_winograd(task, bias, done);
  suits_lanes(task.w) ? correlate_by_lanes(task, bias, done) : correlate_by_gemm(task, bias, done);
}

/// Along one axis, the positions of `x` that are `phase` past a multiple of the stride. With stride 2, three
/// taps and no padding, taps 0 and 2 read the even positions, and tap 1 the odd ones. So each phase of `x`'s
/// gradient is a correlation of `y`, at stride 1, with only its own taps, in reverse.
struct Phase {
  Index places;
  Index last_tap = 0;
  Index tap_step;
  Sliding window{0};

  Phase(const Sliding& forward, Index extent, Index phase)
      : places(ceil_div(extent - phase, forward.stride)),
        tap_step(forward.stride / std::gcd(forward.stride, forward.dilation)) {
    window.dilation = tap_step * forward.dilation / forward.stride;
    for (Index tap = 0; tap < forward.size; ++tap) {
      const Index distance = tap * forward.dilation - forward.pad_before - phase;
      if (distance % forward.stride != 0) continue;
      ++window.size;
      window.pad_before = distance / forward.stride;
      last_tap = tap;
    }
  }
};

/// Computes `x`, a phase at a time: the gradient of a convolution's input, or a transposed convolution.
template <class T>
void correlate_transposed(const Correlation<T>& task, T* bias = nullptr) {
  const auto& [y, x, w, window] = task;
  for (Index row = 0; row < lesser(window.rows.stride, x.height); ++row) {
    for (Index column = 0; column < lesser(window.columns.stride, x.width); ++column) {
      const Phase down(window.rows, x.height, row);
      const Phase across(window.columns, x.width, column);
      const Images<T> places{x.at(0, row, column),
                             x.count,
                             down.places,
                             across.places,
                             x.channels,
                             x.image_step,
                             x.row_step * window.rows.stride,
                             x.column_step * window.columns.stride,
                             x.channel_step};
      const Filters<T> reversed{w.at(0, down.last_tap, across.last_tap),
                                w.groups,
                                w.channels,
                                w.count,
                                down.window.size,
                                across.window.size,
                                w.group_step,
                                w.channel_step,
                                w.filter_step,
                                -w.row_step * down.tap_step,
                                -w.column_step * across.tap_step};
      correlate<T>({places, y, reversed, {down.window, across.window}}, bias);
    }
  }
}

/// Computes `w`: for each tap, the sum over all windows of `x` times `y`.
template <class T>
void find_filters(const Correlation<T>& task) {
  const Filters<T>& w = task.w;
  if (task.y.count * task.y.pixels() * task.x.pixels() == 0) {
    std::fill_n(w.data, w.groups * w.count * w.depth(), T{0});
  } else if (filters_suit_rows(task)) {
    find_filters_by_rows(task);
  } else {
    suits_lanes(w) ? find_filters_by_lanes(task) : find_filters_by_gemm(task);
  }
}

}  // namespace weft::detail::inline WEFT_ISA
