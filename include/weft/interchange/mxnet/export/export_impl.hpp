#pragma once

#include <algorithm>
#include <utility>

#include <weft/interchange/mxnet/export/arrays.hpp>
#include <weft/interchange/mxnet/export/export.hpp>
#include <weft/interchange/mxnet/export/functions.hpp>
#include <weft/interchange/mxnet/export/indexing.hpp>
#include <weft/interchange/mxnet/export/layers.hpp>
#include <weft/interchange/mxnet/export/linalg.hpp>
#include <weft/interchange/mxnet/export/math.hpp>
#include <weft/interchange/mxnet/import/imported_op.hpp>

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
