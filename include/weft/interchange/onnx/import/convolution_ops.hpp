#pragma once

#include <weft/interchange/onnx/import/shape_ops.hpp>
#include <weft/interchange/onnx/import/windows.hpp>

namespace weft::detail::inline WEFT_ISA::from_onnx {

inline Windows convolving_windows(const NodeUse& op, Value x, Value weight) {
  const Dims kernel = Windows::spatial(op.shape_of(weight));
  op.expect(!op.has("kernel_shape") || op.list("kernel_shape") == kernel,
            "kernel_shape is not that of the weight, ", kernel);
  Windows windows(op, Windows::spatial(op.partial_shape(x)), kernel);
  op.expect(windows.size() <= 3, "weft supports at most 3 spatial axes");
  return windows;
}

inline ConvolutionOptions options_for(const NodeUse& op, const Windows& windows) {
  return {.stride = windows.stride,
          .dilate = windows.dilation,
          .pad = joined(windows.before, windows.after),
          .num_group = op.positive("group", 1)};
}

/// The bias may be empty.
template <class V>
V convolved(const NodeUse& op, V x, V weight, V bias) {
  const ConvolutionOptions options = options_for(op, convolving_windows(op, x, weight).with_auto_pad());
  if (options.stride.size() < 3)
    return is_live(bias) ? convolution(x, weight, bias, options) : convolution(x, weight, options);
  return is_live(bias) ? convolution_3d(x, weight, bias, options) : convolution_3d(x, weight, options);
}

/// A transposed convolution of a volume, with nothing cut off: zeros go between the elements, and a flipped
/// kernel over them.
auto spread_volume(const auto& op, const Windows& windows) {
  auto x = op[0];
  ConvolutionOptions options{.dilate = windows.dilation, .num_group = op.positive("group", 1)};
  for (int axis = 0; axis < 3; ++axis) {
    Shape shape = op.shape_of(x);
    PadOptions zeros{.after = Dims::filled(6, 0)};
    zeros.after[axis + 3] = windows.stride[axis] - 1;
    const Index length = (shape[axis + 2] - 1) * windows.stride[axis] + 1;
    shape[axis + 2] *= windows.stride[axis];
    x = sliced_along(reshape(pad(expand_dims(x, axes(Dims{axis + 3})), zeros), shape), axis + 2,
                     range(0, length));
    options.pad.push_back(windows.along(axis).span() - 1);
  }
  const Index groups = options.num_group;
  const Index inputs = op.extent(1, 0) / groups;
  const Index filters = op.extent(1, 1);
  const auto grouped =
      reshape(flip(op[1], axes(Dims{2, 3, 4})), joined({groups, inputs, filters}, windows.kernel));
  const auto weight =
      reshape(transpose(grouped, Dims{0, 2, 1, 3, 4, 5}), joined({groups * filters, inputs}, windows.kernel));
  return convolution_3d(x, weight, options);
}

/// Here the pads are cut off the result, and may come out negative.
auto convolved_back(const auto& op) {
  Windows windows = convolving_windows(op, op[0], op[1]);
  const Dims extra = windows.per_axis(op, "output_padding", 0);
  const Dims given = op.list("output_shape");
  const Dims wanted = given.size() == op.rank() ? Windows::spatial(given) : given;
  op.expect(wanted.empty() || wanted.size() == windows.size(), "output_shape ", given,
            " has the wrong length");
  PadOptions rest{Dims::filled(op.rank(), 0), Dims::filled(op.rank(), 0)};
  for (int axis = 0; axis < windows.size(); ++axis) {
    if (!wanted.empty() || windows.is_same()) {
      const Index whole = windows.along(axis).reach(windows.extent(axis)) + extra[axis];
      windows.share_padding(
          axis, whole - (wanted.empty() ? windows.extent(axis) * windows.stride[axis] : wanted[axis]));
    }
    windows.after[axis] -= extra[axis];
    if (windows.size() == 3) rest.before[axis + 2] = -windows.before[axis];
    if (windows.size() == 3 || windows.after[axis] < 0)
      rest.after[axis + 2] = -std::exchange(windows.after[axis], 0);
  }
  const ConvolutionOptions options = options_for(op, windows);
  if (windows.size() < 3 && adds_nothing(rest) && op.has(2))
    return deconvolution(op[0], op[1], op[2], options);
  const auto y = padded_or_cropped(
      windows.size() < 3 ? deconvolution(op[0], op[1], options) : spread_volume(op, windows), rest);
  return op.has(2) ? y + along_axis(op[2], 1, op.rank()) : y;
}

WEFT_SHARED inline void add_convolutions(Converters& table) {
  add<"Conv">(table, [](auto& op) { return convolved(op, op[0], op[1], op.has(2) ? op[2] : Value()); });
  add<"ConvTranspose">(table, [](auto& op) { return convolved_back(op); });
  add<"CausalConvWithState">(table, [](auto& op) {
    const Index past = op.shape_of(op.of_rank(1, 3))[2] - 1;
    const auto x = op.has(3) ? concat(axes(2), std::vector{op[3], op[0]})
                             : pad(op.of_rank(0, 3), {.before = {0, 0, past}});
    const ConvolutionOptions depthwise{.num_group = op.extent(0, 1)};
    const auto y = op.has(2) ? convolution(x, op[1], op[2], depthwise) : convolution(x, op[1], depthwise);
    return Values{op.choice("activation", "none silu swish") == "none" ? y : silu(y),
                  sliced_along(x, 2, range(op.extent(0, 2), {}))};
  });
  add<"Col2Im">(table, [](auto& op) {
    const Windows windows(op, op.extents(1), op.extents(2));
    const auto places = decltype(op[0])(windows.places(op));
    const Shape columns = op.shape_of(op.of_rank(0, 3));
    const Shape planes{columns[0], columns[1] / element_count(windows.kernel)};
    const Index size = element_count(windows.image);
    const auto zeros = spread(op, op.number(op[0].dtype(), 0), joined(planes, {size + 1}));
    const auto sums =
        scatter_add(zeros, places, reshape(op[0], joined(planes, op.shape_of(places))), axes(2));
    return reshape(sliced_along(sums, 2, range(0, size)), joined(planes, windows.image));
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_onnx
