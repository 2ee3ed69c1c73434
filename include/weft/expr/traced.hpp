#pragma once

#include <concepts>
#include <span>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include <weft/core/error.hpp>
#include <weft/core/list.hpp>
#include <weft/expr/diagnostics.hpp>
#include <weft/expr/op.hpp>
#include <weft/expr/signature.hpp>

// Handles, and what a *builder* must offer for ops to be called on them. A *typed* builder, the Trace, knows
// element types at compile time; a Graph knows them at run time. Gradient rules are ordinary ops on handles,
// so they serve both.
namespace weft {

/// A handle to one node of a builder: what a fused function receives, and what a Graph's values are. Calling
/// an op on it appends a node. `T` is the element type, or void where the builder keeps types at run time.
template <class Builder, class T>
class Traced {
 public:
  using value_type = T;

  constexpr Traced() = default;
  constexpr Traced(Builder& builder, int node) : builder_(&builder), node_(node) {}

  constexpr Builder& builder() const {
    if constexpr (!Builder::typed) {
      if (builder_ == nullptr) detail::fail<ValueError>("the value is empty: it belongs to no graph");
    }
    return *builder_;
  }

  /// Its position in the graph.
  constexpr int node() const { return node_; }
  constexpr DType dtype() const { return builder().dtype(node_); }

  /// Of a Graph's value: an optional Shape, which is empty if the rank is unknown. Extents may be `dynamic`.
  auto shape() const
    requires(!Builder::typed)
  {
    return builder().shape_of(node_);
  }

  template <class Bool>
    requires std::same_as<Bool, bool>
  explicit constexpr operator Bool() const noexcept(detail::report_tested<Bool>()) {
    return false;
  }

  /// It only explains a call such as `std::exp(x)`.
  template <std::same_as<double> Number>
    requires Builder::typed
  constexpr operator Number() const  // NOLINT(google-explicit-constructor)
      noexcept(detail::report_plain_number<std::is_same_v<Number, double>>()) {
    return 0;
  }

 private:
  Builder* builder_ = nullptr;
  int node_ = -1;
};

/// What a gradient rule returns for an operand whose derivative is zero or undefined.
struct NoGradient {};
inline constexpr NoGradient no_gradient;

namespace detail {

/// What op functions, replay and the backward pass need of the constexpr Trace and of the run-time Graph.
/// Both also have `append<Op>(dtype, attributes, operands)`, where a typed builder takes the dtype as a
/// compile-time constant.
template <class B>
concept NodeBuilder = requires(B builder, int node, std::string_view name) {
  { B::typed } -> std::convertible_to<bool>;
  { builder.words } -> std::same_as<List<Index>&>;
  { builder.constant(DType{}, Literal{}) } -> std::same_as<int>;
  { builder.dtype(node) } -> std::same_as<DType>;
  { builder.op(node) } -> std::same_as<const OpInfo&>;
  { builder.operands(node) } -> std::same_as<std::span<const int>>;
  { builder.attributes(node) } -> std::same_as<AttributeRef>;
  { builder.same_shape(node, node) } -> std::same_as<bool>;
  builder.close_scope(builder.open_scope(name));
};

/// Closes a scope of a builder, also when an op inside it throws.
template <class Builder>
class NameScope {
 public:
  constexpr NameScope(Builder& builder, int outer) : builder_(builder), outer_(outer) {}
  NameScope(const NameScope&) = delete;
  NameScope& operator=(const NameScope&) = delete;
  constexpr ~NameScope() { builder_.close_scope(outer_); }

 private:
  Builder& builder_;
  int outer_;
};

template <class T>
inline constexpr bool is_traced = false;
template <class Builder, class T>
inline constexpr bool is_traced<Traced<Builder, T>> = true;

template <class T>
concept Handle = is_traced<std::remove_cvref_t<T>>;

/// The element type of a handle that is passed on only for its shape.
struct Unread {};

template <DType D>
using StaticType = std::integral_constant<DType, D>;

template <class Builder, class T>
using HandleOf = Traced<Builder, std::conditional_t<Builder::typed, T, void>>;

/// The nodes that a gradient rule gives one operand, or -1.
struct Contribution {
  int value = -1;
  int mask = -1;
  int slope = -1;
  int route = -1;
};

/// A gradient that counts only where `mask` holds. Elsewhere it may be anything, NaN included.
constexpr Contribution only_where(const Handle auto& mask, const Handle auto& value) {
  return {value.node(), mask.node()};
}

/// A product, kept in two parts so that a mask can go back the way of the first.
constexpr Contribution times_slope(const Handle auto& routed, const Handle auto& slope) {
  return {routed.node(), -1, slope.node()};
}

/// A gradient, and the same with every slope taken as 1, which tells what elements a result uses.
constexpr Contribution by_route(const Handle auto& route, const Handle auto& value) {
  return {value.node(), -1, -1, route.node()};
}

template <class Builder>
using GradientRule = void (*)(Builder& builder, int node, int cotangent, Contribution* per_operand);

constexpr Contribution contribution(NoGradient /*none*/) { return {}; }
constexpr Contribution contribution(const Handle auto& value) { return {value.node()}; }
constexpr Contribution contribution(Contribution given) { return given; }

template <class Op, class... Handles>
constexpr auto call_rule(AttributeRef attributes, const Handles&... handles) {
  using A = typename Op::Attributes;
  if constexpr (requires { Op::gradient(Recorded<A>{attributes}, handles...); }) {
    return Op::gradient(Recorded<A>{attributes}, handles...);
  } else if constexpr (requires { Op::gradient(handles...); }) {
    return Op::gradient(handles...);
  } else {
    return nullptr;
  }
}

template <Role R, class T>
using ElementFor = std::conditional_t<R == Role::shape, Unread, TypeOf<type_for(R, dtype_of<T>)>>;

/// Applies an op's gradient rule to one node. `T` is the type of its data operands.
template <class Op, class T, class Builder>
constexpr void apply_gradient_rule(Builder& builder, int node, int cotangent, Contribution* per_operand) {
  using Result = HandleOf<Builder, TypeOf<Op::result_type(dtype_of<T>)>>;
  const Result g(builder, cotangent);
  const Result y(builder, node);
  if constexpr (requires { Op::differentiate(builder, node, cotangent, per_operand); }) {
    Op::differentiate(builder, node, cotangent, per_operand);
  } else if constexpr (Op::arity == variadic) {
    List<HandleOf<Builder, T>> operands;
    for (const int operand : builder.operands(node)) operands.push({builder, operand});
    const Recorded<typename Op::Attributes> attributes{builder.attributes(node)};
    if constexpr (requires { Op::gradients(attributes, g, operands); }) {
      for (const auto& gradient : Op::gradients(attributes, g, operands))
        *per_operand++ = contribution(gradient);
    } else {
      for (int i = 0; i < operands.size(); ++i) {
        if (Op::role(i) != Role::data) continue;
        const auto gradient = call_rule<Op>(builder.attributes(node), g, y, operands, i);
        if constexpr (std::is_null_pointer_v<decltype(gradient)>) {
          builder.lacks_gradient(node);
        } else {
          per_operand[i] = contribution(gradient);
        }
      }
    }
  } else {
    [&]<int... I>(std::integer_sequence<int, I...>) {
      const auto gradients =
          call_rule<Op>(builder.attributes(node), g, y,
                        HandleOf<Builder, ElementFor<Op::role(I), T>>(builder, builder.operands(node)[I])...);
      using Gradients = std::remove_const_t<decltype(gradients)>;
      if constexpr (std::is_null_pointer_v<Gradients>) {
        builder.lacks_gradient(node);
      } else if constexpr (requires { std::tuple_size<Gradients>::value; }) {
        ((per_operand[I] = contribution(std::get<I>(gradients))), ...);
      } else {
        per_operand[0] = contribution(gradients);
      }
    }(std::make_integer_sequence<int, Op::arity>{});
  }
}

}  // namespace detail
}  // namespace weft
