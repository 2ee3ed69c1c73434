#pragma once

#include <utility>
#include <vector>

#include <weft/core/floats.hpp>
#include <weft/interchange/mxnet/export/writer.hpp>

// Products, convolutions, pooling and normalizations. On a CPU, MXNet wants the channels first and equal
// padding on both sides.
namespace weft::detail::inline WEFT_ISA::to_mxnet {

/// The geometry of a sliding window, axis by axis.
struct Windows {
  Layout layout;
  Dims kernel;
  Dims stride;
  Dims dilate;
  Dims before{};
  Dims after{};

  /// `data` gives the extents that `same_padding` needs unless the stride is 1.
  void find_padding(const Writer& w, const auto& options, const std::optional<Shape>& data) {
    const ImageAxes axes(w.node.op, Shape::filled(kernel.size() + 2, 1), layout);
    for (int axis = 0; axis < kernel.size(); ++axis) {
      const Index extent = stride[axis] == 1 ? 1 : data ? (*data)[axes.first_spatial + axis] : dynamic;
      if (options.same_padding && extent == dynamic)
        w.refuse("needs the size of its images to be known, for same_padding");
      const Sliding window = axes.padded({kernel[axis], stride[axis], dilate[axis]}, options, axis, extent);
      before.push_back(window.pad_before);
      after.push_back(window.pad_after);
    }
  }

  Written channels_first(const Writer& w, Written x) const {
    return layout == Layout::nchw ? x : w.transpose(x, kernel.size() == 1 ? Dims{0, 2, 1} : Dims{0, 3, 1, 2});
  }

  Written in_own_layout(const Writer& w, Written x) const {
    return layout == Layout::nchw ? x : w.transpose(x, kernel.size() == 1 ? Dims{0, 2, 1} : Dims{0, 2, 3, 1});
  }

  static Written padded(const Writer& w, Written x, Dims first, Dims last, double value) {
    for (Dims* side : {&first, &last, &first, &last}) side->insert(0, 0);
    return w.pad(x, first, last, value);
  }
};

inline Dims or_ones(const Dims& given, int count) { return given.empty() ? Dims::filled(count, 1) : given; }

WEFT_SHARED inline Windows convolution_windows(const Writer& w, const ConvolutionOptions& options) {
  Dims kernel = options.kernel;
  if (kernel.empty()) {
    kernel = w.known_shape(1);
    kernel.erase(options.layout == Layout::nchw ? 1 : kernel.size() - 1);
    kernel.erase(0);
  }
  return {options.layout, kernel, or_ones(options.stride, kernel.size()),
          or_ones(options.dilate, kernel.size())};
}

WEFT_SHARED inline Writer::Attrs convolution_attrs(const ConvolutionOptions& options, const Windows& windows,
                                                   Index filters, bool has_bias) {
  return {{"kernel", text(windows.kernel)},        {"stride", text(windows.stride)},
          {"dilate", text(windows.dilate)},        {"num_filter", spell(filters)},
          {"num_group", spell(options.num_group)}, {"no_bias", spell(!has_bias)}};
}

WEFT_SHARED inline Written write_convolution(const Writer& w) {
  const auto options = w.attributes<ConvolutionOptions>();
  Windows windows = convolution_windows(w, options);
  windows.find_padding(w, options, w.operand(0).shape);
  std::vector<Written> in = w.in;
  for (Written* image : {&in[0], &in[1]}) *image = windows.channels_first(w, *image);
  auto attrs = convolution_attrs(
      options, windows, options.num_filter > 0 ? options.num_filter : w.known_shape(1)[0], in.size() > 2);
  if (windows.before == windows.after) {
    attrs["pad"] = text(windows.before);
  } else {
    in[0] = Windows::padded(w, in[0], windows.before, windows.after, 0);
  }
  return windows.in_own_layout(w, w.op("Convolution", in, attrs));
}

/// An NCHW weight with its dilation spelled out as zeros, since MXNet's own deconvolution mistakes some.
WEFT_SHARED inline Written dilated(const Writer& w, Written weight, Windows& windows) {
  for (int spatial = 0; spatial < windows.kernel.size(); ++spatial) {
    const Index gap = std::exchange(windows.dilate[spatial], 1) - 1;
    if (gap == 0) continue;
    Dims codes = Dims::filled(spatial + 2, 0);
    for (const Index code : {-3, -2}) codes.push_back(code);
    weight = w.part(w.reshape(w.pad_axis(w.expand(weight, spatial + 3), spatial + 3, 0, gap, 0), codes),
                    spatial + 2, 0, -gap);
    windows.kernel[spatial] += (windows.kernel[spatial] - 1) * gap;
  }
  return weight;
}

/// Unequal padding is cut from the whole result, and the bias is added after that. So is `adj`, which MXNet's
/// oneDNN kernels refuse.
WEFT_SHARED inline Written write_deconvolution(const Writer& w) {
  const auto options = w.attributes<ConvolutionOptions>();
  Windows windows = convolution_windows(w, options);
  const int count = windows.kernel.size();
  Shape divisible = windows.stride;  // with same_padding, the result's extents are multiples of the stride
  divisible.insert(options.layout == Layout::nchw ? 0 : count, 1);
  divisible.insert(0, 1);
  windows.find_padding(w, options, divisible);
  Dims longer = options.adj.empty() ? Dims::filled(count, 0) : options.adj;
  bool is_plain = windows.before == windows.after;
  for (int axis = 0; axis < count; ++axis) {
    const Index span = Sliding{windows.kernel[axis], 1, windows.dilate[axis]}.span();
    if (options.same_padding) longer[axis] = greater(windows.stride[axis] - span, 0);
    is_plain = is_plain && longer[axis] == 0;
  }
  const Index filters =
      options.num_filter > 0
          ? options.num_filter
          : w.known_shape(1)[options.layout == Layout::nchw ? 1 : count + 1] * options.num_group;
  std::vector<Written> in = w.in;
  for (Written* image : {&in[0], &in[1]}) *image = windows.channels_first(w, *image);
  in[1] = dilated(w, in[1], windows);
  auto attrs = convolution_attrs(options, windows, filters, is_plain && in.size() > 2);
  if (is_plain) {
    attrs["pad"] = text(windows.before);
    return windows.in_own_layout(w, w.op("Deconvolution", in, attrs));
  }
  Written y =
      Windows::padded(w, w.op("Deconvolution", {in[0], in[1]}, attrs), Dims::filled(count, 0), longer, 0);
  for (int axis = 0; axis < count; ++axis)
    y = w.part(y, axis + 2, windows.before[axis], -windows.after[axis]);
  if (in.size() > 2)
    y = w.op("broadcast_add", {y, w.reshape(in[2], count == 1 ? Dims{-1, 1} : Dims{-1, 1, 1})});
  return windows.in_own_layout(w, y);
}

WEFT_SHARED inline Written write_global_pooling(const Writer& w, Layout layout, bool takes_maximum) {
  if (layout == Layout::nchw)
    return w.op("Pooling", {w.in[0]},
                {{"global_pool", "True"}, {"pool_type", takes_maximum ? "max" : "avg"}});
  const Dims spatial = w.shape().size() == 3 ? Dims{1} : Dims{1, 2};
  return w.op(takes_maximum ? "max" : "mean", {w.in[0]}, {{"axis", text(spatial)}, {"keepdims", "True"}});
}

/// If the two sides need different padding, the images are padded first. An average is then divided by the
/// average of a mask of the elements that count.
WEFT_SHARED inline Written write_pooling(const Writer& w) {
  const auto options = w.attributes<PoolingAttributes>();
  const bool takes_maximum = w.node.info->id == id_of<Pooling<true>>;
  if (options.global) return write_global_pooling(w, options.layout, takes_maximum);
  const int count = options.kernel.size();
  Windows windows{options.layout, options.kernel, options.stride.empty() ? options.kernel : options.stride,
                  Dims::filled(count, 1)};
  windows.find_padding(w, options, w.operand(0).shape);
  Dims overhang = Dims::filled(count, 0);
  Dims reach = windows.after;
  for (int axis = 0; axis < count && options.ceil_mode; ++axis) {
    overhang[axis] = lesser(windows.stride[axis] - 1, windows.kernel[axis] - 1 - windows.after[axis]);
    reach[axis] += overhang[axis];
  }
  Writer::Attrs attrs{{"kernel", text(windows.kernel)},
                      {"stride", text(windows.stride)},
                      {"pool_type", takes_maximum ? "max" : "avg"}};
  const Written x = windows.channels_first(w, w.in[0]);
  if (windows.before == reach) {
    attrs["pad"] = text(reach);
    if (!takes_maximum) attrs["count_include_pad"] = spell(options.count_include_pad);
    return windows.in_own_layout(w, w.op("Pooling", {x}, attrs));
  }
  const double outside = takes_maximum ? -double{infinity} : 0;
  const Written pooled = w.op("Pooling", {Windows::padded(w, x, windows.before, reach, outside)}, attrs);
  if (takes_maximum) return windows.in_own_layout(w, pooled);
  const Written ones = w.op("ones_like", {w.part(x, 1, 0, 1)});
  const Written counted =
      Windows::padded(w, ones, windows.before, windows.after, options.count_include_pad ? 1 : 0);
  const Written share =
      w.op("Pooling", {Windows::padded(w, counted, Dims::filled(count, 0), overhang, 0)}, attrs);
  return windows.in_own_layout(w, w.op("broadcast_div", {pooled, share}));
}

/// `dot` takes a matrix or a vector on the right. `_linalg_gemm2` takes batches, but does not broadcast them.
WEFT_SHARED inline Written write_matmul(const Writer& w) {
  const auto options = w.attributes<MatmulOptions>();
  const auto swapped = [&](std::size_t input, bool swaps) {
    if (!swaps || w.shape(input).size() == 1) return w.in[input];
    const int last = w.shape(input).size() - 1;
    return w.op("SwapAxis", {w.in[input]}, {{"dim1", spell(last - 1)}, {"dim2", spell(last)}});
  };
  Written a = swapped(0, options.transpose_a);
  Written b = swapped(1, options.transpose_b);
  if (!is_floating(w.node.dtype)) {  // which neither of those takes
    const bool has_columns = w.shape(1).size() > 1;
    if (has_columns) a = w.expand(a, -1);
    if (has_columns && w.shape(0).size() > 1) b = w.expand(b, -3);
    return w.op("sum", {w.op("broadcast_mul", {a, b})}, {{"axis", has_columns ? "-2" : "-1"}});
  }
  if (w.shape(1).size() <= 2) return w.op("dot", {a, b});
  const bool is_row = w.shape(0).size() == 1;
  if (is_row) a = w.expand(a, 0);
  const auto corner = [&](Written x) { return w.part(w.part(x, -1, 0, 1), -2, 0, 1); };
  const Written product = w.op("_linalg_gemm2", {w.spread(a, {corner(b)}), w.spread(b, {corner(a)})});
  return is_row ? w.squeeze(product, {-2}) : product;
}

/// MXNet keeps the statistics as auxiliary states, so they must be stored arrays that nothing else reads.
inline bool takes_batch_norm(const GraphBuilder& graph, int node, const List<int>& readers) {
  const auto is_state = [&](int operand) { return graph[operand].value && readers[operand] == 1; };
  return exporting::is_plain_batch_norm(graph, node) &&
         std::ranges::all_of(graph.operands(node).subspan(3, 2), is_state);
}

WEFT_SHARED inline Written write_batch_norm(const Writer& w) {
  std::vector<Written> in(w.in.begin(), w.in.end() - 1);
  in[3].edge.version = in[4].edge.version = 1;
  return w.op("BatchNorm", in,
              {{"axis", spell(w.axis())},
               {"eps", spell(*exporting::number_in(w.operand(5)))},
               {"fix_gamma", "False"},
               {"use_global_stats", "True"}});
}

WEFT_SHARED inline void add_layer_exporters(Exporters& table) {
  table.add(
      "softmax", [](const Writer& w) { return w.op("softmax", w.in, {{"axis", spell(w.axis())}}); },
      [](const GraphBuilder& graph, int node, const List<int>& /*readers*/) {
        return exporting::only_axis(graph, node).has_value();
      });
  table.add("batch_norm", write_batch_norm, takes_batch_norm);
  table.add("Convolution", write_convolution);
  table.add("Deconvolution", write_deconvolution);
  table.add("Pooling", write_pooling);
  table.add("MatMul", write_matmul);
  table.add("FullyConnected", [](const Writer& w) {
    const auto options = w.attributes<FullyConnectedOptions>();
    const Index hidden = options.num_hidden > 0 ? options.num_hidden : w.shape(1)[0];
    if (hidden == dynamic) w.refuse("needs num_hidden to be known");
    return w.op("FullyConnected", w.in,
                {{"num_hidden", spell(hidden)},
                 {"flatten", spell(options.flatten)},
                 {"no_bias", spell(w.node.inputs.size() < 3)}});
  });
}

}  // namespace weft::detail::inline WEFT_ISA::to_mxnet
