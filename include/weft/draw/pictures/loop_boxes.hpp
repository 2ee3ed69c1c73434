#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include <weft/draw/pictures/sketch.hpp>
#include <weft/io/strings.hpp>
#include <weft/ops/loops/parts.hpp>

// weft's loops lie among the other nodes, as ops/loops/parts.hpp describes. This gives each a scope that
// holds its body, and an arrow from each state's next value back to the state.
namespace weft::detail::pictures {

/// The loops that nodes are in, each known by its LoopTurn.
struct LoopNesting {
  std::map<int, int> innermost;  // by node
  std::map<int, int> outer;      // by loop
  std::set<int> may_end_early;
};

WEFT_SHARED inline LoopNesting find_nesting(const Sketch& sketch) {
  LoopNesting nesting;
  std::map<int, std::set<int>> turns;  // by node: those that it depends on
  for (int position = 0; position < sketch.size(); ++position) {
    const SketchNode& node = sketch[position];
    std::set<int> own;
    if (node.op == LoopTurn::name) own.insert(position);
    for (const Operand& input : node.inputs) {
      if (input.carries != Carries::data) continue;
      if (const auto found = turns.find(input.node); found != turns.end())
        own.insert(found->second.begin(), found->second.end());
    }
    if (node.op == Loop::name && !node.inputs.empty()) {
      const int turn = node.inputs[Loop::turn].node;
      if (std::ssize(node.inputs) > Loop::goes_on &&
          (node.inputs[Loop::goes_on].node != turn || sketch[node.inputs[Loop::limit].node].value != "-1"))
        nesting.may_end_early.insert(turn);
      own.erase(own.lower_bound(turn), own.end());
      if (!own.empty()) nesting.outer[turn] = *own.rbegin();
    } else if (node.op.starts_with("Loop") && !node.inputs.empty() &&
               sketch[node.inputs[0].node].op == Loop::name) {
      const auto found = turns.find(node.inputs[0].node);
      own = found == turns.end() ? std::set<int>() : found->second;
    }
    constexpr std::size_t deepest = 16;
    if (own.empty() || own.size() > deepest) continue;
    nesting.innermost[position] = *own.rbegin();
    turns[position] = std::move(own);
  }
  return nesting;
}

WEFT_SHARED inline void move_into_boxes(Sketch& sketch, const LoopNesting& nesting) {
  struct Place {
    std::string scope;  // where its LoopTurn was
    std::string box;
  };
  std::map<int, Place> places;
  const auto path_within = [](const Place& loop, const SketchNode& node) {
    return loop.box + '/' +
           (node.path.starts_with(loop.scope) ? node.path.substr(loop.scope.size())
                                              : std::string(node.own_name()));
  };
  for (const auto& [position, turn] : nesting.innermost) {
    SketchNode& node = sketch[position];
    if (position == turn) {
      const auto outer = nesting.outer.find(turn);
      const bool is_nested = outer != nesting.outer.end() && places.contains(outer->second);
      const Place& place = places[turn] = {std::string(node.scope()),
                                           is_nested ? path_within(places[outer->second], node) : node.path};
      const std::string_view count = node.inputs.empty() ? "" : sketch[node.inputs[0].node].shape();
      const bool is_map = node.details.contains("independent");
      SketchScope& box = sketch.scopes[place.box] = {Look::loop, is_map ? "for each item" : "loop"};
      if (!count.empty() && count != "?")
        box.lines = {text(nesting.may_end_early.contains(turn) ? "at most " : "", count,
                          is_map ? " items" : " turns")};
      if (node.details.contains("reversed")) box.lines.emplace_back("from the last to the first");
      node.path = place.box + "/turn";
    } else if (places.contains(turn)) {
      node.path = path_within(places[turn], node);
    }
  }
}

WEFT_SHARED inline void box_loops(Sketch& sketch) {
  if (std::ranges::none_of(sketch.nodes, [](const SketchNode& node) { return node.op == LoopTurn::name; }))
    return;
  move_into_boxes(sketch, find_nesting(sketch));
  std::map<int, Operand> next_values;  // by state
  for (SketchNode& node : sketch.nodes) {
    if (node.op == Loop::name) {
      const auto states =
          static_cast<std::size_t>(parse_number<unsigned>(node.details["states"]).value_or(0));
      for (std::size_t at = Loop::first_state;
           at < Loop::first_state + states && at + states < node.inputs.size(); ++at)
        next_values[node.inputs[at].node] = node.inputs[at + states];
      for (Operand& input : node.inputs) input.carries = Carries::shape;
      node.is_left_out = true;
    } else if (node.op.starts_with("Loop") && node.inputs.size() >= 2) {
      const bool is_result = sketch[node.inputs[0].node].op == Loop::name;
      node.inputs[is_result ? 0 : 1].carries = Carries::shape;
      if (node.op != LoopFinal::name || !next_values.contains(node.inputs[1].node)) continue;
      node.inputs = {next_values[node.inputs[1].node]};
    }
  }
  for (const auto& [state, next] : next_values)
    sketch[state].inputs.push_back({next.node, next.output, Carries::next_turn});
}

}  // namespace weft::detail::pictures
