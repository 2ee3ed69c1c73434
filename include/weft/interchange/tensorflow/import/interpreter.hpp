#pragma once

#include <algorithm>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include <weft/interchange/tensorflow/import/call.hpp>
#include <weft/interchange/tensorflow/import/library.hpp>

namespace weft::detail::inline WEFT_ISA::tensorflow {

/// What the nodes of one import share.
struct Context {
  const Converters& converters;
  Library library;
  Limits limits;
  std::string prefix;
};

/// Converts one step. Calls are inlined, loops unrolled, and only the branches that are taken appear.
class Interpreter final : public Caller {
 public:
  Interpreter(const Context& context, Expansion& expansion) : context_(context), expansion_(expansion) {}

  /// `operands` has a value for each input, control inputs included. Results that are left out are dead.
  Values run(const Step& step, Values operands, const Attrs& bindings = {}) {
    const auto data = operands.begin() + static_cast<std::ptrdiff_t>(step.data_count());
    if (is_merge(step.node) ? std::none_of(operands.begin(), data, is_live)
                            : !std::ranges::all_of(operands, is_live))
      return {};
    if (!step.loop.empty()) return run_loop(step, operands, bindings);
    operands.erase(data, operands.end());
    const Call op{step, expansion_, *this, std::move(operands), bindings};
    return naming(step.node, [&] {
      if (context_.library.signature(step.node.op) != nullptr)
        return call(op.function(NameAttrList{step.node.op, step.node.attr}), op.inputs);
      const auto found = context_.converters.find(step.node.op);
      Call::expect(found != context_.converters.end(), "weft does not support it");
      Values results = found->second(op);
      op.attributes.expect_all_read(step.node.attr, is_inert);
      return results;
    });
  }

  Values call(const NameAttrList& named, const Values& arguments) override {
    const auto found = context_.library.functions.find(named.name);
    Call::expect(found != context_.library.functions.end(), "the graph has no function ",
                 excerpt(named.name));
    const Function& function = found->second;
    Call::expect(function.fault.empty(), "the function ", excerpt(named.name), ": ", function.fault);
    Call::expect(arguments.size() == function.arguments.size(), "the function ", excerpt(named.name),
                 " takes ", function.arguments.size(), " arguments, not ", arguments.size());
    descend();
    Call::expect(++calls_ / most_calls_per_iteration <= context_.limits.max_iterations,
                 "it makes too many calls (Limits::max_iterations)");
    count_steps(function.body, arguments.size() + function.results.size());
    Known known;
    for (std::size_t i = 0; i < arguments.size(); ++i) known[function.arguments[i]] = {arguments[i]};
    for (const auto& step : function.body)
      store(known, *step, run(*step, operands_of(known, *step), named.attr));
    Values results;
    for (const std::string& result : function.results) {
      results.push_back(look_up(known, result));
      Call::expect(is_live(results.back()), "the function ", excerpt(named.name), " has no value for ",
                   excerpt(result));
    }
    --depth_;
    return results;
  }

  void count_iteration() override {
    Call::expect(++iterations_ <= context_.limits.max_iterations, "the loop runs for more than ",
                 context_.limits.max_iterations, " iterations (Limits::max_iterations)");
  }

 private:
  static constexpr Index most_calls_per_iteration = 64;

  using Known = std::unordered_map<std::string_view, Values>;

  void count_steps(const Body& steps, std::size_t values_passed) {
    expansion_.budget().count_nodes(1, values_passed);
    for (const auto& step : steps) expansion_.budget().count_nodes(1, step->node.input.size());
  }

  /// Goes into a call or a loop.
  void descend() {
    Call::expect(++depth_ <= context_.limits.max_nesting, "calls and loops nest more than ",
                 context_.limits.max_nesting, " deep (Limits::max_nesting)");
  }

  /// Only the innermost node is named.
  template <class Action>
  Values naming(const NodeDef& node, Action action) {
    const auto described = [&](const Error& error) {
      return std::exchange(is_named_, true) ? error.what()
                                            : text("node ", excerpt(context_.prefix + node.name), " (",
                                                   printable(node.op), "): ", error.what());
    };
    try {
      return action();
    } catch (const ShapeError& error) {
      throw ShapeError(described(error));
    } catch (const TypeError& error) {
      throw TypeError(described(error));
    } catch (const Error& error) {
      throw ValueError(described(error));
    }
  }

  static Value look_up(const Known& known, std::string_view input) {
    const InputName name = split_input(input);
    const auto found = known.find(name.node);
    Call::expect(found != known.end(), "there is no node ", excerpt(name.node), " in this loop or function");
    const Values& results = found->second;
    if (results.empty()) return {};
    if (name.is_control) return is_live(results[0]) ? results[0] : results.back();
    Call::expect(name.output < results.size(), "there is no ", excerpt(input), ": its op has ",
                 results.size(), " results");
    return results[name.output];
  }

  static Values operands_of(const Known& known, const Step& step) {
    Values operands;
    for (const std::string& input : step.node.input) operands.push_back(look_up(known, input));
    return operands;
  }

  static void store(Known& known, const Step& step, Values results) {
    results.resize((std::max)(results.size(), step.exits.size()));
    for (std::size_t i = 0; i < step.exits.size(); ++i) known[step.exits[i]] = {results[i]};
    if (step.loop.empty()) known[step.node.name] = std::move(results);
  }

  /// TensorFlow 1's dataflow, one iteration after another, until nothing is passed to the next.
  Values run_loop(const Step& loop, const Values& operands, const Attrs& bindings) {
    return naming(loop.node, [&] {
      descend();
      Known outside;
      for (std::size_t i = 0; i < loop.data_count(); ++i) outside[loop.node.input[i]] = {operands[i]};
      Known known;
      for (const auto& step : loop.loop) {
        if (is_next_iteration(step->node)) known[step->node.name] = {};
      }
      Values results(loop.exits.size());
      for (bool is_first = true; iterate(loop, outside, is_first, known, bindings); is_first = false)
        count_iteration();
      for (std::size_t i = 0; i < results.size(); ++i) results[i] = look_up(known, loop.exits[i]);
      --depth_;
      return results;
    });
  }

  bool iterate(const Step& loop, const Known& outside, bool is_first, Known& known, const Attrs& bindings) {
    count_steps(loop.loop, 0);
    Known next;
    for (const auto& step : loop.loop) {
      const NodeDef& node = step->node;
      if (is_enter(node)) {
        Call::expect(step->data_count() == 1, excerpt(node.name), " must have one input");
        const bool is_given = is_first || attr_of(node, "is_constant").b.value_or(false);
        known[node.name] = is_given ? outside.at(node.input[0]) : Values{};
      } else {
        store(is_next_iteration(node) ? next : known, *step, run(*step, operands_of(known, *step), bindings));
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

  const Context& context_;
  Expansion& expansion_;
  int depth_ = 0;
  Index calls_ = 0;
  Index iterations_ = 0;
  bool is_named_ = false;
};

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
