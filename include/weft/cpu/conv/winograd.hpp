#pragma once

#include <algorithm>
#include <array>

#include <weft/cpu/conv/as_gemm.hpp>

// Winograd's F(2x2, 3x3). A square of 2x2 results comes from 16 products where plain sums take 36: the inputs
// and the filters are each transformed into 16 points, and every point is a matrix product over the channels.
// Its only constants are 1 and 1/2, so it rounds about as the plain sums do. Larger squares would not.
namespace weft::detail::inline WEFT_ISA {

template <class T>
Index squares_per_image(const Images<T>& y) {
  return ceil_div(y.height, 2) * ceil_div(y.width, 2);
}

template <class T>
bool suits_winograd(const Correlation<T>& task) {
  const auto& [y, x, w, window] = task;
  const auto is_plain = [](const Sliding& axis) {
    return axis.size == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  const auto fills_registers = [](Index count) { return count >= 16 && count % width_of<T> == 0; };
  const Index squares_to_repay_filters = w.filter_step == 1 ? 16 : 64;
  return is_plain(window.rows) && is_plain(window.columns) && w.groups == 1 && fills_registers(w.channels) &&
         fills_registers(w.count) && x.channel_step == 1 && y.is_matrix() &&
         3 * squares_per_image(y) <= y.pixels() && y.count * squares_per_image(y) >= squares_to_repay_filters;
}

/// Computes a range of rows of squares on this thread; the rows are numbered on through the whole batch. It
/// takes a band of squares at a time: transforms their inputs, multiplies by a block of transformed filters
/// at a time, and transforms the sums back into results.
template <class T>
class WinogradSquares {
 public:
  /// The filter must be the weights' last axis, unless `all_points` is what `write_points` wrote.
  WinogradSquares(const Correlation<T>& task, const T* bias, T* all_points = nullptr)
      : task_(task),
        bias_(bias),
        all_points_(all_points),
        across_(ceil_div(task.y.width, 2)),
        down_(ceil_div(task.y.height, 2)),
        depth_(even_part(task.w.channels, most_depth, 1)),
        width_(lesser(task.w.count, patch_width<T>)),
        inputs_(take_points(most_band_rows * task.w.channels)),
        filters_(take_points(depth_ * width_)),
        sums_(take_points(most_band_rows * width_)),
        zeros_(take_elements<T>(scratch_, task.w.channels)) {
    std::fill_n(zeros_, task.w.channels, T{0});
    for (Index i = 0; i < most_band_rows; ++i) a_rows_[i] = i * task.w.channels;
    for (Index k = 0; k < depth_; ++k) a_columns_[k] = k;
  }

  static Index points_size(const Filters<T>& w) {
    return points * w.channels * round_up(w.count, lesser(w.count, patch_width<T>));
  }

  /// Transforms all the filters, a block after another as `run` takes them.
  void write_points(T* to) {
    const Filters<T>& w = task_.w;
    all_points_ = to;
    for (Index filter = 0; filter < w.count; filter += width_) {
      for (Index channel = 0; channel < w.channels; channel += depth_) {
        const Index depth = lesser(depth_, w.channels - channel);
        filters_ = stored_points(channel, filter, depth);
        transform_filters(w.at(channel, 0, 0) + filter, depth, lesser(width_, w.count - filter));
      }
    }
  }

  void run(Index begin_row, Index end_row, const Epilogue& done) {
    const auto first_element = [&](Index row) {
      return (row / down_ * task_.y.height + row % down_ * 2) * task_.y.width * task_.y.channels;
    };
    const Index end = end_row * across_;
    const Index most = even_part(end - begin_row * across_, most_band_rows, 1);
    for (Index first = begin_row * across_; first < end; first += most) {
      const Index count = lesser(most, end - first);
      run_band(first, count);
      done(first_element(first / across_), first_element((first + count) / across_));
    }
  }

 private:
  using Batch = simd::Batch<T>;
  using Four = std::array<Batch, 4>;

  static constexpr int points = 16;
  static constexpr int taps = 9;
  static constexpr Index most_depth = 64;
  static constexpr AllLanes<T> lanes{};

  /// The top left result of a square.
  struct Corner {
    Index image, row, column;
  };

  /// A row for each point, padded so that the rows fall into different sets of the cache.
  Matrix<T> take_points(Index size) const {
    const Index step = size + cache_line / Index{sizeof(T)};
    return {take_elements<T>(scratch_, points * step), step};
  }

  void run_band(Index first, Index count) {
    const Filters<T>& w = task_.w;
    Corner corners[most_band_rows];
    Corner next{first / across_ / down_, first / across_ % down_ * 2, first % across_ * 2};
    for (Index i = 0; i < count; ++i) {
      transform_inputs(corners[i] = next, &inputs_(0, i * w.channels));
      if ((next.column += 2) >= task_.y.width) next = {next.image, next.row + 2, 0};
      if (next.row >= task_.y.height) next = {next.image + 1, 0, 0};
    }
    for (Index filter = 0; filter < w.count; filter += width_) {
      const Index width = lesser(width_, w.count - filter);
      for (Index channel = 0; channel < w.channels; channel += depth_)
        add_products(count, channel, filter, width);
      for (Index i = 0; i < count; ++i) transform_sums(corners[i], &sums_(0, i * width_), filter, width);
    }
  }

  Matrix<T> stored_points(Index channel, Index filter, Index depth) const {
    return {all_points_ + points * (filter * task_.w.channels + channel * width_), depth * width_};
  }

  /// Has `filters_` hold a block's points. Returns what fetches the next block in so many calls.
  Lookahead<T> take_block(Index channel, Index filter, Index depth, Index width, Index calls) {
    const Filters<T>& w = task_.w;
    if (all_points_ != nullptr) {
      filters_ = stored_points(channel, filter, depth);
      return {filters_.from(points, 0), 1, points * filters_.row_step, calls};
    }
    const T* const block = w.at(channel, 0, 0) + filter;
    if (std::exchange(transformed_, block) != block) transform_filters(block, depth, width);
    const Index next_channel = channel + depth < w.channels ? channel + depth : 0;
    const Index next_filter = next_channel == 0 ? filter + width : filter;
    if (next_filter >= w.count) return {};
    return {{w.at(next_channel, 0, 0) + next_filter, w.channel_step},
            lesser(depth_, w.channels - next_channel),
            width,
            calls,
            taps,
            w.column_step};
  }

  void add_products(Index squares, Index channel, Index filter, Index width) {
    const Index depth = lesser(depth_, task_.w.channels - channel);
    Lookahead<T> lookahead =
        take_block(channel, filter, depth, width, points * fetch_count<T>(squares, width, depth));
    for (int point = 0; point < points; ++point) {
      const Matrix<T> c{&sums_(point, 0), width_};
      multiply_band<T>({&inputs_(point, channel), a_rows_, a_columns_, depth, &filters_(point, 0), width_, 0,
                        c, channel == 0 ? Matrix<T>{} : c, &lookahead},
                       squares, width);
    }
  }

  /// The channels of an input pixel, counted from the first that a square reads.
  const T* input(const Corner& corner, int down, int across) const {
    const Images<T>& x = task_.x;
    const Index row = corner.row - task_.window.rows.pad_before + down;
    const Index column = corner.column - task_.window.columns.pad_before + across;
    return row < 0 || row >= x.height || column < 0 || column >= x.width ? zeros_
                                                                         : x.at(corner.image, row, column);
  }

  // The three transforms along one axis. Each is applied down the columns, and then along the rows.
  WEFT_INLINE static Four input_points(Batch a, Batch b, Batch c, Batch d) {
    return {simd::sub(a, c), simd::add(b, c), simd::sub(c, b), simd::sub(b, d)};
  }

  WEFT_INLINE static Four filter_points(Batch a, Batch b, Batch c) {
    const Batch half(T{0.5});
    const Batch ends = simd::mul(simd::add(a, c), half);
    return {a, simd::fma(b, half, ends), simd::fnma(b, half, ends), c};
  }

  WEFT_INLINE static std::array<Batch, 2> results(Batch a, Batch b, Batch c, Batch d) {
    return {simd::add(simd::add(a, b), c), simd::sub(simd::sub(b, c), d)};
  }

  /// Stores four points, and moves on.
  WEFT_INLINE static void store_points(T*& to, Index step, const Four& values) {
#pragma GCC unroll 4
    for (const Batch& value : values) lanes.store(std::exchange(to, to + step), value);
  }

  void transform_inputs(const Corner& corner, T* target) const {
    const T* pixels[4][4];
#pragma GCC unroll 16
    for (int i = 0; i < points; ++i) pixels[i / 4][i % 4] = input(corner, i / 4, i % 4);
    const Index step = inputs_.row_step;
    for (Index at = 0, end = task_.w.channels; at < end; at += width_of<T>) {
      const auto column = [&](int j) WEFT_INLINE_LAMBDA {
        return input_points(lanes.load(pixels[0][j] + at), lanes.load(pixels[1][j] + at),
                            lanes.load(pixels[2][j] + at), lanes.load(pixels[3][j] + at));
      };
      const Four a = column(0), b = column(1), c = column(2), d = column(3);
      T* to = target + at;
#pragma GCC unroll 4
      for (std::size_t i = 0; i < 4; ++i) store_points(to, step, input_points(a[i], b[i], c[i], d[i]));
    }
  }

  void transform_filters(const T* block, Index depth, Index width) const {
    const Filters<T> w = task_.w;
    const Index step = filters_.row_step;
    for (Index channel = 0; channel < depth; ++channel) {
      for (Index at = 0; at < width; at += width_of<T>) {
        const auto column = [&](int j) WEFT_INLINE_LAMBDA {
          const T* top = block + channel * w.channel_step + j * w.column_step + at;
          return filter_points(lanes.load(top), lanes.load(top + w.row_step),
                               lanes.load(top + 2 * w.row_step));
        };
        const Four a = column(0), b = column(1), c = column(2);
        T* to = filters_.data + channel * width_ + at;
#pragma GCC unroll 4
        for (std::size_t i = 0; i < 4; ++i) store_points(to, step, filter_points(a[i], b[i], c[i]));
      }
    }
  }

  void transform_sums(const Corner& corner, const T* sums, Index filter, Index width) const {
    const Images<T> y = task_.y;
    const Index step = sums_.row_step;
    T* const target = y.at(corner.image, corner.row, corner.column) + filter;
    const int rows = corner.row + 1 < y.height ? 2 : 1, columns = corner.column + 1 < y.width ? 2 : 1;
    Batch total(T{0});
    for (Index at = 0; at < width; at += width_of<T>) {
      const auto column = [&](int j) WEFT_INLINE_LAMBDA {
        const T* top = sums + j * step + at;
        return results(lanes.load(top), lanes.load(top + 4 * step), lanes.load(top + 8 * step),
                       lanes.load(top + 12 * step));
      };
      const auto a = column(0), b = column(1), c = column(2), d = column(3);
      const Batch bias = bias_ == nullptr ? Batch(T{0}) : lanes.load(bias_ + filter + at);
      const auto store_row = [&](std::size_t i, T* to) WEFT_INLINE_LAMBDA {
        const auto [left, right] = results(a[i], b[i], c[i], d[i]);
        total = simd::add(total, simd::add(left, right));
        lanes.store(to, simd::add(left, bias));
        if (columns == 2) lanes.store(to + y.column_step, simd::add(right, bias));
      };
      store_row(0, target + at);
      if (rows == 2) store_row(1, target + y.row_step + at);
    }
    // The transforms turn an infinity into NaN, and may overflow where plain sums do not. So a square with a
    // result that is not finite is computed again.
    if (any(simd::is_nan(simd::sub(total, total)))) {
      for (int i = 0; i < rows * columns; ++i)
        sum_plainly({corner.image, corner.row + i / columns, corner.column + i % columns}, filter, width);
    }
  }

  WEFT_NOINLINE void sum_plainly(const Corner& pixel, Index first_filter, Index width) const {
    const Filters<T>& w = task_.w;
    for (Index filter = first_filter; filter < first_filter + width; filter += width_of<T>) {
      Batch sum = bias_ == nullptr ? Batch(T{0}) : lanes.load(bias_ + filter);
      for (int tap = 0; tap < taps; ++tap) {
        const T* x = input(pixel, tap / 3, tap % 3);
        for (Index channel = 0; channel < w.channels; ++channel) {
          T weights[width_of<T>];
          const T* first = w.at(channel, tap / 3, tap % 3) + filter * w.filter_step;
          for (Index i = 0; i < width_of<T>; ++i) weights[i] = first[i * w.filter_step];
          sum = simd::fma(Batch(x[channel]), lanes.load(weights), sum);
        }
      }
      lanes.store(task_.y.at(pixel.image, pixel.row, pixel.column) + filter, sum);
    }
  }

  const Scratch scratch_;
  const Correlation<T>& task_;
  const T* bias_;
  T* all_points_;
  Index across_;  // squares in an image
  Index down_;
  Index depth_;  // channels and filters in a block
  Index width_;
  Matrix<T> inputs_;   // for each point: squares by channels
  Matrix<T> filters_;  // a block's channels by its filters
  Matrix<T> sums_;     // squares by a block's filters
  T* zeros_;
  const T* transformed_ = nullptr;  // the block that `filters_` holds
  Index a_rows_[most_band_rows];
  Index a_columns_[most_depth];
};

template <class T>
void correlate_by_winograd(Correlation<T> task, const T* bias, const Epilogue& done, T* points = nullptr) {
  const Scratch shared;
  if (points == nullptr && task.w.filter_step != 1) task.w = copy_with_filters_last(shared, task.w);
  const Index rows = task.y.count * ceil_div(task.y.height, 2);
  parallel_ranges(
      useful_threads(task.products() / 2 / products_per_operation, rows), rows,
      [&](Index begin, Index end) { WinogradSquares<T>(task, bias, points).run(begin, end, done); });
}

}  // namespace weft::detail::inline WEFT_ISA
