#pragma once

#include <utility>

#include <weft/ops/array_op.hpp>
#include <weft/ops/nn/weights.hpp>
#include <weft/ops/nn/window.hpp>

namespace weft {

struct PoolingOptions {
  Dims kernel{};
  Dims stride{};  ///< The kernel, if empty.
  Dims pad{};     ///< A number per axis for both sides, or those before and then those after.
  Layout layout{};
  bool ceil_mode{};               ///< Keeps a last window that overhangs, unless it starts in the padding.
  bool count_include_pad = true;  ///< Whether padding counts in an average. In TensorFlow it does not.
  bool same_padding{};  ///< TensorFlow's SAME in place of `pad`: an extent is divided by the stride, rounded
                        ///< up.
};

namespace detail {

struct PoolingAttributes : PoolingOptions {
  bool global{};

  static constexpr void fields(auto& self, auto&& field) {
    field("kernel", self.kernel);
    field("stride", self.stride);
    field("pad", self.pad);
    field("layout", self.layout);
    field("", self.ceil_mode);
    field("count_include_pad", self.count_include_pad);
    field("same_padding", self.same_padding);
    field("global_pool", self.global);
  }
};

struct PoolingOp : ArrayOp {
  using Attributes = PoolingAttributes;
  static constexpr Types types = Types::floats;

  static constexpr Sliding sliding(const Attributes& options, const ImageAxes& axes, int axis,
                                   const Shape& data) {
    const Index extent = data[axes.first_spatial + axis];
    if (extent == 0)
      fail<ShapeError>(axes.op, ": axis ", axes.first_spatial + axis, " of shape ", data, " is empty");
    if (options.global) return {extent};
    const Index size = axes.option("kernel", options.kernel, axis, 0);
    if (size == 0) fail<ValueError>(axes.op, ": the kernel is missing");
    const Sliding window =
        axes.padded({size, axes.option("stride", options.stride, axis, size)}, options, axis, extent);
    if (greater(window.pad_before, window.pad_after) >= size)
      fail<ValueError>(axes.op, ": pad ", options.pad, " must be smaller than kernel ", options.kernel);
    return window;
  }

  static Window window(const Attributes& options, const ImageAxes& axes, const Shape& data) {
    return axes.window([&](int axis) { return sliding(options, axes, axis, data); });
  }

  static Index taps(const Attributes& options, const Shape& fine, const Shape& coarse) {
    return options.global ? element_count(fine)
                          : element_count({element_count(coarse), element_count(options.kernel)});
  }
};

template <bool Max>
struct Pooling;

/// Takes the first operand from the windows back to the images of the second, or the other way. A maximum's
/// second operand picks the places, and an average's gives only a shape.
template <bool Max, bool Back>
struct PoolingGradient : PoolingOp {
  static constexpr std::string_view name = !Max   ? "AveragePoolGradient"
                                           : Back ? "MaxPoolGradient"
                                                  : "MaxPoolOutputGradient";
  static constexpr int arity = 2;
  static constexpr int shape_like = Back ? 1 : -1;
  static constexpr Flow flow = Back ? Flow::routes : Flow::drops;
  static constexpr Role role(int operand) { return Max || operand == 0 ? Role::data : Role::shape; }
  static constexpr Shape shape(const Attributes& options, Shapes in) {
    return Back ? in[1] : Pooling<Max>::shape(options, in);
  }

  static Index flops(const Attributes& options, Shapes in, const Shape& result) {
    return taps(options, in[1], Back ? in[0] : result);
  }

  static constexpr auto gradient(Recorded<Attributes> options, auto g, auto /*y*/, auto /*routed*/,
                                 [[maybe_unused]] auto x) {
    if constexpr (Max) {
      return apply_with<PoolingGradient<Max, !Back>>(options, g, x);
    } else {
      return apply_with<Pooling<Max>>(options, g);
    }
  }
};

template <bool Max>
struct Pooling : PoolingOp {
  static constexpr std::string_view name = "Pooling";
  static constexpr int variant = Max ? 1 : 0;
  static constexpr Flow flow = Flow::drops;

  static constexpr Shape shape(const Attributes& options, Shapes in) {
    const ImageAxes axes(name, in[0], options.layout);
    Shape result = in[0];
    for (int axis = 0; axis < axes.spatial_count; ++axis) {
      Sliding window = sliding(options, axes, axis, in[0]);
      // A window that ends later than this would start past the image.
      if (options.ceil_mode) window.pad_after = lesser(window.pad_after + window.stride - 1, window.size - 1);
      result[axes.first_spatial + axis] = options.global ? 1 : axes.places(in[0], axis, window);
    }
    return result;
  }

  static void describe(const Attributes& options, KnownShapes in, auto& spelled) {
    spelled["pool_type"] = Max ? "max" : "avg";
    if (options.ceil_mode) spelled["pooling_convention"] = "full";
    if (options.stride.empty() && !options.global) spelled["stride"] = text(options.kernel);
    respell_layout(options.layout, in[0], spelled);
  }

  static Index flops(const Attributes& options, Shapes in, const Shape& result) {
    return taps(options, in[0], result);
  }

  static constexpr auto gradient(Recorded<Attributes> options, auto g, auto /*y*/, auto x) {
    return apply_with<PoolingGradient<Max, true>>(options, g, x);
  }
};

template <bool Max, class X>
constexpr auto pool(X&& x, const PoolingOptions& options, bool global) {
  return apply_with<Pooling<Max>>(Given<PoolingAttributes>{{options, global}}, std::forward<X>(x));
}

}  // namespace detail

/// The maximum of each window along one or two axes, or NaN if it holds one. Padding never wins. Of equal
/// elements, the first gets the gradient.
template <detail::ArrayOperand X>
constexpr auto max_pool(X&& x, const PoolingOptions& options) {
  return detail::pool<true>(std::forward<X>(x), options, false);
}

template <detail::ArrayOperand X>
constexpr auto average_pool(X&& x, const PoolingOptions& options) {
  return detail::pool<false>(std::forward<X>(x), options, false);
}

/// One window over each whole image. The spatial axes stay, with extent 1.
template <detail::ArrayOperand X>
constexpr auto global_max_pool(X&& x, Layout layout = Layout::nchw) {
  return detail::pool<true>(std::forward<X>(x), {.layout = layout}, true);
}

template <detail::ArrayOperand X>
constexpr auto global_average_pool(X&& x, Layout layout = Layout::nchw) {
  return detail::pool<false>(std::forward<X>(x), {.layout = layout}, true);
}

}  // namespace weft
