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

#include <map>
#include <string>
#include <vector>

namespace weft {

/// What `write_symbol` and `write_params` store, and `mx.model.load_checkpoint` and `SymbolBlock.imports`
/// load.
struct ExportedSymbol {
  Symbol symbol{};
  std::map<std::string, Tensor> params{};  ///< By `arg:name` or `aux:name`.
};

inline namespace WEFT_ISA {

/// A symbol that MXNet runs, of what `outputs` need, or else the graph's own outputs, with the values of its
/// parameters and constants. A bool becomes a float32, and a scalar gets the shape (1,). An op with no
/// counterpart is a ValueError.
WEFT_SHARED ExportedSymbol export_symbol(const Graph& graph, const std::vector<Value>& outputs = {});

/// The same for an expression or a model.
template <class Reflectable>
  requires requires(const Reflectable& source) { reflect(source); }
ExportedSymbol export_symbol(const Reflectable& source) {
  return export_symbol(reflect(source));
}

}  // namespace WEFT_ISA
}  // namespace weft

#ifndef WEFT_COMPILED

// ---- weft/interchange/mxnet/export/export_impl.hpp
#ifndef WEFT_INTERCHANGE_MXNET_EXPORT_EXPORT_IMPL_HPP
#define WEFT_INTERCHANGE_MXNET_EXPORT_EXPORT_IMPL_HPP

#include <algorithm>
#include <utility>

// ---- weft/interchange/mxnet/export/arrays.hpp
#ifndef WEFT_INTERCHANGE_MXNET_EXPORT_ARRAYS_HPP
#define WEFT_INTERCHANGE_MXNET_EXPORT_ARRAYS_HPP

#include <algorithm>
#include <cstdlib>
#include <string>

// ---- weft/interchange/mxnet/export/writer.hpp
#ifndef WEFT_INTERCHANGE_MXNET_EXPORT_WRITER_HPP
#define WEFT_INTERCHANGE_MXNET_EXPORT_WRITER_HPP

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

namespace weft::detail::inline WEFT_ISA::to_mxnet {

/// An array of the symbol that is being written.
struct Written {
  Symbol::Edge edge;
  DType dtype = DType::float32;
};

/// MXNet's ops work on numbers, so a bool is a float32 that is 0 or 1.
constexpr DType held_type(DType dtype) { return dtype == DType::boolean ? DType::float32 : dtype; }

/// Writes the MXNet nodes that stand for one of weft's. Without NumPy's shapes, a scalar has shape (1,).
struct Writer : exporting::NodeExport<Written> {
  using Attrs = std::map<std::string, std::string>;

  std::vector<Symbol::Node>& nodes;

  bool is_scalar(std::size_t input = 0) const { return operand(input).shape == Shape{}; }

  Written add(Symbol::Node added, DType dtype) const {
    nodes.push_back(std::move(added));
    return {{nodes.size() - 1}, dtype};
  }

  /// The result has the first input's type, unless another is given.
  Written op(std::string_view kind, const std::vector<Written>& operands, Attrs attrs = {},
             std::optional<DType> result = {}) const {
    Symbol::Node added{std::string(kind), claim((node.name + '_').append(kind), ""), std::move(attrs)};
    for (const Written& each : operands) added.inputs.push_back(each.edge);
    return add(std::move(added), result ? *result : operands[0].dtype);
  }

  Written with_scalar(std::string_view kind, Written x, double scalar) const {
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

using Exporters = exporting::Table<Writer>;

}  // namespace weft::detail::inline WEFT_ISA::to_mxnet
#endif

// Ops that rearrange and pick elements.
namespace weft::detail::inline WEFT_ISA::to_mxnet {

/// A first extent that stays is written as 0, so that the symbol takes other batch sizes too.
WEFT_SHARED inline Written write_reshape(const Writer& w, Shape to) {
  const auto& from = w.operand(0).shape;
  if (std::ranges::count(to, 0) > 0) w.refuse("has no elements, which MXNet cannot express");
  if (from && !from->empty() && !to.empty() && to[0] > 0 && to[0] == (*from)[0]) to[0] = 0;
  std::ranges::replace(to, same_extent, 0);
  return w.reshape(w.in[0], to);
}

WEFT_SHARED inline Written write_top(const Writer& w, const char* wanted, DType dtype) {
  const auto top = w.attributes<Selection>();
  if (top.number == 0) w.refuse("has no elements, which MXNet cannot express");
  return w.op(
      "topk", {w.in[0]},
      {{"axis", spell(top.axis[0])}, {"k", spell(top.number)}, {"ret_typ", wanted}, {"dtype", "int32"}},
      dtype);
}

WEFT_SHARED inline void add_array_exporters(Exporters& table) {
  table.add("Reshape",
            [](const Writer& w) { return write_reshape(w, w.attributes<Reshape::Attributes>().shape); });
  table.add("JoinGroups PartGroups",
            [](const Writer& w) { return write_reshape(w, w.shape_to_reshape_to()); });
  table.add("ReshapeLike",
            [](const Writer& w) { return w.op("reshape_like", {w.in[0], w.cast(w.in[1], w.in[0].dtype)}); });
  table.add("Flatten", [](const Writer& w) { return w.op("Flatten", {w.in[0]}); });
  // The rank is needed only if some axes count from the start and others from the end.
  table.add("ExpandDims", [](const Writer& w) {
    Dims added = w.attributes<Axes>().axis;
    if (w.is_scalar()) return w.reshape(w.in[0], Dims::filled(added.size(), 1));
    if (!is_known(added) && std::ranges::any_of(added, [](Index axis) { return axis >= 0; })) {
      for (Index& axis : added) axis = resolve_axis(w.node.op, axis, w.shape().size() + added.size());
    }
    std::ranges::sort(added, {}, [](Index axis) { return std::abs(axis); });
    Written x = w.in[0];
    for (const Index axis : added) x = w.expand(x, axis);
    return x;
  });
  table.add("Squeeze", [](const Writer& w) {
    const auto along = w.attributes<Axes>();
    return along.all ? w.reshape(w.in[0], {}) : w.squeeze(w.in[0], along.axis);
  });
  table.add("Transpose", [](const Writer& w) {
    Dims order = w.attributes<Permutation>().axes;
    for (Index& axis : order) axis = resolve_axis(w.node.op, axis, order.size());
    return w.transpose(w.in[0], order);
  });
  table.add("AlongChannels", [](const Writer& w) {
    return exporting::write_along(w, w.attributes<ConvolutionOptions>().layout == Layout::nchw ? 1 : -1);
  });
  table.add("Stretch", [](const Writer& w) {
    const Shape to = w.node.shape->empty() ? Shape{1} : *w.node.shape;
    return w.op("tile", {w.in[0]}, {{"reps", text(to)}});
  });
  table.add("Tile", [](const Writer& w) {
    return w.op("tile", {w.in[0]}, {{"reps", text(w.attributes<Repeats>().reps)}});
  });

  table.add("Slice", [](const Writer& w) {
    const auto by = w.attributes<Slicing>();
    if (by.step.empty()) return w.in[0];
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
    return w.squeeze(w.op("slice", {w.in[0]},
                          {{"begin", '(' + begin + ')'}, {"end", '(' + end + ')'}, {"step", text(steps)}}),
                     dropped);
  });
  table.add("Split", [](const Writer& w) {
    const auto by = w.attributes<Splitting>();
    int part = 0;
    while (part < by.parts && w.node.attributes.at("part") != text(part)) ++part;
    if (by.sizes.empty()) {
      Written parts =
          w.op("SliceChannel", {w.in[0]}, {{"axis", spell(by.axis[0])}, {"num_outputs", spell(by.parts)}});
      parts.edge.output = part;
      return parts;
    }
    if (by.sizes[part] == 0) w.refuse("has no elements, which MXNet cannot express");
    Index first = 0;
    for (int earlier = 0; earlier < part; ++earlier) first += by.sizes[earlier];
    return w.part(w.in[0], by.axis[0], first, first + by.sizes[part]);
  });
  table.add("Gather", [](const Writer& w) {
    const Index axis = w.axis();
    const Written taken = w.op("take", w.in, {{"axis", spell(axis)}});
    return w.is_scalar(1) ? w.squeeze(taken, {axis}) : taken;
  });
  table.add("PickLabel", [](const Writer& w) { return w.op("pick", w.in, {{"axis", "-1"}}); });
  table.add("TopIndices", [](const Writer& w) { return write_top(w, "indices", DType::int32); });
  table.add("TakeAlong", [](const Writer& w) {
    const NodeRecord& indices = w.operand(1);
    if (indices.op != "TopIndices" || indices.inputs[0] != w.node.inputs[0])
      w.refuse("has no counterpart in MXNet");
    return write_top(w, "value", w.in[0].dtype);
  });
  table.add("OneHot", [](const Writer& w) {
    const auto options = w.attributes<OneHotOptions>();
    const DType dtype = held_type(w.node.dtype);
    const Written marks = w.op("one_hot", {w.in[0]},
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
  });
}

}  // namespace weft::detail::inline WEFT_ISA::to_mxnet
#endif

// ---- weft/interchange/mxnet/export/functions.hpp
#ifndef WEFT_INTERCHANGE_MXNET_EXPORT_FUNCTIONS_HPP
#define WEFT_INTERCHANGE_MXNET_EXPORT_FUNCTIONS_HPP

#include <numbers>

// The elementwise functions that MXNet has only in parts, or under other terms.
namespace weft::detail::inline WEFT_ISA::to_mxnet {

/// Only the reciprocal tells -0 from 0.
WEFT_SHARED inline Written write_sign_bit(const Writer& w, Written x) {
  const auto is_negative = [&](Written y) { return w.with_scalar("_lesser_scalar", y, 0); };
  if (!is_floating(x.dtype)) return is_negative(x);
  return w.op("broadcast_logical_or", {is_negative(x), is_negative(w.op("reciprocal", {x}))});
}

WEFT_SHARED inline void add_function_exporters(Exporters& table) {
  table.add("Exp2", [](const Writer& w) { return w.with_scalar("_rpower_scalar", w.in[0], 2); });
  table.add("Silu", [](const Writer& w) { return w.op("elemwise_mul", {w.in[0], w.op("sigmoid", w.in)}); });
  table.add("Xlogy", [](const Writer& w) {
    const Written is_number = w.op("_equal", {w.in[1], w.in[1]});
    const Written vanishes =
        w.op("broadcast_logical_and", {w.with_scalar("_equal_scalar", w.in[0], 0), is_number});
    return w.where(vanishes, w.op("zeros_like", {w.in[0]}),
                   w.op("broadcast_mul", {w.in[0], w.op("log", {w.in[1]})}));
  });
  // MXNet has no erfc, so these two work in double, which leaves float's digits down to about 1e-9.
  table.add("Ndtr", [](const Writer& w) {
    const Written erf = w.op("erf", {w.times(w.cast(w.in[0], DType::float64), std::numbers::sqrt2 / 2)});
    return w.times(w.with_scalar("_plus_scalar", erf, 1), 0.5);
  });
  table.add("Ndtri", [](const Writer& w) {
    const Written centred = w.with_scalar("_minus_scalar", w.times(w.cast(w.in[0], DType::float64), 2), 1);
    return w.times(w.op("erfinv", {centred}), std::numbers::sqrt2);
  });

  // x - x is 0 for a finite x, and NaN for any other.
  table.add("IsFinite IsInf", [](const Writer& w) {
    const Written x = w.in[0];
    const Written is_finite = w.with_scalar("_equal_scalar", w.op("elemwise_sub", {x, x}), 0);
    return w.node.op == "IsFinite" ? is_finite : w.op("elemwise_sub", {w.op("_equal", {x, x}), is_finite});
  });
  table.add("SignBit", [](const Writer& w) { return write_sign_bit(w, w.in[0]); });
  table.add("CopySign", [](const Writer& w) {
    const Written sign = w.with_scalar("_rminus_scalar", w.times(write_sign_bit(w, w.in[1]), 2), 1);
    return w.op("broadcast_mul", {w.op("abs", {w.in[0]}), sign});
  });

  table.add(
      "elu leaky_relu",
      [](const Writer& w) {
        return w.op("LeakyReLU", {w.in[0]},
                    {{"act_type", w.node.op == "elu" ? "elu" : "leaky"},
                     {"slope", spell(*exporting::number_in(w.operand(1)))}});
      },
      exporting::has_literal_slope);
}

}  // namespace weft::detail::inline WEFT_ISA::to_mxnet
#endif

// ---- weft/interchange/mxnet/export/indexing.hpp
#ifndef WEFT_INTERCHANGE_MXNET_EXPORT_INDEXING_HPP
#define WEFT_INTERCHANGE_MXNET_EXPORT_INDEXING_HPP

#include <string>

// MXNet's spelling of sources, and of the ops that rearrange and sort.
namespace weft::detail::inline WEFT_ISA::to_mxnet {

inline Index known_extent(const Writer& w, Index axis) {
  const Index extent = w.shape()[resolve_axis(w.node.op, axis, w.shape().size())];
  if (extent <= 0) w.refuse("needs the extent of axis ", axis, " to be known, and not 0");
  return extent;
}

inline Written count_between(const Writer& w, Index start, Index stop) {
  return w.op("_arange", {}, {{"start", spell(start)}, {"stop", spell(stop)}, {"dtype", "float64"}},
              DType::float64);
}

/// One axis of a padded array.
inline Written extended(const Writer& w, Written x, int axis, Index before, Index after, PadMode mode) {
  const Index extent = known_extent(w, axis);
  Written place = count_between(w, -before, extent + after);
  if (mode == PadMode::reflect || mode == PadMode::symmetric) {
    const auto round_trip = static_cast<double>(2 * extent - (mode == PadMode::reflect ? 2 : 1));
    const Written phase = w.with_scalar(
        "_mod_scalar", place, mode == PadMode::reflect && round_trip > 0 ? round_trip : round_trip + 1);
    place = w.op("_minimum", {phase, w.with_scalar("_rminus_scalar", phase, round_trip)});
  }
  return w.op("take", {x, place}, {{"axis", spell(axis)}, {"mode", mode == PadMode::edge ? "clip" : "wrap"}});
}

WEFT_SHARED inline Written write_zeros(const Writer& w) {
  if (!w.node.shape || element_count(*w.node.shape) <= 0) w.refuse("needs a known shape that has elements");
  return w.op("_zeros", {}, {{"shape", text(w.node.shape->empty() ? Shape{1} : *w.node.shape)}},
              DType::float32);
}

WEFT_SHARED inline void add_indexing_exporters(Exporters& table) {
  table.add("Outline SegmentsOutline", write_zeros);
  table.add("Stretch", [](const Writer& w) { return w.spread(w.in[0], {write_zeros(w)}); });
  table.add("BroadcastTo Holding", [](const Writer& w) { return w.spread(w.in[0], {w.in[1]}); });
  table.add("BroadcastAcross",
            [](const Writer& w) { return w.spread(w.in[0], {w.part(w.in[1], w.axis(), 0, 1)}); });
  table.add("Positions", [](const Writer& w) {
    return w.reshape(count_between(w, 0, element_count(w.known_shape())), w.shape());
  });
  table.add("PositionsAlong", [](const Writer& w) {
    return w.reshape(count_between(w, 0, known_extent(w, w.axis())), *w.node.shape);
  });
  table.add("Flip", [](const Writer& w) {
    const AxisSet flipped = w.attributes<Axes>().resolve(w.node.op, w.shape().size());
    Written x = w.in[0];
    for (int axis = 0; axis < w.shape().size(); ++axis)
      x = flipped.has(axis) ? w.op("reverse", {x}, {{"axis", spell(axis)}}) : x;
    return x;
  });
  table.add("MoveAxis", [](const Writer& w) {
    return w.transpose(w.in[0], w.attributes<AxisMove>().order(w.shape().size()).axes);
  });
  table.add("Roll", [](const Writer& w) {
    Written x = w.in[0];
    for (const Index axis : w.attributes<Axes>().axis) {
      const Written places = w.op(
          "broadcast_sub", {count_between(w, 0, known_extent(w, axis)), w.cast(w.in[1], DType::float64)});
      x = w.op("take", {x, places}, {{"axis", spell(axis)}, {"mode", "wrap"}});
    }
    return x;
  });
  table.add("TrimFirst", [](const Writer& w) { return w.part(w.in[0], w.axis(), 1, 0); });
  table.add("TrimLast", [](const Writer& w) { return w.part(w.in[0], w.axis(), 0, -1); });
  table.add("Repeat", [](const Writer& w) {
    return w.op("repeat", {w.in[0]},
                {{"axis", spell(w.axis())}, {"repeats", spell(w.attributes<Repetition>().number)}});
  });
  table.add("Extend", [](const Writer& w) {
    const auto by = w.attributes<Extension>();
    Written x = w.in[0];
    by.for_each_padded_axis(
        [&](int axis, Index before, Index after) { x = extended(w, x, axis, before, after, by.mode); });
    return x;
  });
  table.add("Diagonal Diag", [](const Writer& w) {
    return w.op("diag", {w.in[0]},
                {{"k", spell(w.attributes<WhichDiagonal>().offset)}, {"axis1", "-2"}, {"axis2", "-1"}});
  });
  table.add("Sort ArgSort", [](const Writer& w) {
    const bool gives_values = w.node.op == "Sort";
    return w.op("topk", {w.in[0]},
                {{"axis", spell(w.axis())},
                 {"k", "0"},
                 {"is_ascend", spell(!w.attributes<Ordering>().descending)},
                 {"ret_typ", gives_values ? "value" : "indices"},
                 {"dtype", "int32"}},
                gives_values ? w.in[0].dtype : DType::int32);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::to_mxnet
#endif

// ---- weft/interchange/mxnet/export/layers.hpp
#ifndef WEFT_INTERCHANGE_MXNET_EXPORT_LAYERS_HPP
#define WEFT_INTERCHANGE_MXNET_EXPORT_LAYERS_HPP

#include <utility>
#include <vector>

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
#endif

// ---- weft/interchange/mxnet/export/linalg.hpp
#ifndef WEFT_INTERCHANGE_MXNET_EXPORT_LINALG_HPP
#define WEFT_INTERCHANGE_MXNET_EXPORT_LINALG_HPP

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

// MXNet's spelling of weft's linear algebra. It has no general solver and no SVD. Factors are packed as in
// ops/linalg/packed_factors.hpp.
namespace weft::detail::inline WEFT_ISA::to_mxnet {

/// For an array of the first operand's rank.
WEFT_SHARED inline Written with_matrices_transposed(const Writer& w, Written x) {
  const int last = w.shape(0).size() - 1;
  return w.op("SwapAxis", {x}, {{"dim1", spell(last - 1)}, {"dim2", spell(last)}});
}

inline Written second_result(Written first) { return {{first.edge.node, 1}, first.dtype}; }

WEFT_SHARED inline void add_linalg_exporters(Exporters& table) {
  table.add("SolveLower SolveUpper", [](const Writer& w) {
    const bool has_vectors = are_vectors(w.shape(0).size(), w.shape(1).size());
    const Written b = has_vectors ? w.expand(w.in[1], -1) : w.in[1];
    const auto corner = [&](Written x) { return w.part(w.part(x, -1, 0, 1), -2, 0, 1); };
    const Written x = w.op("_linalg_trsm", {w.spread(w.in[0], {corner(b)}), w.spread(b, {corner(w.in[0])})},
                           {{"lower", spell(w.node.op == "SolveLower")}});
    return has_vectors ? w.squeeze(x, {-1}) : x;
  });
  table.add("Cholesky", [](const Writer& w) { return w.op("_linalg_potrf", w.in); });
  table.add("Inverse", [](const Writer& w) { return w.op("_linalg_inverse", w.in); });
  table.add("Determinant", [](const Writer& w) { return w.op("_linalg_det", w.in); });
  table.add("LogDeterminant", [](const Writer& w) {
    const Written sign = w.op("_linalg_slogdet", w.in);
    const int last = w.shape(0).size() - 2;
    if (last == 0) return w.concat({sign, second_result(sign)}, 0);
    return w.concat({w.expand(sign, last), w.expand(second_result(sign), last)}, last);
  });
  table.add("Qr", [](const Writer& w) {
    const MatrixShape a(w.node.op, w.shape(0));
    if (a.rows != dynamic && a.rows < a.columns) w.refuse("has no counterpart for wide matrices");
    const Written q = w.op("_linalg_gelqf", {with_matrices_transposed(w, w.in[0])});
    return w.concat({with_matrices_transposed(w, q), second_result(q)}, a.batch.size());
  });
  table.add("Eigenvalues", [](const Writer& w) { return second_result(w.op("_linalg_syevd", w.in)); });
  table.add("Eigh", [](const Writer& w) {
    const Written vectors = w.op("_linalg_syevd", w.in);
    const int rows = w.shape(0).size() - 2;
    return w.concat({with_matrices_transposed(w, vectors), w.expand(second_result(vectors), rows)}, rows);
  });
  table.add("FactorRows", [](const Writer& w) {
    const auto [first, last] = exporting::rows_of_factor(w);
    return w.part(w.in[0], -2, first, last);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::to_mxnet
#endif

// ---- weft/interchange/mxnet/export/math.hpp
#ifndef WEFT_INTERCHANGE_MXNET_EXPORT_MATH_HPP
#define WEFT_INTERCHANGE_MXNET_EXPORT_MATH_HPP

#include <algorithm>
#include <numbers>
#include <string>

// MXNet's spelling of weft's elementwise ops and reductions.
namespace weft::detail::inline WEFT_ISA::to_mxnet {

WEFT_SHARED inline Written write_counterpart(const Writer& w) {
  const Counterpart& counterpart = *std::ranges::find(mxnet_counterparts, w.node.op, &Counterpart::op);
  if (!counterpart.number_on_right.empty()) {
    if (const auto number = exporting::number_in(w.operand(1)))
      return w.with_scalar(counterpart.number_on_right, w.in[0], *number);
    if (const auto number = exporting::number_in(w.operand(0)))
      return w.with_scalar(counterpart.number_on_left, w.in[1], *number);
  }
  if (counterpart.act_type.empty()) return w.op(counterpart.mxnet_op, w.in);
  if (!is_floating(w.node.dtype)) return w.op("relu", {w.in[0]});
  return w.op("Activation", {w.in[0]}, {{"act_type", std::string(counterpart.act_type)}});
}

WEFT_SHARED inline Written write_reduction(const Writer& w, std::string_view kind, Written x) {
  const auto along = w.attributes<Axes>();
  if (!along.all && along.axis.empty()) return x;
  return w.op(kind, {x}, {{"axis", text(along.axis)}, {"keepdims", spell(w.node.info->keeps_axes)}});
}

WEFT_SHARED inline void add_math_exporters(Exporters& table) {
  // Later rows replace those of the ops that need more than a new name.
  for (const Counterpart& each : mxnet_counterparts) table.add(each.op, write_counterpart);
  table.add(mxnet_namesakes, [](const Writer& w) { return w.op(lower_case(w.node.op), w.in); });
  table.add("Identity PreventGradient PlaceholderWithDefault", [](const Writer& w) { return w.in[0]; });
  table.add("Cast", [](const Writer& w) {
    return w.node.dtype == DType::boolean ? w.with_scalar("_not_equal_scalar", w.in[0], 0) : w.in[0];
  });
  // MXNet's remainder by zero is 0, which the division makes a NaN.
  table.add("FloorMod", [](const Writer& w) {
    return w.op("broadcast_div",
                {w.op("broadcast_mod", w.in), w.with_scalar("_not_equal_scalar", w.in[1], 0)});
  });
  table.add("IsNan", [](const Writer& w) { return w.op("_not_equal", {w.in[0], w.in[0]}); });
  table.add("Where", [](const Writer& w) { return w.where(w.in[0], w.in[1], w.in[2]); });
  table.add("BroadcastLike", [](const Writer& w) { return w.spread(w.in[0], {w.in[1]}); });
  table.add("DivNoNan", [](const Writer& w) {
    const Written divisor = w.op("elemwise_add", {w.in[1], w.with_scalar("_equal_scalar", w.in[1], 0)});
    return w.where(w.in[1], w.op("broadcast_div", {w.in[0], divisor}), w.op("zeros_like", {w.in[1]}));
  });
  table.add("Clip", [](const Writer& w) {
    const auto low = exporting::number_in(w.operand(1));
    const auto high = exporting::number_in(w.operand(2));
    if (low && high && *low <= *high && w.node.dtype == DType::float32)
      return w.op("clip", {w.in[0]}, {{"a_min", spell(*low)}, {"a_max", spell(*high)}});
    return w.op("broadcast_minimum", {w.op("broadcast_maximum", {w.in[0], w.in[1]}), w.in[2]});
  });
  // MXNet's `rint` rounds halves down.
  table.add("Round", [](const Writer& w) {
    if (!is_floating(w.node.dtype)) return w.in[0];
    const Written down = w.op("rint", {w.in[0]});
    const Written is_half = w.with_scalar("_equal_scalar", w.op("elemwise_sub", {w.in[0], down}), 0.5);
    return w.op("where",
                {is_half, w.op("elemwise_add", {down, w.with_scalar("_mod_scalar", down, 2)}), down});
  });
  // MXNet has no erfc.
  table.add("Erfc",
            [](const Writer& w) { return w.with_scalar("_rminus_scalar", w.op("erf", {w.in[0]}), 1); });
  table.add("Gelu", [](const Writer& w) {
    const Written erf = w.op("erf", {w.times(w.in[0], std::numbers::sqrt2 / 2)});
    return w.op("elemwise_mul", {w.times(w.in[0], 0.5), w.with_scalar("_plus_scalar", erf, 1)});
  });
  table.add("TanhSlope", [](const Writer& w) {
    const Written rising = w.times(w.op("sigmoid", {w.times(w.in[0], 2)}), 4);
    return w.op("elemwise_mul", {rising, w.op("sigmoid", {w.times(w.in[0], -2)})});
  });
  table.add("BinaryCrossEntropyWithLogits", [](const Writer& w) {
    const auto softplus = [&](Written x) { return w.op("Activation", {x}, {{"act_type", "softrelu"}}); };
    return w.op("broadcast_add",
                {w.op("broadcast_mul", {w.with_scalar("_rminus_scalar", w.in[1], 1), softplus(w.in[0])}),
                 w.op("broadcast_mul", {w.in[1], softplus(w.op("negative", {w.in[0]}))})});
  });
  table.add("BinaryCrossEntropy", [](const Writer& w) {
    const Written log_yes = w.with_scalar("_maximum_scalar", w.op("log", {w.in[0]}), -100);
    const Written log_no =
        w.with_scalar("_maximum_scalar", w.op("log1p", {w.op("negative", {w.in[0]})}), -100);
    return w.op("broadcast_sub", {w.op("broadcast_mul", {w.with_scalar("_minus_scalar", w.in[1], 1), log_no}),
                                  w.op("broadcast_mul", {w.in[1], log_yes})});
  });

  table.add("Sum Mean Prod Max Min",
            [](const Writer& w) { return write_reduction(w, lower_case(w.node.op), w.in[0]); });
  table.add("ProdGradient", [](const Writer& w) {
    const auto along = w.attributes<Axes>();
    if (!along.all && along.axis.empty()) return w.op("ones_like", {w.in[0]});
    const auto over_axes = [&](const char* kind, Written x) {
      return w.op(kind, {x}, {{"axis", text(along.axis)}, {"keepdims", "True"}});
    };
    const Written is_zero = w.with_scalar("_equal_scalar", w.in[0], 0);
    const Written nonzero = w.op("elemwise_add", {w.in[0], is_zero});
    return w.op("elemwise_mul", {w.op("broadcast_equal", {over_axes("sum", is_zero), is_zero}),
                                 w.op("broadcast_div", {over_axes("prod", nonzero), nonzero})});
  });
  table.add("All", [](const Writer& w) { return write_reduction(w, "min", w.in[0]); });
  table.add("Any", [](const Writer& w) { return write_reduction(w, "max", w.in[0]); });
  // MXNet's argmax and argmin give indices in the data's type, and search along one axis.
  table.add("ArgMax ArgMin", [](const Writer& w) {
    const auto along = w.attributes<Axes>();
    if (!along.all && along.axis.size() != 1)
      w.refuse("has no counterpart in MXNet over the axes ", along.axis);
    const std::string kind = lower_case(w.node.op);
    const Written x = is_floating(w.in[0].dtype) ? w.in[0] : w.cast(w.in[0], DType::float64);
    if (!along.all)
      return w.op(kind, {x}, {{"axis", spell(along.axis[0])}, {"keepdims", spell(w.node.info->keeps_axes)}});
    const Written found = w.op(kind, {w.reshape(x, {-1})}, {{"axis", "0"}});
    return w.node.info->keeps_axes ? w.reshape(found, Dims::filled(w.shape().size(), 1)) : found;
  });
  table.add("Count", [](const Writer& w) {
    const auto along = w.attributes<Axes>();
    const Written ones = w.op("ones_like", {w.cast(w.in[0], DType::float64)});
    return w.op(
        "max", {!along.all && along.axis.empty() ? ones : w.op("sum", {ones}, {{"axis", text(along.axis)}})});
  });
  table.add("SumLike", [](const Writer& w) {
    const Shape shapes[]{w.shape(0), w.known_shape(1)};
    const AxisSet summed = SumLike::reduced_axes({}, shapes);
    Dims along;
    for (int axis = 0; axis < shapes[0].size(); ++axis) {
      if (summed.has(axis)) along.push_back(axis);
    }
    return along.empty() ? w.in[0] : w.reshape(w.op("sum", {w.in[0]}, {{"axis", text(along)}}), shapes[1]);
  });
  table.add("Cumsum CumsumGradient", [](const Writer& w) {
    const auto scan = w.attributes<Scanning>();
    const int axis = resolve_axis(w.node.op, scan.axis[0], w.shape().size());
    const auto turned = [&](Written x) {
      return scan.reverse == (w.node.op == "Cumsum") ? w.op("reverse", {x}, {{"axis", spell(axis)}}) : x;
    };
    const Written totals = w.op("_np_cumsum", {turned(w.in[0])}, {{"axis", spell(axis)}});
    return turned(scan.exclusive ? w.part(w.pad_axis(totals, axis, 1, 0, 0), axis, 0, -1) : totals);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::to_mxnet
#endif

// ---- weft/interchange/mxnet/import/imported_op.hpp
#ifndef WEFT_INTERCHANGE_MXNET_IMPORT_IMPORTED_OP_HPP
#define WEFT_INTERCHANGE_MXNET_IMPORT_IMPORTED_OP_HPP

#include <map>
#include <optional>
#include <vector>

// ---- weft/interchange/mxnet/import/symbol_op_use.hpp
#ifndef WEFT_INTERCHANGE_MXNET_IMPORT_SYMBOL_OP_USE_HPP
#define WEFT_INTERCHANGE_MXNET_IMPORT_SYMBOL_OP_USE_HPP

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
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

namespace weft::detail::inline WEFT_ISA::from_mxnet {

using namespace importing;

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
         std::ranges::any_of(mxnet::hidden_keys, ends_key);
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
    return mxnet::is_true(spelling(key));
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
    const std::optional<T> value = parse_number<T>(digits);
    if (!value) refuse(key, wanted);
    return *value;
  }

  /// 32 bits, so that the product of two does not overflow.
  Index to_integer(std::string_view digits, const std::string& key) const {
    if (digits.ends_with('L')) digits.remove_suffix(1);
    return parsed<std::int32_t>(digits, key, "made of 32-bit integers");
  }
};

/// One use of an MXNet op. An input that inference does not read is empty.
class SymbolOpUse : public OpUse<SymbolOpUse, ShapeError>, public Attributes {
 public:
  using Attributes::dims;
  using Attributes::integers;
  using Attributes::number;

  bool has_scalars;
  Trial* trial;  // if only shapes are wanted

  bool is_given(int input) const { return input < size() && is_live(given(input)); }

  Value operator[](int input) const {
    if (!is_given(input)) fail<ValueError>("it has too few inputs: ", size());
    return given(input);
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

  /// A trial needs no elements.
  Value table(DType dtype, const Shape& shape, const auto& element) const {
    expansion.budget().expect_declarable(dtype, shape);
    return trial != nullptr ? trial->unknown({dtype, shape}) : OpUse::table(dtype, shape, element);
  }
};

Value with_axis_moved(auto x, int from, int to) {
  return from == to ? x : transpose(x, order_moving(SymbolOpUse::partial_shape(x).size(), from, to));
}

using Converters = ConverterTable<SymbolOpUse>;

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
#endif

namespace weft::detail::inline WEFT_ISA::from_mxnet {

/// A node of a symbol as nodes of a Graph, one for each result.
class ImportedOp final : public ImportedOpBase {
 public:
  const Converters& converters;
  Symbol::Node node;
  std::map<std::size_t, Symbol::Node> unread;  // by input: what stands in for one that is not an operand
  std::vector<DType> result_types;
  bool has_scalars = false;  // without NumPy's shapes, a single number has shape (1,)

  /// Gives a result the type and the least rank that MXNet would. The importer sets it, so that an exporter,
  /// which includes this file, compiles no ops.
  Value (*conform)(Value result, DType dtype, bool has_scalars) = nullptr;

  ImportedOp(const Converters& table, Symbol::Node own, const Limits& limits)
      : ImportedOpBase(own.op, limits), converters(table), node(std::move(own)) {}

  bool is_supported() const { return converters.contains(node.op); }
  std::any source() const override { return &node; }
  std::size_t data_count() const override { return node.inputs.size() - unread.size(); }

  Values expand(Expansion& expansion, const Values& operands) const override {
    if (!std::ranges::all_of(operands, is_live)) return Values(result_count);
    return NodeErrors().naming("", node, [&] { return convert(expansion, operands, nullptr); });
  }

  void list_unsupported(UnsupportedOps& ops) const override {
    if (!is_supported()) ops.users.try_emplace(printable(node.op), printable(node.name));
  }

  /// What can be told before a run.
  std::vector<std::optional<Shape>> result_shapes(const GraphBuilder& graph, const std::vector<int>& operands,
                                                  std::shared_ptr<Budget> budget) const {
    std::vector<std::optional<Shape>> shapes(result_count);
    const auto has_rank = [&](int operand) { return graph[operand].shape.has_value(); };
    if (!is_supported() || !std::ranges::all_of(operands, has_rank)) return shapes;
    Trial trial(std::move(budget));
    Values inputs;
    for (const int operand : operands)
      inputs.push_back(trial.unknown({graph.dtype(operand), graph[operand].shape}));
    const Values results = trial.attempt(inputs, [&] { return convert(trial, inputs, &trial); });
    for (std::size_t result = 0; result < results.size(); ++result) shapes[result] = results[result].shape();
    return shapes;
  }

 private:
  Values convert(Expansion& expansion, Values inputs, Trial* trial) const {
    for (const auto& entry : unread)
      inputs.insert(inputs.begin() + static_cast<std::ptrdiff_t>(entry.first), Value());
    const SymbolOpUse op{{expansion, std::move(inputs)}, Attributes(node), has_scalars, trial};
    Values results = importing::convert(converters, op, node.attrs, is_inert);
    results.resize((std::min)(results.size(), result_count));
    for (std::size_t result = 0; result < results.size(); ++result)
      results[result] = conform(results[result], result_types[result], has_scalars);
    return results;
  }
};

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
#endif

namespace weft {
namespace detail::inline WEFT_ISA::to_mxnet {

/// Writes a symbol and its parameters. See interchange/exporting.hpp.
class Exporter {
 public:
  /// The last of the new nodes takes the name.
  WEFT_SHARED Written write(exporting::NodeExport<Written> node, const exporting::Row<Writer>* row) {
    const Writer w{std::move(node), made_.symbol.nodes};
    const DType dtype = held_type(w.node.dtype);
    if (!is_one_of(name_of(dtype), "float32 float64 int8 uint8 int32 int64"))
      w.refuse("is ", dtype, ", which MXNet's ops do not take");
    if (const auto* imported = dynamic_cast<const from_mxnet::ImportedOp*>(w.node.deferred.get()))
      return write_imported(w, *imported);
    if (w.node.info->kind == Kind::input || w.node.info->kind == Kind::constant) return write_variable(w);
    if (row == nullptr) w.refuse("has no counterpart in MXNet");
    const std::size_t first = w.nodes.size();
    Written result = w.cast(row->write(w), dtype);
    if (w.is_output && (result.edge.node < first || result.edge.output > 0)) result = w.op("_copy", {result});
    if (result.edge.node >= first) w.nodes[result.edge.node].name = w.node.name;
    return result;
  }

  WEFT_SHARED ExportedSymbol finish(const std::vector<Written>& outputs) {
    if (outputs.empty()) fail<ValueError>("export_symbol: the graph is empty");
    for (const Written& output : outputs) made_.symbol.heads.push_back(output.edge);
    keep_what_is_read();
    return std::move(made_);
  }

 private:
  WEFT_SHARED Written write_variable(const Writer& w) {
    const NodeRecord& node = w.node;
    const DType dtype = held_type(node.dtype);
    Symbol::Node variable{"null", node.name, {{"__dtype__", spell(mxnet_type_code(dtype))}}};
    if (node.value && (!node.value->defined() || node.value->size() == 0))
      w.refuse("has no elements to store");
    const std::optional<Shape> shape = node.value ? node.value->shape() : node.shape;
    if (shape && is_known(*shape)) variable.attrs["__shape__"] = mxnet_shape(*shape);
    if (node.value || node.info->kind == Kind::constant) stored_[made_.symbol.nodes.size()] = &node;
    return variables_[node.name] = w.add(std::move(variable), dtype);
  }

  /// An input that the import left out, such as a label. Several outputs may share one variable.
  WEFT_SHARED Written write_unread(const Writer& w, const Symbol::Node& unread) {
    if (!is_variable(unread)) return w.add(unread, DType::float32);
    if (!variables_.contains(unread.name)) variables_[unread.name] = w.add(unread, DType::float32);
    return variables_[unread.name];
  }

  /// An imported op is written as it was read, once for all its results.
  WEFT_SHARED Written write_imported(const Writer& w, const from_mxnet::ImportedOp& op) {
    if (op.has_scalars) made_.symbol.attrs["is_np_shape"] = R"(["int",1])";
    if (!imported_.contains(&op)) {
      Symbol::Node node = op.node;
      node.control_deps.clear();
      for (std::size_t input = 0, operand = 0; input < node.inputs.size(); ++input) {
        const auto unread = op.unread.find(input);
        const int version = node.inputs[input].version;
        node.inputs[input] =
            (unread == op.unread.end() ? w.in[operand++] : write_unread(w, unread->second)).edge;
        node.inputs[input].version = version;
      }
      imported_[&op] = w.add(std::move(node), DType::float32).edge.node;
    }
    return {{imported_[&op], static_cast<int>(w.node.result)}, held_type(w.node.dtype)};
  }

  WEFT_SHARED static Tensor stored_value(const NodeRecord& node) {
    const Tensor literal = exporting::literal_in(node);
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
  WEFT_SHARED void keep_what_is_read() {
    std::vector<Symbol::Node> all = std::exchange(made_.symbol.nodes, {});
    std::vector<bool> is_read(all.size());
    std::vector<bool> is_state(all.size());
    for (const Symbol::Edge& head : made_.symbol.heads) is_read[head.node] = true;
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
      if (stored_.contains(node))
        made_.params[(is_state[node] ? "aux:" : "arg:") + all[node].name] = stored_value(*stored_[node]);
      for (Symbol::Edge& edge : all[node].inputs) edge.node = moved_to[edge.node];
      moved_to[node] = made_.symbol.nodes.size();
      made_.symbol.nodes.push_back(std::move(all[node]));
    }
    for (Symbol::Edge& head : made_.symbol.heads) head.node = moved_to[head.node];
  }

  ExportedSymbol made_;
  std::map<std::string, Written> variables_;
  std::map<const from_mxnet::ImportedOp*, std::size_t> imported_;
  std::map<std::size_t, const NodeRecord*> stored_;  // by the symbol's node
};

}  // namespace detail::inline WEFT_ISA::to_mxnet

inline namespace WEFT_ISA {

WEFT_SHARED ExportedSymbol export_symbol(const Graph& graph, const std::vector<Value>& outputs) {
  using namespace detail::to_mxnet;
  return detail::exporting::export_with<Writer>(
      Exporter(),
      {add_math_exporters, add_function_exporters, add_array_exporters, add_layer_exporters,
       add_indexing_exporters, add_linalg_exporters},
      "export_symbol", graph, outputs);
}

}  // namespace WEFT_ISA
}  // namespace weft
#endif
#endif
#endif

// ---- weft/interchange/mxnet/import/import.hpp
#ifndef WEFT_INTERCHANGE_MXNET_IMPORT_IMPORT_HPP
#define WEFT_INTERCHANGE_MXNET_IMPORT_IMPORT_HPP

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

inline namespace WEFT_ISA {

/// Adds an MXNet symbol's nodes under their names, as they act in inference. `params` is what `read_params`
/// returns; a variable that it lacks is an input to feed. Ops that weft lacks are an error only when a
/// Session needs them. On an error the graph is left as it was. Move `params` in to save a copy of the
/// weights.
WEFT_SHARED ImportedSymbol import_symbol(Graph& graph, const Symbol& symbol,
                                         std::map<std::string, Tensor> params = {},
                                         const SymbolImportOptions& options = {});

}  // namespace WEFT_ISA
}  // namespace weft

#ifndef WEFT_COMPILED

// ---- weft/interchange/mxnet/import/import_impl.hpp
#ifndef WEFT_INTERCHANGE_MXNET_IMPORT_IMPORT_IMPL_HPP
#define WEFT_INTERCHANGE_MXNET_IMPORT_IMPORT_IMPL_HPP

#include <optional>
#include <set>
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

WEFT_SHARED inline void add_activations(Converters& table) {
  add<"Activation">(table, [](auto& op) {
    if (!op.has("act_type")) op.refuse("act_type", "given");
    return activated(op[0], op.choice("act_type", "relu sigmoid tanh softrelu softsign"));
  });
  add<"relu sigmoid tanh softsign">(table, [](auto& op) { return activated(op[0], op.node.op); });
  add<"LeakyReLU">(table, [](auto& op) {
    const auto x = op[0];
    const std::string_view kind = op.choice("act_type", "leaky rrelu prelu elu selu gelu");
    op.attributes.pass_over("slope lower_bound upper_bound");  // each kind reads only its own
    if (kind == "gelu") return gelu(x);
    if (kind == "elu") return elu(x, op.number("slope", 0.25));
    if (kind == "selu") return 1.0507009873554805 * elu(x, 1.6732632423543772);
    if (kind == "leaky") return leaky_relu(x, op.number("slope", 0.25));
    if (kind == "rrelu")
      return leaky_relu(x, (op.number("lower_bound", 0.125) + op.number("upper_bound", 0.334)) / 2);
    Shape slopes = op.shape(1);
    if (slopes.size() == 1 && op.rank() > 1) slopes.insert(0, 1);
    while (slopes.size() < op.rank()) slopes.push_back(1);
    op.expect(broadcasts_to(slopes, op.partial_shape(x)), "gamma ", op.shape(1), " does not fit data ",
              op.partial_shape(x));
    return leaky_relu(x, reshape(op[1], slopes));
  });
  add<"hard_sigmoid">(
      table, [](auto& op) { return clip(op[0] * op.number("alpha", 0.2) + op.number("beta", 0.5), 0, 1); });
  // Places beyond the length that a second input may give take no part, and come out as 0.
  add<"softmax softmin log_softmax">(table, [](auto& op) {
    const int along = op.axis_of("axis", -1);
    auto x = op[0].dtype() == DType::float64 ? op[0] : as_type(op[0], op.type("dtype", op[0].dtype()));
    if (op.node.op == "softmin") x = -x;
    if (op.has("temperature")) x = x / op.number("temperature");
    const auto normalized = [&](auto logits) {
      return op.node.op == "log_softmax" ? log_softmax(logits, axes(along)) : softmax(logits, axes(along));
    };
    if (!op.flag("use_length")) return normalized(x);
    const auto places = op.counting({op.extent(0, along)});
    const auto counts = apply_with<AlongAxis>(axes(along), places, x) <
                        expand_dims(as_type(op[1], DType::int64), axes(along));
    return where(counts, normalized(where(counts, x, -infinity)), 0);
  });
  add<"SoftmaxActivation">(table, [](auto& op) {
    return op.choice("mode", "instance channel") == "channel" ? softmax(op.data(2), axes(1)) : softmax(op[0]);
  });
  add<"SoftmaxOutput">(table, [](auto& op) {
    const bool preserves_shape = op.flag("preserve_shape");
    if (op.flag("multi_output")) return softmax(op.data(2), axes(1));
    if (preserves_shape) return softmax(op[0]);
    if (op.rank() == 1) return squeeze(softmax(expand_dims(op[0], axes(1))), axes(1));
    return softmax(op[0], axes(axes_between(1, op.rank())));
  });
  add<"LinearRegressionOutput MAERegressionOutput SVMOutput">(table, [](auto& op) { return op[0]; });
  add<"LogisticRegressionOutput">(table, [](auto& op) { return sigmoid(op[0]); });
  add<"Dropout">(table, [](auto& op) {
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
#include <cmath>
#include <utility>
#include <vector>

// Ops that rearrange or repeat all elements, or make an array of some shape.
namespace weft::detail::inline WEFT_ISA::from_mxnet {

/// The shape that Reshape's codes give: 0 copies an extent, -1 infers one, -2 copies the rest, -3 merges two,
/// and -4 splits one into the next two numbers. What is left to infer stays -1.
inline Shape decoded_shape(const std::vector<Index>& codes, const Shape& in) {
  Shape out;
  int source = 0;
  const auto next_extent = [&] {
    SymbolOpUse::expect(source < in.size(), "the shape attribute reads more axes than data ", in, " has");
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
      SymbolOpUse::expect(at + 2 < codes.size(), "-4 in the shape attribute needs two numbers after it");
      const Index whole = next_extent();
      const Index first = codes[++at];
      const Index second = codes[++at];
      out.push_back(first == -1 && second > 0 ? whole / second : first);
      out.push_back(second == -1 && first > 0 ? whole / first : second);
      SymbolOpUse::expect(out.back() > 0 && out[out.size() - 2] * out.back() == whole, "the extent ", whole,
                          " does not split into ", first, " and ", second);
    } else {
      out.push_back(codes[at]);
      ++source;
    }
  }
  return out;
}

inline Shape new_shape(const SymbolOpUse& op) {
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

/// A range of axes, which the attributes with this prefix give.
inline std::pair<int, int> axis_range(const SymbolOpUse& op, const std::string& side, int rank) {
  const auto bound = [&](const char* key, int usual) {
    const Index given = op.integer(side + key, usual);
    return static_cast<int>(given < 0 ? given + rank : given);
  };
  const std::pair found{bound("_begin", 0), bound("_end", rank)};
  op.expect(found.first >= 0 && found.first <= found.second && found.second <= rank, side, "_begin and ",
            side, "_end are out of range");
  return found;
}

Value stretched(auto x, const Shape& to) {
  Dims counts = SymbolOpUse::shape_of(x);
  SymbolOpUse::expect(counts.size() == to.size() && is_known(to) && broadcasts_to(counts, to), "shape ",
                      counts, " does not broadcast to ", to);
  for (int axis = 0; axis < to.size(); ++axis) counts[axis] = counts[axis] == 1 ? to[axis] : 1;
  return tile(x, counts);
}

Value repeated(auto x, int axis, Index count) {
  Shape shape = SymbolOpUse::shape_of(x);
  const AroundAxis size(shape, axis);
  shape[axis] *= count;
  return reshape(tile(reshape(x, Shape{size.outer * size.length, 1, size.inner}), Dims{1, count, 1}), shape);
}

WEFT_SHARED inline void add_shape_ops(Converters& table) {
  // Where the batch size is unknown but kept, the rest of the shape still follows.
  add<"Reshape">(table, [](auto& op) {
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
  });
  add<"Flatten">(table, [](auto& op) { return flatten(op[0]); });
  add<"reshape_like">(table, [](auto& op) {
    Shape shape = op.shape();
    auto [first, last] = axis_range(op, "lhs", op.rank());
    const auto [first_taken, last_taken] = axis_range(op, "rhs", op.rank(1));
    while (last > first) shape.erase(--last);
    for (int axis = first_taken; axis < last_taken; ++axis) shape.insert(first++, op.extent(1, axis));
    return reshape(op[0], shape);
  });
  add<"expand_dims">(table, [](auto& op) { return expand_dims(op[0], axes(op.integer("axis"))); });
  add<"squeeze">(table, [](auto& op) {
    Dims dropped = op.dims("axis");
    for (int axis = 0; axis < op.rank() && !op.has("axis"); ++axis) {
      if (op.extent(0, axis) == 1) dropped.push_back(axis);
    }
    return squeeze(op[0], axes(dropped));
  });
  add<"transpose">(table, [](auto& op) { return transpose(op[0], op.dims("axes")); });
  add<"SwapAxis">(table, [](auto& op) {
    Dims order = axes_between(0, op.rank());
    std::swap(order[op.axis_of("dim1", 0)], order[op.axis_of("dim2", 0)]);
    return transpose(op[0], order);
  });
  add<"depth_to_space">(table, [](auto& op) {
    const Shape in = op.shape_of(op.data(4, 4));
    const Index block = op.positive("block_size");
    const Index depth = in[1] / (block * block);
    const auto blocks = reshape(op[0], Shape{in[0], block, block, depth, in[2], in[3]});
    return reshape(transpose(blocks, {0, 3, 4, 1, 5, 2}), Shape{in[0], depth, in[2] * block, in[3] * block});
  });
  add<"space_to_depth">(table, [](auto& op) {
    const Shape in = op.shape_of(op.data(4, 4));
    const Index block = op.positive("block_size");
    const auto blocks = reshape(op[0], Shape{in[0], in[1], in[2] / block, block, in[3] / block, block});
    return reshape(transpose(blocks, {0, 3, 5, 1, 2, 4}), Shape{in[0], -1, in[2] / block, in[3] / block});
  });

  add<"Concat _rnn_param_concat">(table,
                                  [](auto& op) { return concat(axes(op.integer("dim", 1)), op.inputs); });
  add<"stack">(table, [](auto& op) { return stack(axes(op.integer("axis", 0)), op.inputs); });
  add<"tile">(table, [](auto& op) { return tile(op[0], op.dims("reps")); });
  add<"repeat">(table, [](auto& op) {
    const Index count = op.positive("repeats");
    return op.has("axis") ? repeated(op[0], op.axis_of("axis"), count)
                          : repeated(reshape(op[0], Shape{-1}), 0, count);
  });
  add<"broadcast_to">(table, [](auto& op) {
    Shape to = op.dims("shape");
    for (int axis = 0; axis < to.size(); ++axis) to[axis] = to[axis] == 0 ? op.extent(0, axis) : to[axis];
    return stretched(op[0], to);
  });
  add<"broadcast_axis">(table, [](auto& op) {
    const Dims along = op.dims("axis");
    const Dims sizes = op.per_axis("size", along.size(), 1);
    Shape to = op.shape();
    for (int each = 0; each < along.size(); ++each)
      to[resolve_axis(op.node.op, along[each], to.size())] = sizes[each];
    return stretched(op[0], to);
  });
  add<"broadcast_like">(table, [](auto& op) {
    const Dims own = op.dims("lhs_axes");
    const Dims others = op.dims("rhs_axes");
    op.expect(own.size() == others.size(), "lhs_axes ", own, " and rhs_axes ", others, " differ in length");
    Shape to = op.shape(own.empty() ? 1 : 0);
    for (int each = 0; each < own.size(); ++each)
      to[resolve_axis(op.node.op, own[each], to.size())] = op.extent(1, others[each]);
    return stretched(op[0], to);
  });

  add<"_zeros _ones _full">(table, [](auto& op) {
    const Shape shape = op.dims("shape");
    if (!op.has_scalars && element_count(shape) == 0)
      op.refuse("shape", "known: weft does not infer a 0 from later ops");
    return op.filled(op.type("dtype", DType::float32), shape,
                     op.node.op == "_full"   ? op.number("value", 0)
                     : op.node.op == "_ones" ? 1
                                             : 0);
  });
  add<"zeros_like ones_like">(table, [](auto& op) {
    return weft::apply<BroadcastLike>(op.filled(op[0].dtype(), {}, op.node.op == "ones_like" ? 1 : 0), op[0]);
  });
  add<"_arange">(table, [](auto& op) {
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
  });
  add<"shape_array">(table, [](auto& op) {
    return op.table(DType::int64, {op.rank()}, [&](Index axis) { return op.extent(0, axis); });
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
#endif

// ---- weft/interchange/mxnet/import/slicing_ops.hpp
#ifndef WEFT_INTERCHANGE_MXNET_IMPORT_SLICING_OPS_HPP
#define WEFT_INTERCHANGE_MXNET_IMPORT_SLICING_OPS_HPP

// Ops that pick some of an array's elements.
namespace weft::detail::inline WEFT_ISA::from_mxnet {

/// Unlike Python's, these bounds must lie within the axis.
Value part_of(auto x, int axis, Index first, Index last) {
  const Shape shape = SymbolOpUse::partial_shape(x);
  SymbolOpUse::expect(first >= 0 && first <= last && last <= shape[axis], "axis ", axis, " of shape ", shape,
                      " has no part from ", first, " to ", last);
  return sliced_along(x, axis, range(first, last));
}

/// Indices of any type as integers, which `mode` brings within the extent.
auto indices_within(auto given, Index extent, std::string_view mode) {
  const auto indices = as_type(given, DType::int64);
  if (mode == "clip") return clip(indices, 0, extent - 1);
  return mode == "wrap" ? remainder(indices, extent) : indices;
}

WEFT_SHARED inline void add_slicing_ops(Converters& table) {
  add<"slice">(table, [](auto& op) {
    const auto begin = op.items("begin");
    const auto end = op.items("end");
    const auto step = op.items("step");
    op.expect(end.size() == begin.size() && (step.empty() || step.size() == begin.size()),
              "begin, end and step differ in length");
    Slicing by;
    for (std::size_t axis = 0; axis < begin.size(); ++axis)
      by.add(range(begin[axis], end[axis], step.empty() ? 1 : step[axis].value_or(1)));
    return sliced(op[0], by);
  });
  add<"slice_axis">(table, [](auto& op) {
    const int axis = op.axis_of("axis");
    const Index extent = op.extent(0, axis);
    const auto bound = [&](Index given) { return given < 0 ? given + extent : given; };
    return part_of(op[0], axis, bound(op.integer("begin")), bound(op.integer("end", extent)));
  });
  add<"slice_like">(table, [](auto& op) {
    auto x = op[0];
    for (const Index given : op.dims("axes").empty() ? axes_between(0, op.rank()) : op.dims("axes")) {
      const int axis = resolve_axis(op.node.op, given, op.rank());
      x = part_of(x, axis, 0, op.extent(1, axis));
    }
    return x;
  });
  add<"SliceChannel">(table, [](auto& op) {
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
  });
  add<"reverse">(table, [](auto& op) {
    auto x = op[0];
    for (const Index axis : op.dims("axis"))
      x = sliced_along(x, resolve_axis(op.node.op, axis, op.rank()), range({}, {}, -1));
    return x;
  });
  add<"diag">(table, [](auto& op) {
    const Index offset = op.integer("k", 0);
    op.expect(offset > -(Index{1} << 31) && offset < Index{1} << 31, "k is ", offset);
    const auto named = axes(op.integer("axis1", 0), op.integer("axis2", 1));
    return op.rank() == 1 ? diag(op[0], offset) : diagonal(moveaxis(op[0], named, axis<-2, -1>), offset);
  });
  add<"take">(table, [](auto& op) {
    const int axis = op.axis_of("axis", 0);
    return gather(op[0], indices_within(op[1], op.extent(0, axis), op.choice("mode", "clip wrap raise")),
                  axes(axis));
  });
  add<"Embedding">(table, [](auto& op) {
    const Shape shape{op.positive("input_dim"), op.positive("output_dim")};
    op.expect(op.shape(1) == shape, "the weight has shape ", op.shape(1), ", not ", shape);
    return embedding(op[1], indices_within(op[0], shape[0], "clip"));
  });
  add<"pick">(table, [](auto& op) {
    if (op.is_none("axis")) op.refuse("axis", "a number");
    const int axis = op.axis_of("axis", -1);
    const auto rows = with_axis_moved(op[0], axis, op.rank() - 1);
    Shape shape = op.shape();
    shape.erase(axis);
    const auto labels =
        indices_within(reshape(op[1], shape), op.extent(0, axis), op.choice("mode", "clip wrap"));
    const auto result = weft::apply<PickLabel>(rows, labels);
    return op.flag("keepdims") ? expand_dims(result, axes(axis)) : result;
  });
  add<"one_hot">(table, [](auto& op) {
    const OneHotOptions options{op.positive("depth"), op.number("on_value", 1), op.number("off_value", 0)};
    return one_hot<double>(as_type(op[0], DType::int64), options);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
#endif

// Ops that pad, crop and resample NCHW images.
namespace weft::detail::inline WEFT_ISA::from_mxnet {

/// The new extent of a spatial axis, in each of BilinearResize2D's modes.
inline Index resized_extent(const SymbolOpUse& op, int axis) {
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

WEFT_SHARED inline void add_image_ops(Converters& table) {
  add<"Pad">(table, [](auto& op) {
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
  });
  add<"Crop">(table, [](auto& op) {
    op.attributes.pass_over("h_w offset");  // a second input and center_crop overrule them
    auto x = op.data(4, 4);
    for (int axis = 2; axis < 4; ++axis) {
      const Index size = op.size() > 1 ? op.extent(1, axis) : op.per_axis("h_w", 2, 0)[axis - 2];
      const Index first =
          op.flag("center_crop") ? (op.extent(0, axis) - size) / 2 : op.per_axis("offset", 2, 0)[axis - 2];
      x = part_of(x, axis, first, first + size);
    }
    return x;
  });
  // Later inputs of the nearest kind are scaled to the size of the first.
  add<"UpSampling">(table, [](auto& op) {
    const Index scale = op.positive("scale");
    const auto x = op.data(4, 4);
    op.attributes.pass_over(
        "num_filter multi_input_mode");  // each is for one kind; the weight tells the first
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
  });
  add<"_contrib_BilinearResize2D">(table, [](auto& op) {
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
        const auto source = [&](Index at) {
          return lesser(static_cast<Index>(point(at)) + offset, from - 1);
        };
        return gather(x, op.table(DType::int64, {to}, source), axes(axis));
      };
      const auto low = neighbour(0);
      const auto share =
          op.table(x.dtype(), {to}, [&](Index at) { return point(at) - std::floor(point(at)); });
      const auto high_share = apply_with<AlongAxis>(axes(axis), share, low);
      x = low * (1 - high_share) + neighbour(1) * high_share;
    }
    return x;
  });
  add<"_contrib_AdaptiveAvgPooling2D">(table, [](auto& op) {
    const auto x = op.data(4, 4);
    Dims size = op.dims("output_size");
    while (size.size() < 2) size.push_back(size.empty() ? 1 : size[0]);
    if (size.size() > 2 || element_count(size) < 1) op.refuse("output_size", "one or two positive numbers");
    return averaged_along(op, averaged_along(op, x, 2, size[0]), 3, size[1]);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
#endif

// ---- weft/interchange/mxnet/import/layer_ops.hpp
#ifndef WEFT_INTERCHANGE_MXNET_IMPORT_LAYER_OPS_HPP
#define WEFT_INTERCHANGE_MXNET_IMPORT_LAYER_OPS_HPP

// ---- weft/interchange/mxnet/import/pooling_ops.hpp
#ifndef WEFT_INTERCHANGE_MXNET_IMPORT_POOLING_OPS_HPP
#define WEFT_INTERCHANGE_MXNET_IMPORT_POOLING_OPS_HPP

#include <limits>
#include <utility>

// ---- weft/interchange/mxnet/import/math_ops.hpp
#ifndef WEFT_INTERCHANGE_MXNET_IMPORT_MATH_OPS_HPP
#define WEFT_INTERCHANGE_MXNET_IMPORT_MATH_OPS_HPP

#include <numbers>

// Elementwise ops.
namespace weft::detail::inline WEFT_ISA::from_mxnet {

/// Where the importer keeps a `dtype` of 16 bits, which it replaces with float32. MXNet ignores such a key.
inline constexpr char narrow_type_key[] = "__narrow_dtype__";

/// The type in which an array meets a scalar. `is_int` tells whether the scalar was an integer in Python.
inline DType type_with_scalar(const Attributes& op, DType array) {
  const bool is_int = op.flag("is_int", true);
  if (is_floating(array)) return array;
  return !is_int ? DType::float64 : array == DType::boolean ? DType::int64 : array;
}

/// Integers compute as floats, and the result is converted back.
auto real(const auto& op) { return is_floating(op[0].dtype()) ? op[0] : as_type(op[0], DType::float32); }

template <Name Ops, class Op>
void add_real(Converters& table) {
  add<Ops>(table, [](auto& op) { return weft::apply<Op>(real(op)); });
}

/// The operands of a binary op in any of its forms: with a scalar, reversed with one, broadcasting or not.
auto operands_of(const auto& op) {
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
  add<Ops>(table, [](auto& op) { return std::apply(Combine{}, operands_of(op)); });
}

template <Name Ops, class Op>
void add_binary(Converters& table) {
  add_binary<Ops>(table, [](auto a, auto b) { return weft::apply<Op>(a, b); });
}

WEFT_SHARED inline void add_math_ops(Converters& table) {
  add<"_copy MakeLoss make_loss IdentityAttachKLSparseReg">(table, [](auto& op) { return op[0]; });
  add<"BlockGrad", StopGradient>(table);
  add<"Cast amp_cast">(table, [](auto& op) {
    if (!op.has(narrow_type_key)) return op[0];
    const bool is_bfloat16 = op.choice(narrow_type_key, "float16 bfloat16") == "bfloat16";
    return round_to(as_type(op[0], DType::float32), is_bfloat16 ? DType::bfloat16 : DType::float16);
  });
  add<"negative", Neg>(table);
  add<"abs", Abs>(table);
  add<"sign", Sign>(table);
  add<"square", Square>(table);
  add<"floor", Floor>(table);
  add<"ceil", Ceil>(table);
  add<"trunc fix", Trunc>(table);
  add<"logical_not">(table, [](auto& op) { return op[0] == 0; });
  // Halves go away from zero in `round`, and down in `rint`.
  add<"round">(table, [](auto& op) {
    const auto whole = trunc(op[0]);
    return whole + where(2 * abs(op[0] - whole) >= 1, sign(op[0]), 0);
  });
  add<"rint">(table, [](auto& op) {
    const auto x = op[0];
    return where(x - floor(x) <= ceil(x) - x, floor(x), ceil(x));
  });
  add<"clip">(table, [](auto& op) {
    return clip(op[0], op.filled(op[0].dtype(), {}, op.number("a_min")),
                op.filled(op[0].dtype(), {}, op.number("a_max")));
  });

  using std::numbers::pi;
  add<"reciprocal">(table, [](auto& op) { return 1 / real(op); });
  add_real<"sqrt", Sqrt>(table);
  add_real<"rsqrt", Rsqrt>(table);
  add_real<"cbrt", Cbrt>(table);
  add_real<"exp", Exp>(table);
  add_real<"expm1", Expm1>(table);
  add_real<"log", Log>(table);
  add_real<"log1p", Log1p>(table);
  add_real<"log2", Log2>(table);
  add_real<"log10", Log10>(table);
  add_real<"sin", Sin>(table);
  add_real<"cos", Cos>(table);
  add_real<"tan", Tan>(table);
  add_real<"arcsin", Asin>(table);
  add_real<"arccos", Acos>(table);
  add_real<"arctan", Atan>(table);
  add_real<"sinh", Sinh>(table);
  add_real<"cosh", Cosh>(table);
  add_real<"arcsinh", Asinh>(table);
  add_real<"arccosh", Acosh>(table);
  add_real<"arctanh", Atanh>(table);
  add_real<"erfinv", Erfinv>(table);
  add_real<"gammaln", Lgamma>(table);
  add_real<"erf", Erf>(table);
  add<"degrees">(table, [](auto& op) { return real(op) * (180 / pi); });
  add<"radians">(table, [](auto& op) { return real(op) * (pi / 180); });

  add_binary<"elemwise_add _grad_add broadcast_add _plus_scalar", Add>(table);
  add_binary<"elemwise_sub broadcast_sub _minus_scalar _rminus_scalar", Sub>(table);
  add_binary<"elemwise_mul broadcast_mul _mul_scalar", Mul>(table);
  add_binary<"elemwise_div broadcast_div _div_scalar _rdiv_scalar", Div>(table);
  add_binary<"_power broadcast_power _power_scalar _rpower_scalar", Pow>(table);
  add_binary<"_maximum broadcast_maximum _maximum_scalar", Maximum>(table);
  add_binary<"_minimum broadcast_minimum _minimum_scalar", Minimum>(table);
  add_binary<"_hypot broadcast_hypot _hypot_scalar">(
      table, [](auto a, auto b) { return hypot(as_floating(a), as_floating(b)); });
  // MXNet takes the remainder of integers as doubles too, which rounds those above 2^53.
  add_binary<"_mod broadcast_mod _mod_scalar _rmod_scalar">(table, [](auto a, auto b) {
    const DType floating = is_floating(a.dtype()) ? a.dtype() : DType::float64;
    return where(b == 0, 0, remainder(as_type(a, floating), as_type(b, floating)));
  });
  add<"_npi_arctan2", Atan2>(table);
  add<"add_n">(table, [](auto& op) {
    auto total = op[0];
    for (int input = 1; input < op.size(); ++input) {
      op.expect(may_equal(op.partial_shape(op[input]), op.partial_shape(total)),
                "the shapes of its inputs differ");
      total += op[input];
    }
    return total;
  });

  add_binary<"_equal broadcast_equal _equal_scalar", Equal>(table);
  add_binary<"_not_equal broadcast_not_equal _not_equal_scalar", NotEqual>(table);
  add_binary<"_greater broadcast_greater _greater_scalar", Greater>(table);
  add_binary<"_greater_equal broadcast_greater_equal _greater_equal_scalar", GreaterEqual>(table);
  add_binary<"_lesser broadcast_lesser _lesser_scalar", Less>(table);
  add_binary<"_lesser_equal broadcast_lesser_equal _lesser_equal_scalar", LessEqual>(table);
  add_binary<"_logical_and broadcast_logical_and _logical_and_scalar">(
      table, [](auto a, auto b) { return a != 0 && b != 0; });
  add_binary<"_logical_or broadcast_logical_or _logical_or_scalar">(
      table, [](auto a, auto b) { return a != 0 || b != 0; });
  add_binary<"_logical_xor broadcast_logical_xor _logical_xor_scalar">(
      table, [](auto a, auto b) { return logical_xor(a != 0, b != 0); });
  add<"_npi_where">(table, [](auto& op) { return where(op[0] != 0, op[1], op[2]); });
  // A vector of conditions picks whole rows.
  add<"where">(table, [](auto& op) {
    const Shape shape = op.shape(1);
    op.expect(op.shape(2) == shape && (op.rank() == 1 || op.shape() == shape), "the shapes ", op.shape(),
              ", ", shape, " and ", op.shape(2), " differ");
    return where((op.rank() == 1 ? apply_with<AlongAxis>(axes(0), op[0], op[1]) : op[0]) != 0, op[1], op[2]);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
#endif

namespace weft::detail::inline WEFT_ISA::from_mxnet {

inline bool has_channels_last(const SymbolOpUse& op) {
  return op.choice("layout", "NCHW NCW NCDHW NWC NHWC NDHWC").ends_with('C');
}

/// The maximum or the sum of `count` windows along one axis. They may lie wholly outside the array.
Value pool_along(auto x, int axis, const Sliding& window, Index count, bool takes_maximum) {
  Shape shape = SymbolOpUse::shape_of(x);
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

  explicit Pools(const SymbolOpUse& op)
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
  bool suit_weft(const SymbolOpUse& op) const {
    for (int axis = 0; axis < counts.size(); ++axis) {
      const Index last_start = (counts[axis] - 1) * options.stride[axis] - options.pad[axis];
      if (options.pad[axis] >= options.kernel[axis] || last_start >= op.extent(0, first_axis + axis))
        return false;
    }
    return !is_v1 && counts.size() <= 2 && op.choice("pooling_convention", "valid full same") != "same";
  }

  /// What an average divides by at each place of an axis. MXNet's average of no elements is 0, but NaN in a
  /// volume.
  Value divisors(const SymbolOpUse& op, int axis) const {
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

WEFT_SHARED inline void add_pooling(Converters& table) {
  add<"Pooling Pooling_v1">(table, [](auto& op) {
    const auto x = op.data(3, 5);
    const std::string_view kind = op.choice("pool_type", "max avg sum lp");
    if (kind != "lp") op.attributes.pass_over("p_value");
    const Index power = kind == "lp" ? op.positive("p_value") : 1;
    if (power > 3) op.refuse("p_value", "1, 2 or 3");
    const auto pooled = pool_windows(op, power == 1 ? x : power == 2 ? square(x) : square(x) * x, kind);
    return power == 1 ? pooled : power == 2 ? sqrt(pooled) : cbrt(pooled);
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
#endif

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
#endif

// ---- weft/interchange/mxnet/import/linalg_ops.hpp
#ifndef WEFT_INTERCHANGE_MXNET_IMPORT_LINALG_OPS_HPP
#define WEFT_INTERCHANGE_MXNET_IMPORT_LINALG_OPS_HPP

// Linear algebra.
namespace weft::detail::inline WEFT_ISA::from_mxnet {

/// One matrix's number has shape (1,).
Value per_matrix(const auto& op, auto numbers) {
  return op.rank() == 2 ? expand_dims(numbers, axis<0>) : numbers;
}

WEFT_SHARED inline void add_linalg_ops(Converters& table) {
  // `x a = b` is `a' x' = b'`.
  add<"_linalg_trsm">(table, [](auto& op) {
    op.expect(op.rank(1) == op.rank(), "the inputs must be matrices of one rank");
    const bool is_on_right = op.flag("rightside");
    const bool transposes = op.flag("transpose") != is_on_right;
    const auto a = transposes ? matrix_transpose(op[0]) : op[0];
    const auto b = (is_on_right ? matrix_transpose(op[1]) : op[1]) * op.number("alpha", 1);
    const auto x = op.flag("lower", true) != transposes ? solve_triangular(a, b, lower_triangle)
                                                        : solve_triangular(a, b, upper_triangle);
    return is_on_right ? matrix_transpose(x) : x;
  });
  add<"_linalg_potrf">(table, [](auto& op) {
    return op.flag("lower", true) ? cholesky(op[0]) : matrix_transpose(cholesky(matrix_transpose(op[0])));
  });
  add<"_linalg_inverse">(table, [](auto& op) { return inv(op[0]); });
  add<"_linalg_det">(table, [](auto& op) { return per_matrix(op, det(op[0])); });
  add<"_linalg_slogdet">(table, [](auto& op) {
    const auto [sign, logarithm] = slogdet(op[0]);
    return Values{per_matrix(op, sign), per_matrix(op, logarithm)};
  });
  add<"_linalg_gelqf">(table, [](auto& op) {
    const auto [q, r] = qr(matrix_transpose(op[0]));
    return Values{matrix_transpose(q), matrix_transpose(r)};
  });
  add<"_linalg_syevd">(table, [](auto& op) {
    const auto [values, vectors] = eigh(op[0]);
    return Values{matrix_transpose(vectors), values};
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
#endif

// ---- weft/interchange/mxnet/import/recurrent_ops.hpp
#ifndef WEFT_INTERCHANGE_MXNET_IMPORT_RECURRENT_OPS_HPP
#define WEFT_INTERCHANGE_MXNET_IMPORT_RECURRENT_OPS_HPP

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

namespace weft::detail::inline WEFT_ISA::from_mxnet {

/// MXNet's fused RNN, as a loop for each layer and direction. Its one vector of parameters holds the weights
/// of each layer and direction, for the input and then for the state, and after all those the biases in the
/// same order.
template <class V>
class Recurrence {
 public:
  explicit Recurrence(const SymbolOpUse& op) : op_(op) {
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
    const auto step = [&](V from_input, const std::vector<V>& states) -> Values {
      if (mode_ == "gru") return {gru_cell(from_input, states[0], state_weight, state_bias)};
      if (mode_ == "rnn_tanh") return {rnn_tanh_cell(from_input, states[0], state_weight, state_bias)};
      if (mode_ == "rnn_relu") return {rnn_relu_cell(from_input, states[0], state_weight, state_bias)};
      const auto [state, memory] = lstm_cell(from_input, states[0], states[1], state_weight, state_bias);
      return {state, memory};
    };
    Values starts{initial(2, cell)};
    if (mode_ == "lstm") starts.push_back(initial(3, cell));
    const Stepped whole =
        scanned(op_, starts, {from_inputs}, backward, [&](const Values& states, const Values& items) {
          const Values nexts = step(items[0], states);
          return Stepped{nexts, {nexts[0]}};
        });
    states_.push_back(whole.states[0]);
    memories_.push_back(whole.states.back());
    return whole.outputs[0];
  }

  const SymbolOpUse& op_;
  std::string_view mode_ = op_.choice("mode", "rnn_relu rnn_tanh lstm gru");
  Index size_ = op_.positive("state_size");
  Index rows_ = size_ * (mode_ == "lstm" ? 4 : mode_ == "gru" ? 3 : 1);  // of a weight: size_ for each gate
  Index directions_ = op_.flag("bidirectional") ? 2 : 1;
  Index cells_ = op_.positive("num_layers") * directions_;  // one for each layer and direction
  Index next_weight_ = 0;
  Index next_bias_ = 0;
  std::vector<V> states_;  // each cell's last
  std::vector<V> memories_;
};

WEFT_SHARED inline void add_recurrent_ops(Converters& table) {
  add<"RNN">(table, [](auto& op) { return Recurrence<decltype(op[0])>(op).run(); });
}

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
#endif

// ---- weft/interchange/mxnet/import/reduction_ops.hpp
#ifndef WEFT_INTERCHANGE_MXNET_IMPORT_REDUCTION_OPS_HPP
#define WEFT_INTERCHANGE_MXNET_IMPORT_REDUCTION_OPS_HPP

namespace weft::detail::inline WEFT_ISA::from_mxnet {

/// A power of two that brings doubles up to `largest` to where their squares neither overflow nor vanish.
auto scale_for_squares(auto largest) {
  const auto is_tiny = as_type(largest < 0x1p-400, DType::float64);
  return where(largest > 0x1p400, 0x1p-600, is_tiny * 0x1p600 + (1 - is_tiny));
}

/// No axes mean all of them, even with `exclude`.
inline Dims reduced_axes(const SymbolOpUse& op) {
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
V reduced(const SymbolOpUse& op, V x) {
  const Dims along = reduced_axes(op);
  const V kept = reduce<Op>(x, axes(along), keepdims);
  return op.flag("keepdims") ? kept : squeeze(kept, axes(along));
}

/// In double, where the squares of floats stay in range. Doubles are scaled.
auto euclidean_norm(const auto& op) {
  const auto x = as_type(op[0], DType::float64);
  if (op[0].dtype() != DType::float64 || element_count(op.partial_shape(x)) == 0)
    return sqrt(reduced<Sum>(op, square(x)));
  const auto scale = scale_for_squares((weft::max)(abs(x), axes(reduced_axes(op)), keepdims));
  return sqrt(reduced<Sum>(op, square(x * scale))) / reduced<Max>(op, scale);
}

WEFT_SHARED inline void add_reductions(Converters& table) {
  add<"sum">(table, [](auto& op) { return reduced<Sum>(op, op[0]); });
  add<"mean">(table, [](auto& op) { return reduced<Mean>(op, op[0]); });
  add<"prod">(table, [](auto& op) { return reduced<Prod>(op, op[0]); });
  add<"max">(table, [](auto& op) { return reduced<Max>(op, op[0]); });
  add<"min">(table, [](auto& op) { return reduced<Min>(op, op[0]); });
  add<"argmax">(table, [](auto& op) { return reduced<ArgMax>(op, op[0]); });
  add<"argmin">(table, [](auto& op) { return reduced<ArgMin>(op, op[0]); });
  add<"nansum">(table, [](auto& op) { return reduced<Sum>(op, where(isnan(op[0]), 0, op[0])); });
  add<"norm">(table, [](auto& op) {
    if (op.choice("ord", "2 1") == "2") return euclidean_norm(op);
    const bool widens = op.type("out_dtype", op[0].dtype()) == DType::float64;
    return reduced<Sum>(op, abs(widens ? as_type(op[0], DType::float64) : op[0]));
  });
  add<"_np_cumsum">(table, [](auto& op) {
    const auto x = as_type(op[0], op.type("dtype", op[0].dtype()));
    return op.has("axis") ? cumsum(x, axes(op.axis_of("axis"))) : cumsum(reshape(x, Shape{-1}), axes(0));
  });
  // A mask of the positions is not supported.
  add<"topk">(table, [](auto& op) {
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
  });
}

}  // namespace weft::detail::inline WEFT_ISA::from_mxnet
#endif

namespace weft {
namespace detail::inline WEFT_ISA::from_mxnet {

WEFT_SHARED inline const Converters& converters() {
  static const Converters& all = make_table<SymbolOpUse>(
      {add_math_ops, add_activations, add_layer_ops, add_linalg_ops, add_pooling, add_reductions,
       add_shape_ops, add_slicing_ops, add_image_ops, add_recurrent_ops});
  return all;
}

/// How many results of an op its users see.
inline int visible_output_count(const Symbol::Node& node) {
  if (node.op == "topk") return mxnet::attr_or(node, "ret_typ", "") == "both" ? 2 : 1;
  if (is_one_of(node.op, "_linalg_slogdet _linalg_gelqf _linalg_syevd")) return 2;
  const bool shows_all =
      is_one_of(node.op, "RNN SliceChannel") || mxnet::is_true(mxnet::attr_or(node, "output_mean_var", ""));
  return shows_all ? mxnet::usual_output_count(node) : 1;
}

/// What MXNet appends to a node's name for one of its results.
inline std::string result_suffix(const Symbol::Node& node, std::size_t result) {
  const bool has_values = node.op == "topk" && mxnet::attr_or(node, "ret_typ", "indices") != "indices";
  if (has_values ||
      is_one_of(node.op, "SliceChannel _linalg_det _linalg_slogdet _linalg_gelqf _linalg_syevd"))
    return text("_output", result);
  if (result == 0) return node.op == "make_loss" ? "_loss" : "_output";
  if (node.op == "RNN") return result == 1 ? "_state_output" : "_statecell_output";
  if (node.op.find("Norm") == std::string::npos) return text("_output", result);
  return result == 1 ? "_mean" : is_one_of(node.op, "LayerNorm GroupNorm") ? "_std" : "_var";
}

/// MXNet's results have the type of the data, comparisons and indices too, unless an attribute names another.
inline DType result_type(const Symbol::Node& node, std::size_t result, const std::vector<DType>& inputs) {
  const Attributes attributes(node);
  const std::size_t data = is_one_of(node.op, "Embedding where _npi_where") ? 1 : 0;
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

/// Adds a node to a Graph for each result in a symbol.
WEFT_SHARED class Importer : ImporterBase {
 public:
  ImportedSymbol imported;
  std::vector<std::pair<std::string, int>> aliases;  // MXNet's names for the results: `fc1_output`

  Importer(GraphBuilder& graph, const Symbol& symbol, std::map<std::string, Tensor> params,
           const SymbolImportOptions& options)
      : ImporterBase(graph, options),
        symbol_(symbol),
        params_(std::move(params)),
        options_(options),
        used_(symbol.nodes.size()) {
    check_edges<ValueError>(symbol);
    for (const Symbol::Node& node : symbol.nodes) {
      note_uses(node.inputs);
      if (is_variable(node)) taken_.insert(node.name);
    }
    note_uses(symbol.heads);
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
    const Index code = Attributes(variable).integer("__dtype__", 0);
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

  template <class V>
  static V conform(V given, DType dtype, bool has_scalars) {
    const V result = as_type(given, dtype);
    return !has_scalars && result.builder()[result.node()].shape == Shape{} ? reshape(result, Shape{1})
                                                                            : result;
  }

  std::shared_ptr<ImportedOp> make_op(Symbol::Node node, const std::string& name) const {
    node.op = std::string(mxnet::main_op_name(node.op));
    node.name = prefix_ + name;
    if (is_one_of(mxnet::attr_or(node, "dtype", ""), "float16 bfloat16"))
      node.attrs[narrow_type_key] = std::exchange(node.attrs["dtype"], "float32");
    const auto op = std::make_shared<ImportedOp>(converters(), std::move(node), options_.limits);
    const auto numpy_shapes = symbol_.attrs.find("is_np_shape");
    op->has_scalars =
        numpy_shapes != symbol_.attrs.end() && numpy_shapes->second.find('1') != std::string::npos;
    op->conform = conform<Value>;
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
    op->result_count = static_cast<std::size_t>(count);
    count_results(*op, node.inputs.size(), name.size());
    for (std::size_t result = 0; result < op->result_count; ++result)
      op->result_types.push_back(op->is_supported() ? result_type(op->node, result, types) : DType::float32);
    std::vector<int> results;
    for (const std::optional<Shape>& shape : op->result_shapes(graph_, operands, budget_)) {
      const std::size_t result = results.size();
      const std::string own = result_name(name, result);
      const std::string alias = name + result_suffix(op->node, result);
      const int added =
          add_deferred(graph_, {claim(own), {}, op->result_types[result], shape, operands}, op, result);
      aliases.emplace_back(prefix_ + alias, added);
      const int replaced = (std::max)(replacement(own), replacement(alias));
      results.push_back(replaced < 0 ? added : replaced);
    }
    return results;
  }

  const Symbol& symbol_;
  std::map<std::string, Tensor> params_;
  const SymbolImportOptions& options_;
  std::vector<int> used_;                  // by the symbol's node: how many of its results are read
  std::vector<std::vector<int>> results_;  // by the symbol's node
  std::map<std::string, int> variables_;
  std::map<std::string, int> repeats_;
  std::set<std::string> taken_;
  std::set<std::string> mapped_;
};

}  // namespace detail::inline WEFT_ISA::from_mxnet

inline namespace WEFT_ISA {

WEFT_SHARED ImportedSymbol import_symbol(Graph& graph, const Symbol& symbol,
                                         std::map<std::string, Tensor> params,
                                         const SymbolImportOptions& options) {
  detail::GraphBuilder& builder = builder_of(graph);
  const std::lock_guard lock(builder.mutex);
  ImportedSymbol imported;
  std::vector<std::pair<std::string, int>> aliases;
  detail::importing::add_all_or_none(builder, "import_symbol", [&] {
    detail::from_mxnet::Importer importer(builder, symbol, std::move(params), options);
    imported = std::move(importer.imported);
    aliases = std::move(importer.aliases);
  });
  for (const auto& [alias, node] : aliases) {
    if (builder.names.find(alias) < 0) builder.names.bind(alias, node);
  }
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
