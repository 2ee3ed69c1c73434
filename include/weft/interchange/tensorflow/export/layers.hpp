#pragma once

#include <vector>

#include <weft/core/floats.hpp>
#include <weft/interchange/tensorflow/export/writer.hpp>

// TensorFlow's spelling of weft's products, convolutions, pooling and normalizations.
namespace weft::detail::inline WEFT_ISA::tensorflow {

/// Images of either layout and of one or two spatial axes, as the NHWC that TensorFlow runs on any processor.
struct AsNhwc {
  const Writer& w;
  Layout layout;
  int rank;

  Written to(Written x) const {
    if (rank == 3) x = w.expand(x, layout == Layout::nchw ? 2 : 1);
    return layout == Layout::nchw ? w.transpose(x, {0, 2, 3, 1}) : x;
  }

  Written from(Written x) const {
    if (layout == Layout::nchw) x = w.transpose(x, {0, 3, 1, 2});
    return rank == 3 ? w.squeeze(x, {layout == Layout::nchw ? 2 : 1}) : x;
  }

  /// The window whose side along each spatial axis is `sliding(options, axes, axis, more...)`.
  Window window(auto sliding, const auto& options, const auto&... more) const {
    const ImageAxes axes(w.node.op, Shape::filled(rank, dynamic), layout);
    return axes.window([&](int axis) { return sliding(options, axes, axis, more...); });
  }
};

/// One of a window's numbers, for each of the four axes.
inline Dims per_axis(const Window& window, Index Sliding::* number) {
  return {Sliding{}.*number, window.rows.*number, window.columns.*number, Sliding{}.*number};
}

/// A filter with zeros between its taps, since TensorFlow has no dilated deconvolution for processors.
WEFT_SHARED inline Written dilated(const Writer& w, Written filter, const Dims& sizes, const Dims& by,
                                   Index outputs, Index inputs) {
  filter = w.pad(w.reshape(filter, {sizes[1], 1, sizes[2], 1, -1}), {}, {0, by[1] - 1, 0, by[2] - 1, 0}, 0);
  filter = w.reshape(filter, {sizes[1] * by[1], sizes[2] * by[2], outputs, inputs});
  return w.slice(filter, {{0, 0}, {(sizes[1] - 1) * by[1] + 1, (sizes[2] - 1) * by[2] + 1}, {1, 1}});
}

WEFT_SHARED inline Written exported_convolution(const Writer& w) {
  const auto options = w.attributes<ConvolutionOptions>();
  const Shape weight = w.shape(1);
  const AsNhwc images{w, options.layout, weight.size()};
  const Window window = images.window(ConvolvingOp::sliding, options, weight, Index{dynamic});
  const Dims strides = per_axis(window, &Sliding::stride);
  const Dims dilations = per_axis(window, &Sliding::dilation);
  const Dims before = per_axis(window, &Sliding::pad_before);
  const Dims after = per_axis(window, &Sliding::pad_after);
  const Dims sizes = per_axis(window, &Sliding::size);
  Writer::Attrs attrs{{"strides", list_attr(strides)},
                      {"dilations", list_attr(dilations)},
                      {"padding", {.s = options.same_padding ? "SAME" : "VALID"}}};
  Written filter = w.transpose(images.to(w.in[1]), {1, 2, 3, 0});
  const Index groups = options.num_group;
  const Index per_group = weight[options.layout == Layout::nchw ? 1 : weight.size() - 1];
  Written x = images.to(w.in[0]);
  if (w.node.op == Convolution::name) {
    x = w.pad(x, before, after, 0);
    const bool is_depthwise = groups > 1 && per_group == 1 && is_known(weight) && strides[1] == strides[2] &&
                              element_count(dilations) == 1;
    x = is_depthwise
            ? w.op("DepthwiseConv2dNative", {x, w.reshape(filter, {sizes[1], sizes[2], groups, -1})}, attrs)
            : w.op("Conv2D", {x, filter}, attrs);
  } else {
    if (!is_known(weight)) w.refuse("needs the shape of its weight to be known");
    Dims added{0, 0, 0, per_group};
    for (const int axis : {1, 2})
      added[axis] = options.same_padding ? 0 : (sizes[axis] - 1) * dilations[axis] + 1 - strides[axis];
    const Written shape =
        w.op("AddV2",
             {w.op("Mul", {w.shape_of(x), w.integers({1, strides[1], strides[2], 0})}), w.integers(added)});
    attrs["T"] = type_attr(x.dtype);
    attrs.erase("dilations");
    if (element_count(dilations) > 1) filter = dilated(w, filter, sizes, dilations, per_group, weight[0]);
    std::vector<Written> parts;
    for (Index group = 0, count = weight[0] / groups; group < groups; ++group) {
      constexpr Index end = Slicing::open_end;
      const Slicing channels{{0, 0, 0, group * count}, {end, end, end, (group + 1) * count}, {1, 1, 1, 1}};
      parts.push_back(w.op("Conv2DBackpropInput", {shape, w.slice(filter, channels), w.slice(x, channels)},
                           attrs, x.dtype));
    }
    const Dims& adj = options.adj;
    const Dims longer = adj.empty() ? Dims{} : Dims{0, adj.size() == 2 ? adj[0] : 0, adj.back(), 0};
    Slicing crop{before, after, {1, 1, 1, 1}};
    for (Index& end : crop.end) end = end == 0 ? Slicing::open_end : -end;
    x = w.slice(w.pad(w.concat(parts, 3), {}, longer, 0), crop);
  }
  return images.from(w.in.size() > 2 ? w.op("BiasAdd", {x, w.in[2]}) : x);
}

WEFT_SHARED inline Written exported_pooling(const Writer& w) {
  const auto options = w.attributes<PoolingAttributes>();
  const bool is_max = w.node.info->id == id_of<Pooling<true>>;
  const Shape data =
      w.operand(0).shape || options.global ? w.shape(0) : Shape::filled(options.kernel.size() + 2, dynamic);
  const AsNhwc images{w, options.layout, data.size()};
  const Written x = images.to(w.in[0]);
  if (options.global)
    return images.from(w.op(is_max ? "Max" : "Mean", {x, w.integers({1, 2})}, {{"keep_dims", {.b = true}}}));

  const Window window = images.window(PoolingOp::sliding, options, data);
  const Dims sizes = per_axis(window, &Sliding::size);
  const Dims strides = per_axis(window, &Sliding::stride);
  const auto pooled = [&](const Written& padded, const char* padding) {
    return w.op(is_max ? "MaxPool" : "AvgPool", {padded},
                {{"ksize", list_attr(sizes)}, {"strides", list_attr(strides)}, {"padding", {.s = padding}}});
  };
  if (options.same_padding && !options.ceil_mode && (is_max || !options.count_include_pad))
    return images.from(pooled(x, "SAME"));
  const int first = options.layout == Layout::nchw ? 2 : 1;
  if (options.same_padding && extent_product(data, first, first + data.size() - 2) == dynamic)
    w.refuse("needs the size of its images to be known");
  const Dims before = per_axis(window, &Sliding::pad_before);
  const Dims after = per_axis(window, &Sliding::pad_after);
  Dims overhang = Dims::filled(4, 0);
  for (const int axis : {1, 2})
    overhang[axis] = options.ceil_mode ? lesser(strides[axis], sizes[axis] - after[axis]) - 1 : 0;
  const double outside = is_max ? -double{infinity} : 0;
  const Written padded = w.pad(w.pad(x, before, after, outside), {}, overhang, outside);
  if (is_max || padded.name == x.name) return images.from(pooled(padded, "VALID"));
  const Written counted =
      w.pad(w.pad(w.op("OnesLike", {x}), before, after, options.count_include_pad ? 1 : 0), {}, overhang, 0);
  return images.from(w.op("RealDiv", {pooled(padded, "VALID"), pooled(counted, "VALID")}));
}

/// An operand of unknown rank is taken not to be a vector.
WEFT_SHARED inline Written exported_product(const Writer& w, Written a, Written b, int rank_a, int rank_b,
                                            MatmulOptions options) {
  const AttrValue flip_a{.b = options.transpose_a && rank_a != 1};
  const AttrValue flip_b{.b = options.transpose_b && rank_b != 1};
  if (rank_a == 2 && rank_b == 2)
    return w.op("MatMul", {a, b}, {{"transpose_a", flip_a}, {"transpose_b", flip_b}});
  Dims dropped;
  if (rank_a == 1) a = w.expand(a, 0);
  if (rank_a == 1) dropped.push_back(-2);
  if (rank_b == 1) b = w.expand(b, 1);
  if (rank_b == 1) dropped.push_back(-1);
  return w.squeeze(w.op("BatchMatMulV2", {a, b}, {{"adj_x", flip_a}, {"adj_y", flip_b}}), dropped);
}

inline int rank_or_dynamic(const Writer& w, std::size_t input) {
  return w.operand(input).shape ? w.shape(input).size() : dynamic;
}

/// TensorFlow's softmax and fused batch norm take only the last axis.
inline bool works_along_last_axis(const GraphBuilder& graph, int node, const List<int>& /*readers*/) {
  const auto axis = exporting::only_axis(graph, node);
  return axis && (*axis == -1 || (graph[node].shape && *axis == graph[node].shape->size() - 1));
}

inline bool takes_batch_norm(const GraphBuilder& graph, int node, const List<int>& readers) {
  const auto& shape = graph[node].shape;
  return exporting::is_plain_batch_norm(graph, node) && works_along_last_axis(graph, node, readers) &&
         shape && shape->size() == 4 && graph[graph[node].inputs[1]].shape == Shape{shape->back()};
}

WEFT_SHARED inline Written exported_batch_norm(const Writer& w) {
  return w.op("FusedBatchNormV3", {w.in.begin(), w.in.end() - 1},
              {{"U", type_attr(DType::float32)},
               {"is_training", {.b = false}},
               {"epsilon", {.f = static_cast<float>(*exporting::number_in(w.operand(5)))}}});
}

WEFT_SHARED inline void add_layer_exporters(Exporters& table) {
  table.add("softmax", [](const Writer& w) { return w.op("Softmax", w.in); }, works_along_last_axis);
  table.add("batch_norm", exported_batch_norm, takes_batch_norm);
  table.add("Convolution Deconvolution", exported_convolution);
  table.add("Pooling", exported_pooling);
  table.add("MatMul", [](const Writer& w) {
    return exported_product(w, w.in[0], w.in[1], rank_or_dynamic(w, 0), rank_or_dynamic(w, 1),
                            w.attributes<MatmulOptions>());
  });
  table.add("FullyConnected", [](const Writer& w) {
    const bool flattens = w.attributes<FullyConnectedOptions>().flatten && rank_or_dynamic(w, 0) != 2;
    const Written x =
        !flattens
            ? w.in[0]
            : w.op("Reshape",
                   {w.in[0], w.concat({w.integers({-1}), w.slice(w.shape_of(w.in[1]), {{1}, {2}, {1}})}, 0)});
    const Written y =
        exported_product(w, x, w.in[1], flattens ? 2 : rank_or_dynamic(w, 0), 2, {.transpose_b = true});
    return w.in.size() > 2 ? w.op("AddV2", {y, w.in[2]}) : y;
  });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
