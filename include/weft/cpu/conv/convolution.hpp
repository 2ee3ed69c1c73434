#pragma once

#include <algorithm>
#include <numeric>

#include <weft/cpu/conv/as_gemm.hpp>
#include <weft/cpu/conv/depthwise.hpp>
#include <weft/cpu/conv/winograd.hpp>

// Convolution and its two gradients. All three are a Correlation, in which `y` is `x` correlated with the
// filters `w`, solved for one array from the other two. That one must not be empty, and `x` or `w` must then
// be dense. This file picks the method: winograd.hpp, depthwise.hpp, or as_gemm.hpp for the rest.
namespace weft::detail::inline WEFT_ISA {

/// Whether the groups have too few filters for a matrix product, so that depthwise.hpp is faster.
template <class T>
bool suits_lanes(const Filters<T>& w) {
  return w.groups > 1 && (w.count <= 2 || (w.channels == 1 && w.count < width_of<T>));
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
  } else {
    suits_lanes(w) ? find_filters_by_lanes(task) : find_filters_by_gemm(task);
  }
}

}  // namespace weft::detail::inline WEFT_ISA
