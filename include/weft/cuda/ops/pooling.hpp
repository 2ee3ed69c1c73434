#pragma once

#include <weft/cuda/ops/op_code.hpp>
#include <weft/ops/nn/pooling.hpp>
#include <weft/ops/reduce/reduction.hpp>

// Pooling and its gradients, with a thread for each element of the result. The *fine* images are those that
// are pooled, and the *coarse* ones have a pixel for each window.
namespace weft::detail::gpu {

/// Images of either layout, with one or two spatial axes, as (count, channels, height, width).
inline Place as_planes(const Place& images, const ImageAxes& axes) {
  const Place planes = images.with_axis_at(axes.channel, 1);
  return axes.spatial_count == 2 ? planes : planes.with_new_axis(2);
}

inline constexpr std::string_view device_pooling = R"cuda(
struct Sliding {
  int64 extent, places, size, stride, before, after;

  // Of a window: its pixels inside the image, and how many count in an average.
  int begin(int place) const { return maximum(place * int(stride) - int(before), 0); }
  int end(int place) const { return minimum(place * int(stride) - int(before) + int(size), int(extent)); }
  int counted(int place, bool with_padding) const {
    return with_padding ? minimum(int(size), int(extent + after + before) - place * int(stride)) : end(place) - begin(place);
  }
  // Of a pixel: the windows that cover it.
  int first_over(int pixel) const { return maximum(pixel + int(before - size + stride), 0) / int(stride); }
  int end_over(int pixel) const { return minimum((pixel + int(before)) / int(stride) + 1, int(places)); }
};

template <class T> struct Plane {
  const T* first;
  int64 row_stride, column_stride;
  T operator()(int row, int column) const { return first[row * row_stride + column * column_stride]; }
};

// The first maximum of a window, or its last NaN, as row * width + column.
template <class T> int64 place_of_maximum(Sliding rows, Sliding columns, int row, int column, Plane<T> fine) {
  int64 place = rows.begin(row) * columns.extent + columns.begin(column);
  T best = T(-infinity());
  for (int y = rows.begin(row); y < rows.end(row); ++y) {
    for (int x = columns.begin(column); x < columns.end(column); ++x) {
      const T pixel = fine(y, x);
      if (pixel > best || is_nan(pixel)) place = y * columns.extent + x;
      best = maximum(best, pixel);
    }
  }
  return place;
}

template <class T> T pixel_at(Sliding, Sliding columns, int, int, Plane<T> fine, int64 place) {
  return fine(int(place / columns.extent), int(place % columns.extent));
}

template <class T> T window_maximum(Sliding rows, Sliding columns, int row, int column, Plane<T> fine) {
  T best = T(-infinity());
  for (int y = rows.begin(row); y < rows.end(row); ++y) {
    for (int x = columns.begin(column); x < columns.end(column); ++x) best = maximum(best, fine(y, x));
  }
  return best;
}

template <bool WithPadding, class T> T window_average(Sliding rows, Sliding columns, int row, int column, Plane<T> fine) {
  Total<T> sum = 0;
  for (int y = rows.begin(row); y < rows.end(row); ++y) {
    for (int x = columns.begin(column); x < columns.end(column); ++x) sum += fine(y, x);
  }
  return T(sum) / (T(rows.counted(row, WithPadding)) * T(columns.counted(column, WithPadding)));
}

template <class T> T from_maxima(Sliding rows, Sliding columns, int y, int x, Plane<T> coarse, Plane<int64> places) {
  T sum = 0;
  for (int row = rows.first_over(y); row < rows.end_over(y); ++row) {
    for (int column = columns.first_over(x); column < columns.end_over(x); ++column) {
      if (places(row, column) == y * columns.extent + x) sum += coarse(row, column);
    }
  }
  return sum;
}

template <bool WithPadding, class T> T from_averages(Sliding rows, Sliding columns, int y, int x, Plane<T> coarse) {
  T sum = 0;
  for (int row = rows.first_over(y); row < rows.end_over(y); ++row) {
    for (int column = columns.first_over(x); column < columns.end_over(x); ++column)
      sum += coarse(row, column) / (T(rows.counted(row, WithPadding)) * T(columns.counted(column, WithPadding)));
  }
  return sum;
}
)cuda";

class Windows {
 public:
  Windows(const PoolingAttributes& options, const OpCall& call, const Shape& fine, const Shape& coarse)
      : tasks_(call.tasks),
        axes_(call.op.name, fine, options.layout),
        window_(PoolingOp::window(options, axes_, fine)),
        fine_(planes(Place::positions(fine)).shape),
        coarse_(planes(Place::positions(coarse)).shape) {
    tasks_.use(device_pooling);
    if (greater(fine_[2], fine_[3]) >= Index{1} << 29)
      fail<DeviceError>("cuda: images of shape ", fine, " are too large to pool");
  }

  Place planes(const Place& images) const { return as_planes(images, axes_); }

  /// Stores `function(rows, columns, row, column, sources..., element)` for each pixel of `to`. All are
  /// planes, and there need be no element.
  void add(const Place& to, std::string_view function, std::initializer_list<Place> sources,
           const Place* element = nullptr) const {
    Nest nest(to.shape);
    std::vector operands{sliding(nest, window_.rows, 2), sliding(nest, window_.columns, 3),
                         nest.coordinate(2), nest.coordinate(3)};
    for (const Place& given : sources) {
      const Place source = tasks_.in_memory(given);
      operands.push_back(nest.aggregate(text("Plane<", type_name(source.dtype), '>'),
                                        {nest.address(source.slice(2, 0, 1).slice(3, 0, 1)),
                                         nest.number(source.strides[2]), nest.number(source.strides[3])}));
    }
    if (element != nullptr) operands.push_back(nest.load(*element));
    nest.store(to, nest.call(to.dtype, function, operands, Nest::heavy));
    tasks_.add(std::move(nest));
  }

  Place places_of_maxima(const Place& images) const {
    const Place places = tasks_.temporary(DType::int64, coarse_);
    add(places, "place_of_maximum", {planes(images)});
    return places;
  }

 private:
  int sliding(Nest& nest, const Sliding& window, int axis) const {
    std::vector<int> members;
    for (const Index each :
         {fine_[axis], coarse_[axis], window.size, window.stride, window.pad_before, window.pad_after})
      members.push_back(nest.number(each));
    return nest.aggregate("Sliding", members);
  }

  TaskList& tasks_;
  ImageAxes axes_;
  Window window_;
  Shape fine_;
  Shape coarse_;
};

template <bool Max>
struct ArrayTasks<Pooling<Max>> {
  static void add(const PoolingAttributes& options, const OpCall& call) {
    const Windows windows(options, call, call.in[0].shape, call.result.shape);
    const Place fine = windows.planes(call.in[0]);
    const Place coarse = windows.planes(call.result);
    if (!options.global) {
      return windows.add(coarse,
                         Max                         ? "window_maximum"
                         : options.count_include_pad ? "window_average<true>"
                                                     : "window_average<false>",
                         {fine});
    }
    Nest nest(fine.shape, {only_axis(2).bits | only_axis(3).bits});
    const int total = nest.reduce(
        nest.load(fine), Max ? combination_of<Selecting<true>>(fine.dtype) : Combination::sum(fine.dtype));
    nest.store(coarse, Max ? total
                           : nest.call(fine.dtype, "divide",
                                       {total, nest.load(Place::constant(fine.dtype, nest.column_count()))}));
    call.tasks.add(std::move(nest));
  }
};

template <bool Max, bool Back>
struct ArrayTasks<PoolingGradient<Max, Back>> {
  static void add(const PoolingAttributes& options, const OpCall& call) {
    const Windows windows(options, call, call.in[1].shape, (Back ? call.in[0] : call.result).shape);
    const Place to = windows.planes(call.result);
    const Place from = windows.planes(call.in[0]);
    if (!Max)
      return windows.add(to, options.count_include_pad ? "from_averages<true>" : "from_averages<false>",
                         {from});
    const Place places = windows.places_of_maxima(call.in[1]);
    Back ? windows.add(to, "from_maxima", {from, places}) : windows.add(to, "pixel_at", {from}, &places);
  }
};

}  // namespace weft::detail::gpu
