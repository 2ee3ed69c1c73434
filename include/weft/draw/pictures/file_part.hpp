#pragma once

#include <map>
#include <string>

#include <weft/draw/pictures/node_def_text.hpp>
#include <weft/draw/pictures/sketch.hpp>
#include <weft/graph/node.hpp>

namespace weft::detail::pictures {

WEFT_SHARED inline SketchNode sketch_node(const NodeFacts& facts, const std::string& scope) {
  const NodeDef& def = facts.node;
  SketchNode node{.path = scope + def.name,
                  .op = def.op,
                  .dtype = facts.dtype ? std::string(name_of(*facts.dtype)) : "",
                  .details = attributes_of(def)};
  node.is_backward = is_backward_name(node.path);
  for (std::size_t output = 0; output < facts.outputs.size(); ++output)
    node.shapes.push_back(shape_text(stated_shape(def, output)));
  if (!is_source_op(def.op)) return node;
  if (const auto& declared = attr_of(def, "shape").shape;
      declared && (node.shape().empty() || def.op == "VarHandleOp"))
    node.shapes = {shape_text(&*declared)};
  const bool is_handle = attr_of(def, "dtype").type == DataType::DT_RESOURCE;
  if (is_handle) node.shapes.clear();
  const auto& value = attr_of(def, "value").tensor;
  if (def.op == "Const") node.value = value ? elements_text(*value) : brief_value(param_of(def, "value"));
  node.look = !node.value.empty()                                     ? Look::number
              : facts.holds_weights || is_handle || def.op == "Const" ? Look::weight
                                                                      : Look::input;
  return node;
}

/// Adds the nodes of a file's graph, or of one function or subgraph, to a Sketch. They lie together there.
class FilePart {
 public:
  using Names = std::map<std::string, Operand, std::less<>>;

  const GraphDef& graph;
  const Symbol* symbol;  ///< Null, or what `graph` is the picture of.
  const int first;

  /// `scope` is empty, or ends in a slash. `arguments` are those of a function.
  WEFT_SHARED FilePart(Sketch& sketch, const GraphDef& nodes, const Symbol* source, std::string scope,
                       Names arguments = {})
      : graph(nodes),
        symbol(source),
        first(sketch.size()),
        sketch_(sketch),
        scope_(std::move(scope)),
        index_(nodes.node),
        others_(std::move(arguments)) {
    const GraphFacts facts(graph);
    for (std::size_t at = 0; at < graph.node.size(); ++at) {
      SketchNode node = sketch_node(facts[at], scope_);
      // A symbol's picture puts a variable in the scope of its reader.
      if (symbol != nullptr && node.look == Look::input) node.path = scope_ + symbol->nodes[at].name;
      sketch.add(std::move(node));
    }
    for (int node = first; const NodeDef& def : graph.node) {
      for (const std::string& name : def.input) {
        Operand operand = operand_for(name);
        if (def.op == "Merge" && sketch[operand.node].op == "NextIteration")
          operand.carries = Carries::next_turn;
        sketch[node].inputs.push_back(operand);
      }
      if (attr_of(def, "_next_turn").b && !def.input.empty())
        sketch[node].inputs.back().carries = Carries::next_turn;
      if (attr_of(def, "_is_loop").b) sketch.scopes[sketch[node].path].look = Look::loop;
      const std::string_view outer = sketch[node++].scope();
      if (def.op == "LoopCond" && !outer.empty())
        sketch.scopes[std::string(outer.substr(0, outer.size() - 1))].look = Look::loop;
    }
  }

  /// In a function, an input is `node:argument:position`.
  WEFT_SHARED Operand operand_for(std::string_view name) {
    InputName input = split_input(name);
    if (!scope_.empty() && !index_.find(input.node)) input.node = input.node.substr(0, input.node.find(':'));
    Operand found{0, static_cast<int>((std::min)(input.output, std::size_t{max_symbol_outputs}))};
    if (const auto position = index_.find(input.node)) {
      found.node = first + static_cast<int>(*position);
    } else {
      const auto [other, is_new] = others_.try_emplace(std::string(input.node));
      if (is_new) other->second.node = sketch_.add({.path = scope_ + other->first, .look = Look::missing});
      found = other->second;
    }
    if (input.is_control) found.carries = Carries::control;
    return found;
  }

 private:
  Sketch& sketch_;
  std::string scope_;
  NodeIndex index_;
  Names others_;  // a function's arguments, and names that no node has
};

}  // namespace weft::detail::pictures
