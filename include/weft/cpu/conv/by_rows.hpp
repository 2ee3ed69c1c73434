#pragma once

#include <algorithm>
#include <numeric>

#include <weft/cpu/conv/as_gemm.hpp>
#include <weft/cpu/conv/row_kernel.hpp>
#include <weft/cpu/conv/tiles.hpp>

// Convolution with too few filters to fill a register, such as a FIR filter or a blur. The lanes lie along a
// row of the result, and the filters are taken one at a time.
namespace weft::detail::inline WEFT_ISA {

/// Whether each of a few interleaved channels has a filter to itself, so that their rows can stay as they
/// are.
template <class T>
bool suits_interleaved_rows(const Correlation<T>& task) {
  const auto& [y, x, w, window] = task;
  const auto is_interleaved = [&](const Images<T>& images) {
    return images.channel_step == 1 && images.column_step == w.groups;
  };
  return w.groups > 1 && w.groups <= greater(width_of<T>, 4) && w.count == 1 && w.channels == 1 &&
         window.columns.stride == 1 && is_interleaved(x) && is_interleaved(y);
}

/// Computes the tiles of a result. The lines of a block are rows of it, or else the block is *folded*: they
/// are consecutive pieces of one row.
template <class T>
class RowCorrelation {
 public:
  /// `period` is as in RowKernel.
  RowCorrelation(const Correlation<T>& task, const T* bias, Index period)
      : task_(task),
        bias_(bias),
        period_(period),
        folded_(task.y.height < block_lines ||
                ((task.w.height == 1 || (task.w.width == 1 && crowds_cache())) &&
                 task.y.width >= 2 * block_registers * width_of<T>)),
        block_height_(folded_ ? 1 : block_lines),
        tiling_(task, block_height_, period * block_registers * width_of<T>) {
    const bool crowded = !folded_ && crowds_cache();
    spreads_rows_ = crowded && (period > 1 || task.w.count > 1 || (task.w.height > 5 && task.w.width > 2));
    if (period > 1) {
      sum_blocks_ = RowKernel<T>::template run<BlockForm::interleaved>;
      if (!folded_) return;
      fold_ = line_width<T> / period * period;  // so that every line starts with the same channel
      block_step_ = block_lines * fold_;
      block_width_ += block_step_ - fold_;
    } else if (folded_) {
      sum_blocks_ = RowKernel<T>::template run<BlockForm::one_run>;
      fold_ = width_of<T>;
      block_width_ = block_step_ = block_registers * fold_;
    } else if (crowded && !spreads_rows_) {
      sum_blocks_ = RowKernel<T>::template run<BlockForm::two_lines>;
      block_height_ = 2;
      block_width_ = block_step_ = block_registers / 2 * width_of<T>;
    }
  }

  void run(const Epilogue& done) const {
    const Images<T>& y = task_.y;
    const bool by_pixels = y.has_channels_last();
    const Index parts = tiling_.count() * (by_pixels ? 1 : task_.w.groups);
    const Index work = y.image_size() * task_.w.depth() / products_per_operation;
    parallel_ranges(outer_threads(work * y.count, y.count), y.count, [&](Index first, Index last) {
      for (Index image = first; image < last; ++image) {
        parallel_ranges(useful_threads(work, parts), parts,
                        [&](Index begin, Index end) { run_parts(image, begin, end, done); });
        if (!by_pixels) done(image * y.image_size(), (image + 1) * y.image_size());
      }
    });
  }

 private:
  /// Whether a block of four lines would touch more rows in one set of the first cache than that has ways.
  /// Two lines may then fit, and otherwise the input is copied.
  bool crowds_cache() const {
    constexpr Index ways = 8, way_size = 4096 / Index{sizeof(T)};
    const auto& [y, x, w, window] = task_;
    return x.row_step % way_size == 0 && x.column_step == 1 && window.columns.stride == 1 &&
           block_lines + w.height - 1 + (y.row_step % way_size == 0 ? block_lines : 0) > ways;
  }

  /// What one thread works with.
  struct Workspace {
    TileReader<T> reader;
    TapChains* chains;
    T* results;  ///< null if they are stored in place
  };

  /// A part is a tile of one group, or of all if the channels come last.
  WEFT_NOINLINE void run_parts(Index image, Index begin, Index end, const Epilogue& done) const {
    const auto& [y, x, w, window] = task_;
    const Scratch scratch;
    const PlaneTile largest = widened(tiling_.largest());
    const bool in_place = y.column_step == 1 && y.width >= block_width_;
    Workspace space{{scratch, task_, largest, spreads_rows_},
                    take_elements<TapChains>(scratch, w.depth()),
                    in_place ? nullptr : take_elements<T>(scratch, largest.height * largest.width)};
    const bool by_pixels = y.has_channels_last();
    for (Index part = begin; part < end; ++part) {
      const Index first_group = by_pixels ? 0 : part / tiling_.count();
      const PlaneTile tile = tiling_[part - first_group * tiling_.count()];
      for (Index group = first_group; group < (by_pixels ? w.groups : first_group + 1); ++group)
        run_around_padding(space, image, group, tile);
      const Index rows_at_once = tile.width == y.width ? tile.height : 1;
      for (Index row = tile.row; by_pixels && row < tile.row + tile.height; row += rows_at_once) {
        const Index pixel = (image * y.height + row) * y.width + tile.column;
        done(pixel * y.channels, (pixel + rows_at_once * tile.width) * y.channels);
      }
    }
  }

  /// Takes the borders of a wide tile apart, so that only their input is copied for the sake of padding.
  void run_around_padding(Workspace& space, Index image, Index group, const PlaneTile& tile) const {
    const Images<T>& x = task_.x;
    const auto& [down, across] = task_.window;
    if (space.reader.always_copies() || tile.width < 12 * block_width_)
      return run_tile(space, image, group, tile);
    // The places that read no padding, less what it takes for each border to hold whole blocks.
    const auto inner = [](const Sliding& axis, Index first, Index count, Index extent, Index block) {
      const Index before = greater(-axis.start(first), 0);
      const Index after = greater(axis.start(first) + axis.reach(count) - extent, 0);
      return Interval{first + ceil_div(before, axis.stride * block) * block,
                      first + count - ceil_div(after, axis.stride * block) * block};
    };
    const Interval rows = inner(down, tile.row, tile.height, x.height, block_height_);
    const Interval columns = inner(across, tile.column, tile.width, x.width, block_width_);
    if (rows.size() < block_height_ || columns.size() < block_width_)
      return run_tile(space, image, group, tile);
    for (const PlaneTile& piece :
         {PlaneTile{tile.row, tile.column, rows.begin - tile.row, tile.width},
          PlaneTile{rows.begin, columns.begin, rows.size(), columns.size()},
          PlaneTile{rows.begin, tile.column, rows.size(), columns.begin - tile.column},
          PlaneTile{rows.begin, columns.end, rows.size(), tile.column + tile.width - columns.end},
          PlaneTile{rows.end, tile.column, tile.row + tile.height - rows.end, tile.width}}) {
      if (piece.height > 0 && piece.width > 0) run_tile(space, image, group, piece);
    }
  }

  /// The last blocks along each axis overlap those before them.
  WEFT_NOINLINE void run_tile(Workspace& space, Index image, Index group, const PlaneTile& tile) const {
    const auto& [y, x, w, window] = task_;
    const PlaneTile wide = widened(tile);
    const TileInput<T> input = space.reader.read(image, group, wide);
    const Index y_row = space.results == nullptr ? y.row_step : wide.width;
    const RowKernel<T> kernel = make_kernel(input, y_row, space.chains);
    const Index last_row = wide.height - block_height_, last_column = wide.width - block_width_;
    const Index blocks = last_column / block_step_ + 1;
    const auto channel_at = [&](Index column) { return period_ == 1 ? 0 : (tile.column + column) % period_; };
    const Index first_channel = channel_at(0), last_channel = channel_at(last_column);
    const T zero = 0;
    for (Index filter = 0; filter < w.count; ++filter) {
      const Index plane = group * w.count + filter;
      const T* const weights = w.data + group * w.group_step + filter * w.filter_step;
      const T* const bias = bias_ == nullptr ? &zero : bias_ + plane;
      T* const target = y.at(image, tile.row, tile.column) + plane * y.channel_step;
      for (Index next = 0; next < wide.height; next += block_height_) {
        const Index row = lesser(next, last_row);
        T* const to = (space.results == nullptr ? target : space.results) + row * y_row;
        const T* const from = input.data + row * window.rows.stride * input.row_step;
        sum_blocks_(kernel, to, from, weights, bias, first_channel, blocks);
        if ((blocks - 1) * block_step_ < last_column)
          sum_blocks_(kernel, to + last_column, from + last_column, weights, bias, last_channel, 1);
      }
      if (space.results != nullptr)
        scatter({target, y.row_step, y.column_step}, {space.results, y_row}, tile);
    }
  }

  PlaneTile widened(PlaneTile tile) const {
    tile.width = greater(tile.width, block_width_);
    return tile;
  }

  static void scatter(Matrix<T> to, Matrix<T> from, PlaneTile tile) {
    for (Index row = 0; row < tile.height; ++row) {
#pragma GCC unroll 4
      for (Index column = 0; column < tile.width; ++column) to(row, column) = from(row, column);
    }
  }

  /// Sorts a filter's taps into chains, which it writes to `chains`.
  RowKernel<T> make_kernel(const TileInput<T>& input, Index y_row_step, TapChains* chains) const {
    const Filters<T>& w = task_.w;
    const auto& [down, across] = task_.window;
    // Along the row, every `phases`-th tap reads the same phase.
    const Index phases = across.stride == 1 ? 1 : across.stride / std::gcd(across.stride, across.dilation);
    Index x_chain = phases * across.dilation / across.stride, w_chain = phases * w.column_step;
    // The taps of a chain lie `link` apart: along the row if folded, or else down the column.
    const Index line = folded_ ? fold_ : down.stride, tap = folded_ ? x_chain : down.dilation;
    const Index link = line % tap == 0 ? line / tap : folded_ ? w.width : w.height;
    const Index x_line = folded_ ? fold_ : down.stride * input.row_step;
    const Index w_line = link * (folded_ ? w_chain : w.row_step);

    TapChains* next = chains;
    const auto add = [&](Index x_at, Index w_at, Index length, Index count) {
      for (Index i = 0; i < length && count > 0; i += most_chained_taps) {
        for (Index channel = 0; channel < w.channels; ++channel) {
          *next++ = {x_at + i * x_line + channel * input.channel_step,
                     w_at + i * w_line + channel * w.channel_step, lesser(length - i, most_chained_taps),
                     count};
        }
      }
    };
    const bool single_column = folded_ && w.width == 1;
    if (single_column) {  // its taps are chains of one, which follow each other downwards
      x_chain = down.dilation * input.row_step;
      w_chain = w.row_step;
      add(0, 0, 1, w.height);
    }
    for (Index column = 0; !single_column && column < lesser(phases, w.width); ++column) {
      const Index count = ceil_div(w.width - column, phases);
      for (Index row = 0; row < (folded_ ? w.height : lesser(link, w.height)); ++row) {
        const Index x_at =
            row * down.dilation * input.row_step + input.offset(column * across.dilation, across.stride);
        const Index w_at = row * w.row_step + column * w.column_step;
        if (folded_) {
          const Index length = count / link, longer = count % link;
          add(x_at, w_at, length + 1, longer);
          add(x_at + longer * x_chain, w_at + longer * w_chain, length, link - longer);
        } else {
          add(x_at, w_at, ceil_div(w.height - row, link), count);
        }
      }
    }
    return {chains,  next,    x_line,      w_line,  folded_ ? fold_ : y_row_step,
            x_chain, w_chain, block_step_, period_, period_ == 1 ? 0 : block_step_ % period_};
  }

  const Correlation<T>& task_;
  const T* bias_;
  Index period_;
  bool folded_;
  Index block_height_;
  PlaneTiling tiling_;
  bool spreads_rows_;  // by a copy of the input, whose rows fall into different sets of the cache
  Index block_width_ = line_width<T>;
  Index block_step_ = line_width<T>;
  Index fold_ = 0;  // columns from one line of a block to the next
  void (*sum_blocks_)(const RowKernel<T>&, T*, const T*, const T*, const T*, Index,
                      Index) = RowKernel<T>::template run<BlockForm::four_lines>;
};

/// Takes the interleaved channels of a row for the columns of a single plane.
template <class T>
void correlate_interleaved_rows(Correlation<T> task, const T* bias, const Epilogue& done) {
  const Scratch scratch;
  const Filters<T> w = task.w;
  const Index period = w.groups, run = period + line_width<T>;
  T* const runs = take_elements<T>(scratch, (w.depth() + 1) * run);
  T* next = runs;
  const auto repeat = [&](const T* values, Index step) {
    for (Index i = 0, channel = 0; i < run; ++i, channel = channel + 1 == period ? 0 : channel + 1)
      *next++ = values[channel * step];
  };
  const T zero = 0;
  bias == nullptr ? repeat(&zero, 0) : repeat(bias, 1);
  for (Index row = 0; row < w.height; ++row) {
    for (Index column = 0; column < w.width; ++column) repeat(w.at(0, row, column), w.group_step);
  }
  task.w = {runs + run, 1, 1, 1, w.height, w.width, 0, 0, 0, w.width * run, run};
  for (Images<T>* images : {&task.y, &task.x}) {
    images->width *= period;
    images->channels = images->column_step = 1;
  }
  task.window.columns.dilation *= period;
  task.window.columns.pad_before *= period;
  RowCorrelation<T>(task, runs, period).run(done);
}

template <class T>
void correlate_by_rows(const Correlation<T>& task, const T* bias, const Epilogue& done) {
  if (suits_interleaved_rows(task)) return correlate_interleaved_rows(task, bias, done);
  RowCorrelation<T>(task, bias, 1).run(done);
}

inline constexpr int taps_at_once = 5;

/// For each of `taps_at_once` offsets into `x`, adds to `totals` the sum over a tile of `x` times `y`.
template <class T>
WEFT_NOINLINE void add_tile_products(T* totals, const Index* offsets, Matrix<const T> x, Matrix<T> y,
                                     Index height, Index width) {
  using Batch = simd::Batch<T>;
  Batch even[taps_at_once], odd[taps_at_once];
#pragma GCC unroll 8
  for (int i = 0; i < taps_at_once; ++i) even[i] = odd[i] = Batch(T{0});
  for (Index row = 0; row < height; ++row) {
    const T *inputs = x.data + row * x.row_step, *outputs = y.data + row * y.row_step;
    const auto add_to = [&](Batch* sums, Index at, auto lanes) WEFT_INLINE_LAMBDA {
      const Batch factor = simd::opaque(lanes.load(outputs + at));
#pragma GCC unroll 8
      for (int i = 0; i < taps_at_once; ++i)
        sums[i] = simd::fma(lanes.load(inputs + offsets[i] + at), factor, sums[i]);
    };
    Index at = 0;
    for (; at + 2 * width_of<T> <= width; at += 2 * width_of<T>) {
      add_to(even, at, AllLanes<T>{});
      add_to(odd, at + width_of<T>, AllLanes<T>{});
    }
    if (at + width_of<T> <= width) add_to(even, std::exchange(at, at + width_of<T>), AllLanes<T>{});
    if (at < width) add_to(odd, at, FirstLanes<T>{static_cast<int>(width - at)});
  }
#pragma GCC unroll 8
  for (int i = 0; i < taps_at_once; ++i)
    totals[i] += simd::fold(simd::add(even[i], odd[i]), [](Batch a, Batch b) { return simd::add(a, b); });
}

template <class T>
void find_filters_by_rows(const Correlation<T>& task) {
  const Images<T>& y = task.y;
  const Filters<T>& w = task.w;
  const Sliding &down = task.window.rows, &across = task.window.columns;
  const Scratch shared;
  const PlaneTiling tiling(task, 1, line_width<T>);
  const Index taps = ceil_div(w.depth(), taps_at_once) * taps_at_once;  // the extra ones are dropped
  const auto for_each_tap = [&](const auto& visit) {
    for (Index channel = 0, tap = 0; channel < w.channels; ++channel) {
      for (Index row = 0; row < w.height; ++row) {
        for (Index column = 0; column < w.width; ++column) visit(tap++, channel, row, column);
      }
    }
  };
  const auto sum_tiles = [&](T* sums, Index begin, Index end) {
    const Scratch scratch;
    const PlaneTile largest = tiling.largest();
    TileReader<T> reader(scratch, task, largest);
    T* const copy = y.column_step == 1 ? nullptr : take_elements<T>(scratch, largest.height * largest.width);
    Index* const offsets = take_elements<Index>(scratch, taps);
    std::fill_n(offsets, taps, 0);
    std::fill_n(sums, y.channels * taps, T{0});
    for (Index part = begin; part < end; ++part) {
      const Index image = part / tiling.count();
      const PlaneTile tile = tiling[part % tiling.count()];
      for (Index group = 0; group < w.groups; ++group) {
        const TileInput<T> input = reader.read(image, group, tile);
        if (group == 0) {
          for_each_tap([&](Index tap, Index channel, Index row, Index column) {
            offsets[tap] = channel * input.channel_step + row * down.dilation * input.row_step +
                           input.offset(column * across.dilation, across.stride);
          });
        }
        for (Index filter = group * w.count; filter < (group + 1) * w.count; ++filter) {
          Matrix<T> outputs{y.at(image, tile.row, tile.column) + filter * y.channel_step, y.row_step};
          if (copy != nullptr) {
            for (Index row = 0; row < tile.height; ++row)
              gather_row(copy + row * tile.width, &outputs(row, 0), y.column_step, tile.width);
            outputs = {copy, tile.width};
          }
          for (Index tap = 0; tap < taps; tap += taps_at_once) {
            add_tile_products<T>(sums + filter * taps + tap, offsets + tap,
                                 {input.data, down.stride * input.row_step}, outputs, tile.height,
                                 tile.width);
          }
        }
      }
    }
  };
  const T* total = sum_in_pieces(shared, task, y.channels * taps, y.count * tiling.count(), 1, sum_tiles);
  for (Index group = 0; group < w.groups; ++group) {
    for (Index filter = 0; filter < w.count; ++filter, total += taps) {
      for_each_tap([&](Index tap, Index channel, Index row, Index column) {
        w.at(channel, row, column)[group * w.group_step + filter * w.filter_step] = total[tap];
      });
    }
  }
}

}  // namespace weft::detail::inline WEFT_ISA
