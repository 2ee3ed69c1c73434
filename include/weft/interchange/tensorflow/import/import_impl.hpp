#pragma once

#include <map>
#include <string>
#include <utility>

#include <weft/interchange/tensorflow/import/control_ops.hpp>
#include <weft/interchange/tensorflow/import/gradient_ops.hpp>
#include <weft/interchange/tensorflow/import/import.hpp>
#include <weft/interchange/tensorflow/import/importer.hpp>
#include <weft/interchange/tensorflow/import/initializer.hpp>
#include <weft/interchange/tensorflow/import/layer_ops.hpp>
#include <weft/interchange/tensorflow/import/list_ops.hpp>
#include <weft/interchange/tensorflow/import/math_ops.hpp>
#include <weft/interchange/tensorflow/import/product_ops.hpp>
#include <weft/interchange/tensorflow/import/reduction_ops.hpp>
#include <weft/interchange/tensorflow/import/shape_ops.hpp>
#include <weft/interchange/tensorflow/import/slicing_ops.hpp>
#include <weft/interchange/tensorflow/import/source_ops.hpp>
#include <weft/io/protobuf/wire.hpp>

namespace weft {
namespace detail::inline WEFT_ISA::tensorflow {

template <class...>
const Converters& converters() {
  static const Converters& all = importing::make_table<NodeDefUse>(
      {add_unary_ops<>, add_activations<>, add_binary_ops<>, add_logic_ops<>, add_reductions<>,
       add_source_ops<>, add_shape_ops<>, add_slicing_ops<>, add_image_ops<>, add_product_ops<>,
       add_layer_ops<>, add_control_ops<>, add_variable_ops<>, add_list_ops<>, add_gradient_ops<>});
  return all;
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
    const auto& converters = detail::tensorflow::converters<>();
    imported = detail::tensorflow::Importer<>(builder, std::move(def), options, converters).imported;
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
