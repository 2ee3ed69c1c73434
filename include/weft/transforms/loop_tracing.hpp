#pragma once

#include <weft/ops/index/gather.hpp>
#include <weft/ops/linalg/einsum.hpp>
#include <weft/ops/sources/ranges.hpp>
#include <weft/transforms/functions.hpp>

// Loops on handles. A *body* takes a tuple of states and one of items, and gives a pair: the tuple of next
// states, and that of its outputs. A loop gives the same: the last states, and the outputs stacked.
namespace weft::detail {

struct LoopEnding {
  int limit = -1;               ///< A node, as for Loop.
  bool by_first_state = false;  ///< Which then holds bools.
};

template <bool Holds>
void check_step_keeps_types() {
  static_assert(
      Holds,
      "weft: a step must give a state like the one that it takes: as many values, of the same element types; "
      "convert with weft::cast<T>, and start an integer beside floats as weft::input(0)");
}

template <class Handles>
constexpr void for_each_handle(Handles& handles, auto visit) {
  std::apply([&](auto&... each) { (visit(each), ...); }, handles);
}

/// Traces a body once. If a step broadcasts a state to more axes, it gives the start those instead, and
/// returns false.
template <class Builder, class States, class Sequences>
constexpr bool trace_body(LoopMaker<Builder>& loop, Builder& builder, States& starts,
                          const Sequences& sequences, const auto& body) {
  States states = starts;
  Sequences items = sequences;
  for_each_handle(states, [&](auto& state) { state = {builder, loop.state(state.node())}; });
  for_each_handle(items, [&](auto& item) { item = {builder, loop.item(item.node())}; });
  const auto [nexts, outputs] = body(states, items);
  loop.nexts = nodes_of(nexts);
  loop.values = nodes_of(outputs);
  bool is_steady = true;
  for_each_handle(starts, [&, i = 0]<class H>(H& start) mutable {
    H next(builder, loop.nexts[i]);
    if (next.dtype() != start.dtype())
      fail<TypeError>("loop: a state starts as ", start.dtype(), ", but a step makes it ", next.dtype());
    if (known_rank(start) != dynamic &&
        (known_rank(next) == dynamic || known_rank(next) > known_rank(start))) {
      start = weft::apply<BroadcastLike>(start, next);
      is_steady = false;
    } else if (known_rank(next) != known_rank(start)) {
      loop.nexts[i] = weft::apply<BroadcastLike>(next, start).node();
    }
    ++i;
  });
  return is_steady;
}

/// `turns` is a vector as long as the loop.
template <class States, class Sequences, class Body>
constexpr auto trace_loop(const Handle auto& turns, const States& given, const Sequences& sequences,
                          const Body& body, LoopEnding ending = {}) {
  using Outputs = typename decltype(body(given, sequences))::second_type;
  const auto checked_body = [&](const States& states, const Sequences& items) {
    auto stepped = body(states, items);
    constexpr bool fits = std::is_same_v<decltype(stepped.first), States>;
    static_cast<void>(&check_step_keeps_types<fits>);
    if constexpr (fits) {
      return stepped;
    } else {
      return std::pair(states, stepped.second);
    }
  };
  constexpr std::size_t state_count = std::tuple_size_v<States>;
  const auto all =
      transformed<decltype(std::tuple_cat(given, Outputs{}))>(turns.builder(), [&](auto& builder) {
        States starts = given;
        for (std::size_t round = 0;; ++round) {
          LoopMaker loop(builder, turns.node(), false);
          if (!trace_body(loop, builder, starts, sequences, checked_body) && round < state_count) continue;
          loop.limit = ending.limit;
          if (ending.by_first_state) loop.goes_on = loop.states[0];
          loop.close();
          List<int> results;
          for (const int state : loop.states) results.push(loop.template result<LoopFinal>(state));
          for (const int value : loop.values) results.push(loop.template result<LoopStack>(value));
          return results;
        }
      });
  return std::pair(PickRun<0, state_count>{}(all), PickRun<state_count, std::tuple_size_v<Outputs>>{}(all));
}

/// The same as a loop of rounds, each a loop of turns. Its gradient then stores the state before each round,
/// and those of one round at a time.
template <class States, class Sequences, class Body>
constexpr auto trace_in_rounds(const Handle auto& turns, const States& starts, const Sequences& sequences,
                               const Body& body) {
  const auto each = [](const auto& handles, const auto& change) {
    return std::apply([&](const auto&... handle) { return std::tuple{change(handle)...}; }, handles);
  };
  const auto grid = weft::apply<RoundsOutline>(turns);
  const auto rounds = weft::apply<Turns>(grid);
  const auto round = weft::apply<ItemOutline>(grid);
  const auto count_of = [](const auto& vector) {
    return weft::cast<Index>(count_along<double>(positions(vector), AllAxes{}));
  };
  const auto in_grid = [&](const auto& sequence) {
    return gather(sequence, minimum(positions(grid), count_of(turns) - 1));
  };
  const auto left = count_of(turns) - positions(rounds) * count_of(round);
  const auto [last, stacks] =
      trace_loop(rounds, starts, std::tuple_cat(std::tuple(left), each(sequences, in_grid)),
                 [&](const States& states, const auto& items) {
                   return trace_loop(round, states, PickRun<1, std::tuple_size_v<Sequences>>{}(items), body,
                                     {std::get<0>(items).node()});
                 });
  return std::pair(last, each(stacks, [&](const auto& stack) {
                     const auto item = weft::apply<ItemOutline>(weft::apply<ItemOutline>(stack));
                     const auto rows = apply_with<JoinGroups>(Given<AxisGroups>{{0, 2}}, stack);
                     return weft::apply<ReshapeLike>(gather(rows, positions(turns)),
                                                     weft::apply<JoinedOutline>(turns, item));
                   }));
}

}  // namespace weft::detail
