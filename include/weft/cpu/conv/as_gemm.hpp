#pragma once

#include <algorithm>
#include <optional>

#include <weft/cpu/conv/image.hpp>
#include <weft/cpu/gemm/gemm.hpp>

// Convolution as a matrix product: A has a row for each window and a column for each tap, and B a column for
// each filter. A is never built. Its element (window, tap) is read from the padded images, at the offset
// `windows[window] + taps[tap]`. The filters' gradient is the same product with the two tables swapped.
namespace weft::detail::inline WEFT_ISA {

/// The order in which a filter's taps make up the depth of the product.
enum class TapOrder : bool { channels_last, channels_first };

/// The step between the taps of a filter, if they are evenly spaced in this order, as a matrix needs.
template <class T>
std::optional<Index> tap_step(const Filters<T>& w, TapOrder order) {
  struct Axis {
    Index extent, step;
  };
  const Axis channel{w.channels, w.channel_step}, row{w.height, w.row_step}, column{w.width, w.column_step};
  const bool last = order == TapOrder::channels_last;
  Index step = 1;
  Index taps = 1;
  for (const Axis axis : {last ? channel : column, last ? column : row, last ? row : channel}) {
    if (axis.extent == 1) continue;
    if (taps == 1) step = axis.step;
    if (axis.step != step * taps) return std::nullopt;
    taps *= axis.extent;
  }
  return step;
}

template <class T>
TapOrder tap_order(const Filters<T>& w) {
  return !tap_step(w, TapOrder::channels_last) && tap_step(w, TapOrder::channels_first)
             ? TapOrder::channels_first
             : TapOrder::channels_last;
}

/// The layout of dense filters as (group, row, column, channel, filter).
template <class T>
Filters<T> filters_last(T* data, const Filters<T>& w) {
  return {data,
          w.groups,
          w.count,
          w.channels,
          w.height,
          w.width,
          w.depth() * w.count,
          1,
          w.count,
          w.width * w.channels * w.count,
          w.channels * w.count};
}

template <class T>
Filters<T> copy_with_filters_last(T* data, const Filters<T>& w) {
  const Index size = w.depth() * w.count;
  const Filters<T> copy = filters_last(data, w);
  for (Index group = 0; group < w.groups; ++group) {
    for (Index row = 0; row < w.height; ++row) {
      for (Index column = 0; column < w.width; ++column) {
        copy_matrix<T>({copy.at(0, row, column) + group * size, w.count},
                       {w.at(0, row, column) + group * w.group_step, w.channel_step, w.filter_step},
                       w.channels, w.count);
      }
    }
  }
  return copy;
}

template <class T>
Filters<T> copy_with_filters_last(const Scratch& scratch, const Filters<T>& w) {
  return copy_with_filters_last(take_elements<T>(scratch, w.groups * w.depth() * w.count), w);
}

/// The two tables of offsets, for up to `most` images at a time. Images that need padding or another layout
/// are copied, and the offsets then lead into the copy.
template <class T>
class WindowTables {
 public:
  WindowTables(const Scratch& scratch, const Correlation<T>& task, Index most, TapOrder order,
               bool channels_last)
      : x_(task.x), window_(task.window), source_(task.x) {
    const auto& [rows, columns] = window_;
    const Index height = rows.reach(task.y.height);
    const Index width = columns.reach(task.y.width);
    const bool padded = rows.pad_before > 0 || columns.pad_before > 0 ||
                        height - rows.pad_before > x_.height || width - columns.pad_before > x_.width;
    copies_ = padded || (channels_last ? !x_.has_channels_last() : x_.column_step != 1);
    if (copies_) source_ = scratch_images<T>(scratch, most, height, width, x_.channels, channels_last);
    if (padded) std::fill_n(source_.data, most * source_.image_size(), T{0});

    Index* next = windows = take_elements<Index>(scratch, most * task.y.pixels());
    for (Index image = 0; image < most; ++image) {
      for (Index row = 0; row < task.y.height; ++row) {
        const Index start = image * source_.image_step + row * rows.stride * source_.row_step;
        const Index step = columns.stride * source_.column_step;
        for (Index column = 0, end = task.y.width; column < end; ++column) *next++ = start + column * step;
      }
    }
    const Index channels = task.w.channels;
    const Index area = rows.size * columns.size;
    const bool last = order == TapOrder::channels_last;
    taps = take_elements<Index>(scratch, area * channels);
    for (Index tap = 0; tap < area; ++tap) {
      const Index start = tap / columns.size * rows.dilation * source_.row_step +
                          tap % columns.size * columns.dilation * source_.column_step;
      const Index step = source_.channel_step;
      next = taps + (last ? tap * channels : tap);
      for (Index channel = 0; channel < channels; ++channel, next += last ? 1 : area)
        *next = start + channel * step;
    }
  }

  /// Makes these images ready, and returns them with `data` at the place that the offsets count from.
  Images<T> load(Index first, Index count) const {
    const Index top = window_.rows.pad_before, left = window_.columns.pad_before;
    Images<T> from = x_.part(first, count);
    from.data = from.at(0, greater(-top, 0), greater(-left, 0));
    if (!copies_) return from;
    from.height = lesser(x_.height, source_.height - top) - greater(-top, 0);
    from.width = lesser(x_.width, source_.width - left) - greater(-left, 0);
    if (from.height <= 0 || from.width <= 0) return source_;
    Images<T> to = source_;
    to.data = to.at(0, greater(top, 0), greater(left, 0));
    copy_images(to, from);
    return source_;
  }

  Index* windows;
  Index* taps;

 private:
  Images<T> x_;
  Window window_;
  Images<T> source_;
  bool copies_;
};

/// How many images make one product: enough that packing the other operand costs little.
template <class T>
Index images_per_product(const Images<T>& y) {
  constexpr Index wanted_pixels = 512;
  return lesser(y.count, ceil_div(wanted_pixels, y.pixels()));
}

/// `multiply` is as `gemm`, and may know better what each group of filters holds.
template <class T>
void correlate_by_gemm(const Correlation<T>& task, T* bias, const Epilogue& done,
                       void (*multiply)(const Product<T>&, const Epilogue&, Index) = multiply_large<T>) {
  const Scratch shared;
  const Filters<T> w = tap_step(task.w, tap_order(task.w)) ? task.w : copy_with_filters_last(shared, task.w);
  const TapOrder order = tap_order(w);
  const Matrix<T> weights{w.data, *tap_step(w, order), w.filter_step};
  const Index most = images_per_product(task.y);
  const Index size = task.y.image_size();
  const int threads = outer_threads(task.products() / products_per_operation, task.y.count);
  parallel_ranges(threads, task.y.count, [&](Index begin, Index end) {
    const Scratch scratch;
    const WindowTables<T> tables(scratch, task, most, order, true);
    const StagedImages<T> results(scratch, task.y, most);
    const bool final = results.in_place() && w.groups == 1;
    for (Index first = begin; first < end; first += most) {
      const Index count = lesser(most, end - first);
      const Images<T> x = tables.load(first, count);
      const Images<T> y = results.target(first, count);
      for (Index group = 0; group < w.groups; ++group) {
        multiply({count * y.pixels(),
                  w.count,
                  w.depth(),
                  {x.data + group * w.channels * x.channel_step, 0, 0},
                  {weights.data + group * w.group_step, weights.row_step, weights.column_step},
                  {y.data + group * w.count, y.column_step},
                  Matrix<T>{bias}.from(0, group * w.count),
                  tables.windows,
                  tables.taps},
                 final ? done : Epilogue{}, first * size);
      }
      for (Index i = 0; i < count && !final; ++i) {
        if (!results.in_place()) copy_images(task.y.part(first + i, 1), y.part(i, 1));
        done((first + i) * size, (first + i + 1) * size);
      }
    }
  });
}

/// Computes `size` sums over `parts` parts of a batch, such as its images. `sum_parts(sums, begin, end)`
/// overwrites `sums` with those of a range of parts. The ranges depend on sizes alone, so the bits are the
/// same on any number of threads.
template <class T, class Sum>
T* sum_in_pieces(const Scratch& scratch, const Correlation<T>& task, Index size, Index parts,
                 Index least_parts, const Sum& sum_parts) {
  constexpr Index most_pieces = 16;
  constexpr Index most_elements = Index{1} << 19;
  const Index pieces = greater(lesser(lesser(most_pieces, most_elements / size), parts / least_parts), 1);
  T* sums = take_elements<T>(scratch, pieces * size);
  parallel_ranges(useful_threads(task.products() / products_per_operation, pieces), pieces,
                  [&](Index begin, Index end) {
                    for (Index piece = begin; piece < end; ++piece)
                      sum_parts(sums + piece * size, parts * piece / pieces, parts * (piece + 1) / pieces);
                  });
  for (Index piece = 1; piece < pieces; ++piece) {
    for_each_register<T>(0, size, [&](Index at, auto lanes) {
      lanes.store(sums + at, simd::add(lanes.load(sums + at), lanes.load(sums + piece * size + at)));
    });
  }
  return sums;
}

/// The filters must have evenly spaced taps.
template <class T>
void find_filters_by_gemm(const Correlation<T>& task) {
  const Scratch shared;
  const Filters<T>& w = task.w;
  const TapOrder order = tap_order(w);
  const Index most = images_per_product(task.y);
  const Index size = w.depth() * w.count;
  // The sums run across pixels, which must be close together to stay in L1.
  const bool keeps_channels_last =
      task.x.channel_step == 1 && task.x.channels * Index{sizeof(T)} <= cache_line;
  T* total =
      sum_in_pieces(shared, task, w.groups * size, task.y.count, most, [&](T* sums, Index begin, Index end) {
        const Scratch scratch;
        const WindowTables<T> tables(scratch, task, most, order, keeps_channels_last);
        const StagedImages<T> outputs(scratch, task.y, most);
        for (Index first = begin; first < end; first += most) {
          const Index count = lesser(most, end - first);
          const Images<T> x = tables.load(first, count);
          const Images<T> y = outputs.read(first, count);
          for (Index group = 0; group < w.groups; ++group) {
            const Matrix<T> c{sums + group * size, w.count};
            gemm<T>({w.depth(),
                     w.count,
                     count * y.pixels(),
                     {x.data + group * w.channels * x.channel_step, 0, 0},
                     {y.data + group * w.count, y.column_step},
                     c,
                     first == begin ? Matrix<T>{} : c,
                     tables.taps,
                     tables.windows});
          }
        }
      });
  for (Index group = 0; group < w.groups; ++group) {
    copy_matrix<T>({w.data + group * w.group_step, *tap_step(w, order), w.filter_step},
                   {total + group * size, w.count}, w.depth(), w.count);
  }
}

}  // namespace weft::detail::inline WEFT_ISA
