#pragma once

#include <string>
#include <vector>

#include <weft/draw/pictures/calls.hpp>
#include <weft/draw/pictures/upkeep.hpp>
#include <weft/draw/pictures/vocabulary.hpp>

namespace weft::detail::pictures {

/// A GraphDef names no results, so they are the values that nothing reads. Of many, only those count that
/// depend on an input.
WEFT_SHARED inline void add_unread_values(Sketch& sketch, const GraphDef& graph) {
  const std::vector<int> order = dependency_order(sketch);
  List<bool> is_used = set_upkeep_aside(sketch, order);
  for (const SketchNode& node : sketch.nodes) {
    for (const Operand& input : node.inputs)
      is_used[input.node] = is_used[input.node] || !(gives_shape(node) && node.is_backward);
  }
  std::vector<int> results;
  for (int node = 0; const NodeDef& def : graph.node) {
    const bool only_acts =
        is_one_of(def.op, "NoOp Assert") || def.op.starts_with("Assign") || is_control_copy(sketch[node]);
    if (!is_used[node] && !only_acts && !def.input.empty()) results.push_back(node);
    ++node;
  }
  const List<bool> is_fed =
      depending_on(sketch, order, [](const SketchNode& node) { return node.look == Look::input; });
  if (results.size() > most_loose_ends) std::erase_if(results, [&](int node) { return !is_fed[node]; });
  for (const int node : results) {
    const bool is_loose = results.size() <= most_loose_ends;
    const bool is_copy = sketch[node].op == "Identity";  // which gets no box
    sketch.add_result({node}, std::string(is_loose ? "" : sketch[node].scope()),
                      is_copy ? sketch[node].path : "result");
  }
}

/// `symbol` is null, or else what `graph` is the picture of.
WEFT_SHARED inline Sketch sketch_of(const GraphDef& graph, const Symbol* symbol) {
  Sketch sketch;
  CallOpener calls(sketch, FilePart(sketch, graph, symbol, ""));
  sketch.bring_out_inputs(static_cast<int>(graph.node.size()));
  if (symbol == nullptr) add_unread_values(sketch, graph);
  for (std::size_t at = 0; symbol != nullptr && at < symbol->heads.size(); ++at) {
    const Symbol::Edge& head = symbol->heads[at];
    sketch.add_result({static_cast<int>(head.node), head.output},
                      symbol->heads.size() > most_loose_ends ? "results/" : "", "result");
  }
  calls.connect_readers();
  for (int node = 0, count = sketch.size(); node < count; ++node) {
    if (sketch[node].look != Look::op) continue;
    translate_op(sketch, node);
    for (int slot = 0; Operand & input : sketch[node].inputs) {
      if (input.carries == Carries::data && takes_only_shape(sketch[node].op, slot))
        input.carries = Carries::shape;
      ++slot;
    }
  }
  return sketch;
}

}  // namespace weft::detail::pictures
