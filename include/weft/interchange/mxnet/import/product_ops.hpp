#pragma once

#include <weft/interchange/mxnet/import/symbol_op_use.hpp>

// Matrix products and convolutions.
namespace weft::detail::inline WEFT_ISA::from_mxnet {

inline bool has_channels_last(const SymbolOpUse& op) {
  return op.choice("layout", "NCHW NCW NCDHW NWC NHWC NDHWC").ends_with('C');
}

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

WEFT_SHARED inline void add_products(Converters& table) {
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
}

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
