#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include <weft/interchange/import/op_use.hpp>
#include <weft/transforms/appending.hpp>

// Other frameworks' loops. One becomes weft's loop nodes if every turn has the same shapes and takes the same
// branches, and is unrolled otherwise. The first turn is always converted by itself, which shows the states
// that never change, and those are then read from outside the loop.
namespace weft::detail::inline WEFT_ISA::importing {

/// What a turn gives, or a whole loop, whose outputs are those of its turns along a new first axis.
struct Stepped {
  Values states;
  Values outputs;
};

using Step = std::function<Stepped(const Values& states, const Values& items)>;

/// The turns that a loop has taken, with those of the loops inside it.
class TurnCount {
 public:
  explicit TurnCount(const Limits& limits) : most_(limits.max_iterations) {}

  Index left() const { return most_ - taken_; }

  void take(Index turns, Index times = 1) {
    if (turns > 0 && times > left() / turns)
      fail<ValueError>("the loop runs for more than ", most_, " iterations (Limits::max_iterations)");
    taken_ += turns * times;
  }

 private:
  Index most_;
  Index taken_ = 0;
};

inline bool has_assigned(const Expansion& expansion, const std::map<int, Value>& since) {
  return !std::ranges::equal(since, expansion.assigned, [](const auto& before, const auto& after) {
    return before.first == after.first && before.second.node() == after.second.node();
  });
}

struct LoopForm {
  Index turns;         ///< At most.
  Values sequences{};  ///< Each gives a turn one item.
  bool reversed{};
  /// For a loop that ends once its first state is false. It has no sequences: its one item is the turn's
  /// number.
  TurnCount* limited_by{};
};

template <class Use>
class ImportedLoop {
 public:
  ImportedLoop(const Use& op, LoopForm form, Values starts, Step step)
      : op_(op), form_(std::move(form)), starts_(std::move(starts)), step_(std::move(step)) {}

  /// With no turns, there are no outputs.
  Stepped run() {
    Values states = starts_;
    std::vector<std::vector<V>> outputs;
    for (Index turn = 0; turn < form_.turns && (!is_open_ended() || is_true(states[0])); ++turn) {
      const auto assigned = turn == 0 ? op_.expansion.assigned : decltype(op_.expansion.assigned){};
      const Index left = is_open_ended() ? form_.limited_by->left() : 0;
      if (is_open_ended()) form_.limited_by->take(1);
      Stepped stepped = step_(states, items_at(form_.reversed ? form_.turns - 1 - turn : turn));
      op_.expect(stepped.states.size() == states.size(), "its body takes ", states.size(),
                 " states, but gives ", stepped.states.size());
      if (turn == 0 && form_.turns > 1 && op_.expansion.keeps_loops &&
          !has_assigned(op_.expansion, assigned)) {
        if (auto kept = as_nodes(stepped.states, is_open_ended() ? left - form_.limited_by->left() : 0))
          return *kept;
      }
      states = std::move(stepped.states);
      for (const Value state : states) op_.expansion.remember(state);
      outputs.resize(stepped.outputs.size());
      for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i].push_back(stepped.outputs[i]);
    }
    Stepped whole{std::move(states), {}};
    for (std::vector<V>& each : outputs) {
      if (form_.reversed) std::ranges::reverse(each);
      whole.outputs.push_back(each.size() == 1 ? expand_dims(each[0], axes(0)) : stack(axes(0), each));
    }
    return whole;
  }

 private:
  using V = decltype(std::declval<Use>()[0]);
  using Maker = LoopMaker<std::remove_cvref_t<decltype(std::declval<V>().builder())>>;

  bool is_open_ended() const { return form_.limited_by != nullptr; }
  bool is_true(Value value) const { return op_.template only<bool>(value); }
  Value value(int node) const { return {*op_.expansion.graph, node}; }

  Values items_at(Index turn) const {
    if (is_open_ended()) return {op_.filled(DType::int64, {}, turn)};
    Values items;
    for (const V sequence : form_.sequences) items.push_back(sliced_along(sequence, 0, turn));
    return items;
  }

  bool is_steady(Value state, Value next) const {
    const auto& lists = op_.expansion.lists;
    return !lists.contains(state.node()) && !lists.contains(next.node()) && state.dtype() == next.dtype() &&
           op_.partial_shape(state) == op_.partial_shape(next);
  }

  /// `after_first` are the states after one turn, which took `cost` turns with the loops inside it.
  std::optional<Stepped> as_nodes(const Values& after_first, Index cost) {
    for (std::size_t i = 0; i < starts_.size(); ++i) {
      if (after_first[i].node() == starts_[i].node()) continue;
      if (!is_steady(starts_[i], after_first[i])) return {};
      changing_.push_back(i);
    }
    Index turns = form_.turns;
    if (is_open_ended()) {
      turns = counted(lesser(turns, form_.limited_by->left() / cost + 2));
      if (turns < 2) return {};
    }
    const Values sequences = is_open_ended() ? Values{op_.counting({turns})} : form_.sequences;
    Maker loop(*op_.expansion.graph, vector_of(turns), false, form_.reversed);
    Values items;
    for (const Value sequence : sequences) items.push_back(value(loop.item(sequence.node())));
    if (!trace(loop, items)) return {};
    loop.close();
    if (is_open_ended()) form_.limited_by->take(cost, turns - 1);
    Stepped whole{starts_, {}};
    for (int i = 0; const std::size_t state : changing_)
      whole.states[state] = value(loop.template result<LoopFinal>(loop.states[i++]));
    for (const int output : loop.values)
      whole.outputs.push_back(value(loop.template result<LoopStack>(output)));
    return whole;
  }

  int vector_of(Index turns) const {
    return stretched(V(op_.filled(DType::boolean, {}, true)), {turns}).node();
  }

  /// Converts a turn that stands for all, or finds that none can.
  bool trace(Maker& loop, const Values& items) const {
    Expansion& expansion = op_.expansion;
    Values states = starts_;
    for (const std::size_t i : changing_) states[i] = value(loop.state(starts_[i].node()));
    const std::optional<TurnCount> before = is_open_ended() ? std::optional(*form_.limited_by) : std::nullopt;
    const std::size_t depth = expansion.open_turns.size();
    std::optional<Stepped> stepped;
    expansion.open_turns.push_back(loop.turn());
    try {
      stepped = step_(states, items);
    } catch (const DependsOnTurn& varying) {
      if (varying.turn != loop.turn()) throw;
    }
    expansion.open_turns.resize(depth);
    if (before) *form_.limited_by = *before;
    if (!stepped) return false;
    for (std::size_t i = 0; i < states.size(); ++i) {
      const Value next = stepped->states[i];
      const bool changes = states[i].node() != starts_[i].node();
      if (changes ? !is_steady(states[i], next) : next.node() != states[i].node()) return false;
      if (changes) loop.nexts.push(next.node());
    }
    for (const Value output : stepped->outputs) loop.values.push(output.node());
    return true;
  }

  /// The turns that the loop takes, up to `most`, or 0 if it must be unrolled. They are counted by a loop of
  /// only the states that decide it.
  Index counted(Index most) const {
    if (changing_.empty() || changing_[0] != 0) return most;
    Maker loop(*op_.expansion.graph, vector_of(most), false);
    const V number = value(loop.state(op_.filled(DType::int64, {}, 0).node()));
    loop.nexts.push((number + 1).node());
    if (!trace(loop, {number})) return 0;
    loop.goes_on = loop.states[1];
    keep_deciding_states(loop);
    loop.close();
    return op_.template only<Index>(value(loop.template result<LoopFinal>(number.node())));
  }

  void keep_deciding_states(Maker& loop) const {
    std::set<int> needed;
    for (std::vector pending{loop.states[0], loop.states[1]}; !pending.empty();) {
      const int node = pending.back();
      pending.pop_back();
      if (node <= loop.turn() || !needed.insert(node).second) continue;
      for (const int operand : op_.expansion.graph->operands(node)) pending.push_back(operand);
      const auto state = std::ranges::find(loop.states, node);
      if (state != loop.states.end())
        pending.push_back(loop.nexts[static_cast<int>(state - loop.states.begin())]);
    }
    const List<int> states = std::exchange(loop.states, {});
    const List<int> nexts = std::exchange(loop.nexts, {});
    for (int i = 0; i < states.size(); ++i) {
      if (!needed.contains(states[i])) continue;
      loop.states.push(states[i]);
      loop.nexts.push(nexts[i]);
    }
    loop.values = {};
  }

  const Use& op_;
  LoopForm form_;
  Values starts_;
  Step step_;
  std::vector<std::size_t> changing_;  // among the states
};

/// A turn for each item of some sequences, of which there is at least one.
Stepped scanned(const auto& op, Values starts, Values sequences, bool reversed, const Step& step) {
  const auto length = [&](Value sequence) {
    const Shape shape = op.partial_shape(sequence);
    if (shape.empty() || shape[0] == dynamic)
      fail<ShapeError>("shape ", shape, " has no first axis to go along");
    return shape[0];
  };
  const Index turns = length(sequences[0]);
  for (const Value sequence : sequences) {
    if (length(sequence) != turns)
      fail<ShapeError>("its sequences have ", turns, " and ", length(sequence), " items");
  }
  if (turns > 0)
    return ImportedLoop(op, {turns, std::move(sequences), reversed}, std::move(starts), step).run();
  for (Value& item : sequences)
    item = spread(op, op.filled(item.dtype(), {}, 0), without_first(op.shape_of(item)));
  Values outputs = step(starts, sequences).outputs;
  for (Value& output : outputs) {
    Shape shape = op.shape_of(output);
    shape.insert(0, 0);
    output = op.filled(output.dtype(), shape, 0);
  }
  return {std::move(starts), std::move(outputs)};
}

}  // namespace weft::detail::inline WEFT_ISA::importing
