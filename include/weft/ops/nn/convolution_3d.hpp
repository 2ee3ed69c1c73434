#pragma once

#include <weft/ops/nn/bias_add.hpp>
#include <weft/ops/nn/convolution.hpp>
#include <weft/ops/shape/pad.hpp>
#include <weft/ops/shape/slice.hpp>

namespace weft {
namespace detail {

/// A sum of planar convolutions, one for each layer of the kernel, with the depth in the batch.
struct Convolution3d {
  template <class H, class... Bias>
  H operator()(Recorded<ConvolutionOptions> recorded, H data, H weight, Bias... bias) const {
    const char* const name = "convolution_3d";
    ConvolutionOptions options = read_back(data.builder(), recorded);
    const Shape given = data.shape().value_or(Shape{});
    const Shape filters = weight.shape().value_or(Shape{});
    if (given.size() != 5 || filters.size() != 5 || !is_known(filters) || extent_product(given, 1, 5) < 0)
      fail<ShapeError>(name, ": data and weight need 5 axes, with every extent known but the batch's");
    const ImageAxes volume(name, given, options.layout, 3);
    const Sliding window = ConvolvingOp::sliding(options, volume, 0, filters, given[volume.first_spatial]);
    const Index depth = volume.places(given, 0, window);

    if (options.pad.size() == 6) options.pad.erase(3);
    for (Dims* each : {&options.kernel, &options.stride, &options.dilate, &options.pad}) {
      if (!each->empty()) each->erase(0);
    }
    options.layout = Layout::nchw;
    options.name = {};

    // The axes become batch, depth, channels, height and width.
    const Dims order = order_moving(5, volume.channel, 2);
    const H x =
        pad(transpose(data, order), {{0, window.pad_before, 0, 0, 0}, {0, window.pad_after, 0, 0, 0}});
    const H layers = transpose(weight, order);
    const Shape in = *x.shape();
    const Shape planes{in[0] == dynamic ? -1 : in[0] * depth, in[2], in[3], in[4]};
    H total;
    for (Index tap = 0; tap < window.size; ++tap) {
      const Index first = tap * window.dilation;
      const H seen = slice(x, range(), range(first, first + (depth - 1) * window.stride + 1, window.stride));
      const H images = reshape(seen, planes);
      const H term = convolution(images, slice(layers, range(), tap), options);
      total = tap == 0 ? term : total + term;
    }
    ((total = bias_add(total, bias, axis<1>)), ...);
    const Shape out = *total.shape();
    return transpose(reshape(total, Shape{in[0], depth, out[1], out[2], out[3]}),
                     order_moving(5, 2, volume.channel));
  }
};

}  // namespace detail

/// Cross-correlation along three axes, of a Graph's values with every extent known but the batch's. The
/// layouts are those of `convolution`, with the depth before the height.
template <detail::Handle V>
V convolution_3d(V x, V weight, const ConvolutionOptions& options = {}) {
  return detail::Composite<"convolution_3d", detail::Convolution3d>{}(
      detail::Given<ConvolutionOptions>{options}, x, weight);
}

template <detail::Handle V>
V convolution_3d(V x, V weight, V bias, const ConvolutionOptions& options = {}) {
  return detail::Composite<"convolution_3d", detail::Convolution3d>{}(
      detail::Given<ConvolutionOptions>{options}, x, weight, bias);
}

}  // namespace weft
