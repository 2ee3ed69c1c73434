#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <weft/graph/reflect.hpp>
#include <weft/interchange/mxnet/export/arrays.hpp>
#include <weft/interchange/mxnet/export/composites.hpp>
#include <weft/interchange/mxnet/export/layers.hpp>
#include <weft/interchange/mxnet/export/math.hpp>
#include <weft/interchange/mxnet/import/imported_op.hpp>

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
