#pragma once

#include <utility>

#include <weft/ops/elementwise/arithmetic.hpp>
#include <weft/ops/elementwise/identity.hpp>
#include <weft/ops/elementwise/yielding.hpp>

// The operators under the names of the Python array API. Unlike the operators, they take plain arrays too.
namespace weft {
namespace detail {

template <class X>
WEFT_INLINE constexpr auto one_over(X&& x) {
  return weft::apply<Div>(constant<1>, std::forward<X>(x));
}

}  // namespace detail

WEFT_YIELDING_BINARY(add, weft::apply<detail::Add>)
WEFT_YIELDING_BINARY(subtract, weft::apply<detail::Sub>)
WEFT_YIELDING_BINARY(multiply, weft::apply<detail::Mul>)
WEFT_YIELDING_BINARY(divide, weft::apply<detail::Div>)
WEFT_YIELDING_UNARY(reciprocal, detail::one_over)
WEFT_YIELDING_UNARY(negative, weft::apply<detail::Neg>)
WEFT_YIELDING_UNARY(positive, weft::apply<detail::Identity>)
WEFT_PREFIX_OPERATOR(+, Identity)
WEFT_YIELDING_BINARY(equal, weft::apply<detail::Equal>)
WEFT_YIELDING_BINARY(not_equal, weft::apply<detail::NotEqual>)
WEFT_YIELDING_BINARY(logical_xor, weft::apply<detail::LogicalXor>)

/// All of weft, and the names that are class templates in `std`. In `weft` itself, those would make
/// `greater<int>()` ambiguous in a program that uses both namespaces.
namespace array_api {

using namespace weft;  // NOLINT(google-build-using-namespace)

WEFT_YIELDING_BINARY(less, weft::apply<detail::Less>)
WEFT_YIELDING_BINARY(less_equal, weft::apply<detail::LessEqual>)
WEFT_YIELDING_BINARY(greater, weft::apply<detail::Greater>)
WEFT_YIELDING_BINARY(greater_equal, weft::apply<detail::GreaterEqual>)
WEFT_YIELDING_BINARY(logical_and, weft::apply<detail::LogicalAnd>)
WEFT_YIELDING_BINARY(logical_or, weft::apply<detail::LogicalOr>)
WEFT_YIELDING_UNARY(logical_not, weft::apply<detail::LogicalNot>)

}  // namespace array_api
}  // namespace weft
