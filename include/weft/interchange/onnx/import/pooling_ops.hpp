#pragma once

#include <weft/core/floats.hpp>
#include <weft/interchange/onnx/import/shape_ops.hpp>
#include <weft/interchange/onnx/import/windows.hpp>

// Windows that weft's own pooling lacks, such as dilated ones, are gathered and then reduced.
namespace weft::detail::inline WEFT_ISA::from_onnx {

inline Windows pooling_windows(const NodeUse& op) {
  Windows windows(op, Windows::spatial(op.partial_shape(op[0])), op.list("kernel_shape"));
  windows.ceil_mode = op.flag("ceil_mode") && !windows.is_same();
  return windows.with_auto_pad();
}

inline std::optional<PoolingOptions> as_own_pooling(const Windows& windows) {
  for (int axis = 0; axis < windows.size(); ++axis) {
    if (greater(windows.before[axis], windows.after[axis]) >= windows.kernel[axis]) return std::nullopt;
  }
  if (windows.size() > 2 || windows.is_dilated()) return std::nullopt;
  return PoolingOptions{windows.kernel, windows.stride, joined(windows.before, windows.after), Layout::nchw,
                        windows.ceil_mode};
}

/// As (batch, channels, taps, windows).
template <class V>
V taps_of(V x, V places, double outside) {
  const Shape shape = NodeUse::shape_of(x);
  const V planes = reshape(x, Shape{shape[0], shape[1], extent_product(shape, 2, shape.size())});
  return gather(pad(planes, {{0, 0, 0}, {0, 0, 1}, outside}), places, axes(2));
}

auto as_pooled(const auto& op, const Windows& windows, auto reduced) {
  return reshape(reduced, joined({op.extent(0, 0), op.extent(0, 1)}, windows.counts()));
}

auto window_sums(const auto& op, const Windows& windows, auto x) {
  return as_pooled(op, windows, sum(taps_of(x, windows.places(op), 0), axes(Dims{2}), keepdims));
}

/// Row-major positions in an image, counted with its first axis fastest instead.
auto in_column_order(auto places, const Shape& image) {
  const Dims strides = row_major_strides(image);
  auto reordered = places * 0;
  for (int axis = image.size(); axis-- > 0;)
    reordered = reordered * image[axis] + places / strides[axis] % image[axis];
  return reordered;
}

Values max_pooled(const auto& op) {
  const Windows windows = pooling_windows(op);
  const auto x = as_type(op[0], is_floating(op[0].dtype()) ? op[0].dtype() : DType::float32);
  const bool is_by_columns = op.flag("storage_order");
  if (const auto options = as_own_pooling(windows); options && !op.wants(1)) return {max_pool(x, *options)};
  const auto places = decltype(op[0])(windows.places(op));
  const auto taps = taps_of(x, places, -infinity);
  const auto greatest = as_pooled(op, windows, (weft::max)(taps, axes(Dims{2}), keepdims));
  if (!op.wants(1)) return {greatest};
  const auto best =
      take_along_axis(expand_dims(places, axes(Dims{0, 1})), argmax(taps, axes(Dims{2}), keepdims), axes(2));
  const auto plane_starts =
      op.counting({op.extent(0, 0), op.extent(0, 1), 1, 1}) * element_count(windows.image);
  return {greatest, as_pooled(op, windows,
                              plane_starts + (is_by_columns ? in_column_order(best, windows.image) : best))};
}

auto average_pooled(const auto& op) {
  const Windows windows = pooling_windows(op);
  const bool counts_padding = op.flag("count_include_pad");
  if (auto options = as_own_pooling(windows)) {
    options->count_include_pad = counts_padding;
    return average_pool(op[0], *options);
  }
  const Shape counts = windows.counts();
  const auto taps_counted = [&](Index window) {
    Index taps = 1;
    for (int axis = counts.size(); axis-- > 0; window /= counts[axis]) {
      Sliding sliding = windows.along(axis);
      const Index padding = counts_padding ? std::exchange(sliding.pad_before, 0) + sliding.pad_after : 0;
      taps *= sliding.taps(window % counts[axis], windows.image[axis] + padding).size();
    }
    return taps;
  };
  return window_sums(op, windows, op[0]) / op.table(op[0].dtype(), counts, taps_counted);
}

/// `total` sums the powers.
auto norm_of_order(const auto& op, const auto& total) {
  const auto order = static_cast<double>(op.positive("p", 2));
  return order == 2 ? sqrt(total(square(op[0]))) : pow(total(pow(abs(op[0]), order)), 1 / order);
}

auto spatial_axes(const auto& op) { return axes(axes_between(2, op.rank())); }

WEFT_SHARED inline void add_pooling(Converters& table) {
  add<"MaxPool">(table, [](auto& op) { return max_pooled(op); });
  add<"AveragePool">(table, [](auto& op) { return average_pooled(op); });
  add<"LpPool">(table, [](auto& op) {
    return norm_of_order(op, [&](auto powers) { return window_sums(op, pooling_windows(op), powers); });
  });
  add<"GlobalAveragePool">(table, [](auto& op) {
    return op.rank() == 4 ? global_average_pool(op[0]) : mean(op[0], spatial_axes(op), keepdims);
  });
  add<"GlobalMaxPool">(table, [](auto& op) { return (weft::max)(op[0], spatial_axes(op), keepdims); });
  add<"GlobalLpPool">(table, [](auto& op) {
    return norm_of_order(op, [&](auto powers) { return sum(powers, spatial_axes(op), keepdims); });
  });
  // The indices count in the shape that pooling would have started from, whatever output_shape says.
  add<"MaxUnpool">(table, [](auto& op) {
    const Windows windows = pooling_windows(op);
    Shape shape = op.shape();
    for (int axis = 0; axis < windows.size(); ++axis)
      shape[axis + 2] =
          windows.along(axis).reach(shape[axis + 2]) - windows.before[axis] - windows.after[axis];
    op.expect(is_known(shape) && op.shape(1) == op.shape(),
              "its pads or its indices do not suit data of shape ", op.shape());
    const auto zeros = spread(op, op.number(op[0].dtype(), 0), {element_count(shape)});
    const auto unpooled = reshape(scatter(zeros, op[1], op[0], axes(0)), shape);
    if (!op.has(2)) return unpooled;
    PadOptions rest{Dims::filled(shape.size(), 0), op.extents(2)};
    op.expect(rest.after.size() == shape.size(), "output_shape must have ", shape.size(), " extents");
    for (int axis = 0; axis < shape.size(); ++axis) rest.after[axis] -= shape[axis];
    return padded_or_cropped(unpooled, rest);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
