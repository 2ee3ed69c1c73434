#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>

#include <weft/interchange/tensorflow/export/arrays.hpp>
#include <weft/interchange/tensorflow/export/export.hpp>
#include <weft/interchange/tensorflow/export/functions.hpp>
#include <weft/interchange/tensorflow/export/indexing.hpp>
#include <weft/interchange/tensorflow/export/layers.hpp>
#include <weft/interchange/tensorflow/export/linalg.hpp>
#include <weft/interchange/tensorflow/format/node_names.hpp>
#include <weft/interchange/tensorflow/import/imported_op.hpp>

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
