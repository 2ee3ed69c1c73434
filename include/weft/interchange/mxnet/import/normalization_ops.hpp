#pragma once

#include <weft/interchange/mxnet/import/pooling_ops.hpp>

namespace weft::detail::inline WEFT_ISA::from_mxnet {

/// With the second and third inputs as gamma and beta.
auto scaled_and_shifted(const auto& op, auto x, int axis) {
  return bias_add(x * apply_with<AlongAxis>(axes(axis), op[1], x), op[2], axes(axis));
}

WEFT_SHARED inline void add_normalizations(Converters& table) {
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
