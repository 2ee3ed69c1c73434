#pragma once

#include <any>
#include <mutex>

#include <weft/draw/onnx_attributes.hpp>
#include <weft/draw/pictures/node_def_text.hpp>
#include <weft/draw/pictures/vocabulary.hpp>
#include <weft/graph/deferred.hpp>
#include <weft/passes/rewriter.hpp>

namespace weft::detail::pictures {

WEFT_SHARED inline SketchNode sketch_node(const NodeRecord& record) {
  SketchNode node{.path = record.name,
                  .op = std::string(record.op),
                  .dtype = std::string(name_of(record.dtype)),
                  .shapes = {record.shape ? extents_text(*record.shape) : ""},
                  .details = record.attributes,
                  .is_backward = is_backward_name(record.name)};
  if (record.flops.value_or(0) > 0) node.details["flops"] = spell(*record.flops);
  if (record.info->kind == Kind::constant) {
    node.look = Look::number;
    node.value = brief_value(record.attributes.at("value"));
  } else if (record.info->kind == Kind::input) {
    node.look = record.value || !record.group.empty() ? Look::weight : Look::input;
    node.details = {};
    if (record.frozen) node.value = elements_text(*record.value);
    if (!node.value.empty()) node.look = Look::number;
  } else {
    node.told = telling_attributes(record.op, record.attributes);
  }
  for (int slot = 0; const int operand : record.inputs) {
    const bool is_control = record.deferred && std::cmp_greater_equal(slot, record.deferred->data_count());
    node.inputs.push_back({operand, 0,
                           is_control                               ? Carries::control
                           : record.info->role(slot) == Role::shape ? Carries::shape
                                                                    : Carries::data});
    ++slot;
  }
  return node;
}

WEFT_SHARED inline Spelled attributes_in_file(const Deferred& op) {
  const std::any source = op.source();
  if (const auto* def = std::any_cast<const NodeDef*>(&source)) return attributes_of(**def);
  if (const auto* node = std::any_cast<const Symbol::Node*>(&source)) return (*node)->attrs;
  Spelled all;
  if (const auto* node = std::any_cast<const OnnxNode*>(&source)) {
    for (const OnnxAttribute& each : (*node)->attribute)
      all[each.name] = each.g ? "a graph" : attribute_text(onnx::pictured_attribute(each));
  }
  return all;
}

/// A composite becomes a scope that holds its parts, and so does its gradient.
WEFT_SHARED inline void add_composite(const NodeRecord& whole, Sketch& sketch) {
  const auto is_loop = [](const NodeRecord& part) { return part.info->meaning == Meaning::loop; };
  if (whole.result > 0 || std::ranges::any_of(whole.parts->nodes, is_loop)) return;
  sketch.scopes[whole.name] = {Look::composite,
                               std::string(whole.op),
                               telling_attributes(whole.op, whole.attributes),
                               {},
                               whole.attributes};
  sketch.scopes["gradients/" + whole.name] = {Look::composite, text("gradient of ", whole.op)};
}

WEFT_SHARED inline std::string result_name(const NodeRecord& node, const NodeRecord& opened,
                                           std::size_t position, std::size_t count) {
  if (!node.gradient_of.empty()) return "gradient by " + node.gradient_of;
  const std::string_view own = std::string_view(node.name).substr(node.name.rfind('/') + 1);
  if (!node.parts && !opened.inputs.empty() && !is_automatic_name(own, node.op)) return node.name;
  return count == 1 ? "result" : text("result ", position);
}

WEFT_SHARED inline Sketch sketch_of(const Graph& graph) {
  const GraphBuilder& builder = builder_of(graph);
  const std::lock_guard lock(builder.mutex);
  const Rewriter opened = open_composites(builder, [](int /*node*/) { return false; });
  const NodeRecords& records = opened.graph->nodes;
  Sketch sketch;
  for (const NodeRecord& record : records) sketch.add(sketch_node(record));
  for (const NodeRecord& record : builder.nodes) {
    if (record.parts) add_composite(record, sketch);
  }
  // An imported op has a node for each result. The first stands for all.
  std::map<const Deferred*, int> firsts;
  for (int node = 0; node < std::ssize(records); ++node) {
    const NodeRecord& record = record_at(records, node);
    if (!record.deferred) continue;
    const int first = firsts.try_emplace(record.deferred.get(), node).first->second;
    if (record.result == 0 || first == node) {
      sketch[node].details = attributes_in_file(*record.deferred);
      translate_op(sketch, node);
      continue;
    }
    std::vector<std::string>& shapes = sketch[first].shapes;
    shapes.resize((std::max)(shapes.size(), record.result + 1));
    shapes[record.result] = sketch[node].shape();
    sketch[node] = {.op = "Identity", .inputs = {{first, static_cast<int>(record.result)}}};
  }
  sketch.bring_out_inputs(sketch.size());
  std::vector<Value> outputs = graph.outputs();
  if (builder.outputs.empty())
    std::erase_if(outputs, [&](Value each) {
      return builder[each.node()].deferred && builder[each.node()].result > 0;
    });
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const int node = opened[outputs[i].node()];
    sketch.add_result({node}, outputs.size() > most_loose_ends ? "results/" : "",
                      result_name(builder[outputs[i].node()], record_at(records, node), i, outputs.size()));
  }
  return sketch;
}

}  // namespace weft::detail::pictures
