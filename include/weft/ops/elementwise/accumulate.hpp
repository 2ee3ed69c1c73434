#pragma once

#include <ranges>
#include <utility>
#include <vector>

#include <weft/expr/fuse.hpp>
#include <weft/ops/elementwise/arithmetic.hpp>

namespace weft {
namespace detail {

struct Accumulate {
  constexpr auto operator()(auto... terms) const { return (... + terms); }
};

template <class Builder, class Terms, class ToHandle>
constexpr auto accumulate_handles(Builder& builder, const Terms& terms, ToHandle to_handle) {
  const NameScope scope(builder, builder.open_scope("accumulate_n"));
  auto total = to_handle(*terms.begin());
  for (const auto& term : terms | std::views::drop(1)) total = total + to_handle(term);
  return total;
}

template <class Node>
inline constexpr bool is_named_input = false;
template <Name Label, class T, int Rank, class Held, class Known>
inline constexpr bool is_named_input<InputLeaf<Label, T, Rank, Held, Known>> = !Label.view().empty();

/// The sum of a list whose length a plan cannot know. A plan sees the sum as an input, which binding works
/// out.
template <class Node>
struct TermList : Leaf {
  using Types = typename Node::Types;
  static constexpr TreeFacts facts{.has_data = Node::facts.has_data,
                                   .has_list = true,
                                   .reads_host = Node::facts.reads_host,
                                   .reads_device = Node::facts.reads_device};

  template <Name Wanted>
  static constexpr int named_type = [] {
    static_assert(
        is_named_input<Node> || Node::template named_type<Wanted> < 0,
        "weft: a run-time list of formulas cannot be differentiated at compile time; pass the terms to "
        "accumulate_n as arguments, or use weft::gradients on a Graph");
    return Node::template named_type<Wanted>;
  }();

  std::vector<Expression<Node>> terms;

  template <class Builder>
  static constexpr HandleOf<Builder, Types> replay(Builder& builder, [[maybe_unused]] const TermList* self) {
    if constexpr (!Builder::typed) {
      return accumulate_handles(builder, self->terms,
                                [&](const auto& term) { return Node::replay(builder, &term.node); });
    } else if constexpr (is_named_input<Node>) {
      const auto term = Node::replay(builder, nullptr);
      return term * HandleOf<Builder, Types>(builder, builder.input("", dtype_of<Types>, 0));
    } else {
      return {builder, builder.input("", dtype_of<Types>, rank_of_node<Node>())};
    }
  }

  void bind(auto& bindings) const {
    if constexpr (is_named_input<Node>) {
      // One name is one array, so the sum is a multiple of it, and can be differentiated by that name.
      bindings.add_repeated_input(terms);
    } else {
      bindings.add_sum(terms);
    }
  }
};

template <class List>
concept ListOfOperands = std::ranges::forward_range<List> && ArrayOperand<std::ranges::range_value_t<List>>;

/// An item of a `List&&`, for an expression to hold. It is referred to if it outlives the list, and moved if
/// the list is a temporary container. A temporary view may show a caller's arrays or own some, so its items
/// are copied.
template <class List, class Item>
decltype(auto) to_be_held(Item& item) {
  if constexpr (!std::is_lvalue_reference_v<std::ranges::range_reference_t<List>>) {
    return std::remove_const_t<Item>(std::move(item));
  } else if constexpr (std::ranges::borrowed_range<List>) {
    return std::as_const(item);
  } else if constexpr (std::ranges::view<std::remove_cvref_t<List>>) {
    return std::remove_const_t<Item>(item);
  } else {
    return std::remove_const_t<Item>(std::move(item));
  }
}

template <class List>
using HeldItem = decltype(to_be_held<List>(std::declval<std::ranges::range_reference_t<List>&>()));

}  // namespace detail

/// The sum of the operands.
template <detail::Operand... Terms>
  requires(sizeof...(Terms) > 0)
constexpr auto accumulate_n(Terms&&... terms) {
  return detail::Composite<"accumulate_n", detail::Accumulate>{}(std::forward<Terms>(terms)...);
}

/// The sum of a list of arrays, expressions or Graph values.
template <detail::ListOfOperands Terms>
constexpr auto accumulate_n(Terms&& terms) {
  if (std::ranges::empty(terms)) detail::fail<ValueError>("accumulate_n: the list is empty");
  using Term = std::ranges::range_value_t<Terms>;
  if constexpr (detail::Handle<Term>) {
    return detail::accumulate_handles(terms.begin()->builder(), terms, [](const Term& term) { return term; });
  } else {
    detail::TermList<decltype(detail::to_expression(std::declval<detail::HeldItem<Terms>>()).node)> list;
    for (auto&& term : terms) list.terms.push_back(detail::to_expression(detail::to_be_held<Terms>(term)));
    return detail::as_expression(std::move(list));
  }
}

}  // namespace weft
