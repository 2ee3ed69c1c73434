#pragma once

#include <tuple>

#include <weft/ops/elementwise/logic.hpp>

namespace weft {
namespace detail {

template <int Arity>
struct Arithmetic : CheapOp {
  static constexpr int arity = Arity;
  static constexpr Types types = Types::numbers;
};

struct Add : Arithmetic<2> {
  static constexpr std::string_view name = "Add";
  static constexpr Flow flow = Flow::routes;
  static constexpr Algebra algebra = Algebra::add;
  WEFT_INLINE static auto compute(auto a, auto b) { return Math<decltype(a)>::add(a, b); }
  static constexpr auto gradient(auto g, auto /*y*/, auto /*a*/, auto /*b*/) { return std::tuple(g, g); }
};

struct Sub : Arithmetic<2> {
  static constexpr std::string_view name = "Sub";
  static constexpr Flow flow = Flow::routes;
  static constexpr Algebra algebra = Algebra::subtract;
  WEFT_INLINE static auto compute(auto a, auto b) { return Math<decltype(a)>::sub(a, b); }
  static constexpr auto gradient(auto g, auto /*y*/, auto /*a*/, auto /*b*/) { return std::tuple(g, -g); }
};

struct Mul : Arithmetic<2> {
  static constexpr std::string_view name = "Mul";
  static constexpr Algebra algebra = Algebra::multiply;
  WEFT_INLINE static auto compute(auto a, auto b) { return Math<decltype(a)>::mul(a, b); }
  static constexpr auto gradient(auto g, auto /*y*/, auto a, auto b) { return std::tuple{g * b, g * a}; }
};

/// Integers truncate. An integer over zero is 0, and the lowest integer over -1 is itself.
struct Div : Arithmetic<2> {
  static constexpr std::string_view name = "Div";
  static constexpr Algebra algebra = Algebra::divide;
  static constexpr int cost = 12;
  WEFT_INLINE static auto compute(auto a, auto b) { return Math<decltype(a)>::divide(a, b); }
  static constexpr auto gradient(auto g, auto y, auto /*a*/, auto b) {
    return std::tuple{g / b, -(g / b) * y};
  }
};

struct DivNoNan : Arithmetic<2> {
  static constexpr std::string_view name = "DivNoNan";
  static constexpr int cost = 12;
  template <class V>
  WEFT_INLINE static V compute(V a, V b) {
    return Math<V>::select(b == V(0), V(0), Math<V>::divide(a, b));
  }
  static constexpr auto gradient(auto g, auto y, auto /*a*/, auto b) {
    return std::tuple{only_where(b != 0, div_no_nan(g, b)), only_where(b != 0, -div_no_nan(g, b) * y)};
  }
};

struct Neg : Arithmetic<1> {
  static constexpr std::string_view name = "Neg";
  static constexpr Meaning meaning = Meaning::negates;
  static constexpr Flow flow = Flow::routes;
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::negate(x); }
  static constexpr auto gradient(auto g, auto /*y*/, auto /*x*/) { return -g; }
};

struct Square : Arithmetic<1> {
  static constexpr std::string_view name = "Square";
  static constexpr Algebra algebra = Algebra::square;
  WEFT_INLINE static auto compute(auto x) { return Math<decltype(x)>::mul(x, x); }
  static constexpr auto gradient(auto g, auto /*y*/, auto x) { return g * 2 * x; }
};

}  // namespace detail

WEFT_OPERATOR(+, Add)
WEFT_OPERATOR(-, Sub)
WEFT_OPERATOR(*, Mul)
WEFT_OPERATOR(/, Div)
WEFT_PREFIX_OPERATOR(-, Neg)
WEFT_UNARY(square, Square)

/// `a / b`, but 0 where `b` is 0.
WEFT_BINARY(div_no_nan, DivNoNan)

WEFT_REBINDING(+=, +)
WEFT_REBINDING(-=, -)
WEFT_REBINDING(*=, *)
WEFT_REBINDING(/=, /)

}  // namespace weft
