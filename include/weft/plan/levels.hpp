#pragma once

#include <limits>

#include <weft/plan/lower.hpp>

// The second step of planning. In `exp(x - max(x))` the maximum is at level 0, and must be finished and
// stored before the subtraction and the exponential, at level 1, can begin. A node is *uniform* if it is the
// same for every element, and so can be computed before the loops.
namespace weft::detail {

/// Decides which nodes are stored, and in which round of passes. A node's level is the number of passes that
/// must finish, one after another, before it can be computed. Elementwise nodes that are not stored are
/// computed in every stage that needs them.
class Levels {
 public:
  struct Standing {
    int level = 0;
    bool stored = false;
    bool uniform = false;
    int cost = 0;                 // of computing it from stored arrays
    int rises = 0;                // how often the level rises along the unstored nodes that lead to it
    int ops = 1;                  // in it and the unstored nodes that lead to it, if the target limits those
    int arrays = 0;               // of its own size, that computing it reads; at most 2
    bool is_reduced_sum = false;  // see `Target::stores_reduced_sums`
    int first_need = (std::numeric_limits<int>::max)();
    int last_need = -1;
    bool feeds_only_totals = true;  // all that reads it adds to a total in place, or only prepares for that
  };

  /// Unless it `fuses`, every op's result is stored.
  constexpr Levels(const Lowering& lowering, bool fuses)
      : lowering_(lowering),
        standings_(lowering.nodes.size()),
        fuses_(fuses),
        worth_storing_(lowering.target().worth_storing) {
    for (int node = 0; node < standings_.size(); ++node) find_level(node);
    for (int node = standings_.size() - 1; node >= 0; --node) pass_on_needs(node);
  }

  constexpr const Standing& operator[](int node) const { return standings_[node]; }
  constexpr int count() const { return count_; }

  constexpr int own_cost(int node) const {
    const Lowering::Node& lowered = lowering_.nodes[node];
    if (lowered.form == Form::op) return lowering_.trace.op(lowered.origin).cost;
    return lowered.form == Form::reciprocal ? 16 : lowered.form == Form::quotient ? 5 : 1;
  }

 private:
  static constexpr int worth_hoisting = 4;
  static constexpr int most_rises = 4;

  constexpr void find_level(int node) {
    const Lowering::Node& lowered = lowering_.nodes[node];
    const bool elementwise = lowered.kind == Kind::elementwise;
    const bool fused = elementwise || lowered.kind == Kind::reduction;
    Standing& standing = standings_[node];
    standing.stored = !elementwise || lowered.output >= 0;
    standing.uniform = elementwise || lowering_.trace.nodes[lowered.origin].rank == 0;
    standing.cost = elementwise ? own_cost(node) : 0;
    for (const int operand : lowering_.operands(node)) {
      Standing& from = standings_[operand];
      const Lowering::Node& source = lowering_.nodes[operand];
      bool waits =
          source.kind == Kind::reduction || (source.kind == Kind::array && source.operands.count > 0);
      if (source.kind == Kind::elementwise) {
        waits = !fused || (!fuses_ && source.form != Form::constant) || lowering_.is_spread(source.origin) ||
                (elementwise && !from.uniform && from.cost >= worth_hoisting &&
                 lowering_.is_smaller(source.origin, lowered.origin));
        if (const int most = lowering_.target().most_fused; most > 0 && !waits) {
          waits = standing.ops + from.ops > most && source.operands.count > 0;
          if (!waits) standing.ops += from.ops;
        }
        from.stored = from.stored || waits;
      }
      if (lowering_.target().stores_reduced_sums) count_arrays(node, operand);
      const int ready = from.level + (waits ? 1 : 0);
      if (ready > standing.level) standing.level = ready;
      if (elementwise && !from.uniform) {
        standing.uniform = false;
        if (!waits && standing.cost < worth_storing_) standing.cost += from.cost;
      }
    }
    if (standing.level >= count_) count_ = standing.level + 1;
    if (elementwise && !standing.uniform) cut_long_chains(node);
  }

  constexpr void count_arrays(int node, int operand) {
    Standing &standing = standings_[node], &from = standings_[operand];
    const Lowering::Node &user = lowering_.nodes[node], &source = lowering_.nodes[operand];
    if (user.kind == Kind::reduction && from.arrays > 1) {
      from.is_reduced_sum = true;
      from.cost = 0;
    } else if (user.kind == Kind::elementwise && !lowering_.is_smaller(source.origin, user.origin)) {
      const int arrays = from.stored || from.is_reduced_sum ? 1 : from.arrays;
      standing.arrays = static_cast<int>(lesser(standing.arrays + arrays, 2));
    }
  }

  // A running total that is computed only at its end keeps every one of its terms alive until then.
  constexpr void cut_long_chains(int node) {
    Standing& standing = standings_[node];
    for (const int operand : lowering_.operands(node)) {
      Standing& from = standings_[operand];
      if (from.stored || from.uniform) continue;
      const int rises = from.rises + (from.level < standing.level ? 1 : 0);
      from.stored = rises > most_rises;
      if (!from.stored && rises > standing.rises) standing.rises = rises;
    }
  }

  // Terms add to a total one after another, so they would all be alive at once if each were made as early as
  // it can be. One that is no smaller than what it is made from waits for its turn.
  constexpr bool may_wait_for_total(int node) const {
    const Lowering::Node& lowered = lowering_.nodes[node];
    if (lowered.output >= 0 || lowered.term >= 0 || lowered.kind == Kind::input ||
        standings_[node].last_need < 0)
      return false;
    for (const int operand : lowering_.operands(node)) {
      if (lowered.kind != Kind::view && lowering_.is_smaller(lowered.origin, lowering_.nodes[operand].origin))
        return false;
    }
    return true;
  }

  constexpr void pass_on_needs(int node) {
    Standing& standing = standings_[node];
    if (!standing.stored && standing.first_need < standing.last_need &&
        (standing.cost >= worth_storing_ || standing.is_reduced_sum) && !standing.uniform) {
      standing.stored = true;
      standing.level = standing.first_need;
    }
    const bool may_wait = standing.feeds_only_totals && may_wait_for_total(node);
    if (may_wait && standing.stored && standing.first_need - standing.level > most_rises)
      standing.level = standing.first_need - 1;
    if (standing.stored) standing.first_need = standing.last_need = standing.level;
    for (const int operand : lowering_.operands(node)) {
      Standing& from = standings_[operand];
      if (!may_wait && lowering_.nodes[node].term < 0) from.feeds_only_totals = false;
      if (standing.first_need < from.first_need) from.first_need = standing.first_need;
      if (standing.last_need > from.last_need) from.last_need = standing.last_need;
    }
  }

  const Lowering& lowering_;
  List<Standing> standings_;
  bool fuses_;
  int worth_storing_;
  int count_ = 1;
};

}  // namespace weft::detail
