#pragma once

#include <algorithm>

#include <weft/cpu/conv/as_gemm.hpp>

// Convolution whose groups have too few filters for a matrix product, such as a depthwise one. Each lane of a
// register works for one filter. For that the filters lie *side by side*, with the filter as their last axis,
// and the input is *spread* to match: each channel is repeated for each filter of its group.
namespace weft::detail::inline WEFT_ISA {

/// Gives one image at a time, spread: as (row, column, channel of a group, filter).
template <class T>
class SpreadImages {
 public:
  SpreadImages(const Scratch& scratch, const Images<T>& x, const Filters<T>& w)
      : x_(x),
        w_(w),
        in_place_(w.count == 1 && w.channels == 1 && x.has_channels_last()),
        copy_(scratch_images<T>(scratch, in_place_ ? 0 : 1, x.height, x.width, x.channels * w.count)) {}

  Images<T> read(Index image) const {
    Images<T> from = x_.part(image, 1);
    if (in_place_) return from;
    Images<T> to = copy_;
    from.channels = w_.groups;
    from.channel_step *= w_.channels;
    to.channel_step = w_.count;
    for (Index channel = 0; channel < w_.channels; ++channel, from.data += x_.channel_step) {
      for (Index filter = 0; filter < w_.count; ++filter) {
        to.data = copy_.data + channel * w_.groups * w_.count + filter;
        copy_images(to, from);
      }
    }
    return copy_;
  }

 private:
  Images<T> x_;
  Filters<T> w_;
  bool in_place_;
  Images<T> copy_;
};

/// The layout of filters that lie side by side, as (row, column, channel, filter).
template <class T>
Filters<T> side_by_side(T* data, const Filters<T>& w) {
  const Index all = w.groups * w.count;
  return {data,
          w.groups,
          w.count,
          w.channels,
          w.height,
          w.width,
          w.count,
          1,
          all,
          w.width * w.channels * all,
          w.channels * all};
}

template <class T>
bool lies_side_by_side(const Filters<T>& w) {
  return w.group_step == w.count && (w.count == 1 || w.filter_step == 1);
}

template <class T>
void copy_filters(const Filters<T>& to, const Filters<T>& from) {
  for (Index channel = 0; channel < from.channels; ++channel) {
    for (Index row = 0; row < from.height; ++row) {
      for (Index column = 0; column < from.width; ++column) {
        copy_matrix<T>({to.at(channel, row, column), to.group_step, to.filter_step},
                       {from.at(channel, row, column), from.group_step, from.filter_step}, from.groups,
                       from.count);
      }
    }
  }
}

/// Neighbouring pixels of a result whose windows have the same taps inside the image.
template <class T>
struct PixelRun {
  struct Tap {
    const T* x;  // for the first pixel
    const T* w;
  };
  const Tap* taps;
  const Tap* taps_end;
  const T* bias;
  T* y;
  Index x_step;
  Index y_step;

  template <int Pixels, int Registers, class Lanes>
  WEFT_INLINE void sum_block(Index pixel, Index filter, Lanes lanes) const {
    using Batch = simd::Batch<T>;
    Batch sums[Pixels * Registers];
#pragma GCC unroll 16
    for (int i = 0; i < Pixels * Registers; ++i)
      sums[i] = bias == nullptr ? Batch(T{0}) : lanes.load(bias + filter + i % Registers * width_of<T>);
    for (const Tap* tap = taps; tap != taps_end; ++tap) {
      const T* x = tap->x + pixel * x_step + filter;
#pragma GCC unroll 8
      for (int j = 0; j < Registers; ++j) {
        const Batch weight = lanes.load(tap->w + filter + j * width_of<T>);
#pragma GCC unroll 8
        for (int i = 0; i < Pixels; ++i)
          sums[i * Registers + j] =
              simd::fma(lanes.load(x + i * x_step + j * width_of<T>), weight, sums[i * Registers + j]);
      }
    }
#pragma GCC unroll 16
    for (int i = 0; i < Pixels * Registers; ++i)
      lanes.store(y + (pixel + i / Registers) * y_step + filter + i % Registers * width_of<T>, sums[i]);
  }

  template <int Pixels, int Registers>
  void sum_pixels(Index pixel, Index filters) const {
    const PixelRun run = *this;  // or each store would force the members to be read again
    Index filter = 0;
    for (; filter + Registers * width_of<T> <= filters; filter += Registers * width_of<T>)
      run.sum_block<Pixels, Registers>(pixel, filter, AllLanes<T>{});
    for_each_register<T>(filter, filters,
                         [&](Index at, auto lanes) { run.sum_block<Pixels, 1>(pixel, at, lanes); });
  }

  void sum(Index pixels, Index filters) const {
    Index pixel = 0;
    for (; pixel + 4 <= pixels; pixel += 4) sum_pixels<4, 2>(pixel, filters);
    for (; pixel < pixels; ++pixel) sum_pixels<1, 4>(pixel, filters);
  }
};

/// Computes one row of one image's result. `taps` is scratch space for as many as a filter has.
template <class T>
void correlate_row_by_lanes(const Correlation<T>& task, Index row, const T* bias,
                            typename PixelRun<T>::Tap* taps) {
  const auto& [y, x, w, window] = task;
  const Interval down = window.rows.taps(row, x.height);
  for (Index column = 0, end = 0; column < y.width; column = end) {
    const Interval across = window.columns.taps(column, x.width);
    while (end < y.width && window.columns.taps(end, x.width) == across) ++end;
    auto* next = taps;
    for (Index i = down.begin; i < down.end; ++i) {
      for (Index j = across.begin; j < across.end; ++j) {
        const T* pixel = x.at(0, window.rows.start(row) + i * window.rows.dilation,
                              window.columns.start(column) + j * window.columns.dilation);
        for (Index channel = 0; channel < w.channels; ++channel)
          *next++ = {pixel + channel * y.channels, w.at(channel, i, j)};
      }
    }
    PixelRun<T>{taps, next, bias, y.at(0, row, column), window.columns.stride * x.column_step, y.column_step}
        .sum(end - column, y.channels);
  }
}

template <class T>
void correlate_by_lanes(const Correlation<T>& task, T* bias, const Epilogue& done) {
  const Scratch shared;
  Filters<T> w = task.w;
  if (!lies_side_by_side(w)) {
    w = side_by_side(take_elements<T>(shared, w.depth() * task.y.channels), w);
    copy_filters(w, task.w);
  }
  const Index size = task.y.image_size();
  const Index row_size = task.y.width * task.y.channels;
  parallel_ranges(outer_threads(task.products(), task.y.count), task.y.count, [&](Index first, Index last) {
    const Scratch scratch;
    const SpreadImages<T> inputs(scratch, task.x, w);
    const StagedImages<T> results(scratch, task.y, 1);
    for (Index image = first; image < last; ++image) {
      const Correlation<T> one{results.target(image), inputs.read(image), w, task.window};
      parallel_for(task.y.height, row_size * w.depth(), [&](Index begin, Index end) {
        const Scratch own;
        auto* taps = take_elements<typename PixelRun<T>::Tap>(own, w.depth());
        for (Index row = begin; row < end; ++row) {
          correlate_row_by_lanes(one, row, bias, taps);
          if (results.in_place()) done(image * size + row * row_size, image * size + (row + 1) * row_size);
        }
      });
      results.commit(image);
      if (!results.in_place()) done(image * size, (image + 1) * size);
    }
  });
}

/// Adds what one row of one image's result gives to each filter.
template <class T>
void add_row_to_filters(const Correlation<T>& task, Index row) {
  const auto& [y, x, w, window] = task;
  const Interval down = window.rows.taps(row, x.height);
  const Index stride = window.columns.stride;
  for (Index j = 0; j < w.width; ++j) {
    const Index shift = j * window.columns.dilation - window.columns.pad_before;
    const Interval inside{ceil_div(greater(-shift, 0), stride),
                          lesser(y.width, ceil_div(greater(x.width - shift, 0), stride))};
    for (Index i = down.begin; i < down.end && inside.size() > 0; ++i) {
      for (Index channel = 0; channel < w.channels; ++channel) {
        const Matrix<T> inputs{
            x.at(0, window.rows.start(row) + i * window.rows.dilation, inside.begin * stride + shift) +
                channel * y.channels,
            stride * x.column_step};
        const Matrix<T> outputs{y.at(0, row, inside.begin), y.column_step};
        T* sums = w.at(channel, i, j);
        for_each_register<T>(0, y.channels, [&](Index at, auto lanes) {
          simd::Batch<T> sum(T{0});
          for (Index k = 0; k < inside.size(); ++k)
            sum = simd::fma(lanes.load(&inputs(k, at)), lanes.load(&outputs(k, at)), sum);
          lanes.store(sums + at, simd::add(sum, lanes.load(sums + at)));
        });
      }
    }
  }
}

template <class T>
void find_filters_by_lanes(const Correlation<T>& task) {
  const Scratch shared;
  const Index size = task.w.depth() * task.y.channels;
  T* total = sum_in_pieces(shared, task, size, task.y.count, 1, [&](T* sums, Index begin, Index end) {
    const Scratch scratch;
    const SpreadImages<T> inputs(scratch, task.x, task.w);
    const StagedImages<T> outputs(scratch, task.y, 1);
    std::fill_n(sums, size, T{0});
    for (Index image = begin; image < end; ++image) {
      const Correlation<T> one{outputs.read(image), inputs.read(image), side_by_side(sums, task.w),
                               task.window};
      for (Index row = 0; row < task.y.height; ++row) add_row_to_filters(one, row);
    }
  });
  copy_filters(task.w, side_by_side(total, task.w));
}

}  // namespace weft::detail::inline WEFT_ISA
