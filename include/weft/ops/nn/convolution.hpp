#pragma once

#include <optional>
#include <utility>
#include <vector>

#include <weft/expr/attribute_text.hpp>
#include <weft/ops/linalg/bilinear.hpp>
#include <weft/ops/nn/weights.hpp>
#include <weft/ops/nn/window.hpp>
#include <weft/ops/reduce/broadcast.hpp>

namespace weft {

/// An empty list means the usual value: stride 1, no dilation, no padding. Where weights are given, `kernel`
/// and `num_filter` may be left to their shape.
struct ConvolutionOptions {
  Dims kernel{};
  Dims stride{};
  Dims dilate{};
  Dims pad{};  ///< A number per axis for both sides, or those before and then those after.
  Index num_filter{};
  Index num_group = 1;
  bool no_bias{};  ///< Where the op makes its own weights.
  Layout layout{};
  detail::AttributeText name{};  ///< Any string: the node's name in a Graph.
  /// TensorFlow's SAME in place of `pad`: an extent is divided by the stride and rounded up, or in a
  /// deconvolution multiplied by it.
  bool same_padding{};
  Dims adj{};  ///< For a deconvolution: how much longer to make the result, at the end of each axis.

  static constexpr void fields(auto& self, auto&& field) {
    field("kernel", self.kernel);
    field("stride", self.stride);
    field("dilate", self.dilate);
    field("pad", self.pad);
    field("num_filter", self.num_filter);
    field("num_group", self.num_group);
    field("no_bias", self.no_bias);
    field("layout", self.layout);
    field("name", self.name);
    field("same_padding", self.same_padding);
    field("adj", self.adj);
  }
};

namespace detail {

/// A bias, shaped to broadcast over the images of the second operand.
struct AlongChannels : Reshaping {
  static constexpr std::string_view name = "AlongChannels";
  using Attributes = ConvolutionOptions;
  static constexpr int arity = 2;
  static constexpr int rank(const Attributes& /*options*/, Ranks in) { return in[1]; }
  static void describe(const Attributes& /*options*/, KnownShapes /*in*/, auto& spelled) { spelled.clear(); }

  static constexpr Shape shape(const Attributes& options, Shapes in) {
    Shape result = Shape::filled(in[1].size(), 1);
    result[ImageAxes(name, in[1], options.layout).channel] = in[0][0];
    return result;
  }
};

/// What a convolution and its transpose share. Their operands are data, weight and perhaps bias.
struct ConvolvingOp : ArrayOp {
  static constexpr std::string_view gradient_names[]{"ConvolutionOutputGradient", "ConvolutionDataGradient",
                                                     "ConvolutionWeightGradient"};
  using Attributes = ConvolutionOptions;
  static constexpr int arity = variadic;
  static constexpr Types types = Types::floats;

  static Index products(const Attributes& /*options*/, Factors<Shape> shapes) {
    return element_count(shapes.y) * extent_product(shapes.w, 1, shapes.w.size());
  }

  /// A bound on the padded copy that a kernel makes of the images that it reads.
  static Shape padded_images(const Attributes& options, Shape images, const Shape& weight, bool transposed) {
    const ImageAxes axes("Convolution", images, options.layout);
    for (int axis = 0; axis < axes.spatial_count; ++axis) {
      Index& extent = images[axes.first_spatial + axis];
      const Sliding window = sliding(options, axes, axis, weight, extent);
      extent += transposed ? 2 * (window.span() - 1) : window.pad_before + window.pad_after;
    }
    return images;
  }

  static constexpr Sliding sliding(const Attributes& options, const ImageAxes& axes, int axis,
                                   const Shape& weight, Index extent) {
    const Index size = axes.option("kernel", options.kernel, axis, weight[axes.first_spatial + axis]);
    if (size == 0) fail<ShapeError>(axes.op, ": weight ", weight, " has an empty kernel");
    if (!may_equal(size, weight[axes.first_spatial + axis]))
      fail<ShapeError>(axes.op, ": kernel ", options.kernel, " differs from that of weight ", weight);
    return axes.padded({size, axes.option("stride", options.stride, axis, 1),
                        axes.option("dilate", options.dilate, axis, 1)},
                       options, axis, extent);
  }
};

/// The weight is laid out like the data. A convolution's has its filters for the batch axis and one group's
/// channels for the channels. A deconvolution's is that of the convolution which it is the transpose of.
template <bool Transposed>
struct Convolving : ConvolvingOp {
  static constexpr std::string_view name = Transposed ? "Deconvolution" : "Convolution";

  static std::vector<WeightSpec> weights(const Attributes& options, const std::optional<Shape>& data) {
    if (options.kernel.empty() || !is_known(options.kernel) || options.num_filter < 1 ||
        options.num_group < 1) {
      fail<ValueError>(name, ": making weights needs a kernel and a positive num_filter and num_group");
    }
    const Index channels = data ? (*data)[ImageAxes(name, *data, options.layout).channel] : dynamic;
    const Index grouped = Transposed ? options.num_filter : channels;
    Shape weight = options.kernel;
    weight.insert(options.layout == Layout::nchw ? 0 : weight.size(),
                  grouped < 0 ? dynamic : grouped / options.num_group);
    weight.insert(0, Transposed ? channels : options.num_filter);
    if (options.no_bias) return {{"weight", weight}};
    return {{"weight", weight}, {"bias", Shape{options.num_filter}}};
  }

  static constexpr Shape shape(const Attributes& options, Shapes in) {
    const Shape& data = in[0];
    const Shape& weight = in[1];
    const ImageAxes axes(name, data, options.layout);
    const Index groups = options.num_group;
    const auto expect = [&](bool holds, const auto&... what) {
      if (!holds) fail<ShapeError>(name, ": data ", data, " and weight ", weight, ": ", what...);
    };
    expect(weight.size() == data.size(), "the ranks differ");
    expect(groups > 0 && (weight[0] < 0 || weight[0] % groups == 0), "num_group ", groups,
           " does not divide the weight's first axis");
    const Index filters = filter_count(options, weight, axes.channel);
    expect(may_equal(data[axes.channel], Transposed ? weight[0] : ungrouped(options, weight[axes.channel])),
           "the channels differ");
    expect(options.num_filter == 0 || (options.num_filter > 0 && may_equal(options.num_filter, filters)),
           "num_filter is ", options.num_filter);
    if (in.size() > 2) expect(may_equal(in[2], Shape{filters}), "the bias has shape ", in[2]);
    if (!Transposed && !options.adj.empty())
      fail<ValueError>(name, ": adj ", options.adj, " is only for a deconvolution");
    Shape result = data;
    result[axes.channel] = options.num_filter > 0 ? options.num_filter : filters;
    for (int axis = 0; axis < axes.spatial_count; ++axis) {
      Index& extent = result[axes.first_spatial + axis];
      const Sliding window = sliding(options, axes, axis, weight, extent);
      extent = Transposed ? widened(options, axes, data, axis, window) : axes.places(data, axis, window);
    }
    return result;
  }

  static void describe(const Attributes& options, KnownShapes in, auto& spelled) {
    // MXNet's default differs between the two.
    spelled.erase("no_bias");
    if ((in.size() < 3) != Transposed) spelled["no_bias"] = Transposed ? "False" : "True";
    if (!in[1] || in[1]->size() < 3) return;
    respell_layout(options.layout, in[1], spelled);
    const int channel = ImageAxes(name, *in[1], options.layout).channel;
    const Index filters = filter_count(options, *in[1], channel);
    Shape kernel = *in[1];
    kernel.erase(channel);
    kernel.erase(0);
    if (is_known(kernel)) spelled["kernel"] = text(kernel);
    if (filters != dynamic) spelled["num_filter"] = text(filters);
  }

  static Shape scratch_shape(const Attributes& options, Shapes in) {
    return padded_images(options, in[0], in[1], Transposed);
  }

  static Index flops(const Attributes& options, Shapes in, const Shape& result) {
    const Index bias = in.size() > 2 ? element_count(result) : 0;
    return 2 * products(options, {Transposed ? in[0] : result, Transposed ? result : in[0], in[1]}) + bias;
  }

  template <class H>
  static constexpr H gradient(Recorded<Attributes> options, H g, H /*y*/, const List<H>& in, int which) {
    if (which == 2) {
      const H spread = apply_with<AlongChannels>(options, in[2], g);
      return weft::apply<ReshapeLike>(weft::apply<SumLike>(g, spread), in[2]);
    }
    if (which == 1)
      return apply_with<Partial<ConvolvingOp, Factor::w>>(options, Transposed ? in[0] : g,
                                                          Transposed ? g : in[0], in[1]);
    if constexpr (Transposed) {
      return apply_with<Partial<ConvolvingOp, Factor::y>>(options, g, in[1], in[0]);
    } else {
      return apply_with<Partial<ConvolvingOp, Factor::x>>(options, in[1], g, in[0]);
    }
  }

 private:
  static constexpr Index ungrouped(const Attributes& options, Index count) {
    return count == dynamic ? dynamic : count * options.num_group;
  }

  static constexpr Index filter_count(const Attributes& options, const Shape& weight, int channel) {
    return Transposed ? ungrouped(options, weight[channel]) : weight[0];
  }

  /// A deconvolution's extent along a spatial axis.
  static constexpr Index widened(const Attributes& options, const ImageAxes& axes, const Shape& data,
                                 int axis, const Sliding& window) {
    const Dims& adj = options.adj;
    if (!adj.empty() && options.same_padding)
      fail<ValueError>(name, ": adj ", adj, " and same_padding exclude each other");
    if (!adj.empty() && (adj.size() != axes.spatial_count || adj[axis] < 0 ||
                         adj[axis] >= greater(window.stride, window.dilation))) {
      fail<ValueError>(name, ": adj ", adj, " must be ", axes.spatial_count,
                       " numbers from 0 up to but not including the stride or the dilation");
    }
    const Index extent = data[axes.first_spatial + axis];
    if (extent == dynamic || window.size == dynamic) return dynamic;
    const Index result = options.same_padding ? extent * window.stride
                                              : window.reach(extent) - window.pad_before - window.pad_after +
                                                    (adj.empty() ? 0 : adj[axis]);
    if (extent == 0 || result < 1)
      fail<ShapeError>(name, ": data ", data, " with pad ", options.pad, " leaves nothing on axis ",
                       axes.first_spatial + axis);
    return result;
  }
};

using Convolution = Convolving<false>;
using Deconvolution = Convolving<true>;

}  // namespace detail

/// Cross-correlation along one or two axes. In NCHW the weight is (filters, channels / groups, height,
/// width), and in NHWC it is (filters, height, width, channels / groups).
template <detail::ArrayOperand X, detail::ArrayOperand W>
constexpr auto convolution(X&& x, W&& weight, const ConvolutionOptions& options = {}) {
  return detail::apply_with<detail::Convolution>(detail::Given<ConvolutionOptions>{options},
                                                 std::forward<X>(x), std::forward<W>(weight));
}

template <detail::ArrayOperand X, detail::ArrayOperand W, detail::ArrayOperand Bias>
constexpr auto convolution(X&& x, W&& weight, Bias&& bias, const ConvolutionOptions& options = {}) {
  return detail::apply_with<detail::Convolution>(detail::Given<ConvolutionOptions>{options},
                                                 std::forward<X>(x), std::forward<W>(weight),
                                                 std::forward<Bias>(bias));
}

/// A convolution that makes its own weight and bias, as variables.
template <detail::ArrayOperand X>
auto convolution(X&& x, const ConvolutionOptions& options) {
  return detail::with_weights<detail::Convolution>(std::forward<X>(x), options);
}

/// The transpose of a convolution with the same weight and options. In NCHW the weight is (channels,
/// filters / groups, height, width), and in NHWC it is (channels, height, width, filters / groups).
template <detail::ArrayOperand X, detail::ArrayOperand W>
constexpr auto deconvolution(X&& x, W&& weight, const ConvolutionOptions& options = {}) {
  return detail::apply_with<detail::Deconvolution>(detail::Given<ConvolutionOptions>{options},
                                                   std::forward<X>(x), std::forward<W>(weight));
}

template <detail::ArrayOperand X, detail::ArrayOperand W, detail::ArrayOperand Bias>
constexpr auto deconvolution(X&& x, W&& weight, Bias&& bias, const ConvolutionOptions& options = {}) {
  return detail::apply_with<detail::Deconvolution>(detail::Given<ConvolutionOptions>{options},
                                                   std::forward<X>(x), std::forward<W>(weight),
                                                   std::forward<Bias>(bias));
}

/// A deconvolution that makes its own weight and bias, as variables.
template <detail::ArrayOperand X>
auto deconvolution(X&& x, const ConvolutionOptions& options) {
  return detail::with_weights<detail::Deconvolution>(std::forward<X>(x), options);
}

}  // namespace weft
