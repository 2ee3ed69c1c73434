#pragma once

#include <weft/expr/expression.hpp>

// Parts of an expression that were written once and used often.
//
// `auto` copies a part for each use, so the steps of an integrator make a tree of hundreds of nodes. Only its
// type is known at compile time, and that does not tell whether two copies of `0.5 * x` hold one number. So a
// formula that would gain much is also compiled on a guess: that parts of one type are equal. Each call
// checks the guess, and takes the formula as it stands if it is wrong. `Sharing` says how bold a guess is.
namespace weft::detail {

/// What a guess makes of an expression.
struct Guessed {
  static constexpr int most_met = 1024;

  int cost = 0;
  int parts = 0;  // of different types
  int met = 0;
  std::uint16_t order[most_met]{};  // as a Trace's `met_parts`
};

template <class Node, Sharing Guess>
inline constexpr Guessed guessed = [] {
  TraceFor<Node> trace;
  trace.guess = Guess;
  Node::replay(trace, nullptr);
  Guessed found{0, trace.shared_parts.size(), trace.met_parts.size()};
  for (const Trace::Node& node : trace.nodes) found.cost += node.op->cost;
  for (int at = 0; at < lesser(found.met, Guessed::most_met); ++at)
    found.order[at] = static_cast<std::uint16_t>(trace.met_parts[at]);
  return found;
}();

/// Passes an expression's values on to `Bindings`, but for those in the parts that a guess drops. If
/// `Bindings` is empty, it compares those parts with the ones that are kept.
template <Sharing Guess, int Parts, class Bindings>
class SharingWalk {
 public:
  bool holds = true;

  SharingWalk(const Guessed& known, Bindings& bindings) : bindings_(bindings), next_(known.order) {}

  void add_input(const auto& array) { bindings_.add_input(array); }
  void add_attributes(const auto& attributes) { bindings_.add_attributes(attributes); }

  template <class Node>
  bool skips(const Node& node) {
    if constexpr (Node::is_covered_by(Guess)) {
      const void*& first = firsts_[*next_++];
      if constexpr (std::is_empty_v<Bindings>)
        holds = holds && (first == nullptr || node.equals(*static_cast<const Node*>(first)));
      if (first != nullptr) return true;
      first = &node;
    }
    return false;
  }

 private:
  Bindings& bindings_;
  const std::uint16_t* next_;
  const void* firsts_[Parts + 1]{};
};

/// An expression, on the guess.
template <class Node, Sharing Guess>
struct Shared {
  using Types = typename Node::Types;
  static constexpr TreeFacts facts = Node::facts;

  const Node& node;

  template <class Builder>
  static constexpr auto replay(Builder& builder, const Shared* /*self*/) {
    builder.guess = Guess;
    return Node::replay(builder, nullptr);
  }

  template <class Bindings>
  WEFT_NOINLINE void bind(Bindings& bindings) const {
    SharingWalk<Guess, guessed<Node, Guess>.parts, Bindings> walk(guessed<Node, Guess>, bindings);
    node.bind(walk);
  }

  bool is_right() const {
    Unbound none;
    SharingWalk<Guess, guessed<Node, Guess>.parts, Unbound> walk(guessed<Node, Guess>, none);
    node.bind(walk);
    return walk.holds;
  }

 private:
  struct Unbound {
    void add_input(const auto& /*array*/) {}
    void add_attributes(const auto& /*attributes*/) {}
  };
};

template <class Node>
concept RepeatsCalls =
    Transforms<Node> && !Node::facts.has_list &&
    guessed<Node, Sharing::calls>.met >
        guessed<Node, Sharing::calls>.parts&& guessed<Node, Sharing::calls>.met <= Guessed::most_met;

/// Whether a guess is worth compiling, beside the formula as it stands and any more careful guess.
template <class Node, Sharing Guess>
consteval bool is_worth_guessing() {
  constexpr int least_saving = 16;
  if constexpr (Transforms<Node> || Guess == Sharing::calls) {
    return RepeatsCalls<Node> && Guess == Sharing::calls;
  } else if constexpr (Node::facts.op_count < 5 || !Node::facts.holds_unnamed || Node::facts.has_list) {
    return false;
  } else if constexpr (guessed<Node, Sharing::any_part>.met == guessed<Node, Sharing::any_part>.parts) {
    return false;
  } else if constexpr (guessed<Node, Guess>.met > Guessed::most_met) {
    return false;
  } else {
    const auto pays = [](int cost, int otherwise) {
      return 2 * cost < otherwise && otherwise - cost >= least_saving;
    };
    const int as_it_stands = guessed<Node, Sharing::nothing>.cost;
    const int by_sums = guessed<Node, Sharing::sums>.cost;
    if (Guess == Sharing::sums) return pays(by_sums, as_it_stands);
    return pays(guessed<Node, Guess>.cost, pays(by_sums, as_it_stands) ? by_sums : as_it_stands);
  }
}

}  // namespace weft::detail
