#pragma once

#include <algorithm>
#include <set>
#include <vector>

#include <weft/interchange/onnx/export/elementwise.hpp>
#include <weft/interchange/onnx/export/export.hpp>
#include <weft/interchange/onnx/export/finishing.hpp>
#include <weft/interchange/onnx/export/indexing.hpp>
#include <weft/interchange/onnx/export/loops.hpp>
#include <weft/interchange/onnx/export/outlines.hpp>
#include <weft/interchange/onnx/export/pooling.hpp>
#include <weft/interchange/onnx/export/products.hpp>
#include <weft/interchange/onnx/export/random.hpp>
#include <weft/interchange/onnx/export/reductions.hpp>
#include <weft/interchange/onnx/export/slicing.hpp>
#include <weft/interchange/onnx/export/special_functions.hpp>
#include <weft/interchange/onnx/export/spectra.hpp>
#include <weft/interchange/onnx/export/views.hpp>

namespace weft {
namespace detail::onnx_export {

/// Writes an OnnxModel. See interchange/exporting.hpp.
class Exporter {
 public:
  WEFT_SHARED Term write(const exporting::NodeExport<Term>& given, const exporting::Row<Writer>* row) {
    const GraphBuilder& graph = given.graph;
    const auto node = static_cast<int>(&given.node - graph.nodes.data());
    if (rows_.size() == 0) {
      rows_ = List<const exporting::Row<Writer>*>(graph.size(), nullptr);
      written_ = List<Term>(graph.size());
    }
    rows_[node] = row;
    const Term result = written_[node] = write_node(given, node);
    if (!given.is_output || given.node.info->kind == Kind::input) return result;
    const bool is_taken = result.facts().value || !interface_.insert(result.id).second;
    if (is_taken) return draft_.copy(result, given.node.name);
    result.facts().name = given.node.name;
    result.facts().is_named = true;
    return result;
  }

  WEFT_SHARED OnnxModel finish(const Terms& outputs) {
    Terms& listed = draft_.body().outputs;
    for (const Term& output : outputs) {
      const bool repeats = std::ranges::count(listed, output.id, &Term::id) > 0;
      listed.push_back(repeats ? draft_.copy(output, output.facts().name) : output);
    }
    return {.ir_version = 9,
            .producer_name = "weft",
            .graph = Finisher::graph_of(draft_),
            .opset_import = {{"", 20}}};
  }

 private:
  /// From the terms that its operands have now. `any` is of any node of the graph.
  WEFT_SHARED Term write_node(const exporting::NodeExport<Term>& any, int node) {
    const GraphBuilder& graph = any.graph;
    const NodeRecord& record = graph[node];
    Writer w{{any.function, graph, record, {}, false, any.taken, any.needed}, draft_};
    for (const int operand : record.inputs) w.in.push_back(written_[operand]);
    if (record.deferred) w.refuse("is imported: export what weft::translate makes of the graph");
    if (!record.shape)
      w.refuse(
          "has an unknown rank, and ONNX needs one: give each input a shape, with weft::dynamic for open "
          "extents");
    draft_.scope = record.name;
    if (record.info->meaning == Meaning::loop) return write_loop(any, node);
    if (record.info->meaning == Meaning::loop_result) return named(written_[node], graph, node);
    if (rows_[node] == nullptr) return write_source(w);
    const Term result = rows_[node]->write(w);
    return is_loop_part(record.info->meaning) ? result : named(result, graph, node);
  }

  WEFT_SHARED Term write_source(const Writer& w) {
    const NodeRecord& node = w.node;
    if (node.info->kind == Kind::constant) return draft_.constant(exporting::literal_in(node));
    if (node.info->kind != Kind::input) w.refuse("has no counterpart in ONNX");
    if (node.value && !node.value->defined()) w.refuse("has no value to freeze");
    const Term source = draft_.term(
        node.dtype, {node.name, node.value ? node.value->shape() : *node.shape, true, node.value});
    if (!node.value) draft_.body().inputs.push_back(source);
    interface_.insert(source.id);
    return source;
  }

  WEFT_SHARED Term write_loop(const exporting::NodeExport<Term>& any, int loop) {
    const GraphBuilder& graph = any.graph;
    const auto write_member = [&](int member) {
      const Term result = write_node(any, member);
      draft_.scope = graph[loop].name;
      return result;
    };
    List<int> results = results_of(graph, loop, graph.size(), [&](int node) { return any.needed[node]; });
    LoopExport(graph, loop, std::move(results), written_, write_member).write();
    return {};
  }

  /// A term that is new takes the node's name, and what the node knows of its shape.
  WEFT_SHARED Term named(const Term& term, const GraphBuilder& graph, int position) {
    const NodeRecord& node = graph[position];
    TermFacts& facts = term.facts();
    if (facts.is_named || facts.value) return term;
    facts.is_named = true;
    facts.name = node.name;
    for (int axis = 0; axis < facts.shape.size(); ++axis)
      facts.shape[axis] = greater(facts.shape[axis], (*node.shape)[axis]);
    // An earlier term is in the same graph or around it.
    const Term& twin = written_[node.shape_twin];
    if (node.shape_twin != position && twin.exists() && twin.id < term.id) facts.twin = twin;
    return term;
  }

  Draft draft_;
  std::set<int> interface_;                   // the terms that are inputs or outputs, and keep their names
  List<const exporting::Row<Writer>*> rows_;  // by node
  List<Term> written_;                        // by node
};

}  // namespace detail::onnx_export

WEFT_SHARED OnnxModel export_onnx(const Graph& graph, const std::vector<Value>& outputs) {
  using namespace detail::onnx_export;
  return detail::exporting::export_with<Writer>(
      Exporter(),
      {add_elementwise_exporters, add_function_exporters, add_special_function_exporters,
       add_random_exporters, add_reduction_exporters, add_normalization_exporters, add_view_exporters,
       add_outline_exporters, add_slicing_exporters, add_indexing_exporters, add_product_exporters,
       add_convolution_exporters, add_pooling_exporters, add_elimination_exporters, add_spectrum_exporters,
       add_trial_turn_exporters},
      "export_onnx", graph, outputs);
}

}  // namespace weft
