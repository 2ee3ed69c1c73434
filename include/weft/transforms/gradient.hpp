#pragma once

#include <tuple>

#include <weft/expr/fuse.hpp>
#include <weft/transforms/loop_gradient.hpp>

namespace weft {
namespace detail {

template <class Node, Name Wanted>
struct NamedType {
  static constexpr int found = Node::template named_type<Wanted>;
  static_assert(found >= 0,
                "weft: the expression has no input of that name; name one with weft::input<\"name\">");
  static_assert(found < 0 || is_floating(DType(found)),
                "weft: gradients are taken by float or double inputs; convert the array before naming it");
  using type = std::conditional_t<found == static_cast<int>(DType::float64), double, float>;
};

template <Name... Each>
struct Names {};

template <class Names, class Node, class... Weights>
struct Differentiated;

/// A formula's value, then its gradient by each name.
template <Name... By, class Node, class... Weights>
struct Differentiated<Names<By...>, Node, Weights...> : BranchOf<Node, Weights...> {
  static_assert(
      std::is_floating_point_v<typename Node::Types>,
      "weft: only one result of type float or double can be differentiated; use weft::cast or weft::get");
  static_assert(
      (std::is_same_v<typename Node::Types, typename Weights::Types> && ...),
      "weft: the seed and the expression have different element types; convert one with weft::cast<T>");

  using Types = std::tuple<typename Node::Types, typename NamedType<Node, By>::type...>;
  static constexpr TreeFacts facts = TreeFacts::above({Node::facts, Weights::facts...}, true);

  template <class Builder>
  static constexpr typename Replayed<Builder, Types>::type replay(Builder& builder,
                                                                  const Differentiated* self) {
    using Results = typename Replayed<Builder, Types>::type;
    return Differentiated::template replay_into<Results>(builder, self, [&](auto value, auto... weights) {
      if constexpr (sizeof...(By) == 0 || ((NamedType<Node, By>::found < 0) || ...)) {
        return Results{value, AfterMistake<typename NamedType<Node, By>::type>{}(value)...};
      } else if constexpr (Builder::knows == Knows::ops) {
        return Results{value, {builder, builder.find_input(By.view())}...};  // which have the right shapes
      } else {
        Backward<Builder> backward(builder, builder.size(), std::array{builder.find_input(By.view())...});
        backward.seed(value.node(), weights.node()...);
        backward.run();
        return Results{value, {builder, backward.gradient(builder.find_input(By.view()))}...};
      }
    });
  }
};

template <std::size_t Count>
struct AfterFirst {
  constexpr auto operator()(const auto& results) const {
    if constexpr (Count == 1) {
      return std::get<1>(results);
    } else {
      return std::apply([](const auto& /*value*/, const auto&... rest) { return std::tuple(rest...); },
                        results);
    }
  }
};

}  // namespace detail

/// The value of `formula`, then its gradient by each named input. A result that is not a scalar is weighed by
/// `seed`, or else by ones, and summed.
template <detail::Name... By, class Node, detail::Operand... Seed>
  requires(sizeof...(Seed) <= 1)
WEFT_INLINE constexpr auto value_and_grad(const Expression<Node>& formula, Seed&&... seed) {
  static_assert(sizeof...(By) > 0, "weft: name the inputs to differentiate by, as in grad<\"x\">(formula)");
  using T = typename Node::Types;
  using Result =
      detail::Differentiated<detail::Names<By...>, Node,
                             std::remove_cvref_t<decltype(detail::to_node<T>(std::declval<Seed>()))>...>;
  return Expression<Result>{
      {{{detail::taken(formula.node)}, {detail::to_node<T>(std::forward<Seed>(seed))}...}}};
}

/// The gradients alone.
template <detail::Name... By, class Node, detail::Operand... Seed>
  requires(sizeof...(Seed) <= 1)
WEFT_INLINE constexpr auto grad(const Expression<Node>& formula, Seed&&... seed) {
  return detail::make_application<
      std::conditional_t<sizeof...(By) == 0, detail::Pick<0>, detail::AfterFirst<sizeof...(By)>>>(
      weft::value_and_grad<By...>(formula, std::forward<Seed>(seed)...).node);
}

}  // namespace weft
