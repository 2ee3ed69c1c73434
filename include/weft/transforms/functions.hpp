#pragma once

#include <tuple>
#include <type_traits>

#include <weft/expr/fuse.hpp>
#include <weft/transforms/appending.hpp>

// What the transforms of functions share: calling a user's function, and becoming a fused function in turn.
namespace weft::detail {

/// A fused function, or a lambda that could be one.
template <class F>
concept Transformable = std::is_class_v<F> && !Operand<F>;

template <class F>
inline constexpr bool is_stateless = std::is_empty_v<F> && std::is_default_constructible_v<F>;

template <class F>
consteval void check_stateless() {
  static_assert(is_stateless<F>,
                "weft: a transform or a loop needs a function that captures nothing; pass the values as "
                "arguments instead");
}

template <class T>
concept TupleLike = !Operand<T> && requires { std::tuple_size<std::remove_cvref_t<T>>::value; };

/// One value or nested tuples of them, as one tuple.
template <class Nested>
constexpr auto flattened(const Nested& nested) {
  if constexpr (TupleLike<Nested>) {
    return std::apply([](const auto&... each) { return std::tuple_cat(flattened(each)...); }, nested);
  } else {
    static_assert(Handle<Nested>,
                  "weft: a function that is transformed, or a loop's step, must return traced values or "
                  "tuples of them");
    return std::tuple(nested);
  }
}

/// `Count` items of a tuple. With `AsTuple` false, the one item itself.
template <std::size_t First, std::size_t Count, bool AsTuple = true>
struct PickRun {
  constexpr auto operator()(const auto& all) const {
    if constexpr (AsTuple) {
      return [&]<std::size_t... I>(std::index_sequence<I...>) {
        return std::tuple<std::tuple_element_t<First + I, std::remove_cvref_t<decltype(all)>>...>(
            std::get<First + I>(all)...);
      }(std::make_index_sequence<Count>{});
    } else {
      return std::get<First>(all);
    }
  }
};

/// A tuple's items from `First` on, or the last alone if it is the only one.
template <std::size_t First, class Tuple>
constexpr auto results_from(const Tuple& all) {
  constexpr std::size_t count = std::tuple_size_v<Tuple> - First;
  return PickRun<First, count, count != 1>{}(all);
}

template <class... H>
constexpr List<int> nodes_of(const std::tuple<H...>& handles) {
  List<int> nodes;
  for_each_result(handles, [&](int node) { nodes.push(node); });
  return nodes;
}

/// A fused function takes no tuples, but the function inside it may.
template <class F, class... A>
constexpr auto call_function(const A&... arguments) {
  if constexpr ((is_tuple<A> || ...) && requires { typename F::Unfused; }) {
    return typename F::Unfused{}(arguments...);
  } else {
    return F{}(arguments...);
  }
}

/// Handles to the nodes that `make(builder)` lists. It is compiled only for a builder that can take it.
template <class Handles, class Builder>
constexpr Handles transformed(Builder& builder, [[maybe_unused]] const auto& make) {
  if constexpr (Builder::knows == Knows::transforms) {
    return handles_to<Handles>(builder, make(builder).begin());
  } else {
    demand_transforms();
    return {};
  }
}

template <class Function, int Count>
struct WithResults : Function {
  static constexpr int results = Count;
};

/// In a Graph it is a composite, whose number of results follows from its arguments.
template <Name Label, class Function>
struct OneNode {
  template <class... A>
  constexpr auto operator()(const A&... arguments) const {
    using Results = decltype(Function{}(arguments...));
    if constexpr (BuilderAmong<A...>::typed) {
      return Function{}(arguments...);
    } else if constexpr (is_tuple<Results>) {
      return AppendComposite<Label, WithResults<Function, int{std::tuple_size_v<Results>}>>{}(arguments...);
    } else {
      return AppendComposite<Label, Function>{}(arguments...);
    }
  }
};

/// The fused function that a transform gives.
template <Name Label, class Function>
using Transform = Fused<"", OneNode<Label, Function>>;

}  // namespace weft::detail
