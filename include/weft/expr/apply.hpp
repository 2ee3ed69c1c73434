#pragma once

#include <array>
#include <span>
#include <type_traits>
#include <utility>

#include <weft/expr/self_contained.hpp>
#include <weft/expr/unsupported.hpp>

// One call for every op: on handles it appends a node to their builder, and on anything else it makes an
// expression whose replay comes back here with handles.
namespace weft {
namespace detail {

template <class To>
struct Cast;

template <class First, class... Rest>
constexpr auto& builder_among(const First& first, const Rest&... rest) {
  if constexpr (Handle<First>) {
    return first.builder();
  } else {
    return builder_among(rest...);
  }
}

template <class... A>
using BuilderAmong = std::remove_reference_t<decltype(builder_among(std::declval<A>()...))>;

template <class Op, class... A>
inline constexpr Signature signature_of =
    find_signature(Op::types, Op::role, std::array<OperandType, sizeof...(A)>{operand_type_of<A>...});

template <class A>
constexpr OperandType run_time_type(const A& argument) {
  if constexpr (Handle<A>) {
    return {argument.dtype()};
  } else {
    return operand_type_of<A>;
  }
}

/// The node for a handle or a scalar, converted to a type that is known at compile time.
template <class Builder, class A, DType D>
constexpr int node_as(Builder& builder, const A& operand, StaticType<D> /*wanted*/) {
  static_assert(
      Handle<A> || Scalar<A> || !Builder::typed,
      "weft: a fused function cannot use arrays or expressions from outside; pass them as arguments");
  static_assert(
      Handle<A> || Scalar<A> || Builder::typed,
      "weft: a Graph's value cannot join an array or an expression; use graph.constant(weft::Tensor(array))");
  if constexpr (Scalar<A>) {
    return builder.constant(D, Literal::of(convert_scalar<TypeOf<D>>(scalar_value(operand))));
  } else if constexpr (!Handle<A>) {
    return 0;
  } else if constexpr (!Builder::typed) {
    return builder.cast(operand.node(), D);
  } else if constexpr (dtype_of<ElementOf<A>> == D) {
    return operand.node();
  } else {
    return builder.template append<Cast<TypeOf<D>>>(StaticType<dtype_of<ElementOf<A>>>{}, {},
                                                    std::array{operand.node()});
  }
}

template <class Builder, class A>
int node_as(Builder& builder, const A& operand, DType wanted) {
  if constexpr (Handle<A>) {
    return builder.cast(operand.node(), wanted);
  } else if constexpr (Scalar<A>) {
    return builder.scalar(operand_type_of<A>.dtype, Literal::of(scalar_value(operand)), wanted);
  } else {
    return node_as(builder, operand, StaticType<DType::float32>{});  // which says what is wrong
  }
}

/// Whether int32 holds every value of an integer type.
constexpr bool fits_int32(DType dtype) {
  return dtype == DType::int32 || (is_integer(dtype) && size_of(dtype) < 4);
}

template <class Op, Role R, class Builder, class A, class Data>
constexpr int operand_node(Builder& builder, const A& operand, Data data) {
  if constexpr (Handle<A> && !Builder::typed) builder.expect_own(operand);
  if constexpr (SelfContained<A>) {
    return operand_node<Op, R>(builder, append_node(builder, operand.node), data);
  } else if constexpr (R == Role::shape && Handle<A>) {
    return operand.node();
  } else if constexpr (R == Role::index && Op::takes_int32_indices && Handle<A>) {
    if constexpr (Builder::typed) {
      return node_as(builder, operand,
                     StaticType<fits_int32(dtype_of<ElementOf<A>>) ? DType::int32 : DType::int64>{});
    } else {
      return node_as(builder, operand, fits_int32(operand.dtype()) ? DType::int32 : DType::int64);
    }
  } else if constexpr (Builder::typed) {
    return node_as(builder, operand, StaticType<type_for(R, Data::value)>{});
  } else {
    return node_as(builder, operand, type_for(R, data));
  }
}

template <class Op, class... A>
using ResultHandle =
    HandleOf<BuilderAmong<A...>, TypeOf<Op::result_type(Op::operand_type(signature_of<Op, A...>.data))>>;

template <class Op, std::size_t... I, class... A>
constexpr ResultHandle<Op, A...> append_op(std::index_sequence<I...> /*positions*/, const auto& attributes,
                                           const A&... operands) {
  auto& builder = builder_among(operands...);
  const auto data = [&] {
    if constexpr (BuilderAmong<A...>::typed) {
      report<signature_of<Op, A...>.mistake>();
      return StaticType<Op::operand_type(signature_of<Op, A...>.data)>{};
    } else {
      return Op::operand_type(
          builder.data_type(Op::name, Op::types, Op::role, std::array{run_time_type(operands)...}));
    }
  }();
  const int nodes[]{operand_node<Op, Op::role(I)>(builder, operands, data)...};
  return {builder, builder.template append<Op>(data, record(builder, attributes), nodes)};
}

/// Appends an op whose operands, all of one type, are not counted at compile time.
template <class Op, class Builder, class T>
constexpr Traced<Builder, T> append_list(const auto& attributes, const Traced<Builder, T>* operands,
                                         int count) {
  if (count == 0) fail<ValueError>(Op::name, ": the list of operands is empty");
  Builder& builder = operands[0].builder();
  List<int> nodes;
  for (int i = 0; i < count; ++i) nodes.push(operands[i].node());
  const auto data = [&] {
    if constexpr (Builder::typed) {
      return StaticType<dtype_of<T>>{};
    } else {
      List<OperandType> types;
      for (int i = 0; i < count; ++i) {
        builder.expect_own(operands[i]);
        types.push({operands[i].dtype()});
      }
      return Op::operand_type(builder.data_type(Op::name, Op::types, Op::role, {types.begin(), types.end()}));
    }
  }();
  return {builder,
          builder.template append<Op>(data, record(builder, attributes), {nodes.begin(), nodes.end()})};
}

template <class Op>
struct AppendOp {
  static constexpr bool is_sum = Op::algebra == Algebra::add || Op::algebra == Algebra::subtract;

  template <AttributeArgument Attributes, class... A>
  constexpr ResultHandle<Op, A...> operator()(const Attributes& attributes, const A&... operands) const {
    static_assert(Op::arity == variadic || Op::arity == int{sizeof...(A)},
                  "weft: the number of operands differs from the op's `arity`");
    return append_op<Op>(std::index_sequence_for<A...>{}, attributes, operands...);
  }
};

template <class Op, std::size_t... I, class Attributes, class... A>
WEFT_INLINE constexpr auto make_op_expression(std::index_sequence<I...> /*positions*/,
                                              const Attributes& attributes, A&&... operands) {
  constexpr Signature signature = signature_of<Op, std::remove_cvref_t<A>...>;
  report<signature.mistake>();
  if constexpr (signature.mistake == Mistake::none) {
    return make_application<AppendOp<Op>>(
        to_node<void>(attributes),
        to_node<TypeOf<type_for(Op::role(I), signature.data)>>(std::forward<A>(operands))...);
  } else {
    using Result = TypeOf<Op::result_type(Op::operand_type(signature.data))>;
    return make_application<AfterMistake<Result>>(to_node<double>(std::forward<A>(operands))...);
  }
}

// Gradient rules call op functions whose own rules are still being compiled, so return types must be
// declared.
template <class Op, class Attributes, class... A>
struct AppliedHelper {};
template <class Op, AttributeArgument Attributes, Operand... A>
  requires(!Handle<A> && ...)
struct AppliedHelper<Op, Attributes, A...> {
  using type = decltype(make_op_expression<Op>(std::index_sequence_for<A...>{}, std::declval<Attributes>(),
                                               std::declval<A>()...));
};
template <class Op, AttributeArgument Attributes, Operand... A>
  requires(Handle<A> || ...)
struct AppliedHelper<Op, Attributes, A...> {
  using type = ResultHandle<Op, std::remove_cvref_t<A>...>;
};

template <class Op, class Attributes, class... A>
using AppliedWith = typename AppliedHelper<Op, Attributes, A...>::type;

template <class Op, class... A>
using Applied = AppliedWith<Op, Defaults<typename Op::Attributes>, A...>;

template <class Op, AttributeArgument Attributes, Operand... A>
WEFT_INLINE constexpr AppliedWith<Op, Attributes, A...> apply_with(const Attributes& attributes,
                                                                   A&&... operands) {
  if constexpr ((Handle<A> || ...)) {
    return AppendOp<Op>{}(attributes, operands...);
  } else {
    return make_op_expression<Op>(std::index_sequence_for<A...>{}, attributes, std::forward<A>(operands)...);
  }
}

}  // namespace detail

/// Calls an op, such as one that derives from ElementwiseOp, on any operands.
template <class Op, detail::Operand... A>
WEFT_INLINE constexpr detail::Applied<Op, A...> apply(A&&... operands) {
  static_assert(
      detail::WellFormedOp<Op>,
      "weft: an op of your own derives from weft::ElementwiseOp, and has a static constexpr `name`");
  return detail::apply_with<Op>(detail::Defaults<typename Op::Attributes>{}, std::forward<A>(operands)...);
}

}  // namespace weft

// Functions rather than objects, so that argument-dependent lookup finds them inside a fused function.
#define WEFT_UNARY(function, Op)                                         \
  template <detail::ArrayOperand X>                                      \
  WEFT_INLINE constexpr detail::Applied<detail::Op, X> function(X&& x) { \
    return weft::apply<detail::Op>(std::forward<X>(x));                  \
  }                                                                      \
  template <class = void>                                                \
  detail::StandIn<> function(detail::Unsupported container);

#define WEFT_BINARY(function, Op)                                                  \
  template <class A, class B>                                                      \
    requires detail::Operand<A> && detail::Operand<B> &&                           \
             (detail::ArrayOperand<A> || detail::ArrayOperand<B>)                  \
  WEFT_INLINE constexpr detail::Applied<detail::Op, A, B> function(A&& a, B&& b) { \
    return weft::apply<detail::Op>(std::forward<A>(a), std::forward<B>(b));        \
  }
