#pragma once

#include <algorithm>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include <weft/interchange/import/importer.hpp>
#include <weft/interchange/import/loops.hpp>
#include <weft/interchange/tensorflow/import/library.hpp>
#include <weft/interchange/tensorflow/import/node_def_use.hpp>

namespace weft::detail::inline WEFT_ISA::tensorflow {

/// The key of the converter for a whole loop of TensorFlow 1. No op has that name.
inline constexpr std::string_view frame_op = "(frame)";

/// What the nodes of one import share.
struct Context {
  const Converters& converters;
  Library library;
  Limits limits;
  std::string prefix;
};

/// Converts one statement. Calls are inlined, and only the branches that are taken appear.
class Interpreter {
 public:
  /// The results so far, by node.
  using Known = std::unordered_map<std::string_view, Values>;

  TurnCount turns;

  Interpreter(const Context& context, Expansion& expansion)
      : turns(context.limits), context_(context), expansion_(expansion) {}

  /// `operands` has a value for each input, control inputs included. It gives no results
  /// on a branch that is not taken, where TensorFlow calls them dead.
  Values run(const Statement& statement, Values operands, const Attrs& bindings = {}) {
    const auto data = operands.begin() + static_cast<std::ptrdiff_t>(statement.data_count());
    if (is_merge(statement.node) ? std::none_of(operands.begin(), data, is_live)
                                 : !std::ranges::all_of(operands, is_live))
      return {};
    operands.erase(data, operands.end());
    const NodeDefUse op{{expansion_, std::move(operands)}, statement, *this, bindings};
    return errors_.naming(context_.prefix, statement.node, [&] {
      if (!statement.loop.empty()) {
        const Descent descent(*this);
        const auto frames = context_.converters.find(frame_op);
        return frames != context_.converters.end() ? frames->second(op) : run_dataflow(op);
      }
      if (context_.library.signature(statement.node.op) != nullptr)
        return call(op.function(NameAttrList{statement.node.op, statement.node.attr}), op.inputs);
      return importing::convert(context_.converters, op, op.node.attr, is_inert);
    });
  }

  Values call(const NameAttrList& named, const Values& arguments) {
    const auto found = context_.library.functions.find(named.name);
    expect(found != context_.library.functions.end(), "the graph has no function ", excerpt(named.name));
    const Function& function = found->second;
    expect(function.fault.empty(), "the function ", excerpt(named.name), ": ", function.fault);
    expect(arguments.size() == function.arguments.size(), "the function ", excerpt(named.name), " takes ",
           function.arguments.size(), " arguments, not ", arguments.size());
    const Descent descent(*this);
    expect(++calls_ / most_calls_per_iteration <= context_.limits.max_iterations,
           "it makes too many calls (Limits::max_iterations)");
    count_statements(function.body, arguments.size() + function.results.size());
    Known known;
    for (std::size_t i = 0; i < arguments.size(); ++i) known[function.arguments[i]] = {arguments[i]};
    for (const auto& statement : function.body)
      store(known, *statement, run(*statement, look_up_all(known, statement->node.input), named.attr));
    Values results;
    for (const std::string& result : function.results) {
      results.push_back(look_up(known, result));
      expect(is_live(results.back()), "the function ", excerpt(named.name), " has no value for ",
             excerpt(result));
    }
    return results;
  }

  /// A loop of TensorFlow 1 as its dataflow has it: one iteration after another, until nothing is passed to
  /// the next.
  Values run_dataflow(const NodeDefUse& loop) {
    Known known;
    for (bool is_first = true; iterate(loop, is_first, known); is_first = false) turns.take(1);
    return look_up_all(known, loop.statement.exits);
  }

  /// One iteration, from and into what the NextIteration nodes hold in `known`. Returns whether it passes
  /// anything on. With `decision`, the LoopCond gives that in place of its input.
  bool iterate(const NodeDefUse& loop, bool is_first, Known& known, const Values* decision = nullptr) {
    const Body& body = loop.statement.loop;
    count_statements(body, 0);
    Known outside;
    for (int i = 0; i < loop.size(); ++i)
      outside[loop.node.input[static_cast<std::size_t>(i)]] = {loop.given(i)};
    for (const auto& statement : body) {
      if (is_next_iteration(statement->node)) known.try_emplace(statement->node.name);
    }
    Known next;
    for (const auto& statement : body) {
      const NodeDef& node = statement->node;
      if (is_enter(node)) {
        expect(statement->data_count() == 1, excerpt(node.name), " must have one input");
        const bool is_given = is_first || attr_of(node, "is_constant").b.value_or(false);
        known[node.name] = is_given ? outside.at(node.input[0]) : Values{};
      } else if (decision != nullptr && node.op == "LoopCond") {
        known[node.name] = *decision;
      } else {
        store(is_next_iteration(node) ? next : known, *statement,
              run(*statement, look_up_all(known, statement->node.input), loop.bindings));
      }
    }
    bool goes_on = false;
    for (auto& [name, values] : next) {
      if (!values.empty()) expansion_.remember(values[0]);
      goes_on = goes_on || !values.empty();
      known[name] = std::move(values);
    }
    return goes_on;
  }

  static Value look_up(const Known& known, std::string_view input) {
    const InputName name = split_input(input);
    const auto found = known.find(name.node);
    expect(found != known.end(), "there is no node ", excerpt(name.node), " in this loop or function");
    const Values& results = found->second;
    if (results.empty()) return {};
    if (name.is_control) return is_live(results[0]) ? results[0] : results.back();
    expect(name.output < results.size(), "there is no ", excerpt(input), ": its op has ", results.size(),
           " results");
    return results[name.output];
  }

  static Values look_up_all(const Known& known, const std::vector<std::string>& names) {
    Values values;
    for (const std::string& name : names) values.push_back(look_up(known, name));
    return values;
  }

 private:
  static constexpr Index most_calls_per_iteration = 64;

  static void expect(bool holds, const auto&... otherwise) { NodeDefUse::expect(holds, otherwise...); }

  void count_statements(const Body& statements, std::size_t values_passed) {
    expansion_.budget().count_nodes(1, values_passed);
    for (const auto& statement : statements) expansion_.budget().count_nodes(1, statement->node.input.size());
  }

  /// While it lives, the interpreter is in one more call or loop.
  class Descent {
   public:
    explicit Descent(Interpreter& interpreter) : depth_(interpreter.depth_) {
      const int most = interpreter.context_.limits.max_nesting;
      expect(depth_ < most, "calls and loops nest more than ", most, " deep (Limits::max_nesting)");
      ++depth_;
    }
    Descent(const Descent&) = delete;
    Descent& operator=(const Descent&) = delete;
    ~Descent() { --depth_; }

   private:
    int& depth_;
  };

  static void store(Known& known, const Statement& statement, Values results) {
    results.resize((std::max)(results.size(), statement.exits.size()));
    for (std::size_t i = 0; i < statement.exits.size(); ++i) known[statement.exits[i]] = {results[i]};
    if (statement.loop.empty()) known[statement.node.name] = std::move(results);
  }

  const Context& context_;
  Expansion& expansion_;
  int depth_ = 0;
  Index calls_ = 0;
  NodeErrors errors_;
};

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
