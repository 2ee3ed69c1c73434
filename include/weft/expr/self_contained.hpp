#pragma once

#include <weft/expr/leaves.hpp>

// An expression that holds numbers and no arrays, such as `2 * arange(3)`, may join the values of a Graph or
// of a fused function: it is appended to their builder, with its numbers as constants.
namespace weft::detail {

template <class Node>
inline constexpr bool holds_only_numbers = false;
template <class T>
inline constexpr bool holds_only_numbers<InputLeaf<"", T, 0, HeldScalar<T>>> = true;
template <class T, auto Value>
inline constexpr bool holds_only_numbers<ConstantLeaf<T, Value>> = true;
template <class Tag>
inline constexpr bool holds_only_numbers<TagLeaf<Tag>> = true;
template <class A, class StandIn>
inline constexpr bool holds_only_numbers<AttributeLeaf<A, StandIn>> = true;
template <class Function, class... Nodes>
inline constexpr bool holds_only_numbers<Application<Function, Nodes...>> =
    (holds_only_numbers<Nodes> && ...);

template <class A>
concept SelfContained = is_expression<A> && holds_only_numbers<decltype(A::node)>;

template <class Builder, class Node>
constexpr auto append_node(Builder& builder, const Node& node);

template <class Builder, class Function, class... Nodes, std::size_t... I>
constexpr auto append_application(Builder& builder, const Application<Function, Nodes...>& node,
                                  std::index_sequence<I...> /*children*/) {
  // Only braces fix the order in which arguments are evaluated.
  return std::apply(Function{},
                    std::tuple{append_node(builder, static_cast<const Child<I, Nodes>&>(node).node)...});
}

/// As `replay`, but with the values that the node holds.
template <class Builder, class Node>
constexpr auto append_node(Builder& builder, const Node& node) {
  if constexpr (requires { typename Node::Children; }) {
    return append_application(builder, node, typename Node::Children{});
  } else if constexpr (requires { node.held; }) {
    using T = typename Node::Types;
    return HandleOf<Builder, T>(builder, builder.constant(dtype_of<T>, Literal::of(node.held.value)));
  } else if constexpr (requires { node.attributes; }) {
    return typename Node::Argument{record(builder, node.attributes)};
  } else {
    return Node::replay(builder, &node);
  }
}

/// A scalar as an operand of type `T`, whatever the arrays beside it. Any other operand stays as it is.
template <class T, class A>
WEFT_INLINE constexpr decltype(auto) scalar_as(A&& operand) {
  if constexpr (Scalar<A>) {
    return as_expression(to_node<T>(operand));
  } else {
    return std::forward<A>(operand);
  }
}

/// An operand that counts or names something: a scalar is an int64, and an unsigned one wraps.
template <class A>
WEFT_INLINE constexpr decltype(auto) whole_number(A&& operand) {
  if constexpr (Scalar<A> || AnyExpression<A> || Array<A> || DeviceArray<A>)
    report<is_integer(dtype_of<ElementOf<A>>) ? Mistake::none : Mistake::index_not_integer>();
  if constexpr (Element<std::remove_cvref_t<A>>) {
    return scalar_as<Index>(static_cast<Index>(operand));
  } else {
    return scalar_as<Index>(std::forward<A>(operand));
  }
}

}  // namespace weft::detail
