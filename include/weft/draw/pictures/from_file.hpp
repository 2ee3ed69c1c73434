#pragma once

#include <list>
#include <map>
#include <string>
#include <vector>

#include <weft/draw/node_defs.hpp>
#include <weft/draw/pictures/node_def_text.hpp>
#include <weft/draw/pictures/upkeep.hpp>
#include <weft/draw/pictures/vocabulary.hpp>
#include <weft/graph/node.hpp>

namespace weft::detail::pictures {

/// Sketches a GraphDef. The functions that a node calls, or a symbol's subgraphs, go into a scope of the
/// node's name.
class FileSketcher {
 public:
  /// `symbol` is null, or else what `graph` is the picture of.
  WEFT_SHARED static Sketch sketch(const GraphDef& graph, const Symbol* symbol) {
    FileSketcher sketcher(graph);
    sketcher.add_graph(graph, symbol, "", {});

    for (std::size_t next = 0; next < sketcher.calls_.size(); ++next)
      sketcher.open_call(Call(sketcher.calls_[next]));
    symbol != nullptr ? sketcher.add_heads(*symbol) : sketcher.add_unread_values(graph);
    Sketch& made = sketcher.sketch_;
    made.bring_out_inputs(static_cast<int>(graph.node.size()));
    for (int node = 0, count = made.size(); node < count; ++node) {
      if (made[node].look != Look::op) continue;
      translate_op(made, node);
      for (int slot = 0; Operand & input : made[node].inputs) {
        if (input.carries == Carries::data && takes_only_shape(made[node].op, slot))
          input.carries = Carries::shape;
        ++slot;
      }
    }
    return std::move(made);
  }

 private:
  // Calls may recur, or multiply. Beyond these limits they are drawn as single ops.
  static constexpr std::size_t longest_call_path = 1000;
  static constexpr std::size_t most_called_nodes = 100'000;

  using Names = std::map<std::string, Operand, std::less<>>;

  /// One graph's nodes, which lie together in the sketch.
  struct Part {
    int first;
    NodeIndex index;
    Names others;  // a function's arguments, and names that no node has
  };

  struct Call {
    int node;
    const NodeDef* def;
    const Symbol::Node* symbol;
  };

  WEFT_SHARED explicit FileSketcher(const GraphDef& graph) {
    for (const FunctionDef& function : graph.library.function)
      functions_[function.signature.name] = &function;
  }

  WEFT_SHARED static SketchNode sketch_node(const NodeFacts& facts, const std::string& scope) {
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

  /// In a function, an input is `node:argument:position`.
  WEFT_SHARED Operand operand_for(std::string_view name, Part& part, const std::string& scope) {
    InputName input = split_input(name);
    if (!scope.empty() && !part.index.find(input.node))
      input.node = input.node.substr(0, input.node.find(':'));
    Operand found{0, static_cast<int>((std::min)(input.output, std::size_t{max_symbol_outputs}))};
    if (const auto position = part.index.find(input.node)) {
      found.node = part.first + static_cast<int>(*position);
    } else {
      const auto [other, is_new] = part.others.try_emplace(std::string(input.node));
      if (is_new) other->second.node = sketch_.add({.path = scope + other->first, .look = Look::missing});
      found = other->second;
    }
    if (input.is_control) found.carries = Carries::control;
    return found;
  }

  WEFT_SHARED Part add_graph(const GraphDef& graph, const Symbol* symbol, const std::string& scope,
                             Names arguments) {
    Part part{sketch_.size(), NodeIndex(graph.node), std::move(arguments)};
    const GraphFacts facts(graph);
    for (std::size_t at = 0; at < graph.node.size(); ++at) sketch_.add(sketch_node(facts[at], scope));
    for (std::size_t at = 0; at < graph.node.size(); ++at) {
      const NodeDef& def = graph.node[at];
      const int node = part.first + static_cast<int>(at);
      for (const std::string& name : def.input) {
        Operand operand = operand_for(name, part, scope);
        if (def.op == "Merge" && sketch_[operand.node].op == "NextIteration")
          operand.carries = Carries::next_turn;
        sketch_[node].inputs.push_back(operand);
      }
      if (symbol != nullptr ? !symbol->nodes[at].subgraphs.empty() : !callees_of(def).empty())
        calls_.push_back({node, &def, symbol != nullptr ? &symbol->nodes[at] : nullptr});
      const std::string_view outer = sketch_[node].scope();
      if (def.op == "LoopCond" && !outer.empty())
        sketch_.scopes[std::string(outer.substr(0, outer.size() - 1))].look = Look::loop;
    }
    return part;
  }

  WEFT_SHARED void add_heads(const Symbol& symbol) {
    for (const Symbol::Edge& head : symbol.heads)
      sketch_.add_result({static_cast<int>(head.node), head.output},
                         symbol.heads.size() > most_loose_ends ? "results/" : "", "result");
  }

  /// A GraphDef names no results, so they are the values that nothing reads. Of many, only those count that
  /// depend on an input.
  WEFT_SHARED void add_unread_values(const GraphDef& graph) {
    const std::vector<int> order = dependency_order(sketch_);
    List<bool> is_used = set_upkeep_aside(sketch_, order);
    for (const SketchNode& node : sketch_.nodes) {
      for (const Operand& input : node.inputs) is_used[input.node] = true;
    }
    std::vector<int> results;
    for (int node = 0; const NodeDef& def : graph.node) {
      const bool only_acts =
          is_one_of(def.op, "NoOp Assert") || def.op.starts_with("Assign") || is_control_copy(sketch_[node]);
      if (!is_used[node] && !only_acts && !def.input.empty()) results.push_back(node);
      ++node;
    }
    const List<bool> is_fed =
        depending_on(sketch_, order, [](const SketchNode& node) { return node.look == Look::input; });
    if (results.size() > most_loose_ends) std::erase_if(results, [&](int node) { return !is_fed[node]; });
    for (const int node : results) {
      const bool is_loose = results.size() <= most_loose_ends;
      const bool is_copy = sketch_[node].op == "Identity";  // which gets no box
      sketch_.add_result({node}, std::string(is_loose ? "" : sketch_[node].scope()),
                         is_copy ? sketch_[node].path : "result");
    }
  }

  /// By the scope that each gets inside the node's own.
  WEFT_SHARED std::map<std::string, const FunctionDef*> callees_of(const NodeDef& def) const {
    std::map<std::string, const FunctionDef*> callees;
    if (functions_.empty()) return callees;
    const auto add = [&](const std::string& scope, const std::string& name) {
      if (const auto found = functions_.find(name); found != functions_.end()) callees[scope] = found->second;
    };
    add("", def.op);
    for (const auto& [key, value] : def.attr) {
      if (value.func) add(key == "f" ? "" : key + '/', value.func->name);
    }
    return callees;
  }

  /// The node then reads what its callees return, and they read its operands.
  WEFT_SHARED void open_call(const Call& call) {
    const std::string path = sketch_[call.node].path;
    if (path.size() > longest_call_path || called_nodes_ > most_called_nodes) return;
    if (is_one_of(call.def->op, "While StatelessWhile For _foreach _while_loop"))
      sketch_.scopes[path].look = Look::loop;
    if (call.symbol != nullptr) return open_subgraphs(call, path);
    const std::vector<Operand> given = std::exchange(sketch_[call.node].inputs, {});
    const std::size_t first_argument = call.def->op.ends_with("If") && !given.empty() ? 1 : 0;
    std::vector<Operand> returned;
    for (const auto& [inner, function] : callees_of(*call.def)) {
      Names arguments;
      for (std::size_t at = first_argument; const OpDef::ArgDef& argument : function->signature.input_arg) {
        if (at < given.size()) arguments[argument.name] = given[at++];
      }
      const GraphDef& body = body_of(*function);
      const std::string scope = path + '/' + inner;
      Part part = add_graph(body, nullptr, scope, std::move(arguments));
      called_nodes_ += 1 + body.node.size() + function->signature.output_arg.size() + given.size();
      for (const auto& [name, value] : function->ret) returned.push_back(operand_for(value, part, scope));
    }
    if (first_argument > 0) returned.insert(returned.begin(), given[0]);
    SketchNode& node = sketch_[call.node];
    if (returned.size() == 1 && !sketch_.scopes.contains(path)) node.op = "Identity";
    node.inputs = std::move(returned);
  }

  WEFT_SHARED void open_subgraphs(const Call& call, const std::string& path) {
    for (int position = 0; const Symbol& subgraph : call.symbol->subgraphs) {
      const std::string scope =
          call.symbol->subgraphs.size() == 1 ? path + '/' : text(path, "/subgraph", position++, '/');
      const Part part = add_graph(subgraphs_.emplace_back(to_graph_def(subgraph)), &subgraph, scope, {});
      for (const Symbol::Edge& head : subgraph.heads)
        sketch_[call.node].inputs.push_back({part.first + static_cast<int>(head.node), head.output});
    }
  }

  WEFT_SHARED const GraphDef& body_of(const FunctionDef& function) {
    const auto [known, is_new] = bodies_.try_emplace(&function);
    if (is_new) known->second.node = function.node_def;
    return known->second;
  }

  Sketch sketch_;
  std::map<std::string, const FunctionDef*> functions_;
  std::map<const FunctionDef*, GraphDef> bodies_;
  std::list<GraphDef> subgraphs_;
  std::vector<Call> calls_;
  std::size_t called_nodes_ = 0;
};

}  // namespace weft::detail::pictures
