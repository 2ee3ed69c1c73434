#pragma once

#include <weft/interchange/mxnet/import/pooling_ops.hpp>
#include <weft/interchange/mxnet/import/symbol_op_use.hpp>

// Products, convolutions and normalizations.
namespace weft::detail::inline WEFT_ISA::from_mxnet {

inline ConvolutionOptions convolution_options(const SymbolOpUse& op) {
  const int count = op.dims("kernel").size();
  if (count < 1 || count > 3) op.refuse("kernel", "1 to 3 numbers");
  op.data(count + 2, count + 2);
  return {.kernel = op.per_axis("kernel", count, 1),
          .stride = op.per_axis("stride", count, 1),
          .dilate = op.per_axis("dilate", count, 1),
          .pad = op.per_axis("pad", count, 0),
          .num_filter = op.positive("num_filter"),
          .num_group = op.positive("num_group", 1),
          .layout = has_channels_last(op) ? Layout::nhwc : Layout::nchw};
}

/// With the second and third inputs as gamma and beta.
auto scaled_and_shifted(const auto& op, auto x, int axis) {
  return bias_add(x * apply_with<AlongAxis>(axes(axis), op[1], x), op[2], axes(axis));
}

WEFT_SHARED inline void add_layer_ops(Converters& table) {
  add<"FullyConnected">(table, [](auto& op) {
    const FullyConnectedOptions options{.num_hidden = op.positive("num_hidden"),
                                        .flatten = op.flag("flatten", true)};
    const auto x = options.flatten && op.rank() == 1 ? flatten(op[0]) : op[0];
    return op.flag("no_bias") ? fully_connected(x, op[1], options)
                              : fully_connected(x, op[1], op[2], options);
  });
  add<"Convolution Convolution_v1">(table, [](auto& op) {
    const ConvolutionOptions options = convolution_options(op);
    op.expect(op.rank(1) == op.rank(), "the ranks of the data and the weight differ");
    if (options.kernel.size() == 3)
      return op.flag("no_bias") ? convolution_3d(op[0], op[1], options)
                                : convolution_3d(op[0], op[1], op[2], options);
    return op.flag("no_bias") ? convolution(op[0], op[1], options)
                              : convolution(op[0], op[1], op[2], options);
  });
  add<"Deconvolution">(table, [](auto& op) {
    ConvolutionOptions options = convolution_options(op);
    const int count = options.kernel.size();
    if (count == 3) op.refuse("kernel", "1 or 2 numbers");
    options.adj = op.per_axis("adj", count, 0);
    const Dims target = op.per_axis("target_shape", count, 0);
    for (int axis = 0; axis < count && target != Dims::filled(count, 0); ++axis) {
      const Sliding window{options.kernel[axis], options.stride[axis], options.dilate[axis]};
      const Index excess = window.reach(op.extent(0, axis + (has_channels_last(op) ? 1 : 2))) - target[axis];
      op.expect(excess >= 0, "target_shape ", target, " is too large");
      options.pad[axis] = (excess + 1) / 2;
      options.adj[axis] = excess % 2;
    }
    return op.flag("no_bias", true) ? deconvolution(op[0], op[1], options)
                                    : deconvolution(op[0], op[1], op[2], options);
  });
  // Contracts the last axis of one array with the first of the other. Transposing swaps those ends.
  add<"dot">(table, [](auto& op) {
    const auto a = op.flag("transpose_a") ? with_axis_moved(op.data(1), 0, op.rank() - 1) : op.data(1);
    op.expect(op.rank(1) > 0, "a scalar is not a matrix");
    const auto b = op.flag("transpose_b") ? with_axis_moved(op[1], op.rank(1) - 1, 0) : op[1];
    if (op.rank(1) <= 2) return matmul(a, b);
    const Shape right = op.shape_of(b);
    Shape result = op.shape_of(a);
    result.erase(result.size() - 1);
    for (int axis = 1; axis < right.size(); ++axis) result.push_back(right[axis]);
    return reshape(matmul(a, flatten(b)), result);
  });
  add<"batch_dot">(table, [](auto& op) {
    return matmul(op.data(3), op[1], {op.flag("transpose_a"), op.flag("transpose_b")});
  });
  add<"_linalg_gemm2">(table, [](auto& op) {
    const int rows = op.axis_of("axis", -2);
    const int inner = op.rank() - 2;
    op.expect(rows <= inner && op.rank(1) == op.rank(), "the inputs must be matrices of one rank");
    const auto product = matmul(with_axis_moved(op[0], rows, inner), with_axis_moved(op[1], rows, inner),
                                {op.flag("transpose_a"), op.flag("transpose_b")});
    return with_axis_moved(product * op.number("alpha", 1), inner, rows);
  });

  add<"BatchNorm BatchNorm_v1 CuDNNBatchNorm _contrib_SyncBatchNorm">(table, [](auto& op) {
    const double epsilon = op.number("eps", 1e-3);
    const auto gamma = op.flag("fix_gamma", true) ? op.filled(op[0].dtype(), op.shape(2), 1) : op[1];
    const auto y = batch_norm(op[0], gamma, op[2], op[3], op[4], axes(op.axis_of("axis", 1)), epsilon);
    return op.flag("output_mean_var") ? Values{y, op[3], rsqrt(op[4] + epsilon)} : Values{y};
  });
  add<"LayerNorm">(table, [](auto& op) {
    const int axis = op.axis_of("axis", -1);
    const double epsilon = op.number("eps", 1e-5);
    const auto y = scaled_and_shifted(op, layer_norm(op[0], axes(axis), epsilon), axis);
    if (!op.flag("output_mean_var")) return Values{y};
    return Values{y, mean(op[0], axes(axis), keepdims),
                  sqrt(variance(op[0], axes(axis), keepdims) + epsilon)};
  });
  // Gamma and beta have a value for each group, or from MXNet 2 on for each channel.
  add<"GroupNorm">(table, [](auto& op) {
    const Shape shape = op.shape_of(op.data(3));
    const Index groups = op.positive("num_groups", 1);
    op.expect(shape[1] % groups == 0, "num_groups ", groups, " does not divide the channels of ", shape);
    const double epsilon = op.number("eps", 1e-5);
    const auto x = reshape(op[0], Shape{shape[0], groups, -1});
    const auto normal = layer_norm(x, axes(2), epsilon);
    const auto y = op.shape(1) == Shape{groups} ? reshape(scaled_and_shifted(op, normal, 1), shape)
                                                : scaled_and_shifted(op, reshape(normal, shape), 1);
    if (!op.flag("output_mean_var")) return Values{y};
    return Values{y, mean(x, axes(2)), sqrt(variance(x, axes(2)) + epsilon)};
  });
  add<"InstanceNorm">(table, [](auto& op) {
    return scaled_and_shifted(
        op, layer_norm(op.data(3), axes(axes_between(2, op.rank())), op.number("eps", 1e-3)), 1);
  });
  add<"L2Normalization">(table, [](auto& op) {
    const std::string_view mode = op.choice("mode", "instance channel spatial");
    const auto x = op.data(mode == "spatial" ? 3 : 2);
    const Dims along = axes_between(mode == "spatial" ? 2 : 1, mode == "channel" ? 2 : op.rank());
    return x / sqrt(sum(square(x), axes(along), keepdims) + op.number("eps", 1e-10));
  });
  add<"LRN">(table, [](auto& op) {
    const Index size = op.positive("nsize");
    if (size % 2 == 0) op.refuse("nsize", "odd");
    const auto squares = pool_along(square(op.data(2)), 1, {size, 1, 1, size / 2}, op.extent(0, 1), false);
    const double scale = op.number("alpha", 1e-4) / static_cast<double>(size);
    return op[0] * pow(squares * scale + op.number("knorm", 2), -op.number("beta", 0.75));
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
