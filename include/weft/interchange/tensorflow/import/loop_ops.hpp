#pragma once

#include <algorithm>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/interchange/tensorflow/import/control_ops.hpp>
#include <weft/interchange/tensorflow/import/list_ops.hpp>

// TensorFlow's loops collect their outputs in lists, which would have them unrolled. So a write to a list
// that the loop never reads waits: its index and its item become outputs, and one scatter follows the loop.
namespace weft::detail::inline WEFT_ISA::tensorflow {

/// Gives what `convert` does. If that throws an `Abandoned`, it undoes what the attempt changed.
template <class Abandoned>
std::optional<Values> attempted(const NodeDefUse& op, const auto& convert) {
  const auto assigned = op.expansion.assigned;
  const auto open_turns = op.expansion.open_turns;
  const TurnCount turns = op.caller.turns;
  try {
    return convert();
  } catch (const Abandoned&) {
    op.expansion.assigned = assigned;
    op.expansion.open_turns = open_turns;
    op.caller.turns = turns;
    return std::nullopt;
  }
}

template <class Use>
class WhileLoop {
 public:
  WhileLoop(const Use& op, std::function<Value(const Values&)> condition,
            std::function<Values(const Values&)> body)
      : op_(op), condition_(std::move(condition)), body_(std::move(body)) {}

  /// Gives the last states.
  Values run(const Values& starts) {
    for (std::size_t i = 0; i < starts.size(); ++i) {
      if (op_.expansion.lists.contains(starts[i].node())) lists_.push_back(i);
    }
    const auto is_in_a_turn = [&](std::size_t i) { return list(starts[i]).turn != nullptr; };
    if (!lists_.empty() && op_.expansion.keeps_loops && std::ranges::none_of(lists_, is_in_a_turn)) {
      if (const auto lasts = attempted<WritesCannotWait>(op_, [&] { return with_waiting_writes(starts); }))
        return *lasts;
    }
    return repeated(starts, [&](const Values& states) { return Stepped{body_(states), {}}; }).states;
  }

 private:
  using V = decltype(std::declval<Use>()[0]);

  struct Write {
    std::size_t state;
    Shape item;
    bool is_in_place;  // as to a TensorArray

    bool operator==(const Write&) const = default;
  };

  /// While it lives, writes to the lists among some states wait.
  class Marks {
   public:
    Marks(const WhileLoop& loop, const Values& states) {
      for (const std::size_t i : loop.lists_) marked_.push_back(&loop.list(states[i]));
      for (ItemList* items : marked_)
        items->turn = std::make_shared<ItemList::Turn>(ItemList::Turn{loop.op_.expansion.open_turns.size()});
    }
    Marks(const Marks&) = delete;
    Marks& operator=(const Marks&) = delete;
    ~Marks() {
      for (ItemList* items : marked_) {
        items->turn.reset();
        items->pending.clear();
      }
    }

   private:
    std::vector<ItemList*> marked_;
  };

  ItemList& list(Value value) const { return ItemList::at(op_.expansion, value); }

  /// See NodeDefUse::is_true.
  Value goes_on(const Values& states) const {
    const V condition = condition_(states);
    const Shape shape = op_.shape_of(condition);
    return shape.empty() ? as_type(condition, DType::boolean)
                         : op_.number(DType::boolean, element_count(shape) > 0);
  }

  Stepped repeated(Values starts, const auto& turn) const {
    starts.insert(starts.begin(), goes_on(starts));
    const LoopForm form{(std::numeric_limits<Index>::max)(), {}, false, &op_.caller.turns};
    Stepped whole = ImportedLoop(op_, form, starts, [&](const Values& states, const Values& /*number*/) {
                      Stepped stepped = turn(from(states, 1));
                      stepped.states.insert(stepped.states.begin(), goes_on(stepped.states));
                      return stepped;
                    }).run();
    whole.states.erase(whole.states.begin());
    return whole;
  }

  /// Every turn must write alike.
  Stepped turn_with_waiting_writes(const Values& states) {
    const Marks marks(*this, states);
    Stepped stepped{body_(states), {}};
    std::vector<Write> writes;
    for (const std::size_t i : lists_) {
      if (i >= stepped.states.size() || !op_.expansion.lists.contains(stepped.states[i].node()))
        throw WritesCannotWait{};
      const ItemList& after = list(stepped.states[i]);
      if (after.turn != list(states[i]).turn || (after.turn->has_read && !after.pending.empty()))
        throw WritesCannotWait{};
      for (const auto& [index, item] : after.pending) {
        writes.push_back({i, op_.shape_of(item), stepped.states[i].node() == states[i].node()});
        stepped.outputs.insert(stepped.outputs.end(), {reshape(V(index), Shape{}), item});
      }
      stepped.states[i] = states[i];
    }
    // A condition that looks at a list would miss the writes.
    const auto assigned = op_.expansion.assigned;
    condition_(stepped.states);
    if (has_assigned(op_.expansion, assigned)) throw WritesCannotWait{};
    const auto is_read = [&](const Write& write) { return list(states[write.state]).turn->has_read; };
    if ((writes_ && writes != *writes_) || std::ranges::any_of(writes, is_read)) throw WritesCannotWait{};
    writes_ = std::move(writes);
    return stepped;
  }

  Values with_waiting_writes(const Values& starts) {
    Stepped whole = repeated(starts, [&](const Values& states) { return turn_with_waiting_writes(states); });
    const std::vector<Write> writes = writes_.value_or(std::vector<Write>{});
    std::vector<ItemList> written;
    for (std::size_t i = 0; i < writes.size(); ++i) {
      // Several writes of one turn could be in either order with the next turn's.
      if (i > 0 && writes[i - 1].state == writes[i].state) throw WritesCannotWait{};
      const ItemList& before = list(starts[writes[i].state]);
      const V items = whole.outputs[2 * i + 1];
      written.emplace_back(before.size(), before.item_shape).whole =
          scatter(as_tensor(before, items.dtype(), writes[i].item), V(whole.outputs[2 * i]), items, axes(0));
    }
    for (std::size_t i = 0; i < writes.size(); ++i) {
      Value& state = whole.states[writes[i].state];
      writes[i].is_in_place ? void(list(state) = written[i]) : void(state = written[i].to_value(op_));
    }
    return whole.states;
  }

  /// Items that are not written are zeros.
  V as_tensor(const ItemList& items, DType dtype, const Shape& item) const {
    Shape shape = item;
    shape.insert(0, items.size());
    V all = is_live(items.whole) ? items.whole : spread(op_, V(op_.number(dtype, 0)), shape);
    if (all.dtype() != dtype || op_.shape_of(all) != shape) throw WritesCannotWait{};
    for (Index at = 0; is_live(items.first_written()) && at < items.size(); ++at) {
      if (!is_live(items[at])) continue;
      if (items[at].dtype() != dtype || op_.shape_of(items[at]) != item) throw WritesCannotWait{};
      all = scatter(all, V(op_.number(DType::int64, at)), V(items[at]), axes(0));
    }
    return all;
  }

  const Use& op_;
  std::function<Value(const Values&)> condition_;
  std::function<Values(const Values&)> body_;
  std::vector<std::size_t> lists_;  // among the states
  std::optional<std::vector<Write>> writes_;
};

/// A loop of TensorFlow 1 in the form that `while_loop` gives it: one LoopCond, and a Merge for each state.
struct PlainFrame {
  std::vector<std::string_view> states;  // the names of their NextIteration nodes
  Values starts;
  const NodeDef* decision = nullptr;

  static std::optional<PlainFrame> of(const NodeDefUse& loop) {
    std::map<std::string_view, const NodeDef*> nodes;
    for (const auto& statement : loop.statement.loop) nodes[statement->node.name] = &statement->node;
    const auto source = [&](const std::string& input) {
      const auto found = nodes.find(split_input(input).node);
      return found == nodes.end() ? nullptr : found->second;
    };
    const auto enters_once = [](const NodeDef* node) {
      return node != nullptr && is_enter(*node) && !attr_of(*node, "is_constant").b.value_or(false);
    };
    PlainFrame frame;
    std::size_t passed_on = 0;
    for (const auto& [name, node] : nodes) {
      if (node->op.starts_with("Ref") ||
          (node->op == "LoopCond" && std::exchange(frame.decision, node) != nullptr))
        return std::nullopt;
      passed_on += is_next_iteration(*node) ? 1U : 0U;
      if (std::ranges::none_of(node->input, enters_once, source)) continue;
      const NodeDef* next = is_merge(*node) && node->input.size() == 2 ? source(node->input[1]) : nullptr;
      if (next == nullptr || !is_next_iteration(*next) || source(node->input[0])->input.empty())
        return std::nullopt;
      const auto input = std::ranges::find(loop.node.input, source(node->input[0])->input[0]);
      frame.states.push_back(next->name);
      frame.starts.push_back(loop.given(static_cast<int>(input - loop.node.input.begin())));
    }
    const bool is_plain =
        frame.decision != nullptr && !frame.decision->input.empty() && passed_on == frame.states.size();
    return is_plain ? std::optional(frame) : std::nullopt;
  }
};

/// The condition, the body and the exits are each an iteration, with the LoopCond held at nothing, true or
/// false.
Values run_frame(const auto& loop) {
  struct NotPlain {};
  const std::optional<PlainFrame> frame = PlainFrame::of(loop);
  const auto iterated = [&](const Values& states, const Values& decision) {
    Interpreter::Known known;
    for (std::size_t i = 0; i < states.size(); ++i) known[frame->states[i]] = {states[i]};
    const auto assigned = loop.expansion.assigned;
    loop.caller.iterate(loop, false, known, &decision);
    if (has_assigned(loop.expansion, assigned)) throw NotPlain{};
    return known;
  };
  const auto live = [](const Interpreter::Known& known, std::string_view name) {
    const Value value = Interpreter::look_up(known, name);
    if (!is_live(value)) throw NotPlain{};
    return value;
  };
  const auto condition = [&](const Values& states) {
    return live(iterated(states, {}), frame->decision->input[0]);
  };
  const auto body = [&](const Values& states) {
    const Interpreter::Known known = iterated(states, {loop.number(DType::boolean, true)});
    Values nexts;
    for (const std::string_view name : frame->states) nexts.push_back(live(known, name));
    return nexts;
  };
  const auto as_while_loop = [&] {
    const Values lasts = WhileLoop(loop, condition, body).run(frame->starts);
    return Interpreter::look_up_all(iterated(lasts, {loop.number(DType::boolean, false)}),
                                    loop.statement.exits);
  };
  const std::optional<Values> exits = frame ? attempted<NotPlain>(loop, as_while_loop) : std::nullopt;
  return exits ? *exits : loop.caller.run_dataflow(loop);
}

WEFT_SHARED inline void add_loops(Converters& table) {
  add<"While StatelessWhile">(table, [](auto& op) {
    const auto condition = [&, function = op.function("cond")](const Values& states) {
      const Values results = op.caller.call(function, states);
      op.expect(results.size() == 1, "the condition must have one result");
      return results[0];
    };
    const auto body = [&, function = op.function("body")](const Values& states) {
      return op.caller.call(function, states);
    };
    return or_done(op, WhileLoop(op, condition, body).run(op.inputs));
  });
  add_as<"LoopCond">(table, frame_op, [](auto& op) { return run_frame(op); });
}

}  // namespace weft::detail::inline WEFT_ISA::tensorflow
