#pragma once

#include <weft/transforms/functions.hpp>

namespace weft {
namespace detail {

template <class Rule, bool HasSeveral, class ResultTypes, class ArgumentTypes>
struct GivenGradient;

/// One result of a function whose gradient is given by `Rule`. Its operands are that result, all the results,
/// and the arguments. It passes on the first, and sends a gradient only to the last.
template <class Rule, bool HasSeveral, class... R, class... A>
struct GivenGradient<Rule, HasSeveral, std::tuple<R*...>, std::tuple<A*...>> : ViewOp {
  static constexpr std::string_view name = "GivenGradient";
  using Attributes = WhichOne;
  static constexpr int arity = variadic;
  static constexpr int shape_like = 0;
  static constexpr Meaning meaning = Meaning::passes;
  static constexpr Flow flow = Flow::mixes;
  static constexpr int first_argument = 1 + sizeof...(R);
  static constexpr Role role(int operand) { return operand < first_argument ? Role::opaque : Role::data; }

  static constexpr Placement place(const Attributes& /*which*/, Shapes /*in*/, const Dims& strides,
                                   const Shape& /*result*/) {
    return {strides};
  }

  /// The node for each result. `operands` are all but the first.
  template <class Builder>
  static constexpr List<int> append_all(Builder& builder, std::span<const int> operands) {
    List<int> all;
    all.push(-1);
    for (const int operand : operands) all.push(operand);
    List<int> results;
    const auto append = [&]<class T>(T* /*type*/) {
      all[0] = all[1 + results.size()];
      const AttributeRef which = record(builder, Given<Attributes>{{results.size()}});
      if constexpr (Builder::typed) {
        results.push(builder.template append<GivenGradient>(StaticType<dtype_of<T>>{}, which, as_span(all)));
      } else {
        results.push(builder.template append<GivenGradient>(builder.dtype(all[0]), which, as_span(all)));
      }
    };
    (append(static_cast<R*>(nullptr)), ...);
    return results;
  }

  /// The rule is linear in the gradients, so it is called for each result with zeros for the others.
  template <class Builder>
  static constexpr void differentiate(Builder& builder, int node, int cotangent, Contribution* per_operand) {
    using Results = std::tuple<HandleOf<Builder, R>...>;
    const List<int> operands = list_of(operands_of(builder, node));
    const List<int> results = append_all(builder, as_span(operands).subspan(1));
    List<int> seeds = list_of(results);
    for (int& seed : seeds) seed = is_floating(builder.dtype(seed)) ? number_like(builder, 0, seed) : seed;
    seeds[static_cast<int>(known_attributes<GivenGradient>(builder, node).position)] = cotangent;
    const auto unpacked = [&](const List<int>& nodes) {
      return PickRun<0, sizeof...(R), HasSeveral>{}(handles_to<Results>(builder, nodes.begin()));
    };
    const auto gradients = std::apply(
        [&](const auto&... arguments) {
          return call_function<Rule>(unpacked(seeds), unpacked(results), arguments...);
        },
        handles_to<std::tuple<HandleOf<Builder, A>...>>(builder, operands.begin() + first_argument));
    int next = first_argument;
    const auto take = [&](const auto& gradient) {
      per_operand[next].value = fitted(builder, contribution(gradient).value, operands[next]);
      ++next;
    };
    if constexpr (TupleLike<decltype(gradients)>) {
      static_assert(
          std::tuple_size_v<decltype(gradients)> == sizeof...(A),
          "weft: a gradient rule gives a tuple with one gradient, or weft::no_gradient, for each argument");
      std::apply([&](const auto&... each) { (take(each), ...); }, gradients);
    } else {
      take(gradients);
    }
  }

 private:
  /// With any broadcasting summed away.
  static constexpr int fitted(auto& builder, int gradient, int argument) {
    if (gradient < 0) return gradient;
    if (builder.dtype(gradient) != builder.dtype(argument))
      fail<TypeError>("with_gradient: the rule gives ", builder.dtype(gradient), " for an argument of type ",
                      builder.dtype(argument));
    if (builder.same_shape(gradient, argument)) return gradient;
    return append_floating<SumLike>(builder, {filled_like(builder, gradient, argument), argument});
  }
};

template <class Function, class Rule>
struct WithGradient {
  template <Handle... A>
  constexpr auto operator()(const A&... arguments) const {
    const auto given = Function{}(arguments...);
    return results_from<0>(marked<TupleLike<decltype(given)>>(flattened(given), arguments...));
  }

 private:
  template <bool HasSeveral, class... R, class... A>
  static constexpr std::tuple<R...> marked(const std::tuple<R...>& results, const A&... arguments) {
    using Op = GivenGradient<Rule, HasSeveral, std::tuple<typename R::value_type*...>,
                             std::tuple<typename A::value_type*...>>;
    return transformed<std::tuple<R...>>(builder_among(arguments...), [&](auto& builder) {
      return Op::append_all(builder, as_span(nodes_of(std::tuple_cat(results, std::tuple(arguments...)))));
    });
  }
};

}  // namespace detail

/// `f` as a fused function whose derivatives, of every order and mode, come from `rule` and not from how `f`
/// is computed. As for an op, `rule(g, y, arguments...)` gives the gradient by each argument. It must be
/// linear in `g`. If `f` gives a tuple, `g` and `y` are tuples.
template <detail::Transformable Function, detail::Transformable Rule>
constexpr auto with_gradient(Function /*f*/, Rule /*rule*/) {
  detail::check_stateless<Function>();
  detail::check_stateless<Rule>();
  return detail::Transform<"with_gradient", detail::WithGradient<Function, Rule>>{};
}

}  // namespace weft
