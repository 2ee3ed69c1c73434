#pragma once

#include <weft/transforms/appending.hpp>

namespace weft::detail {

constexpr LoopTurn::Attributes order_of(const NodeBuilder auto& builder, int loop) {
  return known_attributes<LoopTurn>(builder, operand_of(builder, loop, Loop::turn));
}

/// Whether a node is a Loop whose turns are independent.
constexpr bool is_map(const NodeBuilder auto& builder, int node) {
  return is_a<Loop>(builder, node) && order_of(builder, node).independent;
}

/// The part of a loop's body that some of its values need. A loop inside it belongs to it whole.
template <NodeBuilder Builder>
class LoopBody {
 public:
  const int loop;
  const int turn;
  const int state_count;
  List<int> members;   ///< In order. The loop's own states and items are among them.
  List<int> captures;  ///< What the other members read from outside.

  constexpr LoopBody(const Builder& builder, int loop_node, std::span<const int> values)
      : loop(loop_node),
        turn(operand_of(builder, loop, Loop::turn)),
        state_count(known_attributes<Loop>(builder, loop).states),
        builder_(builder),
        marks_(loop) {
    find_inside();
    for (const int value : values) reach(value);
    if (may_end_early()) reach(operand(Loop::goes_on));
    follow_reads();
    for (int node = 0; node < loop; ++node) {
      if (marks_[node].is_reached) (marks_[node].is_inside ? members : captures).push(node);
    }
  }

  constexpr int operand(int i) const { return operand_of(builder_, loop, i); }
  constexpr int turns() const { return operand_of(builder_, turn, 0); }
  constexpr LoopTurn::Attributes order() const { return order_of(builder_, loop); }
  constexpr bool may_end_early() const { return operand(Loop::goes_on) != turn; }
  constexpr bool is_inside(int node) const { return marks_[node].is_inside; }

  constexpr bool is_own(int node, Meaning part) const {
    return builder_.op(node).meaning == part && operand_of(builder_, node, 1) == turn;
  }
  constexpr bool is_variable(int node) const {
    return is_own(node, Meaning::state) || is_own(node, Meaning::item);
  }

  /// The start of a state, or the sequence of an item.
  constexpr int source_of(int variable) const { return operand_of(builder_, variable, 0); }

  constexpr int source_or_self(int node) const { return is_variable(node) ? source_of(node) : node; }

  constexpr int next_of(int state) const {
    int position = Loop::first_state;
    while (operand(position) != state) ++position;
    return operand(position + state_count);
  }

  /// By node: whether it `is_source`, or follows from one in any turn. With `by_derivatives`, only ways that
  /// a derivative can take count.
  constexpr List<bool> following(auto is_source, bool by_derivatives) const {
    List<bool> follows(loop, false);
    for (const int capture : captures) follows[capture] = is_source(capture);
    for (const int node : members) follows[node] = is_variable(node) && is_source(node);
    for (bool again = true; again;) {
      again = false;
      for (const int node : members) {
        if (builder_.op(node).meaning == Meaning::loop) again |= pass_to_states(node, follows);
        if (!follows[node] && !is_variable(node)) follows[node] = reads_any(node, follows, by_derivatives);
      }
      again |= pass_to_states(loop, follows);
    }
    return follows;
  }

 private:
  struct Mark {
    bool is_inside = false;
    bool is_reached = false;
  };

  /// Of a loop's part, or else -1.
  constexpr int turn_of(int node) const {
    switch (builder_.op(node).meaning) {
      case Meaning::item:
      case Meaning::state: return operand_of(builder_, node, 1);
      case Meaning::loop: return operand_of(builder_, node, Loop::turn);
      case Meaning::loop_result: return turn_of(operand_of(builder_, node, 0));
      default: return -1;
    }
  }

  constexpr void find_inside() {
    marks_[turn].is_inside = true;
    for (int node = turn + 1; node < loop; ++node) {
      if (marks_[node].is_inside) continue;
      const OpInfo& op = builder_.op(node);
      int i = 0;
      for (const int read : operands_of(builder_, node))
        marks_[node].is_inside |= op.role(i++) != Role::shape && marks_[read].is_inside;
      if (!marks_[node].is_inside || !is_loop_part(op.meaning)) continue;
      if (const int own = turn_of(node); own == turn) {
        marks_[node].is_inside = is_variable(node);
      } else if (!std::exchange(marks_[own].is_inside, true)) {
        node = own;  // and once more from there
      }
    }
  }

  constexpr void reach(int node) {
    if (node != turn && !std::exchange(marks_[node].is_reached, true) && is_inside(node)) unread_.push(node);
  }

  constexpr void follow_reads() {
    for (int at = 0; at < unread_.size(); ++at) {
      const int node = unread_[at];
      if (is_own(node, Meaning::state)) reach(next_of(node));
      if (is_variable(node)) continue;
      int i = 0;
      for (const int read : operands_of(builder_, node)) {
        if (builder_.op(node).role(i++) != Role::shape) reach(read);
      }
    }
  }

  constexpr bool reads_any(int node, const List<bool>& follows, bool by_derivatives) const {
    const OpInfo& op = builder_.op(node);
    if (op.meaning == Meaning::loop || (by_derivatives && !is_floating(builder_.dtype(node)))) return false;
    int i = 0;
    for (const int read : operands_of(builder_, node)) {
      const Role role = op.role(i++);
      if (follows[read] && (by_derivatives ? role == Role::data : role != Role::shape)) return true;
    }
    return false;
  }

  /// Returns whether that changed anything.
  constexpr bool pass_to_states(int of_loop, List<bool>& follows) const {
    const int count = known_attributes<Loop>(builder_, of_loop).states;
    bool changed = false;
    for (int i = Loop::first_state; i < Loop::first_state + count; ++i) {
      if (follows[operand_of(builder_, of_loop, i + count)])
        changed |= !std::exchange(follows[operand_of(builder_, of_loop, i)], true);
    }
    return changed;
  }

  const Builder& builder_;
  List<Mark> marks_;  // by node
  List<int> unread_;
};

/// The results of a loop for which `is_wanted` holds.
constexpr List<int> results_of(const NodeBuilder auto& builder, int loop, int end, auto is_wanted) {
  List<int> results;
  for (int node = loop + 1; node < end; ++node) {
    if (is_wanted(node) && builder.op(node).meaning == Meaning::loop_result &&
        operand_of(builder, node, 0) == loop)
      results.push(node);
  }
  return results;
}

/// What some results take from their loop's body.
constexpr List<int> values_of(const NodeBuilder auto& builder, const List<int>& results) {
  List<int> values;
  for (const int result : results) values.push(operand_of(builder, result, 1));
  return values;
}

/// A body once more, for another loop.
template <NodeBuilder Builder>
class BodyCopy {
 public:
  constexpr BodyCopy(Builder& builder, const LoopBody<Builder>& body)
      : builder_(builder), body_(body), copies_(body.loop, -1) {}

  /// The node itself, if it has no copy.
  constexpr int operator[](int node) const { return copies_[node] < 0 ? node : copies_[node]; }
  constexpr int replace(int node, int by) { return copies_[node] = by; }

  /// Once the variables have been replaced.
  constexpr void copy_members() {
    for (const int node : body_.members) {
      if (copies_[node] >= 0) continue;
      List<int> operands;
      for (const int operand : operands_of(builder_, node)) operands.push((*this)[operand]);
      copy(node, as_span(operands));
    }
  }

 private:
  constexpr void copy(int node, std::span<const int> operands) {
    if constexpr (!Builder::typed) {
      if (builder_[node].parts) {
        int result = node - static_cast<int>(builder_[node].result);
        for (const int part : builder_.add_parts(node, operands)) copies_[result++] = part;
        return;
      }
    }
    if (builder_.op(node).meaning == Meaning::turn) {
      LoopTurn::Attributes order = known_attributes<LoopTurn>(builder_, node);
      order.identity = new_identity(builder_);
      copies_[node] = append_bare<LoopTurn>(builder_, DType::int64, operands, order);
    } else {
      copies_[node] = builder_.repeat_on(node, operands);
    }
  }

  Builder& builder_;
  const LoopBody<Builder>& body_;
  List<int> copies_;  // by node
};

}  // namespace weft::detail
