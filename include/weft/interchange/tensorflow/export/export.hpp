#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <weft/graph/reflect.hpp>
#include <weft/interchange/tensorflow/export/arrays.hpp>
#include <weft/interchange/tensorflow/export/layers.hpp>
#include <weft/interchange/tensorflow/format/node_names.hpp>
#include <weft/interchange/tensorflow/import/imported_op.hpp>
#include <weft/passes/rewriter.hpp>

namespace weft {
namespace detail::inline WEFT_ISA::tensorflow {

/// `W` is NodeWriter. It is a parameter so that only callers compile this.
template <class W>
class Exporter {
 public:
  GraphDef def{.versions = {.producer = 1882}};

  Exporter(const GraphBuilder& graph, std::span<const int> outputs) : graph_(graph), written_(graph.size()) {
    add_elementwise_exporters<W>(table_);
    add_reduction_exporters<W>(table_);
    add_shaping_exporters<W>(table_);
    add_layer_exporters<W>(table_);
    const List<bool> needed = needed_nodes(graph, outputs, [](int /*node*/) { return false; });
    for (const NodeRecord& node : graph.nodes) taken_.insert(node.name);
    for (int node = 0; node < graph.size(); ++node) {
      if (!needed[node]) continue;
      W w{graph, graph[node], {}, def.node, taken_, legal_node_name(graph[node].name)};
      for (const int input : graph.operands(node)) w.in.push_back(written_[input]);
      const auto* imported = dynamic_cast<const ImportedOp*>(graph[node].deferred.get());
      written_[node] = imported != nullptr ? write_imported(w, *imported) : write(w);
    }
  }

 private:
  Written translated(W& w) const {
    const NodeRecord& node = w.node;
    if (node.value && !node.value->defined()) w.refuse("has no value to freeze");
    if (node.value) return w.constant(*node.value);
    if (node.info->kind == Kind::constant)
      return visit_dtype(node.dtype, [&]<class T>(T) { return w.constant(Tensor(node.literal.as<T>())); });
    if (node.info->kind == Kind::input) {
      const TensorShapeProto shape =
          node.shape ? to_shape_proto(*node.shape) : TensorShapeProto{.unknown_rank = true};
      const AttrValue type =
          node.attributes.contains("holds") ? AttrValue{.type = DataType::DT_STRING} : type_attr(node.dtype);
      return w.bare("Placeholder", {}, {{"dtype", type}, {"shape", {.shape = shape}}}, node.dtype);
    }
    const auto found = table_.find(node.op);
    if (found == table_.end() || node.deferred) w.refuse("has no counterpart in TensorFlow");
    return found->second(w);
  }

  /// The last of the new nodes takes the name.
  Written write(W& w) {
    while (w.name != w.node.name && !taken_.insert(w.name).second) w.name += '_';
    const std::size_t first = def.node.size();
    const Written result = translated(w);
    if (def.node.size() == first || def.node.back().name != result.name) w.op("Identity", {result});
    def.node.back().name = w.name;
    return {w.name, w.node.dtype};
  }

  /// An imported op is written as it was read, once for all its results.
  Written write_imported(W& w, const ImportedOp& op) {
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

  /// Only nodes at depth 0, and the Enters of an outermost loop, read from outside.
  void write_statement(W& w, const Statement& statement, const std::string& prefix,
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
    def.node.push_back(std::move(node));
  }

  void freeze_variables(W& w, NodeDef& node) const {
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
          w.node.inputs, [&](int input) { return graph_[input].value && !graph_[input].frozen; });
      if (has(DataType::DT_RESOURCE) && is_variable)
        w.refuse("is passed a resource variable, which cannot be frozen there");
    }
  }

  void add_functions(const W& w, const FunctionDefLibrary& library) {
    auto& known = def.library.function;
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

  const GraphBuilder& graph_;
  Exporters table_;
  List<Written> written_;
  std::set<std::string> taken_;
  std::set<const ImportedOp*> exported_;
  std::set<const Context*> libraries_;
};

}  // namespace detail::inline WEFT_ISA::tensorflow

inline namespace WEFT_ISA {

/// A GraphDef that TensorFlow runs, of what `outputs` need, or else the graph's own outputs. Nodes keep their
/// names, inputs become Placeholders and parameters Consts. An op with no counterpart is a ValueError.
template <class Writer = detail::tensorflow::NodeWriter>
GraphDef export_graph_def(const Graph& graph, const std::vector<Value>& outputs = {}) {
  const detail::GraphBuilder& builder = builder_of(graph);
  const std::lock_guard lock(builder.mutex);
  std::vector<int> wanted = detail::output_nodes(graph, outputs);
  const auto opened = detail::open_for_export(builder, wanted, [](int /*node*/) { return false; });
  return std::move(detail::tensorflow::Exporter<Writer>(*opened, wanted).def);
}

/// The same for an expression or a model.
template <class Reflectable>
  requires requires(const Reflectable& source) { reflect(source); }
GraphDef export_graph_def(const Reflectable& source) {
  return export_graph_def(reflect(source));
}

}  // namespace WEFT_ISA
}  // namespace weft
