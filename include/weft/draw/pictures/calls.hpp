#pragma once

#include <algorithm>
#include <list>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <weft/draw/node_defs.hpp>
#include <weft/draw/pictures/file_part.hpp>

namespace weft::detail::pictures {

/// Puts the functions that a TensorFlow node calls, or the subgraphs of a symbol's node, into a scope of the
/// node's name. They read its operands, and it reads what they return.
class CallOpener {
 public:
  WEFT_SHARED CallOpener(Sketch& sketch, const FilePart& whole) : sketch_(sketch) {
    for (const FunctionDef& function : whole.graph.library.function)
      functions_[function.signature.name] = &function;
    note_calls(whole);
    for (std::size_t next = 0; next < calls_.size(); ++next) {
      const Call call = calls_[next];
      if (sketch_[call.node].path.size() > longest_path || size_ > most_size) continue;
      call.symbol != nullptr ? open_subgraphs(call.node, *call.symbol) : open_functions(call.node, *call.def);
    }
  }

  /// Has the readers of each call take its results from where they are made. A call that only they read is
  /// then left out.
  WEFT_SHARED void connect_readers() {
    List<bool> is_bypassed(sketch_.size(), false);
    for (SketchNode& node : sketch_.nodes) {
      for (Operand& input : node.inputs) {
        for (std::size_t depth = 0; depth < longest_path && input.carries != Carries::control; ++depth) {
          const auto call = returns_.find(input.node);
          if (call == returns_.end() || input.output >= std::ssize(call->second)) break;
          if (node.look == Look::result && call->second.size() > 1 && input.output == 0) break;
          const Operand& value = call->second.begin()[input.output];
          is_bypassed[input.node] = true;
          input = {value.node, value.output, input.carries};
        }
      }
    }
    for (const SketchNode& node : sketch_.nodes) {
      for (const Operand& input : node.inputs) is_bypassed[input.node] = false;
    }
    for (const auto& [call, results] : returns_) {
      const auto is_control = [](const Operand& input) { return input.carries == Carries::control; };
      if (is_bypassed[call] && std::ranges::none_of(sketch_[call].inputs, is_control))
        sketch_[call].is_left_out = true;
    }
  }

 private:
  // Calls may recur, or multiply. Beyond these limits they are drawn as single ops.
  static constexpr std::size_t longest_path = 1000;
  static constexpr std::size_t most_size = 500'000;  // nodes, inputs and attributes

  struct Call {
    int node;
    const NodeDef* def;
    const Symbol::Node* symbol;
  };

  using Callees = std::map<std::string, const FunctionDef*>;  // by the scope that each gets in the node's

  WEFT_SHARED void note_calls(const FilePart& part) {
    for (std::size_t at = 0; at < part.graph.node.size(); ++at) {
      const NodeDef& def = part.graph.node[at];
      const Symbol::Node* symbol = part.symbol != nullptr ? &part.symbol->nodes[at] : nullptr;
      if (symbol != nullptr ? !symbol->subgraphs.empty() : !callees_of(def).empty())
        calls_.push_back({part.first + static_cast<int>(at), &def, symbol});
      if (part.first > 0) size_ += 1 + def.input.size() + def.attr.size() + def.name.size() / 100;
    }
  }

  WEFT_SHARED Callees callees_of(const NodeDef& def) const {
    Callees callees;
    if (functions_.empty()) return callees;
    const auto add = [&](const std::string& scope, const std::string& name) {
      if (const auto found = functions_.find(name); found != functions_.end()) callees[scope] = found->second;
    };
    add("", def.op);
    for (const auto& [key, value] : def.attr) {
      if (value.func) add(key == "f" ? "" : key + '/', value.func->name);
      for (std::size_t at = 0; value.list && at < value.list->func.size(); ++at)
        add(text(key, at, '/'), value.list->func[at].name);
    }
    return callees;
  }

  /// A value that a loop hands from turn to turn. One that the body only hands on is no state.
  WEFT_SHARED void close_state(int state, Operand next) {
    int source = next.node;
    for (int depth = 0; depth < 8 && sketch_[source].op == "Identity" && !sketch_[source].inputs.empty();
         ++depth)
      source = sketch_[source].inputs[0].node;
    sketch_[state].op = source == state ? "Identity" : "LoopState";
    if (source != state) sketch_[state].inputs.push_back({next.node, next.output, Carries::next_turn});
  }

  WEFT_SHARED void open_functions(int call, const NodeDef& def) {
    const Callees callees = callees_of(def);
    const auto is_saver = [](const NodeDef& node) { return is_one_of(node.op, "SaveV2 RestoreV2"); };
    const std::vector<NodeDef>& first_body = callees.begin()->second->node_def;
    size_ += first_body.size();
    // A SavedModel's saver stays one op, which counts as upkeep.
    if (const auto saver = std::ranges::find_if(first_body, is_saver); saver != first_body.end())
      return void(sketch_[call].op = saver->op);

    const std::string path = sketch_[call].path;
    const bool loops = is_one_of(def.op, "While StatelessWhile");
    const bool branches = is_one_of(def.op, "If StatelessIf Case StatelessCase");
    std::vector<Operand> given, kept;
    for (const Operand& input : sketch_[call].inputs)
      (input.carries == Carries::control || (branches && kept.empty()) ? kept : given).push_back(input);
    for (std::size_t at = 0; loops && at < given.size(); ++at) {
      const SketchNode& start = sketch_[given[at].node];
      given[at] = {sketch_.add({.path = text(path, "/loopstate", at),
                                .op = "LoopState",
                                .inputs = {given[at]},
                                .dtype = start.dtype,
                                .is_backward = sketch_[call].is_backward})};
    }
    if (loops) sketch_.scopes[path].look = Look::loop;
    std::vector<Operand> returned;
    for (const auto& [inner, function] : callees) {
      if (size_ > most_size) break;
      const std::vector<Operand> results = add_function(*function, path + '/' + inner, given);
      if (loops && inner != "body/") continue;
      for (std::size_t at = 0; loops && at < (std::min)(given.size(), results.size()); ++at)
        close_state(given[at].node, results[at]);
      returned.insert(returned.end(), results.begin(), results.end());
    }
    if (loops || callees.size() == 1) returns_[call] = returned;
    kept.insert(branches && !kept.empty() ? kept.begin() + 1 : kept.begin(), returned.begin(),
                returned.end());
    sketch_[call].inputs = std::move(kept);
  }

  WEFT_SHARED std::vector<Operand> add_function(const FunctionDef& function, std::string scope,
                                                const std::vector<Operand>& given) {
    const OpDef& signature = function.signature;
    FilePart::Names arguments;
    for (std::size_t at = 0; at < (std::min)(given.size(), signature.input_arg.size()); ++at)
      arguments[signature.input_arg[at].name] = given[at];
    const auto [body, is_new] = bodies_.try_emplace(&function);
    if (is_new) body->second.node = function.node_def;
    FilePart part(sketch_, body->second, nullptr, std::move(scope), std::move(arguments));
    note_calls(part);
    size_ += 1 + given.size() + signature.output_arg.size();
    std::vector<Operand> results;
    for (const OpDef::ArgDef& output : signature.output_arg) {
      if (const auto value = function.ret.find(output.name); value != function.ret.end())
        results.push_back(part.operand_for(value->second));
    }
    return results;
  }

  WEFT_SHARED static std::vector<std::size_t> numbers_in(const Symbol::Node& node, const std::string& key) {
    std::vector<std::size_t> numbers;
    const auto found = node.attrs.find(key);
    for (std::string_view rest = found == node.attrs.end() ? "" : std::string_view(found->second);
         !rest.empty();) {
      const std::string_view digits = rest.substr(0, rest.find_first_not_of("0123456789"));
      if (const auto number = parse_number<std::size_t>(digits)) numbers.push_back(*number);
      rest.remove_prefix((std::min)(rest.size(), digits.size() + 1));
    }
    return numbers;
  }

  /// For each variable of one of a node's subgraphs, which of the node's operands it is.
  WEFT_SHARED static std::map<std::size_t, std::size_t> operands_by_variable(const Symbol::Node& node,
                                                                             std::string_view role) {
    std::map<std::size_t, std::size_t> operands;
    for (const char* key : {"in_data_locs", "in_state_locs", "remain_locs"}) {
      for (const std::size_t variable : numbers_in(node, key)) operands.emplace(variable, operands.size());
    }
    for (const std::size_t operand : numbers_in(node, text(role, "_input_locs")))
      operands.emplace(operands.size(), operand);
    for (std::size_t at = 0; role.empty() && at < node.inputs.size(); ++at) operands.emplace(at, at);
    return operands;
  }

  WEFT_SHARED void open_subgraphs(int call, const Symbol::Node& node) {
    const std::string path = sketch_[call].path;
    const bool loops = is_one_of(node.op, "_foreach _while_loop");
    const std::vector<Operand> given = std::exchange(sketch_[call].inputs, {});
    if (node.op != "_cond")
      sketch_.scopes[path] = loops ? SketchScope{Look::loop} : SketchScope{Look::composite, node.op};
    std::string_view roles = node.op == "_cond"         ? "cond then else"
                             : node.op == "_while_loop" ? "cond func"
                                                        : "";
    for (std::size_t position = 0; const Symbol& subgraph : node.subgraphs) {
      const std::string_view role = take_until(roles, " ");
      const std::string inner = !role.empty()     ? text(role, '/')
                                : position++ == 0 ? ""
                                                  : text("subgraph", position, '/');
      const FilePart part(sketch_, subgraphs_.emplace_back(to_graph_def(subgraph)), &subgraph,
                          path + '/' + inner);
      note_calls(part);
      std::vector<int> variables;
      for (std::size_t at = 0; at < subgraph.nodes.size(); ++at) {
        if (is_variable(subgraph.nodes[at])) variables.push_back(part.first + static_cast<int>(at));
      }
      for (const auto& [variable, operand] : operands_by_variable(node, role)) {
        if (variable >= variables.size() || operand >= given.size()) continue;
        SketchNode& stand_in = sketch_[variables[variable]];
        stand_in = {.path = std::move(stand_in.path), .op = "Identity", .inputs = {given[operand]}};
      }
      std::vector<Operand> heads;
      for (const Symbol::Edge& head : subgraph.heads)
        heads.push_back({part.first + static_cast<int>(head.node), head.output});
      if (loops && role != "cond") add_turns(node, variables, heads);
      if (!loops && node.subgraphs.size() == 1) returns_[call] = heads;
      sketch_[call].inputs.insert(sketch_[call].inputs.end(), heads.begin(), heads.end());
    }
  }

  /// The heads of a loop's body are the values that it stacks, and then the next states.
  WEFT_SHARED void add_turns(const Symbol::Node& loop, const std::vector<int>& variables,
                             const std::vector<Operand>& heads) {
    for (const std::size_t item : numbers_in(loop, "in_data_locs")) {
      if (item < variables.size()) sketch_[variables[item]].op = "LoopItem";
    }
    const std::vector<std::size_t> states =
        numbers_in(loop, loop.op == "_foreach" ? "in_state_locs" : "func_var_locs");
    for (std::size_t at = 0; at < states.size() && states.size() <= heads.size(); ++at) {
      if (states[at] < variables.size())
        close_state(variables[states[at]], heads[heads.size() - states.size() + at]);
    }
  }

  Sketch& sketch_;
  std::map<std::string, const FunctionDef*> functions_;
  std::map<const FunctionDef*, GraphDef> bodies_;
  std::list<GraphDef> subgraphs_;
  std::vector<Call> calls_;
  std::map<int, std::vector<Operand>> returns_;  // by call, where each result is one value
  std::size_t size_ = 0;
};

}  // namespace weft::detail::pictures
