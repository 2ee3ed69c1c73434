#pragma once

#include <vector>

#include <weft/ops/elementwise/accumulate.hpp>
#include <weft/ops/shape/concat.hpp>

namespace weft {
namespace detail {

/// Arrays or expressions, joined, whose number a plan cannot know. A plan sees an input, which binding makes.
template <class Node>
struct JoinedList : Leaf {
  using Types = typename Node::Types;
  static constexpr TreeFacts facts{.has_data = Node::facts.has_data,
                                   .has_list = true,
                                   .reads_host = Node::facts.reads_host,
                                   .reads_device = Node::facts.reads_device};

  template <Name Wanted>
  static constexpr int named_type = [] {
    static_assert(
        Node::template named_type<Wanted> < 0,
        "weft: a run-time list cannot be differentiated at compile time; pass the parts to concat or "
        "stack as arguments, or use weft::gradients on a Graph");
    return Node::template named_type<Wanted>;
  }();

  std::vector<Expression<Node>> parts;
  Axes along;

  template <class Builder>
  static constexpr HandleOf<Builder, Types> replay(Builder& builder,
                                                   [[maybe_unused]] const JoinedList* self) {
    if constexpr (Builder::typed) {
      return {builder, builder.input("", dtype_of<Types>, rank_of_node<Node>())};
    } else {
      std::vector<HandleOf<Builder, Types>> handles;
      for (const auto& part : self->parts) handles.push_back(Node::replay(builder, &part.node));
      return weft::concat(Given<Axes>{self->along}, handles);
    }
  }

  void bind(auto& bindings) const { bindings.add_joined(parts, along); }
};

/// `prepare` makes an expression of each part.
template <class Parts>
auto join_list(const Axes& along, Parts&& parts, auto prepare) {
  if (std::ranges::empty(parts)) fail<ValueError>(Concat::name, ": the list of operands is empty");
  JoinedList<decltype(prepare(std::declval<HeldItem<Parts>>()).node)> list{{}, {}, along};
  for (auto&& part : parts) list.parts.push_back(prepare(to_be_held<Parts>(part)));
  return as_expression(std::move(list));
}

template <class List>
concept ListOfArrays = ListOfOperands<List> && !Handle<std::ranges::range_value_t<List>>;

}  // namespace detail

// The same as for arguments, of a list of arrays or of expressions, such as a `std::vector`.

template <detail::AxesArgument Axes, detail::ListOfArrays Parts>
auto concat(const Axes& along, Parts&& parts) {
  return detail::join_list(along.value(), std::forward<Parts>(parts), []<class Part>(Part&& part) {
    return detail::to_expression(std::forward<Part>(part));
  });
}

template <detail::AxesArgument Axes, detail::ListOfArrays Parts>
auto stack(const Axes& along, Parts&& parts) {
  return detail::join_list(along.value(), std::forward<Parts>(parts), [&]<class Part>(Part&& part) {
    return weft::expand_dims(std::forward<Part>(part), along);
  });
}

// With the axis last, as in NumPy.

template <detail::ListOfOperands Parts, detail::AxesArgument Axes = detail::StaticAxes<0>>
auto concat(Parts&& parts, const Axes& along = {}) {
  return weft::concat(along, std::forward<Parts>(parts));
}

template <detail::ListOfOperands Parts, detail::AxesArgument Axes = detail::StaticAxes<0>>
auto stack(Parts&& parts, const Axes& along = {}) {
  return weft::stack(along, std::forward<Parts>(parts));
}

}  // namespace weft
