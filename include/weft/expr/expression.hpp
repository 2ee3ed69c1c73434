#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <iosfwd>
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

  friend std::ostream& operator<<(std::ostream& stream, const Expression& /*formula*/) {
    detail::report_unevaluated<Node>();
    return stream;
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
  static_assert(
      is_traced<Handles>,
      "weft: a fused function must return a traced value or a std::tuple of them; pass arrays as arguments");
  using type = typename Handles::value_type;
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

/// What every node of an expression has, beside:
///   `Types`, its element type;
///   `static replay(builder, self)`, which appends it to a builder. `self` is null when only its type is
///   known; `bind(bindings)`, which hands over its run-time values in the order that replay mentions them.
struct Leaf {
  static constexpr bool has_gradient = false;
  static constexpr bool has_data = true;

  /// The element type of the input with a given name, as an integer, or -1.
  template <Name>
  static constexpr int named_type = -1;

  void bind(auto& /*bindings*/) const {}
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
  static constexpr bool has_gradient = (Nodes::has_gradient || ...);
  static constexpr bool has_data = (Nodes::has_data && ...);

  template <Name Wanted>
  static constexpr int named_type = (std::max)({-1, Nodes::template named_type<Wanted>...});

  void bind(auto& bindings) const { (Child<I, Nodes>::node.bind(bindings), ...); }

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

template <class Node, class BackEnd = NoBackEnd>
using TraceFor = AnnotatedTrace<BackEnd, Node::has_gradient>;

template <class Node>
struct Probe {
  using type = typename Replayed<Trace, typename Node::Types>::type;
};
template <class Node>
  requires requires { typename Node::Argument; }
struct Probe<Node> {
  using type = typename Node::Argument;
};

/// A stateless function applied to other nodes: one op, a composite, or a user's fused function.
template <class Function, class... Nodes>
struct Application : BranchOf<Nodes...> {
  using Types = typename TypesOf<std::invoke_result_t<Function, const typename Probe<Nodes>::type&...>>::type;

  template <class Builder>
  static constexpr typename Replayed<Builder, Types>::type replay(Builder& builder, const Application* self) {
    return Application::template replay_into<typename Replayed<Builder, Types>::type>(builder, self,
                                                                                      Function{});
  }
};

template <class Function, class... Nodes>
constexpr Expression<Application<Function, Nodes...>> make_application(Nodes... nodes) {
  return {{{{std::move(nodes)}...}}};
}

}  // namespace detail
}  // namespace weft
