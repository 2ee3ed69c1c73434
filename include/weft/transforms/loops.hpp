#pragma once

#include <functional>

#include <weft/transforms/loop_tracing.hpp>

namespace weft {

/// Which of its states a loop's gradient stores.
enum class Tape : std::uint8_t {
  every_state,
  square_root,  ///< About twice the square root of their number, for one more run of the loop.
};

namespace detail {

/// How a state or a sequence lies among a loop's flat arguments.
template <std::size_t Count, bool IsTuple>
struct Packing {
  static constexpr std::size_t count = Count;
  template <std::size_t First>
  using From = PickRun<First, Count, IsTuple>;
};

template <class T>
struct PackingOf : Packing<1, false> {};
template <TupleLike T>
struct PackingOf<T> : Packing<std::tuple_size_v<T>, true> {};

template <class T>
using PackingFor = Packing<PackingOf<std::remove_cvref_t<T>>::count, TupleLike<T>>;

/// References to one value, or to each of a tuple.
template <class T>
WEFT_INLINE constexpr auto unpacked(T&& packed) {
  if constexpr (TupleLike<T>) {
    return std::apply(
        []<class... Each>(Each&&... each) { return std::forward_as_tuple(std::forward<Each>(each)...); },
        std::forward<T>(packed));
  } else {
    return std::forward_as_tuple(std::forward<T>(packed));
  }
}

// These are named and never called. So each mistake is told once, and without the calls that led to it.

template <bool Holds>
void check_step_takes_all() {
  static_assert(
      Holds,
      "weft: a step or a condition takes the state, any item, and then every one of the loop's parameters");
}

template <bool Holds>
void check_step_gives_two() {
  static_assert(Holds, "weft: scan's step must return two things, as in std::tuple{state, output}");
}

/// A loop's flat arguments: its states, its sequences, and its parameters.
template <class State, std::size_t Sequences, class... A>
struct LoopArguments {
  std::tuple<A...> all;

  constexpr auto states() const { return PickRun<0, State::count>{}(all); }
  constexpr auto sequences() const { return PickRun<State::count, Sequences>{}(all); }

  /// Calls a step or a condition on flat states, perhaps an item, and the parameters. If that cannot be done,
  /// `stand_in(state)` spares the user further errors.
  template <class Function>
  constexpr auto call(const auto& stand_in, const auto& flat_states, const auto&... item) const {
    constexpr std::size_t first = State::count + Sequences;
    const auto state = typename State::template From<0>{}(flat_states);
    return std::apply(
        [&](const auto&... parameters) {
          constexpr bool fits = requires {
            typename Function::Unfused;
          } || std::is_invocable_v<Function, decltype(state), decltype(item)..., decltype(parameters)...>;
          static_cast<void>(&check_step_takes_all<fits>);
          if constexpr (fits && is_stateless<Function>) {
            return call_function<Function>(state, item..., parameters...);
          } else {
            return stand_in(state);
          }
        },
        PickRun<first, sizeof...(A) - first>{}(all));
  }
};

template <Tape Kept>
constexpr auto trace_with_tape(const auto&... arguments) {
  if constexpr (Kept == Tape::square_root) {
    return trace_in_rounds(arguments...);
  } else {
    return trace_loop(arguments...);
  }
}

template <class Step, Tape Kept, class State>
struct Iterate {
  template <class... A>
  constexpr auto operator()(const Handle auto& turns, const A&... given) const {
    const LoopArguments<State, 0, A...> arguments{{given...}};
    const auto body = [&](const auto& states, const auto& /*items*/) {
      return std::pair(flattened(arguments.template call<Step>(std::identity{}, states)), std::tuple());
    };
    return typename State::template From<0>{}(
        trace_with_tape<Kept>(turns, arguments.states(), std::tuple(), body).first);
  }
};

/// A condition with fewer axes than the state goes along its leading ones.
constexpr auto stepped_where(const Handle auto& holds, const Handle auto& next, const Handle auto& state) {
  const int rank = known_rank(holds);
  const bool fits =
      rank == 0 || (rank != dynamic && known_rank(state) != dynamic && rank >= known_rank(state));
  return where(fits ? holds : weft::apply<AlignLeading>(holds, state), next, state);
}

/// The condition is carried as one more state. A turn changes the others only where it holds, so that the
/// loop can go through `vmap`.
template <class Condition, class Step, class State>
struct While {
  template <class... A>
  constexpr auto operator()(const Handle auto& turns, const A&... given) const {
    const LoopArguments<State, 0, A...> arguments{{given...}};
    const auto with_condition = [&](const auto& states) {
      const auto stand_in = [](const auto& state) { return std::get<0>(flattened(state)) > 0; };
      const auto holds = arguments.template call<Condition>(stand_in, states);
      return std::tuple_cat(std::tuple(holds && true), states);
    };
    const auto body = [&](const auto& carried, const auto& /*items*/) {
      const auto states = PickRun<1, State::count>{}(carried);
      const auto nexts = flattened(arguments.template call<Step>(std::identity{}, states));
      const auto chosen = [&]<std::size_t... I>(std::index_sequence<I...>) {
        return std::tuple{stepped_where(std::get<0>(carried), std::get<I>(nexts), std::get<I>(states))...};
      }(std::make_index_sequence<std::tuple_size_v<decltype(nexts)>>{});
      return std::pair(with_condition(chosen), std::tuple());
    };
    return typename State::template From<1>{}(
        trace_loop(turns, with_condition(arguments.states()), std::tuple(), body, {.by_first_state = true})
            .first);
  }
};

/// Gives the last states and then the outputs, flat.
template <class Step, Tape Kept, class State, class Sequence>
struct Scan {
  template <class... A>
  static constexpr auto stepped(const LoopArguments<State, Sequence::count, A...>& arguments,
                                const auto& states, const auto& items) {
    const auto stand_in = [&](const auto& state) { return std::pair(state, std::get<0>(items)); };
    auto both = arguments.template call<Step>(stand_in, states, typename Sequence::template From<0>{}(items));
    constexpr bool fits = PackingFor<decltype(both)>::count == 2;
    static_cast<void>(&check_step_gives_two<fits>);
    if constexpr (fits) {
      return both;
    } else {
      return stand_in(states);
    }
  }

  template <class... A>
  constexpr auto operator()(const A&... given) const {
    const LoopArguments<State, Sequence::count, A...> arguments{{given...}};
    const auto body = [&](const auto& states, const auto& items) {
      const auto [state, output] = stepped(arguments, states, items);
      return std::pair(flattened(state), flattened(output));
    };
    const auto turns =
        std::apply([](const auto&... each) { return weft::apply<Turns>(each...); }, arguments.sequences());
    const auto [last, outputs] =
        trace_with_tape<Kept>(turns, arguments.states(), arguments.sequences(), body);
    return std::tuple_cat(last, outputs);
  }
};

/// The outline of a loop's turns.
template <class Count>
constexpr auto turns_for(const Count& count) {
  constexpr bool is_extent = ExtentArgument<Count>;
  static_assert(
      is_extent,
      "weft: a count of steps is an integer, or an extent such as weft::extent_of(x, weft::axis<0>); "
      "for one that the data decides, use weft::while_loop");
  if constexpr (is_extent) {
    if constexpr (std::integral<Count>) {
      if (std::cmp_less(count, 0)) fail<ValueError>("loop: the count of steps, ", count, ", is negative");
    }
    return outline(count);
  } else {
    return outline(0);
  }
}

template <class Function, class... Tuples>
WEFT_INLINE constexpr auto call_flat(Tuples&&... arguments) {
  return std::apply(Function{}, std::tuple_cat(std::forward<Tuples>(arguments)...));
}

/// Some results of a flat tuple of handles, or of an expression.
template <class Pick, class Results>
constexpr auto picked(const Results& results) {
  if constexpr (AnyExpression<Results>) {
    return make_application<Pick>(results.node);
  } else {
    return Pick{}(results);
  }
}

}  // namespace detail

/// The state after `count` steps. `step(state, parameters...)` gives the next state, which is one value or a
/// tuple of them. It is traced once, as a fused function is, and must capture nothing.
template <Tape Kept = Tape::every_state, detail::Transformable Step, class State, class... Parameters>
constexpr auto iterate(Step /*step*/, const auto& count, State&& state, Parameters&&... parameters) {
  detail::check_stateless<Step>();
  return detail::call_flat<
      detail::Transform<"iterate", detail::Iterate<Step, Kept, detail::PackingFor<State>>>>(
      std::tuple(detail::turns_for(count)), detail::unpacked(std::forward<State>(state)),
      std::forward_as_tuple(std::forward<Parameters>(parameters)...));
}

/// As `iterate`, while `condition(state, parameters...)` holds, and for at most `most_steps`. If the
/// condition is an array, it goes along the state's leading axes, and each element or row stops by itself.
template <detail::Transformable Condition, detail::Transformable Step, class State, class... Parameters>
constexpr auto while_loop(Condition /*condition*/, Step /*step*/, const auto& most_steps, State&& state,
                          Parameters&&... parameters) {
  detail::check_stateless<Condition>();
  detail::check_stateless<Step>();
  return detail::call_flat<
      detail::Transform<"while_loop", detail::While<Condition, Step, detail::PackingFor<State>>>>(
      std::tuple(detail::turns_for(most_steps)), detail::unpacked(std::forward<State>(state)),
      std::forward_as_tuple(std::forward<Parameters>(parameters)...));
}

/// A step for each item along the first axis of `sequence`. `step(state, item, parameters...)` gives
/// `{state, output}`, and this gives the last state and the outputs stacked. The sequence and the output may
/// be tuples too.
template <Tape Kept = Tape::every_state, detail::Transformable Step, class State, class Sequence,
          class... Parameters>
constexpr auto scan(Step /*step*/, State&& state, Sequence&& sequence, Parameters&&... parameters) {
  detail::check_stateless<Step>();
  using States = detail::PackingFor<State>;
  auto flat = detail::call_flat<
      detail::Transform<"scan", detail::Scan<Step, Kept, States, detail::PackingFor<Sequence>>>>(
      detail::unpacked(std::forward<State>(state)), detail::unpacked(std::forward<Sequence>(sequence)),
      std::forward_as_tuple(std::forward<Parameters>(parameters)...));
  constexpr std::size_t outputs = std::tuple_size_v<decltype(flat)> - States::count;
  if constexpr (!detail::TupleLike<State> && outputs == 1) {
    return flat;
  } else {
    return std::tuple(detail::picked<typename States::template From<0>>(flat),
                      detail::picked<detail::PickRun<States::count, outputs, outputs != 1>>(flat));
  }
}

}  // namespace weft
