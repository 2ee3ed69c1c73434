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

// ---- weft/tensorflow.hpp
#ifndef WEFT_TENSORFLOW_HPP
#define WEFT_TENSORFLOW_HPP

// Running TensorFlow's graphs, and writing graphs that it runs. It is apart from weft.hpp because even
// parsing it takes seconds.

// <windows.h> defines these as macros.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

// ---- weft/interchange/tensorflow/export/export.hpp
#ifndef WEFT_INTERCHANGE_TENSORFLOW_EXPORT_EXPORT_HPP
#define WEFT_INTERCHANGE_TENSORFLOW_EXPORT_EXPORT_HPP

#include <vector>

namespace weft {
inline namespace WEFT_ISA {

/// A GraphDef that TensorFlow runs, of what `outputs` need, or else the graph's own outputs. Nodes keep their
/// names, inputs become Placeholders and parameters Consts. An op with no counterpart is a ValueError.
WEFT_SHARED GraphDef export_graph_def(const Graph& graph, const std::vector<Value>& outputs = {});

/// The same for an expression or a model.
template <class Reflectable>
  requires requires(const Reflectable& source) { reflect(source); }
GraphDef export_graph_def(const Reflectable& source) {
  return export_graph_def(reflect(source));
}

}  // namespace WEFT_ISA
}  // namespace weft

#ifndef WEFT_COMPILED

// ---- weft/interchange/tensorflow/export/export_impl.hpp
#ifndef WEFT_INTERCHANGE_TENSORFLOW_EXPORT_EXPORT_IMPL_HPP
#define WEFT_INTERCHANGE_TENSORFLOW_EXPORT_EXPORT_IMPL_HPP

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>

// ---- weft/interchange/tensorflow/export/arrays.hpp
#ifndef WEFT_INTERCHANGE_TENSORFLOW_EXPORT_ARRAYS_HPP
#define WEFT_INTERCHANGE_TENSORFLOW_EXPORT_ARRAYS_HPP

#include <numbers>
#include <string>

// ---- weft/interchange/tensorflow/export/writer.hpp
#ifndef WEFT_INTERCHANGE_TENSORFLOW_EXPORT_WRITER_HPP
#define WEFT_INTERCHANGE_TENSORFLOW_EXPORT_WRITER_HPP

#include <map>
#include <string>
#include <utility>
#include <vector>

// ---- weft/interchange/exporting.hpp
#ifndef WEFT_INTERCHANGE_EXPORTING_HPP
#define WEFT_INTERCHANGE_EXPORTING_HPP

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

// The frame that every exporter shares. It walks the nodes that the outputs need, and has a framework's
// *writer* spell each as one or more of that framework's ops.
//
// A framework's *table* has a row for each of weft's ops that it can write. A composite with a row stays one
// node, where the row's `takes` agrees. Any other is opened, and its parts are written one by one.
namespace weft::detail::exporting {

/// Whether a row can write a composite whole. `readers` counts the uses of each node of the graph.
using TakesWhole = bool (*)(const GraphBuilder& graph, int node, const List<int>& readers);

template <class Writer>
struct Row {
  typename Writer::Written (*write)(const Writer& w) = nullptr;
  TakesWhole takes = nullptr;
};

template <class Writer>
class Table {
 public:
  /// `ops` are names parted by spaces. A later row replaces an earlier one.
  void add(std::string_view ops, decltype(Row<Writer>::write) write, TakesWhole takes = nullptr) {
    while (!ops.empty()) rows_[take_until(ops, " ")] = {write, takes};
  }

  /// Or null. An imported node has none, even if its op has the name of one of weft's.
  const Row<Writer>* find(const NodeRecord& node) const {
    const auto found = rows_.find(node.op);
    return found == rows_.end() || node.deferred ? nullptr : &found->second;
  }

 private:
  std::map<std::string_view, Row<Writer>> rows_;
};

/// How often the outputs, and the nodes that they need, read each node.
inline List<int> count_readers(const GraphBuilder& graph, const std::vector<int>& outputs) {
  List<int> readers(graph.size(), 0);
  for (const int output : outputs) ++readers[output];
  for (int node = graph.size() - 1; node >= 0; --node) {
    for (const int input : graph.operands(node)) readers[input] += readers[node] > 0 ? 1 : 0;
  }
  return readers;
}

/// The value of a floating-point literal.
inline std::optional<double> number_in(const NodeRecord& node) {
  if (node.info->kind != Kind::constant || !is_floating(node.dtype)) return std::nullopt;
  return node.literal.as<double>();
}

inline Tensor literal_in(const NodeRecord& node) {
  return visit_dtype(node.dtype, [&]<class T>(T) { return Tensor(node.literal.as<T>()); });
}

/// The one axis of a softmax or a batch norm that works on floats, counted as the node counts it.
inline std::optional<Index> only_axis(const GraphBuilder& graph, int node) {
  const Dims along = attributes_of<Axes>(graph, node).axis;
  const NodeRecord& x = graph[graph[node].inputs[0]];
  const bool fits = along.size() == 1 && is_floating(x.dtype) && x.dtype == graph.dtype(node);
  return fits ? std::optional(along[0]) : std::nullopt;
}

/// Whether an `elu` or a `leaky_relu` is what frameworks have: float32, with a literal for its second
/// operand.
inline bool has_literal_slope(const GraphBuilder& graph, int node, const List<int>& /*readers*/) {
  return graph.dtype(node) == DType::float32 && number_in(graph[graph[node].inputs[1]]);
}

/// Whether a batch norm is what frameworks fuse: float32, four given vectors of one length, and a literal
/// epsilon.
inline bool is_plain_batch_norm(const GraphBuilder& graph, int node) {
  const auto in = graph.operands(node);
  if (in.size() != 6 || graph.dtype(node) != DType::float32 || !only_axis(graph, node)) return false;
  const auto& shape = graph[in[1]].shape;
  const auto is_like_gamma = [&](int each) {
    return graph[each].shape == shape && graph.dtype(each) == DType::float32;
  };
  return shape && shape->size() == 1 && number_in(graph[in[5]]) &&
         std::ranges::all_of(in.subspan(1, 4), is_like_gamma);
}

/// One node on its way out, as a writer sees it. `W` names an array of the file that is being written.
template <class W>
struct NodeExport {
  using Written = W;

  std::string_view function;  // for errors
  const GraphBuilder& graph;
  const NodeRecord& node;
  std::vector<Written> in;  // the operands, which are written already
  bool is_output;
  std::set<std::string>& taken;  // every name in the graph or the file
  const List<bool>& needed;      // by node

  [[noreturn]] void refuse(const auto&... why) const {
    fail<ValueError>(function, ": the op ", node.op, " of node \"", node.name, "\" ", why...);
  }

  /// The result's shape, for an op that is written as a reshape, which can work out one extent.
  Shape shape_to_reshape_to() const {
    if (!node.shape || std::ranges::count(*node.shape, Index{dynamic}) > 1)
      refuse("needs all its extents but one to be known");
    return *node.shape;
  }

  template <class A>
  A attributes() const {
    return attributes_of<A>(graph, static_cast<int>(&node - graph.nodes.data()));
  }

  /// Of an op that works along one.
  Index axis() const { return attributes<Axes>().axis[0]; }

  const NodeRecord& operand(std::size_t input) const { return graph[node.inputs[input]]; }

  const Shape& shape(std::size_t input = 0) const {
    if (!operand(input).shape) refuse("needs the rank of operand ", input, " to be known");
    return *operand(input).shape;
  }

  const Shape& known_shape(std::size_t input = 0) const {
    if (!is_known(shape(input))) refuse("needs the shape of operand ", input, " to be known");
    return shape(input);
  }

  /// Takes `stem`, or else the first free one of it with `separator` and a number.
  std::string claim(const std::string& stem, std::string_view separator) const {
    std::string name = stem;
    for (int number = 1; !taken.insert(name).second; ++number) name = text(stem, separator, number);
    return name;
  }
};

/// The first operand, a vector, shaped to broadcast along one axis of the second.
auto write_along(const auto& w, Index axis) {
  Dims shape = Dims::filled(static_cast<int>(axis < 0 ? -axis : w.shape(1).size() - axis), 1);
  shape[0] = -1;
  return shape.size() == 1 ? w.in[0] : w.reshape(w.in[0], shape);
}

/// The rows that need only a writer's `reshape`, `concat`, `pad` and `cast`.
template <class Writer>
void add_common_rows(Table<Writer>& table) {
  table.add("AlongAxis", [](const Writer& w) { return write_along(w, w.axis()); });
  table.add("Concat", [](const Writer& w) { return w.concat(w.in, w.axis()); });
  table.add("Pad", [](const Writer& w) {
    const auto padding = w.template attributes<PadOptions>();
    return w.pad(w.in[0], padding.before, padding.after, padding.value);
  });
  table.add("RoundNarrow", [](const Writer& w) {
    const bool is_bfloat16 = w.template attributes<RoundNarrow::Attributes>().is_bfloat16;
    return w.cast(w.cast(w.in[0], is_bfloat16 ? DType::bfloat16 : DType::float16), w.node.dtype);
  });
}

/// Writes what `outputs` need, or else the graph's own outputs. `families` fill the table. An `exporter`
/// writes one node in `write(node, row)`, where the row may be null, and makes the file in `finish(outputs)`.
template <class Writer>
auto export_with(auto exporter, std::initializer_list<void (*)(Table<Writer>&)> families,
                 std::string_view function, const Graph& whole, const std::vector<Value>& outputs) {
  using Written = typename Writer::Written;
  Table<Writer> table;
  add_common_rows(table);
  for (const auto add_family : families) add_family(table);
  const GraphBuilder& source = builder_of(whole);
  const std::lock_guard lock(source.mutex);
  std::vector<int> wanted = output_nodes(whole, outputs);
  const List<int> readers = count_readers(source, wanted);
  const auto opened = open_for_export(source, wanted, [&](int node) {
    const auto* row = table.find(source[node]);
    return row != nullptr && row->takes != nullptr && row->takes(source, node, readers);
  });
  const GraphBuilder& graph = *opened;
  const List<bool> needed = needed_nodes(graph, wanted);
  const std::set<int> is_output(wanted.begin(), wanted.end());
  std::set<std::string> taken;
  for (const NodeRecord& node : graph.nodes) taken.insert(node.name);
  List<Written> written(graph.size());
  const auto written_for = [&](const std::vector<int>& nodes) {
    std::vector<Written> all;
    for (const int node : nodes) all.push_back(written[node]);
    return all;
  };
  for (int node = 0; node < graph.size(); ++node) {
    if (!needed[node]) continue;
    written[node] = exporter.write({function, graph, graph[node], written_for(graph[node].inputs),
                                    is_output.contains(node), taken, needed},
                                   table.find(graph[node]));
  }
  return exporter.finish(written_for(wanted));
}

}  // namespace weft::detail::exporting
#endif

namespace weft::detail::inline WEFT_ISA::tensorflow {

/// A tensor of the GraphDef that is being written.
struct Written {
  std::string name;
  DType dtype = DType::float32;
};

inline AttrValue type_attr(DType dtype) { return {.type = to_data_type(dtype)}; }
inline AttrValue list_attr(const Dims& numbers) {
  return {.list = ListValue{.i = {numbers.begin(), numbers.end()}}};
}

/// Writes the TensorFlow nodes that stand for one of weft's.
struct Writer : exporting::NodeExport<Written> {
  using Attrs = std::map<std::string, AttrValue>;

  std::vector<NodeDef>& nodes;
  std::string name;  // the node's, made legal

  /// With exactly these attributes.
  Written bare(std::string_view op, const std::vector<Written>& inputs, Attrs attrs, DType result) const {
    NodeDef def{claim((name + '/').append(op), "_"), std::string(op)};
    for (const Written& input : inputs) def.input.push_back(input.name);
    def.attr = std::move(attrs);
    nodes.push_back(std::move(def));
    return {nodes.back().name, result};
  }

  /// `T`, and the result's type unless it is given, are the first input's.
  Written op(std::string_view kind, const std::vector<Written>& inputs, Attrs attrs = {},
             std::optional<DType> result = {}) const {
    attrs.try_emplace("T", type_attr(inputs[0].dtype));
    return bare(kind, inputs, std::move(attrs), result.value_or(inputs[0].dtype));
  }

  Written constant(const Tensor& value) const {
    return bare("Const", {},
                {{"dtype", type_attr(value.dtype())}, {"value", {.tensor = to_tensor_proto(value)}}},
                value.dtype());
  }

  Written number(DType dtype, auto value) const {
    return constant(visit_dtype(dtype, [&]<class T>(T) { return Tensor(static_cast<T>(value)); }));
  }

  /// Bounds that stand for an open end are cut down to fit.
  Written integers(const auto& values, const Shape& shape) const {
    Tensor tensor(DType::int32, shape);
    for (std::int32_t* next = tensor.data<std::int32_t>(); const Index value : values)
      *next++ = static_cast<std::int32_t>(std::clamp<Index>(value, -0x7FFFFFFF, 0x7FFFFFFF));
    return constant(tensor);
  }

  Written integers(const Dims& values) const { return integers(values, {values.size()}); }
  Written integer(Index value) const { return number(DType::int32, value); }

  Written times(const Written& x, double factor) const { return op("Mul", {x, number(x.dtype, factor)}); }

  Written cast(const Written& x, DType to) const {
    return x.dtype == to ? x : bare("Cast", {x}, {{"SrcT", type_attr(x.dtype)}, {"DstT", type_attr(to)}}, to);
  }

  Written shape_of(const Written& x) const { return op("Shape", {x}, {}, DType::int32); }
  /// A scalar.
  Written extent(const Written& x, Index axis) const { return slice(shape_of(x), {{axis}, {axis + 1}, {0}}); }
  Written reshape(const Written& x, const Dims& shape) const { return op("Reshape", {x, integers(shape)}); }
  Written transpose(const Written& x, const Dims& order) const {
    return op("Transpose", {x, integers(order)});
  }
  Written expand(const Written& x, Index axis) const { return op("ExpandDims", {x, integer(axis)}); }
  Written squeeze(const Written& x, const Dims& axes) const {
    return axes.empty() ? x : op("Squeeze", {x}, {{"squeeze_dims", list_attr(axes)}});
  }

  Written concat(std::vector<Written> parts, Index axis) const {
    if (parts.size() == 1) return parts[0];
    const auto count = std::ssize(parts);
    parts.push_back(integer(axis));
    return op("ConcatV2", parts, {{"N", {.i = count}}});
  }

  /// An empty side means zeros.
  Written pad(const Written& x, const Dims& before, const Dims& after, double value) const {
    std::vector<Index> pairs;
    for (int axis = 0; axis < greater(before.size(), after.size()); ++axis)
      pairs.insert(pairs.end(), {before.empty() ? 0 : before[axis], after.empty() ? 0 : after[axis]});
    if (std::ranges::count(pairs, 0) == std::ssize(pairs)) return x;
    return op("PadV2", {x, integers(pairs, {pairs.size() / 2, 2}), number(x.dtype, value)});
  }

  Written slice(const Written& x, Slicing by) const {
    Index shrunk = 0;
    for (int axis = 0; axis < by.step.size(); ++axis) {
      if (by.step[axis] != 0) continue;
      shrunk |= Index{1} << axis;
      by.step[axis] = 1;
    }
    if (by.step.empty()) return x;
    return op("StridedSlice", {x, integers(by.begin), integers(by.end), integers(by.step)},
              {{"Index", type_attr(DType::int32)}, {"shrink_axis_mask", {.i = shrunk}}});
  }

  Written gather(const Written& x, const Written& indices, Index axis, Index batch_dims = 0) const {
    return bare("GatherV2", {x, indices, integer(axis)},
                {{"Tparams", type_attr(x.dtype)},
                 {"Tindices", type_attr(indices.dtype)},
                 {"Taxis", type_attr(DType::int32)},
                 {"batch_dims", {.i = batch_dims}}},
                x.dtype);
  }

  /// One of the results of the node that `first` comes from.
  static Written result(const Written& first, Index which, DType dtype) {
    return {text(first.name, ':', which), dtype};
  }
};

using Exporters = exporting::Table<Writer>;

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
#endif

// TensorFlow's spelling of weft's elementwise ops, reductions and views.
namespace weft::detail::inline WEFT_ISA::tensorflow {

WEFT_SHARED inline Written listed_axes(const Writer& w) {
  const auto along = w.attributes<Axes>();
  if (!along.all) return w.integers(along.axis);
  return w.bare("Range", {w.integer(0), w.op("Rank", {w.in[0]}, {}, DType::int32), w.integer(1)}, {},
                DType::int32);
}

/// The order that swaps a selection's axis with the last, and back.
inline Dims selected_axis_last(const Writer& w) {
  Dims order;
  while (order.size() < w.shape(0).size()) order.push_back(order.size());
  std::swap(order[resolve_axis(w.node.op, w.axis(), order.size())], order[order.size() - 1]);
  return order;
}

WEFT_SHARED inline void add_array_exporters(Exporters& table) {
  // The ops that have the same name there.
  table.add(
      "Sub Mul DivNoNan FloorMod Neg Square Minimum Maximum Abs Sign Floor Ceil Round Sqrt Rsqrt Exp Expm1 "
      "Log Log1p Pow Sin Cos Tan Atan2 Tanh Erf Erfc Relu Sigmoid Softplus Equal NotEqual Less LessEqual "
      "Greater GreaterEqual IsNan Identity StopGradient PreventGradient",
      [](const Writer& w) { return w.op(w.node.op, w.in, {}, w.node.dtype); });
  table.add("LogicalAnd LogicalOr LogicalNot",
            [](const Writer& w) { return w.bare(w.node.op, w.in, {}, DType::boolean); });
  table.add("Add", [](const Writer& w) { return w.op("AddV2", w.in); });
  table.add("Div", [](const Writer& w) {
    return w.op(is_floating(w.node.dtype) ? "RealDiv" : "TruncateDiv", w.in);
  });
  table.add("LogicalXor", [](const Writer& w) { return w.op("NotEqual", w.in); });
  table.add("Where", [](const Writer& w) {
    return w.op("SelectV2", w.in, {{"T", type_attr(w.node.dtype)}}, w.node.dtype);
  });
  table.add("Clip",
            [](const Writer& w) { return w.op("Minimum", {w.op("Maximum", {w.in[0], w.in[1]}), w.in[2]}); });
  table.add("Cast", [](const Writer& w) { return w.cast(w.in[0], w.node.dtype); });
  table.add("StraightThrough", [](const Writer& w) { return w.in[1]; });
  table.add("Gelu", [](const Writer& w) {
    const Written twice = w.op("Erfc", {w.times(w.in[0], -std::numbers::sqrt2 / 2)});
    return w.op("Mul", {w.times(w.in[0], 0.5), twice});
  });
  table.add("TanhSlope", [](const Writer& w) {
    const Written rising = w.times(w.op("Sigmoid", {w.times(w.in[0], 2)}), 4);
    return w.op("Mul", {rising, w.op("Sigmoid", {w.times(w.in[0], -2)})});
  });
  table.add("BinaryCrossEntropyWithLogits", [](const Writer& w) {
    const Written no =
        w.op("Mul", {w.op("Sub", {w.number(w.node.dtype, 1), w.in[1]}), w.op("Softplus", {w.in[0]})});
    return w.op("AddV2", {no, w.op("Mul", {w.in[1], w.op("Softplus", {w.op("Neg", {w.in[0]})})})});
  });
  table.add("BinaryCrossEntropy", [](const Writer& w) {
    const Written floor = w.number(w.node.dtype, -100);
    const Written yes = w.op("Maximum", {w.op("Log", {w.in[0]}), floor});
    const Written no = w.op("Maximum", {w.op("Log1p", {w.op("Neg", {w.in[0]})}), floor});
    return w.op("Sub", {w.op("Mul", {w.op("Sub", {w.in[1], w.number(w.node.dtype, 1)}), no}),
                        w.op("Mul", {w.in[1], yes})});
  });
  table.add("BroadcastLike", [](const Writer& w) {
    return w.op("BroadcastTo", {w.in[0], w.op("BroadcastArgs", {w.shape_of(w.in[0]), w.shape_of(w.in[1])})});
  });

  table.add("Sum Mean Prod Max Min", [](const Writer& w) {
    return w.op(w.node.op, {w.in[0], listed_axes(w)}, {{"keep_dims", {.b = w.node.info->keeps_axes}}});
  });
  table.add("ProdGradient", [](const Writer& w) {
    const auto over_axes = [&](const char* kind, const Written& x) {
      return w.op(kind, {x, listed_axes(w)}, {{"keep_dims", {.b = true}}});
    };
    const auto equal = [&](const Written& a, const Written& b) {
      return w.cast(w.op("Equal", {a, b}, {}, DType::boolean), w.node.dtype);
    };
    const Written is_zero = equal(w.in[0], w.number(w.node.dtype, 0));
    const Written nonzero = w.op("AddV2", {w.in[0], is_zero});
    return w.op("Mul", {equal(over_axes("Sum", is_zero), is_zero),
                        w.op("RealDiv", {over_axes("Prod", nonzero), nonzero})});
  });
  table.add("All Any", [](const Writer& w) {
    return w.bare(w.node.op, {w.cast(w.in[0], DType::boolean), listed_axes(w)},
                  {{"keep_dims", {.b = w.node.info->keeps_axes}}}, DType::boolean);
  });
  table.add("ArgMax ArgMin", [](const Writer& w) {
    const auto along = w.attributes<Axes>();
    if (!along.all && along.axis.size() != 1) w.refuse("has no counterpart over several axes");
    const Index axis = along.all ? 0 : along.axis[0];
    Written found =
        w.op(w.node.op, {along.all ? w.reshape(w.in[0], {-1}) : w.in[0], w.integer(axis)}, {}, DType::int64);
    if (!w.node.info->keeps_axes) return found;
    return along.all ? w.reshape(found, Dims::filled(w.shape(0).size(), 1)) : w.expand(found, axis);
  });
  table.add("Count", [](const Writer& w) {
    Axes along = w.attributes<Axes>();
    if (along.all) return w.cast(w.op("Size", w.in, {}, DType::int32), w.node.dtype);
    for (Index& axis : along.axis) axis = axis < 0 ? axis + w.shape(0).size() : axis;
    return w.cast(w.op("Prod", {w.gather(w.shape_of(w.in[0]), w.integers(along.axis), 0), w.integer(0)}),
                  w.node.dtype);
  });
  table.add("SumLike", [](const Writer& w) {
    const Written like = w.shape_of(w.in[1]);
    return w.op("Reshape",
                {w.op("Sum", {w.in[0], w.op("BroadcastGradientArgs", {like, w.shape_of(w.in[0])})}), like});
  });
  table.add("Cumsum", [](const Writer& w) {
    const auto scan = w.attributes<Scanning>();
    return w.op("Cumsum", {w.in[0], w.integer(scan.axis[0])},
                {{"exclusive", {.b = scan.exclusive}}, {"reverse", {.b = scan.reverse}}});
  });
  table.add("TopIndices", [](const Writer& w) {
    const Dims order = selected_axis_last(w);
    const Written top =
        w.op("TopKV2", {w.transpose(w.in[0], order), w.integer(w.attributes<Selection>().number)});
    return w.cast(w.transpose(w.result(top, 1, DType::int32), order), DType::int64);
  });
  table.add("TakeAlong", [](const Writer& w) {
    const Dims order = selected_axis_last(w);
    return w.transpose(w.gather(w.transpose(w.in[0], order), w.transpose(w.in[1], order), order.size() - 1,
                                order.size() - 1),
                       order);
  });
  table.add("PickLabel", [](const Writer& w) {
    const int rows = w.operand(0).shape || !w.operand(1).shape ? w.shape(0).size() - 1 : w.shape(1).size();
    const bool is_column = w.operand(1).shape && w.shape(1).size() > rows;
    return w.gather(w.in[0], is_column ? w.squeeze(w.in[1], {rows}) : w.in[1], rows, rows);
  });

  table.add("Reshape", [](const Writer& w) {
    const Dims shape = w.attributes<Reshape::Attributes>().shape;
    if (std::ranges::count(shape, same_extent) == 0) return w.reshape(w.in[0], shape);
    std::vector<Written> extents;
    for (int axis = 0; axis < shape.size(); ++axis)
      extents.push_back(shape[axis] == same_extent ? w.expand(w.extent(w.in[0], axis), 0)
                                                   : w.integers({shape[axis]}));
    return w.op("Reshape", {w.in[0], w.concat(extents, 0)});
  });
  table.add("JoinGroups PartGroups",
            [](const Writer& w) { return w.reshape(w.in[0], w.shape_to_reshape_to()); });
  table.add("ReshapeLike", [](const Writer& w) { return w.op("Reshape", {w.in[0], w.shape_of(w.in[1])}); });
  table.add("Flatten", [](const Writer& w) {
    if (w.node.shape && (*w.node.shape)[1] > 0) return w.reshape(w.in[0], {-1, (*w.node.shape)[1]});
    return w.op("Reshape",
                {w.in[0], w.concat({w.slice(w.shape_of(w.in[0]), {{0}, {1}, {1}}), w.integers({-1})}, 0)});
  });
  table.add("Squeeze", [](const Writer& w) {
    const auto along = w.attributes<Axes>();
    return along.all ? w.reshape(w.in[0], {}) : w.squeeze(w.in[0], along.axis);
  });
  table.add("ExpandDims", [](const Writer& w) {
    const Dims added = w.attributes<Axes>().axis;
    if (added.size() == 1) return w.expand(w.in[0], added[0]);
    const int rank = w.shape(0).size() + added.size();
    Written x = w.in[0];
    for (int axis = 0; axis < rank; ++axis)
      x = resolve_axes(w.node.op, added, rank).has(axis) ? w.expand(x, axis) : x;
    return x;
  });
  table.add("Transpose", [](const Writer& w) {
    Dims order = w.attributes<Permutation>().axes;
    for (Index& axis : order) axis += axis < 0 ? order.size() : 0;
    for (int axis = order.empty() ? w.shape(0).size() : 0; axis > 0;) order.push_back(--axis);
    return w.transpose(w.in[0], order);
  });
  table.add("Slice", [](const Writer& w) { return w.slice(w.in[0], w.attributes<Slicing>()); });
  table.add("Split", [](const Writer& w) {
    const auto by = w.attributes<Splitting>();
    const Written axis = w.integer(by.axis[0]);
    Writer::Attrs attrs{{"num_split", {.i = by.parts}}, {"T", type_attr(w.node.dtype)}};
    if (!by.sizes.empty()) attrs["Tlen"] = type_attr(DType::int32);
    const Written parts = by.sizes.empty() ? w.op("Split", {axis, w.in[0]}, attrs)
                                           : w.op("SplitV", {w.in[0], w.integers(by.sizes), axis}, attrs);
    return w.result(parts, std::stoi(w.node.attributes.at("part")), w.node.dtype);
  });
  table.add("Gather", [](const Writer& w) { return w.gather(w.in[0], w.in[1], w.axis()); });
  table.add("Tile", [](const Writer& w) {
    Dims counts = w.attributes<Repeats>().reps;
    Written x = w.in[0];
    for (int rank = w.shape(0).size(); rank < counts.size(); ++rank) x = w.expand(x, 0);
    while (counts.size() < w.shape(0).size()) counts.insert(0, 1);
    return w.op("Tile", {x, w.integers(counts)});
  });
  table.add("OneHot", [](const Writer& w) {
    const auto hot = w.attributes<OneHotOptions>();
    const DType dtype = w.node.dtype;
    const Index axis = hot.axis >= -1 ? hot.axis : hot.axis + w.shape(0).size() + 1;
    return w.op(
        "OneHot",
        {w.in[0], w.integer(hot.depth), w.number(dtype, hot.on_value), w.number(dtype, hot.off_value)},
        {{"T", type_attr(dtype)}, {"axis", {.i = axis}}}, dtype);
  });
  table.add("PlaceholderWithDefault", [](const Writer& w) {
    return w.bare("PlaceholderWithDefault", w.in,
                  {{"dtype", type_attr(w.node.dtype)}, {"shape", {.shape = to_shape_proto(*w.node.shape)}}},
                  w.node.dtype);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
#endif

// ---- weft/interchange/tensorflow/export/functions.hpp
#ifndef WEFT_INTERCHANGE_TENSORFLOW_EXPORT_FUNCTIONS_HPP
#define WEFT_INTERCHANGE_TENSORFLOW_EXPORT_FUNCTIONS_HPP

#include <numbers>
#include <string_view>
#include <vector>

// TensorFlow's spelling of the special functions, and of the ops on the bits of floats and integers.
namespace weft::detail::inline WEFT_ISA::tensorflow {

/// Shorthands for the formulas of the ops that TensorFlow has only in parts.
struct Formulas {
  const Writer& w;

  /// An op of `x` and a number of the same type.
  Written with(std::string_view kind, const Written& x, double number) const {
    return w.op(kind, {x, w.number(x.dtype, number)});
  }
  Written test(std::string_view kind, const std::vector<Written>& operands) const {
    return w.op(kind, operands, {}, DType::boolean);
  }
  Written is_below(const Written& x, double limit) const {
    return test("Less", {x, w.number(x.dtype, limit)});
  }
  Written either(const Written& a, const Written& b) const {
    return w.bare("LogicalOr", {a, b}, {}, DType::boolean);
  }
  Written where(const Written& condition, const Written& a, const Written& b) const {
    return w.op("SelectV2", {condition, a, b}, {{"T", type_attr(a.dtype)}}, a.dtype);
  }

  /// Only the reciprocal tells -0 from 0.
  Written sign_bit(const Written& given) const {
    const Written x = floating(given);
    return either(is_below(x, 0), is_below(w.op("Reciprocal", {x}), 0));
  }
  Written floating(const Written& x) const { return is_floating(x.dtype) ? x : w.cast(x, DType::float32); }

  Written ndtr(const Written& x) const {
    return w.times(w.op("Erfc", {w.times(x, -std::numbers::sqrt2 / 2)}), 0.5);
  }

  /// Below this `ndtr` nears the end of a float's range, and `far_slope` has all the digits of a double.
  static constexpr double far_tail = -12;

  /// The density over `ndtr`, by Laplace's continued fraction.
  Written far_slope(const Written& x) const {
    Written fraction = w.op("Neg", {x});
    for (int level = 12; level > 0; --level)
      fraction = w.op("Sub", {w.op("RealDiv", {w.number(x.dtype, level), fraction}), x});
    return fraction;
  }
  Written log_density(const Written& x) const {
    constexpr double log_root_two_pi = 0.9189385332046728;
    return with("Sub", w.op("Mul", {w.times(x, -0.5), x}), log_root_two_pi);
  }
};

WEFT_SHARED inline Written write_log_ndtr(const Writer& w) {
  const Formulas f{w};
  const Written& x = w.in[0];
  const Written in_tail = w.op("Sub", {f.log_density(x), w.op("Log", {f.far_slope(x)})});
  const Written above = w.op("Log1p", {w.op("Neg", {f.ndtr(w.op("Neg", {x}))})});
  return f.where(f.is_below(x, 0),
                 f.where(f.is_below(x, Formulas::far_tail), in_tail, w.op("Log", {f.ndtr(x)})), above);
}

WEFT_SHARED inline Written write_hypot(const Writer& w) {
  const Formulas f{w};
  const std::vector sides{w.op("Abs", {w.in[0]}), w.op("Abs", {w.in[1]})};
  const Written larger = w.op("Maximum", sides);
  const Written ratio = w.op("DivNoNan", {w.op("Minimum", sides), larger});
  const Written length = w.op("Mul", {larger, w.op("Sqrt", {f.with("AddV2", w.op("Square", {ratio}), 1)})});
  return f.where(f.either(f.test("IsInf", {sides[0]}), f.test("IsInf", {sides[1]})),
                 w.number(w.node.dtype, infinity), length);
}

/// TensorFlow leaves a count that is out of range to the device.
WEFT_SHARED inline Written write_shift(const Writer& w) {
  const Formulas f{w};
  const DType dtype = w.node.dtype;
  const Written last_bit = w.number(dtype, 8 * size_of(dtype) - 1);
  const Written count = w.op("BitwiseAnd", {w.in[1], last_bit});
  const Written emptied = w.op(w.node.op, {w.op(w.node.op, {w.in[0], last_bit}), w.number(dtype, 1)});
  return f.where(f.test("Equal", {count, w.in[1]}), w.op(w.node.op, {w.in[0], count}), emptied);
}

WEFT_SHARED inline void add_function_exporters(Exporters& table) {
  // The ops that have the same name there.
  table.add(
      "Asin Acos Atan Sinh Cosh Asinh Acosh Atanh Erfinv Ndtri Lgamma Digamma Xlogy NextAfter BitwiseAnd "
      "BitwiseOr BitwiseXor Invert",
      [](const Writer& w) { return w.op(w.node.op, w.in); });
  table.add("IsInf IsFinite", [](const Writer& w) {
    return w.op(w.node.op, {Formulas{w}.floating(w.in[0])}, {}, DType::boolean);
  });
  table.add("LeftShift RightShift", write_shift);
  table.add("Trigamma Tetragamma", [](const Writer& w) {
    return w.op("Polygamma", {w.number(w.node.dtype, w.node.op == "Trigamma" ? 1 : 2), w.in[0]});
  });

  table.add("Exp2", [](const Writer& w) { return w.op("Pow", {w.number(w.node.dtype, 2), w.in[0]}); });
  // Through double, so that a float's logarithm of a power of the base is whole.
  table.add("Log2 Log10", [](const Writer& w) {
    const double log_of_base = w.node.op == "Log2" ? std::numbers::ln2 : std::numbers::ln10;
    return w.cast(Formulas{w}.with("RealDiv", w.op("Log", {w.cast(w.in[0], DType::float64)}), log_of_base),
                  w.node.dtype);
  });
  table.add("Cbrt", [](const Writer& w) {
    const Written root = Formulas{w}.with("Pow", w.cast(w.op("Abs", w.in), DType::float64), 1.0 / 3);
    return w.op("Mul", {w.op("Sign", w.in), w.cast(root, w.node.dtype)});
  });
  table.add("Hypot", write_hypot);
  table.add("Ndtr", [](const Writer& w) { return Formulas{w}.ndtr(w.in[0]); });
  table.add("LogNdtr", write_log_ndtr);
  table.add("LogNdtrSlope", [](const Writer& w) {
    const Formulas f{w};
    const Written& x = w.in[0];
    return f.where(f.is_below(x, Formulas::far_tail), f.far_slope(x),
                   w.op("RealDiv", {w.op("Exp", {f.log_density(x)}), f.ndtr(x)}));
  });

  table.add("Trunc", [](const Writer& w) {
    if (!is_floating(w.node.dtype)) return w.in[0];
    const Formulas f{w};
    return f.where(f.is_below(w.in[0], 0), w.op("Ceil", w.in), w.op("Floor", w.in));
  });
  table.add("SignBit", [](const Writer& w) { return Formulas{w}.sign_bit(w.in[0]); });
  table.add("CopySign", [](const Writer& w) {
    const Formulas f{w};
    const Written size = w.op("Abs", {w.in[0]});
    return f.where(f.sign_bit(w.in[1]), w.op("Neg", {size}), size);
  });

  table.add("Silu", [](const Writer& w) { return w.op("Mul", {w.in[0], w.op("Sigmoid", w.in)}); });
  table.add(
      "leaky_relu",
      [](const Writer& w) {
        const auto slope = static_cast<float>(*exporting::number_in(w.operand(1)));
        return w.op("LeakyRelu", {w.in[0]}, {{"alpha", {.f = slope}}});
      },
      exporting::has_literal_slope);
  table.add(
      "elu", [](const Writer& w) { return w.op("Elu", {w.in[0]}); },
      [](const GraphBuilder& graph, int node, const List<int>& /*readers*/) {
        return exporting::number_in(graph[graph[node].inputs[1]]) == 1.0;
      });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
#endif

// ---- weft/interchange/tensorflow/export/indexing.hpp
#ifndef WEFT_INTERCHANGE_TENSORFLOW_EXPORT_INDEXING_HPP
#define WEFT_INTERCHANGE_TENSORFLOW_EXPORT_INDEXING_HPP

#include <vector>

// TensorFlow's spelling of sources, and of the ops that rearrange, sort and scatter.
namespace weft::detail::inline WEFT_ISA::tensorflow {

/// From 0 up to an int32 scalar.
inline Written count_to(const Writer& w, const Written& end) {
  return w.bare("Range", {w.integer(0), end, w.integer(1)}, {}, DType::int32);
}

inline int only_axis(const Writer& w, std::size_t input = 0) {
  return resolve_axis(w.node.op, w.axis(), w.shape(input).size());
}

WEFT_SHARED inline void add_source_exporters(Exporters& table) {
  table.add("Outline", [](const Writer& w) {
    const auto wanted = w.attributes<Outline::Attributes>();
    if (wanted.axes.empty()) return w.op("BroadcastTo", {w.in[0], w.integers(wanted.shape)});
    std::vector<Written> extents;
    for (int next = 0; const Index extent : wanted.shape) {
      if (extent == dynamic) ++next;
      extents.push_back(
          extent == dynamic
              ? w.expand(w.extent(w.in[static_cast<std::size_t>(next)], wanted.axes[next - 1]), 0)
              : w.integers({extent}));
    }
    return w.op("BroadcastTo", {w.in[0], w.concat(extents, 0)});
  });
  table.add("SegmentsOutline", [](const Writer& w) {
    const int axis = only_axis(w, 1);
    const Written extents = w.shape_of(w.in[1]);
    const Written before = w.slice(extents, {{0}, {axis}, {1}});
    const Written after = w.slice(extents, {{axis + w.shape(2).size()}, {Slicing::open_end}, {1}});
    return w.op("BroadcastTo", {w.in[0], w.concat({before, w.shape_of(w.in[3]), after}, 0)});
  });
  table.add("Stretch",
            [](const Writer& w) { return w.op("BroadcastTo", {w.in[0], w.integers(*w.node.shape)}); });
  table.add("BroadcastTo Holding",
            [](const Writer& w) { return w.op("BroadcastTo", {w.in[0], w.shape_of(w.in[1])}); });
  table.add("BroadcastAcross", [](const Writer& w) {
    Dims kept = Dims::filled(w.shape().size(), 1), added = Dims::filled(kept.size(), 0);
    std::swap(kept[only_axis(w)], added[only_axis(w)]);
    const Written other =
        w.op("AddV2", {w.op("Mul", {w.shape_of(w.in[1]), w.integers(kept)}), w.integers(added)});
    return w.op("BroadcastTo", {w.in[0], w.op("BroadcastArgs", {w.shape_of(w.in[0]), other})});
  });
  table.add("Positions", [](const Writer& w) {
    const Written all = count_to(w, w.op("Size", w.in, {}, DType::int32));
    return w.op("Reshape", {w.cast(all, DType::int64), w.shape_of(w.in[0])});
  });
  table.add("PositionsAlong", [](const Writer& w) {
    Dims shape = Dims::filled(w.shape().size(), 1);
    shape[only_axis(w)] = -1;
    return w.reshape(w.cast(count_to(w, w.extent(w.in[0], w.axis())), DType::int64), shape);
  });
}

/// One axis of a padded array, as indices into the operand's.
inline Written extended_indices(const Writer& w, const Written& extent, Index before, Index after,
                                PadMode mode) {
  const auto plus = [&](const Written& x, Index number) { return w.op("AddV2", {x, w.integer(number)}); };
  const Written place = plus(count_to(w, plus(extent, before + after)), -before);
  if (mode == PadMode::wrap) return w.op("FloorMod", {place, extent});
  if (mode == PadMode::edge)
    return w.op("Minimum", {w.op("Maximum", {place, w.integer(0)}), plus(extent, -1)});
  const Written round_trip = plus(w.times(extent, 2), mode == PadMode::reflect ? -2 : -1);
  const Written period =
      mode == PadMode::reflect ? w.op("Maximum", {round_trip, w.integer(1)}) : plus(round_trip, 1);
  const Written phase = w.op("FloorMod", {place, period});
  return w.op("Minimum", {phase, w.op("Sub", {round_trip, phase})});
}

WEFT_SHARED inline void add_rearranging_exporters(Exporters& table) {
  table.add("Flip", [](const Writer& w) { return w.op("ReverseV2", {w.in[0], listed_axes(w)}); });
  table.add("MoveAxis", [](const Writer& w) {
    return w.transpose(w.in[0], w.attributes<AxisMove>().order(w.shape().size()).axes);
  });
  table.add("Roll", [](const Writer& w) {
    const Written along = listed_axes(w);
    return w.op("Roll", {w.in[0], w.op("BroadcastTo", {w.in[1], w.shape_of(along)}), along},
                {{"Tshift", type_attr(DType::int64)}, {"Taxis", type_attr(DType::int32)}});
  });
  table.add("TrimFirst TrimLast", [](const Writer& w) {
    Slicing by;
    while (by.step.size() < only_axis(w)) by.add(weft::range());
    by.add(w.node.op == "TrimFirst" ? weft::range(1) : weft::range(0, -1));
    return w.slice(w.in[0], by);
  });
  table.add("Repeat", [](const Writer& w) {
    const Index count = w.attributes<Repetition>().number;
    const Written places = count_to(w, w.op("Mul", {w.extent(w.in[0], w.axis()), w.integer(count)}));
    return w.gather(w.in[0], w.op("FloorDiv", {places, w.integer(greater(count, 1))}), w.axis());
  });
  // MirrorPad would refuse a margin that is wider than the array.
  table.add("Extend", [](const Writer& w) {
    const auto by = w.attributes<Extension>();
    Written x = w.in[0];
    by.for_each_padded_axis([&](int axis, Index before, Index after) {
      x = w.gather(x, extended_indices(w, w.extent(x, axis), before, after, by.mode), axis);
    });
    return x;
  });
  table.add("Diagonal Diag", [](const Writer& w) {
    const Written offset = w.integer(w.attributes<WhichDiagonal>().offset), zero = w.number(w.node.dtype, 0);
    if (w.node.op == "Diagonal" || w.shape().size() == 2)
      return w.op("MatrixDiagPartV3", {w.in[0], offset, zero});
    return w.op("MatrixDiagV3", {w.in[0], offset, w.integer(-1), w.integer(-1), zero});
  });
}

/// TensorFlow scatters along the first axis alone.
inline Written write_scatter(const Writer& w, std::string_view kind, const Written& whole) {
  const int axis = only_axis(w, 2), rank = w.shape(2).size(), index_rank = w.shape(1).size();
  Dims picks_first;
  for (int each = 0; each < index_rank; ++each) picks_first.push_back(axis + each);
  for (int each = 0; each < rank - 1; ++each) picks_first.push_back(each < axis ? each : each + index_rank);
  const auto moved = [&](const Written& x, const Dims& order) {
    return axis == 0 ? x : w.transpose(x, order);
  };
  const Written indices = w.expand(index_rank == 0 ? w.expand(w.in[1], 0) : w.in[1], -1);
  const Written updates = index_rank == 0 ? w.expand(w.in[0], 0) : moved(w.in[0], picks_first);
  return moved(w.op(kind, {moved(whole, order_moving(rank, axis, 0)), indices, updates},
                    {{"Tindices", type_attr(indices.dtype)}}),
               order_moving(rank, 0, axis));
}

WEFT_SHARED inline void add_sorting_exporters(Exporters& table) {
  table.add("ScatterAdd", [](const Writer& w) {
    return write_scatter(w, "TensorScatterAdd",
                         w.op("BroadcastTo", {w.number(w.node.dtype, 0), w.shape_of(w.in[2])}));
  });
  table.add("Scatter", [](const Writer& w) { return write_scatter(w, "TensorScatterUpdate", w.in[2]); });
  table.add("Cumprod", [](const Writer& w) { return w.op("Cumprod", {w.in[0], w.integer(w.axis())}); });
  table.add("Sort ArgSort", [](const Writer& w) {
    const DType dtype = w.in[0].dtype;
    const auto ordered = [&](const Written& x) {
      if (w.attributes<Ordering>().descending) return x;
      return is_floating(dtype) ? w.op("Neg", {x}) : w.op("Sub", {w.number(dtype, -1), x});
    };
    const Dims order = selected_axis_last(w);
    const Written top = w.op("TopKV2", {ordered(w.transpose(w.in[0], order)), w.extent(w.in[0], w.axis())});
    return w.transpose(
        w.node.op == "Sort" ? ordered(top) : w.cast(w.result(top, 1, DType::int32), DType::int64), order);
  });
  table.add("SearchSorted", [](const Writer& w) {
    const bool is_left = w.attributes<SearchSorted::Attributes>().side == Side::left;
    const Written found =
        w.op(is_left ? "LowerBound" : "UpperBound", {w.expand(w.in[0], 0), w.reshape(w.in[1], {1, -1})},
             {{"out_type", type_attr(DType::int64)}}, DType::int64);
    return w.op("Reshape", {found, w.shape_of(w.in[1])});
  });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
#endif

// ---- weft/interchange/tensorflow/export/layers.hpp
#ifndef WEFT_INTERCHANGE_TENSORFLOW_EXPORT_LAYERS_HPP
#define WEFT_INTERCHANGE_TENSORFLOW_EXPORT_LAYERS_HPP

#include <vector>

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
#endif

// ---- weft/interchange/tensorflow/export/linalg.hpp
#ifndef WEFT_INTERCHANGE_TENSORFLOW_EXPORT_LINALG_HPP
#define WEFT_INTERCHANGE_TENSORFLOW_EXPORT_LINALG_HPP

// ---- weft/interchange/factor_rows.hpp
#ifndef WEFT_INTERCHANGE_FACTOR_ROWS_HPP
#define WEFT_INTERCHANGE_FACTOR_ROWS_HPP

#include <utility>

namespace weft::detail::exporting {

/// Where the rows of a FactorRows node start and end, as Python counts. An end of 0 is the end of the axis.
std::pair<Index, Index> rows_of_factor(const auto& w) {
  const Index rows = w.node.shape ? (*w.node.shape)[w.node.shape->size() - 2] : dynamic;
  if (rows < 1) w.refuse("needs the extents of its matrices to be known");
  const auto which = w.template attributes<WhichFactor>();
  if (which.is_first) return {0, rows};
  return {-rows - which.rows_after, -which.rows_after};
}

}  // namespace weft::detail::exporting
#endif

// TensorFlow's spelling of weft's linear algebra. Factors are packed as in ops/linalg/packed_factors.hpp.
namespace weft::detail::inline WEFT_ISA::tensorflow {

/// For an array of the first operand's rank.
WEFT_SHARED inline Written with_matrices_transposed(const Writer& w, const Written& x) {
  const int rank = w.shape(0).size();
  return w.transpose(x, order_moving(rank, rank - 1, rank - 2));
}

/// TensorFlow's solvers take no vectors, and MatrixSolve does not broadcast.
WEFT_SHARED inline Written write_solve(const Writer& w) {
  const bool has_vectors = are_vectors(w.shape(0).size(), w.shape(1).size());
  Written a = w.in[0];
  Written b = has_vectors ? w.expand(w.in[1], -1) : w.in[1];
  if (w.shape(0).size() > 2 || w.shape(1).size() > 2) {
    const auto extents = [&](const Written& x, Index first, Index last) {
      return w.slice(w.shape_of(x), {{first}, {last}, {1}});
    };
    const Written batch = w.op("BroadcastArgs", {extents(a, 0, -2), extents(b, 0, -2)});
    for (Written* x : {&a, &b})
      *x = w.op("BroadcastTo", {*x, w.concat({batch, extents(*x, -2, Slicing::open_end)}, 0)});
  }
  const Written x = w.node.op == "Solve" ? w.op("MatrixSolve", {a, b})
                                         : w.op("MatrixTriangularSolve", {a, b},
                                                {{"lower", {.b = w.node.op == "SolveLower"}}});
  return has_vectors ? w.squeeze(x, {-1}) : x;
}

WEFT_SHARED inline void add_linalg_exporters(Exporters& table) {
  table.add("Solve SolveLower SolveUpper", write_solve);
  table.add("Cholesky", [](const Writer& w) { return w.op("Cholesky", w.in); });
  table.add("Inverse", [](const Writer& w) { return w.op("MatrixInverse", w.in); });
  table.add("Determinant", [](const Writer& w) { return w.op("MatrixDeterminant", w.in); });
  table.add("LogDeterminant", [](const Writer& w) {
    const Written sign = w.op("LogMatrixDeterminant", w.in);
    return w.concat({w.expand(sign, -1), w.expand(w.result(sign, 1, sign.dtype), -1)}, -1);
  });
  table.add("Qr", [](const Writer& w) {
    const Written q = w.op("Qr", w.in);
    return w.concat({q, with_matrices_transposed(w, w.result(q, 1, q.dtype))}, -2);
  });
  table.add("Eigenvalues",
            [](const Writer& w) { return w.op("SelfAdjointEigV2", w.in, {{"compute_v", {.b = false}}}); });
  table.add("Eigh", [](const Writer& w) {
    const Written values = w.op("SelfAdjointEigV2", w.in);
    return w.concat({w.result(values, 1, values.dtype), w.expand(values, -2)}, -2);
  });
  table.add("SingularValues",
            [](const Writer& w) { return w.op("Svd", w.in, {{"compute_uv", {.b = false}}}); });
  table.add("Svd", [](const Writer& w) {
    const Written values = w.op("Svd", w.in);
    return w.concat(
        {w.result(values, 1, values.dtype), w.result(values, 2, values.dtype), w.expand(values, -2)}, -2);
  });
  table.add("FactorRows", [](const Writer& w) {
    const auto [first, last] = exporting::rows_of_factor(w);
    Slicing by;
    while (by.step.size() < w.shape(0).size() - 2) by.add(range());
    by.add(last == 0 ? range(first, {}) : range(first, last));
    return w.slice(w.in[0], by);
  });
  table.add("AsPseudoInverse", [](const Writer& w) { return w.in[0]; });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
#endif

// ---- weft/interchange/tensorflow/import/imported_op.hpp
#ifndef WEFT_INTERCHANGE_TENSORFLOW_IMPORT_IMPORTED_OP_HPP
#define WEFT_INTERCHANGE_TENSORFLOW_IMPORT_IMPORTED_OP_HPP

#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

// ---- weft/interchange/tensorflow/import/interpreter.hpp
#ifndef WEFT_INTERCHANGE_TENSORFLOW_IMPORT_INTERPRETER_HPP
#define WEFT_INTERCHANGE_TENSORFLOW_IMPORT_INTERPRETER_HPP

#include <algorithm>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

// ---- weft/interchange/import/importer.hpp
#ifndef WEFT_INTERCHANGE_IMPORT_IMPORTER_HPP
#define WEFT_INTERCHANGE_IMPORT_IMPORTER_HPP

#include <algorithm>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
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

// ---- weft/interchange/import/op_use.hpp
#ifndef WEFT_INTERCHANGE_IMPORT_OP_USE_HPP
#define WEFT_INTERCHANGE_IMPORT_OP_USE_HPP

#include <cstddef>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

// ---- weft/interchange/import/converters.hpp
#ifndef WEFT_INTERCHANGE_IMPORT_CONVERTERS_HPP
#define WEFT_INTERCHANGE_IMPORT_CONVERTERS_HPP

#include <algorithm>
#include <cstddef>
#include <functional>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

// A framework's table of ops. A converter is a function that turns one use of the framework's op into weft's
// ops, and a row of the table is one call of `add`:
//   add<"Sin", Sin>(table);
//   add<"Reciprocal Inv">(table, [](auto& op) { return 1 / op[0]; });
//
// Without weft::compiled, every file that includes an importer parses its table. So converters are generic in
// `op`, and the functions that hold rows are WEFT_SHARED: only a file that imports then compiles them, and
// only the rows that graph/selection.hpp selects.
namespace weft::detail::inline WEFT_ISA::importing {

/// By the framework's name for the op. `Use` derives from OpUse.
template <class Use>
using ConverterTable = std::map<std::string, Values (*)(const Use&), std::less<>>;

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

template <class Use>
void add_converter(ConverterTable<Use>& table, std::string_view ops, Values (*converter)(const Use&)) {
  while (!ops.empty()) table.emplace(take_until(ops, " "), converter);
}

/// Enters a generic lambda, which returns one Value or several, under `keys`. It is compiled only if one of
/// `Ops` is selected. Spaces part the names in both.
template <Name Ops, class Use, class Convert>
void add_as(ConverterTable<Use>& table, std::string_view keys, Convert /*convert*/) {
  if constexpr (is_any_selected<Ops>())
    add_converter(table, keys, +[](const Use& op) { return Values{Convert{}(op)}; });
}

/// The same, under the ops' own names.
template <Name Ops, class Use, class Convert>
void add(ConverterTable<Use>& table, Convert convert) {
  add_as<Ops>(table, Ops.view(), convert);
}

/// The converter for one of weft's elementwise ops, whose operands are the inputs as they are.
template <class Op, class Use>
Values convert_elementwise(const Use& op) {
  return [&]<int... Input>(std::integer_sequence<int, Input...>) {
    return Values{
        std::apply([](auto... inputs) { return weft::apply<Op>(inputs...); }, std::tuple{op[Input]...})};
  }(std::make_integer_sequence<int, Op::arity>{});
}

template <Name Ops, class Op, class Use>
void add(ConverterTable<Use>& table) {
  if constexpr (is_any_selected<Ops>()) add_converter(table, Ops.view(), convert_elementwise<Op, Use>);
}

/// Enters elementwise ops that have the same name in the framework.
template <class Op, class... Others, class Use>
void add_namesakes(ConverterTable<Use>& table) {
  if constexpr (is_selected_op(Op::name.data())) add_converter(table, Op::name, convert_elementwise<Op, Use>);
  if constexpr (sizeof...(Others) > 0) add_namesakes<Others...>(table);
}

/// The table that some functions fill. It is never destroyed, so that it serves at exit too.
template <class Use>
const ConverterTable<Use>& make_table(std::initializer_list<void (*)(ConverterTable<Use>&)> families) {
  auto* const table = new ConverterTable<Use>;
  for (const auto add_family : families) add_family(*table);
  return *table;
}

/// Calls an op's converter, which must read every attribute that is not inert.
template <class Use>
Values convert(const ConverterTable<Use>& table, const Use& op, const auto& attributes,
               const auto& is_inert) {
  const auto found = table.find(op.node.op);
  if (found == table.end()) fail<ValueError>("weft does not support it");
  Values results = found->second(op);
  op.attributes.expect_all_read(attributes, is_inert);
  return results;
}

}  // namespace weft::detail::inline WEFT_ISA::importing
#endif

namespace weft::detail::inline WEFT_ISA::importing {

/// An op may have this many.
inline constexpr int most_results = 1 << 16;

/// The attributes of one node that its converter has looked at. Any other would be ignored, and might change
/// what the op means, so it is an error unless the importer knows that it cannot change a result.
class ReadAttributes {
 public:
  /// The attribute's value, or null if the node lacks it.
  template <class Map>
  const typename Map::mapped_type* find(const Map& attributes, const typename Map::key_type& key) const {
    const auto found = attributes.find(key);
    if (found == attributes.end()) return nullptr;
    read_.insert(found->first);
    return &found->second;
  }

  /// For attributes that the framework does not use either, given the node's others. Spaces part the keys.
  void pass_over(const char* keys) const {
    for (std::string_view rest = keys; !rest.empty();) read_.insert(take_until(rest, " "));
  }

  void expect_all_read(const auto& attributes, const auto& is_inert) const {
    for (const auto& [key, value] : attributes) {
      if (!read_.contains(key) && !is_inert(key, value))
        fail<ValueError>("weft does not support the attribute ", excerpt(key));
    }
  }

 private:
  mutable std::set<std::string_view> read_;
};

/// One use of a framework's op, as its converter sees it. In a run every extent is known. On trial (see
/// Trial) some may not be, and asking for one of those ends the trial.
///
/// `Use` derives from this, and adds the `node` as the file has it, readers of its attributes, and
/// `operator[]`, which gives an input's value. `expect` throws a `Refusal`.
template <class Use, class Refusal>
struct OpUse {
  Expansion& expansion;
  Values inputs;

  static void expect(bool holds, const auto&... otherwise) {
    if (!holds) fail<Refusal>(otherwise...);
  }

  int size() const { return static_cast<int>(inputs.size()); }

  Value given(int input) const {
    if (input < 0 || input >= size()) fail<ValueError>("it has too few inputs: ", size());
    return inputs[static_cast<std::size_t>(input)];
  }

  /// Its extents may be `dynamic`.
  static Shape partial_shape(Value value) {
    const auto& shape = value.builder()[value.node()].shape;
    if (!shape) fail<ShapeError>("a rank is unknown");
    return *shape;
  }

  static Shape shape_of(Value value) {
    const Shape shape = partial_shape(value);
    if (!is_known(shape)) fail<ShapeError>("an extent is unknown");
    return shape;
  }

  Shape shape(int input = 0) const { return shape_of(use()[input]); }
  int rank(int input = 0) const { return partial_shape(use()[input]).size(); }

  Index extent(int input, Index axis) const {
    const Index found = partial_shape(use()[input])[resolve_axis(use().node.op, axis, rank(input))];
    if (found == dynamic) fail<ShapeError>("an extent is unknown");
    return found;
  }

  /// An input, which must have this rank.
  Value of_rank(int input, int wanted) const {
    if (rank(input) != wanted)
      fail<ShapeError>("input ", input, " must have ", wanted, " axes, but has shape ",
                       partial_shape(use()[input]));
    return use()[input];
  }

  Values range(int first, int last) const {
    Values values;
    for (int input = first; input < last; ++input) values.push_back(use()[input]);
    return values;
  }

  // Values. Reading one fixes it for the run.

  /// Zeros to work in, which the converter does not keep.
  template <class T>
  std::vector<T> buffer(Index count) const {
    expansion.budget().expect_room(static_cast<std::uint64_t>(count) * sizeof(T));
    return std::vector<T>(static_cast<std::size_t>(count));
  }

  template <class T>
  std::vector<T> elements(Value value) const {
    const Tensor& tensor = expansion.value_of(value);
    if (std::is_integral_v<T> && is_floating(tensor.dtype()))
      fail<TypeError>("it needs integers, not ", tensor.dtype());
    std::vector<T> found = buffer<T>(tensor.size());
    visit_dtype(tensor.dtype(), [&]<class Held>(Held) {
      const Held* next = tensor.data<Held>();
      for (auto&& each : found) each = static_cast<T>(*next++);
    });
    return found;
  }

  std::vector<Index> integers(int input) const { return elements<Index>(use()[input]); }

  /// The one element of a value.
  template <class T>
  T only(Value value) const {
    const std::vector<T> found = elements<T>(value);
    expect(found.size() == 1, "it needs one number, not ", found.size());
    return found[0];
  }

  template <class T = Index>
  T scalar(int input) const {
    const std::vector<T> found = elements<T>(use()[input]);
    expect(found.size() == 1, "input ", input, " must be one number, not ", found.size());
    return found[0];
  }

  /// Small enough that sums of them do not overflow.
  static Index bounded(Index value) {
    expect(value > -(Index{1} << 40) && value < Index{1} << 40, "the number ", value, " is too large");
    return value;
  }

  Dims dims(int input) const {
    Dims found;
    for (const Index each : integers(input)) found.push_back(bounded(each));
    return found;
  }

  /// A shape to make.
  Shape extents(int input) const {
    const Shape shape = dims(input);
    if (element_count(shape) < 0) fail<ShapeError>("shape ", shape, " has a negative extent");
    return shape;
  }

  // New nodes.

  /// A constant whose element at each row-major position is `element(position)`.
  Value table(DType dtype, const Shape& shape, const auto& element) const {
    expansion.budget().take_declared(dtype, shape);
    Tensor tensor(dtype, shape);
    visit_dtype(dtype, [&]<class T>(T) {
      T* elements = tensor.data<T>();
      for (Index at = 0, count = tensor.size(); at < count; ++at)
        elements[at] = convert_scalar<T>(element(at));
    });
    return expansion.constant(std::move(tensor));
  }

  Value filled(DType dtype, const Shape& shape, auto value) const {
    return use().table(dtype, shape, [value](Index /*at*/) { return value; });
  }

  template <class Numbers>
  Value constant(DType dtype, const Shape& shape, const Numbers& numbers) const {
    return table(dtype, shape, [&](Index at) { return std::begin(numbers)[at]; });
  }

  Value number(DType dtype, auto value) const { return filled(dtype, {}, value); }
  Value indices(const std::vector<Index>& each) const { return constant(DType::int64, {each.size()}, each); }

  /// The integers from 0 up, in row-major order.
  Value counting(const Shape& shape) const {
    return use().table(DType::int64, shape, [](Index at) { return at; });
  }

 private:
  const Use& use() const { return static_cast<const Use&>(*this); }
};

/// The axes from `first` up to `last`.
inline Dims axes_between(int first, int last) {
  Dims list;
  for (int axis = first; axis < last; ++axis) list.push_back(axis);
  return list;
}

/// One element, seen in every place of a shape.
struct Stretch : ViewOp {
  static constexpr std::string_view name = "Stretch";
  using Attributes = Reshape::Attributes;
  static constexpr int rank(const Attributes& to, Ranks /*in*/) { return to.shape.size(); }
  static Shape shape(const Attributes& to, Shapes /*in*/) { return to.shape; }
  static Placement place(const Attributes& /*to*/, Shapes /*in*/, const Dims& /*strides*/,
                         const Shape& result) {
    return {Dims::filled(result.size(), 0)};
  }
};

Value stretched(auto scalar, const Shape& shape) {
  return apply_with<Stretch>(Given<Reshape::Attributes>{{shape}}, scalar);
}

/// `x` broadcast with a shape.
Value spread(const auto& op, Value x, const Shape& shape) {
  return weft::apply<BroadcastLike>(x, stretched(op.filled(DType::boolean, {}, true), shape));
}

Value as_type(auto x, DType dtype) { return {x.builder(), node_as(x.builder(), x, dtype)}; }

Value sliced(auto x, const Slicing& by) { return apply_with<Slice>(Given<Slicing>{by}, x); }

/// A range or an index on one axis.
Value sliced_along(auto x, int axis, const auto& part) {
  Slicing by;
  while (by.step.size() < axis) by.add(weft::range());
  by.add(part);
  return sliced(x, by);
}

}  // namespace weft::detail::inline WEFT_ISA::importing
#endif

// The frame that every importer shares.
//
// An import adds no ops of weft's to a Graph. Each op of the file becomes a Deferred, which calls its
// converter when a Session prepares a run. During the import the converter runs only on trial, to learn the
// results' types.
namespace weft::detail::inline WEFT_ISA::importing {

/// What the imported ops of all frameworks share.
class ImportedOpBase : public Deferred {
 public:
  std::size_t result_count = 0;

  ImportedOpBase(std::string op, const Limits& limits) : op_(std::move(op)), limits_(limits) {}

  std::string_view op() const final { return op_; }
  const Limits& limits() const final { return limits_; }

 private:
  std::string op_;
  Limits limits_;
};

/// Puts a node's name and op before the message of an error. Of nested nodes it names only the innermost.
class NodeErrors {
 public:
  Values naming(const std::string& prefix, const auto& node, const auto& action) {
    const auto described = [&](const Error& error) {
      return std::exchange(is_named_, true)
                 ? error.what()
                 : text("node ", excerpt(prefix + node.name), " (", printable(node.op), "): ", error.what());
    };
    try {
      return action();
    } catch (const ShapeError& error) {
      throw ShapeError(described(error));
    } catch (const TypeError& error) {
      throw TypeError(described(error));
    } catch (const Error& error) {
      throw ValueError(described(error));
    }
  }

 private:
  bool is_named_ = false;
};

struct TensorType {
  DType dtype = DType::float32;
  std::optional<Shape> shape{};
};

/// A graph in which ops are converted on trial, for the types of their results. It knows only constants.
class Trial final : public Expansion {
 public:
  explicit Trial(std::shared_ptr<Budget> budget) {
    graph->budget = std::move(budget);
    graph->spells_attributes = false;
    graph->names.is_idle = true;
  }

  const Tensor& value_of(Value value) override {
    const Tensor* constant = constant_value(value);
    if (constant == nullptr) fail<ValueError>("only a run can tell");
    return *constant;
  }

  void remember(Value /*value*/) override {}
  bool is_initialized(Value /*parameter*/) override { fail<ValueError>("only a run can tell"); }
  Value run_number() override { return unknown({DType::int64, Shape{}}); }

  Value unknown(const TensorType& type) {
    return {*graph, graph->input(graph->names.next("input"), type.dtype, type.shape)};
  }

  /// What `convert` gives, or nothing if only a run can tell. An error is left for the run too, which may
  /// never need the op.
  Values attempt(const Values& operands, const auto& convert) {
    try {
      for (const Value operand : operands)
        budget().expect_fits(operand.dtype(), (*graph)[operand.node()].shape.value_or(Shape{}));
      Values results = convert();
      if (std::ranges::all_of(results, is_live)) return results;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    }
    return {};
  }
};

/// What goes before each name of an import.
inline std::string name_prefix(GraphBuilder& graph, const std::string& scope) {
  return graph.names.scoped(scope.empty() ? "" : scope + '/');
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

/// What the importers of all frameworks share: the graph, the names of its new nodes, and the limits.
class ImporterBase {
 protected:
  ImporterBase(GraphBuilder& graph, const auto& options)
      : graph_(graph),
        prefix_(name_prefix(graph, options.scope)),
        budget_(std::make_shared<Budget>(options.limits)) {
    for (const auto& entry : options.input_map) graph.expect_own(entry.second);
  }

  /// A name of the file as the graph will have it. No node may have that yet.
  std::string claim(const std::string& name) const {
    if (graph_.names.find(prefix_ + name) >= 0)
      fail<ValueError>("the graph already has a node named ", excerpt(prefix_ + name),
                       ": import under another scope");
    return prefix_ + name;
  }

  static std::string result_name(const std::string& op_name, std::size_t result) {
    return result == 0 ? op_name : text(op_name, ':', result);
  }

  /// Charges the limits for an op's nodes, each of which holds `text_size` bytes of names.
  void count_results(const ImportedOpBase& op, std::size_t input_count, std::size_t text_size) const {
    budget_->count_nodes(op.result_count, input_count);
    budget_->take(op.result_count * text_size);
  }

  GraphBuilder& graph_;
  std::string prefix_;
  std::shared_ptr<Budget> budget_;
};

}  // namespace weft::detail::inline WEFT_ISA::importing
#endif

// ---- weft/interchange/import/loops.hpp
#ifndef WEFT_INTERCHANGE_IMPORT_LOOPS_HPP
#define WEFT_INTERCHANGE_IMPORT_LOOPS_HPP

#include <algorithm>
#include <functional>
#include <optional>
#include <set>
#include <utility>
#include <vector>

// Other frameworks' loops. One becomes weft's loop nodes if every turn has the same shapes and takes the same
// branches, and is unrolled otherwise. The first turn is always converted by itself, which shows the states
// that never change, and those are then read from outside the loop.
namespace weft::detail::inline WEFT_ISA::importing {

/// What a turn gives, or a whole loop, whose outputs are those of its turns along a new first axis.
struct Stepped {
  Values states;
  Values outputs;
};

using Step = std::function<Stepped(const Values& states, const Values& items)>;

/// The turns that a loop has taken, with those of the loops inside it.
class TurnCount {
 public:
  explicit TurnCount(const Limits& limits) : most_(limits.max_iterations) {}

  Index left() const { return most_ - taken_; }

  void take(Index turns, Index times = 1) {
    if (turns > 0 && times > left() / turns)
      fail<ValueError>("the loop runs for more than ", most_, " iterations (Limits::max_iterations)");
    taken_ += turns * times;
  }

 private:
  Index most_;
  Index taken_ = 0;
};

inline bool has_assigned(const Expansion& expansion, const std::map<int, Value>& since) {
  return !std::ranges::equal(since, expansion.assigned, [](const auto& before, const auto& after) {
    return before.first == after.first && before.second.node() == after.second.node();
  });
}

struct LoopForm {
  Index turns;         ///< At most.
  Values sequences{};  ///< Each gives a turn one item.
  bool reversed{};
  /// For a loop that ends once its first state is false. It has no sequences: its one item is the turn's
  /// number.
  TurnCount* limited_by{};
};

template <class Use>
class ImportedLoop {
 public:
  ImportedLoop(const Use& op, LoopForm form, Values starts, Step step)
      : op_(op), form_(std::move(form)), starts_(std::move(starts)), step_(std::move(step)) {}

  /// With no turns, there are no outputs.
  Stepped run() {
    Values states = starts_;
    std::vector<std::vector<V>> outputs;
    for (Index turn = 0; turn < form_.turns && (!is_open_ended() || is_true(states[0])); ++turn) {
      const auto assigned = turn == 0 ? op_.expansion.assigned : decltype(op_.expansion.assigned){};
      const Index left = is_open_ended() ? form_.limited_by->left() : 0;
      if (is_open_ended()) form_.limited_by->take(1);
      Stepped stepped = step_(states, items_at(form_.reversed ? form_.turns - 1 - turn : turn));
      op_.expect(stepped.states.size() == states.size(), "its body takes ", states.size(),
                 " states, but gives ", stepped.states.size());
      if (turn == 0 && form_.turns > 1 && op_.expansion.keeps_loops &&
          !has_assigned(op_.expansion, assigned)) {
        if (auto kept = as_nodes(stepped.states, is_open_ended() ? left - form_.limited_by->left() : 0))
          return *kept;
      }
      states = std::move(stepped.states);
      for (const Value state : states) op_.expansion.remember(state);
      outputs.resize(stepped.outputs.size());
      for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i].push_back(stepped.outputs[i]);
    }
    Stepped whole{std::move(states), {}};
    for (std::vector<V>& each : outputs) {
      if (form_.reversed) std::ranges::reverse(each);
      whole.outputs.push_back(each.size() == 1 ? expand_dims(each[0], axes(0)) : stack(axes(0), each));
    }
    return whole;
  }

 private:
  using V = decltype(std::declval<Use>()[0]);
  using Maker = LoopMaker<std::remove_cvref_t<decltype(std::declval<V>().builder())>>;

  bool is_open_ended() const { return form_.limited_by != nullptr; }
  bool is_true(Value value) const { return op_.template only<bool>(value); }
  Value value(int node) const { return {*op_.expansion.graph, node}; }

  Values items_at(Index turn) const {
    if (is_open_ended()) return {op_.filled(DType::int64, {}, turn)};
    Values items;
    for (const V sequence : form_.sequences) items.push_back(sliced_along(sequence, 0, turn));
    return items;
  }

  bool is_steady(Value state, Value next) const {
    const auto& lists = op_.expansion.lists;
    return !lists.contains(state.node()) && !lists.contains(next.node()) && state.dtype() == next.dtype() &&
           op_.partial_shape(state) == op_.partial_shape(next);
  }

  /// `after_first` are the states after one turn, which took `cost` turns with the loops inside it.
  std::optional<Stepped> as_nodes(const Values& after_first, Index cost) {
    for (std::size_t i = 0; i < starts_.size(); ++i) {
      if (after_first[i].node() == starts_[i].node()) continue;
      if (!is_steady(starts_[i], after_first[i])) return {};
      changing_.push_back(i);
    }
    Index turns = form_.turns;
    if (is_open_ended()) {
      turns = counted(lesser(turns, form_.limited_by->left() / cost + 2));
      if (turns < 2) return {};
    }
    const Values sequences = is_open_ended() ? Values{op_.counting({turns})} : form_.sequences;
    Maker loop(*op_.expansion.graph, vector_of(turns), false, form_.reversed);
    Values items;
    for (const Value sequence : sequences) items.push_back(value(loop.item(sequence.node())));
    if (!trace(loop, items)) return {};
    loop.close();
    if (is_open_ended()) form_.limited_by->take(cost, turns - 1);
    Stepped whole{starts_, {}};
    for (int i = 0; const std::size_t state : changing_)
      whole.states[state] = value(loop.template result<LoopFinal>(loop.states[i++]));
    for (const int output : loop.values)
      whole.outputs.push_back(value(loop.template result<LoopStack>(output)));
    return whole;
  }

  int vector_of(Index turns) const {
    return stretched(V(op_.filled(DType::boolean, {}, true)), {turns}).node();
  }

  /// Converts a turn that stands for all, or finds that none can.
  bool trace(Maker& loop, const Values& items) const {
    Expansion& expansion = op_.expansion;
    Values states = starts_;
    for (const std::size_t i : changing_) states[i] = value(loop.state(starts_[i].node()));
    const std::optional<TurnCount> before = is_open_ended() ? std::optional(*form_.limited_by) : std::nullopt;
    const std::size_t depth = expansion.open_turns.size();
    std::optional<Stepped> stepped;
    expansion.open_turns.push_back(loop.turn());
    try {
      stepped = step_(states, items);
    } catch (const DependsOnTurn& varying) {
      if (varying.turn != loop.turn()) throw;
    }
    expansion.open_turns.resize(depth);
    if (before) *form_.limited_by = *before;
    if (!stepped) return false;
    for (std::size_t i = 0; i < states.size(); ++i) {
      const Value next = stepped->states[i];
      const bool changes = states[i].node() != starts_[i].node();
      if (changes ? !is_steady(states[i], next) : next.node() != states[i].node()) return false;
      if (changes) loop.nexts.push(next.node());
    }
    for (const Value output : stepped->outputs) loop.values.push(output.node());
    return true;
  }

  /// The turns that the loop takes, up to `most`, or 0 if it must be unrolled. They are counted by a loop of
  /// only the states that decide it.
  Index counted(Index most) const {
    if (changing_.empty() || changing_[0] != 0) return most;
    Maker loop(*op_.expansion.graph, vector_of(most), false);
    const V number = value(loop.state(op_.filled(DType::int64, {}, 0).node()));
    loop.nexts.push((number + 1).node());
    if (!trace(loop, {number})) return 0;
    loop.goes_on = loop.states[1];
    keep_deciding_states(loop);
    loop.close();
    return op_.template only<Index>(value(loop.template result<LoopFinal>(number.node())));
  }

  void keep_deciding_states(Maker& loop) const {
    std::set<int> needed;
    for (std::vector pending{loop.states[0], loop.states[1]}; !pending.empty();) {
      const int node = pending.back();
      pending.pop_back();
      if (node <= loop.turn() || !needed.insert(node).second) continue;
      for (const int operand : op_.expansion.graph->operands(node)) pending.push_back(operand);
      const auto state = std::ranges::find(loop.states, node);
      if (state != loop.states.end())
        pending.push_back(loop.nexts[static_cast<int>(state - loop.states.begin())]);
    }
    const List<int> states = std::exchange(loop.states, {});
    const List<int> nexts = std::exchange(loop.nexts, {});
    for (int i = 0; i < states.size(); ++i) {
      if (!needed.contains(states[i])) continue;
      loop.states.push(states[i]);
      loop.nexts.push(nexts[i]);
    }
    loop.values = {};
  }

  const Use& op_;
  LoopForm form_;
  Values starts_;
  Step step_;
  std::vector<std::size_t> changing_;  // among the states
};

/// A turn for each item of some sequences, of which there is at least one.
Stepped scanned(const auto& op, Values starts, Values sequences, bool reversed, const Step& step) {
  const auto length = [&](Value sequence) {
    const Shape shape = op.partial_shape(sequence);
    if (shape.empty() || shape[0] == dynamic)
      fail<ShapeError>("shape ", shape, " has no first axis to go along");
    return shape[0];
  };
  const Index turns = length(sequences[0]);
  for (const Value sequence : sequences) {
    if (length(sequence) != turns)
      fail<ShapeError>("its sequences have ", turns, " and ", length(sequence), " items");
  }
  if (turns > 0)
    return ImportedLoop(op, {turns, std::move(sequences), reversed}, std::move(starts), step).run();
  for (Value& item : sequences)
    item = spread(op, op.filled(item.dtype(), {}, 0), without_first(op.shape_of(item)));
  Values outputs = step(starts, sequences).outputs;
  for (Value& output : outputs) {
    Shape shape = op.shape_of(output);
    shape.insert(0, 0);
    output = op.filled(output.dtype(), shape, 0);
  }
  return {std::move(starts), std::move(outputs)};
}

}  // namespace weft::detail::inline WEFT_ISA::importing
#endif

// ---- weft/interchange/tensorflow/import/library.hpp
#ifndef WEFT_INTERCHANGE_TENSORFLOW_IMPORT_LIBRARY_HPP
#define WEFT_INTERCHANGE_TENSORFLOW_IMPORT_LIBRARY_HPP

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

// ---- weft/interchange/tensorflow/import/body.hpp
#ifndef WEFT_INTERCHANGE_TENSORFLOW_IMPORT_BODY_HPP
#define WEFT_INTERCHANGE_TENSORFLOW_IMPORT_BODY_HPP

#include <algorithm>
#include <iterator>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

// TensorFlow's nodes in an order in which they can run, as a Body of statements. A statement is one node, or
// a whole loop of TensorFlow 1 (the nodes from its Enters to its Exits), which holds a Body of its own.
namespace weft::detail::inline WEFT_ISA::tensorflow {

struct Statement;
using Body = std::vector<std::shared_ptr<Statement>>;

struct Statement {
  NodeDef node;                        // of a loop: its name, and all that enters it
  Body loop{};                         // the statements of one iteration
  std::vector<std::string> exits{};    // the nodes that are a loop's results
  std::shared_ptr<Tensor> constant{};  // a Const's value, which is then no longer in `node`

  std::size_t data_count() const {
    return static_cast<std::size_t>(
        std::ranges::count_if(node.input, [](const std::string& input) { return !input.starts_with('^'); }));
  }
};

inline bool is_enter(const NodeDef& node) { return is_one_of(node.op, "Enter RefEnter"); }
inline bool is_exit(const NodeDef& node) { return is_one_of(node.op, "Exit RefExit"); }
inline bool is_merge(const NodeDef& node) { return is_one_of(node.op, "Merge RefMerge"); }
inline bool is_next_iteration(const NodeDef& node) {
  return is_one_of(node.op, "NextIteration RefNextIteration");
}

inline void sort_control_inputs_last(NodeDef& node) {
  // Not stable_partition, for which Clang warns inside GCC 12's library.
  const auto is_control = [](const std::string& input) { return input.starts_with('^'); };
  std::vector<std::string> controls;
  std::ranges::copy_if(node.input, std::back_inserter(controls), is_control);
  std::erase_if(node.input, is_control);
  node.input.insert(node.input.end(), controls.begin(), controls.end());
}

inline Tensor read_constant(const TensorProto& proto, Budget& budget) {
  const auto dtype = to_dtype(proto.dtype);
  const auto shape = to_shape(proto.tensor_shape);
  if (dtype && shape && proto.tensor_content.empty())
    budget.take_declared(*dtype > DType::boolean ? DType::float32 : *dtype, *shape);
  return widened(to_tensor(proto, budget.limits));
}

/// A Const that cannot be read keeps its message, and fails only if it is needed.
inline std::shared_ptr<Statement> make_statement(NodeDef node, Budget& budget) {
  sort_control_inputs_last(node);
  auto statement = std::make_shared<Statement>(Statement{std::move(node)});
  const auto& value = attr_of(statement->node, "value").tensor;
  if (statement->node.op != "Const" || !value || !to_dtype(value->dtype)) return statement;
  try {
    statement->constant = std::make_shared<Tensor>(read_constant(*value, budget));
    statement->node.attr.erase("value");
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  }
  return statement;
}

using StatementIndex = std::unordered_map<std::string_view, std::size_t>;

/// A loop is found by the names of its results.
inline StatementIndex index_statements(const Body& statements) {
  StatementIndex index;
  for (std::size_t position = 0; position < statements.size(); ++position) {
    const Statement& statement = *statements[position];
    for (const std::string& name : statement.exits) index.emplace(name, position);
    if (statement.loop.empty() && !index.emplace(statement.node.name, position).second)
      fail<ValueError>("two nodes are named ", excerpt(statement.node.name));
  }
  return index;
}

/// The statements that `is_root` holds for and those that they depend on, each after its inputs. Names from
/// outside, and the edges that carry a value to the next iteration, are passed over.
template <class IsRoot>
Body in_order(const Body& statements, IsRoot is_root) {
  enum class Mark : std::uint8_t { unseen, open, done };
  const StatementIndex index = index_statements(statements);
  std::vector<Mark> marks(statements.size());
  std::vector<std::pair<std::size_t, std::size_t>> path;  // each statement, with the next input to follow
  Body order;
  for (std::size_t root = 0; root < statements.size(); ++root) {
    if (marks[root] == Mark::unseen && is_root(*statements[root])) path.emplace_back(root, 0);
    while (!path.empty()) {
      const auto [position, input] = path.back();
      const NodeDef& node = statements[position]->node;
      marks[position] = input < node.input.size() ? Mark::open : Mark::done;
      if (marks[position] == Mark::done) {
        order.push_back(statements[position]);
        path.pop_back();
        continue;
      }
      ++path.back().second;
      const auto found = index.find(split_input(node.input[input]).node);
      if (found == index.end() || (is_merge(node) && is_next_iteration(statements[found->second]->node)))
        continue;
      if (marks[found->second] == Mark::open)
        fail<ValueError>("the node ", excerpt(node.name), " depends on itself");
      if (marks[found->second] == Mark::unseen) path.emplace_back(found->second, 0);
    }
  }
  return order;
}

inline Body in_order(const Body& statements) {
  return in_order(statements, [](const Statement& /*statement*/) { return true; });
}

/// Statements, each with the names of the loops that it lies in, outermost first.
using Framed = std::vector<std::pair<std::shared_ptr<Statement>, std::vector<std::string_view>>>;

/// An Enter and an Exit are inside their loop.
inline Framed find_frames(const Body& ordered, const Limits& limits) {
  const StatementIndex index = index_statements(ordered);
  Framed framed(ordered.size());
  for (std::size_t position = 0; position < ordered.size(); ++position) {
    auto& [statement, frames] = framed[position];
    statement = ordered[position];
    const NodeDef& node = statement->node;
    for (const std::string& input : node.input) {
      const auto found = index.find(split_input(input).node);
      if (found == index.end() || found->second > position) continue;
      frames = framed[found->second].second;
      if (is_exit(ordered[found->second]->node) && !frames.empty()) frames.pop_back();
      break;
    }
    const auto& frame = attr_of(node, "frame_name").s;
    if (is_enter(node)) frames.push_back(frame ? std::string_view(*frame) : "");
    if (std::ssize(frames) > limits.max_nesting)
      fail<ValueError>("the node ", excerpt(node.name), " is in more than ", limits.max_nesting,
                       " loops (Limits::max_nesting)");
  }
  return framed;
}

/// Makes one statement of each loop that lies directly in `depth` others.
inline Body gather_loops(Framed statements, std::size_t depth) {
  Body body;
  std::map<std::string_view, Framed> loops;
  for (auto& each : statements) {
    if (each.second.size() > depth) {
      loops[each.second[depth]].push_back(std::move(each));
    } else {
      body.push_back(std::move(each.first));
    }
  }
  for (auto& [name, members] : loops) {
    const auto loop = std::make_shared<Statement>(Statement{{.name = std::string(name), .op = "Loop"}});
    for (const auto& [member, frames] : members) {
      if (frames.size() > depth + 1) continue;
      const NodeDef& node = member->node;
      if (is_enter(node))
        loop->node.input.insert(loop->node.input.end(), node.input.begin(), node.input.end());
      if (is_exit(node)) loop->exits.push_back(node.name);
    }
    sort_control_inputs_last(loop->node);
    loop->loop = in_order(gather_loops(std::move(members), depth + 1));
    body.push_back(loop);
  }
  return body;
}

/// The result is not yet in order.
inline Body make_statements(std::vector<NodeDef> nodes, Budget& budget) {
  Body statements;
  for (NodeDef& node : nodes) statements.push_back(make_statement(std::move(node), budget));
  return gather_loops(find_frames(in_order(statements), budget.limits), 0);
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
#endif

namespace weft::detail::inline WEFT_ISA::tensorflow {

/// A FunctionDef whose tensors are named as a graph's are. An argument counts as a node.
struct Function {
  std::vector<std::string> arguments;
  Body body;
  std::vector<std::string> results;
  std::string fault;  // why it cannot be called, if it cannot
};

/// Whether the op changes a variable. weft runs only those that start with `Assign`.
inline bool is_assignment(const NodeDef& node) {
  const std::string_view op = node.op;
  const std::string_view action = op.starts_with("Resource") ? op.substr(8) : op;
  const bool scatters = action.starts_with("Scatter") && action != "ScatterNd";
  return scatters || action.starts_with("Assign") || action.starts_with("Apply") ||
         action.starts_with("SparseApply") || action == "StridedSliceAssign";
}

/// The functions of one GraphDef.
class Library {
 public:
  FunctionDefLibrary definitions;
  std::map<std::string, Function> functions;

  Library(FunctionDefLibrary given, Budget& budget) : definitions(std::move(given)) {
    for (const FunctionDef& each : definitions.function) signatures_[each.signature.name] = &each.signature;
    for (const FunctionDef& each : definitions.function) {
      try {
        functions[each.signature.name] = prepare(each, budget);
      } catch (const Error& error) {
        functions[each.signature.name].fault = error.what();
      }
    }
  }

  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  ~Library() = default;

  const OpDef* signature(const std::string& function) const {
    const auto found = signatures_.find(function);
    return found == signatures_.end() ? nullptr : found->second;
  }

 private:
  /// The names of an op's outputs, for every op that weft runs and that has several.
  static std::string_view output_names(std::string_view op) {
    if (is_one_of(op, "Switch RefSwitch")) return "output_false output_true";
    if (is_one_of(op, "Merge RefMerge")) return "output value_index";
    if (is_one_of(op, "TopK TopKV2")) return "values indices";
    if (op == "TensorArrayV3") return "handle flow";
    if (op == "BroadcastGradientArgs") return "r0 r1";
    if (op.ends_with("SoftmaxCrossEntropyWithLogits")) return "loss backprop";
    if (is_one_of(op, "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3"))
      return "y batch_mean batch_variance reserve_space_1 reserve_space_2 reserve_space_3";
    return {};
  }

  /// Where a named output starts.
  std::size_t first_output(const NodeDef& node, std::string_view output) const {
    if (const OpDef* called = signature(node.op)) {
      const auto found = std::ranges::find(called->output_arg, output, &OpDef::ArgDef::name);
      return static_cast<std::size_t>(found - called->output_arg.begin());
    }
    std::string_view names = output_names(node.op);
    if (!names.empty() && !is_one_of(output, names))
      fail<ValueError>("the node ", excerpt(node.name), " has no output ", excerpt(output));
    std::size_t position = 0;
    while (!names.empty() && take_until(names, " ") != output) ++position;
    return position;
  }

  Function prepare(const FunctionDef& definition, Budget& budget) const {
    const NodeIndex index(definition.node_def);
    const auto renamed = [&](const std::string& input) {
      std::string_view rest = input;
      const std::string_view node = take_until(rest, ":");
      const auto position = index.find(node);
      if (rest.empty() || !position) return input;
      const InputName output = split_input(rest);
      return text(node, ':', first_output(definition.node_def[*position], output.node) + output.output);
    };
    Function function;
    for (const OpDef::ArgDef& argument : definition.signature.input_arg)
      function.arguments.push_back(argument.name);
    std::set<std::string, std::less<>> roots;
    for (const auto& [name, node] : definition.control_ret) roots.insert(node);
    for (const OpDef::ArgDef& result : definition.signature.output_arg) {
      if (!definition.ret.contains(result.name))
        fail<ValueError>("it does not say what ", excerpt(result.name), " is");
      function.results.push_back(renamed(definition.ret.at(result.name)));
      roots.emplace(split_input(function.results.back()).node);
    }
    std::vector<NodeDef> nodes = definition.node_def;
    for (NodeDef& node : nodes) std::ranges::transform(node.input, node.input.begin(), renamed);
    function.body = in_order(make_statements(std::move(nodes), budget), [&](const Statement& statement) {
      const bool has_effect = statement.node.op == "Assert" || is_assignment(statement.node);
      return has_effect || !statement.loop.empty() || roots.contains(statement.node.name);
    });
    return function;
  }

  std::map<std::string, const OpDef*> signatures_;
};

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
#endif

// ---- weft/interchange/tensorflow/import/node_def_use.hpp
#ifndef WEFT_INTERCHANGE_TENSORFLOW_IMPORT_NODE_DEF_USE_HPP
#define WEFT_INTERCHANGE_TENSORFLOW_IMPORT_NODE_DEF_USE_HPP

#include <map>
#include <string>
#include <utility>
#include <vector>

namespace weft::detail::inline WEFT_ISA::tensorflow {

using namespace importing;

using Attrs = std::map<std::string, AttrValue>;

/// The type that stands for one of TensorFlow's. A string is its bytes.
inline std::optional<DType> computed_type(DataType type) {
  if (static_cast<int>(type) % 100 == static_cast<int>(DataType::DT_STRING)) return DType::uint8;
  const auto dtype = to_dtype(type);
  return dtype > DType::boolean ? DType::float32 : dtype;
}

/// Whether an attribute cannot change a result, and so need not be read.
inline bool is_inert(const std::string& key, const AttrValue& value) {
  constexpr std::string_view told_by_operands = "N U SrcT Index dtype element_dtype shape_type index_type";
  constexpr std::string_view for_messages_and_checks =
      "message summarize tensor_array_name output_shapes validate_indices validate_shape clear_after_read "
      "identical_element_shapes";
  constexpr std::string_view for_speed =
      "use_cudnn_on_gpu use_locking parallel_iterations config config_proto executor_type grad_a grad_b "
      "grad_x grad_y sorted";
  const bool holds_types = value.type || value.placeholder || (value.list && !value.list->type.empty());
  return (key.starts_with('T') && holds_types) || key.starts_with('_') || is_one_of(key, told_by_operands) ||
         is_one_of(key, for_messages_and_checks) || is_one_of(key, for_speed) ||
         (value.list && *value.list == ListValue{});
}

class Interpreter;

/// One use of a TensorFlow op. Its `inputs` are as given: a variable, not its latest value.
class NodeDefUse : public OpUse<NodeDefUse, ValueError> {
 public:
  const Statement& statement;
  Interpreter& caller;
  const Attrs& bindings;  // the attributes of the function that the node is in
  const NodeDef& node = statement.node;
  ReadAttributes attributes{};

  Value operator[](int input) const {
    const Value value = expansion.current(given(input));
    const NodeRecord& record = (*expansion.graph)[value.node()];
    expect(!record.value || record.value->defined(), "the variable \"", record.name, "\" has no value");
    return value;
  }

  /// For an op of which one use cannot stand for every turn: the loop that is being made is unrolled instead.
  void expect_no_open_loop(std::size_t beyond = 0) const {
    if (expansion.open_turns.size() > beyond) throw DependsOnTurn{expansion.open_turns.back()};
  }

  // Values.

  /// The columns of a matrix with a row for each of `count` axes, such as paddings.
  std::pair<Dims, Dims> pairs(int input, int count) const {
    if (shape(input) != Shape{count, 2})
      fail<ShapeError>("input ", input, " must have shape ", Shape{count, 2}, ", not ", shape(input));
    const std::vector<Index> flat = integers(input);
    std::pair<Dims, Dims> columns;
    for (std::size_t i = 0; i < flat.size(); ++i) {
      expect(flat[i] >= 0, "input ", input, " holds the negative number ", flat[i]);
      (i % 2 == 0 ? columns.first : columns.second).push_back(bounded(flat[i]));
    }
    return columns;
  }

  /// TensorFlow's truth: a scalar that is not zero, or else any elements at all.
  bool is_true(Value value) const {
    return shape_of(value).empty() ? elements<double>(value)[0] != 0 : element_count(shape_of(value)) > 0;
  }

  // Attributes.

  const AttrValue& attr(const std::string& key) const {
    const AttrValue* found = attributes.find(node.attr, key);
    const AttrValue& value = found != nullptr ? *found : attr_of(node, key);
    if (!value.placeholder) return value;
    const auto bound = bindings.find(*value.placeholder);
    expect(bound != bindings.end(), "its function is not given the attribute ", excerpt(*value.placeholder));
    return bound->second;
  }

  const AttrValue& required(const std::string& key) const {
    expect(node.attr.contains(key), "it lacks the attribute ", key);
    return attr(key);
  }

  /// `usual` stands for an absent attribute, and not for one of another kind.
  template <class T>
  T attr_or(const std::string& key, std::optional<T> AttrValue::* member, const char* kind, T usual) const {
    const AttrValue& value = attr(key);
    expect((value.*member).has_value() || !node.attr.contains(key), key, " must be ", kind);
    return (value.*member).value_or(std::move(usual));
  }

  bool flag(const std::string& key, bool usual = false) const {
    return attr_or(key, &AttrValue::b, "a bool", usual);
  }

  float real(const std::string& key, float usual) const {
    return attr_or(key, &AttrValue::f, "a float", usual);
  }

  Index integer(const std::string& key, Index usual) const {
    return bounded(attr_or<std::int64_t>(key, &AttrValue::i, "an integer", usual));
  }

  Index integer(const std::string& key) const {
    required(key);
    return integer(key, 0);
  }

  /// One of some words, and the first of them if the attribute is absent.
  std::string choice(const std::string& key, std::string_view words) const {
    std::string found =
        attr_or(key, &AttrValue::s, "a string", std::string(words.substr(0, words.find(' '))));
    expect(is_one_of(found, words), key, " is ", excerpt(found), ", but must be one of: ", words);
    return found;
  }

  Dims list(const std::string& key) const {
    Dims found;
    expect(attr(key).list || !node.attr.contains(key), key, " must be a list");
    if (!attr(key).list) return found;
    for (const Index each : attr(key).list->i) found.push_back(bounded(each));
    return found;
  }

  DType type(const std::string& key, DataType usual = DataType::DT_INVALID) const {
    const DataType given = attr(key).type.value_or(usual);
    if (!computed_type(given)) fail<TypeError>(key, " is ", data_type_name(given));
    return *computed_type(given);
  }

  /// The function that an attribute names, with its own attributes bound.
  NameAttrList function(NameAttrList named) const {
    for (auto& [key, value] : named.attr) {
      if (value.placeholder && bindings.contains(*value.placeholder))
        value = AttrValue(bindings.at(*value.placeholder));
    }
    return named;
  }

  NameAttrList function(const char* key) const {
    expect(static_cast<bool>(required(key).func), key, " must name a function");
    return function(*attr(key).func);
  }

  /// The result of an op that has none, for control edges to wait on.
  Value done() const { return number(DType::boolean, true); }
};

using Converters = ConverterTable<NodeDefUse>;

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
#endif

namespace weft::detail::inline WEFT_ISA::tensorflow {

/// The key of the converter for a whole loop of TensorFlow 1. No op has that name.
inline constexpr std::string_view frame_op = "(frame)";

/// What the nodes of one import share.
struct Context {
  const Converters& converters;
  Library library;
  Limits limits;
  std::string prefix;
};

/// Converts one statement. Calls are inlined, and only the branches that are taken appear.
class Interpreter {
 public:
  /// The results so far, by node.
  using Known = std::unordered_map<std::string_view, Values>;

  TurnCount turns;

  Interpreter(const Context& context, Expansion& expansion)
      : turns(context.limits), context_(context), expansion_(expansion) {}

  /// `operands` has a value for each input, control inputs included. It gives no results
  /// on a branch that is not taken, where TensorFlow calls them dead.
  Values run(const Statement& statement, Values operands, const Attrs& bindings = {}) {
    const auto data = operands.begin() + static_cast<std::ptrdiff_t>(statement.data_count());
    if (is_merge(statement.node) ? std::none_of(operands.begin(), data, is_live)
                                 : !std::ranges::all_of(operands, is_live))
      return {};
    operands.erase(data, operands.end());
    const NodeDefUse op{{expansion_, std::move(operands)}, statement, *this, bindings};
    return errors_.naming(context_.prefix, statement.node, [&] {
      if (!statement.loop.empty()) {
        const Descent descent(*this);
        const auto frames = context_.converters.find(frame_op);
        return frames != context_.converters.end() ? frames->second(op) : run_dataflow(op);
      }
      if (context_.library.signature(statement.node.op) != nullptr)
        return call(op.function(NameAttrList{statement.node.op, statement.node.attr}), op.inputs);
      return importing::convert(context_.converters, op, op.node.attr, is_inert);
    });
  }

  Values call(const NameAttrList& named, const Values& arguments) {
    const auto found = context_.library.functions.find(named.name);
    expect(found != context_.library.functions.end(), "the graph has no function ", excerpt(named.name));
    const Function& function = found->second;
    expect(function.fault.empty(), "the function ", excerpt(named.name), ": ", function.fault);
    expect(arguments.size() == function.arguments.size(), "the function ", excerpt(named.name), " takes ",
           function.arguments.size(), " arguments, not ", arguments.size());
    const Descent descent(*this);
    expect(++calls_ / most_calls_per_iteration <= context_.limits.max_iterations,
           "it makes too many calls (Limits::max_iterations)");
    count_statements(function.body, arguments.size() + function.results.size());
    Known known;
    for (std::size_t i = 0; i < arguments.size(); ++i) known[function.arguments[i]] = {arguments[i]};
    for (const auto& statement : function.body)
      store(known, *statement, run(*statement, look_up_all(known, statement->node.input), named.attr));
    Values results;
    for (const std::string& result : function.results) {
      results.push_back(look_up(known, result));
      expect(is_live(results.back()), "the function ", excerpt(named.name), " has no value for ",
             excerpt(result));
    }
    return results;
  }

  /// A loop of TensorFlow 1 as its dataflow has it: one iteration after another, until nothing is passed to
  /// the next.
  Values run_dataflow(const NodeDefUse& loop) {
    Known known;
    for (bool is_first = true; iterate(loop, is_first, known); is_first = false) turns.take(1);
    return look_up_all(known, loop.statement.exits);
  }

  /// One iteration, from and into what the NextIteration nodes hold in `known`. Returns whether it passes
  /// anything on. With `decision`, the LoopCond gives that in place of its input.
  bool iterate(const NodeDefUse& loop, bool is_first, Known& known, const Values* decision = nullptr) {
    const Body& body = loop.statement.loop;
    count_statements(body, 0);
    Known outside;
    for (int i = 0; i < loop.size(); ++i)
      outside[loop.node.input[static_cast<std::size_t>(i)]] = {loop.given(i)};
    for (const auto& statement : body) {
      if (is_next_iteration(statement->node)) known.try_emplace(statement->node.name);
    }
    Known next;
    for (const auto& statement : body) {
      const NodeDef& node = statement->node;
      if (is_enter(node)) {
        expect(statement->data_count() == 1, excerpt(node.name), " must have one input");
        const bool is_given = is_first || attr_of(node, "is_constant").b.value_or(false);
        known[node.name] = is_given ? outside.at(node.input[0]) : Values{};
      } else if (decision != nullptr && node.op == "LoopCond") {
        known[node.name] = *decision;
      } else {
        store(is_next_iteration(node) ? next : known, *statement,
              run(*statement, look_up_all(known, statement->node.input), loop.bindings));
      }
    }
    bool goes_on = false;
    for (auto& [name, values] : next) {
      if (!values.empty()) expansion_.remember(values[0]);
      goes_on = goes_on || !values.empty();
      known[name] = std::move(values);
    }
    return goes_on;
  }

  static Value look_up(const Known& known, std::string_view input) {
    const InputName name = split_input(input);
    const auto found = known.find(name.node);
    expect(found != known.end(), "there is no node ", excerpt(name.node), " in this loop or function");
    const Values& results = found->second;
    if (results.empty()) return {};
    if (name.is_control) return is_live(results[0]) ? results[0] : results.back();
    expect(name.output < results.size(), "there is no ", excerpt(input), ": its op has ", results.size(),
           " results");
    return results[name.output];
  }

  static Values look_up_all(const Known& known, const std::vector<std::string>& names) {
    Values values;
    for (const std::string& name : names) values.push_back(look_up(known, name));
    return values;
  }

 private:
  static constexpr Index most_calls_per_iteration = 64;

  static void expect(bool holds, const auto&... otherwise) { NodeDefUse::expect(holds, otherwise...); }

  void count_statements(const Body& statements, std::size_t values_passed) {
    expansion_.budget().count_nodes(1, values_passed);
    for (const auto& statement : statements) expansion_.budget().count_nodes(1, statement->node.input.size());
  }

  /// While it lives, the interpreter is in one more call or loop.
  class Descent {
   public:
    explicit Descent(Interpreter& interpreter) : depth_(interpreter.depth_) {
      const int most = interpreter.context_.limits.max_nesting;
      expect(depth_ < most, "calls and loops nest more than ", most, " deep (Limits::max_nesting)");
      ++depth_;
    }
    Descent(const Descent&) = delete;
    Descent& operator=(const Descent&) = delete;
    ~Descent() { --depth_; }

   private:
    int& depth_;
  };

  static void store(Known& known, const Statement& statement, Values results) {
    results.resize((std::max)(results.size(), statement.exits.size()));
    for (std::size_t i = 0; i < statement.exits.size(); ++i) known[statement.exits[i]] = {results[i]};
    if (statement.loop.empty()) known[statement.node.name] = std::move(results);
  }

  const Context& context_;
  Expansion& expansion_;
  int depth_ = 0;
  Index calls_ = 0;
  NodeErrors errors_;
};

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
#endif

namespace weft::detail::inline WEFT_ISA::tensorflow {

/// A statement as a node of a Graph.
class ImportedOp final : public ImportedOpBase {
 public:
  std::shared_ptr<const Context> context;
  std::shared_ptr<const Statement> statement;
  bool follows_assignment = false;  // to a reference variable, through any chain of inputs

  ImportedOp(std::shared_ptr<const Context> shared, std::shared_ptr<const Statement> own)
      : ImportedOpBase(own->node.op, shared->limits), context(std::move(shared)), statement(std::move(own)) {}

  std::any source() const override { return &statement->node; }
  std::size_t data_count() const override { return statement->data_count(); }

  Values expand(Expansion& expansion, const Values& given) const override {
    Values operands = given;
    for (Value& operand : operands) {
      const auto alias =
          follows_assignment ? expansion.aliases.find(operand.node()) : expansion.aliases.end();
      if (alias != expansion.aliases.end()) operand = {*expansion.graph, alias->second};
    }
    Values results = Interpreter(*context, expansion).run(*statement, std::move(operands));
    return results.empty() ? Values(result_count) : results;
  }

  void list_unsupported(UnsupportedOps& ops) const override {
    if (!ops.searched.insert(this).second) return;
    for_each_statement(ops.searched, [&](const Statement& each) {
      const NodeDef& node = each.node;
      if (!each.loop.empty() || context->library.signature(node.op) != nullptr) return;
      const std::string name = printable(context->prefix + node.name);
      if (!context->converters.contains(node.op)) ops.users.try_emplace(printable(node.op), name);
      const DataType type =
          attr_of(node, "T").type.value_or(attr_of(node, "dtype").type.value_or(DataType::DT_FLOAT));
      const bool only_passes =
          is_one_of(node.op, "Const Identity PlaceholderWithDefault Switch Merge Enter Exit NextIteration");
      const bool is_opaque =
          type == DataType::DT_STRING || type == DataType::DT_RESOURCE || type == DataType::DT_VARIANT;
      if (context->converters.contains(node.op) && (is_opaque ? !only_passes : !computed_type(type)))
        ops.users.try_emplace(text(node.op, " on ", data_type_name(type)), name);
    });
  }

  /// Whether it, or a function that it calls, changes a variable that does not hold strings.
  bool assigns_numbers(Budget& budget) const {
    std::set<const void*> seen;
    bool assigns = false;
    for_each_statement(seen, [&](const Statement& each) {
      budget.count_nodes(1);
      const NodeDef& node = each.node;
      assigns |= is_assignment(node) && attr_of(node, "T").type != DataType::DT_STRING &&
                 attr_of(node, "dtype").type != DataType::DT_STRING;
    });
    return assigns;
  }

 private:
  /// Visits the statement, and those of its loops and of the functions that are not `seen` yet.
  template <class Visit>
  void for_each_statement(std::set<const void*>& seen, Visit visit) const {
    std::vector<const Statement*> pending{statement.get()};
    while (!pending.empty()) {
      const Statement& each = *pending.back();
      pending.pop_back();
      visit(each);
      for (const auto& inner : each.loop) pending.push_back(inner.get());
      std::vector<std::string_view> called{each.node.op};
      gather_function_names(each.node.attr, called);
      for (const std::string_view name : called) {
        const auto function = context->library.functions.find(std::string(name));
        if (function == context->library.functions.end() || !seen.insert(&function->second).second) continue;
        for (const auto& inner : function->second.body) pending.push_back(inner.get());
      }
    }
  }
};

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
#endif

namespace weft {
namespace detail::inline WEFT_ISA::tensorflow {

/// Writes a GraphDef. See interchange/exporting.hpp.
class Exporter {
 public:
  /// The last of the new nodes takes the name.
  WEFT_SHARED Written write(exporting::NodeExport<Written> node, const exporting::Row<Writer>* row) {
    std::string name = legal_node_name(node.node.name);
    Writer w{std::move(node), def_.node, std::move(name)};
    if (const auto* imported = dynamic_cast<const ImportedOp*>(w.node.deferred.get()))
      return write_imported(w, *imported);
    while (w.name != w.node.name && !w.taken.insert(w.name).second) w.name += '_';
    const std::size_t first = def_.node.size();
    const Written result = row != nullptr ? row->write(w) : write_source(w);
    if (def_.node.size() == first || def_.node.back().name != result.name) w.op("Identity", {result});
    def_.node.back().name = w.name;
    return {w.name, w.node.dtype};
  }

  GraphDef finish(const std::vector<Written>& /*outputs*/) { return std::move(def_); }

 private:
  WEFT_SHARED static Written write_source(const Writer& w) {
    const NodeRecord& node = w.node;
    if (node.value && !node.value->defined()) w.refuse("has no value to freeze");
    if (node.value) return w.constant(*node.value);
    if (node.info->kind == Kind::constant) return w.constant(exporting::literal_in(node));
    if (node.info->kind != Kind::input) w.refuse("has no counterpart in TensorFlow");
    const TensorShapeProto shape =
        node.shape ? to_shape_proto(*node.shape) : TensorShapeProto{.unknown_rank = true};
    const AttrValue type =
        node.attributes.contains("holds") ? AttrValue{.type = DataType::DT_STRING} : type_attr(node.dtype);
    return w.bare("Placeholder", {}, {{"dtype", type}, {"shape", {.shape = shape}}}, node.dtype);
  }

  /// An imported op is written as it was read, once for all its results.
  WEFT_SHARED Written write_imported(const Writer& w, const ImportedOp& op) {
    const Statement& statement = *op.statement;
    if (exported_.insert(&op).second) {
      std::map<std::string, std::string> outside;
      for (std::size_t i = 0; i < w.in.size(); ++i)
        outside[statement.node.input[i]] =
            i < statement.data_count() ? w.in[i].name : text('^', split_input(w.in[i].name).node);
      write_statement(w, statement, op.context->prefix, outside, statement.loop.empty() ? 0 : -1);
      if (libraries_.insert(op.context.get()).second) add_functions(w, op.context->library.definitions);
    }
    return {w.node.name, w.node.dtype};
  }

  /// `outside` renames the operands. `depth` is 0 for an op by itself, 1 inside a loop and more inside nested
  /// ones. Of a loop's nodes, only the outermost Enters read operands.
  WEFT_SHARED void write_statement(const Writer& w, const Statement& statement, const std::string& prefix,
                                   const std::map<std::string, std::string>& outside, int depth) {
    for (const auto& inner : statement.loop) write_statement(w, *inner, prefix, outside, depth + 2);
    if (!statement.loop.empty()) return;
    NodeDef node = statement.node;
    node.name.insert(0, prefix);
    for (std::string& input : node.input)
      input = depth == 0 || (depth == 1 && is_enter(node))
                  ? outside.at(input)
                  : input.insert(input.starts_with('^') ? 1 : 0, prefix);
    if (is_enter(node)) node.attr["frame_name"].s = prefix + attr_of(node, "frame_name").s.value_or("");
    if (statement.constant) node.attr["value"].tensor = to_tensor_proto(*statement.constant);
    node.attr.erase("_class");
    freeze_variables(w, node);
    def_.node.push_back(std::move(node));
  }

  WEFT_SHARED static void freeze_variables(const Writer& w, NodeDef& node) {
    if (node.op == "ReadVariableOp") {
      node = {node.name, "Identity", node.input, node.device, {{"T", type_attr(w.node.dtype)}}};
    } else if (node.op == "ResourceGather" && w.in.size() >= 2) {
      const Index batch = attr_of(node, "batch_dims").i.value_or(0);
      w.gather(w.in[0], w.in[1], batch, batch);
      w.nodes.back().name = node.name;
      node = std::move(w.nodes.back());
      w.nodes.pop_back();
    } else if (is_one_of(node.op, "RefEnter RefExit RefSwitch RefMerge RefIdentity RefNextIteration")) {
      node.op.erase(0, 3);
    }
    if (node.op.starts_with("Assign") ||
        is_one_of(node.op, "IsVariableInitialized VarIsInitializedOp VariableShape"))
      w.refuse("has no counterpart in a frozen graph");
    for (const auto& [key, value] : node.attr) {
      const auto has = [&](DataType type) {
        return value.type == type || (value.list && std::ranges::count(value.list->type, type) > 0);
      };
      if (has(DataType::DT_HALF) || has(DataType::DT_BFLOAT16))
        w.refuse("works on 16-bit floats, which the import has widened");
      const bool is_variable = std::ranges::any_of(
          w.node.inputs, [&](int input) { return w.graph[input].value && !w.graph[input].frozen; });
      if (has(DataType::DT_RESOURCE) && is_variable)
        w.refuse("is passed a resource variable, which cannot be frozen there");
    }
  }

  WEFT_SHARED void add_functions(const Writer& w, const FunctionDefLibrary& library) {
    auto& known = def_.library.function;
    for (const FunctionDef& function : library.function) {
      const auto same = std::ranges::find(known, function.signature.name,
                                          [](const FunctionDef& each) { return each.signature.name; });
      if (same == known.end()) {
        known.push_back(function);
      } else if (*same != function) {
        w.refuse("comes with a function ", excerpt(function.signature.name),
                 " that differs from another import's");
      }
    }
  }

  GraphDef def_{.versions = {.producer = 1882}};
  std::set<const ImportedOp*> exported_;
  std::set<const Context*> libraries_;
};

}  // namespace detail::inline WEFT_ISA::tensorflow

inline namespace WEFT_ISA {

WEFT_SHARED GraphDef export_graph_def(const Graph& graph, const std::vector<Value>& outputs) {
  using namespace detail::tensorflow;
  return detail::exporting::export_with<Writer>(
      Exporter(),
      {add_array_exporters, add_function_exporters, add_layer_exporters, add_source_exporters,
       add_rearranging_exporters, add_sorting_exporters, add_linalg_exporters},
      "export_graph_def", graph, outputs);
}

}  // namespace WEFT_ISA
}  // namespace weft
#endif
#endif
#endif

// ---- weft/interchange/tensorflow/import/import.hpp
#ifndef WEFT_INTERCHANGE_TENSORFLOW_IMPORT_IMPORT_HPP
#define WEFT_INTERCHANGE_TENSORFLOW_IMPORT_IMPORT_HPP

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace weft {

/// Names here are the file's own, without the scope.
struct GraphDefImportOptions {
  std::string scope{};                         ///< Goes before every name, with a `/`.
  std::map<std::string, Value> input_map{};    ///< Values of the Graph to read in place of these tensors.
  std::vector<std::string> return_elements{};  ///< See `ImportedGraphDef::elements`.
  std::map<std::string, Tensor> variables{};   ///< A checkpoint's `tensors`, or values by name.
  bool clear_devices{};
  Limits limits{};  ///< On the import, and on every run of its nodes.
};

struct ImportedGraphDef {
  std::vector<Value> elements{};  ///< One for each of `return_elements`.
  /// By name, without the scope. One that was given no value is undefined until it is set or assigned.
  std::map<std::string, std::shared_ptr<Tensor>> variables{};
  /// A MetaGraphDef's. Node lists have the scope in their names, and lists of variables become node lists.
  std::map<std::string, CollectionDef> collections{};
};

inline namespace WEFT_ISA {

/// Adds a node for each of the file's tensors, under its name. Ops that weft lacks are an error only when a
/// Session needs them. A SavedModel's initializer is run. On an error the graph is left as it was. Move `def`
/// in to save a copy of its weights.
WEFT_SHARED ImportedGraphDef import_graph_def(Graph& graph, GraphDef def,
                                              const GraphDefImportOptions& options = {});

/// The same, with the collections.
WEFT_SHARED ImportedGraphDef import_meta_graph(Graph& graph, MetaGraphDef meta_graph,
                                               const GraphDefImportOptions& options = {});

}  // namespace WEFT_ISA
}  // namespace weft

#ifndef WEFT_COMPILED

// ---- weft/interchange/tensorflow/import/import_impl.hpp
#ifndef WEFT_INTERCHANGE_TENSORFLOW_IMPORT_IMPORT_IMPL_HPP
#define WEFT_INTERCHANGE_TENSORFLOW_IMPORT_IMPORT_IMPL_HPP

#include <algorithm>
#include <unordered_map>
#include <utility>

// ---- weft/interchange/tensorflow/import/control_ops.hpp
#ifndef WEFT_INTERCHANGE_TENSORFLOW_IMPORT_CONTROL_OPS_HPP
#define WEFT_INTERCHANGE_TENSORFLOW_IMPORT_CONTROL_OPS_HPP

#include <algorithm>
#include <string>

// Branches, loops, calls and variables.
namespace weft::detail::inline WEFT_ISA::tensorflow {

/// Reading a variable gives its value of this moment, which later assignments leave alone.
Value snapshot(auto value) {
  const NodeRecord& record = value.builder()[value.node()];
  return record.value && !record.frozen ? identity(value) : value;
}

/// A handle stays the variable itself.
Value passed_on(const auto& op, int input) {
  const AttrValue& types = op.attr("T");
  const auto index = static_cast<std::size_t>(input);
  const auto type = types.list && index < types.list->type.size() ? types.list->type[index] : types.type;
  return type == DataType::DT_RESOURCE || op.node.op.starts_with("Ref") ? op.given(input)
                                                                        : snapshot(op[input]);
}

/// In TensorFlow an Identity of a reference variable shares its memory. So it has the value of this moment
/// here, and a later one for an op that waits for an assignment (see ImportedOp).
Value aliased(const auto& op) {
  const int position = op.expansion.referent(op.given(0));
  const NodeRecord& source = (*op.expansion.graph)[position];
  if (!source.value || source.frozen || op.attr("T").type == DataType::DT_RESOURCE) return passed_on(op, 0);
  const Value alias = identity(op[0]);
  op.expansion.aliases[alias.node()] = position;
  return alias;
}

/// On a reference variable it gives the variable again, which a later op may assign to or read.
Value assigned(const auto& op, auto value) {
  const int position = op.expansion.referent(op.given(0));
  const NodeRecord& variable = (*op.expansion.graph)[position];
  op.expect(variable.value && !variable.frozen, "input 0 is not a variable, or is fed");
  if (value.dtype() != variable.dtype || (variable.shape && !may_equal(*variable.shape, op.shape_of(value))))
    fail<ShapeError>("the variable \"", variable.name, "\" cannot take ", value.dtype(), " of shape ",
                     op.shape_of(value));
  const auto stored = snapshot(value);
  op.expansion.assigned[position] = stored;
  if (op.node.op.ends_with("VariableOp")) return op.done();
  const Value reference = identity(stored);
  op.expansion.references[reference.node()] = position;
  return reference;
}

/// The first elements of an Assert's input, as TensorFlow shows those of a vector.
inline std::string shown(const NodeDefUse& op, int input) {
  constexpr Index most_shown = 1000;
  const auto& types = op.attr("T").list;
  const auto index = static_cast<std::size_t>(input - 1);
  const Tensor& tensor = op.expansion.value_of(op[input]);
  const Shape& shape = tensor.shape();
  const bool is_text = types && index < types->type.size() && types->type[index] == DataType::DT_STRING &&
                       tensor.dtype() == DType::uint8 && !shape.empty();
  const auto element = [&](Index at) {
    if (!is_text) return visit_dtype(tensor.dtype(), [&]<class T>(T) { return text(+tensor.data<T>()[at]); });
    const auto width = static_cast<std::size_t>(shape.back());
    std::string_view padded = bytes_of(tensor).substr(static_cast<std::size_t>(at) * width, width);
    return printable(take_until(padded, {"\0", 1}));
  };
  const Index count = is_text ? extent_product(shape, 0, shape.size() - 1) : tensor.size();
  const Index wanted = op.integer("summarize", 3);
  const Index last = lesser(count, wanted < 0 ? most_shown : lesser(wanted, most_shown));
  std::string all;
  for (Index at = 0; at < last; ++at) all += (at > 0 ? " " : "") + element(at);
  return last < count ? all + "..." : all;
}

inline Values from(const Values& values, std::ptrdiff_t first) {
  return {values.begin() + first, values.end()};
}

/// A call without results gets a stand-in, for control edges to wait on.
inline Values or_done(const NodeDefUse& op, Values results) {
  return results.empty() ? Values{op.done()} : results;
}

WEFT_SHARED inline void add_control_ops(Converters& table) {
  add<"NoOp">(table, [](auto& op) { return op.done(); });
  add<"Identity RefIdentity Snapshot EnsureShape LoopCond Enter RefEnter Exit RefExit NextIteration "
      "RefNextIteration">(table, [](auto& op) {
    op.attributes.pass_over("frame_name is_constant");  // loops are found before any op runs
    const auto& declared = op.attr("shape").shape;
    if (const auto shape = declared ? to_shape(*declared) : std::nullopt;
        shape && !may_equal(op.partial_shape(op[0]), *shape))
      fail<ShapeError>("shape ", op.partial_shape(op[0]), " does not fit ", *shape);
    return op.node.op == "Identity" ? aliased(op) : passed_on(op, 0);
  });
  add<"IdentityN">(table, [](auto& op) {
    Values results;
    for (int input = 0; input < op.size(); ++input) results.push_back(passed_on(op, input));
    return or_done(op, results);
  });
  add<"CheckNumerics">(table, [](auto& op) {
    op.expect(op.is_true(all(abs(op[0]) < infinity)), printable(op.attr("message").s.value_or("")),
              ": the tensor holds an infinity or a NaN");
    return op[0];
  });
  add<"StopGradient">(table, [](auto& op) { return stop_gradient(op[0]); });
  add<"PreventGradient">(table,
                         [](auto& op) { return prevent_gradient(op[0], op.attr("message").s.value_or("")); });
  add<"PlaceholderWithDefault">(table, [](auto& op) {
    op.attributes.pass_over("shape");  // the importer gives it to the node, which checks its feeds
    return snapshot(op[0]);
  });
  add<"Assert">(table, [](auto& op) {
    if (op.is_true(op[0])) return op.done();
    std::string message;
    for (int input = 1; input < op.size(); ++input) message += " [" + shown(op, input) + ']';
    fail<ValueError>("assertion failed:", message);
  });
  add<"Switch RefSwitch">(table, [](auto& op) {
    Values results(2);
    results[op.is_true(op.of_rank(1, 0)) ? 1 : 0] = passed_on(op, 0);
    return results;
  });
  add<"Merge RefMerge">(table, [](auto& op) {
    const auto live = static_cast<int>(std::ranges::find_if(op.inputs, is_live) - op.inputs.begin());
    return Values{passed_on(op, live), op.number(DType::int32, live)};
  });
  add<"PartitionedCall StatefulPartitionedCall">(
      table, [](auto& op) { return or_done(op, op.caller.call(op.function("f"), op.inputs)); });
  add<"If StatelessIf">(table, [](auto& op) {
    const auto branch = op.function(op.is_true(op[0]) ? "then_branch" : "else_branch");
    op.attributes.pass_over("then_branch else_branch");
    return or_done(op, op.caller.call(branch, from(op.inputs, 1)));
  });
  add<"Case StatelessCase">(table, [](auto& op) {
    const auto& branches = op.required("branches").list;
    op.expect(branches && !branches->func.empty(), "it has no branches");
    const auto taken = (std::min)(static_cast<std::size_t>(op.scalar(0)), branches->func.size() - 1);
    return or_done(op, op.caller.call(op.function(branches->func[taken]), from(op.inputs, 1)));
  });

  add<"ReadVariableOp">(table, [](auto& op) { return snapshot(op[0]); });
  add<"IsVariableInitialized VarIsInitializedOp">(
      table, [](auto& op) { return op.number(DType::boolean, op.expansion.is_initialized(op.given(0))); });
  add<"Assign AssignVariableOp">(table, [](auto& op) { return assigned(op, op[1]); });
  add<"AssignAdd AssignAddVariableOp">(table, [](auto& op) { return assigned(op, op[0] + op[1]); });
  add<"AssignSub AssignSubVariableOp">(table, [](auto& op) { return assigned(op, op[0] - op[1]); });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
#endif

// ---- weft/interchange/tensorflow/import/gradient_ops.hpp
#ifndef WEFT_INTERCHANGE_TENSORFLOW_IMPORT_GRADIENT_OPS_HPP
#define WEFT_INTERCHANGE_TENSORFLOW_IMPORT_GRADIENT_OPS_HPP

#include <algorithm>
#include <vector>

// ---- weft/interchange/tensorflow/import/image_ops.hpp
#ifndef WEFT_INTERCHANGE_TENSORFLOW_IMPORT_IMAGE_OPS_HPP
#define WEFT_INTERCHANGE_TENSORFLOW_IMPORT_IMAGE_OPS_HPP

#include <algorithm>
#include <cmath>
#include <vector>

// Ops that move pixels between space, depth and the batch, or resample them.
namespace weft::detail::inline WEFT_ISA::tensorflow {

inline bool has_channels_first(const NodeDefUse& op) {
  return op.choice("data_format", "NHWC NCHW") == "NCHW";
}

/// Calls `move(images, their shape, block_size)` with the first input as NHWC images.
Value move_blocks(const auto& op, auto move) {
  const Index size = op.integer("block_size");
  op.expect(size >= 2 && size < 1 << 20, "block_size is ", size);
  const auto x = has_channels_first(op) ? transpose(op.of_rank(0, 4), {0, 2, 3, 1}) : op.of_rank(0, 4);
  const auto moved = move(x, op.shape_of(x), size);
  return has_channels_first(op) ? transpose(moved, {0, 3, 1, 2}) : moved;
}

/// The block's extents, each with the paddings or crops of its axis.
struct Blocks {
  Dims size;
  Dims before;
  Dims after;

  explicit Blocks(const NodeDefUse& op) : size(op.dims(1)) {
    NodeDefUse::expect(size.size() < op.rank(0) && element_count(size) > 0, "the block shape ", size,
                       " does not suit the input");
    std::tie(before, after) = op.pairs(2, size.size());
    for (Dims* each : {&before, &after}) {
      each->insert(0, 0);
      while (each->size() < op.rank(0)) each->push_back(0);
    }
  }
};

/// Where each new pixel of an axis lies among the old ones, in TensorFlow's float arithmetic.
inline std::vector<float> sample_points(const NodeDefUse& op, int axis, float shift) {
  const Dims size = op.extents(1);
  const Index from = op.extent(0, axis);
  NodeDefUse::expect(size.size() == 2 && element_count(size) > 0 && size[axis - 1] <= 1 << 24 && from > 0,
                     "it cannot resize to ", size);
  const Index to = size[axis - 1];
  const Index lost = op.flag("align_corners") && to > 1 ? 1 : 0;
  const float scale = static_cast<float>(from - lost) / static_cast<float>(to - lost);
  std::vector<float> points = op.buffer<float>(to);
  for (float place = 0; float& point : points) {
    const volatile float centre = (place + 0.5F) * scale;  // rounded before the shift
    point = op.flag("half_pixel_centers") ? centre - shift : place * scale;
    ++place;
  }
  return points;
}

Value pixels_at(const auto& op, Value x, int axis, const std::vector<float>& points,
                float (*rounded)(float)) {
  std::vector<Index> places;
  for (const float point : points)
    places.push_back(std::clamp<Index>(static_cast<Index>(rounded(point)), 0, op.extent(0, axis) - 1));
  return gather(x, op.indices(places), axes(axis));
}

WEFT_SHARED inline void add_image_ops(Converters& table) {
  // These two move one spatial axis at a time, which keeps the rank low.
  add<"SpaceToBatchND">(table, [](auto& op) {
    const Blocks blocks(op);
    auto x = pad(op[0], {blocks.before, blocks.after});
    Shape shape = op.shape_of(x);
    for (int axis = blocks.size.size(); axis > 0; --axis) {
      const Index size = blocks.size[axis - 1];
      if (shape[axis] % size != 0)
        fail<ShapeError>("the block ", blocks.size, " does not divide the padded shape ", shape);
      const AroundAxis parts(shape, axis);
      x = transpose(reshape(x, Shape{parts.outer, parts.length / size, size, parts.inner}), {2, 0, 1, 3});
      shape[0] *= size;
      shape[axis] /= size;
    }
    return reshape(x, shape);
  });
  add<"BatchToSpaceND">(table, [](auto& op) {
    const Blocks blocks(op);
    auto x = op[0];
    Shape shape = op.shape(0);
    if (shape[0] % element_count(blocks.size) != 0)
      fail<ShapeError>("the block ", blocks.size, " does not divide the batch of shape ", shape);
    Slicing crop;
    crop.add(weft::range());
    for (int axis = 1; axis <= blocks.size.size(); ++axis) {
      const Index size = blocks.size[axis - 1];
      shape[0] /= size;
      const AroundAxis parts(shape, axis);
      x = transpose(reshape(x, Shape{size, parts.outer, parts.length, parts.inner}), {1, 2, 0, 3});
      shape[axis] *= size;
      op.expect(blocks.before[axis] + blocks.after[axis] <= shape[axis], "the crops exceed axis ", axis);
      crop.add(weft::range(blocks.before[axis], shape[axis] - blocks.after[axis]));
    }
    return sliced(reshape(x, shape), crop);
  });
  add<"DepthToSpace">(table, [](auto& op) {
    return move_blocks(op, [](auto x, const Shape& in, Index size) {
      const Index depth = in[3] / (size * size);
      x = transpose(reshape(x, Shape{in[0], in[1], in[2], size, size, depth}), {0, 1, 3, 2, 4, 5});
      return reshape(x, Shape{in[0], in[1] * size, in[2] * size, depth});
    });
  });
  add<"SpaceToDepth">(table, [](auto& op) {
    return move_blocks(op, [](auto x, const Shape& in, Index size) {
      x = transpose(reshape(x, Shape{in[0], in[1] / size, size, in[2] / size, size, in[3]}),
                    {0, 1, 3, 2, 4, 5});
      return reshape(x, Shape{in[0], in[1] / size, in[2] / size, in[3] * size * size});
    });
  });
  add<"ResizeNearestNeighbor">(table, [](auto& op) {
    auto x = op.of_rank(0, 4);
    const auto rounded = op.flag("align_corners") ? +[](float at) { return std::round(at); }
                                                  : +[](float at) { return std::floor(at); };
    for (const int axis : {2, 1}) x = pixels_at(op, x, axis, sample_points(op, axis, 0), rounded);
    return x;
  });
  add<"ResizeBilinear">(table, [](auto& op) {
    auto x = as_type(op.of_rank(0, 4), DType::float32);
    if (op.dims(1) == Dims{op.extent(0, 1), op.extent(0, 2)}) {
      op.attributes.pass_over("align_corners half_pixel_centers");
      return x;  // interpolating would spread an infinity, as NaN
    }
    for (const int axis : {2, 1}) {
      std::vector<float> points = sample_points(op, axis, 0.5F);
      const auto lower = pixels_at(op, x, axis, points, [](float at) { return std::floor(at); });
      const auto upper = pixels_at(op, x, axis, points, [](float at) { return std::ceil(at); });
      for (float& point : points) point -= std::floor(point);
      const Shape along = axis == 2 ? Shape{points.size(), 1} : Shape{points.size(), 1, 1};
      x = lower + (upper - lower) * op.constant(DType::float32, along, points);
    }
    return x;
  });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
#endif

// Ops that TensorFlow writes into a function that takes a gradient.
namespace weft::detail::inline WEFT_ISA::tensorflow {

WEFT_SHARED inline void add_gradient_ops(Converters& table) {
  add<"BroadcastGradientArgs">(table, [](auto& op) {
    const int rank = broadcast_shapes("BroadcastGradientArgs", op.extents(0), op.extents(1)).size();
    const auto stretched_axes = [&](Shape shape, const Shape& other) {
      Dims found;
      if (shape != other) {
        while (shape.size() < rank) shape.insert(0, 1);
        for (int each = 0; each < rank; ++each) {
          if (shape[each] == 1) found.push_back(each);
        }
      }
      return op.constant(op[0].dtype(), {found.size()}, found);
    };
    return Values{stretched_axes(op.extents(0), op.extents(1)), stretched_axes(op.extents(1), op.extents(0))};
  });
  // The first half of the inputs say which row of the result each row of the second half is. Of
  // two rows for one place the later wins, and a place with none is zeros.
  add<"DynamicStitch">(table, [](auto& op) {
    const int parts = op.size() / 2;
    op.expect(parts > 0 && op.size() == 2 * parts, "it needs as many indices as data");
    std::vector<Index> places;
    Values rows;
    Shape shape;
    for (int part = 0; part < parts; ++part) {
      const std::vector<Index> own = op.integers(part);
      places.insert(places.end(), own.begin(), own.end());
      shape = op.shape(parts + part);
      for (const Index extent : op.shape(part)) {
        op.expect(!shape.empty() && shape[0] == extent, "the shape of the data must start with its indices'");
        shape.erase(0);
      }
      shape.insert(0, std::ssize(own));
      rows.push_back(reshape(op[parts + part], shape));
    }
    shape[0] = 1;
    rows.push_back(spread(op, op.number(rows[0].dtype(), 0), shape));
    op.expect(std::ranges::all_of(places, [](Index place) { return place >= 0; }), "an index is negative");
    auto sources = op.template buffer<Index>(places.empty() ? 0 : op.bounded((std::ranges::max)(places)) + 1);
    std::ranges::fill(sources, std::ssize(places));
    for (Index row = 0; const Index place : places) sources[static_cast<std::size_t>(place)] = row++;
    return gather(concat(axis<0>, rows), op.indices(sources));
  });
  add<"BiasAddGrad">(table, [](auto& op) {
    Dims others = axes_between(0, op.rank(0));
    others.erase(resolve_axis("BiasAddGrad", has_channels_first(op) ? 1 : -1, op.rank(0)));
    return as_type(sum(op[0], axes(others)), op[0].dtype());
  });
  // These take the gradient, and then the forward op's input or result.
  add<"ReluGrad">(table, [](auto& op) { return where(op[1] > 0, op[0], 0); });
  add<"Relu6Grad">(table, [](auto& op) { return where(op[1] > 0 && op[1] < 6, op[0], 0); });
  add<"LeakyReluGrad">(table,
                       [](auto& op) { return where(op[1] > 0, op[0], op[0] * op.real("alpha", 0.2F)); });
  add<"EluGrad">(table, [](auto& op) { return where(op[1] < 0, (op[1] + 1) * op[0], op[0]); });
  // These take the forward op's result, and then the gradient.
  add<"TanhGrad">(table, [](auto& op) { return op[1] * (1 - square(op[0])); });
  add<"SigmoidGrad">(table, [](auto& op) { return op[1] * op[0] * (1 - op[0]); });
  add<"SqrtGrad">(table, [](auto& op) { return 0.5 * op[1] / op[0]; });
  add<"RsqrtGrad">(table, [](auto& op) { return -0.5 * (op[1] * op[0]) * square(op[0]); });
  add<"ReciprocalGrad">(table, [](auto& op) { return -op[1] * op[0] * op[0]; });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
#endif

// ---- weft/interchange/tensorflow/import/indexing_ops.hpp
#ifndef WEFT_INTERCHANGE_TENSORFLOW_IMPORT_INDEXING_OPS_HPP
#define WEFT_INTERCHANGE_TENSORFLOW_IMPORT_INDEXING_OPS_HPP

// ---- weft/interchange/tensorflow/import/slicing_ops.hpp
#ifndef WEFT_INTERCHANGE_TENSORFLOW_IMPORT_SLICING_OPS_HPP
#define WEFT_INTERCHANGE_TENSORFLOW_IMPORT_SLICING_OPS_HPP

#include <algorithm>
#include <bit>
#include <vector>

// Ops that pick elements.
namespace weft::detail::inline WEFT_ISA::tensorflow {

Values split_into(const auto& op, int input, Index along, const std::vector<Index>& sizes) {
  const int axis = resolve_axis("Split", along, op.rank(input));
  Values parts;
  Index start = 0;
  for (const Index size : sizes) {
    op.expect(op.bounded(size) >= 0, "a part has size ", size);
    parts.push_back(sliced_along(op[input], axis, weft::range(start, start + size)));
    start += size;
  }
  if (start != op.extent(input, axis))
    fail<ShapeError>(sizes.size(), " parts of ", start, " in all do not make up axis ", axis, " of shape ",
                     op.partial_shape(op[input]));
  return parts;
}

/// Indices outside [0, extent) become -1, so that they stay out of range when axes are joined.
Value joined_index(auto outer, auto inner, Index extent) {
  return where(outer >= 0 && inner >= 0 && inner < extent, outer * extent + inner, -1);
}

/// The first `batch` axes of the indices go with those of the data.
Value gather_in_batches(const auto& op, int axis, int batch) {
  const Shape data = op.shape(0);
  const Shape given = op.shape(1);
  op.expect(batch >= 0 && batch <= axis && batch <= given.size() &&
                std::equal(data.begin(), data.begin() + batch, given.begin()),
            "shapes ", data, " and ", given, " do not share ", batch, " batch axes before axis ", axis);
  const Index count = extent_product(data, 0, batch);
  const Index rows = extent_product(data, batch, axis);
  const auto picks =
      reshape(as_type(op[1], DType::int64), Shape{count, 1, extent_product(given, batch, given.size())});
  const auto flat = joined_index(op.counting({count, rows, 1}), picks, data[axis]);
  Shape result = data;
  result.erase(axis);
  for (int each = batch; each < given.size(); ++each) result.insert(axis + each - batch, given[each]);
  return reshape(
      gather(reshape(op[0], Shape{count * rows * data[axis], extent_product(data, axis + 1, data.size())}),
             flat),
      result);
}

/// For an op whose indices each name several leading axes: the data with those joined, and indices into that.
auto as_rows_and_indices(const auto& op) {
  Shape data = op.shape(0);
  Shape picks = op.shape(1);
  const Index depth = op.extent(1, -1);
  op.expect(depth <= data.size(), "indices of shape ", picks, " name more axes than shape ", data, " has");
  picks.erase(picks.size() - 1);
  auto flat = spread(op, op.number(DType::int64, 0), picks);
  data.insert(0, 1);
  for (Index axis = 0; axis < depth; ++axis) {
    flat = joined_index(flat, as_type(sliced_along(op[1], picks.size(), axis), DType::int64), data[1]);
    data[0] *= data[1];
    data.erase(1);
  }
  return std::pair{reshape(op[0], data), flat};
}

WEFT_SHARED inline void add_slicing_ops(Converters& table) {
  add<"StridedSlice">(table, [](auto& op) {
    const std::vector<Index> begin = op.integers(1);
    const std::vector<Index> end = op.integers(2);
    const std::vector<Index> steps = op.integers(3);
    op.expect(end.size() == begin.size() && steps.size() == begin.size() && begin.size() < 32,
              "begin, end and strides must be equally long");
    const auto mask = [&](const char* key) {
      return static_cast<std::uint32_t>(op.integer(key, 0)) & ((1U << begin.size()) - 1);
    };
    const auto has = [&](const char* key, std::size_t entry) { return (mask(key) >> entry & 1U) != 0; };
    const auto clamped = [](Index bound) { return std::clamp(bound, -Slicing::open_end, Slicing::open_end); };
    op.expect(std::popcount(mask("ellipsis_mask")) <= 1, "it has more than one ellipsis");
    const int named =
        static_cast<int>(begin.size()) - std::popcount(mask("ellipsis_mask") | mask("new_axis_mask"));
    op.attributes.pass_over("begin_mask end_mask shrink_axis_mask");  // an earlier mask may cover every entry
    Slicing by;
    Dims added;
    int result_axis = 0;
    for (std::size_t i = 0; i < begin.size(); ++i) {
      if (has("ellipsis_mask", i)) {
        for (int left = op.rank(0) - named; left > 0; --left, ++result_axis) by.add(weft::range());
      } else if (has("new_axis_mask", i)) {
        added.push_back(result_axis++);
      } else if (has("shrink_axis_mask", i)) {
        op.expect(steps[i] > 0, "an index must have a positive stride");
        by.add(clamped(begin[i]));
      } else {
        by.add(weft::range(has("begin_mask", i) ? std::nullopt : std::optional(clamped(begin[i])),
                           has("end_mask", i) ? std::nullopt : std::optional(clamped(end[i])),
                           clamped(steps[i])));
        ++result_axis;
      }
    }
    return added.empty() ? sliced(op[0], by) : expand_dims(sliced(op[0], by), axes(added));
  });
  add<"Slice">(table, [](auto& op) {
    const Dims begin = op.dims(1);
    const Dims size = op.dims(2);
    op.expect(begin.size() == op.rank(0) && size.size() == op.rank(0),
              "begin and size need a number for each axis");
    Slicing by;
    for (int axis = 0; axis < begin.size(); ++axis) {
      const Index end = size[axis] == -1 ? op.extent(0, axis) : begin[axis] + size[axis];
      if (begin[axis] < 0 || end < begin[axis] || end > op.extent(0, axis))
        fail<ShapeError>("begin ", begin, " and size ", size, " do not fit shape ", op.partial_shape(op[0]));
      by.add(weft::range(begin[axis], end));
    }
    return sliced(op[0], by);
  });
  add<"Split">(table, [](auto& op) {
    const Index count = op.integer("num_split");
    op.expect(count > 0 && count <= most_results, "num_split is ", count);
    return split_into(
        op, 1, op.scalar(0),
        std::vector<Index>(static_cast<std::size_t>(count), op.extent(1, op.scalar(0)) / count));
  });
  add<"SplitV">(table, [](auto& op) {
    std::vector<Index> sizes = op.integers(1);
    op.expect(sizes.size() <= most_results, "it has too many results");
    op.expect(op.integer("num_split", std::ssize(sizes)) == std::ssize(sizes), "num_split is not the ",
              sizes.size(), " of its sizes");
    Index given = 0;
    for (const Index size : sizes) given += op.bounded(size);
    if (const auto rest = std::ranges::find(sizes, -1); rest != sizes.end())
      *rest = op.extent(0, op.scalar(2)) - given - 1;
    return split_into(op, 0, op.scalar(2), sizes);
  });
  add<"Unpack">(table, [](auto& op) {
    const int axis = resolve_axis("Unpack", op.integer("axis", 0), op.rank(0));
    if (op.extent(0, axis) != op.integer("num"))
      fail<ShapeError>("axis ", axis, " of shape ", op.partial_shape(op[0]), " does not have extent ",
                       op.integer("num"));
    op.expect(op.integer("num") <= most_results, "it has too many results");
    Values parts;
    for (Index each = 0; each < op.extent(0, axis); ++each) parts.push_back(sliced_along(op[0], axis, each));
    return parts;
  });
  add<"ReverseV2">(table, [](auto& op) {
    const AxisSet reversed = resolve_axes("ReverseV2", op.dims(1), op.rank(0));
    Slicing by;
    for (int axis = 0; axis < op.rank(0); ++axis) by.add(weft::range({}, {}, reversed.has(axis) ? -1 : 1));
    return sliced(op[0], by);
  });
  add<"MirrorPad">(table, [](auto& op) {
    const auto [before, after] = op.pairs(1, op.rank(0));
    const Index skipped = op.choice("mode", "REFLECT SYMMETRIC") == "REFLECT" ? 1 : 0;
    auto x = op[0];
    for (int axis = 0; axis < before.size(); ++axis) {
      if (before[axis] + after[axis] == 0) continue;
      const Index extent = op.extent(0, axis);
      op.expect(greater(before[axis], after[axis]) + skipped <= extent, "the padding exceeds axis ", axis);
      const auto mirrored = sliced_along(x, axis, weft::range({}, {}, -1));
      x = concat(axes(axis),
                 sliced_along(mirrored, axis, weft::range(extent - skipped - before[axis], extent - skipped)),
                 x, sliced_along(mirrored, axis, weft::range(skipped, skipped + after[axis])));
    }
    return x;
  });
  add<"Gather GatherV2 ResourceGather">(table, [](auto& op) {
    Index batch = op.integer("batch_dims", 0);
    if (batch == 0) return gather(op[0], op[1], axes(op.size() > 2 ? op.scalar(2) : 0));
    batch = resolve_axis("GatherV2", batch < 0 ? batch + op.rank(1) : batch, op.rank(1) + 1);
    return gather_in_batches(op, resolve_axis("GatherV2", op.size() > 2 ? op.scalar(2) : batch, op.rank(0)),
                             static_cast<int>(batch));
  });
  add<"GatherNd">(table, [](auto& op) {
    const auto [rows, flat] = as_rows_and_indices(op);
    const std::string policy = op.attr("bad_indices_policy").s.value_or("");
    if (policy.empty() || op.choice("bad_indices_policy", "DEFAULT ERROR IGNORE") != "IGNORE")
      return gather(rows, flat);
    Dims zero_row = Dims::filled(op.partial_shape(rows).size(), 0);
    zero_row[0] = 1;
    return gather(pad(rows, {.before = zero_row}), flat + 1);
  });
  // Zeros outside so many diagonals below and above the main one. A negative count keeps them all.
  add<"MatrixBandPart">(table, [](auto& op) {
    const auto below = op.counting({op.extent(0, -2), 1}) - op.counting({op.extent(0, -1)});
    const auto lower = as_type(op.of_rank(1, 0), DType::int64);
    const auto upper = as_type(op.of_rank(2, 0), DType::int64);
    return where((lower < 0 || below <= lower) && (upper < 0 || -below <= upper), op[0],
                 op.number(op[0].dtype(), 0));
  });
  add<"Where">(table, [](auto& op) {
    const Shape shape = op.shape(0);
    const Dims strides = row_major_strides(shape);
    const std::vector<double> elements = op.template elements<double>(op[0]);
    const Index count = std::ssize(elements) - std::ranges::count(elements, 0.0);
    auto places = op.template buffer<Index>(count * shape.size());
    auto next = places.begin();
    for (Index position = 0; const double element : elements) {
      for (int axis = 0; element != 0 && axis < shape.size(); ++axis)
        *next++ = position / strides[axis] % shape[axis];
      ++position;
    }
    return op.constant(DType::int64, {count, shape.size()}, places);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
#endif

// Ops that scatter, search, roll, and take or make diagonals.
namespace weft::detail::inline WEFT_ISA::tensorflow {

/// Of an op that could take a band of them. Their alignment matters only in a band.
Index one_diagonal(const auto& op) {
  const Dims band = op.dims(1);
  op.expect(band.size() == 1 || (band.size() == 2 && band[0] == band[1]), "weft supports one diagonal, not ",
            band);
  op.attributes.pass_over("align");
  return op.bounded(band[0]);
}

WEFT_SHARED inline void add_indexing_ops(Converters& table) {
  add<"Roll">(table, [](auto& op) {
    const std::vector<Index> shifts = op.integers(1), along = op.integers(2);
    op.expect(shifts.size() == along.size(), "shift and axis must be equally long");
    auto x = op[0];
    for (std::size_t i = 0; i < along.size(); ++i) x = roll(x, shifts[i], axes(along[i]));
    return x;
  });
  add<"MatrixDiagPartV2 MatrixDiagPartV3">(table, [](auto& op) { return diagonal(op[0], one_diagonal(op)); });
  add<"MatrixDiagV2 MatrixDiagV3">(table, [](auto& op) {
    const Index offset = one_diagonal(op), size = op.extent(0, -1) + std::abs(offset);
    for (const int given : {2, 3})
      op.expect(op.scalar(given) == -1 || op.scalar(given) == size,
                "weft supports only square matrices here");
    PadOptions margin{.after = Dims::filled(op.rank(0), 0)};
    margin.after[op.rank(0) - 1] = std::abs(offset);
    const auto square = spread(op, op.done(), {size, size});
    return where(diagonal_numbers(square) == offset,
                 expand_dims(pad(op[0], margin), axes(offset < 0 ? -2 : -1)), op.of_rank(4, 0));
  });
  add<"TensorScatterUpdate TensorScatterAdd">(table, [](auto& op) {
    const std::string policy = op.attr("bad_indices_policy").s.value_or("");
    if (!policy.empty()) op.choice("bad_indices_policy", "DEFAULT ERROR");
    const auto [rows, flat] = as_rows_and_indices(op);
    const Shape wanted = op.partial_shape(gather(rows, flat));
    op.expect(may_equal(op.partial_shape(op[2]), wanted), "the updates must have shape ", wanted);
    return reshape(
        op.node.op == "TensorScatterAdd" ? scatter_add(rows, flat, op[2]) : scatter(rows, flat, op[2]),
        op.shape(0));
  });
  add<"Cumprod">(table, [](auto& op) {
    const auto along = axes(op.scalar(1));
    const auto turned = [&](auto x) { return op.flag("reverse") ? flip(x, along) : x; };
    const auto products = as_type(cumprod(turned(op[0]), along), op[0].dtype());
    return turned(op.flag("exclusive") ? previous(products, axes_of(products, along), 1) : products);
  });
  add<"LowerBound UpperBound">(table, [](auto& op) {
    const Index rows = op.extent(0, 0);
    op.expect(rows == op.extent(1, 0) && rows <= most_results,
              "the inputs need the same number of rows, at most ", most_results);
    Values found{as_type(sliced_along(op.of_rank(1, 2), 0, weft::range(0, 0)), DType::int64)};
    for (Index row = 0; row < rows; ++row) {
      found.push_back(searchsorted(slice(op.of_rank(0, 2), row),
                                   sliced_along(op[1], 0, weft::range(row, row + 1)),
                                   op.node.op == "LowerBound" ? Side::left : Side::right));
    }
    return as_type(concat(axis<0>, found), op.type("out_type", DataType::DT_INT32));
  });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
#endif

// ---- weft/interchange/tensorflow/import/layer_ops.hpp
#ifndef WEFT_INTERCHANGE_TENSORFLOW_IMPORT_LAYER_OPS_HPP
#define WEFT_INTERCHANGE_TENSORFLOW_IMPORT_LAYER_OPS_HPP

#include <limits>
#include <string>

// Products, convolutions, pooling, normalisation and quantization.
namespace weft::detail::inline WEFT_ISA::tensorflow {

/// A window's attributes, which TensorFlow gives for all four axes.
struct WindowAttrs {
  const NodeDefUse& op;
  Layout layout = has_channels_first(op) ? Layout::nchw : Layout::nhwc;
  std::string padding = op.required("padding").s ? op.choice("padding", "VALID SAME EXPLICIT") : "VALID";
  int height = layout == Layout::nchw ? 2 : 1;
  int channel = layout == Layout::nchw ? 1 : 3;

  Dims spatial(const char* key, const Dims& given) const {
    NodeDefUse::expect(given.size() == 4 && given[0] == 1 && given[channel] == 1, key, " is ", given,
                       ", but must be four numbers with 1 for the batch and the channels");
    return {given[height], given[height + 1]};
  }

  Dims pad() const {
    if (padding != "EXPLICIT") return {};
    const Dims given = op.list("explicit_paddings");
    NodeDefUse::expect(given.size() == 8 && given[0] == 0 && given[1] == 0 && given[2 * channel] == 0 &&
                           given[2 * channel + 1] == 0,
                       "explicit_paddings is ", given,
                       ", but must be four pairs with none for the batch and the channels");
    return {given[2 * height], given[2 * height + 2], given[2 * height + 1], given[2 * height + 3]};
  }

  ConvolutionOptions convolution(Index groups) const {
    const Dims dilations = op.list("dilations");
    return {.stride = spatial("strides", op.list("strides")),
            .dilate = dilations.empty() ? Dims{} : spatial("dilations", dilations),
            .pad = pad(),
            .num_group = groups,
            .layout = layout,
            .same_padding = padding == "SAME"};
  }

  PoolingOptions pooling(const Dims& sizes, const Dims& strides) const {
    return {.kernel = spatial("ksize", sizes),
            .stride = spatial("strides", strides),
            .pad = pad(),
            .layout = layout,
            .count_include_pad = false,
            .same_padding = padding == "SAME"};
  }

  /// A view of a filter of (height, width, in, out).
  Value weight(auto filter) const {
    return transpose(filter, layout == Layout::nchw ? Dims{3, 2, 0, 1} : Dims{3, 0, 1, 2});
  }

  static Index groups(Index channels, Index per_group) {
    if (per_group < 1 || channels < 1 || channels % per_group != 0)
      fail<ShapeError>("the filter's ", per_group, " input channels do not divide the input's ", channels);
    return channels / per_group;
  }
};

WEFT_SHARED inline void add_layer_ops(Converters& table) {
  add<"MatMul">(table, [](auto& op) {
    return matmul(op.of_rank(0, 2), op.of_rank(1, 2), {op.flag("transpose_a"), op.flag("transpose_b")});
  });
  add<"BatchMatMul BatchMatMulV2 BatchMatMulV3">(table, [](auto& op) {
    op.expect(op.rank(0) >= 2 && op.rank(1) >= 2, "each input needs at least two axes");
    const auto factor = [&](int input) {  // V3 may name a wider type to compute in
      return op.attr("Tout").type ? as_type(op[input], op.type("Tout")) : op[input];
    };
    const auto a = factor(0);
    return matmul(a, factor(1), {op.flag("adj_x"), op.flag("adj_y")});
  });
  add<"Einsum">(table, [](auto& op) {
    const std::string equation = op.required("equation").s.value_or("");
    op.expect(op.size() <= 2, "it has too many inputs: ", op.size());
    return op.size() == 2 ? einsum(equation, op[0], op[1]) : einsum(equation, op[0]);
  });

  add<"BiasAdd BiasAddV1">(
      table, [](auto& op) { return bias_add(op[0], op[1], axes(has_channels_first(op) ? 1 : -1)); });
  add<"Conv2D">(table, [](auto& op) {
    const WindowAttrs window{op};
    const Index groups = WindowAttrs::groups(op.extent(0, window.channel), op.extent(1, 2));
    return convolution(op.of_rank(0, 4), window.weight(op.of_rank(1, 4)), window.convolution(groups));
  });
  add<"DepthwiseConv2dNative">(table, [](auto& op) {
    const WindowAttrs window{op};
    const Shape filter = op.shape_of(op.of_rank(1, 4));
    const auto weight = window.weight(reshape(op[1], Shape{filter[0], filter[1], 1, filter[2] * filter[3]}));
    return convolution(op.of_rank(0, 4), weight, window.convolution(filter[2]));
  });
  // The gradient of a convolution by its data, which is how TensorFlow spells a transposed convolution.
  add<"Conv2DBackpropInput">(table, [](auto& op) {
    const WindowAttrs window{op};
    const auto weight = window.weight(op.of_rank(1, 4));
    Shape shape = op.extents(0);
    if (shape.size() == 2) {
      shape.insert(0, op.extent(2, 0));
      shape.insert(window.channel, op.extent(1, 2));
    }
    op.expect(shape.size() == 4, "input_sizes must be two or four numbers, not ", shape);
    const Given<ConvolutionOptions> options{
        window.convolution(WindowAttrs::groups(shape[window.channel], op.extent(1, 2)))};
    const Shape made = Convolution::shape(options.given, std::array{shape, op.shape_of(weight)});
    if (made != op.shape(2))
      fail<ShapeError>("input_sizes ", shape, " convolve to ", made, ", not to ", op.shape(2));
    op.expansion.budget().expect_fits(
        weight.dtype(), ConvolvingOp::padded_images(options.given, made, op.shape_of(weight), true));
    const auto like = apply_with<Stretch>(Given<Reshape::Attributes>{{shape}}, op.number(weight.dtype(), 0));
    return apply_with<Partial<ConvolvingOp, Factor::x>>(options, weight, op[2], like);
  });
  add<"MaxPool MaxPoolV2">(table, [](auto& op) {
    const WindowAttrs window{op};
    const Dims sizes = op.size() > 1 ? op.dims(1) : op.list("ksize");
    const Dims strides = op.size() > 1 ? op.dims(2) : op.list("strides");
    const auto x = op.of_rank(0, 4);
    if (window.layout == Layout::nhwc && sizes.size() == 4 && sizes[3] > 1) {
      op.expect(sizes == Dims{1, 1, 1, sizes[3]} && strides == sizes,
                "pooling over depth must have equal ksize and strides, and no other axis");
      const Shape in = op.shape(0);
      return (weft::max)(reshape(x, Shape{in[0], in[1], in[2], in[3] / sizes[3], sizes[3]}), axis<-1>);
    }
    const PoolingOptions options = window.pooling(sizes, strides);
    if (is_floating(x.dtype())) return max_pool(x, options);
    // Only floats are pooled, and a double holds every integer up to 2^53.
    op.expect(size_of(x.dtype()) < 8 || op.is_true(all(abs(as_type(x, DType::float64)) < 0x1p53)),
              "weft does not pool integers of more than 53 bits");
    return as_type(max_pool(as_type(x, DType::float64), options), x.dtype());
  });
  add<"AvgPool">(table, [](auto& op) {
    return average_pool(op.of_rank(0, 4), WindowAttrs{op}.pooling(op.list("ksize"), op.list("strides")));
  });
  add<"FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3">(table, [](auto& op) {
    const auto channel = axes(op.choice("data_format", "NHWC NCHW NDHWC NCDHW").starts_with("NC") ? 1 : -1);
    const float epsilon = op.real("epsilon", 1e-4F);
    const float rate = op.real("exponential_avg_factor", 1);
    if (!op.flag("is_training", true)) {
      const auto y = batch_norm(op[0], op[1], op[2], op[3], op[4], channel, epsilon);
      return Values{y, op[3], op[4], op[3], op[4], op.number(op[1].dtype(), 0)};
    }
    const auto [y, mean, variance] = batch_norm_training(op[0], op[1], op[2], channel, epsilon);
    const auto count = apply_with<Count>(AllAxes{}, op[0]) / apply_with<Count>(AllAxes{}, op[1]);
    const auto moved = [&](int input, auto value) {
      return rate == 1 ? value : op[input] * (1 - rate) + value * rate;
    };
    return Values{y,    moved(3, mean), moved(4, variance * (count / maximum(count - 1, 1))),
                  mean, variance,       op.number(op[1].dtype(), 0)};
  });
  add<"QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4">(table, [](auto& op) {
    const Index bits = op.size() > 3 ? op.scalar(3) : op.integer("num_bits", 8);
    const IntegerRange levels({static_cast<int>(std::clamp<Index>(bits, 0, 64)),
                               op.flag("signed_input", true), op.flag("narrow_range")});
    const bool is_given = op.flag("range_given", op.size() > 3);
    const Index per = op.integer("axis", -1);
    Dims others;
    for (int each = 0; !is_given && each < op.rank(0); ++each) {
      if (each != per) others.push_back(each);
    }
    const auto given = [&](int input) {
      return per == -1 ? op.of_rank(input, 0) : apply_with<AlongAxis>(axes(per), op[input], op[0]);
    };
    const auto low = is_given ? given(1) : (weft::min)(op[0], axes(others), keepdims);
    const auto high = is_given ? given(2) : (weft::max)(op[0], axes(others), keepdims);
    const auto with = [&](auto function) {
      return function(op[0], low, high, op.number(low.dtype(), levels.lowest),
                      op.number(low.dtype(), levels.highest));
    };
    if (op.choice("round_mode", "HALF_TO_EVEN HALF_UP") == "HALF_UP")
      return is_given ? with(FakeQuantize<true, true>{}) : with(FakeQuantize<false, true>{});
    return is_given ? with(FakeQuantize<true, false>{}) : with(FakeQuantize<false, false>{});
  });
  // The floats that integers stand for, given the floats at the two ends of their range. Each mode
  // keeps TensorFlow's order of operations, since MIN_FIRST rounds on the way.
  add<"Dequantize">(table, [](auto& op) {
    if (!is_integer(op[0].dtype())) fail<TypeError>("it needs quantized integers, not ", op[0].dtype());
    const auto [lowest, highest] = visit_dtype(op[0].dtype(), []<class T>(T) {
      return std::pair<double, double>(std::numeric_limits<T>::lowest(), (std::numeric_limits<T>::max)());
    });
    const Index per = op.integer("axis", -1);
    const auto end_of_range = [&](int input) {
      return per == -1 ? reshape(op[input], Shape{}) : apply_with<AlongAxis>(axes(per), op[input], op[0]);
    };
    const auto low = end_of_range(1);
    const auto high = end_of_range(2);
    const std::string mode = op.choice("mode", "MIN_COMBINED MIN_FIRST SCALED");
    const double lowest_used = op.flag("narrow_range") ? lowest + 1 : lowest;  // only SCALED heeds it
    auto x = as_type(op[0], DType::float32);
    if (mode == "SCALED") {
      x = x * (lowest == 0 ? high / highest : maximum(low / lowest_used, high / highest));
    } else if (const auto step = (high - low) / (highest - lowest); mode == "MIN_COMBINED") {
      x = (x - lowest) * step + low;
    } else {
      const auto steps = as_type(abs(low / step), DType::float64);
      const auto whole_steps = sign(low) * as_type(floor(steps + 0.5), DType::float32);
      x = (where(low == high, low, whole_steps * step) - lowest * step) + x * step;
    }
    const bool is_narrow = op.attr("dtype").type == DataType::DT_BFLOAT16;
    return is_narrow ? round_to(x, DType::bfloat16) : x;
  });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
#endif

// ---- weft/interchange/tensorflow/import/linalg_ops.hpp
#ifndef WEFT_INTERCHANGE_TENSORFLOW_IMPORT_LINALG_OPS_HPP
#define WEFT_INTERCHANGE_TENSORFLOW_IMPORT_LINALG_OPS_HPP

// Linear algebra. Where TensorFlow stops at a singular matrix, weft gives NaN or infinity.
namespace weft::detail::inline WEFT_ISA::tensorflow {

Value adjoint_if_asked(const auto& op) { return op.flag("adjoint") ? matrix_transpose(op[0]) : op[0]; }

/// With the rank of the first input, so that it is never taken for a batch of vectors.
Value right_hand_matrices(const auto& op) {
  op.expect(op.rank(1) >= 2, "the right-hand side must be a matrix");
  return op.rank(1) == op.rank(0) - 1 ? expand_dims(op[1], axis<0>) : op[1];
}

WEFT_SHARED inline void add_linalg_ops(Converters& table) {
  add<"MatrixSolve">(table, [](auto& op) { return solve(adjoint_if_asked(op), right_hand_matrices(op)); });
  add<"MatrixTriangularSolve">(table, [](auto& op) {
    const auto a = adjoint_if_asked(op);
    const auto b = right_hand_matrices(op);
    return op.flag("lower", true) != op.flag("adjoint") ? solve_triangular(a, b, lower_triangle)
                                                        : solve_triangular(a, b, upper_triangle);
  });
  add<"Cholesky">(table, [](auto& op) { return cholesky(op[0]); });
  add<"MatrixInverse">(table, [](auto& op) { return inv(adjoint_if_asked(op)); });
  add<"MatrixDeterminant">(table, [](auto& op) { return det(op[0]); });
  add<"LogMatrixDeterminant">(table, [](auto& op) {
    const auto [sign, logarithm] = slogdet(op[0]);
    return Values{sign, logarithm};
  });
  add<"Qr">(table, [](auto& op) {
    op.expect(!op.flag("full_matrices") || op.extent(0, -2) <= op.extent(0, -1),
              "weft does not support full_matrices for tall matrices");
    const auto [q, r] = qr(op[0]);
    return Values{q, r};
  });
  // Vectors that are not asked for are empty.
  add<"SelfAdjointEigV2">(table, [](auto& op) {
    if (!op.flag("compute_v", true)) return Values{eigvalsh(op[0]), op.filled(op[0].dtype(), {0}, 0)};
    const auto [values, vectors] = eigh(op[0]);
    return Values{values, vectors};
  });
  add<"Svd">(table, [](auto& op) {
    const bool is_full = op.flag("full_matrices");
    if (!op.flag("compute_uv", true)) {
      const auto empty = op.filled(op[0].dtype(), {0}, 0);
      return Values{svdvals(op[0]), empty, empty};
    }
    op.expect(!is_full || op.extent(0, -2) == op.extent(0, -1),
              "weft supports full_matrices only for square matrices");
    const auto [u, values, vt] = svd(op[0]);
    return Values{values, u, matrix_transpose(vt)};
  });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
#endif

// ---- weft/interchange/tensorflow/import/list_ops.hpp
#ifndef WEFT_INTERCHANGE_TENSORFLOW_IMPORT_LIST_OPS_HPP
#define WEFT_INTERCHANGE_TENSORFLOW_IMPORT_LIST_OPS_HPP

#include <numeric>
#include <optional>
#include <ranges>
#include <vector>

// ---- weft/interchange/import/item_list.hpp
#ifndef WEFT_INTERCHANGE_IMPORT_ITEM_LIST_HPP
#define WEFT_INTERCHANGE_IMPORT_ITEM_LIST_HPP

#include <array>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace weft::detail::inline WEFT_ISA::importing {

/// One state of a list of tensors. A loop leaves a state behind at every step, so the items are in a tree, of
/// which a write copies one path.
class ItemList {
 public:
  std::optional<Shape> item_shape;  // as far as it was declared
  bool may_grow;
  Value whole{};  // if it is not empty, its rows stand for the items that are not written

  /// What a loop's turn does to a list that it was handed. See tensorflow/import/loop_ops.hpp.
  struct Turn {
    std::size_t open_loops;
    bool has_read = false;
  };
  std::shared_ptr<Turn> turn{};
  std::vector<std::pair<Value, Value>> pending{};  // the turn's writes: an index and an item each

  /// So many items, none of them written.
  ItemList(Index count, const std::optional<Shape>& declared, bool grows = false)
      : item_shape(declared), may_grow(grows) {
    grow(count);
  }

  /// The list that a node stands for, which must be one.
  static ItemList& at(const Expansion& expansion, Value list) {
    return *static_cast<ItemList*>(expansion.lists.at(list.node()).get());
  }

  /// The list that an input stands for.
  static ItemList& of(const auto& op, int input) {
    op.expect(op.expansion.lists.contains(op[input].node()), "input ", input, " is not a list of tensors");
    return at(op.expansion, op[input]);
  }

  /// A new node that stands for a copy of this state.
  Value to_value(const auto& op) const {
    const Value list = op.number(DType::boolean, true);
    op.expansion.lists[list.node()] = std::make_shared<ItemList>(*this);
    return list;
  }

  Index size() const { return size_; }

  /// The first item that is written, or else an empty Value.
  Value first_written() const { return first_written_ < size_ ? (*this)[first_written_] : Value(); }

  /// Empty if it is not written.
  Value operator[](Index index) const {
    expect_within(index);
    const Branch* branch = root_.get();
    for (; branch != nullptr && index > 0; index = (index - 1) / fan_out)
      branch = branch->children[child_for(index)].get();
    return branch != nullptr ? branch->item : Value();
  }

  void put(Index index, Value item, Budget& budget) {
    if (may_grow && index >= size_) grow(lesser(index, most_items) + 1);
    expect_within(index);
    first_written_ = lesser(first_written_, index);
    for (std::shared_ptr<Branch>* place = &root_;; index = (index - 1) / fan_out) {
      if (place->use_count() != 1) {  // it is absent, or another state has it too
        budget.take(sizeof(Branch));
        *place = *place ? std::make_shared<Branch>(**place) : std::make_shared<Branch>();
      }
      if (index == 0) {
        (*place)->item = item;
        return;
      }
      place = &(*place)->children[child_for(index)];
    }
  }

 private:
  static constexpr Index fan_out = 4;
  static constexpr Index most_items = 1 << 20;

  /// Holds item 0 of its part of the list, and deals the others to its children in turn.
  struct Branch {
    Value item;
    std::array<std::shared_ptr<Branch>, fan_out> children;
  };

  static void expect(bool holds, const auto&... otherwise) {
    if (!holds) fail<ValueError>(otherwise...);
  }

  static std::size_t child_for(Index index) { return static_cast<std::size_t>((index - 1) % fan_out); }

  void grow(Index count) {
    expect(count >= 0 && count <= most_items, "a list cannot have ", count, " items");
    size_ = count;
  }

  void expect_within(Index index) const {
    expect(index >= 0 && index < size_, "index ", index, " is out of range for a list of ", size_);
  }

  std::shared_ptr<Branch> root_;
  Index size_ = 0;
  Index first_written_ = most_items;
};

}  // namespace weft::detail::inline WEFT_ISA::importing
#endif

// TensorArrays and TensorLists, in which loops keep a tensor for each step. A list is a value, so a write
// gives a new one. An array is changed in place through its handle, and its flow only orders the ops.
namespace weft::detail::inline WEFT_ISA::tensorflow {

/// The shape of the items, as far as an op states it: an array's in an attribute, and a list's in an input,
/// where the scalar -1 says nothing.
inline std::optional<Shape> stated_item_shape(const NodeDefUse& op, int input) {
  if (op.node.op.starts_with("TensorArray")) {
    const auto& stated = op.attr("element_shape").shape;
    return stated ? to_shape(*stated) : std::nullopt;
  }
  if (op.rank(input) == 0) return std::nullopt;
  Shape shape = op.dims(input);
  for (Index& extent : shape) extent = greater(extent, dynamic);
  return shape;
}

/// Merges two partial descriptions of one shape.
inline std::optional<Shape> merged(std::optional<Shape> a, const std::optional<Shape>& b) {
  if (!a || !b) return a ? a : b;
  if (!may_equal(*a, *b)) fail<ShapeError>("the items cannot have both shape ", *a, " and shape ", *b);
  for (int axis = 0; axis < a->size(); ++axis) (*a)[axis] = greater((*a)[axis], (*b)[axis]);
  return a;
}

/// An item that is not written is zeros. What the list and this op leave open of their shape comes from an
/// item that is written.
Value unwritten_item(const auto& op, const ItemList& items) {
  auto shape = merged(items.item_shape, stated_item_shape(op, op.size() - 1));
  const Value written = items.first_written();
  if (is_live(items.whole) && !(shape && is_known(*shape)))
    shape = merged(shape, without_first(op.shape_of(items.whole)));
  if (is_live(written) && !(shape && is_known(*shape))) shape = merged(shape, op.shape_of(written));
  op.expect(shape && is_known(*shape), "nothing is written, and the shape of the items is not known");
  const char* type_key = op.node.op.starts_with("TensorArray") ? "dtype" : "element_dtype";
  return spread(op, op.number(is_live(written) ? written.dtype() : op.type(type_key), 0), *shape);
}

/// Thrown where a loop's writes to a list cannot wait until the loop has ended.
struct WritesCannotWait {};

Value item_at(const auto& op, const ItemList& items, Index index) {
  if (items.turn) items.turn->has_read = true;
  if (is_live(items[index])) return items[index];
  return is_live(items.whole) && index < op.shape_of(items.whole)[0]
             ? sliced_along(decltype(op[0])(items.whole), 0, index)
             : unwritten_item(op, items);
}

Value stacked(const auto& op, const ItemList& items, const std::vector<Index>& indices) {
  if (indices.empty())
    return sliced_along(expand_dims(unwritten_item(op, items), axis<0>), 0, weft::range(0, 0));
  if (items.turn) items.turn->has_read = true;
  const bool is_whole = is_live(items.whole) && !is_live(items.first_written()) &&
                        op.shape_of(items.whole)[0] == std::ssize(indices) &&
                        std::ranges::equal(indices, std::views::iota(Index{0}, std::ssize(indices)));
  op.expansion.budget().count_nodes(1, is_whole ? indices.size() / 64 : indices.size());
  Values picked;
  for (const Index index : is_whole ? std::vector<Index>{0} : indices)
    picked.push_back(item_at(op, items, index));
  merged(op.shape_of(picked[0]), stated_item_shape(op, op.size() - 1));
  return is_whole ? items.whole : stack(axis<0>, picked);
}

inline std::vector<Index> every_index(const NodeDefUse& op, const ItemList& items) {
  std::vector<Index> indices = op.buffer<Index>(items.size());
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

/// In a loop, an index that changes from turn to turn gathers from all the items, if they are alike.
Value read_item(const auto& op) {
  const ItemList& items = ItemList::of(op, 0);
  try {
    return item_at(op, items, op.scalar(1));
  } catch (const DependsOnTurn&) {
    const std::vector<Index> indices = every_index(op, items);
    const auto is_alike = [&](Index at) {
      return is_live(items[at]) && op.shape_of(items[at]) == op.shape_of(items[0]);
    };
    if (is_live(items.first_written()) ? !std::ranges::all_of(indices, is_alike) : !is_live(items.whole))
      throw;
    return gather(decltype(op[0])(stacked(op, items, indices)), reshape(op[1], Shape{}), axes(0));
  }
}

/// Puts the rows of an input into a list.
void scatter_rows(const auto& op, ItemList& items, const std::vector<Index>& indices, int input) {
  op.expect(op.extent(input, 0) == std::ssize(indices), "there are ", indices.size(), " indices for ",
            op.extent(input, 0), " rows");
  if (items.turn) throw WritesCannotWait{};
  const bool is_whole = !is_live(items.first_written()) && indices == every_index(op, items);
  if (indices.empty()) items.item_shape = merged(items.item_shape, without_first(op.shape(input)));
  if (is_whole) items.whole = op[input];
  for (Index row = 0; !is_whole && row < std::ssize(indices); ++row)
    items.put(indices[static_cast<std::size_t>(row)], sliced_along(op[input], 0, row), op.expansion.budget());
}

/// Writes the third input at the second.
inline void write_item(const NodeDefUse& op, ItemList& items) {
  if (!items.turn) return items.put(op.scalar(1), op[2], op.expansion.budget());
  if (items.may_grow) throw WritesCannotWait{};
  op.expect_no_open_loop(items.turn->open_loops);
  items.pending.emplace_back(op[1], op[2]);
}

WEFT_SHARED inline void add_list_ops(Converters& table) {
  add<"TensorArrayV3">(table, [](auto& op) {
    const Value handle =
        ItemList(op.scalar(0), stated_item_shape(op, 0), op.flag("dynamic_size")).to_value(op);
    return Values{handle, handle};
  });
  add<"TensorArrayCloseV3">(table, [](auto& op) { return op.number(DType::float32, 0); });
  add<"TensorArraySizeV3 TensorListLength">(
      table, [](auto& op) { return op.number(DType::int32, ItemList::of(op, 0).size()); });
  add<"TensorArrayReadV3 TensorListGetItem">(table, [](auto& op) { return read_item(op); });
  add<"TensorArrayGatherV3 TensorListGather">(
      table, [](auto& op) { return stacked(op, ItemList::of(op, 0), op.integers(1)); });
  add<"TensorArrayScatterV3">(table, [](auto& op) {
    op.expect_no_open_loop();
    scatter_rows(op, ItemList::of(op, 0), op.integers(1), 2);
    return op[0];
  });
  add<"TensorArrayWriteV3">(table, [](auto& op) {
    if (!ItemList::of(op, 0).turn) op.expect_no_open_loop();
    write_item(op, ItemList::of(op, 0));
    return op[0];
  });

  add<"EmptyTensorList">(table, [](auto& op) { return ItemList(0, stated_item_shape(op, 0)).to_value(op); });
  add<"TensorListReserve">(
      table, [](auto& op) { return ItemList(op.scalar(1), stated_item_shape(op, 0)).to_value(op); });
  add<"TensorListFromTensor">(table, [](auto& op) {
    ItemList items(op.extent(0, 0), stated_item_shape(op, 1));
    scatter_rows(op, items, every_index(op, items), 0);
    return items.to_value(op);
  });
  add<"TensorListStack">(table, [](auto& op) {
    const ItemList& items = ItemList::of(op, 0);
    const Index count = op.integer("num_elements", -1);
    op.expect(count == -1 || count == items.size(), "num_elements is ", count, ", but the list has ",
              items.size());
    return stacked(op, items, every_index(op, items));
  });
  add<"TensorListSetItem">(table, [](auto& op) {
    ItemList items = ItemList::of(op, 0);
    items.may_grow = op.flag("resize_if_index_out_of_bounds");
    write_item(op, items);
    return items.to_value(op);
  });
  add<"TensorListPushBack">(table, [](auto& op) {
    ItemList items = ItemList::of(op, 0);
    if (items.turn) throw WritesCannotWait{};
    items.may_grow = true;
    items.put(items.size(), op[1], op.expansion.budget());
    return items.to_value(op);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
#endif

// ---- weft/interchange/tensorflow/import/loop_ops.hpp
#ifndef WEFT_INTERCHANGE_TENSORFLOW_IMPORT_LOOP_OPS_HPP
#define WEFT_INTERCHANGE_TENSORFLOW_IMPORT_LOOP_OPS_HPP

#include <algorithm>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

// TensorFlow's loops collect their outputs in lists, which would have them unrolled. So a write to a list
// that the loop never reads waits: its index and its item become outputs, and one scatter follows the loop.
namespace weft::detail::inline WEFT_ISA::tensorflow {

/// Gives what `convert` does. If that throws an `Abandoned`, it undoes what the attempt changed.
template <class Abandoned>
std::optional<Values> attempted(const NodeDefUse& op, const auto& convert) {
  const auto assigned = op.expansion.assigned;
  const auto open_turns = op.expansion.open_turns;
  const TurnCount turns = op.caller.turns;
  try {
    return convert();
  } catch (const Abandoned&) {
    op.expansion.assigned = assigned;
    op.expansion.open_turns = open_turns;
    op.caller.turns = turns;
    return std::nullopt;
  }
}

template <class Use>
class WhileLoop {
 public:
  WhileLoop(const Use& op, std::function<Value(const Values&)> condition,
            std::function<Values(const Values&)> body)
      : op_(op), condition_(std::move(condition)), body_(std::move(body)) {}

  /// Gives the last states.
  Values run(const Values& starts) {
    for (std::size_t i = 0; i < starts.size(); ++i) {
      if (op_.expansion.lists.contains(starts[i].node())) lists_.push_back(i);
    }
    const auto is_in_a_turn = [&](std::size_t i) { return list(starts[i]).turn != nullptr; };
    if (!lists_.empty() && op_.expansion.keeps_loops && std::ranges::none_of(lists_, is_in_a_turn)) {
      if (const auto lasts = attempted<WritesCannotWait>(op_, [&] { return with_waiting_writes(starts); }))
        return *lasts;
    }
    return repeated(starts, [&](const Values& states) { return Stepped{body_(states), {}}; }).states;
  }

 private:
  using V = decltype(std::declval<Use>()[0]);

  struct Write {
    std::size_t state;
    Shape item;
    bool is_in_place;  // as to a TensorArray

    bool operator==(const Write&) const = default;
  };

  /// While it lives, writes to the lists among some states wait.
  class Marks {
   public:
    Marks(const WhileLoop& loop, const Values& states) {
      for (const std::size_t i : loop.lists_) marked_.push_back(&loop.list(states[i]));
      for (ItemList* items : marked_)
        items->turn = std::make_shared<ItemList::Turn>(ItemList::Turn{loop.op_.expansion.open_turns.size()});
    }
    Marks(const Marks&) = delete;
    Marks& operator=(const Marks&) = delete;
    ~Marks() {
      for (ItemList* items : marked_) {
        items->turn.reset();
        items->pending.clear();
      }
    }

   private:
    std::vector<ItemList*> marked_;
  };

  ItemList& list(Value value) const { return ItemList::at(op_.expansion, value); }

  /// See NodeDefUse::is_true.
  Value goes_on(const Values& states) const {
    const V condition = condition_(states);
    const Shape shape = op_.shape_of(condition);
    return shape.empty() ? as_type(condition, DType::boolean)
                         : op_.number(DType::boolean, element_count(shape) > 0);
  }

  Stepped repeated(Values starts, const auto& turn) const {
    starts.insert(starts.begin(), goes_on(starts));
    const LoopForm form{(std::numeric_limits<Index>::max)(), {}, false, &op_.caller.turns};
    Stepped whole = ImportedLoop(op_, form, starts, [&](const Values& states, const Values& /*number*/) {
                      Stepped stepped = turn(from(states, 1));
                      stepped.states.insert(stepped.states.begin(), goes_on(stepped.states));
                      return stepped;
                    }).run();
    whole.states.erase(whole.states.begin());
    return whole;
  }

  /// Every turn must write alike.
  Stepped turn_with_waiting_writes(const Values& states) {
    const Marks marks(*this, states);
    Stepped stepped{body_(states), {}};
    std::vector<Write> writes;
    for (const std::size_t i : lists_) {
      if (i >= stepped.states.size() || !op_.expansion.lists.contains(stepped.states[i].node()))
        throw WritesCannotWait{};
      const ItemList& after = list(stepped.states[i]);
      if (after.turn != list(states[i]).turn || (after.turn->has_read && !after.pending.empty()))
        throw WritesCannotWait{};
      for (const auto& [index, item] : after.pending) {
        writes.push_back({i, op_.shape_of(item), stepped.states[i].node() == states[i].node()});
        stepped.outputs.insert(stepped.outputs.end(), {reshape(V(index), Shape{}), item});
      }
      stepped.states[i] = states[i];
    }
    // A condition that looks at a list would miss the writes.
    const auto assigned = op_.expansion.assigned;
    condition_(stepped.states);
    if (has_assigned(op_.expansion, assigned)) throw WritesCannotWait{};
    const auto is_read = [&](const Write& write) { return list(states[write.state]).turn->has_read; };
    if ((writes_ && writes != *writes_) || std::ranges::any_of(writes, is_read)) throw WritesCannotWait{};
    writes_ = std::move(writes);
    return stepped;
  }

  Values with_waiting_writes(const Values& starts) {
    Stepped whole = repeated(starts, [&](const Values& states) { return turn_with_waiting_writes(states); });
    const std::vector<Write> writes = writes_.value_or(std::vector<Write>{});
    std::vector<ItemList> written;
    for (std::size_t i = 0; i < writes.size(); ++i) {
      // Several writes of one turn could be in either order with the next turn's.
      if (i > 0 && writes[i - 1].state == writes[i].state) throw WritesCannotWait{};
      const ItemList& before = list(starts[writes[i].state]);
      const V items = whole.outputs[2 * i + 1];
      written.emplace_back(before.size(), before.item_shape).whole =
          scatter(as_tensor(before, items.dtype(), writes[i].item), V(whole.outputs[2 * i]), items, axes(0));
    }
    for (std::size_t i = 0; i < writes.size(); ++i) {
      Value& state = whole.states[writes[i].state];
      writes[i].is_in_place ? void(list(state) = written[i]) : void(state = written[i].to_value(op_));
    }
    return whole.states;
  }

  /// Items that are not written are zeros.
  V as_tensor(const ItemList& items, DType dtype, const Shape& item) const {
    Shape shape = item;
    shape.insert(0, items.size());
    V all = is_live(items.whole) ? items.whole : spread(op_, V(op_.number(dtype, 0)), shape);
    if (all.dtype() != dtype || op_.shape_of(all) != shape) throw WritesCannotWait{};
    for (Index at = 0; is_live(items.first_written()) && at < items.size(); ++at) {
      if (!is_live(items[at])) continue;
      if (items[at].dtype() != dtype || op_.shape_of(items[at]) != item) throw WritesCannotWait{};
      all = scatter(all, V(op_.number(DType::int64, at)), V(items[at]), axes(0));
    }
    return all;
  }

  const Use& op_;
  std::function<Value(const Values&)> condition_;
  std::function<Values(const Values&)> body_;
  std::vector<std::size_t> lists_;  // among the states
  std::optional<std::vector<Write>> writes_;
};

/// A loop of TensorFlow 1 in the form that `while_loop` gives it: one LoopCond, and a Merge for each state.
struct PlainFrame {
  std::vector<std::string_view> states;  // the names of their NextIteration nodes
  Values starts;
  const NodeDef* decision = nullptr;

  static std::optional<PlainFrame> of(const NodeDefUse& loop) {
    std::map<std::string_view, const NodeDef*> nodes;
    for (const auto& statement : loop.statement.loop) nodes[statement->node.name] = &statement->node;
    const auto source = [&](const std::string& input) {
      const auto found = nodes.find(split_input(input).node);
      return found == nodes.end() ? nullptr : found->second;
    };
    const auto enters_once = [](const NodeDef* node) {
      return node != nullptr && is_enter(*node) && !attr_of(*node, "is_constant").b.value_or(false);
    };
    PlainFrame frame;
    std::size_t passed_on = 0;
    for (const auto& [name, node] : nodes) {
      if (node->op.starts_with("Ref") ||
          (node->op == "LoopCond" && std::exchange(frame.decision, node) != nullptr))
        return std::nullopt;
      passed_on += is_next_iteration(*node) ? 1U : 0U;
      if (std::ranges::none_of(node->input, enters_once, source)) continue;
      const NodeDef* next = is_merge(*node) && node->input.size() == 2 ? source(node->input[1]) : nullptr;
      if (next == nullptr || !is_next_iteration(*next) || source(node->input[0])->input.empty())
        return std::nullopt;
      const auto input = std::ranges::find(loop.node.input, source(node->input[0])->input[0]);
      frame.states.push_back(next->name);
      frame.starts.push_back(loop.given(static_cast<int>(input - loop.node.input.begin())));
    }
    const bool is_plain =
        frame.decision != nullptr && !frame.decision->input.empty() && passed_on == frame.states.size();
    return is_plain ? std::optional(frame) : std::nullopt;
  }
};

/// The condition, the body and the exits are each an iteration, with the LoopCond held at nothing, true or
/// false.
Values run_frame(const auto& loop) {
  struct NotPlain {};
  const std::optional<PlainFrame> frame = PlainFrame::of(loop);
  const auto iterated = [&](const Values& states, const Values& decision) {
    Interpreter::Known known;
    for (std::size_t i = 0; i < states.size(); ++i) known[frame->states[i]] = {states[i]};
    const auto assigned = loop.expansion.assigned;
    loop.caller.iterate(loop, false, known, &decision);
    if (has_assigned(loop.expansion, assigned)) throw NotPlain{};
    return known;
  };
  const auto live = [](const Interpreter::Known& known, std::string_view name) {
    const Value value = Interpreter::look_up(known, name);
    if (!is_live(value)) throw NotPlain{};
    return value;
  };
  const auto condition = [&](const Values& states) {
    return live(iterated(states, {}), frame->decision->input[0]);
  };
  const auto body = [&](const Values& states) {
    const Interpreter::Known known = iterated(states, {loop.number(DType::boolean, true)});
    Values nexts;
    for (const std::string_view name : frame->states) nexts.push_back(live(known, name));
    return nexts;
  };
  const auto as_while_loop = [&] {
    const Values lasts = WhileLoop(loop, condition, body).run(frame->starts);
    return Interpreter::look_up_all(iterated(lasts, {loop.number(DType::boolean, false)}),
                                    loop.statement.exits);
  };
  const std::optional<Values> exits = frame ? attempted<NotPlain>(loop, as_while_loop) : std::nullopt;
  return exits ? *exits : loop.caller.run_dataflow(loop);
}

WEFT_SHARED inline void add_loops(Converters& table) {
  add<"While StatelessWhile">(table, [](auto& op) {
    const auto condition = [&, function = op.function("cond")](const Values& states) {
      const Values results = op.caller.call(function, states);
      op.expect(results.size() == 1, "the condition must have one result");
      return results[0];
    };
    const auto body = [&, function = op.function("body")](const Values& states) {
      return op.caller.call(function, states);
    };
    return or_done(op, WhileLoop(op, condition, body).run(op.inputs));
  });
  add_as<"LoopCond">(table, frame_op, [](auto& op) { return run_frame(op); });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
#endif

// ---- weft/interchange/tensorflow/import/math_ops.hpp
#ifndef WEFT_INTERCHANGE_TENSORFLOW_IMPORT_MATH_OPS_HPP
#define WEFT_INTERCHANGE_TENSORFLOW_IMPORT_MATH_OPS_HPP

// Elementwise ops.
namespace weft::detail::inline WEFT_ISA::tensorflow {

/// With `incompatible_shape_error` off, Equal and NotEqual call tensors unequal whose shapes do not
/// broadcast.
inline bool are_incomparable(const NodeDefUse& op) {
  const auto is_scalar = [&](int input) { return (*op.expansion.graph)[op[input].node()].shape == Shape{}; };
  if (op.flag("incompatible_shape_error", true) || is_scalar(0) || is_scalar(1)) return false;
  for (int axis = 1; axis <= lesser(op.rank(0), op.rank(1)); ++axis) {
    const auto is_single = [&](int input) {
      return NodeDefUse::partial_shape(op[input])[op.rank(input) - axis] == 1;
    };
    if (!is_single(0) && !is_single(1) && op.extent(0, -axis) != op.extent(1, -axis)) return true;
  }
  return false;
}

/// TensorFlow's CPU kernels shift by the nearest count that is in range.
auto clamped_count(auto count) { return clip(count, 0, 8 * size_of(count.dtype()) - 1); }

WEFT_SHARED inline void add_math_ops(Converters& table) {
  add_namesakes<Abs, Neg, Sign, Floor, Ceil, Square, Sqrt, Rsqrt, Exp, Expm1, Log, Log1p, Sin, Cos, Tan, Tanh,
                Erf, Erfc, IsNan, LogicalNot, Relu, Sigmoid, Softplus>(table);
  add_namesakes<Sub, Mul, DivNoNan, Pow, Atan2, Minimum, Maximum, Less, LessEqual, Greater, GreaterEqual,
                LogicalAnd, LogicalOr>(table);
  add_namesakes<Asin, Acos, Atan, Sinh, Cosh, Asinh, Acosh, Atanh, Erfinv, Ndtri, Lgamma, Digamma, IsInf,
                IsFinite, NextAfter, BitwiseAnd, BitwiseOr, BitwiseXor, Invert>(table);

  add<"Round Rint", Round>(table);
  add<"Reciprocal Inv">(table, [](auto& op) { return 1 / op[0]; });
  add<"Polygamma">(table, [](auto& op) {
    const auto order = op.template scalar<double>(0);
    op.expect(order == 0 || order == 1 || order == 2, "weft has the orders 0, 1 and 2, not ", order);
    return order == 0   ? digamma(op[1])
           : order == 1 ? weft::apply<Trigamma>(op[1])
                        : weft::apply<Tetragamma>(op[1]);
  });
  // TensorFlow's is 0 beside a NaN too.
  add<"Xlogy">(table, [](auto& op) { return xlogy(op[0], where(op[0] == 0 && isnan(op[1]), 1, op[1])); });
  add<"LeftShift">(table, [](auto& op) { return op[0] << clamped_count(op[1]); });
  add<"RightShift">(table, [](auto& op) { return op[0] >> clamped_count(op[1]); });
  add<"Cast">(table, [](auto& op) {
    const auto x = as_type(op[0], op.type("DstT"));
    const DataType to = *op.attr("DstT").type;
    op.expect(to != DataType::DT_STRING, "it cannot make strings");
    op.expect(!op.flag("Truncate") || !is_floating(x.dtype()), "weft does not support Truncate");
    return to == DataType::DT_HALF || to == DataType::DT_BFLOAT16 ? round_to(x, *to_dtype(to)) : x;
  });

  add<"Relu6">(table, [](auto& op) { return clip(op[0], 0, 6); });
  add<"Softsign">(table, [](auto& op) { return op[0] / (abs(op[0]) + 1); });
  add<"LeakyRelu">(table, [](auto& op) { return leaky_relu(op[0], op.real("alpha", 0.2F)); });
  add<"Elu">(table, [](auto& op) { return elu(op[0]); });
  add<"Selu">(table, [](auto& op) {
    return where(op[0] < 0, 1.7580993408473768 * expm1(op[0]), 1.0507009873554805 * op[0]);
  });

  add<"Add AddV2", Add>(table);
  add<"Div RealDiv", Div>(table);
  add<"MulNoNan">(table, [](auto& op) { return where(op[1] == 0, 0, op[0] * op[1]); });
  add<"SquaredDifference">(table, [](auto& op) { return square(op[0] - op[1]); });
  add<"ClipByValue">(table, [](auto& op) { return maximum(minimum(op[0], op[2]), op[1]); });
  add<"AddN">(table, [](auto& op) { return accumulate_n(op.range(0, op.size())); });
  add<"Mod TruncateMod">(table, [](auto& op) { return fmod(op[0], op[1]); });
  add<"FloorMod">(table, [](auto& op) { return remainder(op[0], op[1]); });
  add<"FloorDiv">(table, [](auto& op) {
    // Of floats it is the floor of the rounded ratio, so 1 by 0.1 is 10.
    return is_floating(op[0].dtype()) ? floor(op[0] / op[1]) : floor_divide(op[0], op[1]);
  });
  add<"TruncateDiv">(table, [](auto& op) { return trunc(op[0] / op[1]); });

  add<"Equal">(table, [](auto& op) {
    return are_incomparable(op) ? op.number(DType::boolean, false) : op[0] == op[1];
  });
  add<"NotEqual">(table, [](auto& op) {
    return are_incomparable(op) ? op.number(DType::boolean, true) : op[0] != op[1];
  });
  add<"SelectV2", Where>(table);
  add<"Select">(table, [](auto& op) {
    if (op.rank(0) != 1 || op.rank(1) <= 1) return where(op[0], op[1], op[2]);
    return where(apply_with<AlongAxis>(axis<0>, op[0], op[1]), op[1], op[2]);  // a vector picks whole rows
  });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
#endif

// ---- weft/interchange/tensorflow/import/reduction_ops.hpp
#ifndef WEFT_INTERCHANGE_TENSORFLOW_IMPORT_REDUCTION_OPS_HPP
#define WEFT_INTERCHANGE_TENSORFLOW_IMPORT_REDUCTION_OPS_HPP

// Ops that work along axes.
namespace weft::detail::inline WEFT_ISA::tensorflow {

/// TensorFlow keeps the type of an integer's sum, where weft widens it.
template <template <Reduced> class Op>
Value reduced(const auto& op, Value x) {
  const auto along = axes(op.dims(1));
  const bool keeps_axes = op.flag("keep_dims");
  if (along.given.axis.empty()) return x;
  return as_type(keeps_axes ? reduce<Op>(x, along, keepdims) : reduce<Op>(x, along), x.dtype());
}

/// The extreme of no elements is the far end of the type's range.
template <bool Greatest, template <Reduced> class Op>
Value extreme(const auto& op) {
  if (element_count(op.partial_shape(op[0])) != 0) return reduced<Op>(op, op[0]);
  return reduced<Sum>(op, op[0]) + visit_dtype(op[0].dtype(), [&]<class T>(T) {
           return op.number(dtype_of<T>, Selecting<Greatest>::template identity<T>());
         });
}

WEFT_SHARED inline void add_reductions(Converters& table) {
  add<"Sum">(table, [](auto& op) { return reduced<Sum>(op, op[0]); });
  add<"Prod">(table, [](auto& op) { return reduced<Prod>(op, op[0]); });
  add<"Max">(table, [](auto& op) { return extreme<true, Max>(op); });
  add<"Min">(table, [](auto& op) { return extreme<false, Min>(op); });
  add<"All">(table, [](auto& op) { return reduced<All>(op, op[0]); });
  add<"Any">(table, [](auto& op) { return reduced<Any>(op, op[0]); });
  add<"Mean">(table, [](auto& op) {
    if (is_floating(op[0].dtype())) return reduced<Mean>(op, op[0]);
    const auto total = reduced<Sum>(op, as_type(op[0], total_type(op[0].dtype())));  // checks the axes
    Index count = 1;
    for (const Index each : op.dims(1)) count *= op.extent(0, each);
    return as_type(total / count, op[0].dtype());
  });
  add<"ArgMax">(table, [](auto& op) {
    return as_type(argmax(op[0], axes(op.scalar(1))), op.type("output_type", DataType::DT_INT64));
  });
  add<"ArgMin">(table, [](auto& op) {
    return as_type(argmin(op[0], axes(op.scalar(1))), op.type("output_type", DataType::DT_INT64));
  });
  add<"Cumsum">(table, [](auto& op) {
    return as_type(
        cumsum(op[0], axes(op.scalar(1)), {.exclusive = op.flag("exclusive"), .reverse = op.flag("reverse")}),
        op[0].dtype());
  });
  add<"TopK TopKV2">(table, [](auto& op) {
    const auto [values, positions] = top_k(op[0], op.size() > 1 ? op.scalar(1) : op.integer("k"));
    return Values{values, as_type(positions, op.type("index_type", DataType::DT_INT32))};
  });
  add<"Softmax">(table, [](auto& op) { return softmax(op[0]); });
  add<"LogSoftmax">(table, [](auto& op) { return log_softmax(op[0]); });
  add<"SoftmaxCrossEntropyWithLogits">(table, [](auto& op) {
    const auto logits = weft::apply<BroadcastLike>(op[0], op[1]);
    return Values{softmax_cross_entropy_with_logits(logits, op[1]), softmax(logits) - op[1]};
  });
  add<"SparseSoftmaxCrossEntropyWithLogits">(table, [](auto& op) {
    const auto labels = as_type(one_hot(op[1], {.depth = op.extent(0, -1)}), op[0].dtype());
    return Values{sparse_softmax_cross_entropy_with_logits(op[0], op[1]), softmax(op[0]) - labels};
  });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
#endif

// ---- weft/interchange/tensorflow/import/result_types.hpp
#ifndef WEFT_INTERCHANGE_TENSORFLOW_IMPORT_RESULT_TYPES_HPP
#define WEFT_INTERCHANGE_TENSORFLOW_IMPORT_RESULT_TYPES_HPP

#include <optional>

// What an import can tell of each tensor before any run.
namespace weft::detail::inline WEFT_ISA::tensorflow {

/// Whether the shapes of the results depend on which branch, feed or iteration a run takes, so that a trial
/// would mislead.
inline bool results_vary(const Statement& statement) {
  const NodeDef& node = statement.node;
  return !statement.loop.empty() || is_merge(node) || node.op.starts_with("Tensor") ||
         is_one_of(node.op, "While StatelessWhile PlaceholderWithDefault");
}

inline DType declared_type(const NodeDef& node, std::size_t result, const Library& library) {
  const auto known = [](DataType type) { return computed_type(type).value_or(DType::float32); };
  if (const OpDef* called = library.signature(node.op);
      called != nullptr && result < called->output_arg.size()) {
    const OpDef::ArgDef& output = called->output_arg[result];
    return known(attr_of(node, output.type_attr).type.value_or(output.type));
  }
  if (is_one_of(node.op, "Assert NoOp IsVariableInitialized VarIsInitializedOp All Any Equal NotEqual") ||
      (node.op.starts_with("Assign") && node.op.ends_with("VariableOp")))
    return DType::boolean;
  if (is_one_of(node.op, "Rank TensorArraySizeV3 TensorListLength") || (result == 1 && is_merge(node)))
    return DType::int32;
  const auto named_by = [&](const char* key, DataType usual = DataType::DT_INT32) {
    return known(attr_of(node, key).type.value_or(usual));
  };
  if (result == 1 && is_one_of(node.op, "TopK TopKV2")) return named_by("index_type");
  if (is_one_of(node.op, "Shape ShapeN Size VariableShape LowerBound UpperBound"))
    return named_by("out_type");
  if (is_one_of(node.op, "ArgMax ArgMin Where")) return named_by("output_type", DataType::DT_INT64);
  if (is_one_of(node.op, "BroadcastArgs BroadcastGradientArgs")) return named_by("T");
  if (node.op == "Range") return named_by("Tidx");
  if (is_one_of(node.op, "ResizeBilinear Dequantize")) return DType::float32;
  for (const std::string key : {"Tout", "output_types", "component_types", "dtypes", "out_type", "DstT",
                                "dtype", "element_dtype", "Tparams", "T"}) {
    const AttrValue& value = attr_of(node, key);
    if (value.type) return known(*value.type);
    if (value.list && result < value.list->type.size()) return known(value.list->type[result]);
  }
  return DType::float32;
}

/// How many results a node's attributes promise. An op that weft does not know may have more.
inline std::size_t declared_count(const NodeDef& node, const Library& library) {
  if (const OpDef* called = library.signature(node.op)) return called->output_arg.size();
  if (is_one_of(node.op, "Switch RefSwitch TopK TopKV2 TensorArrayV3 BroadcastGradientArgs") ||
      is_merge(node) || node.op.ends_with("CrossEntropyWithLogits"))
    return 2;
  if (is_one_of(node.op, "LogMatrixDeterminant Qr SelfAdjointEigV2")) return 2;
  if (node.op.starts_with("FusedBatchNorm") || node.op == "Svd") return 3;
  if (node.op == "ShapeN") return node.input.size();
  if (is_one_of(node.op, "Split SplitV Unpack")) {
    const Index count = attr_of(node, node.op == "Unpack" ? "num" : "num_split").i.value_or(1);
    return static_cast<std::size_t>((std::max)(count, Index{1}));
  }
  for (const char* key : {"Tout", "output_types", "_output_shapes", "T"}) {
    const auto& list = attr_of(node, key).list;
    if (list && node.op != "Assert") return list->type.size() + list->shape.size();
  }
  return 1;
}

/// A computed shape at least tells the rank.
inline std::optional<Shape> evident_shape(const NodeDef& node, const Values& operands) {
  const auto shape = [&](std::size_t input) {
    return input < operands.size() ? operands[input].builder()[operands[input].node()].shape : std::nullopt;
  };
  if (node.op == "Shape" && shape(0)) return Shape{shape(0)->size()};
  const auto vector = node.op == "Fill"                           ? shape(0)
                      : is_one_of(node.op, "Reshape BroadcastTo") ? shape(1)
                                                                  : std::nullopt;
  if (!vector || vector->size() != 1 || vector->back() < 0 || vector->back() > max_rank) return std::nullopt;
  return Shape::filled(static_cast<int>(vector->back()), dynamic);
}

inline TensorType declared_result(const Statement& statement, const Values& operands, std::size_t result,
                                  const Library& library) {
  for (const auto& inner : statement.loop) {
    if (inner->loop.empty() && inner->node.name == statement.exits[result])
      return {declared_type(inner->node, 0, library)};
  }
  const auto& own = attr_of(statement.node, "shape").shape;
  const TensorShapeProto* stated = own ? &*own : stated_shape(statement.node, result);
  return {declared_type(statement.node, result, library),
          stated != nullptr ? to_shape(*stated) : evident_shape(statement.node, operands)};
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
#endif

// ---- weft/interchange/tensorflow/import/shape_ops.hpp
#ifndef WEFT_INTERCHANGE_TENSORFLOW_IMPORT_SHAPE_OPS_HPP
#define WEFT_INTERCHANGE_TENSORFLOW_IMPORT_SHAPE_OPS_HPP

#include <algorithm>
#include <vector>

// Ops that tell or change shapes.
namespace weft::detail::inline WEFT_ISA::tensorflow {

WEFT_SHARED inline void add_shape_ops(Converters& table) {
  add<"Shape ShapeN VariableShape">(table, [](auto& op) {
    Values shapes;
    for (int input = 0; input < op.size(); ++input)
      shapes.push_back(
          op.constant(op.type("out_type", DataType::DT_INT32), {op.rank(input)}, op.shape(input)));
    return shapes;
  });
  add<"Size">(table, [](auto& op) {
    return op.number(op.type("out_type", DataType::DT_INT32), element_count(op.shape(0)));
  });
  add<"Rank">(table, [](auto& op) { return op.number(DType::int32, op.rank(0)); });
  add<"BroadcastArgs">(table, [](auto& op) {
    const Shape joined = broadcast_shapes("BroadcastArgs", op.extents(0), op.extents(1));
    return op.constant(op[0].dtype(), {joined.size()}, joined);
  });
  add<"Reshape">(table, [](auto& op) {
    Shape shape = op.dims(1);
    if (Index* inferred = std::ranges::find(shape, -1);
        inferred != shape.end() && std::ranges::count(shape, 0) > 0) {
      Shape rest = shape;  // TensorFlow infers the extent as if the empty axes were not there
      Shape given = op.shape(0);
      for (Shape* each : {&rest, &given}) std::ranges::replace(*each, 0, 1);
      *inferred = Reshape::shape({rest}, {&given, 1})[static_cast<int>(inferred - shape.begin())];
    }
    return reshape(op[0], shape);
  });
  add<"ExpandDims">(table, [](auto& op) { return expand_dims(op[0], axes(op.scalar(1))); });
  add<"Squeeze">(table, [](auto& op) {
    const Dims listed = op.list("squeeze_dims");
    Dims dropped;
    for (int each = 0; each < op.rank(0); ++each) {
      const auto names_it = [&](Index given) { return resolve_axis("Squeeze", given, op.rank(0)) == each; };
      if (listed.empty() ? op.extent(0, each) == 1 : std::ranges::any_of(listed, names_it))
        dropped.push_back(each);
    }
    return squeeze(op[0], axes(dropped));
  });
  add<"Transpose">(table, [](auto& op) { return transpose(op.of_rank(0, op.dims(1).size()), op.dims(1)); });
  add<"InvertPermutation">(table, [](auto& op) {
    const std::vector<Index> order = op.template elements<Index>(op.of_rank(0, 1));
    std::vector<Index> inverse(order.size(), -1);
    for (Index position = 0; const Index each : order) {
      const auto place = static_cast<std::size_t>(each);
      op.expect(place < order.size() && inverse[place] < 0, "the input is not a permutation");
      inverse[place] = position++;
    }
    return op.constant(op[0].dtype(), {inverse.size()}, inverse);
  });
  add<"BroadcastTo">(table, [](auto& op) {
    if (!broadcasts_to(op.shape(0), op.extents(1)))
      fail<ShapeError>("shape ", op.shape(0), " does not broadcast to ", op.extents(1));
    return spread(op, op[0], op.extents(1));
  });
  add<"Tile">(table, [](auto& op) { return tile(op.of_rank(0, op.dims(1).size()), op.dims(1)); });
  add<"Pack">(table, [](auto& op) { return stack(axes(op.integer("axis", 0)), op.range(0, op.size())); });
  add<"ConcatV2">(
      table, [](auto& op) { return concat(axes(op.scalar(op.size() - 1)), op.range(0, op.size() - 1)); });
  add<"Concat">(table, [](auto& op) { return concat(axes(op.scalar(0)), op.range(1, op.size())); });
  add<"Pad PadV2">(table, [](auto& op) {
    const auto [before, after] = op.pairs(1, op.rank(0));
    const auto padded = pad(op[0], {before, after});
    if (op.size() < 3) return padded;
    return where(pad(weft::apply<BroadcastLike>(op.done(), op[0]), {before, after}), padded,
                 op.of_rank(2, 0));
  });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
#endif

// ---- weft/interchange/tensorflow/import/source_ops.hpp
#ifndef WEFT_INTERCHANGE_TENSORFLOW_IMPORT_SOURCE_OPS_HPP
#define WEFT_INTERCHANGE_TENSORFLOW_IMPORT_SOURCE_OPS_HPP

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string>

// Ops that make a tensor of some shape.
namespace weft::detail::inline WEFT_ISA::tensorflow {

/// Each string's bytes along a new last axis, with zeros after the shorter ones.
inline Tensor string_bytes(const TensorProto& proto, Budget& budget) {
  std::optional<Shape> shape = to_shape(proto.tensor_shape);
  if (!shape || !is_known(*shape)) fail<ShapeError>("the shape must be fully known");
  const auto count = static_cast<std::size_t>(element_count(*shape));
  NodeDefUse::expect(proto.tensor_content.empty(), "weft does not support strings in tensor_content");
  std::size_t longest = 0;
  for (const std::string& each : proto.string_val) longest = (std::max)(longest, each.size());
  shape->push_back(static_cast<Index>(longest));
  budget.take_declared(DType::uint8, *shape);
  Tensor bytes(DType::uint8, *shape);
  for (std::size_t i = 0; longest > 0 && i < count; ++i)
    std::ranges::copy(proto.string_val[(std::min)(i, proto.string_val.size() - 1)],
                      bytes.data<std::uint8_t>() + i * longest);
  return bytes;
}

template <class T>
Value counted(const auto& op) {
  const T start = op.template scalar<T>(0);
  const T delta = op.template scalar<T>(2);
  const long double span = static_cast<long double>(op.template scalar<T>(1)) - start;
  op.expect(delta != 0 && (span == 0 || (span > 0) == (delta > 0)), "steps of ", delta, " do not lead from ",
            start, " to ", op.template scalar<T>(1));
  using Quotient = std::conditional_t<std::is_integral_v<T>, long double, T>;
  const long double count = std::ceil(static_cast<Quotient>(span) / static_cast<Quotient>(delta));
  op.expect(count <= 0x1p40L, "the range is too long");
  op.expansion.budget().expect_declarable(op[0].dtype(), {static_cast<Index>(count)});
  auto numbers = op.template buffer<T>(static_cast<Index>(count));
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    if constexpr (std::is_integral_v<T>) {
      numbers[i] = i == 0 ? start : numbers[i - 1] + delta;  // a product might overflow
    } else {
      const volatile T offset = static_cast<T>(i) * delta;  // rounded before the sum, as in TensorFlow
      numbers[i] = start + offset;
    }
  }
  return op.constant(op[0].dtype(), {numbers.size()}, numbers);
}

/// Random numbers are weft's own, and differ between runs and between nodes.
Value uniform(const auto& op, Index stream) {
  op.expect_no_open_loop();  // so that each turn draws others
  const Hash given = mix(op.attr("seed").i.value_or(0), op.attr("seed2").i.value_or(0));
  const Index seed = static_cast<Index>(mix(mix(given, op.expansion.graph->size()), stream) >> 2);
  const auto like = spread(op, op.number(op.type("dtype"), 0), op.extents(0));
  return weft::apply<RandomUniform>(like, op.expansion.run_number() + seed);
}

WEFT_SHARED inline void add_source_ops(Converters& table) {
  add<"Const">(table, [](auto& op) {
    if (op.statement.constant) return op.expansion.constant(op.statement.constant);
    const auto& value = op.required("value").tensor;
    op.expect(static_cast<bool>(value), "its value must be a tensor");
    const auto read = value->dtype == DataType::DT_STRING ? string_bytes : read_constant;
    return op.expansion.constant(read(*value, op.expansion.budget()));
  });
  add<"Fill">(table, [](auto& op) { return spread(op, op.of_rank(1, 0), op.extents(0)); });
  add<"ZerosLike OnesLike">(table, [](auto& op) {
    return weft::apply<BroadcastLike>(op.number(op[0].dtype(), op.node.op == "OnesLike" ? 1 : 0), op[0]);
  });
  add<"Range">(table, [](auto& op) {
    const DType dtype = op[0].dtype();
    return dtype == DType::float32   ? counted<float>(op)
           : dtype == DType::float64 ? counted<double>(op)
                                     : counted<Index>(op);
  });
  add<"RandomUniform">(table, [](auto& op) { return uniform(op, 0); });
  add<"RandomStandardNormal">(table, [](auto& op) {
    return sqrt(-2 * log(1 - uniform(op, 0))) * cos(2 * std::numbers::pi * uniform(op, 1));
  });
  add<"OneHot">(table, [](auto& op) {
    const OneHotOptions options{.depth = op.bounded(op.scalar(1)),
                                .axis = resolve_axis("OneHot", op.integer("axis", -1), op.rank(0) + 1)};
    return where(one_hot<bool>(op[0], options), op.of_rank(2, 0), op.of_rank(3, 0));
  });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
#endif

// ---- weft/interchange/tensorflow/import/variable_values.hpp
#ifndef WEFT_INTERCHANGE_TENSORFLOW_IMPORT_VARIABLE_VALUES_HPP
#define WEFT_INTERCHANGE_TENSORFLOW_IMPORT_VARIABLE_VALUES_HPP

#include <algorithm>
#include <charconv>
#include <cstring>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

// ---- weft/interchange/tensorflow/import/restorations.hpp
#ifndef WEFT_INTERCHANGE_TENSORFLOW_IMPORT_RESTORATIONS_HPP
#define WEFT_INTERCHANGE_TENSORFLOW_IMPORT_RESTORATIONS_HPP

#include <cstddef>
#include <map>
#include <string_view>
#include <unordered_map>
#include <vector>

// A checkpoint's keys need not be the names of variables: a saver may restore `w` from
// `w/ExponentialMovingAverage`, and TensorFlow 2 from `variables/0/.ATTRIBUTES/VARIABLE_VALUE`. The file's
// own nodes tell, by assigning each result of a Restore op to a variable, directly or in a function.
namespace weft::detail::inline WEFT_ISA::tensorflow {

/// Where in a checkpoint a variable's value is.
struct Restoration {
  std::string_view key;
  std::string_view slice{};  // empty for the whole. `7 4 3,2:-` is two rows from row 3 of a 7x4 tensor
  bool is_reshaped = false;
};

/// By the name of a variable's node, or of a function's argument. A graph with several savers has several.
using Restorations = std::map<std::string_view, std::vector<Restoration>>;

/// What it finds points into the statements and the library.
class RestorationFinder {
 public:
  RestorationFinder(const Library& library, Budget& budget) : library_(library), budget_(budget) {}

  /// `ordered` has each statement after its inputs.
  Restorations find(const Body& ordered, int depth = 0) {
    const StatementIndex index = index_statements(ordered);
    std::unordered_map<std::string_view, Origin> passed_on;
    const auto origin_of = [&](std::string_view input) {
      const InputName name = split_input(input);
      const auto known = passed_on.find(name.node);
      return known != passed_on.end() ? known->second : Origin{name.node, name.output};
    };
    Restorations found;
    for (const auto& statement : ordered) {
      const NodeDef& node = statement->node;
      if (is_one_of(node.op, "Identity RefIdentity Reshape") && statement->data_count() > 0) {
        Origin origin = origin_of(node.input[0]);
        origin.is_reshaped |= node.op == "Reshape";
        passed_on[node.name] = origin;
      } else if (is_one_of(node.op, "Assign AssignVariableOp") && statement->data_count() == 2) {
        if (const auto restoration = read_by(ordered, index, origin_of(node.input[1])))
          found[origin_of(node.input[0]).node].push_back(*restoration);
      } else if (const Function* function = called_by(*statement, depth)) {
        for (const auto& [argument, restorations] : restored_arguments(*function, depth + 1)) {
          budget_.count_nodes(restorations.size());
          auto& all = found[origin_of(node.input[argument]).node];
          all.insert(all.end(), restorations.begin(), restorations.end());
        }
      }
    }
    return found;
  }

 private:
  /// The result that a tensor is, once Identity and Reshape nodes are looked through.
  struct Origin {
    std::string_view node;
    std::size_t output = 0;
    bool is_reshaped = false;
  };

  using ByArgument = std::map<std::size_t, std::vector<Restoration>>;

  static std::optional<Restoration> read_by(const Body& statements, const StatementIndex& index,
                                            const Origin& value) {
    const auto restore = index.find(value.node);
    if (restore == index.end()) return std::nullopt;
    const Statement& statement = *statements[restore->second];
    if (!is_one_of(statement.node.op, "Restore RestoreSlice RestoreV2")) return std::nullopt;
    const auto entry_of = [&](std::size_t input) -> std::string_view {
      if (input >= statement.data_count()) return {};
      const auto found = index.find(split_input(statement.node.input[input]).node);
      if (found == index.end()) return {};
      const auto& strings = attr_of(statements[found->second]->node, "value").tensor;
      if (!strings || strings->string_val.empty()) return {};
      return strings->string_val[(std::min)(value.output, strings->string_val.size() - 1)];
    };
    if (entry_of(1).empty()) return std::nullopt;
    return Restoration{entry_of(1), entry_of(2), value.is_reshaped};
  }

  const Function* called_by(const Statement& statement, int depth) const {
    const auto& named = attr_of(statement.node, "f").func;
    const auto found = library_.functions.find(named ? named->name : statement.node.op);
    const bool is_call = found != library_.functions.end() && depth < budget_.limits.max_nesting &&
                         found->second.arguments.size() == statement.data_count();
    return is_call ? &found->second : nullptr;
  }

  const ByArgument& restored_arguments(const Function& function, int depth) {
    const auto [known, is_new] = by_function_.try_emplace(&function);
    if (!is_new) return known->second;
    const Restorations by_name = find(function.body, depth);
    for (std::size_t position = 0; position < function.arguments.size(); ++position) {
      if (const auto found = by_name.find(function.arguments[position]); found != by_name.end())
        known->second[position] = found->second;
    }
    return known->second;
  }

  const Library& library_;
  Budget& budget_;
  std::map<const Function*, ByArgument> by_function_;
};

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
#endif

// Which of a GraphDef's nodes are one variable, and where among a checkpoint's tensors each finds its value.
namespace weft::detail::inline WEFT_ISA::tensorflow {

inline bool is_variable(const NodeDef& node) { return is_one_of(node.op, "Variable VariableV2 VarHandleOp"); }

/// By the name of a variable's node: the other nodes that are the same variable.
using Aliases = std::map<std::string, std::vector<std::string>>;

/// Nodes with one `shared_name` in one `container` are one variable. This keeps the first node of each, and
/// makes the others references to it.
inline Aliases join_shared_variables(std::vector<NodeDef>& nodes) {
  constexpr std::string_view anonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";  // TensorFlow's mark
  std::map<std::tuple<bool, std::string, std::string>, const NodeDef*> first_nodes;
  Aliases aliases;
  for (NodeDef& node : nodes) {
    if (!is_variable(node)) continue;
    std::string shared = attr_of(node, "shared_name").s.value_or("");
    if (shared.empty() || shared == anonymous) shared = node.name;
    const std::tuple identity{node.op == "VarHandleOp", attr_of(node, "container").s.value_or(""), shared};
    const NodeDef& first = *first_nodes.try_emplace(identity, &node).first->second;
    if (&first == &node) continue;
    if (attr_of(first, "dtype").type != attr_of(node, "dtype").type) {
      fail<ValueError>("the nodes ", excerpt(first.name), " and ", excerpt(node.name),
                       " share a variable, but differ in type");
    }
    aliases[first.name].push_back(node.name);
    node = {node.name, "RefIdentity", {first.name}, node.device, {{"T", attr_of(node, "dtype")}}};
  }
  return aliases;
}

/// A box within a tensor.
struct Region {
  Dims start;
  Shape shape;
};

/// Reads TensorFlow's spelling: the whole shape, and then `start,length` or `-` for each axis.
inline std::optional<Region> parse_region(std::string_view slice, const Shape& whole) {
  for (const Index extent : whole) {
    if (take_until(slice, " ") != std::to_string(extent)) return std::nullopt;
  }
  Region region;
  for (const Index extent : whole) {
    const std::string_view part = take_until(slice, ":");
    const std::optional<Dims> bounds = part == "-" ? Dims{0, extent} : parse_tuple(part);
    if (!bounds || bounds->size() != 2) return std::nullopt;
    const Index start = (*bounds)[0];
    const Index length = (*bounds)[1];
    if (start < 0 || length < 0 || length > extent - start) return std::nullopt;
    region.start.push_back(start);
    region.shape.push_back(length);
  }
  return slice.empty() ? std::optional(region) : std::nullopt;
}

inline Tensor copy_of(const Tensor& whole, const Region& region) {
  Tensor part(whole.dtype(), region.shape);
  const Dims strides = row_major_strides(whole.shape());
  Index first = 0;
  for (int axis = 0; axis < strides.size(); ++axis) first += region.start[axis] * strides[axis];
  const std::size_t width = size_of(whole.dtype());
  std::byte* next = part.bytes().data();
  for_each_offset(region.shape, strides, [&](Index offset) {
    std::memcpy(next, whole.bytes().data() + static_cast<std::size_t>(first + offset) * width, width);
    next += width;
  });
  return part;
}

/// Finds each variable's value among given tensors: under the key that the file's saver restores it from, or
/// else under its name, or else as one part of a partitioned variable.
class VariableValues {
 public:
  /// Only the saver of `restore_op` counts, if the graph has that node.
  VariableValues(const std::map<std::string, Tensor>& given, const Body& ordered, std::string_view restore_op,
                 const Library& library, Budget& budget)
      : given_(given) {
    if (given.empty()) return;
    const Body saver =
        in_order(ordered, [&](const Statement& statement) { return statement.node.name == restore_op; });
    restorations_ = RestorationFinder(library, budget).find(saver.empty() ? ordered : saver);
    std::map<std::string, Parts> partitioned;
    for (const auto& statement : ordered) {
      if (const auto part = is_variable(statement->node) ? as_part(statement->node.name) : std::nullopt)
        partitioned[part->first][part->second] = &statement->node;
    }
    for (const auto& [key, parts] : partitioned) place_parts(key, parts);
  }

  /// Undefined if none is given.
  Tensor value_of(const NodeDef& variable, const std::vector<std::string>& aliases) const {
    if (const Restoration* restoration = restoration_of(variable)) return restored(variable, *restoration);
    std::vector<std::string> names{variable.name, attr_of(variable, "shared_name").s.value_or("")};
    names.insert(names.end(), aliases.begin(), aliases.end());
    for (const std::string& name : names) {
      if (const Tensor* value = find(name)) return *value;
    }
    const auto part = parts_.find(variable.name);
    return part == parts_.end() ? Tensor() : copy_of(*part->second.first, part->second.second);
  }

 private:
  using Parts = std::map<Index, const NodeDef*>;

  const Tensor* find(std::string_view key) const {
    const auto found = given_.find(std::string(key));
    return key.empty() || found == given_.end() || !found->second.defined() ? nullptr : &found->second;
  }

  static std::optional<Shape> shape_of(const NodeDef& variable) {
    const auto& proto = attr_of(variable, "shape").shape;
    const auto shape = proto ? to_shape(*proto) : std::nullopt;
    return shape && is_known(*shape) ? shape : std::nullopt;
  }

  /// Of several savers, one that uses the variable's own name is the ordinary one.
  const Restoration* restoration_of(const NodeDef& variable) const {
    const auto all = restorations_.find(variable.name);
    if (all == restorations_.end()) return nullptr;
    const Restoration* chosen = nullptr;
    const Restoration* rival = nullptr;
    for (const Restoration& each : all->second) {
      if (find(each.key) == nullptr) continue;
      if (each.key == variable.name) return &each;
      if (chosen != nullptr && (each.key != chosen->key || each.slice != chosen->slice)) rival = chosen;
      chosen = &each;
    }
    if (rival != nullptr) {
      fail<ValueError>("the graph restores the variable ", excerpt(variable.name), " from both ",
                       excerpt(rival->key), " and ", excerpt(chosen->key),
                       ": import its meta graph, which names one saver");
    }
    return chosen;
  }

  Tensor restored(const NodeDef& variable, const Restoration& from) const {
    Tensor value;
    if (const Tensor& stored = *find(from.key); from.slice.empty()) {
      value = stored;
    } else if (const auto region = parse_region(from.slice, stored.shape())) {
      value = copy_of(stored, *region);
    } else {
      fail<ValueError>("the variable ", excerpt(variable.name), " is the slice ", excerpt(from.slice), " of ",
                       excerpt(from.key), ", which has shape ", stored.shape());
    }
    const auto shape = shape_of(variable);
    if (!from.is_reshaped || !shape || element_count(*shape) != value.size()) return value;
    Tensor reshaped(value.dtype(), *shape);
    std::ranges::copy(value.bytes(), reshaped.bytes().begin());
    return reshaped;
  }

  /// `w/part_2` is part 2 of `w`, and its slot `w/part_2/Adam` is part 2 of `w/Adam`.
  static std::optional<std::pair<std::string, Index>> as_part(const std::string& name) {
    constexpr std::string_view mark = "/part_";
    const std::size_t at = name.rfind(mark);
    if (at == std::string::npos) return std::nullopt;
    Index number = 0;
    const char* last = name.data() + name.size();
    const auto [end, error] = std::from_chars(name.data() + at + mark.size(), last, number);
    if (error != std::errc{} || (end != last && *end != '/')) return std::nullopt;
    return std::pair(name.substr(0, at) + std::string(end, last), number);
  }

  /// The parts follow each other along one axis. They get no value unless they make up the whole.
  void place_parts(const std::string& key, const Parts& parts) {
    const Tensor* whole = find(key);
    for (int axis = 0; whole != nullptr && axis < whole->shape().size(); ++axis) {
      decltype(parts_) placed;
      Dims start = Dims::filled(whole->shape().size(), 0);
      for (const auto& [number, node] : parts) {
        const auto shape = shape_of(*node);
        if (!shape || shape->size() != start.size()) return;
        Shape stretched = *shape;
        stretched[axis] = whole->shape()[axis];
        if (stretched != whole->shape() || (*shape)[axis] > stretched[axis] - start[axis]) break;
        placed[node->name] = {whole, {start, *shape}};
        start[axis] += (*shape)[axis];
      }
      if (placed.size() == parts.size() && start[axis] == whole->shape()[axis]) return parts_.merge(placed);
    }
  }

  const std::map<std::string, Tensor>& given_;
  Restorations restorations_;
  std::map<std::string_view, std::pair<const Tensor*, Region>> parts_;
};

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
#endif

namespace weft {
namespace detail::inline WEFT_ISA::tensorflow {

WEFT_SHARED inline const Converters& converters() {
  static const Converters& all =
      make_table<NodeDefUse>({add_math_ops, add_reductions, add_source_ops, add_shape_ops, add_slicing_ops,
                              add_image_ops, add_layer_ops, add_control_ops, add_list_ops, add_loops,
                              add_gradient_ops, add_indexing_ops, add_linalg_ops});
  return all;
}

/// Adds a node to a Graph for each tensor of a GraphDef.
WEFT_SHARED class Importer : ImporterBase {
 public:
  ImportedGraphDef imported;

  Importer(GraphBuilder& graph, GraphDef def, const GraphDefImportOptions& options)
      : ImporterBase(graph, options),
        producer_(def.versions.producer),
        trial_(budget_),
        context_(
            new Context{converters(), Library(std::move(def.library), *budget_), options.limits, prefix_}) {
    for (NodeDef& node : def.node) {
      if (node.name.empty() || node.name.find_first_of(":^") != std::string::npos)
        fail<ValueError>(excerpt(node.name), " is not a name for a node");
      if (options.clear_devices) node.device.clear();
    }
    aliases_ = join_shared_variables(def.node);
    const Body statements = in_order(make_statements(std::move(def.node), *budget_));
    values_.emplace(options.variables, statements, def.loading.restore_op, context_->library, *budget_);
    for (const auto& [name, value] : options.input_map) {
      mapped_[key_of(name)] = {value.node(), trial_.unknown({value.dtype(), graph[value.node()].shape})};
      note_use(name);
    }
    for (const std::string& name : options.return_elements) note_use(name);
    for (const auto& statement : statements)
      std::ranges::for_each(statement->node.input, [&](const std::string& input) { note_use(input); });
    for (const auto& statement : statements) add_statement(statement);
    for (const auto& [name, value] : options.input_map) check_replacement(name, value);
    for (const std::string& name : options.return_elements)
      imported.elements.emplace_back(graph, own(name, "return_elements").node);
  }

 private:
  /// A tensor: a node's name, and which of its results.
  using Key = std::pair<std::string, std::size_t>;

  /// What stands for a tensor in the Graph, and in the trial.
  struct Made {
    int node = -1;
    Value on_trial{};
    bool is_after_assignment = false;
  };

  static Key key_of(std::string_view input) {
    const InputName name = split_input(input);
    return {std::string(name.node), name.output};
  }

  void note_use(std::string_view input) {
    const auto [node, output] = key_of(input);
    if (output >= most_results) fail<ValueError>(excerpt(input), " names a result that no op has");
    used_results_[node] = (std::max)(used_results_[node], output + 1);
  }

  const Made& own(std::string_view input, std::string_view user) const {
    const auto found = made_.find(key_of(input));
    if (found == made_.end())
      fail<ValueError>(user, " names ", excerpt(input), ", which is not in the graph, or is inside a loop");
    return found->second;
  }

  void check_replacement(const std::string& name, Value value) const {
    if (name.starts_with("$unbound_inputs_")) return;  // what a graph that was cut from a larger one reads
    const NodeRecord& replaced = graph_[own(name, "input_map").node];
    const auto* op = static_cast<const ImportedOp*>(replaced.deferred.get());
    const bool is_sure = op == nullptr || context_->converters.contains(op->op());
    if (is_sure && replaced.dtype != value.dtype())
      fail<TypeError>("input_map gives ", value.dtype(), " for ", excerpt(name), ", which is ",
                      replaced.dtype);
  }

  void add_statement(const std::shared_ptr<Statement>& statement) {
    const NodeDef& node = statement->node;
    const auto dtype = computed_type(attr_of(node, "dtype").type.value_or(DataType::DT_INVALID));
    if (statement->constant && node.input.empty()) {
      const int added = graph_.input(claim(node.name), statement->constant->dtype(),
                                     statement->constant->shape(), statement->constant);
      graph_[added].frozen = true;
      Seal::put_on(*graph_[added].value);
      graph_[added].op = constant_info.name;
      made_[{node.name, 0}] = {added, trial_.constant(statement->constant)};
    } else if (dtype && is_one_of(node.op, "Placeholder PlaceholderV2")) {
      add_input(node, {*dtype, input_shape(node)}, nullptr);
      if (attr_of(node, "dtype").type == DataType::DT_STRING)
        graph_.nodes.back().attributes["holds"] = "string";
    } else if (dtype && is_variable(node)) {
      add_variable(node, {*dtype, input_shape(node)});
    } else {
      add_op(statement);
    }
  }

  /// Old graphs have no way to tell a scalar from an unknown shape.
  std::optional<Shape> input_shape(const NodeDef& node) const {
    const auto& shape = attr_of(node, "shape").shape;
    const bool is_old = node.op == "Variable" || (node.op == "Placeholder" && producer_ <= 21);
    const bool is_string = attr_of(node, "dtype").type == DataType::DT_STRING;
    return !shape || is_string || (is_old && shape->dim.empty()) ? std::nullopt : to_shape(*shape);
  }

  void add_input(const NodeDef& node, const TensorType& type, std::shared_ptr<Tensor> value) {
    made_[{node.name, 0}] = {graph_.input(claim(node.name), type.dtype, type.shape, std::move(value)),
                             trial_.unknown(type)};
  }

  void add_variable(const NodeDef& node, const TensorType& type) {
    const std::vector<std::string>& aliases = aliases_[node.name];
    const auto value = std::make_shared<Tensor>(values_->value_of(node, aliases));
    if (value->defined()) *value = widened(std::move(*value));
    if (value->defined() &&
        (value->dtype() != type.dtype || (type.shape && !may_equal(value->shape(), *type.shape)))) {
      fail<ValueError>("the variable ", excerpt(node.name), " is ", type.dtype,
                       type.shape ? text(' ', *type.shape) : "", ", but its value is ", value->dtype(), ' ',
                       value->shape());
    }
    add_input(node, type, value);
    imported.variables[node.name] = value;
    for (const std::string& alias : aliases) imported.variables[alias] = value;
  }

  static bool assigns_to_reference(const Statement& statement) {
    return is_one_of(statement.node.op, "Assign AssignAdd AssignSub") ||
           std::ranges::any_of(statement.loop,
                               [](const auto& inner) { return assigns_to_reference(*inner); });
  }

  void add_op(const std::shared_ptr<Statement>& statement) {
    const NodeDef& node = statement->node;
    std::vector<int> inputs;
    Values operands;
    const auto op = std::make_shared<ImportedOp>(context_, statement);
    for (const std::string& input : node.input) {
      const auto mapped = mapped_.find(key_of(input));
      const Made& source =
          mapped != mapped_.end() ? mapped->second : own(input, "the node " + excerpt(node.name));
      inputs.push_back(source.node);
      operands.push_back(source.on_trial);
      op->follows_assignment |= source.is_after_assignment;
    }
    if (declared_count(node, context_->library) > most_results)
      fail<ValueError>("the node ", excerpt(node.name), " has too many results");
    const auto convert = [&] { return Interpreter(*context_, trial_).run(*statement, operands); };
    Values results = results_vary(*statement) ? Values{} : trial_.attempt(operands, convert);
    const bool is_after_assignment = op->follows_assignment || assigns_to_reference(*statement);
    op->result_count =
        !statement->loop.empty() ? statement->exits.size()
        : !results.empty()
            ? results.size()
            : (std::max)({declared_count(node, context_->library), used_results_[node.name], std::size_t{1}});
    count_results(*op, inputs.size(), node.name.size() + node.device.size());
    for (std::size_t result = 0; result < op->result_count; ++result) {
      if (result == results.size())
        results.push_back(trial_.unknown(declared_result(*statement, operands, result, context_->library)));
      const NodeRecord& typed = (*trial_.graph)[results[result].node()];
      const Key key = statement->loop.empty() ? Key{node.name, result} : Key{statement->exits[result], 0};
      Node made{claim(result_name(key.first, key.second)), {}, typed.dtype, typed.shape, inputs};
      if (!node.device.empty()) made.attributes["device"] = node.device;
      made_[key] = {add_deferred(graph_, std::move(made), op, result), results[result], is_after_assignment};
    }
  }

  int producer_;
  Trial trial_;
  std::shared_ptr<const Context> context_;
  Aliases aliases_;
  std::optional<VariableValues> values_;
  std::map<Key, Made> made_;
  std::map<Key, Made> mapped_;
  std::unordered_map<std::string, std::size_t> used_results_;
};

/// The members of a group of ops that assign to a variable, themselves or through their inputs. The import's
/// nodes start at `first`.
inline std::vector<int> assigning_members(const GraphBuilder& graph, int first, int group, Budget& budget) {
  const List<bool> needed = needed_nodes(graph, std::array{group}, [&](int node) { return node < first; });
  List<bool> assigns(graph.size(), false);
  for (int node = first; node <= group; ++node) {
    const auto* op = static_cast<const ImportedOp*>(graph[node].deferred.get());
    if (!needed[node] || op == nullptr) continue;
    assigns[node] = std::ranges::any_of(graph.operands(node), [&](int input) { return assigns[input]; }) ||
                    op->assigns_numbers(budget);
  }
  const auto is_member = [&](int node) { return graph[node].op != "NoOp"; };
  const List<bool> in_group = needed_nodes(graph, std::array{group}, is_member);
  std::vector<int> members;
  for (int node = first; node <= group; ++node) {
    if (in_group[node] && is_member(node) && assigns[node]) members.push_back(node);
  }
  return members;
}

/// Runs the op that a SavedModel runs once it is restored. That is usually a group, most of which fills
/// lookup tables or names assets. weft has neither, and a fetch that needs them says so. The rest sets
/// variables.
WEFT_SHARED inline void run_initializer(GraphBuilder& builder, const Graph& graph, int first,
                                        const std::string& name, const Limits& limits) {
  const int initializer = builder.names.find(name);
  if (initializer < first) fail<ValueError>("the SavedModel's initializer ", excerpt(name), " is not in it");
  Budget budget(limits);
  std::vector<NodeRef> fetches;
  for (const int member : assigning_members(builder, first, initializer, budget))
    fetches.emplace_back(Value(builder, member));
  if (fetches.empty()) return;
  try {
    Session(graph, {}, Kernels::of()).run({}, fetches);
  } catch (const Error& error) {
    fail<ValueError>("the SavedModel's initializer ", excerpt(name), " fails: ", error.what());
  }
}

/// The tensor that an encoded VariableDef names.
inline std::string variable_name(std::string_view variable_def) {
  proto::Reader reader(variable_def);
  if (!enter_field(reader, 1)) fail<FileError>("a VariableDef has no variable_name");
  return std::string(reader.rest());
}

inline CollectionDef scoped_collection(const std::string& key, CollectionDef collection,
                                       const std::string& prefix) {
  if (collection.bytes_list && (key.ends_with("variables") || key == "global_step")) {
    collection.node_list = std::exchange(collection.bytes_list, std::nullopt);
    for (std::string& entry : collection.node_list->value) entry = variable_name(entry);
  }
  if (collection.node_list) {
    for (std::string& name : collection.node_list->value) name.insert(0, prefix);
  }
  return collection;
}

}  // namespace detail::inline WEFT_ISA::tensorflow

inline namespace WEFT_ISA {

WEFT_SHARED ImportedGraphDef import_graph_def(Graph& graph, GraphDef def,
                                              const GraphDefImportOptions& options) {
  detail::GraphBuilder& builder = builder_of(graph);
  ImportedGraphDef imported;
  detail::importing::add_all_or_none(builder, "import_graph_def", [&] {
    const int first = builder.size();
    const std::string initializer = def.loading.init_op;
    imported = detail::tensorflow::Importer(builder, std::move(def), options).imported;
    if (initializer.empty()) return;
    const std::string name = detail::importing::name_prefix(builder, options.scope) + initializer;
    detail::tensorflow::run_initializer(builder, graph, first, name, options.limits);
  });
  return imported;
}

WEFT_SHARED ImportedGraphDef import_meta_graph(Graph& graph, MetaGraphDef meta_graph,
                                               const GraphDefImportOptions& options) {
  const std::string prefix = detail::importing::name_prefix(builder_of(graph), options.scope);
  std::map<std::string, CollectionDef> collections;
  for (auto& [key, collection] : meta_graph.collection_def) {
    if (key != "unbound_inputs")
      collections[key] = detail::tensorflow::scoped_collection(key, std::move(collection), prefix);
  }
  meta_graph.graph_def.loading.restore_op = meta_graph.saver_def.restore_op_name;
  ImportedGraphDef imported = import_graph_def(graph, std::move(meta_graph.graph_def), options);
  imported.collections = std::move(collections);
  return imported;
}

}  // namespace WEFT_ISA
}  // namespace weft
#endif
#endif
#endif

// ---- weft/interchange/translate.hpp
#ifndef WEFT_INTERCHANGE_TRANSLATE_HPP
#define WEFT_INTERCHANGE_TRANSLATE_HPP

#include <map>
#include <string>
#include <vector>

namespace weft {
namespace detail {

/// Its own type lets the weft command say which options are missing.
class UnshapedInput : public ValueError {
 public:
  using ValueError::ValueError;
};

}  // namespace detail

struct TranslateOptions {
  /// By node name. Each of these nodes becomes an input. An input whose shape is known need not be named.
  std::map<std::string, Shape> shapes{};
  std::vector<Value> outputs{};  ///< With none, the graph's own.
  bool fold_constants = true;    ///< Parameters then count as constants, and batch norms fold into weights.
  Limits limits{};               ///< On the inputs' sizes. An import's own limits hold for its nodes.
};

inline namespace WEFT_ISA {

/// The graph in weft's own ops, as a Session would run it for these shapes: calls are inlined, loops unrolled
/// and branches chosen. Inputs and outputs keep their names. It is a ValueError if a shape or a branch
/// depends on an input's values, or if the outputs assign to a variable.
WEFT_SHARED Graph translate(const Graph& graph, const TranslateOptions& options = {});

}  // namespace WEFT_ISA
}  // namespace weft

#ifndef WEFT_COMPILED

// ---- weft/interchange/translate_impl.hpp
#ifndef WEFT_INTERCHANGE_TRANSLATE_IMPL_HPP
#define WEFT_INTERCHANGE_TRANSLATE_IMPL_HPP

#include <memory>
#include <mutex>
#include <set>

// The passes with which a Session prepares a run, stopped before the plan is made.
namespace weft {
namespace detail::inline WEFT_ISA {

/// The shape of each input that the outputs need, by its node.
WEFT_SHARED inline std::map<int, Shape> input_shapes(const Graph& graph, const TranslateOptions& options,
                                                     const std::vector<int>& wanted) {
  const GraphBuilder& source = builder_of(graph);
  std::map<int, Shape> shapes;
  for (const auto& [name, shape] : options.shapes) {
    const int node = graph[name].node();
    if (!is_known(shape) || (source[node].shape && !may_equal(shape, *source[node].shape)))
      fail<ShapeError>('"', name, "\" cannot be translated for the shape ", shape);
    shapes[node] = shape;
  }
  const List<bool> needed = needed_nodes(source, wanted, [&](int node) { return shapes.contains(node); });
  for (int node = 0; node < source.size(); ++node) {
    const NodeRecord& input = source[node];
    if (!needed[node] || input.info->kind != Kind::input || input.value || shapes.contains(node)) continue;
    if (!input.shape || !is_known(*input.shape))
      fail<UnshapedInput>("the input \"", input.name, "\" needs a shape, or a value if it is a weight");
    shapes[node] = *input.shape;
  }
  Budget budget(options.limits);
  for (const auto& [node, shape] : shapes) budget.take_declared(source.dtype(node), shape);
  return shapes;
}

/// Computes nodes of a graph that may hold composites.
WEFT_SHARED inline std::vector<Tensor> evaluate_opened(GraphBuilder& graph, std::span<const int> nodes) {
  const Rewriter opened = open_composites(graph, [](int /*node*/) { return false; });
  opened.graph->budget = graph.budget;
  std::vector<int> wanted;
  for (const int node : nodes) wanted.push_back(opened[node]);
  return evaluator({}, Kernels::of<>())(*opened.graph, wanted);
}

/// A working copy has many nodes of one name, and a Graph must not. Inputs and outputs get theirs unchanged.
WEFT_SHARED inline Graph with_unique_names(const GraphBuilder& copy, const FoldedNodes& folded,
                                           const std::vector<int>& results,
                                           const std::vector<std::string>& names) {
  Graph graph;
  GraphBuilder& to = builder_of(graph);
  const auto needed = needed_nodes(copy, results, [&](int node) { return folded.contains(node); });
  const std::set<std::string> reserved(names.begin(), names.end());
  Rewriter moved_to(copy, to.shared_from_this());
  for (int node = 0; node < copy.size(); ++node) {
    if (!needed[node]) continue;
    std::string name = copy[node].name;
    const bool is_fed = copy.op(node).kind == Kind::input && !copy[node].value;
    while (to.names.find(name) >= 0 || (!is_fed && reserved.contains(name)))
      name = to.names.next(copy[node].name + '_');
    if (folded.contains(node)) {
      moved_to.replace(node, to.frozen_input(name, *folded.at(node)));
      continue;
    }
    moved_to.replace(node, moved_to.copy(node));
    NodeRecord& moved = to[moved_to[node]];
    to.names.bind(moved.name = name, moved_to[node]);
    moved.origin = -1;
    if (moved.rules != nullptr) to.describe(moved);
    moved.attributes.erase("name");
  }
  for (std::size_t i = 0; i < names.size(); ++i)
    graph.add_output(graph.contains(names[i]) ? graph[names[i]]
                                              : identity(Value(to, moved_to[results[i]]), names[i]));
  return graph;
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

WEFT_SHARED Graph translate(const Graph& graph, const TranslateOptions& options) {
  const detail::GraphBuilder& source = builder_of(graph);
  const std::lock_guard lock(source.mutex);
  const std::vector<int> wanted = detail::output_nodes(graph, options.outputs);
  std::vector<std::string> names;
  for (const int node : wanted) names.push_back(source[node].name);
  std::vector<int> fed;
  std::vector<int> copies_of_fed;
  std::vector<detail::Strided> feeds;
  for (const auto& [node, shape] : detail::input_shapes(graph, options, wanted)) {
    copies_of_fed.push_back(static_cast<int>(fed.size()));
    fed.push_back(node);
    feeds.emplace_back().shape = shape;
  }
  const detail::Evaluate evaluate = [](detail::GraphBuilder& part, std::span<const int> nodes) {
    return detail::evaluate_opened(part, nodes);
  };
  // A softmax stays whole, for exporters to see. A batch norm must be opened to fold.
  detail::Specializer special(source, fed, feeds, wanted, std::make_shared<Tensor>(Index{0}), evaluate,
                              /*only_shapes=*/true,
                              [](std::string_view composite) { return composite == "softmax"; });
  for (const auto& entry : special.assigned)
    detail::fail<ValueError>("the outputs assign to the variable \"", (*special.graph)[entry.first].name,
                             '"');
  if (!options.fold_constants) return detail::with_unique_names(*special.graph, {}, special.results, names);
  for (detail::NodeRecord& node : special.graph->nodes) {
    if (node.frozen || !node.value || !node.value->defined()) continue;
    node.value = std::make_shared<Tensor>(*node.value);  // since the source's may be trained further
    node.frozen = true;
  }
  const auto copy = detail::fold_scales(*special.graph, special.results, evaluate);
  copy->budget = special.graph->budget;
  detail::FoldedNodes known;
  const detail::FoldedNodes folded =
      detail::fold_constants(*copy, copies_of_fed, special.results, known, evaluate);
  return detail::with_unique_names(*copy, folded, special.results, names);
}

}  // namespace WEFT_ISA
}  // namespace weft
#endif
#endif
#endif

#pragma pop_macro("max")
#pragma pop_macro("min")
#endif
