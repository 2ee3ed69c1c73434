#pragma once

#include <array>
#include <tuple>
#include <type_traits>
#include <utility>

#include <weft/expr/apply.hpp>

// Functions of handles that act as ops: a user's fused function, and weft's own composites.
namespace weft {
namespace detail {

/// Gives a variable its value back at the end of the scope.
template <class T>
class Restored {
 public:
  constexpr explicit Restored(T& variable) : variable_(variable), value_(variable) {}
  Restored(const Restored&) = delete;
  Restored& operator=(const Restored&) = delete;
  constexpr ~Restored() { variable_ = value_; }

 private:
  T& variable_;
  T value_;
};

template <class A, class... All>
using FusedScalar = TypeOf<fused_scalar_type(operand_type_of<A>.dtype, std::array{operand_type_of<All>...})>;

template <class... All, class A>
WEFT_INLINE constexpr decltype(auto) fused_node(A&& argument) {
  return to_node<FusedScalar<std::remove_cvref_t<A>, std::remove_cvref_t<All>...>>(std::forward<A>(argument));
}

template <class A, class... All>
using FusedNode = std::remove_cvref_t<decltype(fused_node<All...>(std::declval<A>()))>;

/// A stateless function as an op. A name, if it has one, becomes a scope in pictures.
template <Name Label, class Function>
struct Fused {
  using Unfused = Function;
  static constexpr bool may_transform = !requires { requires Function::is_own; };

  template <class... A>
    requires((Operand<A> || AttributeArgument<A>) && ...)
  WEFT_INLINE constexpr auto operator()(A&&... arguments) const {
    if constexpr ((Handle<A> || ...)) {
      auto& builder = builder_among(arguments...);
      const NameScope scope(builder, builder.open_scope(Label.view()));
      return Function{}(as_argument(builder, arguments, arguments...)...);
    } else {
      // Not through `make_application`, which would lengthen every error in the function.
      using Node = Application<Fused, FusedNode<A, A...>...>;
      return Expression<Node>{{{{taken(fused_node<A...>(std::forward<A>(arguments)))}...}}};
    }
  }

 private:
  template <class Builder, class A, class... All>
  static constexpr auto as_argument(Builder& builder, const A& argument, [[maybe_unused]] const All&... all) {
    if constexpr (AttributeArgument<A> || Handle<A>) {
      return argument;
    } else if constexpr (SelfContained<A>) {
      return append_node(builder, argument.node);
    } else if constexpr (Builder::typed) {
      using T = FusedScalar<A, All...>;
      return Traced<Builder, T>(builder, node_as(builder, argument, StaticType<dtype_of<T>>{}));
    } else {
      const DType dtype = fused_scalar_type(operand_type_of<A>.dtype, std::array{run_time_type(all)...});
      return Traced<Builder, void>(builder, node_as(builder, argument, dtype));
    }
  }
};

/// One of weft's own functions that is made of other ops. Errors name it, not them.
template <Name Label, class Function>
struct Named {
  static constexpr bool is_own = true;

  template <class... A>
  constexpr auto operator()(const A&... arguments) const {
    auto& builder = builder_among(arguments...);
    const Restored outer(builder.composite);
    if (builder.composite.empty()) builder.composite = Label.view();
    if constexpr (BuilderAmong<A...>::typed) {
      return Function{}(arguments...);
    } else {
      return on_behalf_of(Label.view(), [&] { return Function{}(arguments...); });
    }
  }
};

template <Name Label, class Function>
struct AppendComposite {
  static constexpr bool is_own = true;

  template <class... A>
  constexpr auto operator()(const A&... arguments) const {
    using Builder = BuilderAmong<A...>;
    if constexpr (Builder::typed) {
      return Named<Label, Function>{}(arguments...);
    } else {
      Builder& graph = builder_among(arguments...);
      const auto recorded = [&]<class Argument>(const Argument& argument) {
        if constexpr (Handle<Argument>) {
          return argument;
        } else {
          return Recorded<typename Argument::Attributes>{record(graph, argument)};
        }
      };
      if constexpr (requires { Function::results; }) {
        std::array<int, std::size_t{Function::results}> nodes{};
        graph.template append_composite<Label, Function>(nodes.data(), recorded(arguments)...);
        return std::apply(
            [&](auto... node) { return std::make_tuple(Traced<Builder, void>(graph, node)...); }, nodes);
      } else {
        int node = 0;
        graph.template append_composite<Label, Function>(&node, recorded(arguments)...);
        return Traced<Builder, void>(graph, node);
      }
    }
  }
};

/// An op that is defined by its decomposition, `Function`, which takes operands and at most one set of
/// attributes, and gives one result, or a tuple of as many as its `results` says. A Graph gets one node that
/// holds the parts, and a Trace gets the parts themselves.
template <Name Label, class Function>
using Composite = Fused<"", AppendComposite<Label, Function>>;

template <std::size_t I>
struct Pick {
  constexpr auto operator()(const auto& results) const { return std::get<I>(results); }
};

struct Gathered {
  constexpr auto operator()(const auto&... results) const {
    const auto as_tuple = []<class R>(const R& result) {
      if constexpr (is_tuple<R>) {
        return result;
      } else {
        return std::tuple<R>(result);
      }
    };
    return std::tuple_cat(as_tuple(results)...);
  }
};

/// The type that an operand takes, should it be a plain scalar.
template <class A>
using ScalarType = ElementOf<std::conditional_t<AnyExpression<A>, float, A>>;

/// A large expression, for as long as a call lasts.
template <class Node>
struct Borrowed {
  using Types = typename Node::Types;
  static constexpr TreeFacts facts = Node::facts;

  const Node& node;

  template <class Builder>
  static constexpr auto replay(Builder& builder, const Borrowed* /*self*/) {
    return Node::replay(builder, nullptr);
  }
  void bind(auto& bindings) const { node.bind(bindings); }
  bool equals(const Borrowed& other) const { return node.equals(other.node); }
};

template <class A>
WEFT_INLINE constexpr decltype(auto) node_for_call(A&& operand) {
  using Node = std::remove_cvref_t<decltype(to_node<ScalarType<A>>(std::forward<A>(operand)))>;
  if constexpr (AnyExpression<A> && sizeof(Node) > 1024 && !Node::facts.is_all_static) {
    return Borrowed<Node>{operand.node};
  } else {
    return to_node<ScalarType<A>>(std::forward<A>(operand));
  }
}

/// Several operands as one expression with all their results. It may refer to them.
template <class... A>
WEFT_INLINE constexpr auto gather_results(A&&... operands) {
  return make_application<Gathered>(node_for_call(std::forward<A>(operands))...);
}

}  // namespace detail

/// Makes an op of a captureless function, which is traced once at compile time. Inside it, values can be
/// reassigned in loops, and whatever is used twice is computed once. It may return a `std::tuple` of results.
template <detail::Name Label = "", class Function>
constexpr auto fuse(Function /*function*/) {
  constexpr bool stateless = std::is_empty_v<Function> && std::is_default_constructible_v<Function>;
  static_assert(stateless,
                "weft: fuse needs a lambda that captures nothing; pass the values as arguments instead");
  if constexpr (stateless) {
    return detail::Fused<Label, Function>{};
  } else {
    return detail::Fused<Label, decltype([](auto first, auto...) { return first; })>{};
  }
}

/// One result of an expression that has several.
template <std::size_t I, class Node>
WEFT_INLINE constexpr auto get(const Expression<Node>& expression) {
  return detail::make_application<detail::Pick<I>>(expression.node);
}

}  // namespace weft

// Structured bindings take an expression with several results apart.
template <class Node>
  requires weft::detail::is_tuple<typename Node::Types>
struct std::tuple_size<weft::Expression<Node>> : std::tuple_size<typename Node::Types> {};

template <std::size_t I, class Node>
struct std::tuple_element<I, weft::Expression<Node>> {
  using type = decltype(weft::get<I>(std::declval<weft::Expression<Node>>()));
};
