#pragma once

#include <tuple>
#include <utility>

#include <weft/cpu/fused/dense_call.hpp>
#include <weft/eval/bindings.hpp>
#include <weft/eval/destination.hpp>
#include <weft/eval/fixed_call.hpp>
#include <weft/eval/target.hpp>
#include <weft/expr/fuse.hpp>
#include <weft/expr/sharing.hpp>

namespace weft {
namespace detail::inline WEFT_ISA {

template <class Types>
using AsTuple = std::conditional_t<is_tuple<Types>, Types, std::tuple<Types>>;

template <class Node>
inline constexpr std::size_t result_count = std::tuple_size_v<AsTuple<typename Node::Types>>;

template <class Node, std::size_t I>
using ResultType = std::tuple_element_t<I, AsTuple<typename Node::Types>>;

template <class Node, std::size_t I>
inline constexpr int result_rank = tables_of<Node>.results[I].rank;

/// Of a formula that `has_extents`.
template <class Node, std::size_t I>
inline constexpr Shape result_shape =
    tables_of<Node>.is_deferred || tables_of<Node>.mistake != Mistake::none
        ? unranked
        : static_shapes_of<Node>[plan_of<Node>.stored[plan_of<Node>.results[I].stored].shape];

template <class Node, std::size_t I, int Rank = result_rank<Node, I>>
struct NewResult {
  using type =
      std::conditional_t<Rank == dynamic, xt::xarray<ResultType<Node, I>>,
                         xt::xtensor<ResultType<Node, I>, static_cast<std::size_t>(Rank < 0 ? 0 : Rank)>>;
};
template <class Node, std::size_t I, int Rank>
  requires(Node::facts.states_extents && SmallAndStatic<Node>)
struct NewResult<Node, I, Rank> {
  template <int... Axis>
  static xt::xtensor_fixed<ResultType<Node, I>, xt::xshape<std::size_t{result_shape<Node, I>[Axis]}...>>
      fixed(std::integer_sequence<int, Axis...>);
  using type = decltype(fixed(UpTo<Rank>{}));
};

template <class Node, std::size_t I>
consteval auto sizes_of_result() {
  std::array<std::size_t, std::size_t{result_rank<Node, I>}> sizes{};
  for (int axis = 0; std::size_t& size : sizes)
    size = static_cast<std::size_t>(result_shape<Node, I>[axis++]);
  return sizes;
}

template <class Node>
consteval auto can_run() {
  report_variable<Node::facts.has_data>();
  if constexpr (Node::facts.has_data) {
    report<tables_of<Node>.mistake>();
    return tables_of<Node>.mistake == Mistake::none;
  }
  return false;
}

template <class A>
concept Writable = Array<A> || DeviceArray<A> || std::is_same_v<std::remove_cvref_t<A>, Tensor> ||
                   NumberTarget<A> || AnyExpression<A>;

/// The `outer_axes` of a destination's Extents, where they matter and have the result's rank.
template <class Node, std::size_t I, class A>
inline constexpr int likely_order_of = [] {
  if constexpr (Node::facts.has_extents && Array<A>) {
    if (ExtentsOf<A>::rank == result_rank<Node, I>) return ExtentsOf<A>::outer_axes;
  }
  return dynamic;
}();

/// Runs a call whose arrays are laid out as the last call's were.
template <class Node, class... Arrays>
WEFT_NOINLINE bool try_again(const Node& node, Arrays&... arrays) {
  if constexpr (!tables_of<Node>.is_deferred && (Array<Arrays> && ...)) {
    std::byte* bases[std::size_t{first_array_base + tables_of<Node>.input_slots} + sizeof...(Arrays)];
    const ProgramCache& last = program_cache_of<Node>();
    ProgramCache::Match match(last, bases);
    node.bind(match);
    (match.add_input(compact(arrays)), ...);
    return match.holds() && last.run_again(bases);
  } else {
    return false;
  }
}

template <bool MayResize, class Node, std::size_t... I, class... Arrays>
WEFT_NOINLINE void assign_results(const Node& node, std::index_sequence<I...> /*results*/,
                                  Arrays&... arrays) {
  std::tuple<Destination<Arrays, ResultType<Node, I>, result_rank<Node, I>, MayResize>...> destinations(
      arrays...);
  const Scratch scratch;
  Bindings bindings(node, code_of<Node, likely_order_of<Node, I, Arrays>...>(), *scratch);
  const Strided outputs[]{std::get<I>(destinations).open(bindings.result_shape(I))...};
  bindings.run(outputs);
  (std::get<I>(destinations).close(), ...);
}

template <class Node, std::size_t I, class A>
consteval void check_extents() {
  if constexpr (Node::facts.has_extents && Array<A>) {
    static_assert(result_shape<Node, I> == unranked || result_rank<Node, I> > ExtentsOf<A>::rank ||
                      broadcasts_to(result_shape<Node, I>, ExtentsOf<A>::shape()),
                  "weft: the extents of the result differ from those of the destination's type");
  }
}

template <bool MayResize, class Node, std::size_t... I, class... Arrays>
WEFT_INLINE void run_formula(const Node& node, std::index_sequence<I...> results, Arrays&... arrays) {
  (check_extents<Node, I, Arrays>(), ...);
  if constexpr (SmallAndStatic<Node>) {
    // One long pass is better off with no local copy of its result.
    if constexpr (may_run_dense(plan_of<Node>) &&
                  (greater(element_count(result_shape<Node, I>), 0) + ...) > 256) {
      if (try_dense_call(node, arrays...)) return;
    }
    FixedCall<Node, likely_order_of<Node, I, Arrays>...>::template run<MayResize>(node, arrays...);
  } else {
    if (try_dense_call(node, arrays...) || try_again(node, arrays...)) return;
    assign_results<MayResize>(node, results, arrays...);
  }
}

template <bool MayResize, Sharing Guess, class Node, class... Arrays>
WEFT_INLINE bool try_guess([[maybe_unused]] const Node& node, [[maybe_unused]] Arrays&... arrays) {
  if constexpr (is_worth_guessing<Node, Guess>()) {
    const Shared<Node, Guess> shared{node};
    if (!shared.is_right()) return false;
    run_formula<MayResize>(shared, std::index_sequence_for<Arrays...>{}, arrays...);
    return true;
  } else {
    return false;
  }
}

template <bool MayResize, class Node, class... Arrays>
void run_best_form(const Node& node, Arrays&&... arrays) {
  if (try_guess<MayResize, Sharing::any_part>(node, arrays...) ||
      try_guess<MayResize, Sharing::sums>(node, arrays...) ||
      try_guess<MayResize, Sharing::calls>(node, arrays...))
    return;
  run_formula<MayResize>(node, std::index_sequence_for<Arrays...>{}, arrays...);
}

/// All of it is inlined, so that the caller's compiler sees through the expression.
template <bool MayResize, class Node, class... Arrays>
WEFT_INLINE void run_inlined(const Node& node, Arrays&&... arrays) {
  run_formula<MayResize>(node, std::index_sequence_for<Arrays...>{}, arrays...);
}

template <class Node, class... Targets, std::size_t... I>
consteval auto check_destinations(std::index_sequence<I...> /*results*/) {
  (check_destination<std::remove_reference_t<Targets>, ResultType<Node, I>, result_rank<Node, I>>(), ...);
}

template <bool MayResize = true, class Node, class... Arrays>
WEFT_INLINE void assign_all(const Expression<Node>& expression, Arrays&... arrays) {
  static_assert(
      result_count<Node> == sizeof...(Arrays),
      "weft: the numbers of results and destinations differ; give one destination each, with std::tie");
  if constexpr (Node::facts.reads_device || (is_device_target<std::remove_const_t<Arrays>> || ...)) {
    constexpr bool writes_host = !(is_device_target<std::remove_const_t<Arrays>> && ...);
    report_mixed_memory<Node::facts.reads_host, writes_host>();
    if constexpr (!Node::facts.reads_host && !writes_host && result_count<Node> == sizeof...(Arrays))
      DeviceCall<Node>::template assign<MayResize>(expression.node, arrays...);
  } else if constexpr (can_run<Node>() && result_count<Node> == sizeof...(Arrays)) {
    check_destinations<Node, decltype(as_target(arrays))...>(std::index_sequence_for<Arrays...>{});
    if constexpr (SmallAndStatic<Node>) {
      run_inlined<MayResize>(expression.node, as_target(arrays)...);
    } else {
      run_best_form<MayResize>(expression.node, as_target(arrays)...);
    }
  }
}

template <class Node>
WEFT_INLINE auto evaluate(const Expression<Node>& expression) {
  if constexpr (Node::facts.reads_device) {
    report_mixed_memory<Node::facts.reads_host, false>();
    return DeviceCall<Node>::evaluate(expression.node);
  } else if constexpr (can_run<Node>()) {
    return [&]<std::size_t... I>(std::index_sequence<I...>) WEFT_INLINE_LAMBDA {
      std::tuple<typename NewResult<Node, I>::type...> results;
      if constexpr (SmallAndStatic<Node> && !Node::facts.states_extents)
        (std::get<I>(results).resize(sizes_of_result<Node, I>()), ...);
      assign_all(expression, std::get<I>(results)...);
      if constexpr (is_tuple<typename Node::Types>) {
        return results;
      } else {
        return std::move(std::get<0>(results));
      }
    }(std::make_index_sequence<result_count<Node>>{});
  } else {
    return xt::xarray<ResultType<Node, 0>>();  // so that no more errors follow
  }
}

template <class First, class... Rest>
WEFT_INLINE decltype(auto) one_expression(First&& first, Rest&&... rest) {
  constexpr bool is_traced = (Handle<First> || ... || Handle<Rest>);
  static_assert(
      !is_traced,
      "weft: a Graph's value runs in a weft::Session, and one inside fuse must be returned, not evaluated");
  if constexpr (is_traced) {
    return to_expression(0.0F);
  } else if constexpr (sizeof...(Rest) > 0) {
    return gather_results(std::forward<First>(first), std::forward<Rest>(rest)...);
  } else if constexpr (AnyExpression<First>) {
    return std::forward<First>(first);
  } else {
    return to_expression(std::forward<First>(first));
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Computes an expression into a new `xt::xtensor`, or an `xt::xarray` if its rank is dynamic. A small one
/// whose extents are all static, and some of them stated, gives an `xt::xtensor_fixed`, and one on device
/// arrays a `cuda::Array`. Several expressions, or one with several results, are computed together and give a
/// `std::tuple`.
template <detail::Operand... Formulas>
  requires(sizeof...(Formulas) > 0)
WEFT_INLINE auto eval(Formulas&&... formulas) {
  return detail::evaluate(detail::one_expression(std::forward<Formulas>(formulas)...));
}

/// Computes an expression into the caller's memory, as if its inputs had been copied first. A container is
/// resized to fit; a view, which may be a `slice` of an input, keeps its shape. A number takes a scalar
/// result.
template <detail::Writable Out, detail::Operand Formula>
WEFT_INLINE void assign(Out&& out, Formula&& formula) {
  if constexpr (detail::Scalar<Formula> && !std::is_same_v<std::remove_cvref_t<Out>, Tensor>) {
    using T = detail::ElementOf<Out>;
    detail::assign_all<false>(detail::as_expression(detail::to_node<T>(formula)), out);
  } else {
    detail::assign_all(detail::one_expression(std::forward<Formula>(formula)), out);
  }
}

/// Several results in one pass: `assign(std::tie(p, q), a, b)`.
template <class... Outs, detail::Operand... Formulas>
WEFT_INLINE void assign(std::tuple<Outs...> outs, Formulas&&... formulas) {
  const auto& expression = detail::one_expression(std::forward<Formulas>(formulas)...);
  [&]<std::size_t... I>(std::index_sequence<I...>) WEFT_INLINE_LAMBDA {
    detail::assign_all(expression, std::get<I>(outs)...);
  }(std::index_sequence_for<Outs...>{});
}

// These never change the destination's shape.
#define WEFT_COMPOUND_ASSIGNMENT(symbol, Op)                                       \
  template <detail::Array Out, class Node>                                         \
  WEFT_INLINE Out&& operator symbol(Out && out, const Expression<Node>& formula) { \
    detail::assign_all<false>(weft::apply<detail::Op>(out, formula), out);         \
    return std::forward<Out>(out);                                                 \
  }
WEFT_COMPOUND_ASSIGNMENT(+=, Add)
WEFT_COMPOUND_ASSIGNMENT(-=, Sub)
WEFT_COMPOUND_ASSIGNMENT(*=, Mul)
WEFT_COMPOUND_ASSIGNMENT(/=, Div)
#undef WEFT_COMPOUND_ASSIGNMENT

}  // namespace WEFT_ISA
}  // namespace weft
