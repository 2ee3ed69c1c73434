#pragma once

#include <weft/transforms/functions.hpp>
#include <weft/transforms/gradient.hpp>
#include <weft/transforms/jacobian.hpp>

// Each kind of derivative is written once, on handles, and serves expressions by name and fused functions by
// position.
namespace weft {
namespace detail {

template <class... H>
consteval void check_differentiable(std::type_identity<std::tuple<H...>> /*handles*/) {
  static_assert(
      ((std::is_void_v<typename H::value_type> || std::is_floating_point_v<typename H::value_type>) && ...),
      "weft: derivatives are of float or double values, and by them; convert with weft::cast");
}

/// The same for a Graph, whose types are known only at run time.
constexpr void expect_differentiable(const NodeBuilder auto& builder, std::span<const int> nodes) {
  for (const int node : nodes) {
    if (!is_floating(builder.dtype(node)))
      fail<TypeError>("derivatives are of float32 or float64 values, and by them, not ", builder.dtype(node));
  }
}

// A *kind* has `Results<Outputs, Inputs>`, a tuple of handles, and `of`, which lists their nodes. With
// `lower_orders`, the first derivatives come first, and are given only with the value.

struct OfOneResult {
  static constexpr bool takes_tangents = false;
  static constexpr bool takes_one_result = true;
  static constexpr bool lower_orders = false;
  template <class Outputs, class Inputs>
  using Results = Inputs;
};

struct Gradient : OfOneResult {
  static constexpr Name label = "grad";
  static constexpr List<int> of(auto& builder, auto outputs, auto inputs, auto /*tangents*/) {
    return gradients_of(builder, outputs[0], inputs);
  }
};

struct Jacobian : OfOneResult {
  static constexpr Name label = "jacobian";
  static constexpr List<int> of(auto& builder, auto outputs, auto inputs, auto /*tangents*/) {
    return jacobians_of(builder, outputs[0], inputs);
  }
};

struct Hessian : OfOneResult {
  static constexpr Name label = "hessian";
  static constexpr bool lower_orders = true;

  template <class Inputs, class... Each>
  static auto blocks(Inputs inputs, std::tuple<Each...>)
      -> decltype(std::tuple_cat(inputs, (void(sizeof(Each)), Inputs{})...));
  template <class Outputs, class Inputs>
  using Results = decltype(blocks(Inputs{}, Inputs{}));

  static constexpr List<int> of(auto& builder, auto outputs, auto inputs, auto /*tangents*/) {
    return hessians_of(builder, outputs[0], inputs);
  }
};

struct HessianTimesVector : OfOneResult {
  static constexpr Name label = "hvp";
  static constexpr bool takes_tangents = true;
  static constexpr List<int> of(auto& builder, auto outputs, auto inputs, auto tangents) {
    List<int> gradients = gradients_of(builder, outputs[0], inputs);
    return tangents_of(builder, {gradients.begin(), gradients.end()}, inputs, tangents);
  }
};

struct Tangent {
  static constexpr Name label = "jvp";
  static constexpr bool takes_tangents = true;
  static constexpr bool takes_one_result = false;
  static constexpr bool lower_orders = false;
  template <class Outputs, class Inputs>
  using Results = Outputs;
  static constexpr List<int> of(auto& builder, auto outputs, auto inputs, auto tangents) {
    return tangents_of(builder, outputs, inputs, tangents);
  }
};

/// The outputs, and then their derivatives.
template <class Kind>
constexpr List<int> with_derivatives(NodeBuilder auto& builder, const List<int>& outputs,
                                     const List<int>& inputs, const List<int>& tangents) {
  expect_differentiable(builder, as_span(outputs));
  for (int i = 0; i < tangents.size(); ++i) {
    if (builder.dtype(tangents[i]) == builder.dtype(inputs[i])) continue;
    fail<TypeError>(Kind::label.view(), ": tangent ", i, " is ", builder.dtype(tangents[i]),
                    ", but its input is ", builder.dtype(inputs[i]));
  }
  List<int> all = list_of(outputs);
  const List<int> derivatives =
      Kind::of(builder, std::span(all.begin(), all.end()), as_span(inputs), as_span(tangents));
  for (const int derivative : derivatives) all.push(derivative);
  return all;
}

/// All three are tuples of handles.
template <class Kind, bool WithValue, class Outputs, class Inputs, class Tangents>
constexpr auto derive(const Outputs& outputs, const Inputs& inputs, const Tangents& tangents) {
  check_differentiable(std::type_identity<decltype(std::tuple_cat(outputs, inputs))>{});
  static_assert(
      !Kind::takes_one_result || std::tuple_size_v<Outputs> == 1,
      "weft: this derivative is of one result; pick one with weft::get<I>, or join them with weft::concat");
  static_assert(
      std::is_same_v<Tangents, std::conditional_t<Kind::takes_tangents, Inputs, std::tuple<>>>,
      "weft: give one tangent for each input that is differentiated by, of that input's element type");
  using Derivatives = typename Kind::template Results<Outputs, Inputs>;
  const auto all = transformed<decltype(std::tuple_cat(outputs, Derivatives{}))>(
      std::get<0>(inputs).builder(), [&](auto& builder) {
        return with_derivatives<Kind>(builder, nodes_of(outputs), nodes_of(inputs), nodes_of(tangents));
      });
  constexpr std::size_t dropped =
      std::tuple_size_v<Outputs> + (Kind::lower_orders ? std::tuple_size_v<Inputs> : 0);
  return results_from<WithValue ? 0 : dropped>(all);
}

template <Name Label, class T>
struct NamedInput {
  template <class Builder>
  static constexpr HandleOf<Builder, T> in(Builder& builder) {
    return {builder, builder.find_input(Label.view())};
  }
};

template <class Kind, bool WithValue, class... Inputs>
struct ByName {
  static constexpr bool may_transform = true;

  constexpr auto operator()(const auto& value, const auto&... tangents) const {
    const auto outputs = flattened(value);
    return derive<Kind, WithValue>(outputs, std::tuple(Inputs::in(std::get<0>(outputs).builder())...),
                                   std::tuple<std::remove_cvref_t<decltype(tangents)>...>(tangents...));
  }
};

template <class Kind, bool WithValue, Name... By, class Node, class... Tangents>
WEFT_INLINE constexpr auto derive_by_name(const Expression<Node>& formula, Tangents&&... tangents) {
  static_assert(sizeof...(By) > 0,
                "weft: name the inputs to differentiate by, as in jacobian<\"x\">(formula)");
  using Function = ByName<Kind, WithValue, NamedInput<By, typename NamedType<Node, By>::type>...>;
  if constexpr (sizeof...(By) == 0 || ((NamedType<Node, By>::found < 0) || ...)) {
    return formula;
  } else if constexpr (sizeof...(Tangents) == sizeof...(By)) {
    return make_application<Function>(
        formula.node, to_node<typename NamedType<Node, By>::type>(std::forward<Tangents>(tangents))...);
  } else {
    return make_application<Function>(formula.node, to_node<double>(std::forward<Tangents>(tangents))...);
  }
}

template <bool Holds>
consteval void check_call_has_inputs() {
  static_assert(Holds,
                "weft: a derivative is by an argument that the call lacks; positions count from 0, and any "
                "tangents follow the function's own arguments");
}

/// Its arguments are the function's, and then any tangents.
template <class Kind, bool WithValue, class Function, std::size_t... By>
struct ByPosition {
  static constexpr std::size_t tangent_count = Kind::takes_tangents ? sizeof...(By) : 0;

  template <class... A>
  constexpr auto operator()(const A&... all) const {
    constexpr bool fits = ((By + tangent_count < sizeof...(A)) && ...);
    check_call_has_inputs<fits>();
    if constexpr (fits && is_stateless<Function>) {
      return derived(all...);
    } else {
      return std::get<0>(std::tuple(all...));
    }
  }

 private:
  template <class... A>
  static constexpr auto derived(const A&... all) {
    constexpr std::size_t own_count = sizeof...(A) - tangent_count;
    auto arguments = PickRun<0, own_count>{}(std::tuple(all...));
    using Inputs = std::tuple<std::tuple_element_t<By, decltype(arguments)>...>;
    const auto inputs = transformed<Inputs>(builder_among(all...), [&](auto& builder) {
      List<int> nodes = nodes_of(Inputs(std::get<By>(arguments)...));
      expect_differentiable(builder, as_span(nodes));
      for (int& node : nodes) node = apart(builder, node);
      return nodes;
    });
    std::tie(std::get<By>(arguments)...) = inputs;
    return derive<Kind, WithValue>(flattened(std::apply(Function{}, arguments)), inputs,
                                   PickRun<own_count, tangent_count>{}(std::tuple(all...)));
  }
};

template <class Kind, bool WithValue, class Function, std::size_t... By>
constexpr auto derive_by_position() {
  check_stateless<Function>();
  if constexpr (sizeof...(By) == 0) {
    return derive_by_position<Kind, WithValue, Function, 0>();
  } else {
    return Transform<Kind::label, ByPosition<Kind, WithValue, Function, By...>>{};
  }
}

}  // namespace detail

#define WEFT_DERIVATIVE_OF_FUNCTION(function, Kind, with_value)                     \
  template <std::size_t... By, detail::Transformable Function>                      \
  constexpr auto function(Function /*f*/) {                                         \
    return detail::derive_by_position<detail::Kind, with_value, Function, By...>(); \
  }

#define WEFT_DERIVATIVE(function, Kind, with_value)                                                      \
  template <detail::Name... By, class Node, detail::Operand... Tangents>                                 \
  WEFT_INLINE constexpr auto function(const Expression<Node>& formula, Tangents&&... tangents) {         \
    return detail::derive_by_name<detail::Kind, with_value, By...>(formula,                              \
                                                                   std::forward<Tangents>(tangents)...); \
  }                                                                                                      \
  WEFT_DERIVATIVE_OF_FUNCTION(function, Kind, with_value)

// Each takes an expression and the names of inputs, as in `jacobian<"x">(e)`, or a fused function and the
// positions of arguments, as in `jacobian<1>(f)`. With no position it is the first.

/// The derivative along a tangent for each input: `jvp<"x">(e, tangent)`, or `jvp<0>(f)(x, tangent)`.
WEFT_DERIVATIVE(jvp, Tangent, false)
WEFT_DERIVATIVE(value_and_jvp, Tangent, true)

/// For each input, an array with the result's axes and then the input's.
WEFT_DERIVATIVE(jacobian, Jacobian, false)
WEFT_DERIVATIVE(value_and_jacobian, Jacobian, true)

/// The Jacobian of the Jacobian. By several inputs it gives every block, row by row.
WEFT_DERIVATIVE(hessian, Hessian, false)
WEFT_DERIVATIVE(value_grad_and_hessian, Hessian, true)

/// The Hessian times a vector, with no Hessian: the `jvp` of the gradient.
WEFT_DERIVATIVE(hvp, HessianTimesVector, false)

WEFT_DERIVATIVE_OF_FUNCTION(grad, Gradient, false)
WEFT_DERIVATIVE_OF_FUNCTION(value_and_grad, Gradient, true)

#undef WEFT_DERIVATIVE
#undef WEFT_DERIVATIVE_OF_FUNCTION

}  // namespace weft
