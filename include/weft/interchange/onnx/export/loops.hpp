#pragma once

#include <functional>
#include <vector>

#include <weft/interchange/onnx/export/writer.hpp>
#include <weft/transforms/loop_body.hpp>

// weft's loops (ops/loops/parts.hpp) as ONNX's Scan, or as its Loop if they have no sequence or may end
// early.
//
// Nodes outside a loop may ask for the shape of a value inside it. So a body is written twice: first among
// the other nodes, as a *trial turn* on the states' starts and on items of zeros, and then as the subgraph.
// Only what gives an open extent is left of the trial turn in the end.
namespace weft::detail::onnx_export {

WEFT_SHARED inline void add_trial_turn_exporters(Exporters& table) {
  table.add("LoopTurn", [](const Writer& w) { return w.draft.number(DType::int64, 0); });
  table.add("LoopState", [](const Writer& w) { return w.in[0]; });
  table.add("LoopItem",
            [](const Writer& w) { return filled(w.draft.number(w.node.dtype, 0), sizes_of(w.in[2])); });
}

class LoopExport {
 public:
  /// `written` has a term for each node so far, and gets those of the loop's `results`. `write` writes a node
  /// from the terms that its operands have there.
  LoopExport(const GraphBuilder& graph, int loop, List<int> results, List<Term>& written,
             std::function<Term(int)> write)
      : graph_(graph),
        results_(std::move(results)),
        body_(graph, loop, as_span(values_of(graph, results_))),
        written_(written),
        write_(std::move(write)) {
    for (const int node : body_.members) {
      if (body_.is_own(node, Meaning::state)) states_.push_back(node);
      if (body_.is_own(node, Meaning::item)) items_.push_back(node);
    }
  }

  WEFT_SHARED void write() {
    const Term length = extent(written_[body_.turns()], 0);
    const Term limit = written_[body_.operand(Loop::limit)];
    const bool is_limited = known_integer(limit).value_or(0) >= 0;
    const Term count = is_limited ? where(limit < 0, length, minimum(limit, length)) : length;
    // Runtimes need a Scan to have a turn, and one mode of a Jacobian may have none.
    const bool may_be_empty = known_integer(length) == 0 ||
                              (!known_integer(length) && graph_[body_.turns()].op == Directions::name);
    const bool scans = !items_.empty() && !is_limited && !body_.may_end_early() && !may_be_empty;
    const Terms starts = start_states(length);
    const Terms last = scans ? write_scan(starts) : write_loop(starts, count);
    const Term taken = body_.may_end_early() ? unsqueeze(last[starts.size() - 1], {0}) : count;
    auto sum = last.begin() + std::ssize(states_);
    auto stack = last.begin() + std::ssize(starts);
    for (const int result : results_) {
      const auto state = std::ranges::find(states_, value_of(result));
      written_[result] = is_a<LoopSum>(graph_, result)     ? *sum++
                         : is_a<LoopCount>(graph_, result) ? as_scalar(taken)
                         : is_a<LoopFinal>(graph_, result) ? last.begin()[state - states_.begin()]
                         : scans                           ? *stack++
                                                           : whole_stack(*stack++, result, taken, length);
    }
  }

 private:
  int value_of(int result) const { return operand_of(graph_, result, 1); }

  /// Of a sum, or of each item of a stack.
  Sizes value_sizes(int result) const {
    const int like = operand_of(graph_, result, 2);
    return like < body_.loop ? sizes_of(written_[like], is_a<LoopStack>(graph_, result) ? 1 : 0)
                             : sizes_of(written_[value_of(result)]);
  }

  /// weft's states, the sums, and for a loop that may end early the count of turns.
  WEFT_SHARED Terms start_states(const Term& length) const {
    Terms starts;
    for (const int state : states_) starts.push_back(written_[body_.source_of(state)]);
    for (const int result : results_) {
      if (is_a<LoopSum>(graph_, result))
        starts.push_back(filled(length.draft->number(graph_.dtype(result), 0), value_sizes(result)));
    }
    if (body_.may_end_early()) starts.push_back(number_like(length, 0));
    return starts;
  }

  Terms sequences() const {
    Terms all;
    for (const int item : items_) all.push_back(written_[body_.source_of(item)]);
    return all;
  }

  WEFT_SHARED Turn write_turn(const Terms& states, const Terms& items) {
    const Terms outside(written_.begin(), written_.end());
    for (std::size_t at = 0; at < states_.size(); ++at) written_[states_[at]] = states[at];
    for (std::size_t at = 0; at < items_.size(); ++at) written_[items_[at]] = items[at];
    for (const int node : body_.members) {
      if (!body_.is_variable(node)) written_[node] = write_(node);
    }
    Turn turn;
    for (const int state : states_) turn.states.push_back(written_[body_.next_of(state)]);
    for (const int result : results_) {
      const Term& value = written_[value_of(result)];
      if (is_a<LoopSum>(graph_, result)) turn.states.push_back(states[turn.states.size()] + value);
      if (is_a<LoopStack>(graph_, result)) turn.stacked.push_back(value);
    }
    if (body_.may_end_early()) {
      turn.states.push_back(states.back() + 1);
      turn.goes_on = any(written_[body_.next_of(body_.operand(Loop::goes_on))]);
    }
    std::ranges::copy(outside, written_.begin());
    return turn;
  }

  WEFT_SHARED Terms write_scan(const Terms& starts) {
    return scan(starts, sequences(), body_.order().reversed,
                [&](const Terms& states, const Terms& items) { return write_turn(states, items); });
  }

  WEFT_SHARED Terms write_loop(const Terms& starts, const Term& count) {
    const Term goes_on = body_.may_end_early() ? any(written_[body_.operand(Loop::goes_on)]) : Term{};
    const Term last = as_scalar(count - 1);
    const auto turn = [&](const Term& number, const Terms& states) {
      Terms items = sequences();
      for (Term& item : items) item = gather(item, body_.order().reversed ? last - number : number, 0);
      return write_turn(states, items);
    };
    return repeat(count, starts, turn, goes_on);
  }

  /// What a Loop has stacked, in the order of the items and with zeros for the turns that it has not taken.
  /// With no turn, a runtime cannot tell an item's shape.
  WEFT_SHARED Term whole_stack(Term stack, int result, const Term& taken, const Term& length) const {
    if (known_integer(taken).value_or(0) == 0) {
      const Sizes sizes = joined({{taken}, value_sizes(result)});
      stack = call("Reshape", {stack, as_vector(*stack.draft, sizes)}, shape_with(sizes), {{"allowzero", 1}});
    }
    if (body_.order().reversed) stack = flip(stack, {0});
    if (taken.id == length.id) return stack;
    Sizes after = margins_of(stack, {});
    after[0] = length - taken;
    return pad(stack, margins_of(stack, {}), after);
  }

  const GraphBuilder& graph_;
  List<int> results_;
  LoopBody<GraphBuilder> body_;
  List<Term>& written_;
  std::function<Term(int)> write_;
  std::vector<int> states_;
  std::vector<int> items_;
};

}  // namespace weft::detail::onnx_export
