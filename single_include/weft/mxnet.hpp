// Generated from include/weft by `./dev single`. Do not edit.
//
// MIT License
//
// Copyright (c) 2026 The weft authors
//
// Permission is hereby granted, free of charge, to any person obtaining a copy
// of this software and associated documentation files (the "Software"), to deal
// in the Software without restriction, including without limitation the rights
// to use, copy, modify, merge, publish, distribute, sublicense, and/or sell
// copies of the Software, and to permit persons to whom the Software is
// furnished to do so, subject to the following conditions:
//
// The above copyright notice and this permission notice shall be included in all
// copies or substantial portions of the Software.
//
// THE SOFTWARE IS PROVIDED "AS IS", WITHOUT WARRANTY OF ANY KIND, EXPRESS OR
// IMPLIED, INCLUDING BUT NOT LIMITED TO THE WARRANTIES OF MERCHANTABILITY,
// FITNESS FOR A PARTICULAR PURPOSE AND NONINFRINGEMENT. IN NO EVENT SHALL THE
// AUTHORS OR COPYRIGHT HOLDERS BE LIABLE FOR ANY CLAIM, DAMAGES OR OTHER
// LIABILITY, WHETHER IN AN ACTION OF CONTRACT, TORT OR OTHERWISE, ARISING FROM,
// OUT OF OR IN CONNECTION WITH THE SOFTWARE OR THE USE OR OTHER DEALINGS IN THE
// SOFTWARE.

#pragma once

#include "weft.hpp"

// ---- weft/mxnet.hpp
#ifndef WEFT_MXNET_HPP
#define WEFT_MXNET_HPP

// Running MXNet's models, and writing weft's for MXNet.

// <windows.h> defines these as macros.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

// ---- weft/interchange/mxnet/export/export.hpp
#ifndef WEFT_INTERCHANGE_MXNET_EXPORT_EXPORT_HPP
#define WEFT_INTERCHANGE_MXNET_EXPORT_EXPORT_HPP

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

// ---- weft/interchange/mxnet/export/arrays.hpp
#ifndef WEFT_INTERCHANGE_MXNET_EXPORT_ARRAYS_HPP
#define WEFT_INTERCHANGE_MXNET_EXPORT_ARRAYS_HPP

#include <algorithm>
#include <cstdlib>
#include <string>

// ---- weft/interchange/mxnet/export/symbol_builder.hpp
#ifndef WEFT_INTERCHANGE_MXNET_EXPORT_SYMBOL_BUILDER_HPP
#define WEFT_INTERCHANGE_MXNET_EXPORT_SYMBOL_BUILDER_HPP

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace weft {

/// What `write_symbol` and `write_params` store, and `mx.model.load_checkpoint` and `SymbolBlock.imports`
/// load.
struct ExportedSymbol {
  Symbol symbol{};
  std::map<std::string, Tensor> params{};  ///< By `arg:name` or `aux:name`.
};

namespace detail::inline WEFT_ISA::to_mxnet {

/// An array of the symbol that is being written.
struct Written {
  Symbol::Edge edge;
  DType dtype = DType::float32;
};

/// MXNet's ops work on numbers, so a bool is a float32 that is 0 or 1.
constexpr DType held_type(DType dtype) { return dtype == DType::boolean ? DType::float32 : dtype; }

/// Writes the MXNet nodes that stand for one of weft's. Without NumPy's shapes, a scalar has shape (1,).
class SymbolBuilder {
 public:
  using Attrs = std::map<std::string, std::string>;

  const GraphBuilder& graph;
  const NodeRecord& node;
  const List<Written>& written;  // by the graph's node
  ExportedSymbol& made;
  std::set<std::string>& taken;  // names

  [[noreturn]] void refuse(const auto&... why) const {
    fail<ValueError>("export_symbol: the op ", node.op, " of node \"", node.name, "\" ", why...);
  }

  template <class A>
  A attributes(const NodeRecord& of) const {
    return attributes_of<A>(graph, static_cast<int>(&of - graph.nodes.data()));
  }

  template <class A>
  A attributes() const {
    return attributes<A>(node);
  }

  const NodeRecord& operand(std::size_t input) const { return graph[node.inputs[input]]; }
  Written operator[](std::size_t input) const { return written[node.inputs[input]]; }

  std::vector<Written> inputs() const {
    std::vector<Written> all;
    for (const int input : node.inputs) all.push_back(written[input]);
    return all;
  }

  const Shape& shape(std::size_t input = 0) const {
    if (!operand(input).shape) refuse("needs the rank of operand ", input, " to be known");
    return *operand(input).shape;
  }

  const Shape& known_shape(std::size_t input = 0) const {
    if (!is_known(shape(input))) refuse("needs the shape of operand ", input, " to be known");
    return shape(input);
  }

  bool is_scalar(std::size_t input = 0) const { return operand(input).shape == Shape{}; }

  /// The value of a floating-point literal.
  static std::optional<double> number_in(const NodeRecord& record) {
    if (record.info->kind != Kind::constant || !is_floating(record.dtype)) return std::nullopt;
    return record.literal.as<double>();
  }

  Written add(Symbol::Node added, DType dtype) const {
    made.symbol.nodes.push_back(std::move(added));
    return {{made.symbol.nodes.size() - 1}, dtype};
  }

  std::string new_name(const std::string& kind) const {
    std::string name = node.name + '_' + kind;
    for (int number = 1; !taken.insert(name).second; ++number) name = text(node.name, '_', kind, number);
    return name;
  }

  /// The result has the first input's type, unless another is given.
  Written op(const std::string& kind, const std::vector<Written>& operands, Attrs attrs = {},
             std::optional<DType> result = {}) const {
    Symbol::Node added{kind, new_name(kind), std::move(attrs)};
    for (const Written& each : operands) added.inputs.push_back(each.edge);
    return add(std::move(added), result ? *result : operands[0].dtype);
  }

  Written with_scalar(const std::string& kind, Written x, double scalar) const {
    return op(kind, {x}, {{"scalar", spell(scalar)}});
  }

  Written times(Written x, double factor) const { return with_scalar("_mul_scalar", x, factor); }

  Written cast(Written x, DType to) const {
    return x.dtype == to ? x : op("Cast", {x}, {{"dtype", std::string(name_of(to))}}, to);
  }

  Written reshape(Written x, const Dims& codes) const {
    return op("Reshape", {x}, {{"shape", text(codes.empty() ? Dims{1} : codes)}});
  }
  Written transpose(Written x, const Dims& order) const {
    return op("transpose", {x}, {{"axes", text(order)}});
  }
  Written expand(Written x, Index axis) const { return op("expand_dims", {x}, {{"axis", spell(axis)}}); }

  /// A scalar keeps one axis.
  Written squeeze(Written x, const Dims& dropped) const {
    return dropped.empty() ? x : op("squeeze", {x}, {{"axis", text(dropped)}});
  }

  /// An end of 0 is the end of the axis.
  Written part(Written x, Index axis, Index first, Index last) const {
    if (first == 0 && last == 0) return x;
    return op("slice_axis", {x},
              {{"axis", spell(axis)}, {"begin", spell(first)}, {"end", last == 0 ? "None" : spell(last)}});
  }

  Written concat(const std::vector<Written>& parts, Index axis) const {
    return op("Concat", parts, {{"dim", spell(axis)}, {"num_args", spell(parts.size())}});
  }

  /// An empty side means zeros. MXNet's Pad takes only the spatial axes of images.
  Written pad(Written x, Dims before, Dims after, double value) const {
    while (before.size() < after.size()) before.push_back(0);
    while (after.size() < before.size()) after.push_back(0);
    if (before == after && before == Dims::filled(before.size(), 0)) return x;
    if (before.size() == 4 && before[0] + after[0] + before[1] + after[1] == 0 && is_floating(x.dtype)) {
      const Dims widths{0, 0, 0, 0, before[2], after[2], before[3], after[3]};
      return op("Pad", {x},
                {{"mode", "constant"}, {"pad_width", text(widths)}, {"constant_value", spell(value)}});
    }
    for (int axis = 0; axis < before.size(); ++axis) x = pad_axis(x, axis, before[axis], after[axis], value);
    return x;
  }

  Written pad_axis(Written x, Index axis, Index before, Index after, double value) const {
    if (before + after == 0) return x;
    const Written layer = with_scalar("_plus_scalar", op("zeros_like", {part(x, axis, 0, 1)}), value);
    const auto margin = [&](Index width) {
      return op("repeat", {layer}, {{"axis", spell(axis)}, {"repeats", spell(width)}});
    };
    std::vector<Written> parts{x};
    if (before > 0) parts.insert(parts.begin(), margin(before));
    if (after > 0) parts.push_back(margin(after));
    return concat(parts, axis);
  }

  /// `x` broadcast with the shapes of some others.
  Written spread(Written x, const std::vector<Written>& others) const {
    for (const Written& other : others)
      x = op("broadcast_sub", {x, cast(op("zeros_like", {other}), x.dtype)});
    return x;
  }

  /// MXNet's `where` does not broadcast.
  Written where(Written condition, Written a, Written b) const {
    return op("where", {spread(condition, {a, b}), spread(a, {condition, b}), spread(b, {condition, a})}, {},
              a.dtype);
  }
};

using Exporters = std::map<std::string_view, Written (*)(const SymbolBuilder& w)>;

}  // namespace detail::inline WEFT_ISA::to_mxnet
}  // namespace weft
#endif

// Ops that rearrange and pick elements.
namespace weft::detail::inline WEFT_ISA::to_mxnet {

/// A first extent that stays is written as 0, so that the symbol takes other batch sizes too.
Written write_reshape(const auto& w, Shape to) {
  const auto& from = w.operand(0).shape;
  if (std::ranges::count(to, 0) > 0) w.refuse("has no elements, which MXNet cannot express");
  if (from && !from->empty() && !to.empty() && to[0] > 0 && to[0] == (*from)[0]) to[0] = 0;
  return w.reshape(w[0], to);
}

/// Counting from the end needs no rank, and neither does counting from the start.
Written write_expansion(const auto& w) {
  Dims added = w.template attributes<Axes>().axis;
  if (w.is_scalar()) return w.reshape(w[0], Dims::filled(added.size(), 1));
  if (!is_known(added) && std::ranges::any_of(added, [](Index axis) { return axis >= 0; })) {
    for (Index& axis : added) axis = resolve_axis(w.node.op, axis, w.shape().size() + added.size());
  }
  std::ranges::sort(added, {}, [](Index axis) { return std::abs(axis); });
  Written x = w[0];
  for (const Index axis : added) x = w.expand(x, axis);
  return x;
}

Written write_slice(const auto& w) {
  const auto by = w.template attributes<Slicing>();
  if (by.step.empty()) return w[0];
  if (w.node.shape && element_count(*w.node.shape) == 0)
    w.refuse("has no elements, which MXNet cannot express");
  std::string begin;
  std::string end;
  Dims steps = by.step;
  Dims dropped;
  for (int axis = 0; axis < by.step.size(); ++axis) {
    const Index extent = w.operand(0).shape ? w.shape()[axis] : dynamic;
    const auto bound = [&](Index given) {
      const bool is_beyond = extent != dynamic && (given >= extent || given < -extent);
      return is_beyond || std::abs(given) >= Index{1} << 31 ? "None," : spell(given) + ',';
    };
    const bool is_index = by.step[axis] == 0;
    begin += bound(by.begin[axis]);
    end += !is_index ? bound(by.end[axis]) : by.begin[axis] == -1 ? "None," : bound(by.begin[axis] + 1);
    if (!is_index) continue;
    steps[axis] = 1;
    dropped.push_back(axis);
  }
  return w.squeeze(
      w.op("slice", {w[0]}, {{"begin", '(' + begin + ')'}, {"end", '(' + end + ')'}, {"step", text(steps)}}),
      dropped);
}

Written write_split(const auto& w) {
  const auto by = w.template attributes<Splitting>();
  int part = 0;
  while (part < by.parts && w.node.attributes.at("part") != text(part)) ++part;
  if (by.sizes.empty()) {
    Written parts =
        w.op("SliceChannel", {w[0]}, {{"axis", spell(by.axis[0])}, {"num_outputs", spell(by.parts)}});
    parts.edge.output = part;
    return parts;
  }
  if (by.sizes[part] == 0) w.refuse("has no elements, which MXNet cannot express");
  Index first = 0;
  for (int earlier = 0; earlier < part; ++earlier) first += by.sizes[earlier];
  return w.part(w[0], by.axis[0], first, first + by.sizes[part]);
}

/// A vector that broadcasts along one axis of the second operand.
Written write_along(const auto& w, Index axis) {
  Dims shape = Dims::filled(static_cast<int>(axis < 0 ? -axis : w.shape(1).size() - axis), 1);
  shape[0] = -1;
  return shape.size() == 1 ? w[0] : w.reshape(w[0], shape);
}

template <class W>
void add_shaping_exporters(Exporters& table) {
  table["Reshape"] = [](const W& w) {
    return write_reshape(w, w.template attributes<Reshape::Attributes>().shape);
  };
  table["ReshapeLike"] = [](const W& w) { return w.op("reshape_like", {w[0], w.cast(w[1], w[0].dtype)}); };
  table["Flatten"] = [](const W& w) { return w.op("Flatten", {w[0]}); };
  table["ExpandDims"] = [](const W& w) { return write_expansion(w); };
  table["Squeeze"] = [](const W& w) { return w.squeeze(w[0], w.template attributes<Axes>().axis); };
  table["Transpose"] = [](const W& w) {
    Dims order = w.template attributes<Permutation>().axes;
    for (Index& axis : order) axis = resolve_axis(w.node.op, axis, order.size());
    return w.transpose(w[0], order);
  };
  table["AlongAxis"] = [](const W& w) { return write_along(w, w.template attributes<Axes>().axis[0]); };
  table["AlongChannels"] = [](const W& w) {
    return write_along(w, w.template attributes<ConvolutionOptions>().layout == Layout::nchw ? 1 : -1);
  };
  table["Stretch"] = [](const W& w) {
    const Shape to = w.node.shape->empty() ? Shape{1} : *w.node.shape;
    return w.op("tile", {w[0]}, {{"reps", text(to)}});
  };
  table["Tile"] = [](const W& w) {
    return w.op("tile", {w[0]}, {{"reps", text(w.template attributes<Repeats>().reps)}});
  };
  table["Concat"] = [](const W& w) { return w.concat(w.inputs(), w.template attributes<Axes>().axis[0]); };
  table["Pad"] = [](const W& w) {
    const auto padding = w.template attributes<PadOptions>();
    return w.pad(w[0], padding.before, padding.after, padding.value);
  };
}

Written write_top(const auto& w, const char* wanted, DType dtype) {
  const auto top = w.template attributes<Selection>();
  if (top.k == 0) w.refuse("has no elements, which MXNet cannot express");
  return w.op("topk", {w[0]},
              {{"axis", spell(top.axis[0])}, {"k", spell(top.k)}, {"ret_typ", wanted}, {"dtype", "int32"}},
              dtype);
}

template <class W>
void add_picking_exporters(Exporters& table) {
  table["Slice"] = [](const W& w) { return write_slice(w); };
  table["Split"] = [](const W& w) { return write_split(w); };
  table["Gather"] = [](const W& w) {
    const Index axis = w.template attributes<Axes>().axis[0];
    const Written taken = w.op("take", w.inputs(), {{"axis", spell(axis)}});
    return w.is_scalar(1) ? w.squeeze(taken, {axis}) : taken;
  };
  table["PickLabel"] = [](const W& w) { return w.op("pick", w.inputs(), {{"axis", "-1"}}); };
  table["TopIndices"] = [](const W& w) { return write_top(w, "indices", DType::int32); };
  table["TakeAlong"] = [](const W& w) {
    const NodeRecord& indices = w.operand(1);
    if (indices.op != "TopIndices" || indices.inputs[0] != w.node.inputs[0])
      w.refuse("has no counterpart in MXNet");
    return write_top(w, "value", w[0].dtype);
  };
  table["OneHot"] = [](const W& w) {
    const auto options = w.template attributes<OneHotOptions>();
    const DType dtype = held_type(w.node.dtype);
    const Written marks = w.op("one_hot", {w[0]},
                               {{"depth", spell(options.depth)},
                                {"on_value", spell(options.on_value)},
                                {"off_value", spell(options.off_value)},
                                {"dtype", text(dtype)}},
                               dtype);
    if (w.is_scalar()) return w.reshape(marks, {-1});
    if (options.axis == -1) return marks;
    Dims order;
    while (order.size() < w.shape().size()) order.push_back(order.size());
    order.insert(resolve_axis(w.node.op, options.axis, order.size() + 1), order.size());
    return w.transpose(marks, order);
  };
}

}  // namespace weft::detail::inline WEFT_ISA::to_mxnet
#endif

// ---- weft/interchange/mxnet/export/composites.hpp
#ifndef WEFT_INTERCHANGE_MXNET_EXPORT_COMPOSITES_HPP
#define WEFT_INTERCHANGE_MXNET_EXPORT_COMPOSITES_HPP

#include <optional>

// Composites that MXNet has as one op, recognised at their last node. Any other is written op by op.
namespace weft::detail::inline WEFT_ISA::to_mxnet {

/// An operand of a node of this op, or -1 if the node is another op or is -1 itself.
inline int operand_of(const GraphBuilder& graph, int node, std::string_view op, std::size_t input = 0) {
  return node >= 0 && graph[node].op == op && !graph[node].deferred ? graph[node].inputs[input] : -1;
}

/// Of `sum` or `max` with `keepdims`.
inline std::optional<Index> kept_axis(const SymbolBuilder& w, int reduction) {
  const Dims along = w.attributes<Axes>(w.graph[reduction]).axis;
  return along.size() == 1 && w.graph.op(reduction).keeps_axes ? std::optional(along[0]) : std::nullopt;
}

inline std::optional<Written> as_softmax(const SymbolBuilder& w, int node) {
  const GraphBuilder& graph = w.graph;
  const int weights = operand_of(graph, node, "Div");
  const int total = operand_of(graph, node, "Div", 1);
  const int shifted = operand_of(graph, weights, "Exp");
  const int x = operand_of(graph, shifted, "Sub");
  const int peak = operand_of(graph, shifted, "Sub", 1);
  if (x < 0 || operand_of(graph, peak, "Max") != x || operand_of(graph, total, "Sum") != weights)
    return std::nullopt;
  const auto axis = kept_axis(w, total);
  if (!axis || axis != kept_axis(w, peak)) return std::nullopt;
  return w.op("softmax", {w.written[x]}, {{"axis", spell(*axis)}});
}

/// MXNet keeps the statistics as auxiliary states, so they must be stored arrays that nothing else reads.
inline std::optional<Written> as_batch_norm(const SymbolBuilder& w, int node, const List<int>& readers) {
  const GraphBuilder& graph = w.graph;
  const int product = operand_of(graph, node, "Add");
  const int centred = operand_of(graph, product, "Mul");
  const int x = operand_of(graph, centred, "Sub");
  const int spread[]{operand_of(graph, product, "Mul", 1), operand_of(graph, node, "Add", 1),
                     operand_of(graph, centred, "Sub", 1)};
  for (const int along : spread) {
    if (x < 0 || operand_of(graph, along, "AlongAxis", 1) != x ||
        w.attributes<Axes>(graph[along]).axis != w.attributes<Axes>(graph[spread[0]]).axis)
      return std::nullopt;
  }
  const int scale = graph[spread[0]].inputs[0];
  const int widened = operand_of(graph, operand_of(graph, scale, "Mul", 1), "Rsqrt");
  const int statistics[]{graph[spread[2]].inputs[0], operand_of(graph, widened, "Add")};
  for (const int each : statistics) {
    if (each < 0 || !graph[each].value || readers[each] != 1 || graph[each].shape != graph[scale].shape)
      return std::nullopt;
  }
  const auto epsilon = SymbolBuilder::number_in(graph[graph[widened].inputs[1]]);
  const int gamma = graph[scale].inputs[0];
  if (!epsilon || graph[gamma].shape != graph[scale].shape || w.node.dtype != DType::float32)
    return std::nullopt;
  std::vector<Written> in;
  for (const int each : {x, gamma, graph[spread[1]].inputs[0], statistics[0], statistics[1]})
    in.push_back(w.written[each]);
  in[3].edge.version = in[4].edge.version = 1;
  return w.op("BatchNorm", in,
              {{"axis", spell(w.attributes<Axes>(graph[spread[0]]).axis[0])},
               {"eps", spell(*epsilon)},
               {"fix_gamma", "False"},
               {"use_global_stats", "True"}});
}

}  // namespace weft::detail::inline WEFT_ISA::to_mxnet
#endif

// ---- weft/interchange/mxnet/export/layers.hpp
#ifndef WEFT_INTERCHANGE_MXNET_EXPORT_LAYERS_HPP
#define WEFT_INTERCHANGE_MXNET_EXPORT_LAYERS_HPP

#include <string>
#include <utility>
#include <vector>

// Products, convolutions and pooling. On a CPU, MXNet wants the channels first and equal padding on both
// sides.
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
  void find_padding(const SymbolBuilder& w, const auto& options, const std::optional<Shape>& data) {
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

  Written channels_first(const SymbolBuilder& w, Written x) const {
    return layout == Layout::nchw ? x : w.transpose(x, kernel.size() == 1 ? Dims{0, 2, 1} : Dims{0, 3, 1, 2});
  }

  Written in_own_layout(const SymbolBuilder& w, Written x) const {
    return layout == Layout::nchw ? x : w.transpose(x, kernel.size() == 1 ? Dims{0, 2, 1} : Dims{0, 2, 3, 1});
  }

  static Written padded(const SymbolBuilder& w, Written x, Dims first, Dims last, double value) {
    for (Dims* side : {&first, &last, &first, &last}) side->insert(0, 0);
    return w.pad(x, first, last, value);
  }
};

inline Dims or_ones(const Dims& given, int count) { return given.empty() ? Dims::filled(count, 1) : given; }

inline Windows convolution_windows(const SymbolBuilder& w, const ConvolutionOptions& options) {
  Dims kernel = options.kernel;
  if (kernel.empty()) {
    kernel = w.known_shape(1);
    kernel.erase(options.layout == Layout::nchw ? 1 : kernel.size() - 1);
    kernel.erase(0);
  }
  return {options.layout, kernel, or_ones(options.stride, kernel.size()),
          or_ones(options.dilate, kernel.size())};
}

inline SymbolBuilder::Attrs convolution_attrs(const ConvolutionOptions& options, const Windows& windows,
                                              Index filters, bool has_bias) {
  return {{"kernel", text(windows.kernel)},        {"stride", text(windows.stride)},
          {"dilate", text(windows.dilate)},        {"num_filter", spell(filters)},
          {"num_group", spell(options.num_group)}, {"no_bias", spell(!has_bias)}};
}

Written write_convolution(const auto& w) {
  const auto options = w.template attributes<ConvolutionOptions>();
  Windows windows = convolution_windows(w, options);
  windows.find_padding(w, options, w.operand(0).shape);
  std::vector<Written> in = w.inputs();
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
inline Written dilated(const SymbolBuilder& w, Written weight, Windows& windows) {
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
Written write_deconvolution(const auto& w) {
  const auto options = w.template attributes<ConvolutionOptions>();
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
  std::vector<Written> in = w.inputs();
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

Written write_global_pooling(const auto& w, Layout layout, bool takes_maximum) {
  if (layout == Layout::nchw)
    return w.op("Pooling", {w[0]}, {{"global_pool", "True"}, {"pool_type", takes_maximum ? "max" : "avg"}});
  const Dims spatial = w.shape().size() == 3 ? Dims{1} : Dims{1, 2};
  return w.op(takes_maximum ? "max" : "mean", {w[0]}, {{"axis", text(spatial)}, {"keepdims", "True"}});
}

/// Where MXNet's padding will not do, the images are padded first, and an average divides by that of a mask.
Written write_pooling(const auto& w) {
  const auto options = w.template attributes<PoolingAttributes>();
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
  SymbolBuilder::Attrs attrs{{"kernel", text(windows.kernel)},
                             {"stride", text(windows.stride)},
                             {"pool_type", takes_maximum ? "max" : "avg"}};
  const Written x = windows.channels_first(w, w[0]);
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
Written write_matmul(const auto& w) {
  const auto options = w.template attributes<MatmulOptions>();
  const auto swapped = [&](std::size_t input, bool swaps) {
    if (!swaps || w.shape(input).size() == 1) return w[input];
    const int last = w.shape(input).size() - 1;
    return w.op("SwapAxis", {w[input]}, {{"dim1", spell(last - 1)}, {"dim2", spell(last)}});
  };
  Written a = swapped(0, options.transpose_a);
  Written b = swapped(1, options.transpose_b);
  if (w.shape(1).size() <= 2) return w.op("dot", {a, b});
  const bool is_row = w.shape(0).size() == 1;
  if (is_row) a = w.expand(a, 0);
  const auto corner = [&](Written x) { return w.part(w.part(x, -1, 0, 1), -2, 0, 1); };
  const Written product = w.op("_linalg_gemm2", {w.spread(a, {corner(b)}), w.spread(b, {corner(a)})});
  return is_row ? w.squeeze(product, {-2}) : product;
}

template <class W>
void add_layer_exporters(Exporters& table) {
  table["Convolution"] = [](const W& w) { return write_convolution(w); };
  table["Deconvolution"] = [](const W& w) { return write_deconvolution(w); };
  table["Pooling"] = [](const W& w) { return write_pooling(w); };
  table["MatMul"] = [](const W& w) { return write_matmul(w); };
  table["FullyConnected"] = [](const W& w) {
    const auto options = w.template attributes<FullyConnectedOptions>();
    const Index hidden = options.num_hidden > 0 ? options.num_hidden : w.shape(1)[0];
    if (hidden == dynamic) w.refuse("needs num_hidden to be known");
    return w.op("FullyConnected", w.inputs(),
                {{"num_hidden", spell(hidden)},
                 {"flatten", spell(options.flatten)},
                 {"no_bias", spell(w.node.inputs.size() < 3)}});
  };
}

}  // namespace weft::detail::inline WEFT_ISA::to_mxnet
#endif

// ---- weft/interchange/mxnet/export/math.hpp
#ifndef WEFT_INTERCHANGE_MXNET_EXPORT_MATH_HPP
#define WEFT_INTERCHANGE_MXNET_EXPORT_MATH_HPP

#include <algorithm>
#include <numbers>
#include <string>

// ---- weft/interchange/round_narrow.hpp
#ifndef WEFT_INTERCHANGE_ROUND_NARROW_HPP
#define WEFT_INTERCHANGE_ROUND_NARROW_HPP

#include <algorithm>
#include <cmath>
#include <span>

namespace weft::detail::inline WEFT_ISA::importing {

/// Rounds to the nearest float16 or bfloat16, and keeps the type.
struct RoundNarrow : ArrayOp {
  static constexpr std::string_view name = "RoundNarrow";
  static constexpr Types types = Types::floats;
  static constexpr int shape_like = 0;

  struct Attributes {
    bool is_bfloat16{};
    static constexpr void fields(auto& self, auto&& field) { field("bfloat16", self.is_bfloat16); }
  };

  static Shape shape(const Attributes& /*to*/, Shapes in) { return in[0]; }

  static constexpr auto gradient(auto g, auto /*y*/, auto /*x*/) { return g; }
};

template <class V>
V rounded_to_16_bits(V x, bool is_bfloat16) {
  return apply_with<RoundNarrow>(Given<RoundNarrow::Attributes>{{is_bfloat16}}, x);
}

}  // namespace weft::detail::inline WEFT_ISA::importing

namespace weft::detail::inline WEFT_ISA {

template <>
struct ArrayKernel<importing::RoundNarrow> {
  template <class T>
  static void run(const importing::RoundNarrow::Attributes& to, Operands in, const Strided& result) {
    const int digits = to.is_bfloat16 ? 8 : 11;
    const int top_exponent = to.is_bfloat16 ? 127 : 15;
    copy_array(result, in[0]);
    for (T& x : std::span(result.as<T>(), static_cast<std::size_t>(element_count(result.shape)))) {
      if (!is_finite(x)) continue;
      const int unit = (std::max)(std::ilogb(x), 1 - top_exponent) + 1 - digits;
      x = std::ldexp(std::nearbyint(std::ldexp(x, -unit)), unit);
      if (std::ilogb(x) > top_exponent) x = std::copysign(T{infinity}, x);
    }
  }
};

}  // namespace weft::detail::inline WEFT_ISA
#endif

// Elementwise ops and reductions. `W` is SymbolBuilder: a parameter so that only a program that exports
// compiles these.
namespace weft::detail::inline WEFT_ISA::to_mxnet {

inline const Counterpart& counterpart_of(const NodeRecord& node) {
  return *std::ranges::find(mxnet_counterparts, node.op, &Counterpart::op);
}

/// The ops that take a number on the right, and on the left.
struct ScalarForms {
  std::string_view op;
  const char* right;
  const char* left;
};

inline constexpr ScalarForms scalar_forms[]{{"Add", "_plus_scalar", "_plus_scalar"},
                                            {"Sub", "_minus_scalar", "_rminus_scalar"},
                                            {"Mul", "_mul_scalar", "_mul_scalar"},
                                            {"Div", "_div_scalar", "_rdiv_scalar"},
                                            {"Pow", "_power_scalar", "_rpower_scalar"},
                                            {"Minimum", "_minimum_scalar", "_minimum_scalar"},
                                            {"Maximum", "_maximum_scalar", "_maximum_scalar"}};

Written write_counterpart(const auto& w) {
  for (const ScalarForms& forms : scalar_forms) {
    if (forms.op != w.node.op) continue;
    if (const auto number = w.number_in(w.operand(1))) return w.with_scalar(forms.right, w[0], *number);
    if (const auto number = w.number_in(w.operand(0))) return w.with_scalar(forms.left, w[1], *number);
  }
  const Counterpart& counterpart = counterpart_of(w.node);
  if (counterpart.act_type.empty()) return w.op(std::string(counterpart.mxnet_op), w.inputs());
  if (!is_floating(w.node.dtype)) return w.op("relu", {w[0]});
  return w.op("Activation", {w[0]}, {{"act_type", std::string(counterpart.act_type)}});
}

template <class W>
void add_elementwise_exporters(Exporters& table) {
  for (std::string_view ops =
           "Add Sub Mul Div Pow Minimum Maximum Equal NotEqual Less LessEqual Greater GreaterEqual "
           "LogicalAnd LogicalOr LogicalXor LogicalNot Neg Square Abs Sign Floor Ceil Sqrt Rsqrt Exp Expm1 "
           "Log Log1p Sin Cos Erf Atan2 Relu Sigmoid Tanh Softplus StopGradient";
       !ops.empty();)
    table[take_until(ops, " ")] = [](const W& w) { return write_counterpart(w); };
  for (const char* op : {"Identity", "PreventGradient", "PlaceholderWithDefault"})
    table[op] = [](const W& w) { return w[0]; };
  table["Cast"] = [](const W& w) {
    return w.node.dtype == DType::boolean ? w.with_scalar("_not_equal_scalar", w[0], 0) : w[0];
  };
  // MXNet's remainder by zero is 0, which the division makes a NaN.
  table["FloorMod"] = [](const W& w) {
    return w.op("broadcast_div",
                {w.op("broadcast_mod", w.inputs()), w.with_scalar("_not_equal_scalar", w[1], 0)});
  };
  table["RoundNarrow"] = [](const W& w) {
    const bool is_bfloat16 = w.template attributes<importing::RoundNarrow::Attributes>().is_bfloat16;
    return w.cast(w[0], is_bfloat16 ? DType::bfloat16 : DType::float16);
  };
  table["IsNan"] = [](const W& w) { return w.op("_not_equal", {w[0], w[0]}); };
  table["Where"] = [](const W& w) { return w.where(w[0], w[1], w[2]); };
  table["BroadcastLike"] = [](const W& w) { return w.spread(w[0], {w[1]}); };
  table["DivNoNan"] = [](const W& w) {
    const Written divisor = w.op("elemwise_add", {w[1], w.with_scalar("_equal_scalar", w[1], 0)});
    return w.where(w[1], w.op("broadcast_div", {w[0], divisor}), w.op("zeros_like", {w[1]}));
  };
  table["Clip"] = [](const W& w) {
    const auto low = w.number_in(w.operand(1));
    const auto high = w.number_in(w.operand(2));
    if (low && high && *low <= *high && w.node.dtype == DType::float32)
      return w.op("clip", {w[0]}, {{"a_min", spell(*low)}, {"a_max", spell(*high)}});
    return w.op("broadcast_minimum", {w.op("broadcast_maximum", {w[0], w[1]}), w[2]});
  };
  // MXNet's `rint` rounds halves down.
  table["Round"] = [](const W& w) {
    if (!is_floating(w.node.dtype)) return w[0];
    const Written down = w.op("rint", {w[0]});
    const Written is_half = w.with_scalar("_equal_scalar", w.op("elemwise_sub", {w[0], down}), 0.5);
    return w.op("where",
                {is_half, w.op("elemwise_add", {down, w.with_scalar("_mod_scalar", down, 2)}), down});
  };
  // MXNet has no erfc.
  table["Erfc"] = [](const W& w) { return w.with_scalar("_rminus_scalar", w.op("erf", {w[0]}), 1); };
  table["Gelu"] = [](const W& w) {
    const Written erf = w.op("erf", {w.times(w[0], std::numbers::sqrt2 / 2)});
    return w.op("elemwise_mul", {w.times(w[0], 0.5), w.with_scalar("_plus_scalar", erf, 1)});
  };
  table["TanhSlope"] = [](const W& w) {
    const Written rising = w.times(w.op("sigmoid", {w.times(w[0], 2)}), 4);
    return w.op("elemwise_mul", {rising, w.op("sigmoid", {w.times(w[0], -2)})});
  };
  table["BinaryCrossEntropyWithLogits"] = [](const W& w) {
    const auto softplus = [&](Written x) { return w.op("Activation", {x}, {{"act_type", "softrelu"}}); };
    return w.op("broadcast_add",
                {w.op("broadcast_mul", {w.with_scalar("_rminus_scalar", w[1], 1), softplus(w[0])}),
                 w.op("broadcast_mul", {w[1], softplus(w.op("negative", {w[0]}))})});
  };
  table["BinaryCrossEntropy"] = [](const W& w) {
    const Written log_yes = w.with_scalar("_maximum_scalar", w.op("log", {w[0]}), -100);
    const Written log_no = w.with_scalar("_maximum_scalar", w.op("log1p", {w.op("negative", {w[0]})}), -100);
    return w.op("broadcast_sub", {w.op("broadcast_mul", {w.with_scalar("_minus_scalar", w[1], 1), log_no}),
                                  w.op("broadcast_mul", {w[1], log_yes})});
  };
}

Written write_reduction(const auto& w, const std::string& kind, Written x) {
  const auto along = w.template attributes<Axes>();
  if (!along.all && along.axis.empty()) return x;
  return w.op(kind, {x}, {{"axis", text(along.axis)}, {"keepdims", spell(w.node.info->keeps_axes)}});
}

/// MXNet counts in the data's type, and along one axis or all.
Written write_search(const auto& w) {
  const auto along = w.template attributes<Axes>();
  if (!along.all && along.axis.size() != 1)
    w.refuse("has no counterpart in MXNet over the axes ", along.axis);
  const std::string kind(counterpart_of(w.node).mxnet_op);
  const Written x = is_floating(w[0].dtype) ? w[0] : w.cast(w[0], DType::float64);
  if (!along.all)
    return w.op(kind, {x}, {{"axis", spell(along.axis[0])}, {"keepdims", spell(w.node.info->keeps_axes)}});
  const Written found = w.op(kind, {w.reshape(x, {-1})}, {{"axis", "0"}});
  return w.node.info->keeps_axes ? w.reshape(found, Dims::filled(w.shape().size(), 1)) : found;
}

template <class W>
void add_reduction_exporters(Exporters& table) {
  for (const char* op : {"Sum", "Mean", "Prod", "Max", "Min"})
    table[op] = [](const W& w) {
      return write_reduction(w, std::string(counterpart_of(w.node).mxnet_op), w[0]);
    };
  table["ProdGradient"] = [](const W& w) {
    const auto along = w.template attributes<Axes>();
    if (!along.all && along.axis.empty()) return w.op("ones_like", {w[0]});
    const auto over_axes = [&](const char* kind, Written x) {
      return w.op(kind, {x}, {{"axis", text(along.axis)}, {"keepdims", "True"}});
    };
    const Written is_zero = w.with_scalar("_equal_scalar", w[0], 0);
    const Written nonzero = w.op("elemwise_add", {w[0], is_zero});
    return w.op("elemwise_mul", {w.op("broadcast_equal", {over_axes("sum", is_zero), is_zero}),
                                 w.op("broadcast_div", {over_axes("prod", nonzero), nonzero})});
  };
  table["All"] = [](const W& w) { return write_reduction(w, "min", w[0]); };
  table["Any"] = [](const W& w) { return write_reduction(w, "max", w[0]); };
  table["ArgMax"] = table["ArgMin"] = [](const W& w) { return write_search(w); };
  table["Count"] = [](const W& w) {
    const auto along = w.template attributes<Axes>();
    const Written ones = w.op("ones_like", {w.cast(w[0], DType::float64)});
    return w.op(
        "max", {!along.all && along.axis.empty() ? ones : w.op("sum", {ones}, {{"axis", text(along.axis)}})});
  };
  table["SumLike"] = [](const W& w) {
    const Shape shapes[]{w.shape(0), w.known_shape(1)};
    const AxisSet summed = SumLike::reduced_axes({}, shapes);
    Dims along;
    for (int axis = 0; axis < shapes[0].size(); ++axis) {
      if (summed.has(axis)) along.push_back(axis);
    }
    return along.empty() ? w[0] : w.reshape(w.op("sum", {w[0]}, {{"axis", text(along)}}), shapes[1]);
  };
  table["Cumsum"] = table["CumsumGradient"] = [](const W& w) {
    const auto scan = w.template attributes<Scanning>();
    const int axis = resolve_axis(w.node.op, scan.axis[0], w.shape().size());
    const auto turned = [&](Written x) {
      return scan.reverse == (w.node.op == "Cumsum") ? w.op("reverse", {x}, {{"axis", spell(axis)}}) : x;
    };
    const Written totals = w.op("_np_cumsum", {turned(w[0])}, {{"axis", spell(axis)}});
    return turned(scan.exclusive ? w.part(w.pad_axis(totals, axis, 1, 0, 0), axis, 0, -1) : totals);
  };
}

}  // namespace weft::detail::inline WEFT_ISA::to_mxnet
#endif

// ---- weft/interchange/mxnet/import/imported_op.hpp
#ifndef WEFT_INTERCHANGE_MXNET_IMPORT_IMPORTED_OP_HPP
#define WEFT_INTERCHANGE_MXNET_IMPORT_IMPORTED_OP_HPP

#include <map>
#include <optional>
#include <string>
#include <vector>

// ---- weft/interchange/mxnet/import/call.hpp
#ifndef WEFT_INTERCHANGE_MXNET_IMPORT_CALL_HPP
#define WEFT_INTERCHANGE_MXNET_IMPORT_CALL_HPP

#include <optional>
#include <string>
#include <utility>
#include <vector>

// ---- weft/interchange/importing.hpp
#ifndef WEFT_INTERCHANGE_IMPORTING_HPP
#define WEFT_INTERCHANGE_IMPORTING_HPP

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

// What the importers of all frameworks share.
namespace weft::detail::inline WEFT_ISA::importing {

/// An op may have this many.
inline constexpr int most_results = 1 << 16;

/// What goes before each name of an import.
inline std::string name_prefix(GraphBuilder& graph, const std::string& scope) {
  return graph.names.scoped(scope.empty() ? "" : scope + '/');
}

/// `name`, which no node of the graph may have yet.
inline std::string unused_name(const GraphBuilder& graph, std::string name) {
  if (graph.names.find(name) >= 0)
    fail<ValueError>("the graph already has a node named ", excerpt(name), ": import under another scope");
  return name;
}

/// Keeps every node that `build` adds, or none if it throws. A ValueError then starts with `function`.
void add_all_or_none(auto& graph, std::string_view function, const auto& build) {
  try {
    graph.add_batch([&] {
      const int first = graph.size();
      build();
      std::vector<int> added(static_cast<std::size_t>(graph.size() - first));
      std::iota(added.begin(), added.end(), first);
      return added;
    });
  } catch (const ValueError& error) {
    fail<ValueError>(function, ": ", error.what());
  }
}

/// By op. A `Call` is one use of the op, as its converter sees it.
template <class Call>
using ConverterTable = std::map<std::string, Values (*)(const Call&), std::less<>>;

template <Name Ops>
consteval bool is_any_selected() {
  Name words = Ops;
  std::ranges::replace(words.letters, ' ', '\0');
  for (std::size_t start = 0; start < Ops.view().size(); ++start) {
    if ((start == 0 || words.letters[start - 1] == '\0') && is_selected_op(words.letters + start))
      return true;
  }
  return false;
}

template <class Call>
void add_converter(ConverterTable<Call>& table, std::string_view ops, Values (*converter)(const Call&)) {
  while (!ops.empty()) table.emplace(take_until(ops, " "), converter);
}

/// Enters a generic lambda, which returns one Value or several, for ops whose names are parted by spaces. It
/// is compiled only if one of them is selected.
template <Name Ops, class Call, class Convert>
void add(ConverterTable<Call>& table, Convert /*convert*/) {
  if constexpr (is_any_selected<Ops>())
    add_converter(table, Ops.view(), +[](const Call& op) { return Values{Convert{}(op)}; });
}

template <class V>
V as_type(V x, DType dtype) {
  return {x.builder(), node_as(x.builder(), x, dtype)};
}

template <class V>
V sliced(V x, const Slicing& by) {
  return apply_with<Slice>(Given<Slicing>{by}, x);
}

/// A range or an index on one axis.
template <class V>
V sliced_along(V x, int axis, const auto& part) {
  Slicing by;
  while (by.step.size() < axis) by.add(weft::range());
  by.add(part);
  return sliced(x, by);
}

}  // namespace weft::detail::inline WEFT_ISA::importing
#endif

// ---- weft/interchange/mxnet/import/attributes.hpp
#ifndef WEFT_INTERCHANGE_MXNET_IMPORT_ATTRIBUTES_HPP
#define WEFT_INTERCHANGE_MXNET_IMPORT_ATTRIBUTES_HPP

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// ---- weft/interchange/read_attributes.hpp
#ifndef WEFT_INTERCHANGE_READ_ATTRIBUTES_HPP
#define WEFT_INTERCHANGE_READ_ATTRIBUTES_HPP

#include <algorithm>
#include <string_view>
#include <vector>

namespace weft::detail {

/// The attributes of one node that its converter has looked at. Any other would be ignored, and might change
/// what the op means, so it is an error unless the importer knows that it cannot change a result.
class ReadAttributes {
 public:
  /// The attribute's value, or null if the node lacks it.
  template <class Map>
  const typename Map::mapped_type* find(const Map& attributes, const typename Map::key_type& key) const {
    const auto found = attributes.find(key);
    if (found == attributes.end()) return nullptr;
    note(found->first);
    return &found->second;
  }

  /// For attributes that the framework does not use either, given the node's others. Spaces part the keys.
  void pass_over(const char* keys) const {
    for (std::string_view rest = keys; !rest.empty();) note(take_until(rest, " "));
  }

  void expect_all_read(const auto& attributes, const auto& is_inert) const {
    for (const auto& [key, value] : attributes) {
      if (!was_read(key) && !is_inert(key, value))
        fail<ValueError>("weft does not support the attribute ", excerpt(key));
    }
  }

 private:
  bool was_read(std::string_view key) const { return std::ranges::find(keys_, key) != keys_.end(); }

  void note(std::string_view key) const {
    if (!was_read(key)) keys_.push_back(key);
  }

  mutable std::vector<std::string_view> keys_;
};

}  // namespace weft::detail
#endif

namespace weft::detail::mxnet {

/// Whether an attribute cannot change a result of inference, and so need not be read.
inline bool is_inert(const std::string& key, const std::string& value) {
  constexpr std::string_view read_by_importer = "num_args dtype out_dtype";
  constexpr std::string_view for_speed =
      "ctx cudnn_off cudnn_tune workspace forward_stype sparse_grad min_calib_range max_calib_range";
  constexpr std::string_view for_training =
      "grad_scale out_grad normalization valid_thresh ignore_label use_ignore smooth_alpha margin use_linear "
      "regularization_coefficient sparseness_target penalty momentum use_global_stats ndev key";
  const auto ends_key = [&](std::string_view hidden) { return key.ends_with(hidden); };
  return key.starts_with("__") || trimmed(value) == "None" || is_one_of(key, read_by_importer) ||
         is_one_of(key, for_speed) || is_one_of(key, for_training) ||
         std::ranges::any_of(hidden_keys, ends_key);
}

/// Reads a node's attributes, which are text. An absent one and `None` both mean the usual value.
class Attributes {
 public:
  const Symbol::Node& node;
  ReadAttributes attributes;

  explicit Attributes(const Symbol::Node& read) : node(read) {}

  bool has(const std::string& key) const { return spelling(key) != "None"; }

  /// For the few attributes whose usual value is not `None`, and for which `None` means something else.
  bool is_none(const std::string& key) const { return node.attrs.contains(key) && !has(key); }

  bool flag(const std::string& key, bool usual = false) const {
    if (!has(key)) return usual;
    if (!is_one_of(spelling(key), "True true 1 False false 0")) refuse(key, "True or False");
    return is_true(spelling(key));
  }

  double number(const std::string& key) const {
    std::string_view digits = required(key);
    if (digits.starts_with('+')) digits.remove_prefix(1);
    return parsed<double>(digits, key, "a number");
  }

  double number(const std::string& key, double usual) const { return has(key) ? number(key) : usual; }
  Index integer(const std::string& key) const { return to_integer(required(key), key); }
  Index integer(const std::string& key, Index usual) const { return has(key) ? integer(key) : usual; }

  Index positive(const std::string& key, std::optional<Index> usual = {}) const {
    const Index found = usual ? integer(key, *usual) : integer(key);
    if (found < 1) refuse(key, "positive");
    return found;
  }

  /// One of some words, and the first of them if the attribute is absent.
  std::string_view choice(const std::string& key, std::string_view words) const {
    if (!has(key)) return take_until(words, " ");
    if (!is_one_of(spelling(key), words)) refuse(key, "one of: " + std::string(words));
    return spelling(key);
  }

  /// A tuple whose items may be `None`. A bare integer is a tuple of one.
  std::vector<std::optional<Index>> items(const std::string& key) const {
    std::vector<std::optional<Index>> found;
    std::string_view rest = has(key) ? spelling(key) : "";
    if ((rest.starts_with('(') && rest.ends_with(')')) || (rest.starts_with('[') && rest.ends_with(']')))
      rest = rest.substr(1, rest.size() - 2);
    while (!trimmed(rest).empty()) {
      const std::string_view item = trimmed(take_until(rest, ","));
      found.push_back(item == "None" ? std::nullopt : std::optional(to_integer(item, key)));
    }
    return found;
  }

  std::vector<Index> integers(const std::string& key) const {
    std::vector<Index> found;
    for (const auto& item : items(key)) {
      if (!item) refuse(key, "integers");
      found.push_back(*item);
    }
    return found;
  }

  Dims dims(const std::string& key) const { return integers(key); }

  /// A number for each of `count` axes, none below `least`, which is also the usual value.
  Dims per_axis(const std::string& key, int count, Index least) const {
    const Dims found = dims(key);
    if (found.empty()) return Dims::filled(count, least);
    if (found.size() != count || std::ranges::any_of(found, [&](Index each) { return each < least; }))
      refuse(key, text(count, " numbers, none below ", least));
    return found;
  }

  /// float16 and bfloat16 compute as float32.
  DType type(const std::string& key, DType usual) const {
    if (!has(key)) return usual;
    for (std::size_t index = 0; index < dtype_facts.size(); ++index) {
      const auto dtype = static_cast<DType>(index);
      if (name_of(dtype) == spelling(key)) return dtype > DType::boolean ? DType::float32 : dtype;
    }
    refuse(key, "the name of a type");
  }

  [[noreturn]] void refuse(const std::string& key, std::string_view wanted) const {
    fail<ValueError>(key, " is ", excerpt(spelling(key)), ", but must be ", wanted);
  }

 private:
  std::string_view spelling(const std::string& key) const {
    const std::string* value = attributes.find(node.attrs, key);
    return value != nullptr ? trimmed(*value) : "None";
  }

  std::string_view required(const std::string& key) const {
    if (!has(key)) fail<ValueError>("it lacks the attribute ", key);
    return spelling(key);
  }

  template <class T>
  T parsed(std::string_view digits, const std::string& key, std::string_view wanted) const {
    T value{};
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (error != std::errc{} || end != digits.data() + digits.size()) refuse(key, wanted);
    return value;
  }

  /// 32 bits, so that the product of two does not overflow.
  Index to_integer(std::string_view digits, const std::string& key) const {
    if (digits.ends_with('L')) digits.remove_suffix(1);
    return parsed<std::int32_t>(digits, key, "made of 32-bit integers");
  }
};

}  // namespace weft::detail::mxnet
#endif

// Converters take `const auto& op`, which is a Call, so that only a program that imports compiles them.
namespace weft::detail::inline WEFT_ISA::from_mxnet {

using importing::add;
using importing::as_type;
using importing::most_results;
using importing::sliced;
using importing::sliced_along;

/// One use of an MXNet op, as its converter sees it. In a run every extent is known. While a symbol is
/// imported some may be `dynamic`, and an error then only leaves the results' shapes unknown.
class Call : public mxnet::Attributes {
 public:
  GraphBuilder& graph;
  Values inputs;  // one that inference does not read is empty
  bool has_scalars;
  bool is_trial;  // only shapes are wanted

  static void expect(bool holds, const auto&... otherwise) {
    if (!holds) fail<ShapeError>(otherwise...);
  }

  int size() const { return static_cast<int>(inputs.size()); }
  bool is_given(int input) const {
    return input < size() && is_live(inputs[static_cast<std::size_t>(input)]);
  }

  Value operator[](int input) const {
    if (input < 0 || !is_given(input)) fail<ValueError>("it has too few inputs: ", size());
    return inputs[static_cast<std::size_t>(input)];
  }

  static Shape partial_shape(Value value) {
    const auto& shape = value.builder()[value.node()].shape;
    expect(shape.has_value(), "a rank is unknown");
    return *shape;
  }

  static Shape shape_of(Value value) {
    expect(is_known(partial_shape(value)), "an extent is unknown");
    return partial_shape(value);
  }

  Shape shape(int input = 0) const { return shape_of((*this)[input]); }
  int rank(int input = 0) const { return partial_shape((*this)[input]).size(); }

  Index extent(int input, Index axis) const {
    const Index found = partial_shape((*this)[input])[resolve_axis(node.op, axis, rank(input))];
    expect(found != dynamic, "an extent is unknown");
    return found;
  }

  /// The first input, whose rank must lie in a range.
  Value data(int least, int most = max_rank) const {
    expect(rank() >= least && rank() <= most, "the data has shape ", partial_shape((*this)[0]),
           ", but needs ", least, least == most ? "" : text(" to ", most), " axes");
    return (*this)[0];
  }

  /// The axis of the first input that an attribute names.
  int axis_of(const std::string& key, std::optional<Index> usual = {}) const {
    return resolve_axis(node.op, usual ? integer(key, *usual) : integer(key), rank());
  }

  /// An array whose element at each row-major position is `element(position)`.
  Value table(DType dtype, const Shape& shape, const auto& element) const {
    graph.budget->expect_declarable(dtype, shape);
    if (is_trial) return {graph, graph.input(graph.names.next("array"), dtype, shape)};
    graph.budget->take(dtype, shape);
    Tensor tensor(dtype, shape);
    visit_dtype(dtype, [&]<class T>(T) {
      T* elements = tensor.data<T>();
      for (Index at = 0, count = tensor.size(); at < count; ++at)
        elements[at] = convert_scalar<T>(element(at));
    });
    return {graph, graph.frozen_input(graph.names.next("array"), std::move(tensor))};
  }

  Value filled(DType dtype, const Shape& shape, double value) const {
    return table(dtype, shape, [value](Index /*at*/) { return value; });
  }
};

/// The axes from `first` up to `last`.
inline Dims axes_between(int first, int last) {
  Dims list;
  for (int axis = first; axis < last; ++axis) list.push_back(axis);
  return list;
}

template <class V>
V with_axis_moved(V x, int from, int to) {
  Dims order = axes_between(0, Call::partial_shape(x).size());
  order.erase(from);
  order.insert(to, from);
  return from == to ? x : transpose(x, order);
}

using Converters = importing::ConverterTable<Call>;

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
#endif

namespace weft::detail::inline WEFT_ISA::from_mxnet {

/// A node of a symbol as nodes of a Graph, one for each result.
class ImportedOp final : public Deferred {
 public:
  Symbol::Node node;
  std::map<std::size_t, Symbol::Node> unread;  // by input: what stands in for one that is not an operand
  std::vector<DType> result_types;
  Converters::mapped_type converter = nullptr;
  Limits given_limits;
  bool has_scalars = false;  // without NumPy's shapes, a single number has shape (1,)

  std::string_view op() const override { return node.op; }
  const Limits& limits() const override { return given_limits; }
  std::size_t data_count() const override { return node.inputs.size() - unread.size(); }

  void list_unsupported(UnsupportedOps& ops) const override {
    if (converter == nullptr) ops.users.try_emplace(printable(node.op), printable(node.name));
  }

  Values expand(Expansion& expansion, const Values& operands) const override {
    if (!std::ranges::all_of(operands, is_live)) return Values(result_types.size());
    const auto where = [&] { return text("node ", excerpt(node.name), " (", printable(node.op), "): "); };
    try {
      return convert(*expansion.graph, operands, false);
    } catch (const ShapeError& error) {
      fail<ShapeError>(where(), error.what());
    } catch (const TypeError& error) {
      fail<TypeError>(where(), error.what());
    } catch (const ValueError& error) {
      fail<ValueError>(where(), error.what());
    }
  }

  /// What can be told before a run. An error is left for the run, which may never need this node.
  std::vector<std::optional<Shape>> result_shapes(const GraphBuilder& graph, const std::vector<int>& operands,
                                                  std::shared_ptr<Budget> budget) const {
    std::vector<std::optional<Shape>> shapes(result_types.size());
    const auto has_rank = [&](int operand) { return graph[operand].shape.has_value(); };
    if (converter == nullptr || !std::ranges::all_of(operands, has_rank)) return shapes;
    GraphBuilder trial;
    trial.budget = std::move(budget);
    Values inputs;
    for (const int operand : operands)
      inputs.emplace_back(trial,
                          trial.input(trial.names.next("input"), graph.dtype(operand), graph[operand].shape));
    try {
      for (const int operand : operands)
        trial.budget->expect_fits(graph.dtype(operand), *graph[operand].shape);
      for (std::size_t result = 0; const Value value : convert(trial, inputs, true))
        shapes[result++] = trial[value.node()].shape;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    }
    return shapes;
  }

  /// Gives a result the type and the least rank that MXNet would. It is set by the importer, which alone
  /// should compile ops.
  Value (*conform)(Value result, DType dtype, bool has_scalars) = nullptr;

 private:
  Values convert(GraphBuilder& graph, Values inputs, bool is_trial) const {
    if (converter == nullptr) fail<ValueError>("weft does not support the op");
    for (const auto& entry : unread)
      inputs.insert(inputs.begin() + static_cast<std::ptrdiff_t>(entry.first), Value());
    const Call op{mxnet::Attributes(node), graph, std::move(inputs), has_scalars, is_trial};
    Values results = converter(op);
    op.attributes.expect_all_read(node.attrs, mxnet::is_inert);
    results.resize((std::min)(results.size(), result_types.size()));
    for (std::size_t result = 0; result < results.size(); ++result)
      results[result] = conform(results[result], result_types[result], has_scalars);
    return results;
  }
};

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
#endif

namespace weft {
namespace detail::inline WEFT_ISA::to_mxnet {

/// `W` is SymbolBuilder. It is a parameter so that only callers compile this.
template <class W>
class Exporter {
 public:
  ExportedSymbol made;

  Exporter(const GraphBuilder& graph, const std::vector<int>& outputs)
      : graph_(graph), written_(graph.size()), readers_(graph.size(), 0) {
    add_elementwise_exporters<W>(table_);
    add_reduction_exporters<W>(table_);
    add_shaping_exporters<W>(table_);
    add_picking_exporters<W>(table_);
    add_layer_exporters<W>(table_);
    for (const int output : outputs) ++readers_[output];
    for (int node = graph.size() - 1; node >= 0; --node) {
      taken_.insert(graph[node].name);
      for (const int input : graph.operands(node)) readers_[input] += readers_[node] > 0 ? 1 : 0;
    }
    for (int node = 0; node < graph.size(); ++node) {
      if (readers_[node] == 0) continue;
      try {
        written_[node] = write(node, std::ranges::count(outputs, node) > 0);
      } catch (const ValueError& refusal) {
        // It may yet turn out to be inside a composite.
        refusals_[made.symbol.nodes.size()] = refusal.what();
        written_[node] = builder(node).add({"null"}, held_type(graph[node].dtype));
      }
    }
    for (const int output : outputs) made.symbol.heads.push_back(written_[output].edge);
    keep_what_is_read();
  }

 private:
  W builder(int node) { return {graph_, graph_[node], written_, made, taken_}; }

  /// The last of the new nodes takes the name.
  Written write(int node, bool is_output) {
    const W w = builder(node);
    const DType dtype = held_type(w.node.dtype);
    if (!is_one_of(name_of(dtype), "float32 float64 int8 uint8 int32 int64"))
      w.refuse("is ", dtype, ", which MXNet's ops do not take");
    if (const auto* imported = dynamic_cast<const from_mxnet::ImportedOp*>(w.node.deferred.get()))
      return write_imported(w, *imported);
    if (w.node.info->kind == Kind::input || w.node.info->kind == Kind::constant) return write_variable(w);
    const std::size_t first = made.symbol.nodes.size();
    Written result = w.cast(translated(w, node), dtype);
    if (is_output && (result.edge.node < first || result.edge.output > 0)) result = w.op("_copy", {result});
    if (result.edge.node >= first) made.symbol.nodes[result.edge.node].name = w.node.name;
    return result;
  }

  Written translated(const W& w, int node) const {
    if (const auto whole = as_softmax(w, node)) return *whole;
    if (const auto whole = as_batch_norm(w, node, readers_)) return *whole;
    const auto found = table_.find(w.node.op);
    if (found == table_.end() || w.node.deferred) w.refuse("has no counterpart in MXNet");
    return found->second(w);
  }

  Written write_variable(const W& w) {
    const NodeRecord& node = w.node;
    const DType dtype = held_type(node.dtype);
    Symbol::Node variable{"null", node.name, {{"__dtype__", spell(mxnet_type_code(dtype))}}};
    if (node.value && (!node.value->defined() || node.value->size() == 0))
      w.refuse("has no elements to store");
    const std::optional<Shape> shape = node.value ? node.value->shape() : node.shape;
    if (shape && is_known(*shape)) variable.attrs["__shape__"] = mxnet_shape(*shape);
    if (node.value || node.info->kind == Kind::constant) stored_[made.symbol.nodes.size()] = &node;
    return variables_[node.name] = w.add(std::move(variable), dtype);
  }

  /// Several outputs may share a label.
  Written write_unread(const W& w, const Symbol::Node& unread) {
    if (!is_variable(unread)) return w.add(unread, DType::float32);
    if (!variables_.contains(unread.name)) variables_[unread.name] = w.add(unread, DType::float32);
    return variables_[unread.name];
  }

  /// An imported op is written as it was read, once for all its results.
  Written write_imported(const W& w, const from_mxnet::ImportedOp& op) {
    if (op.has_scalars) made.symbol.attrs["is_np_shape"] = R"(["int",1])";
    if (!imported_.contains(&op)) {
      Symbol::Node node = op.node;
      node.control_deps.clear();
      for (std::size_t input = 0, operand = 0; input < node.inputs.size(); ++input) {
        const auto unread = op.unread.find(input);
        const int version = node.inputs[input].version;
        node.inputs[input] =
            (unread == op.unread.end() ? w[operand++] : write_unread(w, unread->second)).edge;
        node.inputs[input].version = version;
      }
      imported_[&op] = w.add(std::move(node), DType::float32).edge.node;
    }
    return {{imported_[&op], static_cast<int>(w.node.result)}, held_type(w.node.dtype)};
  }

  static Tensor stored_value(const NodeRecord& node) {
    const Tensor literal = visit_dtype(node.dtype, [&]<class T>(T) { return Tensor(node.literal.as<T>()); });
    const Tensor& value = node.value ? *node.value : literal;
    Tensor stored(held_type(node.dtype), value.shape().empty() ? Shape{1} : value.shape());
    if (value.dtype() == DType::boolean) {
      std::copy_n(value.data<bool>(), value.size(), stored.data<float>());
    } else {
      std::ranges::copy(value.bytes(), stored.bytes().begin());
    }
    return stored;
  }

  /// MXNet refuses a file with arrays that its symbol does not read.
  void keep_what_is_read() {
    std::vector<Symbol::Node> all = std::exchange(made.symbol.nodes, {});
    std::vector<bool> is_read(all.size());
    std::vector<bool> is_state(all.size());
    for (const Symbol::Edge& head : made.symbol.heads) is_read[head.node] = true;
    for (std::size_t node = all.size(); node-- > 0;) {
      if (!is_read[node]) continue;
      const bool has_states = all[node].op.find("BatchNorm") != std::string::npos;
      for (std::size_t input = 0; const Symbol::Edge& edge : all[node].inputs) {
        is_read[edge.node] = true;
        if (input++ >= 3 && has_states) is_state[edge.node] = true;
      }
    }
    std::vector<std::size_t> moved_to(all.size());
    for (std::size_t node = 0; node < all.size(); ++node) {
      if (!is_read[node]) continue;
      if (refusals_.contains(node)) throw ValueError(refusals_[node]);
      if (stored_.contains(node))
        made.params[(is_state[node] ? "aux:" : "arg:") + all[node].name] = stored_value(*stored_[node]);
      for (Symbol::Edge& edge : all[node].inputs) edge.node = moved_to[edge.node];
      moved_to[node] = made.symbol.nodes.size();
      made.symbol.nodes.push_back(std::move(all[node]));
    }
    for (Symbol::Edge& head : made.symbol.heads) head.node = moved_to[head.node];
  }

  const GraphBuilder& graph_;
  Exporters table_;
  List<Written> written_;
  List<int> readers_;
  std::set<std::string> taken_;
  std::map<std::string, Written> variables_;
  std::map<const from_mxnet::ImportedOp*, std::size_t> imported_;
  std::map<std::size_t, const NodeRecord*> stored_;  // these two by the symbol's node
  std::map<std::size_t, std::string> refusals_;
};

}  // namespace detail::inline WEFT_ISA::to_mxnet

inline namespace WEFT_ISA {

/// A symbol that MXNet runs, of what `outputs` need, or else the graph's own outputs, with the values of its
/// parameters and constants. A bool becomes a float32, and a scalar gets the shape (1,). An op with no
/// counterpart is a ValueError.
template <class Builder = detail::to_mxnet::SymbolBuilder>
ExportedSymbol export_symbol(const Graph& graph, const std::vector<Value>& outputs = {}) {
  const detail::GraphBuilder& builder = builder_of(graph);
  const std::lock_guard lock(builder.mutex);
  std::vector<int> wanted = detail::output_nodes(graph, outputs);
  if (wanted.empty()) detail::fail<ValueError>("export_symbol: the graph is empty");
  const auto opened = detail::open_for_export(builder, wanted, [](int /*node*/) { return false; });
  return std::move(detail::to_mxnet::Exporter<Builder>(*opened, wanted).made);
}

/// The same for an expression or a model.
template <class Reflectable>
  requires requires(const Reflectable& source) { reflect(source); }
ExportedSymbol export_symbol(const Reflectable& source) {
  return export_symbol(reflect(source));
}

}  // namespace WEFT_ISA
}  // namespace weft
#endif

// ---- weft/interchange/mxnet/import/import.hpp
#ifndef WEFT_INTERCHANGE_MXNET_IMPORT_IMPORT_HPP
#define WEFT_INTERCHANGE_MXNET_IMPORT_IMPORT_HPP

#include <map>
#include <optional>
#include <string>
#include <utility>

// ---- weft/interchange/mxnet/import/activation_ops.hpp
#ifndef WEFT_INTERCHANGE_MXNET_IMPORT_ACTIVATION_OPS_HPP
#define WEFT_INTERCHANGE_MXNET_IMPORT_ACTIVATION_OPS_HPP

// Activations, softmax, and the ops that end a network, all as they act in inference.
namespace weft::detail::inline WEFT_ISA::from_mxnet {

auto activated(auto x, std::string_view kind) {
  if (kind == "relu") return relu(x);
  if (kind == "sigmoid") return sigmoid(x);
  if (kind == "tanh") return tanh(x);
  return kind == "softrelu" ? softplus(x) : x / (1 + abs(x));
}

auto leaky_relu(const auto& op) {
  const auto x = op[0];
  const std::string_view kind = op.choice("act_type", "leaky rrelu prelu elu selu gelu");
  op.attributes.pass_over("slope lower_bound upper_bound");  // each kind reads only its own
  if (kind == "gelu") return gelu(x);
  if (kind == "elu") return where(x > 0, x, op.number("slope", 0.25) * expm1(x));
  if (kind == "selu") return 1.0507009873554805 * where(x > 0, x, 1.6732632423543772 * expm1(x));
  if (kind == "leaky") return where(x > 0, x, x * op.number("slope", 0.25));
  if (kind == "rrelu")
    return where(x > 0, x, x * ((op.number("lower_bound", 0.125) + op.number("upper_bound", 0.334)) / 2));
  Shape slopes = op.shape(1);
  if (slopes.size() == 1 && op.rank() > 1) slopes.insert(0, 1);
  while (slopes.size() < op.rank()) slopes.push_back(1);
  op.expect(broadcasts_to(slopes, op.partial_shape(x)), "gamma ", op.shape(1), " does not fit data ",
            op.partial_shape(x));
  return where(x > 0, x, x * reshape(op[1], slopes));
}

/// Places beyond the length that a second input may give take no part, and come out as 0.
auto softmax_family(const auto& op) {
  const int along = op.axis_of("axis", -1);
  auto x = op[0].dtype() == DType::float64 ? op[0] : as_type(op[0], op.type("dtype", op[0].dtype()));
  if (op.node.op == "softmin") x = -x;
  if (op.has("temperature")) x = x / op.number("temperature");
  const auto normalized = [&](auto logits) {
    return op.node.op == "log_softmax" ? log_softmax(logits, axes(along)) : softmax(logits, axes(along));
  };
  if (!op.flag("use_length")) return normalized(x);
  const auto places = op.table(DType::int64, {op.extent(0, along)}, [](Index at) { return at; });
  const auto counts =
      apply_with<AlongAxis>(axes(along), places, x) < expand_dims(as_type(op[1], DType::int64), axes(along));
  return where(counts, normalized(where(counts, x, -infinity)), 0);
}

auto softmax_of_samples(const auto& op) {
  if (op.rank() == 1) return squeeze(softmax(expand_dims(op[0], axes(1))), axes(1));
  return softmax(op[0], axes(axes_between(1, op.rank())));
}

template <class Delay>
void add_activations(Converters& table) {
  add<"Activation">(table, [](const auto& op) {
    if (!op.has("act_type")) op.refuse("act_type", "given");
    return activated(op[0], op.choice("act_type", "relu sigmoid tanh softrelu softsign"));
  });
  add<"relu sigmoid tanh softsign">(table, [](const auto& op) { return activated(op[0], op.node.op); });
  add<"LeakyReLU">(table, [](const auto& op) { return leaky_relu(op); });
  add<"hard_sigmoid">(table, [](const auto& op) {
    return clip(op[0] * op.number("alpha", 0.2) + op.number("beta", 0.5), 0, 1);
  });
  add<"softmax softmin log_softmax">(table, [](const auto& op) { return softmax_family(op); });
  add<"SoftmaxActivation">(table, [](const auto& op) {
    return op.choice("mode", "instance channel") == "channel" ? softmax(op.data(2), axes(1)) : softmax(op[0]);
  });
  add<"SoftmaxOutput">(table, [](const auto& op) {
    const bool preserves_shape = op.flag("preserve_shape");
    if (op.flag("multi_output")) return softmax(op.data(2), axes(1));
    return preserves_shape ? softmax(op[0]) : softmax_of_samples(op);
  });
  add<"LinearRegressionOutput MAERegressionOutput SVMOutput">(table, [](const auto& op) { return op[0]; });
  add<"LogisticRegressionOutput">(table, [](const auto& op) { return sigmoid(op[0]); });
  add<"Dropout">(table, [](const auto& op) {
    op.attributes.pass_over("p axes");  // nothing is dropped
    if (op.choice("mode", "training always") == "always" && op.number("p", 0.5) > 0)
      op.refuse("mode", "training: weft runs a symbol for inference, without random numbers");
    return op[0];
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
#endif

// ---- weft/interchange/mxnet/import/image_ops.hpp
#ifndef WEFT_INTERCHANGE_MXNET_IMPORT_IMAGE_OPS_HPP
#define WEFT_INTERCHANGE_MXNET_IMPORT_IMAGE_OPS_HPP

#include <cstdlib>

// ---- weft/interchange/mxnet/import/shape_ops.hpp
#ifndef WEFT_INTERCHANGE_MXNET_IMPORT_SHAPE_OPS_HPP
#define WEFT_INTERCHANGE_MXNET_IMPORT_SHAPE_OPS_HPP

#include <algorithm>
#include <utility>
#include <vector>

// Ops that rearrange or repeat all elements.
namespace weft::detail::inline WEFT_ISA::from_mxnet {

/// The shape that Reshape's codes give: 0 copies an extent, -1 infers one, -2 copies the rest, -3 merges two,
/// and -4 splits one into the next two numbers. What is left to infer stays -1.
inline Shape decoded_shape(const std::vector<Index>& codes, const Shape& in) {
  Shape out;
  int source = 0;
  const auto next_extent = [&] {
    Call::expect(source < in.size(), "the shape attribute reads more axes than data ", in, " has");
    return in[source++];
  };
  for (std::size_t at = 0; at < codes.size(); ++at) {
    if (codes[at] == 0) {
      out.push_back(next_extent());
    } else if (codes[at] == -2) {
      while (source < in.size()) out.push_back(next_extent());
    } else if (codes[at] == -3) {
      out.push_back(element_count({next_extent(), next_extent()}));
    } else if (codes[at] == -4) {
      Call::expect(at + 2 < codes.size(), "-4 in the shape attribute needs two numbers after it");
      const Index whole = next_extent();
      const Index first = codes[++at];
      const Index second = codes[++at];
      out.push_back(first == -1 && second > 0 ? whole / second : first);
      out.push_back(second == -1 && first > 0 ? whole / first : second);
      Call::expect(out.back() > 0 && out[out.size() - 2] * out.back() == whole, "the extent ", whole,
                   " does not split into ", first, " and ", second);
    } else {
      out.push_back(codes[at]);
      ++source;
    }
  }
  return out;
}

inline Shape new_shape(const Call& op) {
  Shape in = op.partial_shape(op[0]);
  std::vector<Index> codes = op.integers("shape");
  op.attributes.pass_over(codes.empty() ? "reverse" : "target_shape keep_highest");
  if (codes.empty()) {
    Shape target = op.dims("target_shape");
    if (target.empty()) op.refuse("shape", "given");
    std::ranges::replace(target, 0, -1);
    if (op.flag("keep_highest")) target[0] = op.extent(0, 0);
    return target;
  }
  if (op.flag("reverse")) {
    std::ranges::reverse(in);
    std::ranges::reverse(codes);
  }
  Shape out = decoded_shape(codes, in);
  if (op.flag("reverse")) std::ranges::reverse(out);
  return out;
}

/// Where the batch size is unknown but kept, the rest of the shape still follows.
auto reshaped(const auto& op) {
  Shape out = new_shape(op);
  const Shape in = op.partial_shape(op[0]);
  const std::vector<Index> codes = op.integers("shape");
  if (!codes.empty() && codes[0] == 0 && !op.flag("reverse") && in[0] == dynamic) {
    Shape sample = in;
    sample[0] = out[0] = 1;
    out = Reshape::shape({out}, {&sample, 1});
    out[0] = dynamic;
  }
  return reshape(op[0], out);
}

/// A range of axes, which the attributes with this prefix give.
inline std::pair<int, int> axis_range(const Call& op, const std::string& side, int rank) {
  const auto bound = [&](const char* key, int usual) {
    const Index given = op.integer(side + key, usual);
    return static_cast<int>(given < 0 ? given + rank : given);
  };
  const std::pair found{bound("_begin", 0), bound("_end", rank)};
  op.expect(found.first >= 0 && found.first <= found.second && found.second <= rank, side, "_begin and ",
            side, "_end are out of range");
  return found;
}

template <class V>
V stretched(V x, const Shape& to) {
  Dims counts = Call::shape_of(x);
  Call::expect(counts.size() == to.size() && is_known(to) && broadcasts_to(counts, to), "shape ", counts,
               " does not broadcast to ", to);
  for (int axis = 0; axis < to.size(); ++axis) counts[axis] = counts[axis] == 1 ? to[axis] : 1;
  return tile(x, counts);
}

template <class V>
V repeated(V x, int axis, Index count) {
  Shape shape = Call::shape_of(x);
  const AroundAxis size(shape, axis);
  shape[axis] *= count;
  return reshape(tile(reshape(x, Shape{size.outer * size.length, 1, size.inner}), Dims{1, count, 1}), shape);
}

template <class Delay>
void add_reshaping_ops(Converters& table) {
  add<"Reshape">(table, [](const auto& op) { return reshaped(op); });
  add<"Flatten">(table, [](const auto& op) { return flatten(op[0]); });
  add<"reshape_like">(table, [](const auto& op) {
    Shape shape = op.shape();
    auto [first, last] = axis_range(op, "lhs", op.rank());
    const auto [first_taken, last_taken] = axis_range(op, "rhs", op.rank(1));
    while (last > first) shape.erase(--last);
    for (int axis = first_taken; axis < last_taken; ++axis) shape.insert(first++, op.extent(1, axis));
    return reshape(op[0], shape);
  });
  add<"expand_dims">(table, [](const auto& op) { return expand_dims(op[0], axes(op.integer("axis"))); });
  add<"squeeze">(table, [](const auto& op) {
    Dims dropped = op.dims("axis");
    for (int axis = 0; axis < op.rank() && !op.has("axis"); ++axis) {
      if (op.extent(0, axis) == 1) dropped.push_back(axis);
    }
    return squeeze(op[0], axes(dropped));
  });
  add<"transpose">(table, [](const auto& op) { return transpose(op[0], op.dims("axes")); });
  add<"SwapAxis">(table, [](const auto& op) {
    Dims order = axes_between(0, op.rank());
    std::swap(order[op.axis_of("dim1", 0)], order[op.axis_of("dim2", 0)]);
    return transpose(op[0], order);
  });
  add<"depth_to_space">(table, [](const auto& op) {
    const Shape in = op.shape_of(op.data(4, 4));
    const Index block = op.positive("block_size");
    const Index depth = in[1] / (block * block);
    const auto blocks = reshape(op[0], Shape{in[0], block, block, depth, in[2], in[3]});
    return reshape(transpose(blocks, {0, 3, 4, 1, 5, 2}), Shape{in[0], depth, in[2] * block, in[3] * block});
  });
  add<"space_to_depth">(table, [](const auto& op) {
    const Shape in = op.shape_of(op.data(4, 4));
    const Index block = op.positive("block_size");
    const auto blocks = reshape(op[0], Shape{in[0], in[1], in[2] / block, block, in[3] / block, block});
    return reshape(transpose(blocks, {0, 3, 5, 1, 2, 4}), Shape{in[0], -1, in[2] / block, in[3] / block});
  });
}

template <class Delay>
void add_repeating_ops(Converters& table) {
  add<"Concat _rnn_param_concat">(
      table, [](const auto& op) { return concat(axes(op.integer("dim", 1)), op.inputs); });
  add<"stack">(table, [](const auto& op) { return stack(axes(op.integer("axis", 0)), op.inputs); });
  add<"tile">(table, [](const auto& op) { return tile(op[0], op.dims("reps")); });
  add<"repeat">(table, [](const auto& op) {
    const Index count = op.positive("repeats");
    return op.has("axis") ? repeated(op[0], op.axis_of("axis"), count)
                          : repeated(reshape(op[0], Shape{-1}), 0, count);
  });
  add<"broadcast_to">(table, [](const auto& op) {
    Shape to = op.dims("shape");
    for (int axis = 0; axis < to.size(); ++axis) to[axis] = to[axis] == 0 ? op.extent(0, axis) : to[axis];
    return stretched(op[0], to);
  });
  add<"broadcast_axis">(table, [](const auto& op) {
    const Dims along = op.dims("axis");
    const Dims sizes = op.per_axis("size", along.size(), 1);
    Shape to = op.shape();
    for (int each = 0; each < along.size(); ++each)
      to[resolve_axis(op.node.op, along[each], to.size())] = sizes[each];
    return stretched(op[0], to);
  });
  add<"broadcast_like">(table, [](const auto& op) {
    const Dims own = op.dims("lhs_axes");
    const Dims others = op.dims("rhs_axes");
    op.expect(own.size() == others.size(), "lhs_axes ", own, " and rhs_axes ", others, " differ in length");
    Shape to = op.shape(own.empty() ? 1 : 0);
    for (int each = 0; each < own.size(); ++each)
      to[resolve_axis(op.node.op, own[each], to.size())] = op.extent(1, others[each]);
    return stretched(op[0], to);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
#endif

// ---- weft/interchange/mxnet/import/slicing_ops.hpp
#ifndef WEFT_INTERCHANGE_MXNET_IMPORT_SLICING_OPS_HPP
#define WEFT_INTERCHANGE_MXNET_IMPORT_SLICING_OPS_HPP

// Ops that pick some of an array's elements.
namespace weft::detail::inline WEFT_ISA::from_mxnet {

inline Slicing slicing_of(const Call& op) {
  const auto begin = op.items("begin");
  const auto end = op.items("end");
  const auto step = op.items("step");
  op.expect(end.size() == begin.size() && (step.empty() || step.size() == begin.size()),
            "begin, end and step differ in length");
  Slicing by;
  for (std::size_t axis = 0; axis < begin.size(); ++axis)
    by.add(range(begin[axis], end[axis], step.empty() ? 1 : step[axis].value_or(1)));
  return by;
}

/// Unlike Python's, these bounds must lie within the axis.
template <class V>
V part_of(V x, int axis, Index first, Index last) {
  const Shape shape = Call::partial_shape(x);
  Call::expect(first >= 0 && first <= last && last <= shape[axis], "axis ", axis, " of shape ", shape,
               " has no part from ", first, " to ", last);
  return sliced_along(x, axis, range(first, last));
}

Values split_channels(const auto& op) {
  const int axis = op.axis_of("axis", 1);
  const Index parts = op.positive("num_outputs");
  const Index size = op.extent(0, axis) / parts;
  op.expect(size > 0 && size * parts == op.extent(0, axis), "axis ", axis, " of shape ",
            op.partial_shape(op[0]), " has no ", parts, " equal parts");
  Values results;
  for (Index part = 0; part < parts; ++part) {
    const auto piece = part_of(op[0], axis, part * size, (part + 1) * size);
    results.push_back(op.flag("squeeze_axis") ? squeeze(piece, axes(axis)) : piece);
  }
  return results;
}

/// Indices of any type as integers, which `mode` brings within the extent.
auto indices_within(auto given, Index extent, std::string_view mode) {
  const auto indices = as_type(given, DType::int64);
  if (mode == "clip") return clip(indices, 0, extent - 1);
  if (mode == "raise") return indices;
  const auto rest = indices - indices / extent * extent;
  return where(rest < 0, rest + extent, rest);
}

auto picked(const auto& op) {
  if (op.is_none("axis")) op.refuse("axis", "a number");
  const int axis = op.axis_of("axis", -1);
  const auto rows = with_axis_moved(op[0], axis, op.rank() - 1);
  Shape shape = op.shape();
  shape.erase(axis);
  const auto labels =
      indices_within(reshape(op[1], shape), op.extent(0, axis), op.choice("mode", "clip wrap"));
  const auto result = weft::apply<PickLabel>(rows, labels);
  return op.flag("keepdims") ? expand_dims(result, axes(axis)) : result;
}

template <class Delay>
void add_slicing_ops(Converters& table) {
  add<"slice">(table, [](const auto& op) { return sliced(op[0], slicing_of(op)); });
  add<"slice_axis">(table, [](const auto& op) {
    const int axis = op.axis_of("axis");
    const Index extent = op.extent(0, axis);
    const auto bound = [&](Index given) { return given < 0 ? given + extent : given; };
    return part_of(op[0], axis, bound(op.integer("begin")), bound(op.integer("end", extent)));
  });
  add<"slice_like">(table, [](const auto& op) {
    auto x = op[0];
    for (const Index given : op.dims("axes").empty() ? axes_between(0, op.rank()) : op.dims("axes")) {
      const int axis = resolve_axis(op.node.op, given, op.rank());
      x = part_of(x, axis, 0, op.extent(1, axis));
    }
    return x;
  });
  add<"SliceChannel">(table, [](const auto& op) { return split_channels(op); });
  add<"reverse">(table, [](const auto& op) {
    auto x = op[0];
    for (const Index axis : op.dims("axis"))
      x = sliced_along(x, resolve_axis(op.node.op, axis, op.rank()), range({}, {}, -1));
    return x;
  });
  add<"take">(table, [](const auto& op) {
    const int axis = op.axis_of("axis", 0);
    return gather(op[0], indices_within(op[1], op.extent(0, axis), op.choice("mode", "clip wrap raise")),
                  axes(axis));
  });
  add<"Embedding">(table, [](const auto& op) {
    const Shape shape{op.positive("input_dim"), op.positive("output_dim")};
    op.expect(op.shape(1) == shape, "the weight has shape ", op.shape(1), ", not ", shape);
    return embedding(op[1], indices_within(op[0], shape[0], "clip"));
  });
  add<"pick">(table, [](const auto& op) { return picked(op); });
  add<"one_hot">(table, [](const auto& op) {
    const OneHotOptions options{op.positive("depth"), op.number("on_value", 1), op.number("off_value", 0)};
    return one_hot<double>(as_type(op[0], DType::int64), options);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
#endif

// Ops that pad, crop and resample NCHW images.
namespace weft::detail::inline WEFT_ISA::from_mxnet {

auto padded(const auto& op) {
  const std::vector<Index> widths = op.integers("pad_width");
  if (std::ssize(widths) != 2 * op.rank() ||
      std::ranges::any_of(widths, [](Index width) { return width < 0; }))
    op.refuse("pad_width", "two numbers for each axis, none negative");
  PadOptions padding{.value = op.number("constant_value", 0)};
  for (std::size_t at = 0; at < widths.size(); ++at)
    (at % 2 == 0 ? padding.before : padding.after).push_back(widths[at]);
  const std::string_view mode = op.choice("mode", "constant edge reflect");
  auto x = op[0];
  if (mode == "constant") return pad(x, padding);
  for (int axis = 0; axis < op.rank(); ++axis) {
    const Index before = padding.before[axis];
    if (before + padding.after[axis] == 0) continue;
    const Index last = op.extent(0, axis) - 1;
    op.expect(last >= (mode == "edge" ? 0 : greater(before, padding.after[axis])), "axis ", axis,
              " is too short for its padding");
    const auto source = [&](Index at) {
      return mode == "edge" ? std::clamp<Index>(at - before, 0, last)
                            : last - std::abs(last - std::abs(at - before));
    };
    x = gather(x, op.table(DType::int64, {before + last + 1 + padding.after[axis]}, source), axes(axis));
  }
  return x;
}

auto cropped(const auto& op) {
  op.attributes.pass_over("h_w offset");  // a second input and center_crop overrule them
  auto x = op.data(4, 4);
  for (int axis = 2; axis < 4; ++axis) {
    const Index size = op.size() > 1 ? op.extent(1, axis) : op.per_axis("h_w", 2, 0)[axis - 2];
    const Index first =
        op.flag("center_crop") ? (op.extent(0, axis) - size) / 2 : op.per_axis("offset", 2, 0)[axis - 2];
    x = part_of(x, axis, first, first + size);
  }
  return x;
}

/// Later inputs of the nearest kind are scaled to the size of the first.
auto upsampled(const auto& op) {
  const Index scale = op.positive("scale");
  const auto x = op.data(4, 4);
  op.attributes.pass_over("num_filter multi_input_mode");  // each is for one kind; the weight tells the first
  if (op.choice("sample_type", "nearest bilinear") == "bilinear") {
    return deconvolution(x, op[1],
                         {.kernel = Dims::filled(2, 2 * scale - scale % 2),
                          .stride = {scale, scale},
                          .pad = Dims::filled(2, scale / 2),
                          .num_group = op.extent(0, 1)});
  }
  std::vector<decltype(op[0])> parts;
  for (int input = 0; input < op.size(); ++input) {
    op.expect(op.rank(input) == 4 && op.extent(input, 2) > 0, "input ", input, " is not a batch of images");
    const Index factor = op.extent(0, 2) * scale / op.extent(input, 2);
    parts.push_back(repeated(repeated(op[input], 3, factor), 2, factor));
  }
  if (op.choice("multi_input_mode", "concat sum") == "concat") return concat(axes(1), parts);
  return sum(stack(axes(0), parts), axes(0));
}

/// The new extent of a spatial axis, in each of BilinearResize2D's modes.
inline Index resized_extent(const Call& op, int axis) {
  const std::string_view mode =
      op.choice("mode", "size odd_scale like to_even_down to_even_up to_odd_down to_odd_up");
  op.attributes.pass_over("height width scale_height scale_width");  // each mode reads only its own
  const Index old = op.extent(0, axis);
  if (mode == "like") return op.extent(1, axis);
  if (mode.starts_with("to_")) {
    const bool is_right = (old % 2 == 0) == mode.starts_with("to_even");
    return is_right ? old : old + (mode.ends_with("up") ? 1 : -1);
  }
  const std::string side = axis == 2 ? "height" : "width";
  if (mode == "size" && !op.has("scale_" + side)) return op.positive(side, 1);
  const bool keeps_odd = mode == "odd_scale" && old % 2 == 1;
  const float scaled =
      static_cast<float>(op.number("scale_" + side)) * static_cast<float>(keeps_odd ? old - 1 : old);
  if (!(scaled >= 0 && scaled < 0x1p31F)) op.refuse("scale_" + side, "a positive factor");
  return static_cast<Index>(scaled) + (keeps_odd ? 1 : 0);
}

auto resized(const auto& op) {
  auto x = op.data(4, 4);
  const bool aligns = op.flag("align_corners", true);
  if (resized_extent(op, 2) == op.extent(0, 2) && resized_extent(op, 3) == op.extent(0, 3)) return x;
  for (int axis = 2; axis < 4; ++axis) {
    const Index from = op.extent(0, axis);
    const Index to = resized_extent(op, axis);
    op.expect(from > 0 && to > 0, "it cannot resize an extent of ", from, " to ", to);
    const Index lost = aligns ? 1 : 0;
    const float scale = to > 1 ? static_cast<float>(from - lost) / static_cast<float>(to - lost) : 0;
    const auto point = [&](Index at) {
      const auto place = static_cast<float>(at);
      return aligns ? scale * place : (std::max)(scale * (place + 0.5F) - 0.5F, 0.0F);
    };
    const auto neighbour = [&](Index offset) {
      const auto source = [&](Index at) { return lesser(static_cast<Index>(point(at)) + offset, from - 1); };
      return gather(x, op.table(DType::int64, {to}, source), axes(axis));
    };
    const auto low = neighbour(0);
    const auto share = op.table(x.dtype(), {to}, [&](Index at) { return point(at) - std::floor(point(at)); });
    const auto high_share = apply_with<AlongAxis>(axes(axis), share, low);
    x = low * (1 - high_share) + neighbour(1) * high_share;
  }
  return x;
}

/// The averages of `count` windows that cover an axis, and differ in length by one at most. Each is gathered
/// to the greater length, and its surplus is masked.
auto averaged_along(const auto& op, auto x, int axis, Index count) {
  const Index extent = op.extent(0, axis);
  op.expect(extent > 0, "axis ", axis, " is empty");
  const auto first = [&](Index window) { return window * extent / count; };
  const auto length = [&](Index window) { return ceil_div((window + 1) * extent, count) - first(window); };
  const Index longest = extent / count + (extent % count == 0 ? 0 : 2);
  const auto places = op.table(DType::int64, {count, longest}, [&](Index at) {
    return lesser(first(at / longest) + at % longest, extent - 1);
  });
  const auto is_inside =
      op.table(DType::boolean, axis == 2 ? Shape{count, longest, 1} : Shape{count, longest},
               [&](Index at) { return at % longest < length(at / longest); });
  const auto totals = sum(where(is_inside, gather(x, places, axes(axis)), 0), axes(axis + 1));
  return totals / apply_with<AlongAxis>(axes(axis), op.table(x.dtype(), {count}, length), totals);
}

auto adaptively_averaged(const auto& op) {
  const auto x = op.data(4, 4);
  Dims size = op.dims("output_size");
  while (size.size() < 2) size.push_back(size.empty() ? 1 : size[0]);
  if (size.size() > 2 || element_count(size) < 1) op.refuse("output_size", "one or two positive numbers");
  return averaged_along(op, averaged_along(op, x, 2, size[0]), 3, size[1]);
}

template <class Delay>
void add_image_ops(Converters& table) {
  add<"Pad">(table, [](const auto& op) { return padded(op); });
  add<"Crop">(table, [](const auto& op) { return cropped(op); });
  add<"UpSampling">(table, [](const auto& op) { return upsampled(op); });
  add<"_contrib_BilinearResize2D">(table, [](const auto& op) { return resized(op); });
  add<"_contrib_AdaptiveAvgPooling2D">(table, [](const auto& op) { return adaptively_averaged(op); });
}

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
#endif

// ---- weft/interchange/mxnet/import/importer.hpp
#ifndef WEFT_INTERCHANGE_MXNET_IMPORT_IMPORTER_HPP
#define WEFT_INTERCHANGE_MXNET_IMPORT_IMPORTER_HPP

#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

// ---- weft/graph/deferred_gradient.hpp
#ifndef WEFT_GRAPH_DEFERRED_GRADIENT_HPP
#define WEFT_GRAPH_DEFERRED_GRADIENT_HPP

#include <memory>
#include <utility>

namespace weft::detail {

template <class Builder>
int add_deferred(Builder& graph, Node node, std::shared_ptr<const Deferred> op, std::size_t result);

/// The gradient of one result of a deferred op by one operand: the op is expanded again, and that is
/// differentiated. Its operands are the cotangent and then the op's own.
template <class Builder>
class DeferredGradient final : public Deferred {
 public:
  DeferredGradient(std::shared_ptr<const Deferred> forward, std::size_t result, std::size_t operand)
      : forward_(std::move(forward)),
        name_(text(forward_->op(), "Gradient")),
        result_(result),
        operand_(operand) {}

  std::string_view op() const override { return name_; }
  const Limits& limits() const override { return forward_->limits(); }
  std::size_t data_count() const override { return forward_->data_count() + 1; }
  void list_unsupported(UnsupportedOps& ops) const override { forward_->list_unsupported(ops); }

  Values expand(Expansion& expansion, const Values& operands) const override {
    Values in(operands.begin() + 1, operands.end());
    Value& by = in[operand_];
    if (!is_live(by)) return {by};
    expect_tensor(expansion, by);
    by =
        weft::apply<Identity>(Traced<Builder, void>(by));  // apart from other operands that are the same node
    const auto assigned = expansion.assigned;
    const Value result = forward_->expand(expansion, in).at(result_);
    expansion.assigned = assigned;
    expect_tensor(expansion, result);

    Backward<Builder> backward(*expansion.graph, expansion.graph->size(), std::array{by.node()});
    if (is_live(result) && is_live(operands[0])) backward.seed(result.node(), operands[0].node());
    backward.run();
    return {Value(*expansion.graph, backward.gradient(by.node()))};
  }

  static void rule(Builder& graph, int node, int cotangent, Contribution* per_operand) {
    const NodeRecord forward = graph[node];
    std::vector<int> inputs = forward.inputs;
    inputs.insert(inputs.begin(), cotangent);
    for (std::size_t i = 0; i < forward.deferred->data_count(); ++i) {
      const NodeRecord& by = graph[forward.inputs[i]];
      if (!is_floating(by.dtype)) continue;
      const auto op = std::make_shared<const DeferredGradient>(forward.deferred, forward.result, i);
      per_operand[i].value =
          add_deferred(graph, {graph.names.next(op->op()), {}, by.dtype, by.shape, inputs}, op, 0);
    }
  }

 private:
  static void expect_tensor(const Expansion& expansion, Value value) {
    if (expansion.lists.contains(value.node()))
      fail<ValueError>("gradients do not pass through lists of tensors");
  }

  std::shared_ptr<const Deferred> forward_;
  std::string name_;
  std::size_t result_;
  std::size_t operand_;
};

/// Adds one result of a deferred op to a Graph.
template <class Builder>
int add_deferred(Builder& graph, Node node, std::shared_ptr<const Deferred> op, std::size_t result) {
  node.op = op->op();
  NodeRecord record{std::move(node), &deferred_info};
  if constexpr (compiles_gradients) record.gradient = DeferredGradient<Builder>::rule;
  record.deferred = std::move(op);
  record.result = result;
  return graph.add(std::move(record));
}

}  // namespace weft::detail
#endif

// ---- weft/interchange/mxnet/import/math_ops.hpp
#ifndef WEFT_INTERCHANGE_MXNET_IMPORT_MATH_OPS_HPP
#define WEFT_INTERCHANGE_MXNET_IMPORT_MATH_OPS_HPP

#include <numbers>

// ---- weft/interchange/remainder.hpp
#ifndef WEFT_INTERCHANGE_REMAINDER_HPP
#define WEFT_INTERCHANGE_REMAINDER_HPP

#include <cmath>
#include <tuple>

// Remainders that are exact however large the quotient, which `a - floor(a / b) * b` is not.
namespace weft::detail::inline WEFT_ISA::importing {

/// The remainder of floats that has the sign of the divisor.
struct FloorMod : ElementwiseOp {
  static constexpr std::string_view name = "FloorMod";
  static constexpr int arity = 2;
  static constexpr int cost = 128;

  template <class V>
  static V compute(V a, V b) {
    typename V::value_type values[V::size];
    typename V::value_type divisors[V::size];
    a.store_unaligned(values);
    b.store_unaligned(divisors);
    for (std::size_t lane = 0; lane < V::size; ++lane) {
      const auto rest = std::fmod(values[lane], divisors[lane]);
      values[lane] = rest != 0 && (rest < 0) != (divisors[lane] < 0) ? rest + divisors[lane] : rest;
    }
    return V::load_unaligned(values);
  }

  static constexpr auto gradient(auto g, auto /*y*/, auto a, auto b) {
    return std::tuple{g, -g * floor(a / b)};
  }
};

/// C's remainder, which has the sign of `a`.
template <class V>
V truncated_remainder(V a, V b) {
  if (!is_floating(a.dtype())) return a - a / b * b;
  const V size = weft::apply<FloorMod>(where(a < 0, -a, a), abs(b));
  return where(a < 0, -size, size);
}

template <class V>
V has_other_sign(V remainder, V b) {
  return remainder != 0 && ((remainder < 0) ^ (b < 0));
}

/// Python's remainder, which has the sign of `b`.
template <class V>
V floored_remainder(V a, V b) {
  if (is_floating(a.dtype())) return weft::apply<FloorMod>(a, b);
  const V remainder = truncated_remainder(a, b);
  return where(has_other_sign(remainder, b), remainder + b, remainder);
}

}  // namespace weft::detail::inline WEFT_ISA::importing
#endif

// Elementwise ops.
namespace weft::detail::inline WEFT_ISA::from_mxnet {

/// Where the importer keeps a `dtype` of 16 bits, which it replaces with float32. MXNet ignores such a key.
inline constexpr char narrow_type_key[] = "__narrow_dtype__";

/// The type in which an array meets a scalar. `is_int` tells whether the scalar was an integer in Python.
inline DType type_with_scalar(const mxnet::Attributes& op, DType array) {
  const bool is_int = op.flag("is_int", true);
  if (is_floating(array)) return array;
  return !is_int ? DType::float64 : array == DType::boolean ? DType::int64 : array;
}

/// Integers compute as floats, and the result is converted back.
auto real(const auto& op) { return is_floating(op[0].dtype()) ? op[0] : as_type(op[0], DType::float32); }

auto truncated(auto x) { return where(x < 0, ceil(x), floor(x)); }

/// A step of Newton's method makes up for the rounding of the exponent.
auto cube_root(auto x) {
  const auto rough = sign(x) * pow(abs(x), 1.0 / 3);
  return where(rough == 0 || abs(rough) == infinity, rough, rough + (x / square(rough) - rough) / 3);
}

/// `exp(abs(x)) / 2`, which is finite a little further out than `exp`.
auto half_exp(auto x) {
  const auto root = exp(abs(x) * 0.5);
  return root * 0.5 * root;
}

/// Through double, so that the logarithm of a power of the base is whole.
auto log_to_base(auto x, double log_of_base) { return log(as_type(x, DType::float64)) / log_of_base; }

/// A power of two that brings doubles up to `largest` to where their squares neither overflow nor vanish.
auto scale_for_squares(auto largest) {
  const auto is_tiny = as_type(largest < 0x1p-400, DType::float64);
  return where(largest > 0x1p400, 0x1p-600, is_tiny * 0x1p600 + (1 - is_tiny));
}

auto hypotenuse(auto given_a, auto given_b) {
  const auto a = as_type(given_a, DType::float64);
  const auto b = as_type(given_b, DType::float64);
  const auto scale = scale_for_squares(maximum(abs(a), abs(b)));
  return where(abs(a) == infinity || abs(b) == infinity, infinity,
               sqrt(square(a * scale) + square(b * scale)) / scale);
}

template <class Delay>
void add_unary_ops(Converters& table) {
  add<"_copy MakeLoss make_loss IdentityAttachKLSparseReg">(table, [](const auto& op) { return op[0]; });
  add<"BlockGrad">(table, [](const auto& op) { return stop_gradient(op[0]); });
  add<"Cast amp_cast">(table, [](const auto& op) {
    if (!op.has(narrow_type_key)) return op[0];
    return importing::rounded_to_16_bits(as_type(op[0], DType::float32),
                                         op.choice(narrow_type_key, "float16 bfloat16") == "bfloat16");
  });
  add<"negative">(table, [](const auto& op) { return -op[0]; });
  add<"abs">(table, [](const auto& op) { return abs(op[0]); });
  add<"sign">(table, [](const auto& op) { return sign(op[0]); });
  add<"square">(table, [](const auto& op) { return square(op[0]); });
  add<"floor">(table, [](const auto& op) { return floor(op[0]); });
  add<"ceil">(table, [](const auto& op) { return ceil(op[0]); });
  add<"trunc fix">(table, [](const auto& op) { return truncated(op[0]); });
  add<"logical_not">(table, [](const auto& op) { return op[0] == 0; });
  // Halves go away from zero in `round`, and down in `rint`.
  add<"round">(table, [](const auto& op) {
    const auto whole = truncated(op[0]);
    return whole + where(2 * abs(op[0] - whole) >= 1, sign(op[0]), 0);
  });
  add<"rint">(table, [](const auto& op) {
    const auto x = op[0];
    return where(x - floor(x) <= ceil(x) - x, floor(x), ceil(x));
  });
  add<"clip">(table, [](const auto& op) {
    return clip(op[0], op.filled(op[0].dtype(), {}, op.number("a_min")),
                op.filled(op[0].dtype(), {}, op.number("a_max")));
  });
}

template <class Delay>
void add_real_functions(Converters& table) {
  using std::numbers::pi;
  add<"reciprocal">(table, [](const auto& op) { return 1 / real(op); });
  add<"sqrt">(table, [](const auto& op) { return sqrt(real(op)); });
  add<"rsqrt">(table, [](const auto& op) { return rsqrt(real(op)); });
  add<"cbrt">(table, [](const auto& op) { return cube_root(real(op)); });
  add<"exp">(table, [](const auto& op) { return exp(real(op)); });
  add<"expm1">(table, [](const auto& op) { return expm1(real(op)); });
  add<"log">(table, [](const auto& op) { return log(real(op)); });
  add<"log1p">(table, [](const auto& op) { return log1p(real(op)); });
  add<"log2">(table, [](const auto& op) { return log_to_base(op[0], std::numbers::ln2); });
  add<"log10">(table, [](const auto& op) { return log_to_base(op[0], std::numbers::ln10); });
  add<"sin">(table, [](const auto& op) { return sin(real(op)); });
  add<"cos">(table, [](const auto& op) { return cos(real(op)); });
  add<"tan">(table, [](const auto& op) { return sin(real(op)) / cos(real(op)); });
  add<"arctan">(table, [](const auto& op) { return atan2(real(op), 1); });
  add<"sinh">(table, [](const auto& op) {
    const auto x = real(op);
    return where(abs(x) > 40, sign(x) * half_exp(x), (expm1(x) - expm1(-x)) * 0.5);
  });
  add<"cosh">(table, [](const auto& op) {
    const auto x = real(op);
    return where(abs(x) > 40, half_exp(x), (exp(x) + exp(-x)) * 0.5);
  });
  add<"erf">(table, [](const auto& op) { return erf(real(op)); });
  add<"degrees">(table, [](const auto& op) { return real(op) * (180 / pi); });
  add<"radians">(table, [](const auto& op) { return real(op) * (pi / 180); });
}

/// The operands of a binary op in any of its forms: with a scalar, reversed with one, broadcasting or not.
template <class Op>
auto operands_of(const Op& op) {
  const std::string& name = op.node.op;
  if (name.ends_with("_scalar")) {
    const auto array = as_type(op[0], type_with_scalar(op, op[0].dtype()));
    const auto scalar = op.filled(array.dtype(), {}, op.number("scalar"));
    return name.starts_with("_r") ? std::pair{scalar, array} : std::pair{array, scalar};
  }
  if (op[0].dtype() != op[1].dtype())
    fail<TypeError>("the inputs are ", op[0].dtype(), " and ", op[1].dtype());
  const Shape a = op.partial_shape(op[0]);
  const Shape b = op.partial_shape(op[1]);
  op.expect(name.starts_with("broadcast_") || may_equal(a, b), "it does not broadcast, and the shapes are ",
            a, " and ", b);
  return std::pair{op[0], op[1]};
}

template <Name Ops, class Combine>
void add_binary(Converters& table, Combine /*combine*/) {
  add<Ops>(table, [](const auto& op) { return std::apply(Combine{}, operands_of(op)); });
}

template <class Delay>
void add_binary_ops(Converters& table) {
  add_binary<"elemwise_add _grad_add broadcast_add _plus_scalar">(table,
                                                                  [](auto a, auto b) { return a + b; });
  add_binary<"elemwise_sub broadcast_sub _minus_scalar _rminus_scalar">(table,
                                                                        [](auto a, auto b) { return a - b; });
  add_binary<"elemwise_mul broadcast_mul _mul_scalar">(table, [](auto a, auto b) { return a * b; });
  add_binary<"elemwise_div broadcast_div _div_scalar _rdiv_scalar">(table,
                                                                    [](auto a, auto b) { return a / b; });
  add_binary<"_power broadcast_power _power_scalar _rpower_scalar">(table,
                                                                    [](auto a, auto b) { return pow(a, b); });
  add_binary<"_maximum broadcast_maximum _maximum_scalar">(table,
                                                           [](auto a, auto b) { return maximum(a, b); });
  add_binary<"_minimum broadcast_minimum _minimum_scalar">(table,
                                                           [](auto a, auto b) { return minimum(a, b); });
  add_binary<"_hypot broadcast_hypot _hypot_scalar">(table, [](auto a, auto b) { return hypotenuse(a, b); });
  // MXNet takes the remainder of integers as doubles too, which rounds those above 2^53.
  add_binary<"_mod broadcast_mod _mod_scalar _rmod_scalar">(table, [](auto a, auto b) {
    const DType floating = is_floating(a.dtype()) ? a.dtype() : DType::float64;
    return where(b == 0, 0, importing::floored_remainder(as_type(a, floating), as_type(b, floating)));
  });
  add<"add_n">(table, [](const auto& op) {
    auto total = op[0];
    for (int input = 1; input < op.size(); ++input) {
      op.expect(may_equal(op.partial_shape(op[input]), op.partial_shape(total)),
                "the shapes of its inputs differ");
      total += op[input];
    }
    return total;
  });
}

template <class Delay>
void add_logic_ops(Converters& table) {
  add_binary<"_equal broadcast_equal _equal_scalar">(table, [](auto a, auto b) { return a == b; });
  add_binary<"_not_equal broadcast_not_equal _not_equal_scalar">(table,
                                                                 [](auto a, auto b) { return a != b; });
  add_binary<"_greater broadcast_greater _greater_scalar">(table, [](auto a, auto b) { return a > b; });
  add_binary<"_greater_equal broadcast_greater_equal _greater_equal_scalar">(
      table, [](auto a, auto b) { return a >= b; });
  add_binary<"_lesser broadcast_lesser _lesser_scalar">(table, [](auto a, auto b) { return a < b; });
  add_binary<"_lesser_equal broadcast_lesser_equal _lesser_equal_scalar">(
      table, [](auto a, auto b) { return a <= b; });
  add_binary<"_logical_and broadcast_logical_and _logical_and_scalar">(
      table, [](auto a, auto b) { return a != 0 && b != 0; });
  add_binary<"_logical_or broadcast_logical_or _logical_or_scalar">(
      table, [](auto a, auto b) { return a != 0 || b != 0; });
  add_binary<"_logical_xor broadcast_logical_xor _logical_xor_scalar">(
      table, [](auto a, auto b) { return (a != 0) ^ (b != 0); });
  // A vector of conditions picks whole rows.
  add<"where">(table, [](const auto& op) {
    const Shape shape = op.shape(1);
    op.expect(op.shape(2) == shape && (op.rank() == 1 || op.shape() == shape), "the shapes ", op.shape(),
              ", ", shape, " and ", op.shape(2), " differ");
    return where((op.rank() == 1 ? apply_with<AlongAxis>(axes(0), op[0], op[1]) : op[0]) != 0, op[1], op[2]);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
#endif

// ---- weft/interchange/mxnet/import/options.hpp
#ifndef WEFT_INTERCHANGE_MXNET_IMPORT_OPTIONS_HPP
#define WEFT_INTERCHANGE_MXNET_IMPORT_OPTIONS_HPP

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace weft {

/// Names here are the symbol's own, without the scope.
struct SymbolImportOptions {
  std::string scope{};                       ///< Goes before every name, with a `/`.
  std::map<std::string, Value> input_map{};  ///< Values of the Graph to read in place of these nodes.
  bool trainable{};  ///< Weights become parameters, which may change, rather than constants, which fold.
  Limits limits{};   ///< On the import, and on every run of its nodes.
};

struct ImportedSymbol {
  std::vector<Value> outputs{};                                ///< The symbol's heads.
  std::map<std::string, std::shared_ptr<Tensor>> variables{};  ///< The weights by name, if `trainable`.
};

}  // namespace weft
#endif

namespace weft::detail::inline WEFT_ISA::from_mxnet {

/// How many results of an op its users see.
inline int visible_output_count(const Symbol::Node& node) {
  if (node.op == "topk") return mxnet::attr_or(node, "ret_typ", "") == "both" ? 2 : 1;
  const bool shows_all =
      is_one_of(node.op, "RNN SliceChannel") || mxnet::is_true(mxnet::attr_or(node, "output_mean_var", ""));
  return shows_all ? mxnet::usual_output_count(node) : 1;
}

/// What MXNet appends to a node's name for one of its results.
inline std::string result_suffix(const Symbol::Node& node, std::size_t result) {
  const bool has_values = node.op == "topk" && mxnet::attr_or(node, "ret_typ", "indices") != "indices";
  if (node.op == "SliceChannel" || has_values) return text("_output", result);
  if (result == 0) return node.op == "make_loss" ? "_loss" : "_output";
  if (node.op == "RNN") return result == 1 ? "_state_output" : "_statecell_output";
  if (node.op.find("Norm") == std::string::npos) return text("_output", result);
  return result == 1 ? "_mean" : is_one_of(node.op, "LayerNorm GroupNorm") ? "_std" : "_var";
}

/// MXNet's results have the type of the data, comparisons and indices too, unless an attribute names another.
inline DType result_type(const Symbol::Node& node, std::size_t result, const std::vector<DType>& inputs) {
  const mxnet::Attributes attributes(node);
  const std::size_t data = is_one_of(node.op, "Embedding where") ? 1 : 0;
  const DType own = data < inputs.size() ? inputs[data] : DType::float32;
  if (node.op.ends_with("_scalar")) return type_with_scalar(attributes, own);
  if (node.op == "shape_array") return DType::int64;
  if (node.op == "one_hot") return attributes.type("dtype", DType::float32);
  if (node.op == "topk") {
    const bool is_value = result == 0 && mxnet::attr_or(node, "ret_typ", "indices") != "indices";
    return is_value ? own : attributes.type("dtype", DType::float32);
  }
  if (node.op == "norm") return attributes.type("out_dtype", own);
  return node.op == "Embedding" ? own : attributes.type("dtype", own);
}

/// Adds a node to a Graph for each result in a symbol. It is a template so that only callers compile it.
template <class Builder>
class Importer {
 public:
  ImportedSymbol imported;
  std::vector<std::pair<std::string, int>> aliases;  // MXNet's names for the results: `fc1_output`

  Importer(Builder& graph, const Symbol& symbol, std::map<std::string, Tensor> params,
           const SymbolImportOptions& options, const Converters& converters)
      : graph_(graph),
        symbol_(symbol),
        params_(std::move(params)),
        options_(options),
        converters_(converters),
        prefix_(importing::name_prefix(graph, options.scope)),
        used_(symbol.nodes.size()) {
    check_edges<ValueError>(symbol);
    for (const Symbol::Node& node : symbol.nodes) {
      note_uses(node.inputs);
      if (is_variable(node)) taken_.insert(node.name);
    }
    note_uses(symbol.heads);
    for (const auto& entry : options.input_map) graph.expect_own(entry.second);
    for (const Symbol::Node& node : symbol.nodes) {
      try {
        results_.push_back(is_variable(node) ? std::vector{variable(node)} : add_op(node));
      } catch (const ValueError& error) {
        fail<ValueError>("node ", excerpt(node.name), ": ", error.what());
      }
    }
    for (const auto& entry : options.input_map) {
      if (!mapped_.contains(entry.first))
        fail<ValueError>("input_map names ", excerpt(entry.first), ", which is not in the symbol");
    }
    for (const Symbol::Edge& head : symbol.heads) imported.outputs.emplace_back(graph, source(head));
  }

 private:
  void note_uses(const std::vector<Symbol::Edge>& edges) {
    for (const Symbol::Edge& edge : edges) {
      if (edge.output > 0 && is_variable(symbol_.nodes[edge.node]))
        fail<ValueError>("the variable ", excerpt(symbol_.nodes[edge.node].name), " has no output ",
                         edge.output);
      used_[edge.node] = (std::max)(used_[edge.node], edge.output + 1);
    }
  }

  int source(const Symbol::Edge& edge) const {
    return results_[edge.node][static_cast<std::size_t>(edge.output)];
  }

  std::string claim(const std::string& name) const { return importing::unused_name(graph_, prefix_ + name); }

  /// The node that `input_map` gives for a name, or -1.
  int replacement(const std::string& name) {
    const auto found = options_.input_map.find(name);
    if (found == options_.input_map.end()) return -1;
    mapped_.insert(name);
    return found->second.node();
  }

  /// Variables of one name are one array.
  int variable(const Symbol::Node& node) {
    const auto [known, is_new] = variables_.try_emplace(node.name, replacement(node.name));
    if (!is_new || known->second >= 0) return known->second;
    for (const char* kind : {"arg:", "aux:", ""}) {
      const auto saved = params_.find(kind + node.name);
      if (saved != params_.end() && saved->second.defined())
        return known->second = add_weight(node.name, std::move(saved->second));
    }
    // `__shape__` is left out, since MXNet too accepts any other.
    return known->second = graph_.input(claim(node.name), declared_type(node), std::nullopt);
  }

  static DType declared_type(const Symbol::Node& variable) {
    const Index code = mxnet::Attributes(variable).integer("__dtype__", 0);
    for (const DType dtype : mxnet_types) {
      if (mxnet_type_code(dtype) == code && dtype <= DType::boolean) return dtype;
    }
    return DType::float32;
  }

  int add_weight(const std::string& name, Tensor saved) {
    if (!options_.trainable) return graph_.frozen_input(claim(name), widened(std::move(saved)));
    const auto value = imported.variables[name] = std::make_shared<Tensor>(widened(std::move(saved)));
    return graph_.input(claim(name), value->dtype(), value->shape(), value);
  }

  /// Inference reads no label. Nor does it read an RNN's initial zeros, whose batch size MXNet leaves open.
  std::optional<Symbol::Node> stand_in_if_unread(const Symbol::Node& node, std::size_t input) const {
    const Symbol::Node& from = symbol_.nodes[node.inputs[input].node];
    if (node.op == "RNN" && (input == 2 || input == 3) && from.op == "_zeros")
      return Symbol::Node{from.op, from.name, from.attrs};
    const std::vector<std::string_view> names = mxnet::input_names(node);
    if (input >= names.size() || names[input] != "label") return std::nullopt;
    return Symbol::Node{"null", is_variable(from) ? from.name : node.name + "_label"};
  }

  /// Names may repeat in a symbol: the second `conv` becomes `conv_1`.
  std::string unique_name(const Symbol::Node& node) {
    const std::string stem = node.name.empty() ? node.op : node.name;
    std::string name = stem;
    while (!taken_.insert(name).second) name = text(stem, '_', ++repeats_[stem]);
    return name;
  }

  static Value conform(Value given, DType dtype, bool has_scalars) {
    const auto result = as_type(Traced<Builder, void>(given), dtype);
    return !has_scalars && result.builder()[result.node()].shape == Shape{} ? reshape(result, Shape{1})
                                                                            : result;
  }

  std::shared_ptr<ImportedOp> make_op(const Symbol::Node& node, const std::string& name) const {
    const auto op = std::make_shared<ImportedOp>();
    op->node = node;
    op->node.op = mxnet::main_op_name(node.op);
    op->node.name = prefix_ + name;
    if (is_one_of(mxnet::attr_or(node, "dtype", ""), "float16 bfloat16"))
      op->node.attrs[narrow_type_key] = std::exchange(op->node.attrs["dtype"], "float32");
    if (const auto found = converters_.find(op->node.op); found != converters_.end())
      op->converter = found->second;
    const auto numpy_shapes = symbol_.attrs.find("is_np_shape");
    op->has_scalars =
        numpy_shapes != symbol_.attrs.end() && numpy_shapes->second.find('1') != std::string::npos;
    op->given_limits = options_.limits;
    op->conform = conform;
    return op;
  }

  std::vector<int> add_op(const Symbol::Node& node) {
    const std::string name = unique_name(node);
    const auto op = make_op(node, name);
    std::vector<int> operands;
    std::vector<DType> types;
    for (std::size_t input = 0; input < node.inputs.size(); ++input) {
      types.push_back(graph_.dtype(source(node.inputs[input])));
      if (auto stand_in = stand_in_if_unread(op->node, input)) {
        op->unread[input] = std::move(*stand_in);
      } else {
        operands.push_back(source(node.inputs[input]));
      }
    }
    const int count = (std::max)(visible_output_count(op->node), used_[results_.size()]);
    if (count > most_results) fail<ValueError>("it has more than ", most_results, " results");
    budget_->count_nodes(static_cast<std::size_t>(count), node.inputs.size());
    budget_->take(static_cast<std::size_t>(count) * name.size());
    for (std::size_t result = 0; std::cmp_less(result, count); ++result)
      op->result_types.push_back(op->converter == nullptr ? DType::float32
                                                          : result_type(op->node, result, types));
    std::vector<int> results;
    for (const std::optional<Shape>& shape : op->result_shapes(graph_, operands, budget_)) {
      const std::size_t result = results.size();
      const std::string own = result == 0 ? name : text(name, ':', result);
      const std::string alias = name + result_suffix(op->node, result);
      const int added =
          add_deferred(graph_, {claim(own), {}, op->result_types[result], shape, operands}, op, result);
      aliases.emplace_back(prefix_ + alias, added);
      const int replaced = (std::max)(replacement(own), replacement(alias));
      results.push_back(replaced < 0 ? added : replaced);
    }
    return results;
  }

  Builder& graph_;
  const Symbol& symbol_;
  std::map<std::string, Tensor> params_;
  const SymbolImportOptions& options_;
  const Converters& converters_;
  std::shared_ptr<Budget> budget_ = std::make_shared<Budget>(options_.limits);
  std::string prefix_;
  std::vector<int> used_;                  // by the symbol's node: how many of its results are read
  std::vector<std::vector<int>> results_;  // by the symbol's node
  std::map<std::string, int> variables_;
  std::map<std::string, int> repeats_;
  std::set<std::string> taken_;
  std::set<std::string> mapped_;
};

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
#endif

// ---- weft/interchange/mxnet/import/normalization_ops.hpp
#ifndef WEFT_INTERCHANGE_MXNET_IMPORT_NORMALIZATION_OPS_HPP
#define WEFT_INTERCHANGE_MXNET_IMPORT_NORMALIZATION_OPS_HPP

// ---- weft/interchange/mxnet/import/pooling_ops.hpp
#ifndef WEFT_INTERCHANGE_MXNET_IMPORT_POOLING_OPS_HPP
#define WEFT_INTERCHANGE_MXNET_IMPORT_POOLING_OPS_HPP

#include <limits>
#include <utility>

// ---- weft/interchange/mxnet/import/product_ops.hpp
#ifndef WEFT_INTERCHANGE_MXNET_IMPORT_PRODUCT_OPS_HPP
#define WEFT_INTERCHANGE_MXNET_IMPORT_PRODUCT_OPS_HPP

// Matrix products and convolutions.
namespace weft::detail::inline WEFT_ISA::from_mxnet {

inline bool has_channels_last(const Call& op) {
  return op.choice("layout", "NCHW NCW NCDHW NWC NHWC NDHWC").ends_with('C');
}

inline ConvolutionOptions convolution_options(const Call& op) {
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

/// A sum of planar convolutions, one for each layer of the kernel, with the depth in the batch.
auto convolve_volumes(const auto& op, ConvolutionOptions options) {
  const int channel = options.layout == Layout::nhwc ? 4 : 1;
  const Index margin = options.pad[0];
  const Sliding window{options.kernel[0], options.stride[0], options.dilate[0]};
  const auto x = pad(with_axis_moved(op[0], channel, 2), {{0, margin, 0, 0, 0}, {0, margin, 0, 0, 0}});
  const auto weight = with_axis_moved(op[1], channel, 2);
  const Shape in = op.shape_of(x);
  op.expect(op.shape_of(weight)[1] == window.size && window.span() <= in[1], "kernel ", options.kernel,
            " does not fit data ", op.shape(), " and weight ", op.shape(1));
  const Index depth = (in[1] - window.span()) / window.stride + 1;
  for (Dims* each : {&options.kernel, &options.stride, &options.dilate, &options.pad}) each->erase(0);
  options.layout = Layout::nchw;
  const auto layer = [&](Index tap) {
    const Index first = tap * window.dilation;
    const auto planes =
        sliced_along(x, 1, range(first, first + (depth - 1) * window.stride + 1, window.stride));
    return convolution(reshape(planes, Shape{in[0] * depth, in[2], in[3], in[4]}),
                       slice(weight, range(), tap), options);
  };
  auto total = layer(0);
  for (Index tap = 1; tap < window.size; ++tap) total += layer(tap);
  if (!op.flag("no_bias")) total = bias_add(total, op[2], axes(1));
  const Shape out = op.shape_of(total);
  return with_axis_moved(reshape(total, Shape{in[0], depth, out[1], out[2], out[3]}), 2, channel);
}

auto deconvolve(const auto& op) {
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
}

/// Contracts the last axis of one array with the first of the other. Transposing swaps those ends.
auto dot(const auto& op) {
  const auto a = op.flag("transpose_a") ? with_axis_moved(op.data(1), 0, op.rank() - 1) : op.data(1);
  op.expect(op.rank(1) > 0, "a scalar is not a matrix");
  const auto b = op.flag("transpose_b") ? with_axis_moved(op[1], op.rank(1) - 1, 0) : op[1];
  if (op.rank(1) <= 2) return matmul(a, b);
  const Shape right = op.shape_of(b);
  Shape result = op.shape_of(a);
  result.erase(result.size() - 1);
  for (int axis = 1; axis < right.size(); ++axis) result.push_back(right[axis]);
  return reshape(matmul(a, flatten(b)), result);
}

template <class Delay>
void add_products(Converters& table) {
  add<"FullyConnected">(table, [](const auto& op) {
    const FullyConnectedOptions options{.num_hidden = op.positive("num_hidden"),
                                        .flatten = op.flag("flatten", true)};
    const auto x = options.flatten && op.rank() == 1 ? flatten(op[0]) : op[0];
    return op.flag("no_bias") ? fully_connected(x, op[1], options)
                              : fully_connected(x, op[1], op[2], options);
  });
  add<"Convolution Convolution_v1">(table, [](const auto& op) {
    const ConvolutionOptions options = convolution_options(op);
    op.expect(op.rank(1) == op.rank(), "the ranks of the data and the weight differ");
    if (options.kernel.size() == 3) return convolve_volumes(op, options);
    return op.flag("no_bias") ? convolution(op[0], op[1], options)
                              : convolution(op[0], op[1], op[2], options);
  });
  add<"Deconvolution">(table, [](const auto& op) { return deconvolve(op); });
  add<"dot">(table, [](const auto& op) { return dot(op); });
  add<"batch_dot">(table, [](const auto& op) {
    return matmul(op.data(3), op[1], {op.flag("transpose_a"), op.flag("transpose_b")});
  });
  add<"_linalg_gemm2">(table, [](const auto& op) {
    const int rows = op.axis_of("axis", -2);
    const int inner = op.rank() - 2;
    op.expect(rows <= inner && op.rank(1) == op.rank(), "the inputs must be matrices of one rank");
    const auto product = matmul(with_axis_moved(op[0], rows, inner), with_axis_moved(op[1], rows, inner),
                                {op.flag("transpose_a"), op.flag("transpose_b")});
    return with_axis_moved(product * op.number("alpha", 1), inner, rows);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
#endif

namespace weft::detail::inline WEFT_ISA::from_mxnet {

/// The maximum or the sum of `count` windows along one axis. They may lie wholly outside the array.
template <class V>
V pool_along(V x, int axis, const Sliding& window, Index count, bool takes_maximum) {
  Shape shape = Call::shape_of(x);
  const AroundAxis size(shape, axis);
  const double lowest = x.dtype() == DType::float32 ? std::numeric_limits<float>::lowest()
                                                    : std::numeric_limits<double>::lowest();
  const Index after = greater(window.reach(count) - window.pad_before - size.length, 0);
  x = pad(reshape(x, Shape{size.outer, size.length, size.inner}),
          {{0, window.pad_before, 0}, {0, after, 0}, takes_maximum ? lowest : 0});
  const PoolingOptions options{.kernel = {window.size}, .stride = {window.stride}, .layout = Layout::nhwc};
  x = takes_maximum ? max_pool(x, options) : average_pool(x, options) * window.size;
  shape[axis] = count;
  return reshape(sliced_along(x, 1, range(0, count)), shape);
}

/// The windows of a Pooling op.
struct Pools {
  int first_axis;
  bool is_v1;  // it pads with zeros for a maximum too, and always divides an average by the whole kernel
  PoolingOptions options;
  Dims counts;

  explicit Pools(const Call& op)
      : first_axis(has_channels_last(op) ? 1 : 2), is_v1(op.node.op == "Pooling_v1") {
    const int spatial = op.rank() - 2;
    const std::string_view convention = op.choice("pooling_convention", "valid full same");
    if (op.dims("kernel").empty()) op.refuse("kernel", "given");
    if (convention == "same" && op.dims("pad") != Dims::filled(op.dims("pad").size(), 0))
      op.refuse("pad", "0 with the convention same");
    options = {op.per_axis("kernel", spatial, 1),
               op.per_axis("stride", spatial, 1),
               convention == "same" ? Dims::filled(spatial, 0) : op.per_axis("pad", spatial, 0),
               has_channels_last(op) ? Layout::nhwc : Layout::nchw,
               convention != "valid",
               op.flag("count_include_pad", true)};
    for (int axis = 0; axis < spatial; ++axis) {
      const Index padded = op.extent(0, first_axis + axis) + 2 * options.pad[axis];
      const Index room = padded - options.kernel[axis];
      const Index stride = options.stride[axis];
      op.expect(convention == "same" || room > (options.ceil_mode ? -stride : -1), "kernel ", options.kernel,
                " does not fit data ", op.partial_shape(op[0]));
      counts.push_back(convention == "same" ? ceil_div(padded, stride)
                                            : (room + (options.ceil_mode ? stride - 1 : 0)) / stride + 1);
    }
  }

  /// Whether weft's pooling has the same windows: it keeps none that start beyond the image.
  bool suit_weft(const Call& op) const {
    for (int axis = 0; axis < counts.size(); ++axis) {
      const Index last_start = (counts[axis] - 1) * options.stride[axis] - options.pad[axis];
      if (options.pad[axis] >= options.kernel[axis] || last_start >= op.extent(0, first_axis + axis))
        return false;
    }
    return !is_v1 && counts.size() <= 2 && op.choice("pooling_convention", "valid full same") != "same";
  }

  /// What an average divides by at each place of an axis. MXNet's average of no elements is 0, but NaN in a
  /// volume.
  Value divisors(const Call& op, int axis) const {
    const Index counted = options.count_include_pad ? options.pad[axis] : 0;
    const Index extent = op.extent(0, first_axis + axis);
    return op.table(op[0].dtype(), {counts[axis]}, [&](Index place) {
      if (is_v1) return options.kernel[axis];
      const Index start = place * options.stride[axis] - options.pad[axis];
      const Index size = lesser(start + options.kernel[axis], extent + counted) - greater(start, -counted);
      return counts.size() == 3 ? size : greater(size, 1);
    });
  }
};

auto pool_globally(const auto& op, auto x, std::string_view kind) {
  op.attributes.pass_over("kernel stride pad pooling_convention count_include_pad");
  const int first = has_channels_last(op) ? 1 : 2;
  const Layout layout = first == 1 ? Layout::nhwc : Layout::nchw;
  const auto spatial = axes(axes_between(first, first + op.rank() - 2));
  if (kind == "max") return (weft::max)(x, spatial, keepdims);
  if (kind == "avg") return op.rank() < 5 ? global_average_pool(x, layout) : mean(x, spatial, keepdims);
  return sum(x, spatial, keepdims);
}

auto pool_windows(const auto& op, auto x, std::string_view kind) {
  if (op.flag("global_pool")) return pool_globally(op, x, kind);
  const Pools pools(op);
  const PoolingOptions& options = pools.options;
  if (is_one_of(kind, "max avg") && pools.suit_weft(op))
    return kind == "max" ? max_pool(x, options) : average_pool(x, options);
  for (int spatial = 0; spatial < pools.counts.size(); ++spatial) {
    const int axis = pools.first_axis + spatial;
    Sliding window{options.kernel[spatial], options.stride[spatial], 1, options.pad[spatial]};
    if (pools.is_v1) {
      Dims zeros = Dims::filled(op.rank(), 0);
      zeros[axis] = std::exchange(window.pad_before, 0);
      x = pad(x, {zeros, zeros});
    }
    x = pool_along(x, axis, window, pools.counts[spatial], kind == "max");
    if (kind == "avg") x = x / apply_with<AlongAxis>(axes(axis), pools.divisors(op, spatial), x);
  }
  return x;
}

template <class Delay>
void add_pooling(Converters& table) {
  add<"Pooling Pooling_v1">(table, [](const auto& op) {
    const auto x = op.data(3, 5);
    const std::string_view kind = op.choice("pool_type", "max avg sum lp");
    if (kind != "lp") op.attributes.pass_over("p_value");
    const Index power = kind == "lp" ? op.positive("p_value") : 1;
    if (power > 3) op.refuse("p_value", "1, 2 or 3");
    const auto pooled = pool_windows(op, power == 1 ? x : power == 2 ? square(x) : square(x) * x, kind);
    return power == 1 ? pooled : power == 2 ? sqrt(pooled) : cube_root(pooled);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
#endif

namespace weft::detail::inline WEFT_ISA::from_mxnet {

/// With the second and third inputs as gamma and beta.
auto scaled_and_shifted(const auto& op, auto x, int axis) {
  return bias_add(x * apply_with<AlongAxis>(axes(axis), op[1], x), op[2], axes(axis));
}

Values batch_normalized(const auto& op) {
  const double epsilon = op.number("eps", 1e-3);
  const auto gamma = op.flag("fix_gamma", true) ? op.filled(op[0].dtype(), op.shape(2), 1) : op[1];
  const auto y = batch_norm(op[0], gamma, op[2], op[3], op[4], axes(op.axis_of("axis", 1)), epsilon);
  return op.flag("output_mean_var") ? Values{y, op[3], rsqrt(op[4] + epsilon)} : Values{y};
}

Values layer_normalized(const auto& op) {
  const int axis = op.axis_of("axis", -1);
  const double epsilon = op.number("eps", 1e-5);
  const auto y = scaled_and_shifted(op, layer_norm(op[0], axes(axis), epsilon), axis);
  if (!op.flag("output_mean_var")) return {y};
  return {y, mean(op[0], axes(axis), keepdims), sqrt(variance(op[0], axes(axis), keepdims) + epsilon)};
}

/// Gamma and beta have a value for each group, or from MXNet 2 on for each channel.
Values group_normalized(const auto& op) {
  const Shape shape = op.shape_of(op.data(3));
  const Index groups = op.positive("num_groups", 1);
  op.expect(shape[1] % groups == 0, "num_groups ", groups, " does not divide the channels of ", shape);
  const double epsilon = op.number("eps", 1e-5);
  const auto x = reshape(op[0], Shape{shape[0], groups, -1});
  const auto normal = layer_norm(x, axes(2), epsilon);
  const auto y = op.shape(1) == Shape{groups} ? reshape(scaled_and_shifted(op, normal, 1), shape)
                                              : scaled_and_shifted(op, reshape(normal, shape), 1);
  if (!op.flag("output_mean_var")) return {y};
  return {y, mean(x, axes(2)), sqrt(variance(x, axes(2)) + epsilon)};
}

template <class Delay>
void add_normalizations(Converters& table) {
  add<"BatchNorm BatchNorm_v1 CuDNNBatchNorm _contrib_SyncBatchNorm">(
      table, [](const auto& op) { return batch_normalized(op); });
  add<"LayerNorm">(table, [](const auto& op) { return layer_normalized(op); });
  add<"GroupNorm">(table, [](const auto& op) { return group_normalized(op); });
  add<"InstanceNorm">(table, [](const auto& op) {
    return scaled_and_shifted(
        op, layer_norm(op.data(3), axes(axes_between(2, op.rank())), op.number("eps", 1e-3)), 1);
  });
  add<"L2Normalization">(table, [](const auto& op) {
    const std::string_view mode = op.choice("mode", "instance channel spatial");
    const auto x = op.data(mode == "spatial" ? 3 : 2);
    const Dims along = axes_between(mode == "spatial" ? 2 : 1, mode == "channel" ? 2 : op.rank());
    return x / sqrt(sum(square(x), axes(along), keepdims) + op.number("eps", 1e-10));
  });
  add<"LRN">(table, [](const auto& op) {
    const Index size = op.positive("nsize");
    if (size % 2 == 0) op.refuse("nsize", "odd");
    const auto squares = pool_along(square(op.data(2)), 1, {size, 1, 1, size / 2}, op.extent(0, 1), false);
    const double scale = op.number("alpha", 1e-4) / static_cast<double>(size);
    return op[0] * pow(squares * scale + op.number("knorm", 2), -op.number("beta", 0.75));
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
#endif

// ---- weft/interchange/mxnet/import/recurrent_ops.hpp
#ifndef WEFT_INTERCHANGE_MXNET_IMPORT_RECURRENT_OPS_HPP
#define WEFT_INTERCHANGE_MXNET_IMPORT_RECURRENT_OPS_HPP

namespace weft::detail::inline WEFT_ISA::from_mxnet {

/// MXNet's fused RNN, unrolled. Its one vector of parameters holds the weights of each layer and direction,
/// for the input and then for the state, and after all those the biases in the same order.
template <class V>
class Recurrence {
 public:
  explicit Recurrence(const Call& op)
      : op_(op),
        mode_(op.choice("mode", "rnn_relu rnn_tanh lstm gru")),
        size_(op.positive("state_size")),
        rows_(size_ * (mode_ == "lstm"  ? 4
                       : mode_ == "gru" ? 3
                                        : 1)),
        directions_(op.flag("bidirectional") ? 2 : 1),
        cells_(op.positive("num_layers") * directions_) {
    for (const char* key : {"projection_size", "lstm_state_clip_min", "lstm_state_clip_max"}) {
      if (op.has(key)) op.refuse(key, "None in weft");
    }
    op.attributes.pass_over("p lstm_state_clip_nan");  // inference drops nothing, and there is no clipping
    if (op.flag("use_sequence_length")) op.refuse("use_sequence_length", "False in weft");
    const Index inputs = op.shape_of(op.data(3, 3))[2];
    next_bias_ = element_count({directions_, rows_, inputs + size_}) +
                 element_count({cells_ - directions_, rows_, (directions_ + 1) * size_});
    const Shape wanted{next_bias_ + 2 * cells_ * rows_};
    op.expect(op.shape(1) == wanted, "the parameters have shape ", op.shape(1), ", not ", wanted);
  }

  Values run() {
    V x = op_[0];
    for (Index cell = 0; cell < cells_; cell += directions_) {
      std::vector<V> sequences;
      for (Index direction = 0; direction < directions_; ++direction)
        sequences.push_back(scan(x, cell + direction, direction == 1));
      x = concat(axes(2), sequences);
    }
    if (!op_.flag("state_outputs")) return {x};
    Values results{x, stack(axes(0), states_)};
    if (mode_ == "lstm") results.push_back(stack(axes(0), memories_));
    return results;
  }

 private:
  V take(Index& next, const Shape& shape) const {
    const Index first = std::exchange(next, next + element_count(shape));
    return reshape(sliced_along(V(op_[1]), 0, range(first, next)), shape);
  }

  V initial(int input, Index cell) const {
    const Shape wanted{cells_, op_.extent(0, 1), size_};
    if (input < op_.size() && !op_.is_given(input)) return op_.filled(op_[0].dtype(), {wanted[1], size_}, 0);
    op_.expect(op_.shape(input) == wanted, "the state has shape ", op_.shape(input), ", not ", wanted);
    return slice(V(op_[input]), cell);
  }

  V scan(V x, Index cell, bool backward) {
    const Shape shape = op_.shape_of(x);
    const V input_weight = take(next_weight_, {rows_, shape[2]});
    const V state_weight = take(next_weight_, {rows_, size_});
    const V from_inputs = fully_connected(x, input_weight, take(next_bias_, {rows_}), {.flatten = false});
    const V state_bias = take(next_bias_, {rows_});
    V state = initial(2, cell);
    V memory = mode_ == "lstm" ? initial(3, cell) : state;
    std::vector<V> sequence;
    for (Index time = 0; time < shape[0]; ++time) {
      step(slice(from_inputs, backward ? shape[0] - 1 - time : time),
           fully_connected(state, state_weight, state_bias), state, memory);
      sequence.push_back(state);
    }
    if (backward) std::ranges::reverse(sequence);
    states_.push_back(state);
    memories_.push_back(memory);
    return stack(axes(0), sequence);
  }

  void step(V from_input, V from_state, V& state, V& memory) const {
    const auto part = [&](V gates, Index gate) {
      return sliced_along(gates, 1, range(gate * size_, (gate + 1) * size_));
    };
    const auto gate = [&](Index which) { return part(from_input, which) + part(from_state, which); };
    if (mode_ == "lstm") {
      memory = sigmoid(gate(1)) * memory + sigmoid(gate(0)) * tanh(gate(2));
      state = sigmoid(gate(3)) * tanh(memory);
    } else if (mode_ == "gru") {
      const V candidate = tanh(part(from_input, 2) + sigmoid(gate(0)) * part(from_state, 2));
      state = candidate + sigmoid(gate(1)) * (state - candidate);
    } else {
      state = mode_ == "rnn_relu" ? relu(gate(0)) : tanh(gate(0));
    }
  }

  const Call& op_;
  std::string_view mode_;
  Index size_;
  Index rows_;  // of a weight: the state's size for each gate
  Index directions_;
  Index cells_;  // one for each layer and direction
  Index next_weight_ = 0;
  Index next_bias_ = 0;
  std::vector<V> states_;  // each cell's last
  std::vector<V> memories_;
};

template <class Delay>
void add_recurrent_ops(Converters& table) {
  add<"RNN">(table, [](const auto& op) { return Recurrence<decltype(op[0])>(op).run(); });
}

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
#endif

// ---- weft/interchange/mxnet/import/reduction_ops.hpp
#ifndef WEFT_INTERCHANGE_MXNET_IMPORT_REDUCTION_OPS_HPP
#define WEFT_INTERCHANGE_MXNET_IMPORT_REDUCTION_OPS_HPP

namespace weft::detail::inline WEFT_ISA::from_mxnet {

/// No axes mean all of them, even with `exclude`.
inline Dims reduced_axes(const Call& op) {
  const Dims given = op.dims("axis");
  const AxisSet named = resolve_axes(op.node.op, given, op.rank());
  const bool excludes = op.flag("exclude");
  Dims found;
  for (int axis = 0; axis < op.rank(); ++axis) {
    if (given.empty() || named.has(axis) != excludes) found.push_back(axis);
  }
  return found;
}

template <template <Reduced> class Op, class V>
V reduced(const Call& op, V x) {
  const Dims along = reduced_axes(op);
  const V kept = reduce<Op>(x, axes(along), keepdims);
  return op.flag("keepdims") ? kept : squeeze(kept, axes(along));
}

/// A mask of the positions is not supported.
Values top_elements(const auto& op) {
  const std::string_view wanted = op.choice("ret_typ", "indices value both");
  const auto x = op.is_none("axis") ? reshape(op[0], Shape{-1}) : op[0];
  const int axis = op.is_none("axis") ? 0 : op.axis_of("axis", -1);
  const Index count = op.integer("k", 1) > 0 ? op.integer("k", 1) : op.shape_of(x)[axis];
  // Unlike plain negation, this reverses the order of unsigned integers and of the lowest signed one too.
  const auto ordered = [&](auto y) {
    return !op.flag("is_ascend") ? y : is_floating(y.dtype()) ? -y : -y - 1;
  };
  const auto [top, places] = top_k(ordered(x), count, axes(axis));
  const auto values = ordered(top);
  return wanted == "both" ? Values{values, places} : Values{wanted == "value" ? values : places};
}

/// In double, where the squares of floats stay in range. Doubles are scaled.
auto euclidean_norm(const auto& op) {
  const auto x = as_type(op[0], DType::float64);
  if (op[0].dtype() != DType::float64 || element_count(op.partial_shape(x)) == 0)
    return sqrt(reduced<Sum>(op, square(x)));
  const auto scale = scale_for_squares((weft::max)(abs(x), axes(reduced_axes(op)), keepdims));
  return sqrt(reduced<Sum>(op, square(x * scale))) / reduced<Max>(op, scale);
}

template <class Delay>
void add_reductions(Converters& table) {
  add<"sum">(table, [](const auto& op) { return reduced<Sum>(op, op[0]); });
  add<"mean">(table, [](const auto& op) { return reduced<Mean>(op, op[0]); });
  add<"prod">(table, [](const auto& op) { return reduced<Prod>(op, op[0]); });
  add<"max">(table, [](const auto& op) { return reduced<Max>(op, op[0]); });
  add<"min">(table, [](const auto& op) { return reduced<Min>(op, op[0]); });
  add<"argmax">(table, [](const auto& op) { return reduced<ArgMax>(op, op[0]); });
  add<"argmin">(table, [](const auto& op) { return reduced<ArgMin>(op, op[0]); });
  add<"nansum">(table, [](const auto& op) { return reduced<Sum>(op, where(isnan(op[0]), 0, op[0])); });
  add<"norm">(table, [](const auto& op) {
    if (op.choice("ord", "2 1") == "2") return euclidean_norm(op);
    const bool widens = op.type("out_dtype", op[0].dtype()) == DType::float64;
    return reduced<Sum>(op, abs(widens ? as_type(op[0], DType::float64) : op[0]));
  });
  add<"topk">(table, [](const auto& op) { return top_elements(op); });
}

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
#endif

// ---- weft/interchange/mxnet/import/source_ops.hpp
#ifndef WEFT_INTERCHANGE_MXNET_IMPORT_SOURCE_OPS_HPP
#define WEFT_INTERCHANGE_MXNET_IMPORT_SOURCE_OPS_HPP

#include <cmath>

// Ops that make an array of some shape.
namespace weft::detail::inline WEFT_ISA::from_mxnet {

inline Value arange(const Call& op) {
  if (op.flag("infer_range") && !op.has("stop"))
    op.refuse("stop", "given: weft does not infer it from later ops");
  const DType dtype = op.type("dtype", DType::float32);
  const double start = op.has("stop") ? op.number("start") : 0;
  const double step = op.number("step", 1);
  const Index repeats = op.positive("repeat", 1);
  const double count = std::ceil((op.number(op.has("stop") ? "stop" : "start") - start) / step);
  op.expect(count >= 0 && count < 0x1p31, "start, stop and step give ", count, " elements");
  const auto in_type = [&](double number) { return is_floating(dtype) ? number : std::trunc(number); };
  return op.table(dtype, {static_cast<Index>(count) * repeats}, [&](Index at) {
    const Index steps = at / repeats;
    return in_type(start) + static_cast<double>(steps) * in_type(step);
  });
}

template <class Delay>
void add_source_ops(Converters& table) {
  add<"_zeros _ones _full">(table, [](const auto& op) {
    const Shape shape = op.dims("shape");
    if (!op.has_scalars && element_count(shape) == 0)
      op.refuse("shape", "known: weft does not infer a 0 from later ops");
    return op.filled(op.type("dtype", DType::float32), shape,
                     op.node.op == "_full"   ? op.number("value", 0)
                     : op.node.op == "_ones" ? 1
                                             : 0);
  });
  add<"zeros_like ones_like">(table, [](const auto& op) {
    return weft::apply<BroadcastLike>(op.filled(op[0].dtype(), {}, op.node.op == "ones_like" ? 1 : 0), op[0]);
  });
  add<"_arange">(table, [](const auto& op) { return arange(op); });
  add<"shape_array">(table, [](const auto& op) {
    return op.table(DType::int64, {op.rank()}, [&](Index axis) { return op.extent(0, axis); });
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
#endif

namespace weft {
namespace detail::inline WEFT_ISA::from_mxnet {

template <class Delay>
const Converters& converters() {
  static const Converters* const all = [] {  // never destroyed, so that it serves at exit too
    Converters table;
    for (const auto add_family :
         {add_unary_ops<Delay>, add_real_functions<Delay>, add_binary_ops<Delay>, add_logic_ops<Delay>,
          add_activations<Delay>, add_products<Delay>, add_pooling<Delay>, add_normalizations<Delay>,
          add_reductions<Delay>, add_reshaping_ops<Delay>, add_repeating_ops<Delay>, add_source_ops<Delay>,
          add_slicing_ops<Delay>, add_image_ops<Delay>, add_recurrent_ops<Delay>})
      add_family(table);
    return new Converters(std::move(table));
  }();
  return *all;
}

}  // namespace detail::inline WEFT_ISA::from_mxnet

inline namespace WEFT_ISA {

/// Adds an MXNet symbol's nodes under their names, as they act in inference. `params` is what `read_params`
/// returns; a variable that it lacks is an input to feed. Ops that weft lacks are an error only when a
/// Session needs them. On an error the graph is left as it was. Move `params` in to save a copy of the
/// weights.
template <class Delay = void>
ImportedSymbol import_symbol(Graph& graph, const Symbol& symbol, std::map<std::string, Tensor> params = {},
                             const SymbolImportOptions& options = {}) {
  using Builder = std::conditional_t<std::is_void_v<Delay>, detail::GraphBuilder, Delay>;
  Builder& builder = builder_of(graph);
  const std::lock_guard lock(builder.mutex);
  std::optional<detail::from_mxnet::Importer<Builder>> importer;
  detail::importing::add_all_or_none(builder, "import_symbol", [&] {
    importer.emplace(builder, symbol, std::move(params), options, detail::from_mxnet::converters<Delay>());
  });
  for (const auto& [alias, node] : importer->aliases) {
    if (builder.names.find(alias) < 0) builder.names.bind(alias, node);
  }
  return std::move(importer->imported);
}

}  // namespace WEFT_ISA
}  // namespace weft
#endif

#pragma pop_macro("max")
#pragma pop_macro("min")
#endif
