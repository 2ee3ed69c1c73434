#pragma once

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <weft/io/strings.hpp>
#include <weft/ops/elementwise/round_narrow.hpp>
#include <weft/ops/reduce/reduce.hpp>
#include <weft/ops/shape/pad.hpp>
#include <weft/passes/rewriter.hpp>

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
