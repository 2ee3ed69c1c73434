#pragma once

#include <tuple>
#include <utility>

#include <weft/cpu/fused/dense_call.hpp>
#include <weft/eval/bindings.hpp>
#include <weft/eval/destination.hpp>
#include <weft/expr/fuse.hpp>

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

template <class Node, std::size_t I, int Rank = result_rank<Node, I>>
using ResultArray =
    std::conditional_t<Rank == dynamic, xt::xarray<ResultType<Node, I>>,
                       xt::xtensor<ResultType<Node, I>, static_cast<std::size_t>(Rank < 0 ? 0 : Rank)>>;

template <class Node>
consteval bool can_run() {
  static_assert(
      Node::has_data,
      "weft: a variable has no data to evaluate; use weft::input, or run weft::reflect's graph in a Session");
  return Node::has_data;
}

template <class A>
concept Writable = Array<A> || std::is_same_v<std::remove_cvref_t<A>, Tensor>;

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
  Bindings bindings(node, *scratch);
  const Strided outputs[]{std::get<I>(destinations).open(bindings.result_shape(I))...};
  bindings.run(outputs);
  (std::get<I>(destinations).close(), ...);
}

template <bool MayResize = true, class Node, class... Arrays>
void assign_all(const Expression<Node>& expression, Arrays&... arrays) {
  static_assert(
      result_count<Node> == sizeof...(Arrays),
      "weft: the numbers of results and destinations differ; give one destination each, with std::tie");
  if constexpr (can_run<Node>() && result_count<Node> == sizeof...(Arrays)) {
    if (try_dense_call(expression.node, arrays...) || try_again(expression.node, arrays...)) return;
    assign_results<MayResize>(expression.node, std::index_sequence_for<Arrays...>{}, arrays...);
  }
}

template <class Node>
auto evaluate(const Expression<Node>& expression) {
  if constexpr (can_run<Node>()) {
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      std::tuple<ResultArray<Node, I>...> results;
      assign_all(expression, std::get<I>(results)...);
      if constexpr (is_tuple<typename Node::Types>) {
        return results;
      } else {
        return std::move(std::get<0>(results));
      }
    }(std::make_index_sequence<result_count<Node>>{});
  }
}

template <class First, class... Rest>
decltype(auto) one_expression(First&& first, Rest&&... rest) {
  constexpr bool is_traced = (Handle<First> || ... || Handle<Rest>);
  static_assert(
      !is_traced,
      "weft: a Graph's value runs in a weft::Session, and one inside fuse must be returned, not evaluated");
  if constexpr (sizeof...(Rest) > 0) {
    return gather_results(std::forward<First>(first), std::forward<Rest>(rest)...);
  } else if constexpr (AnyExpression<First>) {
    return std::forward<First>(first);
  } else {
    return to_expression(std::forward<First>(first));
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Computes an expression into a new `xt::xtensor`, or an `xt::xarray` if its rank is dynamic. Several
/// expressions, or one with several results, are computed together and give a `std::tuple`.
template <detail::Operand... Formulas>
  requires(sizeof...(Formulas) > 0)
auto eval(Formulas&&... formulas) {
  return detail::evaluate(detail::one_expression(std::forward<Formulas>(formulas)...));
}

/// Computes an expression into the caller's memory, as if its inputs had been copied first. A container is
/// resized to fit; a view keeps its shape.
template <detail::Writable Out, detail::Operand Formula>
void assign(Out&& out, Formula&& formula) {
  if constexpr (detail::Scalar<Formula> && detail::Array<Out>) {
    using T = detail::ElementOf<Out>;
    detail::assign_all<false>(detail::as_expression(detail::to_node<T>(formula)), out);
  } else {
    detail::assign_all(detail::one_expression(std::forward<Formula>(formula)), out);
  }
}

/// Several results in one pass: `assign(std::tie(p, q), a, b)`.
template <class... Outs, detail::Operand... Formulas>
void assign(std::tuple<Outs...> outs, Formulas&&... formulas) {
  const auto& expression = detail::one_expression(std::forward<Formulas>(formulas)...);
  std::apply([&](auto&... each) { detail::assign_all(expression, each...); }, outs);
}

// These never change the destination's shape.
#define WEFT_COMPOUND_ASSIGNMENT(symbol, Op)                               \
  template <detail::Array Out, class Node>                                 \
  Out&& operator symbol(Out && out, const Expression<Node>& formula) {     \
    detail::assign_all<false>(weft::apply<detail::Op>(out, formula), out); \
    return std::forward<Out>(out);                                         \
  }
WEFT_COMPOUND_ASSIGNMENT(+=, Add)
WEFT_COMPOUND_ASSIGNMENT(-=, Sub)
WEFT_COMPOUND_ASSIGNMENT(*=, Mul)
WEFT_COMPOUND_ASSIGNMENT(/=, Div)
#undef WEFT_COMPOUND_ASSIGNMENT

}  // namespace WEFT_ISA
}  // namespace weft
