#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include <weft/core/xtensor.hpp>
#include <weft/expr/diagnostics.hpp>
#include <weft/expr/trace.hpp>
#include <weft/expr/traced.hpp>

// An expression is a tree whose shape is in its type, and whose leaves hold the arrays. It has no code to
// compute itself. It can be *replayed*: that walks the tree and calls each op's function on handles, which
// appends the ops to a builder, a Trace or a Graph. It can also be *bound*: that hands over its arrays.
namespace weft {

/// A formula that has not run yet. It holds its operands by value, so it may outlive the code that built it.
template <class Node>
struct Expression {
  /// The element type, or a `std::tuple` of them where there are several results.
  using value_type = typename Node::Types;

  Node node;

  // These only explain a forgotten `eval`.

  template <class Result>
    requires std::derived_from<Result, xt::xcontainer<Result>>
  operator Result() const {  // NOLINT(google-explicit-constructor)
    detail::report_unevaluated<Result>();
    return {};
  }

  template <class Result>
    requires std::is_arithmetic_v<Result>
  explicit operator Result() const {
    detail::report_unevaluated<Result>();
    return {};
  }
};

namespace detail {

/// A string as a template argument.
template <std::size_t N>
struct Name {
  char letters[N]{};

  constexpr Name(const char (&literal)[N]) {
    std::copy_n(literal, N, letters);
  }  // NOLINT(google-explicit-constructor)
  constexpr std::string_view view() const { return {letters, N - 1}; }
};

template <class T>
inline constexpr bool is_expression = false;
template <class Node>
inline constexpr bool is_expression<Expression<Node>> = true;

template <class T>
concept AnyExpression = is_expression<std::remove_cvref_t<T>>;

template <class T>
inline constexpr bool is_tuple = false;
template <class... T>
inline constexpr bool is_tuple<std::tuple<T...>> = true;

/// From element types to the handles that replay gives, and back.
template <class Builder, class Types>
struct Replayed {
  using type = HandleOf<Builder, Types>;
};
template <class Builder, class... T>
struct Replayed<Builder, std::tuple<T...>> {
  using type = std::tuple<HandleOf<Builder, T>...>;
};

template <class Handles>
struct TypesOf {
  using type = typename Handles::value_type;
};
template <class Other>
  requires(!is_traced<Other> && !is_tuple<Other>)
struct TypesOf<Other> {
  static_assert(
      std::is_arithmetic_v<Other>,
      "weft: a fused function must return a traced value or a std::tuple of them; pass arrays as arguments");
  static_assert(!std::is_arithmetic_v<Other> || report_plain_number<std::is_arithmetic_v<Other>>());
  using type = float;
};
template <class... Handles>
struct TypesOf<std::tuple<Handles...>> {
  using type = std::tuple<typename TypesOf<Handles>::type...>;
};

/// Calls `visit(node)` for a handle, or for each of a tuple of them.
template <class Handles, class Visit>
constexpr void for_each_result(const Handles& handles, Visit visit) {
  if constexpr (is_tuple<Handles>) {
    std::apply([&](const auto&... each) { (visit(each.node()), ...); }, handles);
  } else {
    visit(handles.node());
  }
}

/// The reverse: handles to the given nodes.
template <class Handles, class Builder>
constexpr Handles handles_to(Builder& builder, const int* nodes) {
  if constexpr (is_tuple<Handles>) {
    Handles handles;
    std::apply([&](auto&... each) { ((each = {builder, *nodes++}), ...); }, handles);
    return handles;
  } else {
    return {builder, *nodes};
  }
}

template <class Handles>
constexpr void keep_shared(Trace& trace, int part, const Handles& results) {
  trace.shared_parts[part].results = trace.edges.size();
  for_each_result(results, [&](int node) { trace.edges.push(node); });
}

/// What the type of a node tells of it and of all below it.
struct TreeFacts {
  bool has_gradient = false;
  bool may_transform = false;  // it has a transform, or a fused function that may hide one
  bool has_data = true;
  bool has_extents = false;     // some are known at compile time
  bool states_extents = false;  // and the user wrote them out
  bool is_all_static = true;
  bool has_list = false;       // of a run-time length
  bool holds_unnamed = false;  // an array or a number that only run time tells from another
  bool holds_attributes = false;
  bool is_unnamed_number = false;
  bool reads_host = false;  // an array there, since numbers go anywhere
  bool reads_device = false;
  int op_count = 0;
  int input_count = 0;

  static constexpr TreeFacts above(std::initializer_list<TreeFacts> children, bool differentiates = false) {
    TreeFacts all{.has_gradient = differentiates, .op_count = 1};
    for (const TreeFacts& child : children) {
      all.has_gradient |= child.has_gradient;
      all.may_transform |= child.may_transform;
      all.has_data &= child.has_data;
      all.has_extents |= child.has_extents;
      all.states_extents |= child.states_extents;
      all.is_all_static &= child.is_all_static;
      all.has_list |= child.has_list;
      all.holds_unnamed |= child.holds_unnamed;
      all.holds_attributes |= child.holds_attributes;
      all.reads_host |= child.reads_host;
      all.reads_device |= child.reads_device;
      all.op_count += child.op_count;
      all.input_count += child.input_count;
    }
    return all;
  }
};

/// What every node of an expression has, beside:
///   `Types`, its element type;
///   `static replay(builder, self)`, which appends it to a builder. `self` is null when only its type is
///   known.
/// `bind(bindings)` hands over its run-time values in the order that replay mentions them.
struct Leaf {
  static constexpr TreeFacts facts{};

  /// The element type of the input with a given name, as an integer, or -1.
  template <Name>
  static constexpr int named_type = -1;

  void bind(auto& /*bindings*/) const {}
  template <int First>
  WEFT_INLINE void visit_inputs(const auto& /*visit*/) const {}
  bool equals(const Leaf& /*other*/) const { return true; }
};

template <std::size_t I, class Node>
struct Child {
  Node node;
};

template <class Indices, class... Nodes>
struct Branch;

/// A node with others below it.
template <std::size_t... I, class... Nodes>
struct Branch<std::index_sequence<I...>, Nodes...> : Child<I, Nodes>... {
  static constexpr TreeFacts facts = TreeFacts::above({Nodes::facts...});

  template <Name Wanted>
  static constexpr int named_type = (std::max)({-1, Nodes::template named_type<Wanted>...});

  void bind(auto& bindings) const { (Child<I, Nodes>::node.bind(bindings), ...); }

  /// Calls `visit(slot, elements)` for each input, where the slot is a constant that counts from `First`. It
  /// leaves no call that would need the tree to be in memory.
  template <int First>
  WEFT_INLINE void visit_inputs(const auto& visit) const {
    (Child<I, Nodes>::node.template visit_inputs<First + inputs_before(I)>(visit), ...);
  }

  static constexpr int inputs_before(std::size_t child) {
    return (0 + ... + (I < child ? Nodes::facts.input_count : 0));
  }

  bool equals(const Branch& other) const {
    return (Child<I, Nodes>::node.equals(static_cast<const Child<I, Nodes>&>(other).node) && ...);
  }

  /// Replays the children from left to right, and calls `function` on what they give.
  template <class Result, class Builder, class Function>
  static constexpr Result replay_into(Builder& builder, [[maybe_unused]] const Branch* self,
                                      Function function) {
    if constexpr (Builder::typed) {
      return InOrder<Result>{function, Nodes::replay(builder, nullptr)...}.result;
    } else {
      return InOrder<Result>{function, Nodes::replay(builder, &self->Child<I, Nodes>::node)...}.result;
    }
  }

 private:
  // Only braces fix the order in which arguments are evaluated.
  template <class Result>
  struct InOrder {
    Result result;

    constexpr InOrder(const auto& function, const auto&... arguments) : result(function(arguments...)) {}
  };
};

template <class... Nodes>
using BranchOf = Branch<std::index_sequence_for<Nodes...>, Nodes...>;

/// A transform calls this on a builder that knows too little, which ends a constant evaluation.
inline void demand_transforms() {}

template <class Node>
constexpr bool replay_plainly() {
  Trace trace;
  Node::replay(trace, nullptr);
  return true;
}

/// The type of a fused function does not tell what it calls, so it is tried.
template <class Node>
concept Transforms =
    Node::facts.may_transform && !requires { typename std::bool_constant<replay_plainly<Node>()>; };

template <class Node, class BackEnd = NoBackEnd>
using TraceFor = AnnotatedTrace<BackEnd, Transforms<Node>           ? Knows::transforms
                                         : Node::facts.has_gradient ? Knows::gradients
                                                                    : Knows::ops>;

template <class Node>
constexpr int rank_of_node() {
  TraceFor<Node> trace;
  const int node = Node::replay(trace, nullptr).node();
  return trace.nodes[node].rank;
}

/// Its address stands for the type.
template <class T>
inline constexpr char type_tag = 0;

template <class Node>
struct Probe {
  using type = typename Replayed<Trace, typename Node::Types>::type;
};
template <class Node>
  requires requires { typename Node::Argument; }
struct Probe<Node> {
  using type = typename Node::Argument;
};

/// Stands in for a function whose mistake has been reported, so that no more errors follow.
template <class Result = float>
struct AfterMistake {
  template <class Builder, class T>
  constexpr HandleOf<Builder, Result> operator()(const Traced<Builder, T>& first,
                                                 const auto&... /*rest*/) const {
    if constexpr (Builder::typed)
      return {first.builder(), first.builder().input("", dtype_of<Result>, dynamic)};
    return {first.builder(), first.node()};
  }
};

/// A stateless function applied to other nodes: one op, a composite, or a user's fused function.
template <class Function, class... Nodes>
struct Application : BranchOf<Nodes...> {
  using Probed = decltype(Function{}(std::declval<const typename Probe<Nodes>::type&>()...));
  using Types = typename TypesOf<Probed>::type;
  using Called = std::conditional_t<is_traced<Probed> || is_tuple<Probed>, Function, AfterMistake<>>;

  using Children = std::index_sequence_for<Nodes...>;

  static constexpr bool is_call = requires { requires Function::may_transform; };
  static constexpr TreeFacts facts = [] {
    TreeFacts all = BranchOf<Nodes...>::facts;
    all.may_transform |= is_call;
    return all;
  }();

  /// Whether a guess takes two of this type to be equal.
  static constexpr bool is_covered_by(Sharing guess) {
    if (guess == Sharing::calls) return is_call;
    if (guess == Sharing::nothing || !Application::facts.holds_unnamed) return false;
    if (is_tuple<Types>) return true;
    if (Application::facts.holds_attributes || (Nodes::facts.is_unnamed_number || ...)) return false;
    return guess == Sharing::any_part || requires { requires Function::is_sum; };
  }

  template <class Builder>
  static constexpr typename Replayed<Builder, Types>::type replay(Builder& builder, const Application* self) {
    using Result = typename Replayed<Builder, Types>::type;
    if constexpr (Builder::typed && (is_call || is_covered_by(Sharing::any_part))) {
      if (builder.guess != Sharing::nothing && is_covered_by(builder.guess)) {
        const int part = builder.meet_shared(&type_tag<Application>);
        if (builder.shared_parts[part].results < 0)
          keep_shared(builder, part, Application::template replay_into<Result>(builder, self, Called{}));
        return handles_to<Result>(builder, builder.edges.begin() + builder.shared_parts[part].results);
      }
    }
    return Application::template replay_into<Result>(builder, self, Called{});
  }

  void bind(auto& bindings) const {
    if constexpr (requires { bindings.skips(*this); }) {
      if (bindings.skips(*this)) return;
    }
    BranchOf<Nodes...>::bind(bindings);
  }
};

template <class Node>
WEFT_INLINE constexpr std::remove_cvref_t<Node> taken(Node&& node);

template <class Function, class... Nodes, std::size_t... I>
WEFT_INLINE constexpr Application<Function, Nodes...> leaf_by_leaf(
    const Application<Function, Nodes...>& node, std::index_sequence<I...> /*children*/) {
  return {{{taken(static_cast<const Child<I, Nodes>&>(node).node)}...}};
}

/// A copy, or the node moved. A small formula on static shapes runs in nanoseconds, but only if the compiler
/// sees through the copies that built it. It does not if they are of whole trees.
template <class Node>
WEFT_INLINE constexpr std::remove_cvref_t<Node> taken(Node&& node) {
  using Plain = std::remove_cvref_t<Node>;
  if constexpr (Plain::facts.is_all_static && Plain::facts.has_extents && Plain::facts.op_count <= 128 &&
                requires { typename Plain::Children; }) {
    return leaf_by_leaf(node, typename Plain::Children{});
  } else {
    return std::forward<Node>(node);
  }
}

template <class Function, class... Nodes>
WEFT_INLINE constexpr Expression<Application<Function, std::remove_cvref_t<Nodes>...>> make_application(
    Nodes&&... nodes) {
  return {{{{taken(std::forward<Nodes>(nodes))}...}}};
}

}  // namespace detail
}  // namespace weft
