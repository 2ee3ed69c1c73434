#pragma once

#include <weft/expr/expression.hpp>

// Parts of an expression that were written once and used often.
//
// `auto` copies a part for each use, so the steps of an integrator make a tree of hundreds of nodes. Only its
// type is known at compile time, and that does not tell whether two copies of `0.5 * x` hold one number. So a
// formula that would gain much is also compiled on a guess: that parts of one type are equal. Each call
// checks the guess, and takes the formula as it stands if it is wrong. `Sharing` says how bold a guess is.
namespace weft::detail {

/// Passes an expression's values on to `Bindings`, but for those in the parts that a guess drops. With no
/// `Bindings`, it checks those parts.
template <Sharing Guess, class Bindings>
class SharingWalk {
 public:
  bool holds = true;

  explicit SharingWalk(Bindings& bindings) : bindings_(bindings) {}

  void add_input(const auto& array) { bindings_.add_input(array); }
  void add_attributes(const auto& attributes) { bindings_.add_attributes(attributes); }

  template <class Node>
  bool skips(const Node& node) {
    if constexpr (!Node::is_covered_by(Guess)) return false;
    for (int i = 0; i < count_; ++i) {
      if (seen_[i].type != &type_tag<Node>) continue;
      if constexpr (std::is_empty_v<Bindings>)
        holds = holds && node.equals(*static_cast<const Node*>(seen_[i].node));
      return true;
    }
    if (count_ < most_shared_types) seen_[count_++] = {&type_tag<Node>, &node};
    return false;
  }

 private:
  struct Seen {
    const void* type;
    const void* node;
  };

  Bindings& bindings_;
  Seen seen_[most_shared_types];
  int count_ = 0;
};

/// An expression, on the guess.
template <class Node, Sharing Guess>
struct Shared {
  using Types = typename Node::Types;
  static constexpr bool has_gradient = Node::has_gradient;
  static constexpr bool has_data = true;
  static constexpr bool has_extents = Node::has_extents;
  static constexpr bool is_all_static = Node::is_all_static;
  static constexpr bool has_list = false;

  const Node& node;

  template <class Builder>
  static constexpr auto replay(Builder& builder, const Shared* /*self*/) {
    builder.guess = Guess;
    return Node::replay(builder, nullptr);
  }

  template <class Bindings>
  void bind(Bindings& bindings) const {
    SharingWalk<Guess, Bindings> walk(bindings);
    node.bind(walk);
  }

  bool is_right() const {
    Unbound none;
    SharingWalk<Guess, Unbound> walk(none);
    node.bind(walk);
    return walk.holds;
  }

 private:
  struct Unbound {
    void add_input(const auto& /*array*/) {}
    void add_attributes(const auto& /*attributes*/) {}
  };
};

struct Guessed {
  int cost = 0;
  bool drops_any = false;
};

template <class Node, Sharing Guess>
inline constexpr Guessed guessed = [] {
  TraceFor<Node> trace;
  trace.guess = Guess;
  Node::replay(trace, nullptr);
  Guessed found{0, trace.has_dropped};
  for (const Trace::Node& node : trace.nodes) found.cost += node.op->cost;
  return found;
}();

/// Whether a guess is worth compiling, beside the formula as it stands and any more careful guess.
template <class Node, Sharing Guess>
consteval bool is_worth_guessing() {
  constexpr int least_saving = 16;
  if constexpr (Node::op_count < 5 || !Node::holds_unnamed || Node::has_list) {
    return false;
  } else if constexpr (!guessed<Node, Sharing::any_part>.drops_any) {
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
